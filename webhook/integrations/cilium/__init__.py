"""Cilium: its pools, its endpoints, and the slices that are derived from them."""

from webhook.engine.feature import Feature, rules_in
from webhook.integrations.cilium import balancers, endpoints, pools, slices, values

FEATURE = Feature(
    rules={"Cilium endpoints": rules_in(endpoints)},
    controllers=[slices.CONTROLLER],
    derivations=[slices.DERIVATION],
    claimants=[pools.cluster_pool, pools.pod_pools, pools.blocks, balancers.pools],
    charts=values.CHARTS,
    allocators=[balancers.ALLOCATOR],
)
