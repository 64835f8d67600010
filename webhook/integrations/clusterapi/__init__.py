"""Cluster API's Cluster, which describes another cluster than the one that it is applied to."""

from collections.abc import Iterator, Sequence
from typing import Any

from webhook.engine.declarer import File, Identity, Installer, documents_in
from webhook.engine.feature import Feature
from webhook.engine.settings import POD_RANGE, SERVICE_RANGE, Said, Settings

_GROUP = "cluster.x-k8s.io/"


def _recognises(_: object, data: Any) -> bool:
    return Settings(data).text("apiVersion").startswith(_GROUP) and data.get("kind") == "Cluster"


def _identify(file: File) -> Identity:
    cluster = documents_in([file], "Cluster")[0]
    return Identity.of(cluster.text("metadata.name"), cluster.text("metadata.namespace"))


def _read(files: Sequence[File]) -> Iterator[Said]:
    """Defaults, DNS and the nodes are its providers' business."""
    network = documents_in(files, "Cluster")[0].at("spec.clusterNetwork")
    yield from (*network.ranges("pods.cidrBlocks", POD_RANGE), *network.ranges("services.cidrBlocks", SERVICE_RANGE))


FEATURE = Feature(installers=[Installer("Cluster API", _recognises, _read, _identify, (_GROUP,), is_remote=True)])
