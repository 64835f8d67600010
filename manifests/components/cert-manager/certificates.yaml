# A long-lived CA signs the serving certificate, so that a renewal does not change caBundle.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: ipwarden-self-signed, namespace: ipwarden-system}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: ipwarden-ca, namespace: ipwarden-system}
spec:
  isCA: true
  commonName: ipwarden-ca
  duration: 87600h
  secretName: ipwarden-ca
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: ipwarden-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: ipwarden-ca, namespace: ipwarden-system}
spec:
  ca: {secretName: ipwarden-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: ipwarden-serving, namespace: ipwarden-system}
spec:
  dnsNames: [ipwarden.$(IPWARDEN_NAMESPACE).svc]
  secretName: ipwarden-serving
  privateKey: {algorithm: ECDSA}
  issuerRef: {name: ipwarden-ca}
