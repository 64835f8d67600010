"""The commands that findings tell people to run."""

import json

from webhook.model.meta import Object
from webhook.model.networking import ALLOW_ORPHANS, DRAIN, FINALIZER, ServiceCIDR
from webhook.model.text import shell


def kubectl(verb: str, obj: Object, *rest: str) -> str:
    namespace = ("-n", obj.namespace) if obj.namespace else ()
    # No valid name starts with a dash, and one that does must not be read as a flag.
    return shell("kubectl", verb, type(obj).__name__.lower(), obj.name.lstrip("-"), *namespace, *rest)


def drain(range_: ServiceCIDR) -> str:
    return kubectl("annotate", range_, f"{DRAIN}=true")


def break_glass(range_: ServiceCIDR) -> str:
    return kubectl("annotate", range_, f"{ALLOW_ORPHANS}=your reason")


def _patch_metadata(range_: ServiceCIDR, field: str) -> str:
    # A strategic merge patch, which leaves other finalizers alone.
    return kubectl("patch", range_, "-p", json.dumps({"metadata": {field: [FINALIZER]}}, separators=(",", ":")))


def add_finalizer(range_: ServiceCIDR) -> str:
    return _patch_metadata(range_, "finalizers")


def remove_finalizer(range_: ServiceCIDR) -> str:
    return _patch_metadata(range_, "$deleteFromPrimitiveList/finalizers")
