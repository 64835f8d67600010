{{- $budget := .Values.podDisruptionBudget | default dict }}
{{- if dig "enabled" true $budget }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "ipwarden.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "ipwarden.labels" . | nindent 4 }}
spec:
  {{- pick $budget "minAvailable" "maxUnavailable" | default (dict "maxUnavailable" 1) | toYaml | nindent 2 }}
  selector:
    matchLabels: {{- include "ipwarden.selectorLabels" . | nindent 6 }}
  unhealthyPodEvictionPolicy: AlwaysAllow
{{- end }}
