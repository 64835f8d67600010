"""The guarantee: which range covers which address, when a range may go, the rules that guard that, and the loop."""

from webhook.engine.feature import Feature, rules_in
from webhook.servicecidr import addresses, claims, damage, gates, loop, moving, service_fields, services

FEATURE = Feature(
    rules={
        "Deleting ranges": rules_in(gates),
        "Addresses": rules_in(addresses),
        "Services": rules_in(services) + rules_in(service_fields),
        "Damage already done": rules_in(damage),
        "Moves": rules_in(moving),
    },
    claimants=[claims.ranges, claims.addresses],
    controllers=[loop.CONTROLLER],
)
