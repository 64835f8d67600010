# As lenient as Cilium's: addresses and ports are not checked.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ciliumendpoints.cilium.io}
spec:
  group: cilium.io
  scope: Namespaced
  names: {kind: CiliumEndpoint, plural: ciliumendpoints}
  versions:
    - name: v2
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
