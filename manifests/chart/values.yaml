# ipwarden's config file. The registrations, the admission policy and RBAC follow from it. Start with `mode: warn`.
config: {}

image:
  repository: ipwarden
  tag: "" # the chart's appVersion
  digest: ""
  pullPolicy: ""
imagePullSecrets: []

replicaCount: 2
resources: # no CPU limit: throttling would be added to the API server's latency
  requests: {cpu: 100m, memory: 160Mi}
  limits: {memory: 512Mi}
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
affinity: {}
priorityClassName: ""

hostNetwork: false # for an API server that cannot reach the pod network
port: 9443
healthPort: 8080
apiServer: "" # a URL by which pods reach it, if not by Service

certManager: {enabled: false} # its certificate and caBundle, in place of ipwarden's own
monitoring: {enabled: false} # a ServiceMonitor, alerts, and kube-prometheus's right to find the pods
networkPolicy: {enabled: false} # metrics only from the namespace `monitoring`
