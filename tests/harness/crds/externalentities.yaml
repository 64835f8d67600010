# As lenient as Antrea's: an endpoint need not have an ip, and a port may be a string.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: externalentities.crd.antrea.io}
spec:
  group: crd.antrea.io
  scope: Namespaced
  names: {kind: ExternalEntity, plural: externalentities}
  versions:
    - name: v1alpha2
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
