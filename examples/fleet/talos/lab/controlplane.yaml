version: v1alpha1
machine:
  type: controlplane
  network:
    interfaces:
      - {interface: eth0, addresses: [192.168.30.11/24]}
cluster:
  clusterName: lab
  network:
    podSubnets: [10.244.0.0/16]
    serviceSubnets: [10.96.0.0/16]
