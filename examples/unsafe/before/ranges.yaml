apiVersion: networking.k8s.io/v1
kind: ServiceCIDR
metadata:
  name: shop
spec:
  cidrs:
    - 10.12.0.0/24
