{{- $components := (include "ipwarden.generated" . | fromYaml).components }}
{{- range $name, $values := dict "cert-manager" .Values.certManager "monitoring" .Values.monitoring "network-policy" .Values.networkPolicy }}
  {{- if $values.enabled }}
    {{- range get $components $name }}
---
{{ toYaml . }}
    {{- end }}
  {{- end }}
{{- end }}
