"""Pods that are seen to use a Service's old address."""

import json
import re
from collections.abc import Sequence

from webhook.move.bodies import FIELD_MANAGER, Json

# The parts of a container in which a variable or an address can be seen.
_VISIBLE = ("command", "args", "lifecycle", "livenessProbe", "readinessProbe", "startupProbe")


def swap_time(bridge: Json) -> str:
    """When a bridge got the old address, which was the last that `move` wrote to it."""
    meta = bridge["metadata"]
    writes = (entry.get("time", "") for entry in meta.get("managedFields", ()) if entry.get("manager") == FIELD_MANAGER)
    return str(max([meta["creationTimestamp"], *writes]))


def has_ended(pod: Json) -> bool:
    return pod.get("status", {}).get("phase") in ("Succeeded", "Failed")


def is_from_before(pod: Json, when: str) -> bool:
    """The API server writes times so that they compare as text."""
    return bool(pod["metadata"]["creationTimestamp"] <= when)


def uses_cluster_dns(pod: Json) -> bool:
    policy = pod["spec"].get("dnsPolicy", "ClusterFirst")
    return bool(
        policy == "ClusterFirstWithHostNet" or (policy == "ClusterFirst" and not pod["spec"].get("hostNetwork"))
    )


def mention_of(service: str, old: Sequence[str], pod: Json, when: str) -> str:
    """What in a pod of the Service's namespace has the old address; empty if nothing is seen to."""
    spec = pod["spec"]
    containers = [*spec.get("initContainers", ()), *spec.get("containers", ())]
    seen = [
        [each.get(part) for part in _VISIBLE] + [e.get("value") for e in each.get("env", ())] for each in containers
    ]
    patterns = [rf"(?<![\w.]){re.escape(ip)}(?!\w|\.\w)" for ip in old]
    if spec.get("enableServiceLinks", True) and is_from_before(
        pod, when
    ):  # the kubelet sets variables only at the start
        variable = service.upper().replace("-", "_")
        patterns.append(rf"(?<!\w){variable}_(?:SERVICE_HOST|PORT(?:_[0-9]+_[A-Z]+(?:_ADDR)?)?)(?!\w)")
        patterns.append(rf"upstreamsvc\W+{re.escape(service)}(?![\w-])")  # NodeLocal DNSCache reads that variable
    found = re.search("|".join(patterns), json.dumps(seen))
    return re.sub(r"\W*[\"', ]+", " ", found[0]) if found else ""
