{{- /* They have no caBundle: `serve` or cert-manager writes that, and an upgrade leaves it alone. */}}
{{- $generated := include "ipwarden.generated" . | fromYaml }}
{{- $parts := include "ipwarden.parts" . | fromJsonArray }}
{{- $validators := list }}
{{- range $row := $generated.webhooks }}
  {{- with include "ipwarden.needed" (list $row $parts) | fromJsonArray }}
    {{- $_ := set (first $row.item.rules) "operations" . }}
    {{- $validators = append $validators $row.item }}
  {{- end }}
{{- end }}
{{- range $generated.registrations }}
  {{- if eq .kind "ValidatingWebhookConfiguration" }}
    {{- $_ := set . "webhooks" $validators }}
  {{- end }}
  {{- range .webhooks }}
    {{- $_ := set .clientConfig.service "port" (int $.Values.port) }}
    {{- if eq ($.Values.config.mode | default "") "warn" }}
      {{- $_ := set . "failurePolicy" "Ignore" }}
    {{- end }}
  {{- end }}
  {{- if $.Values.certManager.enabled }}
    {{- $_ := set .metadata "annotations" (dict "cert-manager.io/inject-ca-from" (printf "%s/ipwarden-ca" $.Release.Namespace)) }}
  {{- end }}
---
{{ toYaml . }}
{{- end }}
