# `make generate` writes this.

# The rules named below, by what turns them on: nothing, an integration, or any `guard`.
rules:
  core: [address-in-use, range-overlaps-pods, range-overlaps-node, range-overlaps-externalnode, range-not-followed, range-overlaps-pool, externalnode-entity-clash,
    externalnode-name-taken, externalnode-node-name, externalnode-shared-address, externalnode-cluster-address]
  guard: [pool-overlaps, pool-in-use, pool-invalid]
  antrea: [externalentity-port, externalentity-address, externalentity-name-taken, externalnode-entity-taken]
  karmada: [work-namespace, work-manifest, work-service-name, work-slice-name, work-slice-clash, work-permanent-id, work-labels-disagree, work-address-type,
    work-label-removed, work-manifest-removed, work-finalizer, work-target-namespace, work-dispatched]
  cilium: [ciliumendpoint-incomplete, ciliumendpoint-identity, ciliumendpoint-address, ciliumendpoint-port, ciliumendpointslice-malformed]
  mesh: [mesh-export-to, mesh-export-ignored, mesh-service-accounts, mesh-protocol, mesh-traffic-distribution]

# The ClusterRole has a `grant` if anything in its `for` runs.
permissions:
- for: [always]
  grant:
  - {apiGroups: [networking.k8s.io], resources: [ipaddresses], verbs: [get, list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [servicecidrs], verbs: [get, list, watch]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [ipwarden], verbs: [get, list, watch]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], resourceNames: [ipwarden], verbs: [get, list, watch]}
- for: [controller/servicecidr, address-in-use, range-overlaps-pool, pool-overlaps, pool-in-use, pool-invalid]
  grant:
  - {apiGroups: [''], resources: [services], verbs: [get]}
- for: [controller/servicecidr]
  grant:
  - {apiGroups: [networking.k8s.io], resources: [servicecidrs], verbs: [patch]}
  - {apiGroups: [networking.k8s.io], resources: [servicecidrs/status], verbs: [patch]}
- for: [controller/servicecidr, controller/externalentity, controller/karmada-endpointslice, controller/cilium-endpointslice]
  grant:
  - {apiGroups: [''], resources: [events], verbs: [create, patch]}
- for: [controller/externalentity]
  grant:
  - {apiGroups: [crd.antrea.io], resources: [externalentities], verbs: [create, delete, patch]}
- for: [controller/externalentity, externalnode-entity-taken]
  grant:
  - {apiGroups: [crd.antrea.io], resources: [externalentities], verbs: [get, list, watch]}
- for: [controller/externalentity, range-overlaps-externalnode, externalnode-entity-clash, externalnode-name-taken, externalnode-shared-address,
    externalentity-name-taken]
  grant:
  - {apiGroups: [crd.antrea.io], resources: [externalnodes], verbs: [get, list, watch]}
- for: [controller/karmada-endpointslice]
  grant:
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [create, delete, get, list, patch, watch]}
  - {apiGroups: [work.karmada.io], resources: [works], verbs: [patch]}
- for: [controller/karmada-endpointslice, work-slice-clash, work-permanent-id]
  grant:
  - {apiGroups: [work.karmada.io], resources: [works], verbs: [get, list, watch]}
- for: [controller/cilium-endpointslice, range-overlaps-pods, range-overlaps-pool, pool-overlaps, pool-in-use, externalnode-cluster-address]
  grant:
  - {apiGroups: [''], resources: [configmaps], resourceNames: [cilium-config], verbs: [get, list, watch]}
  - {apiGroups: [cilium.io], resources: [ciliumnodes], verbs: [get, list, watch]}
- for: [controller/cilium-endpointslice, work-target-namespace]
  grant:
  - {apiGroups: [''], resources: [namespaces], verbs: [get, list, watch]}
- for: [controller/cilium-endpointslice]
  grant:
  - {apiGroups: [cilium.io], resources: [ciliumendpoints], verbs: [get, list, watch]}
  - {apiGroups: [cilium.io], resources: [ciliumendpointslices], verbs: [create, delete, get, list, patch, watch]}
- for: [range-overlaps-pods, range-overlaps-pool, pool-overlaps, pool-in-use, externalnode-cluster-address]
  grant:
  - {apiGroups: [''], resources: [configmaps], resourceNames: [kubeadm-config], verbs: [get, list, watch]}
  - {apiGroups: [cilium.io], resources: [ciliumpodippools], verbs: [get, list, watch]}
  - {apiGroups: [crd.antrea.io], resources: [ippools], verbs: [get, list, watch]}
  - {apiGroups: [crd.projectcalico.org], resources: [ipamblocks], verbs: [get, list, watch]}
- for: [range-overlaps-pods, range-overlaps-node, range-not-followed, range-overlaps-pool, pool-overlaps, pool-in-use, externalnode-node-name,
    externalnode-cluster-address]
  grant:
  - {apiGroups: [''], resources: [nodes], verbs: [get, list, watch]}
- for: [range-overlaps-pods, range-overlaps-pool, pool-overlaps, pool-in-use, pool-invalid, externalnode-cluster-address]
  grant:
  - {apiGroups: [crd.projectcalico.org], resources: [ippools], verbs: [get, list, watch]}
  - {apiGroups: [operator.tigera.io], resources: [installations], verbs: [get, list, watch]}
  - {apiGroups: [projectcalico.org], resources: [ippools], verbs: [get, list, watch]}
- for: [range-not-followed]
  grant:
  - {apiGroups: [crd.projectcalico.org], resources: [bgpconfigurations], verbs: [get, list, watch]}
- for: [range-overlaps-pool, pool-overlaps, pool-in-use, pool-invalid]
  grant:
  - {apiGroups: [''], resources: [configmaps], resourceNames: [kube-vip-cloud-provider], verbs: [get, list, watch]}
  - {apiGroups: [''], resources: [configmaps], resourceNames: [kubevip], verbs: [get, list, watch]}
  - {apiGroups: [''], resources: [services], verbs: [list, watch]}
  - {apiGroups: [cilium.io], resources: [ciliumloadbalancerippools], verbs: [get, list, watch]}
  - {apiGroups: [crd.antrea.io], resources: [externalippools], verbs: [get, list, watch]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [gateways], verbs: [get, list, watch]}
  - {apiGroups: [metallb.io], resources: [ipaddresspools], verbs: [get, list, watch]}
- for: [range-overlaps-pool, pool-overlaps, pool-in-use]
  grant:
  - {apiGroups: [crd.antrea.io], resources: [egresses], verbs: [get, list, watch]}

# These kinds are sent to the webhook, for each operation that a running rule judges.
webhooks:
- for:
    CREATE: [mesh-export-to, mesh-export-ignored, mesh-service-accounts, mesh-protocol, mesh-traffic-distribution]
    UPDATE: [mesh-export-to, mesh-export-ignored, mesh-service-accounts, mesh-protocol, mesh-traffic-distribution]
  condition: has(object.metadata.annotations) && ['networking.istio.io/exportTo', 'networking.istio.io/traffic-distribution', 'alpha.istio.io/canonical-serviceaccounts',
    'alpha.istio.io/kubernetes-serviceaccounts', 'traffic.istio.io/nodeSelector'].exists(key, key in object.metadata.annotations)
  kinds:
  - {group: '', resource: services, scope: Namespaced}
- for:
    CREATE: [externalentity-port, externalentity-address, externalentity-name-taken]
    UPDATE: [externalentity-port, externalentity-address, externalentity-name-taken]
  kinds:
  - {group: crd.antrea.io, resource: externalentities, scope: Namespaced}
- for:
    CREATE: [work-namespace, work-manifest, work-service-name, work-slice-name, work-slice-clash, work-permanent-id, work-labels-disagree, work-finalizer,
      work-target-namespace, work-dispatched]
    UPDATE: [work-namespace, work-manifest, work-service-name, work-slice-name, work-slice-clash, work-permanent-id, work-labels-disagree, work-address-type,
      work-label-removed, work-manifest-removed, work-finalizer, work-target-namespace, work-dispatched]
  condition: '[object, oldObject].exists(o, o != null && has(o.metadata.labels) && ''endpointslice.karmada.io/name'' in o.metadata.labels)'
  kinds:
  - {group: work.karmada.io, resource: works, scope: Namespaced}
- for:
    CREATE: [ciliumendpoint-incomplete, ciliumendpoint-identity, ciliumendpoint-address, ciliumendpoint-port]
    UPDATE: [ciliumendpoint-incomplete, ciliumendpoint-identity, ciliumendpoint-address, ciliumendpoint-port]
  kinds:
  - {group: cilium.io, resource: ciliumendpoints, scope: Namespaced}
- for:
    CREATE: [ciliumendpointslice-malformed]
    UPDATE: [ciliumendpointslice-malformed]
  kinds:
  - {group: cilium.io, resource: ciliumendpointslices, scope: Cluster}
- for:
    CREATE: [pool-overlaps, pool-in-use, pool-invalid]
    UPDATE: [pool-overlaps, pool-in-use, pool-invalid]
    DELETE: [pool-in-use]
  condition: request.operation == 'DELETE' || request.operation == 'CREATE' || (request.operation == 'UPDATE' && (!has(object.spec) || !has(oldObject.spec)
    || object.spec != oldObject.spec))
  kinds:
  - {group: crd.antrea.io, resource: ippools, scope: Cluster, guard: antrea}
  - {group: crd.antrea.io, resource: externalippools, scope: Cluster, guard: antrea}
  - {group: crd.projectcalico.org, resource: ippools, scope: Cluster, guard: calico}
  - {group: operator.tigera.io, resource: installations, scope: Cluster, guard: calico}
  - {group: cilium.io, resource: ciliumpodippools, scope: Cluster, guard: cilium}
  - {group: cilium.io, resource: ciliumloadbalancerippools, scope: Cluster, guard: cilium}
  - {group: metallb.io, resource: ipaddresspools, scope: Namespaced, guard: metallb}
  - {group: projectcalico.org, resource: ippools, scope: Cluster, guard: calico}
