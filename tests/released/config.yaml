mode: enforce
rules: {externalnode-shared-address: deny, range-public: "off"}
waivers:
  - {rule: externalnode-name-taken, object: ExternalNode/vms/db1, reason: migration}
reserved:
  - {name: office, cidr: 10.200.0.0/16}
allowed: [10.0.0.0/8, "fd00::/8"]
integrations: [antrea]
controllers: [servicecidr]
