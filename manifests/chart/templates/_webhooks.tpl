{{/* It has no caBundle: `serve` or cert-manager writes that, and an upgrade leaves it alone. */}}
{{- define "ipwarden.registrationMetadata" -}}
name: ipwarden # `serve` looks for this name
labels: {{- include "ipwarden.labels" . | nindent 2 }}
{{- with .Values.certManager }}
{{- if .enabled }}
annotations:
  cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/{{ include "ipwarden.fullname" $ }}-{{ empty .issuerRef | ternary "ca" "serving" }}
{{- end }}
{{- end }}
{{- end }}

{{/* How the API server calls a webhook. Takes the root and the path. */}}
{{- define "ipwarden.call" -}}
{{- $root := first . -}}
admissionReviewVersions: [v1]
sideEffects: None
clientConfig:
  service: {namespace: {{ quote $root.Release.Namespace }}, name: ipwarden, path: {{ last . }}, port: {{ $root.Values.port }}}
{{- end }}

{{/* An API server that cannot repair addresses at start-up exits, so it never waits for ipwarden. */}}
{{- define "ipwarden.notTheApiServer" -}}
{name: not-the-api-server, expression: "request.userInfo.username != 'system:apiserver'"}
{{- end }}

{{/* CEL: the request deletes a live range, or drops a finalizer. */}}
{{- define "ipwarden.gated" -}}
((request.operation == 'DELETE' && !has(oldObject.metadata.deletionTimestamp)) ||
(request.operation == 'UPDATE' && has(oldObject.metadata.finalizers) &&
oldObject.metadata.finalizers.exists(f, !has(object.metadata.finalizers) || !(f in object.metadata.finalizers))))
{{- end }}

{{/* CEL: the range is annotated to allow orphans. */}}
{{- define "ipwarden.glassBroken" -}}
[object, oldObject].exists(o, o != null &&
(has(o.metadata.annotations) && 'ipwarden.internal/allow-orphans' in o.metadata.annotations ?
o.metadata.annotations['ipwarden.internal/allow-orphans'] : '') != '')
{{- end }}

{{/* CEL: the request creates an object, or changes its spec. */}}
{{- define "ipwarden.newSpec" -}}
request.operation == 'CREATE' ||
(request.operation == 'UPDATE' && (!has(object.spec) || !has(oldObject.spec) || object.spec != oldObject.spec))
{{- end }}
