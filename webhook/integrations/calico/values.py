"""The values of the chart tigera-operator, which become an Installation."""

from collections.abc import Iterator

from webhook.engine.claim import Claim, Fact
from webhook.engine.declarer import Chart
from webhook.engine.settings import Said, Settings, in_blocks, network

_POOL = network("pods", "Calico's pod pool", "calico")


def _read(values: Settings) -> Iterator[Said]:
    """With no pool listed, the operator's choice depends on the cluster and on the pools that exist."""
    installation = values.at("installation")
    if not installation.is_on("enabled", True) or installation.text("cni.type", "Calico") != "Calico":
        return
    for pool in installation.each("calicoNetwork.ipPools"):
        if "LoadBalancer" not in (use.text("") for use in pool.each("allowedUses")):
            is_used = not pool.is_on("disableNewAllocations") and pool.text("nodeSelector") != "!all()"
            for said in in_blocks(
                pool.ranges("cidr", _POOL), pool.text("blockSize", "26"), pool.text("blockSize", "122")
            ):
                yield said._replace(enabled=is_used) if isinstance(said, Claim) else said
    if (
        installation.text("cni.ipam.type", "Calico") == "Calico"
        and installation.get("calicoNetwork.ipPools") is not None
    ):
        yield from (Fact("plugin", "calico"), Fact("own-ipam"))


CHARTS = [Chart(name, _read, "installation.calicoNetwork") for name in ("tigera-operator", "rke2-calico")]
