apiVersion: v1
kind: Namespace
metadata:
  name: ipwarden-system
  labels:
    app.kubernetes.io/name: ipwarden
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ipwarden
  namespace: ipwarden-system
  labels:
    app.kubernetes.io/name: ipwarden
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ipwarden
  labels:
    app.kubernetes.io/name: ipwarden
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - get
- apiGroups:
  - crd.antrea.io
  resources:
  - externalnodes
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - ipaddresses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - servicecidrs
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - servicecidrs/status
  verbs:
  - patch
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - mutatingwebhookconfigurations
  resourceNames:
  - ipwarden
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - validatingwebhookconfigurations
  resourceNames:
  - ipwarden
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ipwarden-certificates
  labels:
    app.kubernetes.io/name: ipwarden
rules:
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - mutatingwebhookconfigurations
  resourceNames:
  - ipwarden
  verbs:
  - patch
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - validatingwebhookconfigurations
  resourceNames:
  - ipwarden
  verbs:
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ipwarden
  namespace: ipwarden-system
  labels:
    app.kubernetes.io/name: ipwarden
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  resourceNames:
  - ipwarden
  verbs:
  - create
  - get
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ipwarden-certificates
  namespace: ipwarden-system
  labels:
    app.kubernetes.io/name: ipwarden
rules:
- apiGroups:
  - ""
  resources:
  - secrets
  resourceNames:
  - ipwarden-tls
  verbs:
  - create
  - get
  - list
  - patch
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ipwarden
  labels:
    app.kubernetes.io/name: ipwarden
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: ipwarden
subjects:
- kind: ServiceAccount
  name: ipwarden
  namespace: ipwarden-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ipwarden-certificates
  labels:
    app.kubernetes.io/name: ipwarden
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: ipwarden-certificates
subjects:
- kind: ServiceAccount
  name: ipwarden
  namespace: ipwarden-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ipwarden
  namespace: ipwarden-system
  labels:
    app.kubernetes.io/name: ipwarden
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: ipwarden
subjects:
- kind: ServiceAccount
  name: ipwarden
  namespace: ipwarden-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ipwarden-certificates
  namespace: ipwarden-system
  labels:
    app.kubernetes.io/name: ipwarden
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: ipwarden-certificates
subjects:
- kind: ServiceAccount
  name: ipwarden
  namespace: ipwarden-system
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ipwarden
  namespace: ipwarden-system
  labels:
    app.kubernetes.io/name: ipwarden
data:
  config.yaml: |
    mode: enforce
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: ipwarden
  labels:
    app.kubernetes.io/name: ipwarden
webhooks:
- name: finalizer.ipwarden.internal
  admissionReviewVersions:
  - v1
  clientConfig:
    url: https://127.0.0.1:9443/mutate
  failurePolicy: Ignore
  sideEffects: None
  timeoutSeconds: 5
  rules:
  - apiGroups:
    - networking.k8s.io
    apiVersions:
    - '*'
    resources:
    - servicecidrs
    operations:
    - CREATE
    - UPDATE
    scope: Cluster
  matchConditions:
  - name: not-the-api-server
    expression: request.userInfo.username != 'system:apiserver'
  - name: relevant
    expression: '!(has(object.metadata.finalizers) && ''networking.k8s.io/service-cidr-finalizer'' in object.metadata.finalizers)
      && (request.operation == ''CREATE'' || !has(oldObject.metadata.deletionTimestamp))'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: ipwarden
  labels:
    app.kubernetes.io/name: ipwarden
webhooks:
- name: deletions.ipwarden.internal
  admissionReviewVersions:
  - v1
  clientConfig:
    url: https://127.0.0.1:9443/validate
  failurePolicy: Fail
  sideEffects: None
  timeoutSeconds: 25
  rules:
  - apiGroups:
    - networking.k8s.io
    apiVersions:
    - '*'
    resources:
    - servicecidrs
    operations:
    - UPDATE
    - DELETE
    scope: Cluster
  matchConditions:
  - name: not-the-api-server
    expression: request.userInfo.username != 'system:apiserver'
  - name: relevant
    expression: '((request.operation == ''DELETE'' && !has(oldObject.metadata.deletionTimestamp)) || (request.operation
      == ''UPDATE'' && has(oldObject.metadata.finalizers) && oldObject.metadata.finalizers.exists(f, !has(object.metadata.finalizers)
      || !(f in object.metadata.finalizers)))) && ![object, oldObject].exists(o, o != null && (has(o.metadata.annotations)
      && ''ipwarden.internal/allow-orphans'' in o.metadata.annotations ? o.metadata.annotations[''ipwarden.internal/allow-orphans'']
      : '''') != '''')'
- name: ranges.ipwarden.internal
  admissionReviewVersions:
  - v1
  clientConfig:
    url: https://127.0.0.1:9443/validate
  failurePolicy: Ignore
  sideEffects: None
  timeoutSeconds: 5
  rules:
  - apiGroups:
    - networking.k8s.io
    apiVersions:
    - '*'
    resources:
    - servicecidrs
    operations:
    - CREATE
    - UPDATE
    - DELETE
    scope: Cluster
  matchConditions:
  - name: not-the-api-server
    expression: request.userInfo.username != 'system:apiserver'
  - name: relevant
    expression: '((request.operation == ''DELETE'' && !has(oldObject.metadata.deletionTimestamp)) || (request.operation
      == ''UPDATE'' && has(oldObject.metadata.finalizers) && oldObject.metadata.finalizers.exists(f, !has(object.metadata.finalizers)
      || !(f in object.metadata.finalizers)))) ? [object, oldObject].exists(o, o != null && (has(o.metadata.annotations)
      && ''ipwarden.internal/allow-orphans'' in o.metadata.annotations ? o.metadata.annotations[''ipwarden.internal/allow-orphans'']
      : '''') != '''') : (request.operation == ''CREATE'' || (request.operation == ''UPDATE'' && (!has(object.spec)
      || !has(oldObject.spec) || object.spec != oldObject.spec)))'
- name: addresses.ipwarden.internal
  admissionReviewVersions:
  - v1
  clientConfig:
    url: https://127.0.0.1:9443/validate
  failurePolicy: Fail
  sideEffects: None
  timeoutSeconds: 5
  rules:
  - apiGroups:
    - networking.k8s.io
    apiVersions:
    - '*'
    resources:
    - ipaddresses
    operations:
    - UPDATE
    - DELETE
    scope: Cluster
  matchConditions:
  - name: not-the-api-server
    expression: request.userInfo.username != 'system:apiserver'
  - name: relevant
    expression: '(has(oldObject.metadata.labels) && ''ipaddress.kubernetes.io/managed-by'' in oldObject.metadata.labels
      ? oldObject.metadata.labels[''ipaddress.kubernetes.io/managed-by''] : '''') == ''ipallocator.k8s.io'' && (request.operation
      == ''DELETE'' || (has(object.metadata.labels) && ''ipaddress.kubernetes.io/managed-by'' in object.metadata.labels
      ? object.metadata.labels[''ipaddress.kubernetes.io/managed-by''] : '''') != ''ipallocator.k8s.io'')'
- name: externalnodes.ipwarden.internal
  admissionReviewVersions:
  - v1
  clientConfig:
    url: https://127.0.0.1:9443/validate
  failurePolicy: Fail
  sideEffects: None
  timeoutSeconds: 5
  rules:
  - apiGroups:
    - crd.antrea.io
    apiVersions:
    - '*'
    resources:
    - externalnodes
    operations:
    - CREATE
    - UPDATE
    scope: Namespaced
  matchConditions:
  - name: not-the-api-server
    expression: request.userInfo.username != 'system:apiserver'
  - name: relevant
    expression: request.operation == 'CREATE' || (request.operation == 'UPDATE' && (!has(object.spec) || !has(oldObject.spec)
      || object.spec != oldObject.spec))
