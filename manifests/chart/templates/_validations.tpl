{{/* The validations of one admission policy. Takes `config` and `level`. `doctor` compares the CEL letter by letter. */}}
{{- define "ipwarden.validations" }}

{{- /* range-unusable */}}
{{- $rule := merge (dict "rule" "range-unusable") . }}
{{- include "ipwarden.cidrValidation" (list $rule "cidr(c).prefixLength() == 0" (quote "is the whole address space, so a Service could take any address's traffic")) }}
{{- range list "loopback 127.0.0.0/8" "loopback ::1/128" "link-local 169.254.0.0/16" "link-local fe80::/10" "multicast 224.0.0.0/4" "multicast ff00::/8" }}
  {{- $what := splitList " " . | first }}
  {{- $network := splitList " " . | last }}
  {{- $touches := printf "cidr(c).prefixLength() > 0 && (%s)" (include "ipwarden.overlaps" (quote $network)) }}
  {{- $why := printf "touches %s space (%s), where a ClusterIP cannot be reached" $what $network }}
  {{- include "ipwarden.cidrValidation" (list $rule $touches (quote $why)) }}
{{- end }}
{{- include "ipwarden.cidrValidation" (list $rule "cidr(c).prefixLength() > (c.contains(':') ? 127 : 30)" (quote "holds no address that can be allocated")) }}

{{- /* range-reserved, for 200 networks at a time, since an expression may have only 100,000 characters */}}
{{- $rule = merge (dict "rule" "range-reserved") . }}
{{- $reserved := list }}
{{- range .config.reserved }}
  {{- if and (not .clusters) (or (not (kindIs "slice" .against)) (has "services" .against)) }}
    {{- $reserved = append $reserved (list .cidr .name) }}
  {{- end }}
{{- end }}
{{- range chunk 200 $reserved }}
  {{- $touched := printf "%s.filter(n, %s)" (toRawJson .) (include "ipwarden.overlaps" "n[0]") }}
  {{- $why := printf `%s.map(n, 'overlaps the reserved network "' + n[1] + '" (' + n[0] + ')')[0]` $touched }}
  {{- include "ipwarden.cidrValidation" (list $rule (printf "size(%s) > 0" $touched) $why) }}
{{- end }}

{{- /* range-not-allowed: no allowed network contains it, and the widest of those inside it do not add up to it */}}
{{- $rule = merge (dict "rule" "range-not-allowed") . }}
{{- with .config.allowed }}
  {{- $allowed := toRawJson (uniq .) }}
  {{- $inOne := printf "%s.exists(n, %s)" $allowed (include "ipwarden.contains" (list "n" "c")) }}
  {{- $widest := printf "%s && !%s.exists(m, m != n && %s)" (include "ipwarden.contains" (list "c" "n")) $allowed (include "ipwarden.contains" (list "m" "n")) }}
  {{- $covered := printf "([0.0] + %s.filter(n, %s).map(n, %s)).sum()" $allowed $widest (include "ipwarden.share" "n") }}
  {{- $outside := printf "!%s && %s < %s" $inOne $covered (include "ipwarden.share" "c") }}
  {{- $why := printf "'is not inside the allowed networks' + (size(%s) > 5 ? '' : ' (' + %s.join(', ') + ')')" $allowed $allowed }}
  {{- include "ipwarden.cidrValidation" (list $rule $outside $why) }}
{{- end }}

{{- /* service-cluster-ip */}}
{{- $why := quote " is not a canonical IP address, so the API server would lose track of it and hand it out again; write " }}
{{- $spelling := "(isIP(c) ? string(ip(c)) : c.contains('.') ? c.substring(c.lastIndexOf(':') + 1).split('.').map(part, string(int(part))).join('.') : 'it as IPv4')" }}
{{- $cel := dict "offenders" "variables.misspelt" "message" (printf "c + %s + %s" $why $spelling) }}
{{- include "ipwarden.validation" (merge $cel (dict "rule" "service-cluster-ip" "kind" "Service/" "key" "request.namespace + '/' + object.metadata.name") .) }}
{{- end }}

{{/* A validation of a range. Takes the rule, CEL that is true of a bad CIDR `c`, and CEL that says why. */}}
{{- define "ipwarden.cidrValidation" }}
{{- $advice := `". Use another CIDR. To find a free one: ipwarden ranges --suggest " + (c.contains(':') ? '/112' : '/20')` }}
{{- $cel := dict "offenders" (printf "variables.cidrs.filter(c, %s)" (index . 1)) "message" (printf "c + ' ' + %s + %s" (index . 2) $advice) }}
{{- include "ipwarden.validation" (merge $cel (dict "kind" "ServiceCIDR/" "key" "object.metadata.name") (first .)) }}
{{- end }}

{{/* One validation, if its rule has this policy's level. `kind` and `key` are how a waiver names the object. */}}
{{- define "ipwarden.validation" }}
{{- $level := dig "rules" .rule "deny" .config }}
{{- if and (eq $level "deny") (eq .config.mode "warn") }}
  {{- $level = "warn" }}
{{- end }}
{{- $waived := list }}
{{- range .config.waivers }}
  {{- $pattern := .rule | replace "*" ".*" | replace "?" "." | replace "[!" "[^" }}
  {{- if and (regexMatch (printf "^%s$" $pattern) $.rule) (not .file) (not .cluster) }}
    {{- /* CEL has no clock and no globs, so the webhook alone judges such a rule. */}}
    {{- if or .until (regexMatch "[*?\\[]" (print .object .rule)) }}
      {{- $level = "off" }}
    {{- else if hasPrefix $.kind .object }}
      {{- $waived = append $waived (trimPrefix $.kind .object) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if eq $level .level }}
- expression: |-
    size({{ .offenders }}) == 0{{ if $waived }} || {{ .key }} in {{ toRawJson $waived }}{{ end }}
  messageExpression: |-
    '[{{ .rule }}] ' + {{ .offenders }}.map(c, {{ .message }})[0]
  message: "[{{ .rule }}] see `ipwarden rules {{ .rule }}`"
  reason: Forbidden
{{- end }}
{{- end }}

{{/* CEL: a network overlaps `c`. Not `containsCIDR`, which is wrong in early releases of Kubernetes 1.32. */}}
{{- define "ipwarden.overlaps" -}}
cidr(c).containsIP(cidr({{ . }}).ip()) || cidr({{ . }}).containsIP(cidr(c).ip())
{{- end }}

{{/* CEL: the first network contains the second. */}}
{{- define "ipwarden.contains" -}}
cidr({{ first . }}).containsIP(cidr({{ last . }}).ip()) && cidr({{ first . }}).prefixLength() <= cidr({{ last . }}).prefixLength()
{{- end }}

{{/* CEL: a network's share of the address space. CEL has no powers, but reads a hexadecimal float. */}}
{{- define "ipwarden.share" -}}
double('0x1p-' + string(cidr({{ . }}).prefixLength()))
{{- end }}
