apiVersion: v1
kind: Service
metadata:
  name: cache
  namespace: shop
spec:
  clusterIP: 10.96.0.10
  ports:
    - port: 6379
---
apiVersion: crd.antrea.io/v1alpha1
kind: ExternalNode
metadata:
  name: db1
  namespace: vms
spec:
  interfaces:
    - name: ens192
      ips:
        - 192.168.010.5
