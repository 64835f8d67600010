apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ipwarden.yaml # what `ipwarden manifests` prints; `make generate` rewrites it
