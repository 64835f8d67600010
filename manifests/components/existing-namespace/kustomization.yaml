# Leaves the Namespace out, so that one which others use is neither labelled nor deleted.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      $patch: delete
      apiVersion: v1
      kind: Namespace
      metadata: {name: ipwarden-system}
