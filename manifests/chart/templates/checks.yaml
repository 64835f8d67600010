{{- /* Values that fit the schema, and would give an install that does not work. */}}

{{- if eq (int .Values.port) (int .Values.healthPort) }}
  {{- fail "port and healthPort must differ" }}
{{- end }}

{{- range $value, $labels := dict "commonLabels" .Values.commonLabels "podLabels" .Values.podLabels "monitoring.labels" .Values.monitoring.labels }}
  {{- if hasKey ($labels | default dict) "app.kubernetes.io/name" }}
    {{- fail (printf "%s cannot set app.kubernetes.io/name, which selects the pods; use nameOverride" $value) }}
  {{- end }}
{{- end }}

{{- $instead := dict "--listen" "the value port" "--health-listen" "the value healthPort" "--config" "the value config" "--namespace" "Helm's --namespace" "--client-ca" "the value clientCA" "--cert-dir" "the value certManager" }}
{{- range .Values.extraArgs }}
  {{- $flag := splitList "=" . | first }}
  {{- if hasKey $instead $flag }}
    {{- fail (printf "extraArgs cannot set %s, since other objects must agree with it; use %s" $flag (get $instead $flag)) }}
  {{- end }}
{{- end }}

{{- range .Values.extraEnv }}
  {{- if has .name (list "POD_NAMESPACE" "POD_IPS") }}
    {{- fail (printf "extraEnv cannot set %s, which comes from the pod" .name) }}
  {{- end }}
{{- end }}

{{- with .Values.clientCA }}
  {{- if contains "PRIVATE KEY" . }}
    {{- fail "clientCA has a private key, and would be stored in a ConfigMap; give only the CA's certificate" }}
  {{- else if not (contains "-----BEGIN CERTIFICATE-----" .) }}
    {{- fail "clientCA has no PEM certificate; use --set-file clientCA=FILE" }}
  {{- end }}
{{- end }}

{{- with .Values.podDisruptionBudget }}
  {{- if and (hasKey . "minAvailable") (hasKey . "maxUnavailable") }}
    {{- fail "podDisruptionBudget takes minAvailable or maxUnavailable, not both" }}
  {{- end }}
{{- end }}
