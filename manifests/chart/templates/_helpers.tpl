{{/*
`helm upgrade --reuse-values` hides this chart's values.yaml behind that of the installed one. So a value that an
earlier release lacked may be missing, and has its default in the templates.
*/}}

{{- define "ipwarden.name" -}}
{{ .Values.nameOverride | default "ipwarden" }}
{{- end }}

{{/* Without the release's name, since a cluster can have only one release. */}}
{{- define "ipwarden.fullname" -}}
{{ .Values.fullnameOverride | default (include "ipwarden.name" .) }}
{{- end }}

{{- define "ipwarden.serviceAccountName" -}}
{{ (.Values.serviceAccount).name | default (include "ipwarden.fullname" .) }}
{{- end }}

{{- define "ipwarden.prometheusNamespace" -}}
{{ (.Values.monitoring.prometheus).namespace | default "monitoring" }}
{{- end }}

{{- define "ipwarden.selectorLabels" -}}
app.kubernetes.io/name: {{ include "ipwarden.name" . | quote }}
{{- end }}

{{- define "ipwarden.labels" -}}
{{ include "ipwarden.selectorLabels" . }}
{{- with .Values.commonLabels }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* The common labels and some more. Takes the root and those. */}}
{{- define "ipwarden.labelsWith" -}}
{{ mergeOverwrite (include "ipwarden.labels" (first .) | fromYaml) (last . | default dict) | toYaml }}
{{- end }}

{{/* The config file. YAML reads an unquoted `off` as false, and only `check` reads `clusters`. */}}
{{- define "ipwarden.config" -}}
{{- $config := merge (omit (deepCopy (.Values.config | default dict)) "clusters") (dict "mode" "enforce") }}
{{- range $id, $level := $config.rules }}
  {{- $_ := set $config.rules $id ($level | default "off") }}
{{- end }}
{{- toYaml $config }}
{{- end }}

{{/* The rules and controllers of files/needs.yaml that the config leaves on, as the keys of a JSON object. */}}
{{- define "ipwarden.running" -}}
{{- $config := include "ipwarden.config" . | fromYaml }}
{{- $running := dict "always" true }}
{{- range ternary $config.controllers (list "servicecidr") (hasKey $config "controllers") }}
  {{- $_ := set $running (print "controller/" .) true }}
{{- end }}
{{- $groups := concat (list "core") ($config.integrations | default list) (empty $config.guard | ternary list (list "guard")) }}
{{- $rules := (.Files.Get "files/needs.yaml" | fromYaml).rules }}
{{- range $groups }}
  {{- range get $rules . | default list }}
    {{- if ne (dig "rules" . "" $config) "off" }}
      {{- $_ := set $running . true }}
    {{- end }}
  {{- end }}
{{- end }}
{{- toJson $running }}
{{- end }}

{{/* Not empty if any of some rules and controllers runs. Takes what "ipwarden.running" gave, and their names. */}}
{{- define "ipwarden.anyRuns" -}}
{{- range last . }}{{ if hasKey (first $) . }}yes{{ end }}{{ end }}
{{- end }}
