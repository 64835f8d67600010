# The README's first example. In `make sandbox` it is refused, since Node worker-1 gives 10.244.0.0/24 to its pods.
apiVersion: networking.k8s.io/v1
kind: ServiceCIDR
metadata:
  name: more-service-ips
spec:
  cidrs: [10.244.0.0/20]
