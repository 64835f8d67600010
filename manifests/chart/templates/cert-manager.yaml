{{- if .Values.certManager.enabled }}
{{- $name := include "ipwarden.fullname" . }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-serving
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "ipwarden.labels" . | nindent 4 }}
spec:
  dnsNames: [ipwarden.{{ .Release.Namespace }}.svc]
  secretName: {{ $name }}-serving
  privateKey: {algorithm: ECDSA}
  issuerRef: {{- .Values.certManager.issuerRef | default (dict "name" (print $name "-ca")) | toYaml | nindent 4 }}
{{- if not .Values.certManager.issuerRef }}
---
# A long-lived CA signs the serving certificate, so that a renewal does not change caBundle.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "ipwarden.labels" . | nindent 4 }}
spec:
  ca: {secretName: {{ $name }}-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "ipwarden.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  duration: 87600h
  secretName: {{ $name }}-ca
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-self-signed
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "ipwarden.labels" . | nindent 4 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
