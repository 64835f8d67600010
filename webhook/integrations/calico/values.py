"""The values of the chart tigera-operator, which become an Installation."""

import re
from collections.abc import Iterator
from functools import partial

from webhook.engine.claim import Claim, Fact, Origin, Problem
from webhook.engine.declarer import Chart
from webhook.engine.settings import Settings, Statement, in_blocks, network
from webhook.integrations.calico import validation
from webhook.integrations.calico.announcements import bgp_switch_in
from webhook.model.providers.calico import Installation, PoolSpec

_POOL = network("pods", "Calico's pod pool", "calico")
_BALANCER_POOL = network("load-balancers", "the load-balancer pool", "calico")._replace(role="pool")


def _pool(pool: Settings) -> Iterator[Statement]:
    uses, block_size = tuple(use.text("") for use in pool.entries("allowedUses")), pool.text("blockSize")
    is_used = not pool.is_on("disableNewAllocations") and pool.text("nodeSelector") != "!all()"
    if "LoadBalancer" in uses:
        ranges = pool.ranges("cidr", _BALANCER_POOL._replace(manual=pool.text("assignmentMode") == "Manual"))
    else:
        ranges = in_blocks(pool.ranges("cidr", _POOL), block_size or "26", block_size or "122")
    yield from (item._replace(enabled=is_used) if isinstance(item, Claim) else item for item in ranges)
    if re.fullmatch("[0-9]{0,9}", block_size):  # otherwise it is a template
        for error in validation.errors(PoolSpec(pool.text("cidr"), int(block_size or 0), uses), pool.path):
            yield Problem(Origin(error.field), f"the operator refuses this pool: {error.message}")


def _read(default_bgp: str, values: Settings) -> Iterator[Statement]:
    """Yield the pools that the values list. If there are none, the operator's choice depends on the cluster."""
    installation = values.at("installation")
    if not installation.is_on("enabled", True) or installation.text("cni.type", "Calico") != "Calico":
        return
    yield from bgp_switch_in(values, default_bgp)
    for pool in installation.entries("calicoNetwork.ipPools"):
        yield from _pool(pool)
    if (
        installation.text("cni.ipam.type", "Calico") == "Calico"
        and installation.get("calicoNetwork.ipPools") is not None
    ):
        yield from (Fact("plugin", "calico"), Fact("own-ipam"))


_DEFAULT_BGP = {"tigera-operator": "", "rke2-calico": "Disabled"}
CHARTS = [
    Chart(name, partial(_read, bgp), "installation.calicoNetwork", Installation) for name, bgp in _DEFAULT_BGP.items()
]
