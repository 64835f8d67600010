{{- $generated := include "ipwarden.generated" . | fromYaml }}
{{- $parts := include "ipwarden.parts" . | fromJsonArray }}
{{- $rules := list }}
{{- range $row := $generated.permissions }}
  {{- with include "ipwarden.needed" (list $row $parts) | fromJsonArray }}
    {{- $rules = append $rules (set $row.item "verbs" .) }}
  {{- end }}
{{- end }}
{{- range $generated.rbac }}
  {{- if and (eq .kind "ClusterRole") (eq .metadata.name "ipwarden") }}
    {{- $_ := set . "rules" $rules }}
  {{- end }}
  {{- if not (and $.Values.certManager.enabled (eq .metadata.name "ipwarden-certificates")) }}
---
{{ toYaml . }}
  {{- end }}
{{- end }}
