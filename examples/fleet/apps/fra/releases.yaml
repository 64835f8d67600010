apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: ingress, namespace: edge}
spec:
  chartRef: {kind: OCIRepository, name: ingress}
  values:
    service:
      annotations:
        metallb.io/loadBalancerIPs: 192.168.20.200
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: dns, namespace: edge}
spec:
  chartRef: {kind: OCIRepository, name: dns}
  values:
    service:
      annotations:
        metallb.io/loadBalancerIPs: 192.168.20.201
