{{/* generated.yaml, for the release's namespace. */}}
{{- define "ipwarden.generated" -}}
{{ .Files.Get "generated.yaml" | replace "ipwarden-system" .Release.Namespace | replace (printf "namespace: %s\n" .Release.Namespace) (printf "namespace: %q\n" .Release.Namespace) }}
{{- end -}}

{{/* The config file. YAML reads an unquoted `off` as false, and only `check` reads `clusters`. */}}
{{- define "ipwarden.config" -}}
{{- $config := merge (omit (deepCopy .Values.config) "clusters") (dict "mode" "enforce") -}}
{{- range $id, $level := $config.rules -}}
  {{- $_ := set $config.rules $id ($level | default "off") -}}
{{- end -}}
{{ toYaml $config }}
{{- end -}}

{{/* The parts of the config that are on, by their names in generated.yaml, as JSON. */}}
{{- define "ipwarden.parts" -}}
{{- $config := include "ipwarden.config" . | fromYaml -}}
{{- $parts := list "always" -}}
{{- range ternary $config.controllers (list "servicecidr") (hasKey $config "controllers") -}}
  {{- $parts = append $parts (printf "controller %s" .) -}}
{{- end -}}
{{- range $id, $rule := (include "ipwarden.generated" . | fromYaml).rules -}}
  {{- $level := get ($config.rules | default dict) $id | default $rule.default -}}
  {{- if and (ne $level "off") (or (not $rule.integration) (has $rule.integration ($config.integrations | default list))) -}}
    {{- $parts = append $parts (printf "rule %s" $id) -}}
    {{- range $config.guard -}}
      {{- $parts = append $parts (printf "rule %s guard %s" $id .) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{ toJson $parts }}
{{- end -}}

{{/* Of a row's verbs or operations, those that some part needs, as JSON. Takes the row and the parts. */}}
{{- define "ipwarden.needed" -}}
{{- $parts := last . -}}
{{- $words := list -}}
{{- range $entry := (first .).words -}}
  {{- range $entry.for -}}
    {{- if has . $parts -}}{{- $words = append $words $entry.word -}}{{- end -}}
  {{- end -}}
{{- end -}}
{{ toJson (uniq $words) }}
{{- end -}}

{{- define "ipwarden.metadata" -}}
metadata:
  name: ipwarden
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: ipwarden}
{{- end -}}
