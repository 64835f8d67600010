"""The one mutation: every live range has the finalizer."""

from typing import Any

import jsonpatch
import msgspec

from webhook.model.decoding import decode_json
from webhook.model.meta import Change
from webhook.model.networking import FINALIZER, ServiceCIDR


def finalizer_patch(change: Change[Any], raw: msgspec.Raw) -> bytes:
    range_ = change.new
    # The API server refuses a new finalizer on a terminating object.
    if not isinstance(range_, ServiceCIDR) or range_.guarded or (change.old and change.old.terminating):
        return b""
    sent: dict[str, Any] = decode_json(raw, dict, shallow=True)
    metadata = (sent.get("metadata") or {}) | {"finalizers": [*range_.metadata.finalizers, FINALIZER]}
    return msgspec.json.encode(jsonpatch.make_patch(sent, sent | {"metadata": metadata}).patch)
