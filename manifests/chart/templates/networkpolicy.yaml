{{- if .Values.networkPolicy.enabled }}
# No selector can name the API server, so its traffic is allowed by port.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "ipwarden.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "ipwarden.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "ipwarden.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: https, protocol: TCP}]
    - ports: [{port: health, protocol: TCP}]
      from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ include "ipwarden.prometheusNamespace" . | quote }}
  egress:
    - ports:
        - {port: 443, protocol: TCP}
        - {port: 6443, protocol: TCP}
        - {port: 8443, protocol: TCP}
        - {port: 53, protocol: UDP} # for an apiServer that is a name
        - {port: 53, protocol: TCP}
{{- end }}
