"""The one mutation: every live range has the finalizer."""

from typing import Any

import jsonpatch
import msgspec

from webhook.model.meta import Change
from webhook.model.networking import FINALIZER, ServiceCIDR


def finalizer_patch(change: Change[Any], raw: msgspec.Raw) -> list[Any]:
    range_ = change.new
    # The API server refuses a new finalizer on a terminating object.
    if not isinstance(range_, ServiceCIDR) or range_.guarded or (change.old and change.old.terminating):
        return []
    # The diff is of just the part that changes, as it was sent, so it can touch nothing else.
    metadata = msgspec.json.decode(raw).get("metadata")
    sent = {} if metadata is None else {"metadata": {k: v for k, v in metadata.items() if k == "finalizers"}}
    wanted = {"metadata": {"finalizers": [*range_.metadata.finalizers, FINALIZER]}}
    return list(jsonpatch.make_patch(sent, wanted).patch)
