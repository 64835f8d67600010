apiVersion: v1
kind: ConfigMap
metadata:
  name: ipwarden # the commands read the installed config by this name
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "ipwarden.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- include "ipwarden.config" . | nindent 4 }}
  {{- with .Values.clientCA }}
  client-ca.crt: |
    {{- trim . | nindent 4 }}
  {{- end }}
