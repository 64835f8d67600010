"""The one mutation: every live range has the finalizer."""

from typing import Any

import msgspec

from webhook.model.decoding import decode_json
from webhook.model.meta import Change, Model
from webhook.model.networking import FINALIZER, ServiceCIDR


class _Sent(Model, frozen=True):
    metadata: Model | None = None


def finalizer_patch(change: Change[Any], raw: msgspec.Raw) -> bytes:
    range_ = change.new
    # The API server refuses a new finalizer on a terminating object.
    if not isinstance(range_, ServiceCIDR) or range_.guarded or (change.old and change.old.terminating):
        return b""
    finalizers = [*range_.metadata.finalizers, FINALIZER]
    # A JSON Patch's `add` replaces a list that is there, but needs the object around it.
    if range_.name or decode_json(raw, _Sent).metadata is not None:
        return msgspec.json.encode([{"op": "add", "path": "/metadata/finalizers", "value": finalizers}])
    return msgspec.json.encode([{"op": "add", "path": "/metadata", "value": {"finalizers": finalizers}}])
