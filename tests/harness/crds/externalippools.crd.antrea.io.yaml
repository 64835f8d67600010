apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: externalippools.crd.antrea.io}
spec:
  group: crd.antrea.io
  scope: Cluster
  names: {kind: ExternalIPPool, plural: externalippools}
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
