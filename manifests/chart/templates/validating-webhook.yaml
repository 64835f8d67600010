{{- $config := include "ipwarden.config" . | fromYaml }}
{{- /* Only what cannot be undone fails closed, and in warn mode nothing does. */}}
{{- $closed := eq $config.mode "enforce" | ternary "Fail" "Ignore" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{- include "ipwarden.registrationMetadata" . | nindent 2 }}
webhooks:
  # The two gates: the deletion of a range, and the removal of its finalizer.
  - name: deletions.ipwarden.internal
    {{- include "ipwarden.call" (list . "/validate") | nindent 4 }}
    failurePolicy: {{ $closed }}
    timeoutSeconds: 25 # the second gate lists every address
    rules:
      - apiGroups: [networking.k8s.io]
        apiVersions: ["*"]
        resources: [servicecidrs]
        operations: [UPDATE, DELETE]
        scope: Cluster
    matchConditions:
      - {{ include "ipwarden.notTheApiServer" . }}
      - name: relevant
        expression: >-
          {{- include "ipwarden.gated" . | nindent 10 }} &&
          !{{ include "ipwarden.glassBroken" . | indent 10 | trim }}

  # New and changed ranges, and deletions with the glass broken.
  - name: ranges.ipwarden.internal
    {{- include "ipwarden.call" (list . "/validate") | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: 5
    rules:
      - apiGroups: [networking.k8s.io]
        apiVersions: ["*"]
        resources: [servicecidrs]
        operations: [CREATE, UPDATE, DELETE]
        scope: Cluster
    matchConditions:
      - {{ include "ipwarden.notTheApiServer" . }}
      - name: relevant
        expression: >-
          {{- include "ipwarden.gated" . | nindent 10 }} ?
          {{- include "ipwarden.glassBroken" . | nindent 10 }} :
          ({{ include "ipwarden.newSpec" . | indent 10 | trim }})

  # The deletion of a Service's IPAddress, or of the label that makes it one.
  - name: addresses.ipwarden.internal
    {{- include "ipwarden.call" (list . "/validate") | nindent 4 }}
    failurePolicy: {{ $closed }}
    timeoutSeconds: 5
    rules:
      - apiGroups: [networking.k8s.io]
        apiVersions: ["*"]
        resources: [ipaddresses]
        operations: [UPDATE, DELETE]
        scope: Cluster
    matchConditions:
      - {{ include "ipwarden.notTheApiServer" . }}
      - name: relevant
        expression: >-
          (has(oldObject.metadata.labels) && 'ipaddress.kubernetes.io/managed-by' in oldObject.metadata.labels ?
          oldObject.metadata.labels['ipaddress.kubernetes.io/managed-by'] : '') == 'ipallocator.k8s.io' &&
          (request.operation == 'DELETE' ||
          (has(object.metadata.labels) && 'ipaddress.kubernetes.io/managed-by' in object.metadata.labels ?
          object.metadata.labels['ipaddress.kubernetes.io/managed-by'] : '') != 'ipallocator.k8s.io')

  - name: externalnodes.ipwarden.internal
    {{- include "ipwarden.call" (list . "/validate") | nindent 4 }}
    failurePolicy: {{ $closed }}
    timeoutSeconds: 5
    rules:
      - apiGroups: [crd.antrea.io]
        apiVersions: ["*"]
        resources: [externalnodes]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    matchConditions:
      - {{ include "ipwarden.notTheApiServer" . }}
      - name: relevant
        expression: >-
          {{- include "ipwarden.newSpec" . | nindent 10 }}

  {{- /* The kinds of config.integrations and config.guard, for the operations that a rule which is on judges. */}}
  {{- $running := include "ipwarden.running" . | fromJson }}
  {{- range $hooks := (.Files.Get "files/needs.yaml" | fromYaml).webhooks }}
  {{- $operations := list }}
  {{- range list "CREATE" "UPDATE" "DELETE" }}
    {{- if include "ipwarden.anyRuns" (list $running (dig . list $hooks.for)) }}
      {{- $operations = append $operations . }}
    {{- end }}
  {{- end }}
  {{- range $hooks.kinds }}
  {{- if and $operations (or (not .guard) (has .guard ($config.guard | default list))) }}

  - name: {{ .resource }}{{ if .guard }}.{{ .group }}{{ end }}.ipwarden.internal
    {{- include "ipwarden.call" (list $ "/validate") | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: 5
    rules:
      - apiGroups: [{{ quote .group }}]
        apiVersions: ["*"]
        resources: [{{ .resource }}]
        operations: [{{ join ", " $operations }}]
        scope: {{ .scope }}
    matchConditions:
      - {{ include "ipwarden.notTheApiServer" $ }}
      {{- with $hooks.condition }}
      - name: relevant
        expression: {{ quote . }}
      {{- end }}
  {{- end }}
  {{- end }}
  {{- end }}
