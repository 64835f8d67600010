# No selector can name the API server, so its traffic is allowed by port. Add ipBlocks if you know its addresses.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: ipwarden, namespace: ipwarden-system}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: ipwarden}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: https, protocol: TCP}]
    - ports: [{port: health, protocol: TCP}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
  egress:
    - ports:
        - {port: 443, protocol: TCP}
        - {port: 6443, protocol: TCP}
        - {port: 8443, protocol: TCP}
        - {port: 53, protocol: UDP} # for an --api-server that is a name
        - {port: 53, protocol: TCP}
