"""The one mutation: every live range has the finalizer."""

from functools import lru_cache
from typing import Any

import jsonpatch
import msgspec

from webhook.model.decoding import decode_json
from webhook.model.meta import Change
from webhook.model.networking import FINALIZER, ServiceCIDR


class _Finalizers(msgspec.Struct):
    finalizers: Any = msgspec.UNSET


class _Sent(msgspec.Struct):
    """Just the part that changes, as it was sent, so that the diff can touch nothing else."""

    metadata: _Finalizers | msgspec.UnsetType | None = msgspec.UNSET


@lru_cache(maxsize=1)  # nearly every new range has no finalizers, and so the same diff
def _diff(sent: bytes, finalizers: tuple[str, ...]) -> bytes:
    wanted = {"metadata": {"finalizers": [*finalizers, FINALIZER]}}
    return msgspec.json.encode(jsonpatch.make_patch(msgspec.json.decode(sent), wanted).patch)


def finalizer_patch(change: Change[Any], raw: msgspec.Raw) -> bytes:
    range_ = change.new
    # The API server refuses a new finalizer on a terminating object.
    if not isinstance(range_, ServiceCIDR) or range_.guarded or (change.old and change.old.terminating):
        return b""
    return _diff(msgspec.json.encode(decode_json(raw, _Sent)), range_.metadata.finalizers)
