# As lenient as Cilium's: a slice may be empty, oversized, or without a namespace.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ciliumendpointslices.cilium.io}
spec:
  group: cilium.io
  scope: Cluster
  names: {kind: CiliumEndpointSlice, plural: ciliumendpointslices}
  versions:
    - name: v2alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required: [endpoints]
          properties:
            namespace: {type: string}
            endpoints: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
