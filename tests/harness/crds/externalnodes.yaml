# As lenient as Antrea's: an interface need not have ips, and IPv4 may have leading zeros.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: externalnodes.crd.antrea.io}
spec:
  group: crd.antrea.io
  scope: Namespaced
  names: {kind: ExternalNode, plural: externalnodes}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [interfaces]
              properties:
                interfaces:
                  type: array
                  minItems: 1
                  maxItems: 1
                  items:
                    type: object
                    properties:
                      name: {type: string}
                      ips: {type: array, minItems: 1, items: {type: string, oneOf: [format: ipv4, format: ipv6]}}
