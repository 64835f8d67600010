apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: egresses.crd.antrea.io}
spec:
  group: crd.antrea.io
  scope: Cluster
  names: {kind: Egress, plural: egresses}
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
