# ipwarden's rules for OPA. It gets the cluster as data, with ExternalNodes already indexed in every way that
# a rule looks them up, which is more than Gatekeeper's replication gives.
package admission

reply(response) := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": object.union({"uid": input.request.uid}, response),
}

verdict(faults) := reply({"allowed": true}) if count(faults) == 0

verdict(faults) := reply({"allowed": false, "status": {"code": 403, "message": concat("\n", faults)}}) if count(faults) > 0

# The finalizer.

finalizer := "networking.k8s.io/service-cidr-finalizer"

finalizers := object.get(input.request.object.metadata, "finalizers", [])

mutate := reply({"allowed": true}) if {
	finalizer in finalizers
} else := reply({"allowed": true, "patchType": "JSONPatch", "patch": base64.encode(json.marshal([{
	"op": "add",
	"path": "/metadata/finalizers",
	"value": array.concat(finalizers, [finalizer]),
}]))})

# Deleting a range. Neither form minds network and broadcast addresses, which would only cost OPA more.

doomed := input.request.oldObject

covers contains cidr if {
	some name, range in data.ranges
	name != doomed.metadata.name
	not range.metadata.deletionTimestamp
	some cidr in range.spec.cidrs
}

exposed contains cidr if {
	some cidr in doomed.spec.cidrs
	not covered(cidr)
}

covered(inner) if {
	some cidr in covers
	net.cidr_contains(cidr, inner)
}

orphaning(ips) := {sprintf("[orphaned-addresses] %d addresses, such as %s", [count(ips), min(ips)]) | count(ips) > 0}

# As such a policy is usually written: a loop over the addresses.
deletion_loop := verdict(orphaning({ip |
	some cidr in exposed
	some ip, address in data.addresses
	net.cidr_contains(cidr, ip)
	address.metadata.labels["ipaddress.kubernetes.io/managed-by"] == "ipallocator.k8s.io"
	not covered(ip)
}))

# The fastest form found: the scan runs inside one built-in, over a list that is prepared for it.
deletion := verdict(orphaning({ip |
	some cidr in exposed
	some match in net.cidr_contains_matches(cidr, data.ips)
	ip := data.ips[match[1]]
	not covered(ip)
}))

# Creating an ExternalNode.

node := input.request.object

ips := node.spec.interfaces[0].ips

entity := concat("-", [node.metadata.name, substring(crypto.sha1(node.spec.interfaces[0].name), 0, 5)]) if {
	node.spec.interfaces[0].name != ""
} else := node.metadata.name

unusable := [
	"0.0.0.0/32", "127.0.0.0/8", "224.0.0.0/4", "255.255.255.255/32",
	"::/128", "::1/128", "ff00::/8",
]

faults contains "[externalnode-interface-count]" if count(node.spec.interfaces) != 1

faults contains "[externalnode-no-address]" if not ips[0]

faults contains "[externalnode-malformed-address]" if {
	some ip in ips
	not net.cidr_is_valid(concat("/", [ip, "32"]))
}

faults contains "[externalnode-unusable-address]" if count(net.cidr_contains_matches(unusable, ips)) > 0

faults contains "[externalnode-entity-name-length]" if count(entity) > 253

faults contains "[externalnode-entity-clash]" if data.by_entity[node.metadata.namespace][entity] != node.metadata.name

faults contains "[externalnode-name-taken]" if data.by_name[node.metadata.name] != node.metadata.namespace

faults contains "[externalnode-node-name]" if data.nodes[node.metadata.name]

faults contains "[externalnode-in-range]" if count(net.cidr_contains_matches(data.cidrs, ips)) > 0

warnings contains "[externalnode-repeated-address]" if count({ip | some ip in ips}) < count(ips)

warnings contains "[externalnode-link-local-address]" if {
	count(net.cidr_contains_matches(["169.254.0.0/16", "fe80::/10"], ips)) > 0
}

warnings contains "[externalnode-shared-address]" if data.by_address[ips[_]]

externalnode := reply({"allowed": count(faults) == 0, "warnings": warnings, "status": {"message": concat("\n", faults)}})
