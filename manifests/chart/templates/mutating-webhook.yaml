apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{- include "ipwarden.registrationMetadata" . | nindent 2 }}
webhooks:
  # Puts the finalizer on every live range.
  - name: finalizer.ipwarden.internal
    {{- include "ipwarden.call" (list . "/mutate") | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: 5
    rules:
      - apiGroups: [networking.k8s.io]
        apiVersions: ["*"]
        resources: [servicecidrs]
        operations: [CREATE, UPDATE]
        scope: Cluster
    matchConditions:
      - {{ include "ipwarden.notTheApiServer" . }}
      - name: relevant
        expression: >-
          !(has(object.metadata.finalizers) && 'networking.k8s.io/service-cidr-finalizer' in object.metadata.finalizers) &&
          (request.operation == 'CREATE' || !has(oldObject.metadata.deletionTimestamp))
