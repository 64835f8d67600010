# Each scenario was applied to the real MetalLB controller: openshift/metallb at 9a00e0f, on Kubernetes 1.34.3, with no
# speaker. The scenarios are model-written. `had` and `has` are the addresses before and after `change`, in which null
# deletes. An address that starts with a dot is in 192.168.50.0/24. The verdict is "warn or deny" where the harm was
# brief, or depended on the order. A pin that cannot be used is denied even where a live Service kept its address.

each spelling of a pin:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    pool manual: {addresses: [.30-.39], autoAssign: false}
  change:
    service a: {pin: .12}
    service b: {annotations: {metallb.universe.tf/loadBalancerIPs: .13}}
    service c: {loadBalancerIP: .31}
    service d: {from: manual}
  has: {a: .12, b: .13, c: .31, d: .30}
an old-style pin in no pool:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
  change:
    service a: {annotations: {metallb.universe.tf/loadBalancerIPs: .99}}
  has: {a: ''}
the new prefix wins:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
  change:
    service a: {pin: .12, annotations: {metallb.universe.tf/loadBalancerIPs: .99}}
  has: {a: .12}
a pin both ways:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
  change:
    service a: {pin: .12, loadBalancerIP: .12}
  has: {a: ''}
two IPv4 pins:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
  change:
    service a: {pin: '.12,.13'}
  has: {a: ''}
a second pin on one address:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {pin: .12}
  change:
    service b: {loadBalancerIP: .12}
  had: {a: .12}
  has: {a: .12, b: ''}
two pins change places:
  verdict: warn or deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {pin: .12}
    service b: {pin: .13}
  change:
    service a: {pin: .13}
    service b: {pin: .12}
  had: {a: .12, b: .13}
  has: {a: '', b: .12}
a pin passes on from a deleted Service:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    service a: {pin: .12}
  change:
    service b: {pin: .12}
    service a: null
  had: {a: .12}
  has: {b: .12}
no pin beside a new pin on the first address:
  verdict: warn or deny
  before:
    pool main: {addresses: [.10-.19]}
  change:
    service a: {}
    service b: {pin: .10}
  has: {a: .10, b: ''}
a typo in the pool's name:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {from: main}
  change:
    service a: {from: mian}
  had: {a: .10}
  has: {a: ''}
a pool turns manual:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    service a: {}
  change:
    pool main: {addresses: [.10-.19], autoAssign: false}
  had: {a: .10}
  has: {a: .10}
only a manual pool:
  verdict: deny
  before:
    pool manual: {addresses: [.30-.39], autoAssign: false}
  change:
    service a: {}
  has: {a: ''}
a pool starts to skip its holder's address:
  verdict: deny
  before:
    pool main: {addresses: [.0/28]}
    service a: {}
  change:
    pool main: {addresses: [.0/28], avoidBuggyIPs: true}
  had: {a: .0}
  has: {a: .1}
a pool is kept for another namespace:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {}
  change:
    pool main: {addresses: [.10-.19], serviceAllocation: {namespaces: [team-a]}}
  had: {a: .10}
  has: {a: ''}
a pool starts to select Services:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {}
  change:
    pool main: {addresses: [.10-.19], serviceAllocation: {serviceSelectors: [{matchLabels: {tier: edge}}]}}
  had: {a: .10}
  has: {a: ''}
a holder drops the selected label:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19], serviceAllocation: {serviceSelectors: [{matchLabels: {tier: edge}}]}}
    service a: {pin: .12, labels: {tier: edge}}
  change:
    service a: {pin: .12}
  had: {a: .12}
  has: {a: ''}
a selector that matches no Namespace:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19], serviceAllocation: {namespaceSelectors: [{matchLabels: {tier: edge}}]}}
  change:
    service a: {pin: .12}
  has: {a: .12}
priorities change places:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19], serviceAllocation: {priority: 1, namespaces: [default]}}
    pool second: {addresses: [.30-.39], serviceAllocation: {priority: 2, namespaces: [default]}}
    service a: {}
  change:
    pool main: {addresses: [.10-.19], serviceAllocation: {priority: 2, namespaces: [default]}}
    pool second: {addresses: [.30-.39], serviceAllocation: {priority: 1, namespaces: [default]}}
    service b: {}
  had: {a: .10}
  has: {a: .10, b: .30}
sharers on one port:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {pin: .12, key: k}
  change:
    service b: {pin: .12, key: k}
  had: {a: .12}
  has: {a: .12, b: ''}
sharers with two keys:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {pin: .12, key: k}
  change:
    service b: {pin: .12, key: j, ports: [443]}
  had: {a: .12}
  has: {a: .12, b: ''}
a sharer turns Local:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {pin: .12, key: k}
    service b: {pin: .12, key: k, ports: [443]}
  change:
    service b: {pin: .12, key: k, ports: [443], externalTrafficPolicy: Local}
  had: {a: .12, b: .12}
  has: {a: .12, b: ''}
a Local sharer with no selector:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    service a: {pin: .12, key: k}
  change:
    service b: {pin: .12, key: k, ports: [443], externalTrafficPolicy: Local, selector: {}}
  had: {a: .12}
  has: {a: .12, b: .12}
a pin of each family:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19, 'fd00:50::/124']}
  change:
    service a: {pin: '.12, FD00:50:0::5', ipFamilyPolicy: RequireDualStack}
  has: {a: '.12 fd00:50::5'}
a pin of each family from two pools:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    pool six: {addresses: ['fd00:50::/124']}
  change:
    service a: {pin: '.12,fd00:50::5', ipFamilyPolicy: RequireDualStack}
  has: {a: ''}
a pinned holder turns dual-stack:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19, 'fd00:50::/124']}
    service a: {pin: .12}
  change:
    service a: {pin: .12, ipFamilyPolicy: PreferDualStack}
  had: {a: .12}
  has: {a: ''}
a pool is split by family:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19, 'fd00:50::/124']}
    service a: {ipFamilyPolicy: RequireDualStack}
  change:
    pool main: {addresses: [.10-.19]}
    pool six: {addresses: ['fd00:50::/124']}
  had: {a: '.10 fd00:50::'}
  has: {a: ''}
a pool shrinks under a holder with no pin:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {}
  change:
    pool main: {addresses: [.15-.19]}
  had: {a: .10}
  has: {a: .15}
a pool goes under a pin:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    pool manual: {addresses: [.30-.39], autoAssign: false}
    service a: {pin: .31}
  change:
    pool manual: null
  had: {a: .31}
  has: {a: ''}
a pin moves into what is left of its pool:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    service a: {pin: .18}
  change:
    pool main: {addresses: [.10-.14]}
    service a: {pin: .12}
  had: {a: .18}
  has: {a: .12}
a pool shrinks under a holder that is edited:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {}
  change:
    pool main: {addresses: [.15-.19]}
    service a: {from: main}
  had: {a: .10}
  has: {a: .15}
a pool is renamed under a pin:
  verdict: warn or deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {pin: .12}
  change:
    pool edge: {addresses: [.10-.19]}
    pool main: null
  had: {a: .12}
  has: {a: .12}
a pool is split under holders with no pin:
  verdict: deny
  before:
    pool main: {addresses: [.10-.11, .20-.21]}
    service a: {}
    service b: {}
    service c: {}
  change:
    pool main: {addresses: [.10-.11]}
    pool upper: {addresses: [.20-.21]}
  had: {a: .10, b: .11, c: .20}
  has: {a: .10, b: .11, c: .20}
a full pool:
  verdict: deny
  before:
    pool main: {addresses: [.10-.11]}
    service a: {}
    service b: {}
  change:
    service c: {}
  had: {a: .10, b: .11}
  has: {a: .10, b: .11, c: ''}
spaces and host bits:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    service a: {}
  change:
    pool main: {addresses: [.10 - .19, .37/29]}
    service b: {pin: .33}
  had: {a: .10}
  has: {a: .10, b: .33}
a bare address:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
  change:
    pool extra: {addresses: [.40]}
    service a: {pin: .40}
  has: {a: ''}
a range from one family to the other:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    service a: {}
  change:
    pool extra: {addresses: ['.30-fd00:50::5']}
  had: {a: .10}
  has: {a: .10}
pools that overlap:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {}
  change:
    pool extra: {addresses: [.15-.25]}
    service b: {pin: .22}
  had: {a: .10}
  has: {a: .10, b: ''}
a pool in another namespace:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
  change:
    pool default/extra: {addresses: [.30-.39]}
    service a: {pin: .31}
  has: {a: ''}
a pool in the Service range:
  verdict: deny
  change:
    pool main: {addresses: [10.96.0.1-10.96.0.5]}
    service a: {}
  has: {a: 10.96.0.1}
expression in added holder matches:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    service a: {labels: {tier: web}}
  change:
    pool main: {addresses: [.10-.19], serviceAllocation: {serviceSelectors: [{matchExpressions: [{key: tier, operator: In, values: [web, api]}]}]}}
  had: {a: .10}
  has: {a: .10}
expression notin added holder has no label:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    service a: {}
  change:
    pool main: {addresses: [.10-.19], serviceAllocation: {serviceSelectors: [{matchExpressions: [{key: tier, operator: NotIn, values: [db]}]}]}}
  had: {a: .10}
  has: {a: .10}
holder gains label that doesnotexist forbids:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19], serviceAllocation: {serviceSelectors: [{matchExpressions: [{key: internal, operator: DoesNotExist}]}]}}
    service a: {}
  change:
    service a: {labels: {internal: '1'}}
  had: {a: .10}
  has: {a: ''}
holder moves to second service selector:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19], serviceAllocation: {serviceSelectors: [{matchLabels: {tier: web}}, {matchLabels: {tier: api}}]}}
    service a: {labels: {tier: web}}
  change:
    service a: {labels: {tier: api}}
  had: {a: .10}
  has: {a: .10}
selector labels hold but expression fails:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {labels: {tier: web}}
  change:
    pool main: {addresses: [.10-.19], serviceAllocation: {serviceSelectors: [{matchLabels: {tier: web}, matchExpressions: [{key: public, operator: Exists}]}]}}
  had: {a: .10}
  has: {a: ''}
holder loses label and falls to open pool:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19], serviceAllocation: {serviceSelectors: [{matchLabels: {tier: web}}]}}
    pool other: {addresses: [.30-.39]}
    service a: {labels: {tier: web}}
  change:
    service a: {}
  had: {a: .10}
  has: {a: .30}
holder gains label of preferred pool:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    pool other: {addresses: [.30-.39], serviceAllocation: {serviceSelectors: [{matchLabels: {tier: web}}], priority: 1}}
    service a: {}
  change:
    service a: {labels: {tier: web}}
  had: {a: .10}
  has: {a: .10}
selector and label added together:
  verdict: warn or deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {}
  change:
    pool main: {addresses: [.10-.19], serviceAllocation: {serviceSelectors: [{matchLabels: {tier: web}}]}}
    service a: {labels: {tier: web}}
  had: {a: .10}
  has: {a: .10}
selector and label added together beside open pool:
  verdict: warn or deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {}
  change:
    pool other: {addresses: [.30-.39]}
    pool main: {addresses: [.10-.19], serviceAllocation: {serviceSelectors: [{matchLabels: {tier: web}}]}}
    service a: {labels: {tier: web}}
  had: {a: .10}
  has: {a: .30}
only selected namespace loses label under holder:
  verdict: pass
  before:
    namespace team-a: {lb: 'yes'}
    pool main: {addresses: [.10-.19], serviceAllocation: {namespaceSelectors: [{matchLabels: {lb: 'yes'}}]}}
    service team-a/a: {}
  change:
    namespace team-a: {}
  had: {team-a/a: .10}
  has: {team-a/a: .10}
one of two selected namespaces loses label:
  verdict: deny
  before:
    namespace team-a: {lb: 'yes'}
    namespace team-b: {lb: 'yes'}
    pool main: {addresses: [.10-.19], serviceAllocation: {namespaceSelectors: [{matchLabels: {lb: 'yes'}}]}}
    service team-a/a: {}
  change:
    namespace team-a: {}
  had: {team-a/a: .10}
  has: {team-a/a: ''}
other namespace becomes first match of selector:
  verdict: deny
  before:
    namespace team-a: {}
    namespace team-b: {}
    pool main: {addresses: [.10-.19], serviceAllocation: {namespaceSelectors: [{matchLabels: {lb: 'yes'}}]}}
    service team-a/a: {pin: .12}
  change:
    namespace team-b: {lb: 'yes'}
  had: {team-a/a: .12}
  has: {team-a/a: ''}
automatic service with namespace selector matching nothing:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19], serviceAllocation: {namespaceSelectors: [{matchLabels: {lb: 'yes'}}]}}
  change:
    service a: {}
  has: {a: ''}
named pool with namespace selector matching nothing:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19], serviceAllocation: {namespaceSelectors: [{matchLabels: {lb: 'yes'}}]}}
  change:
    service a: {from: main}
  has: {a: .10}
automatic service matches service selector and no namespace matches:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19], serviceAllocation: {namespaceSelectors: [{matchLabels: {lb: 'yes'}}], serviceSelectors: [{matchLabels: {tier: web}}]}}
  change:
    service a: {labels: {tier: web}}
  has: {a: .10}
listed and selected namespaces united:
  verdict: pass
  before:
    namespace team-a: {lb: 'yes'}
    namespace team-b: {}
    pool main: {addresses: [.10-.19], serviceAllocation: {namespaces: [team-b], namespaceSelectors: [{matchLabels: {lb: 'yes'}}]}}
  change:
    service team-a/a: {}
    service team-b/b: {}
  has: {team-a/a: .10, team-b/b: .11}
namespace listed but service selector fails:
  verdict: deny
  before:
    namespace team-a: {lb: 'yes'}
    pool main: {addresses: [.10-.19], serviceAllocation: {namespaces: [team-a], serviceSelectors: [{matchLabels: {tier: web}}]}}
  change:
    service team-a/a: {}
  has: {team-a/a: ''}
new namespace selected by its name label:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19], serviceAllocation: {namespaceSelectors: [{matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [team-a]}]}]}}
  change:
    namespace team-a: {}
    service team-a/a: {}
  has: {team-a/a: .10}
empty selectors added under holder:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    service a: {}
  change:
    pool main: {addresses: [.10-.19], serviceAllocation: {namespaceSelectors: [{}], serviceSelectors: [{}]}}
    service b: {}
  had: {a: .10}
  has: {a: .10, b: .11}
pool lists a namespace twice:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {}
  change:
    pool main: {addresses: [.10-.19], serviceAllocation: {namespaces: [default, default]}}
  had: {a: .10}
  has: {a: .10}
pool repeats a service selector:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {labels: {tier: web}}
  change:
    pool main: {addresses: [.10-.19], serviceAllocation: {serviceSelectors: [{matchLabels: {tier: web}}, {matchLabels: {tier: web}}]}}
  had: {a: .10}
  has: {a: .10}
pool expression in without values:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {}
  change:
    pool main: {addresses: [.10-.19], serviceAllocation: {serviceSelectors: [{matchExpressions: [{key: tier, operator: In}]}]}}
  had: {a: .10}
  has: {a: .10}
pool entries overlap each other:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {}
  change:
    pool main: {addresses: [.10-.19, .15-.25]}
  had: {a: .10}
  has: {a: .10}
pool addresses emptied:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {}
  change:
    pool main: {addresses: []}
  had: {a: .10}
  has: {a: .10}
holder names its own pool:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    pool manual: {addresses: [.30-.39], autoAssign: false}
    service a: {}
  change:
    service a: {from: main}
  had: {a: .10}
  has: {a: .10}
holder names another pool:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    pool manual: {addresses: [.30-.39], autoAssign: false}
    service a: {}
  change:
    service a: {from: manual}
  had: {a: .10}
  has: {a: .30}
holder stops naming manual pool:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    pool manual: {addresses: [.30-.39], autoAssign: false}
    service a: {from: manual}
  change:
    service a: {}
  had: {a: .30}
  has: {a: .30}
named pool full while another has room:
  verdict: deny
  before:
    pool main: {addresses: [.10/32]}
    pool other: {addresses: [.30-.39]}
    service a: {from: main}
  change:
    service b: {from: main}
  had: {a: .10}
  has: {a: .10, b: ''}
named pool excludes the namespace:
  verdict: deny
  before:
    namespace team-a: {lb: 'yes'}
    pool main: {addresses: [.10-.19]}
    pool other: {addresses: [.30-.39], serviceAllocation: {namespaces: [team-a]}}
  change:
    service a: {from: other}
  has: {a: ''}
selected pool is manual:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19], autoAssign: false, serviceAllocation: {namespaces: [default]}}
  change:
    service a: {}
  has: {a: ''}
autoassign off and new automatic service:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {}
  change:
    pool main: {addresses: [.10-.19], autoAssign: false}
    service b: {}
  had: {a: .10}
  has: {a: .10, b: ''}
priority pool full spills to next then open:
  verdict: pass
  before:
    pool first: {addresses: [.10/32], serviceAllocation: {priority: 1}}
    pool second: {addresses: [.20/32], serviceAllocation: {priority: 2}}
    pool unranked: {addresses: [.25/32], serviceAllocation: {namespaces: [default]}}
    pool other: {addresses: [.30-.39]}
  change:
    service a: {}
    service b: {}
    service c: {}
    service d: {}
  has: {a: .10, b: .20, c: .25, d: .30}
automatic service takes only pool of restricted one:
  verdict: warn or deny
  before:
    namespace team-a: {lb: 'yes'}
    pool main: {addresses: [.10/32], serviceAllocation: {priority: 1}}
    pool other: {addresses: [.30/32], serviceAllocation: {namespaces: [default], priority: 2}}
  change:
    service b: {}
    service team-a/a: {}
  has: {b: .10, team-a/a: ''}
avoidbuggy on under pin on 255:
  verdict: deny
  before:
    pool main: {addresses: [.248/29]}
    service a: {pin: .255}
  change:
    pool main: {addresses: [.248/29], avoidBuggyIPs: true}
  had: {a: .255}
  has: {a: ''}
avoidbuggy exactly full:
  verdict: pass
  before:
    pool main: {addresses: [.0/30], avoidBuggyIPs: true}
  change:
    service a: {}
    service b: {}
    service c: {}
  has: {a: .1, b: .2, c: .3}
avoidbuggy one too many:
  verdict: deny
  before:
    pool main: {addresses: [.0/30], avoidBuggyIPs: true}
    service a: {}
    service b: {}
    service c: {}
  change:
    service d: {}
  had: {a: .1, b: .2, c: .3}
  has: {a: .1, b: .2, c: .3, d: ''}
avoidbuggy spares ipv6 and subnet ends:
  verdict: pass
  before:
    pool main: {addresses: [.16/30, 'fd00:50::/120'], avoidBuggyIPs: true}
  change:
    service a: {pin: '.16,fd00:50::', ipFamilyPolicy: RequireDualStack}
    service b: {pin: '.19,fd00:50::ff', ipFamilyPolicy: RequireDualStack}
  has: {a: '.16 fd00:50::', b: '.19 fd00:50::ff'}
other class pins a held address:
  verdict: pass
  before:
    pool main: {addresses: [.10/32]}
    service a: {pin: .10}
  change:
    service b: {pin: .10, loadBalancerClass: example.com/other}
  had: {a: .10}
  has: {a: .10, b: ''}
other class takes no room:
  verdict: pass
  before:
    pool main: {addresses: [.10/32]}
    service b: {loadBalancerClass: example.com/other}
  change:
    service a: {}
  has: {a: .10, b: ''}
share same port tcp and udp:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    service a: {pin: .12, key: k}
  change:
    service b: {pin: .12, key: k, ports: [80/UDP]}
  had: {a: .12}
  has: {a: .12, b: .12}
unpinned sharer fits in full pool:
  verdict: pass
  before:
    pool main: {addresses: [.10/32]}
    service a: {key: k}
  change:
    service b: {key: k, ports: [443]}
  had: {a: .10}
  has: {a: .10, b: .10}
unpinned sharer clashes in full pool:
  verdict: deny
  before:
    pool main: {addresses: [.10/32]}
    service a: {key: k}
  change:
    service b: {key: k}
  had: {a: .10}
  has: {a: .10, b: ''}
unpinned sharer joins pinned in full pool:
  verdict: pass
  before:
    pool main: {addresses: [.10/32]}
    service a: {pin: .10, key: k}
  change:
    service b: {key: k, ports: [443]}
  had: {a: .10}
  has: {a: .10, b: .10}
unpinned sharer takes lower free address and fills pool:
  verdict: warn or deny
  before:
    pool main: {addresses: [.10-.11]}
    service a: {pin: .11, key: k}
  change:
    service b: {key: k, ports: [443]}
    service c: {}
  had: {a: .11}
  has: {a: .11, b: .10, c: ''}
pinned sharer port edited into clash:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {pin: .12, key: k}
    service b: {pin: .12, key: k, ports: [443]}
  change:
    service b: {pin: .12, key: k}
  had: {a: .12, b: .12}
  has: {a: .12, b: ''}
unpinned sharer port edited into clash:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {key: k}
    service b: {key: k, ports: [443]}
  change:
    service b: {key: k}
  had: {a: .10, b: .10}
  has: {a: .10, b: .11}
pinned sharers swap ports:
  verdict: warn or deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {pin: .12, key: k}
    service b: {pin: .12, key: k, ports: [443]}
  change:
    service a: {pin: .12, key: k, ports: [443]}
    service b: {pin: .12, key: k}
  had: {a: .12, b: .12}
  has: {a: '', b: .12}
both pinned sharers change key:
  verdict: warn or deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {pin: .12, key: k}
    service b: {pin: .12, key: k, ports: [443]}
  change:
    service a: {pin: .12, key: n}
    service b: {pin: .12, key: n, ports: [443]}
  had: {a: .12, b: .12}
  has: {a: .12, b: .12}
both unpinned sharers change key:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {key: k}
    service b: {key: k, ports: [443]}
  change:
    service a: {key: n}
    service b: {key: n, ports: [443]}
  had: {a: .10, b: .10}
  has: {a: .11, b: .10}
first sharer drops key:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {pin: .12, key: k}
    service b: {pin: .12, key: k, ports: [443]}
  change:
    service a: {pin: .12}
  had: {a: .12, b: .12}
  has: {a: '', b: .12}
holder gains key with new sharer:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    service a: {pin: .12}
  change:
    service a: {pin: .12, key: k}
    service b: {pin: .12, key: k, ports: [443]}
  had: {a: .12}
  has: {a: .12, b: .12}
local sharers with different selectors:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {pin: .12, key: k, externalTrafficPolicy: Local}
  change:
    service b: {pin: .12, key: k, ports: [443], externalTrafficPolicy: Local}
  had: {a: .12}
  has: {a: .12, b: ''}
both sharers turn local with one selector:
  verdict: warn or deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {pin: .12, key: k}
    service b: {pin: .12, key: k, ports: [443], selector: {app: a}}
  change:
    service a: {pin: .12, key: k, externalTrafficPolicy: Local}
    service b: {pin: .12, key: k, ports: [443], selector: {app: a}, externalTrafficPolicy: Local}
  had: {a: .12, b: .12}
  has: {a: .12, b: .12}
new services fill pool exactly:
  verdict: pass
  before:
    pool main: {addresses: [.10-.11, .20/32]}
    service a: {}
  change:
    service b: {}
    service c: {}
  had: {a: .10}
  has: {a: .10, b: .11, c: .20}
full pool freed by delete in same change:
  verdict: pass
  before:
    pool main: {addresses: [.10-.11]}
    service a: {}
    service b: {}
  change:
    service c: {}
    service b: null
  had: {a: .10, b: .11}
  has: {a: .10, c: .11}
full pool freed by type change:
  verdict: pass
  before:
    pool main: {addresses: [.10-.11]}
    service a: {}
    service b: {}
  change:
    service c: {}
    service b: {type: ClusterIP}
  had: {a: .10, b: .11}
  has: {a: .10, c: .11}
full pool widened for new service:
  verdict: pass
  before:
    pool main: {addresses: [.10-.11]}
    service a: {}
    service b: {}
  change:
    pool main: {addresses: [.10-.12]}
    service c: {}
  had: {a: .10, b: .11}
  has: {a: .10, b: .11, c: .12}
shrunk to exactly its holders:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    service a: {}
    service b: {}
  change:
    pool main: {addresses: [.10-.11]}
  had: {a: .10, b: .11}
  has: {a: .10, b: .11}
require dual with only ipv4 pool:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
  change:
    service a: {ipFamilyPolicy: RequireDualStack}
  has: {a: ''}
prefer dual with only ipv4 pool:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
  change:
    service a: {ipFamilyPolicy: PreferDualStack}
  has: {a: .10}
require dual with a pool for each family:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    pool six: {addresses: ['fd00:50::10-fd00:50::19']}
  change:
    service a: {ipFamilyPolicy: RequireDualStack}
  has: {a: ''}
prefer dual with a pool for each family:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    pool six: {addresses: ['fd00:50::10-fd00:50::19']}
  change:
    service a: {ipFamilyPolicy: PreferDualStack}
    service b: {ipFamilies: [IPv6, IPv4], ipFamilyPolicy: PreferDualStack}
  has: {a: .10, b: 'fd00:50::10'}
prefer dual with only ipv6 pool:
  verdict: pass
  before:
    pool six: {addresses: ['fd00:50::10-fd00:50::19']}
  change:
    service a: {ipFamilyPolicy: PreferDualStack}
  has: {a: 'fd00:50::10'}
prefer dual with one pin in dual pool:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19, 'fd00:50::10-fd00:50::19']}
  change:
    service a: {pin: .12, ipFamilyPolicy: PreferDualStack}
  has: {a: ''}
prefer dual takes selected ipv4 pool over open dual pool:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19, 'fd00:50::10-fd00:50::19']}
    pool other: {addresses: [.30-.39], serviceAllocation: {namespaces: [default]}}
  change:
    service a: {ipFamilyPolicy: PreferDualStack}
  has: {a: .30}
require dual with ipv6 exhausted:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19, 'fd00:50::10/128']}
    service a: {ipFamilyPolicy: RequireDualStack}
  change:
    service b: {ipFamilyPolicy: RequireDualStack}
  had: {a: '.10 fd00:50::10'}
  has: {a: '.10 fd00:50::10', b: ''}
ipv6 removed under require dual:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19, 'fd00:50::10-fd00:50::19']}
    service a: {ipFamilyPolicy: RequireDualStack}
  change:
    pool main: {addresses: [.10-.19]}
  had: {a: '.10 fd00:50::10'}
  has: {a: ''}
ipv6 removed under prefer dual on lowest address:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19, 'fd00:50::10-fd00:50::19']}
    service a: {ipFamilyPolicy: PreferDualStack}
  change:
    pool main: {addresses: [.10-.19]}
  had: {a: '.10 fd00:50::10'}
  has: {a: .10}
ipv6 removed under single stack:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19, 'fd00:50::10-fd00:50::19']}
    service a: {}
  change:
    pool main: {addresses: [.10-.19]}
  had: {a: .10}
  has: {a: .10}
ipv6 added under prefer dual:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    service a: {ipFamilyPolicy: PreferDualStack}
  change:
    pool main: {addresses: [.10-.19, 'fd00:50::10-fd00:50::19']}
  had: {a: .10}
  has: {a: '.10 fd00:50::10'}
holder unpinned and turned prefer dual:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19, 'fd00:50::10-fd00:50::19']}
    service a: {pin: .15}
  change:
    service a: {ipFamilyPolicy: PreferDualStack}
  had: {a: .15}
  has: {a: '.15 fd00:50::10'}
holder unpinned and turned require dual:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19, 'fd00:50::10-fd00:50::19']}
    service a: {pin: .15}
  change:
    service a: {ipFamilyPolicy: RequireDualStack}
  had: {a: .15}
  has: {a: '.10 fd00:50::10'}
dual holder unpinned and turned single stack:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19, 'fd00:50::10-fd00:50::19']}
    service a: {pin: '.15,fd00:50::15', ipFamilyPolicy: RequireDualStack}
  change:
    service a: {ipFamilyPolicy: SingleStack}
  had: {a: '.15 fd00:50::15'}
  has: {a: .10}
pinned holder turns dual with both pins:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19, 'fd00:50::10-fd00:50::19']}
    service a: {pin: .15}
  change:
    service a: {pin: 'fd00:50::15,.15', ipFamilyPolicy: RequireDualStack}
  had: {a: .15}
  has: {a: '.15 fd00:50::15'}
port edited while pool shrinks away:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {}
  change:
    pool main: {addresses: [.15-.19]}
    service a: {ports: [8080]}
  had: {a: .10}
  has: {a: .15}
label edited while pool shrinks around holder:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    service a: {}
  change:
    pool main: {addresses: [.10-.11]}
    service a: {labels: {tier: web}}
  had: {a: .10}
  has: {a: .10}
pin removed while pool shrinks away:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {pin: .18}
  change:
    pool main: {addresses: [.10-.11]}
    service a: {}
  had: {a: .18}
  has: {a: .10}
spec pin moves with whole pool:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    service a: {loadBalancerIP: .12}
  change:
    pool main: {addresses: [.30-.39]}
    service a: {loadBalancerIP: .32}
  had: {a: .12}
  has: {a: .32}
pool moves and one of two pins follows:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {pin: .12}
    service b: {pin: .13}
  change:
    pool main: {addresses: [.30-.39]}
    service a: {pin: .32}
  had: {a: .12, b: .13}
  has: {a: .32, b: ''}
pin added on own address:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    service a: {}
  change:
    service a: {pin: .10}
  had: {a: .10}
  has: {a: .10}
pin added on another free address:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    service a: {}
  change:
    service a: {pin: .15}
  had: {a: .10}
  has: {a: .15}
pin added on unpinned neighbours address:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {}
    service b: {}
  change:
    service a: {pin: .11}
  had: {a: .10, b: .11}
  has: {a: '', b: .11}
pin removed from holder in manual pool:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    pool manual: {addresses: [.30-.39], autoAssign: false}
    service a: {pin: .35}
  change:
    service a: {}
  had: {a: .35}
  has: {a: .35}
pin moves from spec to annotation:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    service a: {loadBalancerIP: .15}
  change:
    service a: {pin: .15}
  had: {a: .15}
  has: {a: .15}
pinned loadbalancer becomes nodeport and pin is reused:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    service a: {pin: .12}
  change:
    service b: {pin: .12}
    service a: {pin: .12, type: NodePort}
  had: {a: .12}
  has: {b: .12}
clusterip becomes loadbalancer in full pool:
  verdict: deny
  before:
    pool main: {addresses: [.10/32]}
    service a: {}
    service b: {type: ClusterIP}
  change:
    service b: {}
  had: {a: .10}
  has: {a: .10, b: ''}
clusterip with pin becomes loadbalancer:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    service a: {pin: .12, type: ClusterIP}
  change:
    service a: {pin: .12}
  has: {a: .12}
three pins rotated:
  verdict: warn or deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {pin: .11}
    service b: {pin: .12}
    service c: {pin: .13}
  change:
    service a: {pin: .12}
    service b: {pin: .13}
    service c: {pin: .11}
  had: {a: .11, b: .12, c: .13}
  has: {a: .12, b: '', c: .11}
pin takes address that another pin leaves:
  verdict: warn or deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {pin: .11}
    service b: {pin: .12}
  change:
    service a: {pin: .12}
    service b: {pin: .13}
  had: {a: .11, b: .12}
  has: {a: '', b: .13}
new pin takes address that another pin leaves:
  verdict: warn or deny
  before:
    pool main: {addresses: [.10-.19]}
    service b: {pin: .12}
  change:
    service a: {pin: .12}
    service b: {pin: .13}
  had: {b: .12}
  has: {a: '', b: .13}
new automatic service beside new pin on high address:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
  change:
    service a: {}
    service b: {pin: .19}
  has: {a: .10, b: .19}
new automatic service beside new pin in manual pool:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    pool manual: {addresses: [.30-.39], autoAssign: false}
  change:
    service a: {}
    service b: {pin: .30}
  has: {a: .10, b: .30}
two new automatic services beside pin on second address:
  verdict: warn or deny
  before:
    pool main: {addresses: [.10-.19]}
  change:
    service a: {}
    service b: {}
    service c: {pin: .11}
  has: {a: .10, b: .11, c: ''}
live pin becomes unparsable:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {pin: .12}
  change:
    service a: {pin: .12/32}
  had: {a: .12}
  has: {a: .12}
live pin unparsable while pool shrinks away:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {pin: .12}
  change:
    pool main: {addresses: [.15-.19]}
    service a: {pin: .15/32}
  had: {a: .12}
  has: {a: ''}
live pin moves outside every pool:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {pin: .12}
  change:
    service a: {pin: .99}
  had: {a: .12}
  has: {a: ''}
live pin becomes wrong family:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19, 'fd00:50::10-fd00:50::19']}
    service a: {pin: .12}
  change:
    service a: {pin: 'fd00:50::12'}
  had: {a: .12}
  has: {a: ''}
live spec pin gains different annotation:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {loadBalancerIP: .12}
  change:
    service a: {pin: .13, loadBalancerIP: .12}
  had: {a: .12}
  has: {a: .12}
new pin with trailing comma:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
  change:
    service a: {pin: '.12,'}
  has: {a: ''}
new pin with leading zero:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
  change:
    service a: {pin: .012}
  has: {a: ''}
new pin is ipv4 mapped:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
  change:
    service a: {pin: '::ffff:192.168.50.12'}
  has: {a: .12}
empty new prefix pin hides old prefix:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
  change:
    service a: {pin: '', annotations: {metallb.universe.tf/loadBalancerIPs: .99}}
  has: {a: .10}
pool widened from range to cidr:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    service a: {}
    service b: {pin: .15}
  change:
    pool main: {addresses: [.0/27]}
  had: {a: .10, b: .15}
  has: {a: .10, b: .15}
pool entry cut in two within pool:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    service a: {}
    service b: {pin: .15}
  change:
    pool main: {addresses: [.15-.19, .10-.14]}
    service c: {}
  had: {a: .10, b: .15}
  has: {a: .10, b: .15, c: .16}
pool split with holders in kept half:
  verdict: pass
  before:
    pool main: {addresses: [.10-.19]}
    service a: {}
    service b: {}
  change:
    pool main: {addresses: [.10-.14]}
    pool upper: {addresses: [.15-.19]}
  had: {a: .10, b: .11}
  has: {a: .10, b: .11}
pool split with pin in moved half:
  verdict: warn or deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {}
    service b: {pin: .17}
  change:
    pool main: {addresses: [.10-.14]}
    pool upper: {addresses: [.15-.19]}
  had: {a: .10, b: .17}
  has: {a: .10, b: .17}
two pools merged under pins:
  verdict: warn or deny
  before:
    pool main: {addresses: [.10-.19]}
    pool other: {addresses: [.30-.39]}
    service a: {pin: .12}
    service b: {pin: .32}
  change:
    pool main: {addresses: [.10-.19, .30-.39]}
    pool other: null
  had: {a: .12, b: .32}
  has: {a: .12, b: .32}
renamed while service names old pool:
  verdict: deny
  before:
    pool main: {addresses: [.10-.19]}
    service a: {from: main}
  change:
    pool renamed: {addresses: [.10-.19]}
    pool main: null
  had: {a: .10}
  has: {a: ''}
