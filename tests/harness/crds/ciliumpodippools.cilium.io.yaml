apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ciliumpodippools.cilium.io}
spec:
  group: cilium.io
  scope: Cluster
  names: {kind: CiliumPodIPPool, plural: ciliumpodippools}
  versions:
    - name: v2alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
