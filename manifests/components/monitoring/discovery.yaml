# kube-prometheus may look for targets only in namespaces that let it.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: ipwarden-discovery, namespace: ipwarden-system}
rules:
  - {apiGroups: [""], resources: [services, endpoints, pods], verbs: [get, list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: ipwarden-discovery, namespace: ipwarden-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ipwarden-discovery}
subjects:
  - {kind: ServiceAccount, name: prometheus-k8s, namespace: monitoring}
