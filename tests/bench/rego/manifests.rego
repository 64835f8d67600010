# For conftest: only the rules that need no other object, so it has less to do than `ipwarden check`.
package main

unusable := ["127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4"]

deny contains input.metadata.name if {
	input.kind == "ServiceCIDR"
	some cidr in input.spec.cidrs
	not net.cidr_is_valid(cidr)
}

deny contains input.metadata.name if {
	input.kind == "ServiceCIDR"
	count(net.cidr_contains_matches(unusable, input.spec.cidrs)) > 0
}

deny contains input.metadata.name if {
	input.kind == "ExternalNode"
	not input.spec.interfaces[0].ips[0]
}

deny contains input.metadata.name if {
	input.kind == "ExternalNode"
	some ip in input.spec.interfaces[0].ips
	not net.cidr_is_valid(concat("/", [ip, "32"]))
}
