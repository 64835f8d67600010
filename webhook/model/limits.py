"""What one object may cost `serve`. Whoever can write a Service chooses how long its lists and annotations are."""

import msgspec
from msgspec.structs import astuple

from webhook.model.kinds import KINDS
from webhook.model.meta import Object, T
from webhook.model.service import ExposedService, Service

_BYTES_FOR_A_VALUE = 64


def _excess(kept: Object) -> str:
    """Commas part the values of JSON, and the addresses in an annotation. So no list can be overlooked."""
    most = KINDS[type(kept)].most_values
    if not most:
        return ""
    # A manifest or a snapshot has no uid or version, and must come to the same sum.
    text = msgspec.json.encode(kept.with_meta(uid="", resource_version="", creation_timestamp=None))
    if (values := text.count(b",") + 1) > most:
        return f"it has {values:,} addresses and other values, and the limit is {most:,}"
    if len(text) > most * _BYTES_FOR_A_VALUE:
        return f"what is read of it takes {len(text):,} bytes, and the limit is {most * _BYTES_FOR_A_VALUE:,}"
    return ""


def excess(obj: Object) -> str:
    """Why `serve` would not keep it; empty for nearly every object."""
    if isinstance(obj, Service):
        return _excess(ExposedService(*astuple(obj)).trimmed()) if obj.is_exposed else ""
    return _excess(obj.trimmed()) if KINDS[type(obj)].most_values else ""


def for_cache(obj: T) -> T:
    """Trimmed; and if it is still over its limit, only which object it is."""
    kept = obj.trimmed()
    if why := _excess(kept):
        bare = kept.with_meta(labels={}, annotations={}, finalizers=(), owner_references=())
        return bare.as_unreadable(kept.unreadable or why)
    return kept
