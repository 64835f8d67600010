"""Rules over claims: where a range may lie, given all else that has addresses."""

from webhook.addressplan import claims, ranges
from webhook.engine.feature import Feature, rules_in

FEATURE = Feature(
    rules={"The address plan": rules_in(ranges)},
    claimants=[claims.pod_cidrs, claims.node_addresses],
    configured_claims=claims.reserved,
)
