# These scenarios are model-written. They restate what Cilium's LB-IPAM did when it was run by itself: ajmmm/cilium at
# 0a9ca501 (1.19.0-dev), on Kubernetes 1.34.3, with no agent. They are variations on those runs and were not each applied
# to it; `nodeipam` and `k8s-service-proxy-name` were only read in its source. `has` is what a Service holds before
# `change`, in which null deletes. `config` is in `cilium-config`, and `says` is in a finding. An address that starts with
# a dot is in 192.168.50.0/24.

# Pins
each spelling of a pin:
  verdict: pass
  before:
    pool main: {blocks: [.10-.19]}
  change:
    service a: {pin: .12, loadBalancerIP: .12}
    service b: {annotations: {io.cilium/lb-ipam-ips: .13}}
    service c: {pin: ' .14 , .15,'}
an empty new key hides the old one:
  verdict: pass
  before:
    pool main: {blocks: [.10-.19]}
  change:
    service a: {pin: '', annotations: {io.cilium/lb-ipam-ips: .99}}
pins from two pools, and of a family that it lacks:
  verdict: pass
  before:
    pool main: {blocks: [.10-.19]}
    pool six: {blocks: ['fd00:50::/120']}
  change:
    service a: {pin: '.12,.13,fd00:50::9'}
one of two pins is in no pool:
  verdict: deny
  says: 'it has only .12'
  before:
    pool main: {blocks: [.10-.19]}
  change:
    service a: {pin: '.12,.99'}
a holder adds a pin that is in no pool:
  verdict: deny
  says: 'it has only .12'
  before:
    pool main: {blocks: [.10-.19]}
    service a: {pin: .12, has: .12}
  change:
    service a: {pin: '.12,.99'}
a holder gives up one of its pins:
  verdict: pass
  before:
    pool main: {blocks: [.10-.19]}
    service a: {pin: '.12,.13', has: .12 .13}
  change:
    service a: {pin: .12}
a new Service's pin cannot be read:
  verdict: deny
  says: 'it gets an automatic address'
  before:
    pool main: {blocks: [.10-.19]}
  change:
    service a: {pin: .12/32}
a holder's pin cannot be read:
  verdict: deny
  says: 'is not an address'
  before:
    pool main: {blocks: [.10-.19]}
    service a: {pin: .12, has: .12}
  change:
    service a: {pin: .13/32}
a pin after one that cannot be read:
  verdict: deny
  says: 'it has only .13'
  before:
    pool main: {blocks: [.10-.19]}
  change:
    service a: {pin: '.12/32,.13'}
a dual-stack holder pins one family:
  verdict: deny
  says: 'it loses fd00:50::: '
  before:
    pool main: {blocks: [.10-.19]}
    pool six: {blocks: ['fd00:50::/120']}
    service a: {ipFamilyPolicy: RequireDualStack, has: '.10 fd00:50::'}
  change:
    service a: {ipFamilyPolicy: RequireDualStack, pin: .10}
a dual-stack holder pins both:
  verdict: pass
  before:
    pool main: {blocks: [.10-.19]}
    pool six: {blocks: ['fd00:50::/120']}
    service a: {ipFamilyPolicy: RequireDualStack, has: '.10 fd00:50::'}
  change:
    service a: {ipFamilyPolicy: RequireDualStack, pin: '.10,fd00:50::'}
a pinned holder turns dual-stack:
  verdict: pass
  before:
    pool main: {blocks: [.10-.19]}
    pool six: {blocks: ['fd00:50::/120']}
    service a: {pin: .12, has: .12}
  change:
    service a: {pin: .12, ipFamilyPolicy: PreferDualStack}
a pin is removed:
  verdict: pass
  before:
    pool main: {blocks: [.10-.19]}
    service a: {pin: .12, has: .12}
  change:
    service a: {}
a pin evicts nobody:
  verdict: deny
  says: 'also has .10'
  before:
    pool main: {blocks: [.10-.19]}
    service a: {has: .10}
  change:
    service b: {pin: .10}
two pins change places:
  verdict: warn
  says: 'until its own edit'
  before:
    pool main: {blocks: [.10-.19]}
    service a: {pin: .12, has: .12}
    service b: {pin: .13, has: .13}
  change:
    service a: {pin: .13}
    service b: {pin: .12}
deleting the holder wakes a pin:
  verdict: pass
  before:
    pool main: {blocks: [.10-.19]}
    service a: {pin: .12, has: .12}
    service b: {pin: .12}
  change:
    service a: null

# Families
two pools serve one Service:
  verdict: pass
  before:
    pool main: {blocks: [.10-.19]}
    pool six: {blocks: ['fd00:50::/120']}
  change:
    service a: {ipFamilyPolicy: RequireDualStack}
an unpinned holder turns dual-stack:
  verdict: pass
  before:
    pool main: {blocks: [.10-.19]}
    pool six: {blocks: ['fd00:50::/120']}
    service a: {has: .10}
  change:
    service a: {ipFamilyPolicy: RequireDualStack}
both families are required of an IPv4 pool:
  verdict: deny
  says: 'it gets only an IPv4 address'
  before:
    pool main: {blocks: [.10-.19]}
  change:
    service a: {ipFamilyPolicy: RequireDualStack}
both families are preferred of an IPv4 pool:
  verdict: pass
  before:
    pool main: {blocks: [.10-.19]}
  change:
    service a: {ipFamilyPolicy: PreferDualStack}
an IPv6 Service and an IPv4 pool:
  verdict: deny
  says: 'stays pending'
  before:
    pool main: {blocks: [.10-.19]}
  change:
    service a: {ipFamilies: [IPv6]}
the IPv6 pool goes from under a holder of both:
  verdict: deny
  says: 'fd00:50::'
  before:
    pool main: {blocks: [.10-.19]}
    pool six: {blocks: ['fd00:50::/120']}
    service a: {ipFamilyPolicy: PreferDualStack, has: '.10 fd00:50::'}
  change:
    pool six: null

# Selectors
a holder stops matching:
  verdict: deny
  says: 'it loses .10'
  before:
    pool main: {blocks: [.10-.19], serviceSelector: {matchLabels: {expose: public}}}
    service a: {labels: {expose: public}, has: .10}
  change:
    service a: {}
a label is renamed on both sides:
  verdict: warn
  says: 'lets go of .12'
  before:
    pool main: {blocks: [.10-.19], serviceSelector: {matchLabels: {expose: public}}}
    service a: {labels: {expose: public}, pin: .12, has: .12}
  change:
    pool main: {blocks: [.10-.19], serviceSelector: {matchLabels: {tier: edge}}}
    service a: {labels: {tier: edge}, pin: .12}
a selector sees the namespace's name:
  verdict: pass
  before:
    pool main: {blocks: [.10-.19], serviceSelector: {matchLabels: {io.kubernetes.service.namespace: x}}}
  change:
    service x/a: {pin: .12}
a selector does not see the Namespace's labels:
  verdict: deny
  says: 'for other Services'
  before:
    pool main: {blocks: [.10-.19], serviceSelector: {matchLabels: {kubernetes.io/metadata.name: x}}}
  change:
    service x/a: {pin: .12}
a malformed selector serves nobody:
  verdict: deny
  says: 'will not assign .12'
  before:
    pool main: {blocks: [.10-.19], serviceSelector: {matchExpressions: [{key: x, operator: Exists, values: [z]}]}}
  change:
    service a: {pin: .12, labels: {x: z}}

# Blocks
each form of a block:
  verdict: pass
  before:
    pool main: {blocks: [.10-.19]}
  change:
    pool more: {blocks: [{cidr: .35/29, start: .99}, .50]}
    service a: {pin: '.32,.50'}
a cidr hides a start:
  verdict: deny
  says: 'will not assign .99'
  before:
    pool main: {blocks: [{cidr: .32/29, start: .99}]}
  change:
    service a: {pin: .99}
the field that was removed:
  verdict: deny
  says: 'write spec.blocks'
  before:
    pool main: {blocks: [.10-.19]}
  change:
    pool more: {cidrs: [{cidr: .32/29}]}
a reversed block in a new pool:
  verdict: deny
  says: 'ends before it starts'
  before:
    pool main: {blocks: [.10-.19]}
  change:
    pool more: {blocks: [.39-.30, .40-.49]}
an unreadable block in a live pool:
  verdict: deny
  says: 'is not a CIDR'
  before:
    pool main: {blocks: [.10-.19]}
    service a: {has: .10}
  change:
    pool main: {blocks: [.300/28, .10-.19]}
blocks are rewritten around the holders:
  verdict: pass
  before:
    pool main: {blocks: [.10-.19]}
    service a: {has: .10}
    service b: {pin: .18, has: .18}
  change:
    pool main: {blocks: [.5-.14, .15-.29]}
a holder no longer fits:
  verdict: deny
  says: '.18 (Service default/a)'
  before:
    pool main: {blocks: [.10-.19]}
    service a: {has: .18}
  change:
    pool main: {blocks: [.10-.14]}
a full pool is widened for one that waits:
  verdict: warn
  says: 'is waiting, and may be given .10'
  before:
    pool main: {blocks: [.10]}
    service a: {has: .10}
    service b: {}
  change:
    pool main: {blocks: [.10-.19]}
a block is added for one that waits:
  verdict: pass
  before:
    pool main: {blocks: [.10]}
    service a: {has: .10}
    service b: {}
  change:
    pool main: {blocks: [.10, .11-.19]}
the ends are held back from a pin:
  verdict: deny
  says: 'will not assign .31'
  before:
    pool main: {blocks: [.16/28], allowFirstLastIPs: 'No'}
  change:
    service a: {pin: .31}
the ends of a range or a /31 are given:
  verdict: pass
  before:
    pool main: {blocks: [.10-.19, .32/31], allowFirstLastIPs: 'No'}
  change:
    service a: {pin: '.10,.33'}
an end is held back under its holder:
  verdict: deny
  says: 'until cilium''s operator restarts'
  before:
    pool main: {blocks: [.16/28]}
    service a: {has: .16}
  change:
    pool main: {blocks: [.16/28], allowFirstLastIPs: 'No'}

# Renaming, splitting and merging
a rename under a pin:
  verdict: warn
  says: 'passes to'
  before:
    pool main: {blocks: [.10-.19]}
    service a: {pin: .12, has: .12}
  change:
    pool main: null
    pool lan: {blocks: [.10-.19]}
a rename under the only holder, which has the lowest:
  verdict: warn
  says: 'passes to'
  before:
    pool main: {blocks: [.10-.19]}
    service a: {has: .10}
  change:
    pool main: null
    pool lan: {blocks: [.10-.19]}
a rename under a holder above a free address:
  verdict: deny
  says: 'Pin each holder'
  before:
    pool main: {blocks: [.10-.19]}
    service a: {has: .11}
  change:
    pool main: null
    pool lan: {blocks: [.10-.19]}
a split under a holder:
  verdict: deny
  says: 'Pin each holder'
  before:
    pool main: {blocks: [.10-.19]}
    service a: {has: .15}
  change:
    pool main: {blocks: [.10-.14]}
    pool more: {blocks: [.15-.19]}
a split beside the holders:
  verdict: pass
  before:
    pool main: {blocks: [.10-.19]}
    service a: {has: .10}
  change:
    pool main: {blocks: [.10-.14]}
    pool more: {blocks: [.15-.19]}
a merge:
  verdict: warn
  says: 'passes to'
  before:
    pool main: {blocks: [.10-.19]}
    pool more: {blocks: [.20-.29]}
    service a: {has: .25}
  change:
    pool main: {blocks: [.10-.29]}
    pool more: null

# Disabled pools and overlaps
a disabled pool gives no pin:
  verdict: deny
  says: 'is disabled'
  before:
    pool main: {blocks: [.10-.19], disabled: true}
  change:
    service a: {pin: .12}
a pool is disabled under a holder:
  verdict: warn
  says: 'until cilium''s operator restarts'
  before:
    pool main: {blocks: [.10-.19]}
    service a: {has: .10}
  change:
    pool main: {blocks: [.10-.19], disabled: true}
a disabled pool's holder is reported once:
  verdict: pass
  before:
    pool main: {blocks: [.10-.19], disabled: true}
    service a: {has: .10}
  change:
    pool more: {blocks: [.30-.39]}
an unused pool is disabled:
  verdict: pass
  before:
    pool main: {blocks: [.10-.19]}
    pool more: {blocks: [.30-.39]}
    service a: {has: .10}
  change:
    pool more: {blocks: [.30-.39], disabled: true}
a disabled pool is widened under a holder:
  verdict: deny
  says: 'loses .12'
  before:
    pool main: {blocks: [.10-.19], disabled: true}
    service a: {pin: .12, has: .12}
  change:
    pool main: {blocks: [.10-.29], disabled: true}
a disabled pool gains a block:
  verdict: pass
  before:
    pool main: {blocks: [.10-.19], disabled: true}
    service a: {pin: .12, has: .12}
  change:
    pool main: {blocks: [.10-.19, .20-.29], disabled: true}
the older pool grows into the newer:
  verdict: deny
  says: '"more", which is newer'
  before:
    pool main: {blocks: [.10-.19]}
    pool more: {blocks: [.20-.29]}
    service a: {has: .25}
  change:
    pool main: {blocks: [.10-.20]}
a pool overlaps itself:
  verdict: deny
  says: 'overlaps its own entry'
  before:
    pool main: {blocks: [.10-.19]}
    service a: {has: .10}
  change:
    pool main: {blocks: [.10-.19, .19-.29]}
a new pool overlaps a disabled one:
  verdict: deny
  says: 'disables all of the newer'
  before:
    pool main: {blocks: [.10-.19], disabled: true}
  change:
    pool more: {blocks: [.10-.39]}
a new pool has an end that is held back:
  verdict: deny
  says: 'disables all of the newer'
  before:
    pool main: {blocks: [.16/28], allowFirstLastIPs: 'No'}
  change:
    pool more: {blocks: [.31-.39]}

# Sharing
TCP and UDP share a port:
  verdict: pass
  before:
    pool main: {blocks: [.10-.19]}
    service a: {pin: .12, key: k, has: .12}
  change:
    service b: {pin: .12, key: k, over: UDP}
TCP and UDP clash where protocols do not count:
  verdict: deny
  says: 'without bpf-lb-proto-diff'
  config: {bpf-lb-proto-diff: 'false'}
  before:
    pool main: {blocks: [.10-.19]}
    service a: {pin: .12, key: k, has: .12}
  change:
    service b: {pin: .12, key: k, over: UDP}
a sharer turns Local:
  verdict: deny
  says: 'it loses .12'
  before:
    pool main: {blocks: [.10-.19]}
    service a: {pin: .12, key: k, has: .12}
    service b: {pin: .12, key: k, port: 81, has: .12}
  change:
    service b: {pin: .12, key: k, port: 81, externalTrafficPolicy: Local}
Local sharers select the same pods:
  verdict: pass
  before:
    pool main: {blocks: [.10-.19]}
    service a: {pin: .12, key: k, externalTrafficPolicy: Local, has: .12}
  change:
    service b: {pin: .12, key: k, port: 81, selector: {app: a}, externalTrafficPolicy: Local}
Local sharers select nothing:
  verdict: deny
  says: 'equal selectors'
  before:
    pool main: {blocks: [.10-.19]}
    service a: {pin: .12, key: k, selector: {}, externalTrafficPolicy: Local, has: .12}
  change:
    service b: {pin: .12, key: k, port: 81, selector: {}, externalTrafficPolicy: Local}
Local sharers permit different pods:
  verdict: deny
  says: 'does not read sharing-permit-different-pods'
  before:
    pool main: {blocks: [.10-.19]}
    service a: {pin: .12, key: k, externalTrafficPolicy: Local, has: .12,
      annotations: {lbipam.cilium.io/sharing-permit-different-pods: 'true'}}
  change:
    service b: {pin: .12, key: k, port: 81, externalTrafficPolicy: Local,
      annotations: {lbipam.cilium.io/sharing-permit-different-pods: 'true'}}
two namespaces admit each other:
  verdict: pass
  before:
    pool main: {blocks: [.10-.19]}
    service x/a: {pin: .12, key: k, across: 'w,z', has: .12}
  change:
    service z/b: {pin: .12, key: k, port: 81, across: '*'}
a space in the list of namespaces:
  verdict: deny
  says: 'without spaces'
  before:
    pool main: {blocks: [.10-.19]}
    service x/a: {pin: .12, key: k, across: 'w, z', has: .12}
  change:
    service z/b: {pin: .12, key: k, port: 81, across: '*'}
an unpinned sharer joins in a full pool:
  verdict: pass
  before:
    pool main: {blocks: [.10]}
    service a: {key: k, has: .10}
  change:
    service b: {key: k, port: 81}
an unpinned sharer joins in a pool that does not select it:
  verdict: pass
  before:
    pool main: {blocks: [.10-.19], serviceSelector: {matchLabels: {expose: public}}}
    service a: {key: k, labels: {expose: public}, has: .10}
  change:
    service b: {key: k, port: 81}
a sharer that the pool does not select stays:
  verdict: pass
  before:
    pool main: {blocks: [.10-.19], serviceSelector: {matchLabels: {expose: public}}}
    service a: {key: k, labels: {expose: public}, has: .10}
    service b: {key: k, port: 81, has: .10}
  change:
    service b: {key: k, port: 82}
one that cannot share gets its own:
  verdict: pass
  before:
    pool main: {blocks: [.10-.19]}
    service a: {key: k, has: .10}
  change:
    service b: {key: k}
the key of unpinned sharers is renamed:
  verdict: deny
  says: 'first to be edited'
  before:
    pool main: {blocks: [.10-.19]}
    service a: {key: k, has: .10}
    service b: {key: k, port: 81, has: .10}
  change:
    service a: {key: web}
    service b: {key: web, port: 81}
a holder gains a key for a pinned sharer:
  verdict: pass
  before:
    pool main: {blocks: [.10]}
    service a: {has: .10}
  change:
    service a: {key: k}
    service b: {pin: .10, key: k, port: 81}
a holder gains a key for an unpinned sharer:
  verdict: deny
  says: 'stays pending'
  before:
    pool main: {blocks: [.10]}
    service a: {has: .10}
  change:
    service a: {key: k}
    service b: {key: k, port: 81}

# Which Services it claims
the first pool adopts an address:
  verdict: pass
  before:
    service a: {has: .14}
  change:
    pool main: {blocks: [.10-.19]}
the first pool takes an address away:
  verdict: deny
  says: 'loses 203.0.113.7'
  before:
    service a: {has: 203.0.113.7}
  change:
    pool main: {blocks: [.10-.19], serviceSelector: {matchLabels: {expose: public}}}
the first pool renumbers:
  verdict: deny
  says: 'another address in place of 203.0.113.7'
  before:
    service a: {has: 203.0.113.7}
  change:
    pool main: {blocks: [.10-.19]}
the first pool has the address for others:
  verdict: deny
  says: 'loses .14'
  before:
    service a: {has: .14}
  change:
    pool main: {blocks: [.10-.19], serviceSelector: {matchLabels: {expose: public}}}
the first pool leaves a foreign class alone:
  verdict: pass
  before:
    service a: {loadBalancerClass: example.com/lb, has: 203.0.113.7}
  change:
    pool main: {blocks: [.10-.19]}
the first pool claims nothing by default:
  verdict: pass
  config: {default-lb-service-ipam: none}
  before:
    service a: {has: 203.0.113.7}
  change:
    pool main: {blocks: [.10-.19]}
a pin without a class, where that is not served:
  verdict: deny
  says: 'default-lb-service-ipam'
  config: {default-lb-service-ipam: none}
  before:
    pool main: {blocks: [.10-.19]}
  change:
    service a: {pin: .12}
no class and nothing else that serves it:
  verdict: deny
  says: 'stays pending'
  config: {default-lb-service-ipam: none}
  before:
    pool main: {blocks: [.10-.19]}
  change:
    service a: {}
no class beside a cloud that serves it:
  verdict: pass
  config: {default-lb-service-ipam: none}
  before:
    pool main: {blocks: [.10-.19]}
    service a: {has: 203.0.113.7}
  change:
    service b: {loadBalancerIP: 203.0.113.8}
    service c: {}
no class, which Nodes' addresses serve:
  verdict: pass
  config: {default-lb-service-ipam: nodeipam}
  before:
    pool main: {blocks: [.10-.19]}
  change:
    service a: {}
its own class is served whatever the default:
  verdict: pass
  config: {default-lb-service-ipam: none}
  before:
    pool main: {blocks: [.10-.19]}
  change:
    service a: {loadBalancerClass: io.cilium/l2-announcer}
the class of a feature that is off:
  verdict: deny
  says: 'only while enable-l2-announcements'
  config: {enable-l2-announcements: 'false'}
  before:
    pool main: {blocks: [.10-.19]}
  change:
    service a: {pin: .12, loadBalancerClass: io.cilium/l2-announcer}
a Service for another proxy:
  verdict: deny
  says: 'does not see'
  before:
    pool main: {blocks: [.10-.19]}
  change:
    service a: {pin: .12, labels: {service.kubernetes.io/service-proxy-name: other}}
a holder goes to another proxy:
  verdict: warn
  says: 'may be given to another'
  before:
    pool main: {blocks: [.10-.19]}
    service a: {pin: .12, has: .12}
  change:
    service a: {pin: .12, labels: {service.kubernetes.io/service-proxy-name: other}}
a Service for its own proxy name:
  verdict: pass
  config: {k8s-service-proxy-name: other}
  before:
    pool main: {blocks: [.10-.19]}
  change:
    service a: {pin: .12, labels: {service.kubernetes.io/service-proxy-name: other}}
