{{- $generated := include "ipwarden.generated" . | fromYaml }}
{{- $config := include "ipwarden.config" . | fromYaml }}

{{- /* What to put for the placeholders in a rule's CEL. A rule has a validation for each entry. */}}
{{- $fillings := dict "range-reserved" list "range-not-allowed" list }}
{{- $reserved := list }}
{{- range $config.reserved }}
  {{- if and (not .clusters) (or (not (kindIs "slice" .against)) (has "services" .against)) }}
    {{- $reserved = append $reserved . }}
  {{- end }}
{{- end }}
{{- range chunk 200 $reserved }}
  {{- $networks := list }}
  {{- range . }}
    {{- $networks = append $networks (list .cidr .name) }}
  {{- end }}
  {{- $_ := set $fillings "range-reserved" (append (get $fillings "range-reserved") (toRawJson $networks)) }}
{{- end }}
{{- with $config.allowed }}
  {{- $_ := set $fillings "range-not-allowed" (list (toRawJson (uniq .))) }}
{{- end }}

{{- $validations := dict "deny" list "warn" list "off" list }}
{{- range $row := $generated.validations }}
  {{- $level := get ($config.rules | default dict) $row.rule | default (get $generated.rules $row.rule).default }}
  {{- if and (eq $level "deny") (eq $config.mode "warn") }}
    {{- $level = "warn" }}
  {{- end }}
  {{- $waived := list }}
  {{- $prefix := printf "%s/" $row.kind }}
  {{- range $config.waivers }}
    {{- if and (regexMatch (printf "^%s$" (replace "*" ".*" .rule)) $row.rule) (not .file) (not .cluster) }}
      {{- /* CEL has no clock and no globs, so the webhook alone judges such a rule. */}}
      {{- if or .until (regexMatch "[*?\\[]" (print .object .rule)) }}
        {{- $level = "off" }}
      {{- else if hasPrefix $prefix .object }}
        {{- $waived = append $waived (trimPrefix $prefix .object) }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- range ternary (get $fillings $row.rule) (list "") (hasKey $fillings $row.rule) }}
    {{- $item := deepCopy $row.item }}
    {{- $_ := set $item "messageExpression" (replace "NETWORKS" . $item.messageExpression) }}
    {{- $_ := set $item "expression" (replace "NETWORKS" . $item.expression) }}
    {{- if $waived }}
      {{- $_ := set $item "expression" (printf "%s || %s in %s" $item.expression $row.key (toRawJson $waived)) }}
    {{- end }}
    {{- $_ := set $validations $level (append (get $validations $level) $item) }}
  {{- end }}
{{- end }}

{{- range $generated.policies }}
  {{- if eq .kind "ValidatingAdmissionPolicy" }}
    {{- $found := get $validations (ternary "deny" "warn" (eq .metadata.name "ipwarden")) }}
    {{- $_ := set .spec "validations" ($found | default (list (dict "expression" "true"))) }}
  {{- end }}
---
{{ toYaml . }}
{{- end }}
