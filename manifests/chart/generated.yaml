# `make generate` writes this.
rules:
  orphaned-addresses:
    default: deny
    integration: ""
  early-release:
    default: deny
    integration: ""
  finalizer-missing:
    default: deny
    integration: ""
  last-range:
    default: deny
    integration: ""
  break-glass:
    default: warn
    integration: ""
  drain-on-create:
    default: warn
    integration: ""
  address-in-use:
    default: deny
    integration: ""
  service-cluster-ip:
    default: deny
    integration: ""
  range-unusable:
    default: deny
    integration: ""
  range-overlaps-pods:
    default: deny
    integration: ""
  range-overlaps-node:
    default: deny
    integration: ""
  range-overlaps-externalnode:
    default: deny
    integration: ""
  range-reserved:
    default: deny
    integration: ""
  range-not-allowed:
    default: deny
    integration: ""
  range-public:
    default: warn
    integration: ""
  range-family-unserved:
    default: warn
    integration: ""
  default-range-family-added:
    default: warn
    integration: ""
  range-not-followed:
    default: warn
    integration: ""
  range-nearly-full:
    default: warn
    integration: ""
  range-overlaps-pool:
    default: deny
    integration: ""
  pool-overlaps:
    default: deny
    integration: ""
  pool-in-use:
    default: deny
    integration: ""
  pool-invalid:
    default: deny
    integration: ""
  externalnode-interface-count:
    default: deny
    integration: ""
  externalnode-too-many-addresses:
    default: deny
    integration: ""
  externalnode-no-address:
    default: deny
    integration: ""
  externalnode-malformed-address:
    default: deny
    integration: ""
  externalnode-unusable-address:
    default: deny
    integration: ""
  externalnode-entity-name-length:
    default: deny
    integration: ""
  externalnode-entity-clash:
    default: deny
    integration: ""
  externalnode-name-taken:
    default: deny
    integration: ""
  externalnode-node-name:
    default: deny
    integration: ""
  externalnode-in-range:
    default: deny
    integration: ""
  externalnode-repeated-address:
    default: warn
    integration: ""
  externalnode-link-local-address:
    default: warn
    integration: ""
  externalnode-shared-address:
    default: warn
    integration: ""
  externalnode-cluster-address:
    default: warn
    integration: ""
  externalnode-interface-renamed:
    default: warn
    integration: ""
  externalentity-port:
    default: deny
    integration: antrea
  externalentity-address:
    default: deny
    integration: antrea
  externalentity-name-taken:
    default: deny
    integration: antrea
  externalnode-entity-taken:
    default: deny
    integration: antrea
  externalnode-interface-name:
    default: warn
    integration: antrea
  externalnode-mapped-address:
    default: warn
    integration: antrea
  work-namespace:
    default: deny
    integration: karmada
  work-manifest:
    default: deny
    integration: karmada
  work-service-name:
    default: deny
    integration: karmada
  work-slice-name:
    default: deny
    integration: karmada
  work-slice-clash:
    default: deny
    integration: karmada
  work-permanent-id:
    default: deny
    integration: karmada
  work-labels-disagree:
    default: deny
    integration: karmada
  work-address-type:
    default: deny
    integration: karmada
  work-label-removed:
    default: deny
    integration: karmada
  work-manifest-removed:
    default: warn
    integration: karmada
  work-finalizer:
    default: warn
    integration: karmada
  work-target-namespace:
    default: warn
    integration: karmada
  work-dispatched:
    default: warn
    integration: karmada
  ciliumendpoint-incomplete:
    default: warn
    integration: cilium
  ciliumendpoint-identity:
    default: deny
    integration: cilium
  ciliumendpoint-address:
    default: deny
    integration: cilium
  ciliumendpoint-port:
    default: deny
    integration: cilium
  ciliumendpointslice-malformed:
    default: warn
    integration: cilium
  mesh-export-to:
    default: deny
    integration: mesh
  mesh-export-ignored:
    default: warn
    integration: mesh
  mesh-service-accounts:
    default: deny
    integration: mesh
  mesh-protocol:
    default: warn
    integration: mesh
  mesh-traffic-distribution:
    default: warn
    integration: mesh
  range-overlaps-mesh:
    default: warn
    integration: mesh
permissions:
- item:
    apiGroups:
    - ""
    resources:
    - configmaps
    resourceNames:
    - cilium-config
    verbs:
    - get
    - list
    - watch
  words:
  - word: get
    for:
    - controller cilium-endpointslice
    - rule range-overlaps-pods
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule externalnode-cluster-address
  - word: list
    for:
    - controller cilium-endpointslice
    - rule range-overlaps-pods
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule externalnode-cluster-address
  - word: watch
    for:
    - controller cilium-endpointslice
    - rule range-overlaps-pods
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule externalnode-cluster-address
- item:
    apiGroups:
    - ""
    resources:
    - configmaps
    resourceNames:
    - kube-vip-cloud-provider
    verbs:
    - get
    - list
    - watch
  words:
  - word: get
    for:
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
  - word: list
    for:
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
  - word: watch
    for:
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
- item:
    apiGroups:
    - ""
    resources:
    - configmaps
    resourceNames:
    - kubeadm-config
    verbs:
    - get
    - list
    - watch
  words:
  - word: get
    for:
    - rule range-overlaps-pods
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule externalnode-cluster-address
  - word: list
    for:
    - rule range-overlaps-pods
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule externalnode-cluster-address
  - word: watch
    for:
    - rule range-overlaps-pods
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule externalnode-cluster-address
- item:
    apiGroups:
    - ""
    resources:
    - configmaps
    resourceNames:
    - kubevip
    verbs:
    - get
    - list
    - watch
  words:
  - word: get
    for:
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
  - word: list
    for:
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
  - word: watch
    for:
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
- item:
    apiGroups:
    - ""
    resources:
    - namespaces
    verbs:
    - get
    - list
    - watch
  words:
  - word: get
    for:
    - controller cilium-endpointslice
    - rule work-target-namespace
  - word: list
    for:
    - controller cilium-endpointslice
    - rule work-target-namespace
  - word: watch
    for:
    - controller cilium-endpointslice
    - rule work-target-namespace
- item:
    apiGroups:
    - ""
    resources:
    - nodes
    verbs:
    - get
    - list
    - watch
  words:
  - word: get
    for:
    - rule range-overlaps-pods
    - rule range-overlaps-node
    - rule range-not-followed
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule externalnode-node-name
    - rule externalnode-cluster-address
  - word: list
    for:
    - rule range-overlaps-pods
    - rule range-overlaps-node
    - rule range-not-followed
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule externalnode-node-name
    - rule externalnode-cluster-address
  - word: watch
    for:
    - rule range-overlaps-pods
    - rule range-overlaps-node
    - rule range-not-followed
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule externalnode-node-name
    - rule externalnode-cluster-address
- item:
    apiGroups:
    - ""
    resources:
    - services
    verbs:
    - get
    - list
    - watch
  words:
  - word: get
    for:
    - controller servicecidr
    - rule address-in-use
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
  - word: list
    for:
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
  - word: watch
    for:
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
- item:
    apiGroups:
    - cilium.io
    resources:
    - ciliumendpoints
    verbs:
    - get
    - list
    - watch
  words:
  - word: get
    for:
    - controller cilium-endpointslice
  - word: list
    for:
    - controller cilium-endpointslice
  - word: watch
    for:
    - controller cilium-endpointslice
- item:
    apiGroups:
    - cilium.io
    resources:
    - ciliumendpointslices
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  words:
  - word: create
    for:
    - controller cilium-endpointslice
  - word: delete
    for:
    - controller cilium-endpointslice
  - word: get
    for:
    - controller cilium-endpointslice
  - word: list
    for:
    - controller cilium-endpointslice
  - word: patch
    for:
    - controller cilium-endpointslice
  - word: watch
    for:
    - controller cilium-endpointslice
- item:
    apiGroups:
    - cilium.io
    resources:
    - ciliumloadbalancerippools
    verbs:
    - get
    - list
    - watch
  words:
  - word: get
    for:
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
  - word: list
    for:
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
  - word: watch
    for:
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
- item:
    apiGroups:
    - cilium.io
    resources:
    - ciliumnodes
    verbs:
    - get
    - list
    - watch
  words:
  - word: get
    for:
    - controller cilium-endpointslice
    - rule range-overlaps-pods
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule externalnode-cluster-address
  - word: list
    for:
    - controller cilium-endpointslice
    - rule range-overlaps-pods
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule externalnode-cluster-address
  - word: watch
    for:
    - controller cilium-endpointslice
    - rule range-overlaps-pods
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule externalnode-cluster-address
- item:
    apiGroups:
    - cilium.io
    resources:
    - ciliumpodippools
    verbs:
    - get
    - list
    - watch
  words:
  - word: get
    for:
    - rule range-overlaps-pods
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule externalnode-cluster-address
  - word: list
    for:
    - rule range-overlaps-pods
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule externalnode-cluster-address
  - word: watch
    for:
    - rule range-overlaps-pods
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule externalnode-cluster-address
- item:
    apiGroups:
    - crd.antrea.io
    resources:
    - egresses
    verbs:
    - get
    - list
    - watch
  words:
  - word: get
    for:
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
  - word: list
    for:
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
  - word: watch
    for:
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
- item:
    apiGroups:
    - crd.antrea.io
    resources:
    - externalentities
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  words:
  - word: create
    for:
    - controller externalentity
  - word: delete
    for:
    - controller externalentity
  - word: get
    for:
    - controller externalentity
    - rule externalnode-entity-taken
  - word: list
    for:
    - controller externalentity
    - rule externalnode-entity-taken
  - word: patch
    for:
    - controller externalentity
  - word: watch
    for:
    - controller externalentity
    - rule externalnode-entity-taken
- item:
    apiGroups:
    - crd.antrea.io
    resources:
    - externalippools
    verbs:
    - get
    - list
    - watch
  words:
  - word: get
    for:
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
  - word: list
    for:
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
  - word: watch
    for:
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
- item:
    apiGroups:
    - crd.antrea.io
    resources:
    - externalnodes
    verbs:
    - get
    - list
    - watch
  words:
  - word: get
    for:
    - controller externalentity
    - rule range-overlaps-externalnode
    - rule externalnode-entity-clash
    - rule externalnode-name-taken
    - rule externalnode-shared-address
    - rule externalentity-name-taken
  - word: list
    for:
    - controller externalentity
    - rule range-overlaps-externalnode
    - rule externalnode-entity-clash
    - rule externalnode-name-taken
    - rule externalnode-shared-address
    - rule externalentity-name-taken
  - word: watch
    for:
    - controller externalentity
    - rule range-overlaps-externalnode
    - rule externalnode-entity-clash
    - rule externalnode-name-taken
    - rule externalnode-shared-address
    - rule externalentity-name-taken
- item:
    apiGroups:
    - crd.antrea.io
    resources:
    - ippools
    verbs:
    - get
    - list
    - watch
  words:
  - word: get
    for:
    - rule range-overlaps-pods
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule externalnode-cluster-address
  - word: list
    for:
    - rule range-overlaps-pods
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule externalnode-cluster-address
  - word: watch
    for:
    - rule range-overlaps-pods
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule externalnode-cluster-address
- item:
    apiGroups:
    - crd.projectcalico.org
    resources:
    - bgpconfigurations
    verbs:
    - get
    - list
    - watch
  words:
  - word: get
    for:
    - rule range-not-followed
  - word: list
    for:
    - rule range-not-followed
  - word: watch
    for:
    - rule range-not-followed
- item:
    apiGroups:
    - crd.projectcalico.org
    resources:
    - ipamblocks
    verbs:
    - get
    - list
    - watch
  words:
  - word: get
    for:
    - rule range-overlaps-pods
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule externalnode-cluster-address
  - word: list
    for:
    - rule range-overlaps-pods
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule externalnode-cluster-address
  - word: watch
    for:
    - rule range-overlaps-pods
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule externalnode-cluster-address
- item:
    apiGroups:
    - crd.projectcalico.org
    resources:
    - ippools
    verbs:
    - get
    - list
    - watch
  words:
  - word: get
    for:
    - rule range-overlaps-pods
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
    - rule externalnode-cluster-address
  - word: list
    for:
    - rule range-overlaps-pods
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
    - rule externalnode-cluster-address
  - word: watch
    for:
    - rule range-overlaps-pods
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
    - rule externalnode-cluster-address
- item:
    apiGroups:
    - discovery.k8s.io
    resources:
    - endpointslices
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  words:
  - word: create
    for:
    - controller karmada-endpointslice
  - word: delete
    for:
    - controller karmada-endpointslice
  - word: get
    for:
    - controller karmada-endpointslice
  - word: list
    for:
    - controller karmada-endpointslice
  - word: patch
    for:
    - controller karmada-endpointslice
  - word: watch
    for:
    - controller karmada-endpointslice
- item:
    apiGroups:
    - gateway.networking.k8s.io
    resources:
    - gateways
    verbs:
    - get
    - list
    - watch
  words:
  - word: get
    for:
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
  - word: list
    for:
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
  - word: watch
    for:
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
- item:
    apiGroups:
    - metallb.io
    resources:
    - ipaddresspools
    verbs:
    - get
    - list
    - watch
  words:
  - word: get
    for:
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
  - word: list
    for:
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
  - word: watch
    for:
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
- item:
    apiGroups:
    - networking.k8s.io
    resources:
    - ipaddresses
    verbs:
    - get
    - list
    - watch
  words:
  - word: get
    for:
    - always
  - word: list
    for:
    - always
  - word: watch
    for:
    - always
- item:
    apiGroups:
    - networking.k8s.io
    resources:
    - servicecidrs
    verbs:
    - get
    - list
    - patch
    - watch
  words:
  - word: get
    for:
    - always
  - word: list
    for:
    - always
  - word: patch
    for:
    - controller servicecidr
  - word: watch
    for:
    - always
- item:
    apiGroups:
    - networking.k8s.io
    resources:
    - servicecidrs/status
    verbs:
    - patch
  words:
  - word: patch
    for:
    - controller servicecidr
- item:
    apiGroups:
    - operator.tigera.io
    resources:
    - installations
    verbs:
    - get
    - list
    - watch
  words:
  - word: get
    for:
    - rule range-overlaps-pods
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
    - rule externalnode-cluster-address
  - word: list
    for:
    - rule range-overlaps-pods
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
    - rule externalnode-cluster-address
  - word: watch
    for:
    - rule range-overlaps-pods
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
    - rule externalnode-cluster-address
- item:
    apiGroups:
    - projectcalico.org
    resources:
    - ippools
    verbs:
    - get
    - list
    - watch
  words:
  - word: get
    for:
    - rule range-overlaps-pods
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
    - rule externalnode-cluster-address
  - word: list
    for:
    - rule range-overlaps-pods
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
    - rule externalnode-cluster-address
  - word: watch
    for:
    - rule range-overlaps-pods
    - rule range-overlaps-pool
    - rule pool-overlaps guard antrea
    - rule pool-overlaps guard calico
    - rule pool-overlaps guard cilium
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard antrea
    - rule pool-in-use guard calico
    - rule pool-in-use guard cilium
    - rule pool-in-use guard metallb
    - rule pool-invalid guard antrea
    - rule pool-invalid guard calico
    - rule pool-invalid guard cilium
    - rule pool-invalid guard metallb
    - rule externalnode-cluster-address
- item:
    apiGroups:
    - work.karmada.io
    resources:
    - works
    verbs:
    - get
    - list
    - patch
    - watch
  words:
  - word: get
    for:
    - controller karmada-endpointslice
    - rule work-slice-clash
    - rule work-permanent-id
  - word: list
    for:
    - controller karmada-endpointslice
    - rule work-slice-clash
    - rule work-permanent-id
  - word: patch
    for:
    - controller karmada-endpointslice
  - word: watch
    for:
    - controller karmada-endpointslice
    - rule work-slice-clash
    - rule work-permanent-id
- item:
    apiGroups:
    - admissionregistration.k8s.io
    resources:
    - mutatingwebhookconfigurations
    resourceNames:
    - ipwarden
    verbs:
    - get
    - list
    - watch
  words:
  - word: get
    for:
    - always
  - word: list
    for:
    - always
  - word: watch
    for:
    - always
- item:
    apiGroups:
    - admissionregistration.k8s.io
    resources:
    - validatingwebhookconfigurations
    resourceNames:
    - ipwarden
    verbs:
    - get
    - list
    - watch
  words:
  - word: get
    for:
    - always
  - word: list
    for:
    - always
  - word: watch
    for:
    - always
- item:
    apiGroups:
    - ""
    resources:
    - events
    verbs:
    - create
    - patch
  words:
  - word: create
    for:
    - controller servicecidr
    - controller externalentity
    - controller karmada-endpointslice
    - controller cilium-endpointslice
  - word: patch
    for:
    - controller servicecidr
    - controller externalentity
    - controller karmada-endpointslice
    - controller cilium-endpointslice
webhooks:
- item:
    name: deletions.ipwarden.internal
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        namespace: ipwarden-system
        name: ipwarden
        path: /validate
        port: 9443
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 25
    rules:
    - apiGroups:
      - networking.k8s.io
      apiVersions:
      - '*'
      resources:
      - servicecidrs
      operations:
      - UPDATE
      - DELETE
      scope: Cluster
    matchConditions:
    - name: not-the-api-server
      expression: request.userInfo.username != 'system:apiserver'
    - name: relevant
      expression: '((request.operation == ''DELETE'' && !has(oldObject.metadata.deletionTimestamp)) || (request.operation
        == ''UPDATE'' && has(oldObject.metadata.finalizers) && oldObject.metadata.finalizers.exists(f, !has(object.metadata.finalizers)
        || !(f in object.metadata.finalizers)))) && ![object, oldObject].exists(o, o != null && (has(o.metadata.annotations)
        && ''ipwarden.internal/allow-orphans'' in o.metadata.annotations ? o.metadata.annotations[''ipwarden.internal/allow-orphans'']
        : '''') != '''')'
  words:
  - word: UPDATE
    for:
    - always
  - word: DELETE
    for:
    - always
- item:
    name: ranges.ipwarden.internal
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        namespace: ipwarden-system
        name: ipwarden
        path: /validate
        port: 9443
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
    rules:
    - apiGroups:
      - networking.k8s.io
      apiVersions:
      - '*'
      resources:
      - servicecidrs
      operations:
      - CREATE
      - UPDATE
      - DELETE
      scope: Cluster
    matchConditions:
    - name: not-the-api-server
      expression: request.userInfo.username != 'system:apiserver'
    - name: relevant
      expression: '((request.operation == ''DELETE'' && !has(oldObject.metadata.deletionTimestamp)) || (request.operation
        == ''UPDATE'' && has(oldObject.metadata.finalizers) && oldObject.metadata.finalizers.exists(f, !has(object.metadata.finalizers)
        || !(f in object.metadata.finalizers)))) ? [object, oldObject].exists(o, o != null && (has(o.metadata.annotations)
        && ''ipwarden.internal/allow-orphans'' in o.metadata.annotations ? o.metadata.annotations[''ipwarden.internal/allow-orphans'']
        : '''') != '''') : (request.operation == ''CREATE'' || (request.operation == ''UPDATE'' && (!has(object.spec)
        || !has(oldObject.spec) || object.spec != oldObject.spec)))'
  words:
  - word: CREATE
    for:
    - always
  - word: UPDATE
    for:
    - always
  - word: DELETE
    for:
    - always
- item:
    name: addresses.ipwarden.internal
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        namespace: ipwarden-system
        name: ipwarden
        path: /validate
        port: 9443
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 5
    rules:
    - apiGroups:
      - networking.k8s.io
      apiVersions:
      - '*'
      resources:
      - ipaddresses
      operations:
      - UPDATE
      - DELETE
      scope: Cluster
    matchConditions:
    - name: not-the-api-server
      expression: request.userInfo.username != 'system:apiserver'
    - name: relevant
      expression: '(has(oldObject.metadata.labels) && ''ipaddress.kubernetes.io/managed-by'' in oldObject.metadata.labels
        ? oldObject.metadata.labels[''ipaddress.kubernetes.io/managed-by''] : '''') == ''ipallocator.k8s.io'' &&
        (request.operation == ''DELETE'' || (has(object.metadata.labels) && ''ipaddress.kubernetes.io/managed-by''
        in object.metadata.labels ? object.metadata.labels[''ipaddress.kubernetes.io/managed-by''] : '''') != ''ipallocator.k8s.io'')'
  words:
  - word: UPDATE
    for:
    - always
  - word: DELETE
    for:
    - always
- item:
    name: externalnodes.ipwarden.internal
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        namespace: ipwarden-system
        name: ipwarden
        path: /validate
        port: 9443
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 5
    rules:
    - apiGroups:
      - crd.antrea.io
      apiVersions:
      - '*'
      resources:
      - externalnodes
      operations:
      - CREATE
      - UPDATE
      scope: Namespaced
    matchConditions:
    - name: not-the-api-server
      expression: request.userInfo.username != 'system:apiserver'
    - name: relevant
      expression: request.operation == 'CREATE' || (request.operation == 'UPDATE' && (!has(object.spec) || !has(oldObject.spec)
        || object.spec != oldObject.spec))
  words:
  - word: CREATE
    for:
    - always
  - word: UPDATE
    for:
    - always
- item:
    name: services.ipwarden.internal
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        namespace: ipwarden-system
        name: ipwarden
        path: /validate
        port: 9443
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
    rules:
    - apiGroups:
      - ""
      apiVersions:
      - '*'
      resources:
      - services
      operations:
      - CREATE
      - UPDATE
      scope: Namespaced
    matchConditions:
    - name: not-the-api-server
      expression: request.userInfo.username != 'system:apiserver'
    - name: relevant
      expression: has(object.metadata.annotations) && ['networking.istio.io/exportTo', 'networking.istio.io/traffic-distribution',
        'alpha.istio.io/canonical-serviceaccounts', 'alpha.istio.io/kubernetes-serviceaccounts', 'traffic.istio.io/nodeSelector'].exists(key,
        key in object.metadata.annotations)
  words:
  - word: CREATE
    for:
    - rule mesh-export-to
    - rule mesh-export-ignored
    - rule mesh-service-accounts
    - rule mesh-protocol
    - rule mesh-traffic-distribution
  - word: UPDATE
    for:
    - rule mesh-export-to
    - rule mesh-export-ignored
    - rule mesh-service-accounts
    - rule mesh-protocol
    - rule mesh-traffic-distribution
- item:
    name: externalentities.ipwarden.internal
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        namespace: ipwarden-system
        name: ipwarden
        path: /validate
        port: 9443
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
    rules:
    - apiGroups:
      - crd.antrea.io
      apiVersions:
      - '*'
      resources:
      - externalentities
      operations:
      - CREATE
      - UPDATE
      scope: Namespaced
    matchConditions:
    - name: not-the-api-server
      expression: request.userInfo.username != 'system:apiserver'
  words:
  - word: CREATE
    for:
    - rule externalentity-port
    - rule externalentity-address
    - rule externalentity-name-taken
  - word: UPDATE
    for:
    - rule externalentity-port
    - rule externalentity-address
    - rule externalentity-name-taken
- item:
    name: works.ipwarden.internal
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        namespace: ipwarden-system
        name: ipwarden
        path: /validate
        port: 9443
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
    rules:
    - apiGroups:
      - work.karmada.io
      apiVersions:
      - '*'
      resources:
      - works
      operations:
      - CREATE
      - UPDATE
      scope: Namespaced
    matchConditions:
    - name: not-the-api-server
      expression: request.userInfo.username != 'system:apiserver'
    - name: relevant
      expression: '[object, oldObject].exists(o, o != null && has(o.metadata.labels) && ''endpointslice.karmada.io/name''
        in o.metadata.labels)'
  words:
  - word: CREATE
    for:
    - rule work-namespace
    - rule work-manifest
    - rule work-service-name
    - rule work-slice-name
    - rule work-slice-clash
    - rule work-permanent-id
    - rule work-labels-disagree
    - rule work-finalizer
    - rule work-target-namespace
    - rule work-dispatched
  - word: UPDATE
    for:
    - rule work-namespace
    - rule work-manifest
    - rule work-service-name
    - rule work-slice-name
    - rule work-slice-clash
    - rule work-permanent-id
    - rule work-labels-disagree
    - rule work-address-type
    - rule work-label-removed
    - rule work-manifest-removed
    - rule work-finalizer
    - rule work-target-namespace
    - rule work-dispatched
- item:
    name: ciliumendpoints.ipwarden.internal
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        namespace: ipwarden-system
        name: ipwarden
        path: /validate
        port: 9443
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
    rules:
    - apiGroups:
      - cilium.io
      apiVersions:
      - '*'
      resources:
      - ciliumendpoints
      operations:
      - CREATE
      - UPDATE
      scope: Namespaced
    matchConditions:
    - name: not-the-api-server
      expression: request.userInfo.username != 'system:apiserver'
  words:
  - word: CREATE
    for:
    - rule ciliumendpoint-incomplete
    - rule ciliumendpoint-identity
    - rule ciliumendpoint-address
    - rule ciliumendpoint-port
  - word: UPDATE
    for:
    - rule ciliumendpoint-incomplete
    - rule ciliumendpoint-identity
    - rule ciliumendpoint-address
    - rule ciliumendpoint-port
- item:
    name: ciliumendpointslices.ipwarden.internal
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        namespace: ipwarden-system
        name: ipwarden
        path: /validate
        port: 9443
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
    rules:
    - apiGroups:
      - cilium.io
      apiVersions:
      - '*'
      resources:
      - ciliumendpointslices
      operations:
      - CREATE
      - UPDATE
      scope: Cluster
    matchConditions:
    - name: not-the-api-server
      expression: request.userInfo.username != 'system:apiserver'
  words:
  - word: CREATE
    for:
    - rule ciliumendpointslice-malformed
  - word: UPDATE
    for:
    - rule ciliumendpointslice-malformed
- item:
    name: ippools.crd.antrea.io.ipwarden.internal
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        namespace: ipwarden-system
        name: ipwarden
        path: /validate
        port: 9443
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
    rules:
    - apiGroups:
      - crd.antrea.io
      apiVersions:
      - '*'
      resources:
      - ippools
      operations:
      - CREATE
      - UPDATE
      - DELETE
      scope: Cluster
    matchConditions:
    - name: not-the-api-server
      expression: request.userInfo.username != 'system:apiserver'
    - name: relevant
      expression: request.operation == 'DELETE' || request.operation == 'CREATE' || (request.operation == 'UPDATE'
        && (!has(object.spec) || !has(oldObject.spec) || object.spec != oldObject.spec))
  words:
  - word: CREATE
    for:
    - rule pool-overlaps guard antrea
    - rule pool-in-use guard antrea
    - rule pool-invalid guard antrea
  - word: UPDATE
    for:
    - rule pool-overlaps guard antrea
    - rule pool-in-use guard antrea
    - rule pool-invalid guard antrea
  - word: DELETE
    for:
    - rule pool-in-use guard antrea
- item:
    name: externalippools.crd.antrea.io.ipwarden.internal
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        namespace: ipwarden-system
        name: ipwarden
        path: /validate
        port: 9443
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
    rules:
    - apiGroups:
      - crd.antrea.io
      apiVersions:
      - '*'
      resources:
      - externalippools
      operations:
      - CREATE
      - UPDATE
      - DELETE
      scope: Cluster
    matchConditions:
    - name: not-the-api-server
      expression: request.userInfo.username != 'system:apiserver'
    - name: relevant
      expression: request.operation == 'DELETE' || request.operation == 'CREATE' || (request.operation == 'UPDATE'
        && (!has(object.spec) || !has(oldObject.spec) || object.spec != oldObject.spec))
  words:
  - word: CREATE
    for:
    - rule pool-overlaps guard antrea
    - rule pool-in-use guard antrea
    - rule pool-invalid guard antrea
  - word: UPDATE
    for:
    - rule pool-overlaps guard antrea
    - rule pool-in-use guard antrea
    - rule pool-invalid guard antrea
  - word: DELETE
    for:
    - rule pool-in-use guard antrea
- item:
    name: ippools.crd.projectcalico.org.ipwarden.internal
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        namespace: ipwarden-system
        name: ipwarden
        path: /validate
        port: 9443
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
    rules:
    - apiGroups:
      - crd.projectcalico.org
      apiVersions:
      - '*'
      resources:
      - ippools
      operations:
      - CREATE
      - UPDATE
      - DELETE
      scope: Cluster
    matchConditions:
    - name: not-the-api-server
      expression: request.userInfo.username != 'system:apiserver'
    - name: relevant
      expression: request.operation == 'DELETE' || request.operation == 'CREATE' || (request.operation == 'UPDATE'
        && (!has(object.spec) || !has(oldObject.spec) || object.spec != oldObject.spec))
  words:
  - word: CREATE
    for:
    - rule pool-overlaps guard calico
    - rule pool-in-use guard calico
    - rule pool-invalid guard calico
  - word: UPDATE
    for:
    - rule pool-overlaps guard calico
    - rule pool-in-use guard calico
    - rule pool-invalid guard calico
  - word: DELETE
    for:
    - rule pool-in-use guard calico
- item:
    name: installations.operator.tigera.io.ipwarden.internal
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        namespace: ipwarden-system
        name: ipwarden
        path: /validate
        port: 9443
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
    rules:
    - apiGroups:
      - operator.tigera.io
      apiVersions:
      - '*'
      resources:
      - installations
      operations:
      - CREATE
      - UPDATE
      - DELETE
      scope: Cluster
    matchConditions:
    - name: not-the-api-server
      expression: request.userInfo.username != 'system:apiserver'
    - name: relevant
      expression: request.operation == 'DELETE' || request.operation == 'CREATE' || (request.operation == 'UPDATE'
        && (!has(object.spec) || !has(oldObject.spec) || object.spec != oldObject.spec))
  words:
  - word: CREATE
    for:
    - rule pool-overlaps guard calico
    - rule pool-in-use guard calico
    - rule pool-invalid guard calico
  - word: UPDATE
    for:
    - rule pool-overlaps guard calico
    - rule pool-in-use guard calico
    - rule pool-invalid guard calico
  - word: DELETE
    for:
    - rule pool-in-use guard calico
- item:
    name: ciliumpodippools.cilium.io.ipwarden.internal
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        namespace: ipwarden-system
        name: ipwarden
        path: /validate
        port: 9443
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
    rules:
    - apiGroups:
      - cilium.io
      apiVersions:
      - '*'
      resources:
      - ciliumpodippools
      operations:
      - CREATE
      - UPDATE
      - DELETE
      scope: Cluster
    matchConditions:
    - name: not-the-api-server
      expression: request.userInfo.username != 'system:apiserver'
    - name: relevant
      expression: request.operation == 'DELETE' || request.operation == 'CREATE' || (request.operation == 'UPDATE'
        && (!has(object.spec) || !has(oldObject.spec) || object.spec != oldObject.spec))
  words:
  - word: CREATE
    for:
    - rule pool-overlaps guard cilium
    - rule pool-in-use guard cilium
    - rule pool-invalid guard cilium
  - word: UPDATE
    for:
    - rule pool-overlaps guard cilium
    - rule pool-in-use guard cilium
    - rule pool-invalid guard cilium
  - word: DELETE
    for:
    - rule pool-in-use guard cilium
- item:
    name: ciliumloadbalancerippools.cilium.io.ipwarden.internal
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        namespace: ipwarden-system
        name: ipwarden
        path: /validate
        port: 9443
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
    rules:
    - apiGroups:
      - cilium.io
      apiVersions:
      - '*'
      resources:
      - ciliumloadbalancerippools
      operations:
      - CREATE
      - UPDATE
      - DELETE
      scope: Cluster
    matchConditions:
    - name: not-the-api-server
      expression: request.userInfo.username != 'system:apiserver'
    - name: relevant
      expression: request.operation == 'DELETE' || request.operation == 'CREATE' || (request.operation == 'UPDATE'
        && (!has(object.spec) || !has(oldObject.spec) || object.spec != oldObject.spec))
  words:
  - word: CREATE
    for:
    - rule pool-overlaps guard cilium
    - rule pool-in-use guard cilium
    - rule pool-invalid guard cilium
  - word: UPDATE
    for:
    - rule pool-overlaps guard cilium
    - rule pool-in-use guard cilium
    - rule pool-invalid guard cilium
  - word: DELETE
    for:
    - rule pool-in-use guard cilium
- item:
    name: ipaddresspools.metallb.io.ipwarden.internal
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        namespace: ipwarden-system
        name: ipwarden
        path: /validate
        port: 9443
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
    rules:
    - apiGroups:
      - metallb.io
      apiVersions:
      - '*'
      resources:
      - ipaddresspools
      operations:
      - CREATE
      - UPDATE
      - DELETE
      scope: Namespaced
    matchConditions:
    - name: not-the-api-server
      expression: request.userInfo.username != 'system:apiserver'
    - name: relevant
      expression: request.operation == 'DELETE' || request.operation == 'CREATE' || (request.operation == 'UPDATE'
        && (!has(object.spec) || !has(oldObject.spec) || object.spec != oldObject.spec))
  words:
  - word: CREATE
    for:
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard metallb
    - rule pool-invalid guard metallb
  - word: UPDATE
    for:
    - rule pool-overlaps guard metallb
    - rule pool-in-use guard metallb
    - rule pool-invalid guard metallb
  - word: DELETE
    for:
    - rule pool-in-use guard metallb
- item:
    name: ippools.projectcalico.org.ipwarden.internal
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        namespace: ipwarden-system
        name: ipwarden
        path: /validate
        port: 9443
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
    rules:
    - apiGroups:
      - projectcalico.org
      apiVersions:
      - '*'
      resources:
      - ippools
      operations:
      - CREATE
      - UPDATE
      - DELETE
      scope: Cluster
    matchConditions:
    - name: not-the-api-server
      expression: request.userInfo.username != 'system:apiserver'
    - name: relevant
      expression: request.operation == 'DELETE' || request.operation == 'CREATE' || (request.operation == 'UPDATE'
        && (!has(object.spec) || !has(oldObject.spec) || object.spec != oldObject.spec))
  words:
  - word: CREATE
    for:
    - rule pool-overlaps guard calico
    - rule pool-in-use guard calico
    - rule pool-invalid guard calico
  - word: UPDATE
    for:
    - rule pool-overlaps guard calico
    - rule pool-in-use guard calico
    - rule pool-invalid guard calico
  - word: DELETE
    for:
    - rule pool-in-use guard calico
rbac:
- apiVersion: v1
  kind: ServiceAccount
  metadata:
    name: ipwarden
    namespace: ipwarden-system
    labels:
      app.kubernetes.io/name: ipwarden
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    name: ipwarden
    labels:
      app.kubernetes.io/name: ipwarden
  rules:
  - apiGroups:
    - ""
    resources:
    - configmaps
    resourceNames:
    - cilium-config
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - ""
    resources:
    - configmaps
    resourceNames:
    - kube-vip-cloud-provider
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - ""
    resources:
    - configmaps
    resourceNames:
    - kubeadm-config
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - ""
    resources:
    - configmaps
    resourceNames:
    - kubevip
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - ""
    resources:
    - nodes
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - ""
    resources:
    - services
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - cilium.io
    resources:
    - ciliumloadbalancerippools
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - cilium.io
    resources:
    - ciliumnodes
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - cilium.io
    resources:
    - ciliumpodippools
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - crd.antrea.io
    resources:
    - egresses
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - crd.antrea.io
    resources:
    - externalippools
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - crd.antrea.io
    resources:
    - externalnodes
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - crd.antrea.io
    resources:
    - ippools
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - crd.projectcalico.org
    resources:
    - bgpconfigurations
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - crd.projectcalico.org
    resources:
    - ipamblocks
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - crd.projectcalico.org
    resources:
    - ippools
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - gateway.networking.k8s.io
    resources:
    - gateways
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - metallb.io
    resources:
    - ipaddresspools
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - networking.k8s.io
    resources:
    - ipaddresses
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - networking.k8s.io
    resources:
    - servicecidrs
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - operator.tigera.io
    resources:
    - installations
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - projectcalico.org
    resources:
    - ippools
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - admissionregistration.k8s.io
    resources:
    - mutatingwebhookconfigurations
    resourceNames:
    - ipwarden
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - admissionregistration.k8s.io
    resources:
    - validatingwebhookconfigurations
    resourceNames:
    - ipwarden
    verbs:
    - get
    - list
    - watch
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    name: ipwarden-certificates
    labels:
      app.kubernetes.io/name: ipwarden
  rules:
  - apiGroups:
    - admissionregistration.k8s.io
    resources:
    - mutatingwebhookconfigurations
    resourceNames:
    - ipwarden
    verbs:
    - patch
  - apiGroups:
    - admissionregistration.k8s.io
    resources:
    - validatingwebhookconfigurations
    resourceNames:
    - ipwarden
    verbs:
    - patch
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata:
    name: ipwarden
    namespace: ipwarden-system
    labels:
      app.kubernetes.io/name: ipwarden
  rules:
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    resourceNames:
    - ipwarden
    verbs:
    - create
    - get
    - patch
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata:
    name: ipwarden-certificates
    namespace: ipwarden-system
    labels:
      app.kubernetes.io/name: ipwarden
  rules:
  - apiGroups:
    - ""
    resources:
    - secrets
    resourceNames:
    - ipwarden-tls
    verbs:
    - create
    - get
    - list
    - patch
    - watch
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata:
    name: ipwarden
    labels:
      app.kubernetes.io/name: ipwarden
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: ipwarden
  subjects:
  - kind: ServiceAccount
    name: ipwarden
    namespace: ipwarden-system
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata:
    name: ipwarden-certificates
    labels:
      app.kubernetes.io/name: ipwarden
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: ipwarden-certificates
  subjects:
  - kind: ServiceAccount
    name: ipwarden
    namespace: ipwarden-system
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    name: ipwarden
    namespace: ipwarden-system
    labels:
      app.kubernetes.io/name: ipwarden
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: Role
    name: ipwarden
  subjects:
  - kind: ServiceAccount
    name: ipwarden
    namespace: ipwarden-system
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    name: ipwarden-certificates
    namespace: ipwarden-system
    labels:
      app.kubernetes.io/name: ipwarden
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: Role
    name: ipwarden-certificates
  subjects:
  - kind: ServiceAccount
    name: ipwarden
    namespace: ipwarden-system
registrations:
- apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingWebhookConfiguration
  metadata:
    name: ipwarden
    labels:
      app.kubernetes.io/name: ipwarden
  webhooks:
  - name: finalizer.ipwarden.internal
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        namespace: ipwarden-system
        name: ipwarden
        path: /mutate
        port: 9443
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
    rules:
    - apiGroups:
      - networking.k8s.io
      apiVersions:
      - '*'
      resources:
      - servicecidrs
      operations:
      - CREATE
      - UPDATE
      scope: Cluster
    matchConditions:
    - name: not-the-api-server
      expression: request.userInfo.username != 'system:apiserver'
    - name: relevant
      expression: '!(has(object.metadata.finalizers) && ''networking.k8s.io/service-cidr-finalizer'' in object.metadata.finalizers)
        && (request.operation == ''CREATE'' || !has(oldObject.metadata.deletionTimestamp))'
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata:
    name: ipwarden
    labels:
      app.kubernetes.io/name: ipwarden
  webhooks:
  - name: deletions.ipwarden.internal
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        namespace: ipwarden-system
        name: ipwarden
        path: /validate
        port: 9443
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 25
    rules:
    - apiGroups:
      - networking.k8s.io
      apiVersions:
      - '*'
      resources:
      - servicecidrs
      operations:
      - UPDATE
      - DELETE
      scope: Cluster
    matchConditions:
    - name: not-the-api-server
      expression: request.userInfo.username != 'system:apiserver'
    - name: relevant
      expression: '((request.operation == ''DELETE'' && !has(oldObject.metadata.deletionTimestamp)) || (request.operation
        == ''UPDATE'' && has(oldObject.metadata.finalizers) && oldObject.metadata.finalizers.exists(f, !has(object.metadata.finalizers)
        || !(f in object.metadata.finalizers)))) && ![object, oldObject].exists(o, o != null && (has(o.metadata.annotations)
        && ''ipwarden.internal/allow-orphans'' in o.metadata.annotations ? o.metadata.annotations[''ipwarden.internal/allow-orphans'']
        : '''') != '''')'
  - name: ranges.ipwarden.internal
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        namespace: ipwarden-system
        name: ipwarden
        path: /validate
        port: 9443
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
    rules:
    - apiGroups:
      - networking.k8s.io
      apiVersions:
      - '*'
      resources:
      - servicecidrs
      operations:
      - CREATE
      - UPDATE
      - DELETE
      scope: Cluster
    matchConditions:
    - name: not-the-api-server
      expression: request.userInfo.username != 'system:apiserver'
    - name: relevant
      expression: '((request.operation == ''DELETE'' && !has(oldObject.metadata.deletionTimestamp)) || (request.operation
        == ''UPDATE'' && has(oldObject.metadata.finalizers) && oldObject.metadata.finalizers.exists(f, !has(object.metadata.finalizers)
        || !(f in object.metadata.finalizers)))) ? [object, oldObject].exists(o, o != null && (has(o.metadata.annotations)
        && ''ipwarden.internal/allow-orphans'' in o.metadata.annotations ? o.metadata.annotations[''ipwarden.internal/allow-orphans'']
        : '''') != '''') : (request.operation == ''CREATE'' || (request.operation == ''UPDATE'' && (!has(object.spec)
        || !has(oldObject.spec) || object.spec != oldObject.spec)))'
  - name: addresses.ipwarden.internal
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        namespace: ipwarden-system
        name: ipwarden
        path: /validate
        port: 9443
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 5
    rules:
    - apiGroups:
      - networking.k8s.io
      apiVersions:
      - '*'
      resources:
      - ipaddresses
      operations:
      - UPDATE
      - DELETE
      scope: Cluster
    matchConditions:
    - name: not-the-api-server
      expression: request.userInfo.username != 'system:apiserver'
    - name: relevant
      expression: '(has(oldObject.metadata.labels) && ''ipaddress.kubernetes.io/managed-by'' in oldObject.metadata.labels
        ? oldObject.metadata.labels[''ipaddress.kubernetes.io/managed-by''] : '''') == ''ipallocator.k8s.io'' &&
        (request.operation == ''DELETE'' || (has(object.metadata.labels) && ''ipaddress.kubernetes.io/managed-by''
        in object.metadata.labels ? object.metadata.labels[''ipaddress.kubernetes.io/managed-by''] : '''') != ''ipallocator.k8s.io'')'
  - name: externalnodes.ipwarden.internal
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        namespace: ipwarden-system
        name: ipwarden
        path: /validate
        port: 9443
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 5
    rules:
    - apiGroups:
      - crd.antrea.io
      apiVersions:
      - '*'
      resources:
      - externalnodes
      operations:
      - CREATE
      - UPDATE
      scope: Namespaced
    matchConditions:
    - name: not-the-api-server
      expression: request.userInfo.username != 'system:apiserver'
    - name: relevant
      expression: request.operation == 'CREATE' || (request.operation == 'UPDATE' && (!has(object.spec) || !has(oldObject.spec)
        || object.spec != oldObject.spec))
policies:
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    name: ipwarden
    labels:
      app.kubernetes.io/name: ipwarden
  spec:
    failurePolicy: Ignore
    matchConstraints:
      resourceRules:
      - apiGroups:
        - networking.k8s.io
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - servicecidrs
        scope: '*'
      - apiGroups:
        - ""
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - services
        scope: '*'
      matchPolicy: Equivalent
      namespaceSelector: {}
      objectSelector: {}
    matchConditions:
    - name: not-the-api-server
      expression: request.userInfo.username != 'system:apiserver'
    variables:
    - name: cidrs
      expression: '(request.resource.resource != ''servicecidrs'' || !has(dyn(object).spec.cidrs) ? [] : dyn(object).spec.cidrs.filter(v,
        oldObject == null || !has(dyn(oldObject).spec.cidrs) || !(v in dyn(oldObject).spec.cidrs))).filter(c, isCIDR(c))'
    - name: misspelt
      expression: '(request.resource.resource != ''services'' || !has(dyn(object).spec.clusterIPs) ? [] : dyn(object).spec.clusterIPs.filter(v,
        oldObject == null || !has(dyn(oldObject).spec.clusterIPs) || !(v in dyn(oldObject).spec.clusterIPs))).filter(a,
        a != ''None'' && !(isIP(a) && ip.isCanonical(a)))'
    validations:
    - expression: size(variables.cidrs.filter(c, cidr(c).prefixLength() == 0)) == 0
      messageExpression: '''[range-unusable] '' + variables.cidrs.filter(c, cidr(c).prefixLength() == 0).map(c,
        c + '' '' + "is the whole address space, so a Service could take any address''s traffic" + ". Use another
        CIDR. To find a free one: ipwarden ranges --suggest " + (c.contains('':'') ? ''/112'' : ''/20''))[0]'
      message: '[range-unusable] see `ipwarden rules range-unusable`'
      reason: Forbidden
    - expression: size(variables.cidrs.filter(c, cidr(c).prefixLength() > 0 && (cidr(c).containsIP(cidr("127.0.0.0/8").ip())
        || cidr("127.0.0.0/8").containsIP(cidr(c).ip())))) == 0
      messageExpression: '''[range-unusable] '' + variables.cidrs.filter(c, cidr(c).prefixLength() > 0 && (cidr(c).containsIP(cidr("127.0.0.0/8").ip())
        || cidr("127.0.0.0/8").containsIP(cidr(c).ip()))).map(c, c + '' '' + "touches loopback space (127.0.0.0/8),
        where a ClusterIP cannot be reached" + ". Use another CIDR. To find a free one: ipwarden ranges --suggest
        " + (c.contains('':'') ? ''/112'' : ''/20''))[0]'
      message: '[range-unusable] see `ipwarden rules range-unusable`'
      reason: Forbidden
    - expression: size(variables.cidrs.filter(c, cidr(c).prefixLength() > 0 && (cidr(c).containsIP(cidr("::1/128").ip())
        || cidr("::1/128").containsIP(cidr(c).ip())))) == 0
      messageExpression: '''[range-unusable] '' + variables.cidrs.filter(c, cidr(c).prefixLength() > 0 && (cidr(c).containsIP(cidr("::1/128").ip())
        || cidr("::1/128").containsIP(cidr(c).ip()))).map(c, c + '' '' + "touches loopback space (::1/128), where
        a ClusterIP cannot be reached" + ". Use another CIDR. To find a free one: ipwarden ranges --suggest " +
        (c.contains('':'') ? ''/112'' : ''/20''))[0]'
      message: '[range-unusable] see `ipwarden rules range-unusable`'
      reason: Forbidden
    - expression: size(variables.cidrs.filter(c, cidr(c).prefixLength() > 0 && (cidr(c).containsIP(cidr("169.254.0.0/16").ip())
        || cidr("169.254.0.0/16").containsIP(cidr(c).ip())))) == 0
      messageExpression: '''[range-unusable] '' + variables.cidrs.filter(c, cidr(c).prefixLength() > 0 && (cidr(c).containsIP(cidr("169.254.0.0/16").ip())
        || cidr("169.254.0.0/16").containsIP(cidr(c).ip()))).map(c, c + '' '' + "touches link-local space (169.254.0.0/16),
        where a ClusterIP cannot be reached" + ". Use another CIDR. To find a free one: ipwarden ranges --suggest
        " + (c.contains('':'') ? ''/112'' : ''/20''))[0]'
      message: '[range-unusable] see `ipwarden rules range-unusable`'
      reason: Forbidden
    - expression: size(variables.cidrs.filter(c, cidr(c).prefixLength() > 0 && (cidr(c).containsIP(cidr("fe80::/10").ip())
        || cidr("fe80::/10").containsIP(cidr(c).ip())))) == 0
      messageExpression: '''[range-unusable] '' + variables.cidrs.filter(c, cidr(c).prefixLength() > 0 && (cidr(c).containsIP(cidr("fe80::/10").ip())
        || cidr("fe80::/10").containsIP(cidr(c).ip()))).map(c, c + '' '' + "touches link-local space (fe80::/10),
        where a ClusterIP cannot be reached" + ". Use another CIDR. To find a free one: ipwarden ranges --suggest
        " + (c.contains('':'') ? ''/112'' : ''/20''))[0]'
      message: '[range-unusable] see `ipwarden rules range-unusable`'
      reason: Forbidden
    - expression: size(variables.cidrs.filter(c, cidr(c).prefixLength() > 0 && (cidr(c).containsIP(cidr("224.0.0.0/4").ip())
        || cidr("224.0.0.0/4").containsIP(cidr(c).ip())))) == 0
      messageExpression: '''[range-unusable] '' + variables.cidrs.filter(c, cidr(c).prefixLength() > 0 && (cidr(c).containsIP(cidr("224.0.0.0/4").ip())
        || cidr("224.0.0.0/4").containsIP(cidr(c).ip()))).map(c, c + '' '' + "touches multicast space (224.0.0.0/4),
        where a ClusterIP cannot be reached" + ". Use another CIDR. To find a free one: ipwarden ranges --suggest
        " + (c.contains('':'') ? ''/112'' : ''/20''))[0]'
      message: '[range-unusable] see `ipwarden rules range-unusable`'
      reason: Forbidden
    - expression: size(variables.cidrs.filter(c, cidr(c).prefixLength() > 0 && (cidr(c).containsIP(cidr("ff00::/8").ip())
        || cidr("ff00::/8").containsIP(cidr(c).ip())))) == 0
      messageExpression: '''[range-unusable] '' + variables.cidrs.filter(c, cidr(c).prefixLength() > 0 && (cidr(c).containsIP(cidr("ff00::/8").ip())
        || cidr("ff00::/8").containsIP(cidr(c).ip()))).map(c, c + '' '' + "touches multicast space (ff00::/8), where
        a ClusterIP cannot be reached" + ". Use another CIDR. To find a free one: ipwarden ranges --suggest " +
        (c.contains('':'') ? ''/112'' : ''/20''))[0]'
      message: '[range-unusable] see `ipwarden rules range-unusable`'
      reason: Forbidden
    - expression: 'size(variables.cidrs.filter(c, cidr(c).prefixLength() > (c.contains('':'') ? 127 : 30))) == 0'
      messageExpression: '''[range-unusable] '' + variables.cidrs.filter(c, cidr(c).prefixLength() > (c.contains('':'')
        ? 127 : 30)).map(c, c + '' '' + "holds no address that can be allocated" + ". Use another CIDR. To find
        a free one: ipwarden ranges --suggest " + (c.contains('':'') ? ''/112'' : ''/20''))[0]'
      message: '[range-unusable] see `ipwarden rules range-unusable`'
      reason: Forbidden
    - expression: size(variables.misspelt) == 0
      messageExpression: '''[service-cluster-ip] '' + variables.misspelt.map(c, c + " is not a canonical IP address,
        so the API server would lose track of it and hand it out again; write " + (isIP(c) ? string(ip(c)) : c.contains(''.'')
        ? c.substring(c.lastIndexOf('':'') + 1).split(''.'').map(part, string(int(part))).join(''.'') : ''it as
        IPv4''))[0]'
      message: '[service-cluster-ip] see `ipwarden rules service-cluster-ip`'
      reason: Forbidden
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    name: ipwarden
    labels:
      app.kubernetes.io/name: ipwarden
  spec:
    policyName: ipwarden
    validationActions:
    - Deny
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    name: ipwarden-warn
    labels:
      app.kubernetes.io/name: ipwarden
  spec:
    failurePolicy: Ignore
    matchConstraints:
      resourceRules:
      - apiGroups:
        - networking.k8s.io
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - servicecidrs
        scope: '*'
      - apiGroups:
        - ""
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - services
        scope: '*'
      matchPolicy: Equivalent
      namespaceSelector: {}
      objectSelector: {}
    matchConditions:
    - name: not-the-api-server
      expression: request.userInfo.username != 'system:apiserver'
    variables:
    - name: cidrs
      expression: '(request.resource.resource != ''servicecidrs'' || !has(dyn(object).spec.cidrs) ? [] : dyn(object).spec.cidrs.filter(v,
        oldObject == null || !has(dyn(oldObject).spec.cidrs) || !(v in dyn(oldObject).spec.cidrs))).filter(c, isCIDR(c))'
    - name: misspelt
      expression: '(request.resource.resource != ''services'' || !has(dyn(object).spec.clusterIPs) ? [] : dyn(object).spec.clusterIPs.filter(v,
        oldObject == null || !has(dyn(oldObject).spec.clusterIPs) || !(v in dyn(oldObject).spec.clusterIPs))).filter(a,
        a != ''None'' && !(isIP(a) && ip.isCanonical(a)))'
    validations:
    - expression: "true"
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    name: ipwarden-warn
    labels:
      app.kubernetes.io/name: ipwarden
  spec:
    policyName: ipwarden-warn
    validationActions:
    - Warn
    - Audit
validations:
- rule: range-unusable
  kind: ServiceCIDR
  key: object.metadata.name
  item:
    expression: size(variables.cidrs.filter(c, cidr(c).prefixLength() == 0)) == 0
    messageExpression: '''[range-unusable] '' + variables.cidrs.filter(c, cidr(c).prefixLength() == 0).map(c, c
      + '' '' + "is the whole address space, so a Service could take any address''s traffic" + ". Use another CIDR.
      To find a free one: ipwarden ranges --suggest " + (c.contains('':'') ? ''/112'' : ''/20''))[0]'
    message: '[range-unusable] see `ipwarden rules range-unusable`'
    reason: Forbidden
- rule: range-unusable
  kind: ServiceCIDR
  key: object.metadata.name
  item:
    expression: size(variables.cidrs.filter(c, cidr(c).prefixLength() > 0 && (cidr(c).containsIP(cidr("127.0.0.0/8").ip())
      || cidr("127.0.0.0/8").containsIP(cidr(c).ip())))) == 0
    messageExpression: '''[range-unusable] '' + variables.cidrs.filter(c, cidr(c).prefixLength() > 0 && (cidr(c).containsIP(cidr("127.0.0.0/8").ip())
      || cidr("127.0.0.0/8").containsIP(cidr(c).ip()))).map(c, c + '' '' + "touches loopback space (127.0.0.0/8),
      where a ClusterIP cannot be reached" + ". Use another CIDR. To find a free one: ipwarden ranges --suggest
      " + (c.contains('':'') ? ''/112'' : ''/20''))[0]'
    message: '[range-unusable] see `ipwarden rules range-unusable`'
    reason: Forbidden
- rule: range-unusable
  kind: ServiceCIDR
  key: object.metadata.name
  item:
    expression: size(variables.cidrs.filter(c, cidr(c).prefixLength() > 0 && (cidr(c).containsIP(cidr("::1/128").ip())
      || cidr("::1/128").containsIP(cidr(c).ip())))) == 0
    messageExpression: '''[range-unusable] '' + variables.cidrs.filter(c, cidr(c).prefixLength() > 0 && (cidr(c).containsIP(cidr("::1/128").ip())
      || cidr("::1/128").containsIP(cidr(c).ip()))).map(c, c + '' '' + "touches loopback space (::1/128), where
      a ClusterIP cannot be reached" + ". Use another CIDR. To find a free one: ipwarden ranges --suggest " + (c.contains('':'')
      ? ''/112'' : ''/20''))[0]'
    message: '[range-unusable] see `ipwarden rules range-unusable`'
    reason: Forbidden
- rule: range-unusable
  kind: ServiceCIDR
  key: object.metadata.name
  item:
    expression: size(variables.cidrs.filter(c, cidr(c).prefixLength() > 0 && (cidr(c).containsIP(cidr("169.254.0.0/16").ip())
      || cidr("169.254.0.0/16").containsIP(cidr(c).ip())))) == 0
    messageExpression: '''[range-unusable] '' + variables.cidrs.filter(c, cidr(c).prefixLength() > 0 && (cidr(c).containsIP(cidr("169.254.0.0/16").ip())
      || cidr("169.254.0.0/16").containsIP(cidr(c).ip()))).map(c, c + '' '' + "touches link-local space (169.254.0.0/16),
      where a ClusterIP cannot be reached" + ". Use another CIDR. To find a free one: ipwarden ranges --suggest
      " + (c.contains('':'') ? ''/112'' : ''/20''))[0]'
    message: '[range-unusable] see `ipwarden rules range-unusable`'
    reason: Forbidden
- rule: range-unusable
  kind: ServiceCIDR
  key: object.metadata.name
  item:
    expression: size(variables.cidrs.filter(c, cidr(c).prefixLength() > 0 && (cidr(c).containsIP(cidr("fe80::/10").ip())
      || cidr("fe80::/10").containsIP(cidr(c).ip())))) == 0
    messageExpression: '''[range-unusable] '' + variables.cidrs.filter(c, cidr(c).prefixLength() > 0 && (cidr(c).containsIP(cidr("fe80::/10").ip())
      || cidr("fe80::/10").containsIP(cidr(c).ip()))).map(c, c + '' '' + "touches link-local space (fe80::/10),
      where a ClusterIP cannot be reached" + ". Use another CIDR. To find a free one: ipwarden ranges --suggest
      " + (c.contains('':'') ? ''/112'' : ''/20''))[0]'
    message: '[range-unusable] see `ipwarden rules range-unusable`'
    reason: Forbidden
- rule: range-unusable
  kind: ServiceCIDR
  key: object.metadata.name
  item:
    expression: size(variables.cidrs.filter(c, cidr(c).prefixLength() > 0 && (cidr(c).containsIP(cidr("224.0.0.0/4").ip())
      || cidr("224.0.0.0/4").containsIP(cidr(c).ip())))) == 0
    messageExpression: '''[range-unusable] '' + variables.cidrs.filter(c, cidr(c).prefixLength() > 0 && (cidr(c).containsIP(cidr("224.0.0.0/4").ip())
      || cidr("224.0.0.0/4").containsIP(cidr(c).ip()))).map(c, c + '' '' + "touches multicast space (224.0.0.0/4),
      where a ClusterIP cannot be reached" + ". Use another CIDR. To find a free one: ipwarden ranges --suggest
      " + (c.contains('':'') ? ''/112'' : ''/20''))[0]'
    message: '[range-unusable] see `ipwarden rules range-unusable`'
    reason: Forbidden
- rule: range-unusable
  kind: ServiceCIDR
  key: object.metadata.name
  item:
    expression: size(variables.cidrs.filter(c, cidr(c).prefixLength() > 0 && (cidr(c).containsIP(cidr("ff00::/8").ip())
      || cidr("ff00::/8").containsIP(cidr(c).ip())))) == 0
    messageExpression: '''[range-unusable] '' + variables.cidrs.filter(c, cidr(c).prefixLength() > 0 && (cidr(c).containsIP(cidr("ff00::/8").ip())
      || cidr("ff00::/8").containsIP(cidr(c).ip()))).map(c, c + '' '' + "touches multicast space (ff00::/8), where
      a ClusterIP cannot be reached" + ". Use another CIDR. To find a free one: ipwarden ranges --suggest " + (c.contains('':'')
      ? ''/112'' : ''/20''))[0]'
    message: '[range-unusable] see `ipwarden rules range-unusable`'
    reason: Forbidden
- rule: range-unusable
  kind: ServiceCIDR
  key: object.metadata.name
  item:
    expression: 'size(variables.cidrs.filter(c, cidr(c).prefixLength() > (c.contains('':'') ? 127 : 30))) == 0'
    messageExpression: '''[range-unusable] '' + variables.cidrs.filter(c, cidr(c).prefixLength() > (c.contains('':'')
      ? 127 : 30)).map(c, c + '' '' + "holds no address that can be allocated" + ". Use another CIDR. To find a
      free one: ipwarden ranges --suggest " + (c.contains('':'') ? ''/112'' : ''/20''))[0]'
    message: '[range-unusable] see `ipwarden rules range-unusable`'
    reason: Forbidden
- rule: range-reserved
  kind: ServiceCIDR
  key: object.metadata.name
  item:
    expression: size(variables.cidrs.filter(c, size(NETWORKS.filter(n, cidr(c).containsIP(cidr(n[0]).ip()) || cidr(n[0]).containsIP(cidr(c).ip())))
      > 0)) == 0
    messageExpression: '''[range-reserved] '' + variables.cidrs.filter(c, size(NETWORKS.filter(n, cidr(c).containsIP(cidr(n[0]).ip())
      || cidr(n[0]).containsIP(cidr(c).ip()))) > 0).map(c, c + '' '' + NETWORKS.filter(n, cidr(c).containsIP(cidr(n[0]).ip())
      || cidr(n[0]).containsIP(cidr(c).ip())).map(n, ''overlaps the reserved network "'' + n[1] + ''" ('' + n[0]
      + '')'')[0] + ". Use another CIDR. To find a free one: ipwarden ranges --suggest " + (c.contains('':'') ?
      ''/112'' : ''/20''))[0]'
    message: '[range-reserved] see `ipwarden rules range-reserved`'
    reason: Forbidden
- rule: range-not-allowed
  kind: ServiceCIDR
  key: object.metadata.name
  item:
    expression: size(variables.cidrs.filter(c, !NETWORKS.exists(n, cidr(n).containsIP(cidr(c).ip()) && cidr(n).prefixLength()
      <= cidr(c).prefixLength()) && ([0.0] + NETWORKS.filter(n, cidr(c).containsIP(cidr(n).ip()) && cidr(c).prefixLength()
      <= cidr(n).prefixLength() && !NETWORKS.exists(m, m != n && cidr(m).containsIP(cidr(n).ip()) && cidr(m).prefixLength()
      <= cidr(n).prefixLength())).map(n, double('0x1p-' + string(cidr(n).prefixLength())))).sum() < double('0x1p-'
      + string(cidr(c).prefixLength())))) == 0
    messageExpression: '''[range-not-allowed] '' + variables.cidrs.filter(c, !NETWORKS.exists(n, cidr(n).containsIP(cidr(c).ip())
      && cidr(n).prefixLength() <= cidr(c).prefixLength()) && ([0.0] + NETWORKS.filter(n, cidr(c).containsIP(cidr(n).ip())
      && cidr(c).prefixLength() <= cidr(n).prefixLength() && !NETWORKS.exists(m, m != n && cidr(m).containsIP(cidr(n).ip())
      && cidr(m).prefixLength() <= cidr(n).prefixLength())).map(n, double(''0x1p-'' + string(cidr(n).prefixLength())))).sum()
      < double(''0x1p-'' + string(cidr(c).prefixLength()))).map(c, c + '' '' + ''is not inside the allowed networks''
      + (size(NETWORKS) > 5 ? '''' : '' ('' + NETWORKS.join('', '') + '')'') + ". Use another CIDR. To find a free
      one: ipwarden ranges --suggest " + (c.contains('':'') ? ''/112'' : ''/20''))[0]'
    message: '[range-not-allowed] see `ipwarden rules range-not-allowed`'
    reason: Forbidden
- rule: service-cluster-ip
  kind: Service
  key: request.namespace + '/' + object.metadata.name
  item:
    expression: size(variables.misspelt) == 0
    messageExpression: '''[service-cluster-ip] '' + variables.misspelt.map(c, c + " is not a canonical IP address,
      so the API server would lose track of it and hand it out again; write " + (isIP(c) ? string(ip(c)) : c.contains(''.'')
      ? c.substring(c.lastIndexOf('':'') + 1).split(''.'').map(part, string(int(part))).join(''.'') : ''it as IPv4''))[0]'
    message: '[service-cluster-ip] see `ipwarden rules service-cluster-ip`'
    reason: Forbidden
components:
  cert-manager:
  - apiVersion: cert-manager.io/v1
    kind: Issuer
    metadata:
      name: ipwarden-self-signed
      namespace: ipwarden-system
    spec:
      selfSigned: {}
  - apiVersion: cert-manager.io/v1
    kind: Certificate
    metadata:
      name: ipwarden-ca
      namespace: ipwarden-system
    spec:
      isCA: true
      commonName: ipwarden-ca
      duration: 87600h
      secretName: ipwarden-ca
      privateKey:
        algorithm: ECDSA
        rotationPolicy: Never
      issuerRef:
        name: ipwarden-self-signed
  - apiVersion: cert-manager.io/v1
    kind: Issuer
    metadata:
      name: ipwarden-ca
      namespace: ipwarden-system
    spec:
      ca:
        secretName: ipwarden-ca
  - apiVersion: cert-manager.io/v1
    kind: Certificate
    metadata:
      name: ipwarden-serving
      namespace: ipwarden-system
    spec:
      dnsNames:
      - ipwarden.ipwarden-system.svc
      secretName: ipwarden-serving
      privateKey:
        algorithm: ECDSA
      issuerRef:
        name: ipwarden-ca
  existing-namespace: []
  monitoring:
  - apiVersion: monitoring.coreos.com/v1
    kind: ServiceMonitor
    metadata:
      name: ipwarden
      namespace: ipwarden-system
    spec:
      selector:
        matchLabels:
          app.kubernetes.io/name: ipwarden
      endpoints:
      - port: health
        interval: 30s
  - apiVersion: monitoring.coreos.com/v1
    kind: PrometheusRule
    metadata:
      name: ipwarden
      namespace: ipwarden-system
    spec:
      groups:
      - name: ipwarden
        rules:
        - alert: IpwardenDown
          expr: absent(up{job="ipwarden"} == 1)
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: No replica is up, so ranges cannot be deleted. Run `ipwarden doctor`.
        - alert: IpwardenNotReady
          expr: max(ipwarden_ready) == 0
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: No replica is ready, so ranges cannot be deleted. Its /readyz says why.
        - alert: IpwardenAdmissionErrors
          expr: sum(rate(ipwarden_admission_requests_total{outcome=~"error|timeout|overloaded"}[10m])) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Admission calls are getting no verdict. The log gives the cause.
        - alert: IpwardenCacheStale
          expr: max by (kind) (ipwarden_cache_age_seconds) > 120
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: The watch of {{ $labels.kind }} is down, so verdicts are slow and loops are idle.
        - alert: IpwardenNoLeader
          expr: max(ipwarden_leader) == 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: No replica holds the Lease, so deletions are not being finished.
        - alert: IpwardenControllerHalted
          expr: max by (controller) (ipwarden_controller_halted) > 0
          labels:
            severity: critical
          annotations:
            summary: '{{ $labels.controller }} stopped because another writer undoes its work.'
        - alert: IpwardenCertificateExpiring
          expr: min(ipwarden_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
          for: 1h
          labels:
            severity: warning
          annotations:
            summary: A certificate expires within a week, and renewal is overdue.
        - alert: IpwardenDeletionBlocked
          expr: max(ipwarden_blocked_deletions) > 0
          for: 24h
          labels:
            severity: info
          annotations:
            summary: A range has been draining for a day. Its DeletionBlocked condition says why.
        - alert: IpwardenOrphanedAddresses
          expr: max(ipwarden_audit_findings{rule="address-orphaned"}) > 0
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: ClusterIPs lie outside every range. `ipwarden audit` gives the remedy.
        - alert: IpwardenAddressesRunningOut
          expr: max by (family) (ipwarden_family_used_addresses > 9 * ipwarden_family_free_addresses)
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: '{{ $labels.family }} is over 90% full. `ipwarden ranges --suggest` finds room.'
        - alert: IpwardenAddressesExhausted
          expr: min by (family) (ipwarden_family_free_addresses) == 0
          for: 1m
          labels:
            severity: critical
          annotations:
            summary: No {{ $labels.family }} Service can be created. Add a ServiceCIDR.
        - alert: IpwardenPoolRunningOut
          expr: max by (pool, family) (ipwarden_pool_fullness_ratio) > 0.9
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: '{{ $labels.pool }} is over 90% full, with no pool to fall back on. See `ipwarden ranges --all`.'
        - alert: IpwardenLoadBalancerPending
          expr: max(ipwarden_pending_load_balancers) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: A Service of type LoadBalancer has no address. `ipwarden audit` says why.
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata:
      name: ipwarden-discovery
      namespace: ipwarden-system
    rules:
    - apiGroups:
      - ""
      resources:
      - services
      - endpoints
      - pods
      verbs:
      - get
      - list
      - watch
    - apiGroups:
      - discovery.k8s.io
      resources:
      - endpointslices
      verbs:
      - get
      - list
      - watch
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      name: ipwarden-discovery
      namespace: ipwarden-system
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: Role
      name: ipwarden-discovery
    subjects:
    - kind: ServiceAccount
      name: prometheus-k8s
      namespace: monitoring
  network-policy:
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata:
      name: ipwarden
      namespace: ipwarden-system
    spec:
      podSelector:
        matchLabels:
          app.kubernetes.io/name: ipwarden
      policyTypes:
      - Ingress
      - Egress
      ingress:
      - ports:
        - port: https
          protocol: TCP
      - ports:
        - port: health
          protocol: TCP
        from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      egress:
      - ports:
        - port: 443
          protocol: TCP
        - port: 6443
          protocol: TCP
        - port: 8443
          protocol: TCP
        - port: 53
          protocol: UDP
        - port: 53
          protocol: TCP
