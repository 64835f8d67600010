config:
  mode: warn
  rules: {externalnode-shared-address: deny, range-public: warn, range-nearly-full: off}
  waivers:
    - {rule: range-reserved, object: ServiceCIDR/legacy, reason: migration}
  reserved:
    - {name: office, cidr: 10.200.0.0/16}
  allowed: [10.0.0.0/8, fd00::/8]
  integrations: [antrea, karmada, cilium, mesh]
  guard: [metallb, cilium, calico, antrea]
  controllers: [servicecidr, externalentity, karmada-endpointslice, cilium-endpointslice]
  cilium:
    sliceMode: fcfs
    maxEndpointsPerSlice: 50
    rateLimits:
      - {nodes: 0, limit: 5, burst: 10}
  mesh:
    clusterId: east
    domainSuffix: east.local
    trustDomain: mesh.example
    systemNamespace: istio-system
    defaultServiceExportTo: [.]
    meshNetworks:
      networks:
        east:
          endpoints: [{fromRegistry: east}, {fromCidr: 192.168.0.0/16}]
          gateways:
            - {address: 192.0.2.1, port: 15443, locality: east}
            - {registryServiceName: gateway.istio-system.svc.east.local, port: 15443}
  clusters:
    - {name: east, paths: [clusters/east], state: east.json, vars: {SITE: east}, destination: prod-east}
    - {name: west, paths: [clusters/west], context: west}
image: {repository: acme/ipwarden, tag: 0.1.0-acme, digest: "sha256:5a1e5a1e5a1e5a1e5a1e5a1e5a1e5a1e5a1e5a1e5a1e5a1e5a1e5a1e5a1e5a1e", pullPolicy: Always}
imagePullSecrets: [{name: pull}]
replicaCount: 3
resources:
  requests: {cpu: 200m, memory: 256Mi}
  limits: {memory: 1Gi}
  claims: [{name: claim}]
nodeSelector: {kubernetes.io/os: linux, pool: system}
tolerations: [{key: CriticalAddonsOnly, operator: Exists}]
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 1, preference: {matchExpressions: [{key: zone, operator: Exists}]}}
priorityClassName: system-cluster-critical
hostNetwork: true
port: 10260
healthPort: 10261
apiServer: https://192.0.2.10:6443
certManager: {enabled: true}
monitoring: {enabled: true}
networkPolicy: {enabled: true}
global: {team: network}
