{{- /*
The rules that need no state, which the API server holds while the webhook is down. A binding has one action, so one
policy denies and one warns. Their validations are in _validations.tpl.
*/}}
{{- $config := include "ipwarden.config" . | fromYaml }}
{{- range $level, $name := dict "deny" "ipwarden" "warn" "ipwarden-warn" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "ipwarden.labels" $ | nindent 4 }}
spec:
  failurePolicy: Ignore # a mistake here must never keep Services from being written
  matchConstraints:
    resourceRules:
      - {apiGroups: [networking.k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [servicecidrs], scope: "*"}
      - {apiGroups: [""], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [services], scope: "*"}
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
  matchConditions:
    - {{ include "ipwarden.notTheApiServer" $ }}
  variables:
    - name: cidrs # those that the request adds to a range
      expression: >-
        (request.resource.resource != 'servicecidrs' || !has(dyn(object).spec.cidrs) ? [] :
        dyn(object).spec.cidrs.filter(v,
        oldObject == null || !has(dyn(oldObject).spec.cidrs) || !(v in dyn(oldObject).spec.cidrs))).filter(c, isCIDR(c))
    - name: misspelt # new ClusterIPs that are not canonical
      expression: >-
        (request.resource.resource != 'services' || !has(dyn(object).spec.clusterIPs) ? [] :
        dyn(object).spec.clusterIPs.filter(v,
        oldObject == null || !has(dyn(oldObject).spec.clusterIPs) || !(v in dyn(oldObject).spec.clusterIPs))).filter(a,
        a != 'None' && !(isIP(a) && ip.isCanonical(a)))
  validations:
    {{- include "ipwarden.validations" (dict "config" $config "level" $level) | trim | default `- expression: "true"` | nindent 4 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "ipwarden.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: {{ eq $level "deny" | ternary "[Deny]" "[Warn, Audit]" }}
{{- end }}
