apiVersion: v1
kind: Service
metadata:
  name: ipwarden # the certificate is for this name
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "ipwarden.labels" . | nindent 4 }}
spec:
  selector: {{- include "ipwarden.selectorLabels" . | nindent 4 }}
  ports:
    - {name: https, port: {{ .Values.port }}, targetPort: https, protocol: TCP}
    - {name: health, port: {{ .Values.healthPort }}, targetPort: health, protocol: TCP}
