apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: ingress, namespace: edge}
spec:
  chartRef: {kind: OCIRepository, name: ingress}
  values:
    service:
      annotations:
        metallb.io/loadBalancerIPs: 192.168.30.200
