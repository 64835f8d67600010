"""What could not be read, and whether it could bear on an address.

A *fingerprint* is the part of unread text that could. It is empty if there is none. When it differs between the
revisions the change is `not-judged`; otherwise it is no cause for alarm.
"""

import json
import re
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

Fingerprint = tuple[str, ...]
Cause = Literal[
    "remote-chart",
    "elsewhere",  # in another repository, or behind a URL
    "unsupported",  # a plugin, Jsonnet, or values that nothing names
    "not-expanded",  # an ApplicationSet
    "generators",  # of one. They decide which folders are applied
    "failed",  # for want of a tool, a value or the network
    "broken",  # by its own fault
    "invalid",  # text that may be of a judged kind is not YAML
    "damaged-range",  # a document that is no ServiceCIDR, and may have been meant as one
    "absent",  # from the base
]


class Unread(Struct, frozen=True):
    """Something that was not rendered or understood."""

    cause: Cause
    why: str  # with the way out
    fingerprint: Fingerprint = ()
    partial: bool = False  # the objects in its source's local files are all there
    file: str = ""  # if it is not its whole source
    line: int = 1


_ADDRESS_KIND = re.compile(r"(?i)kind\W{1,6}(?:servicecidr|ipaddress|externalnode)\b")
_COMMENT = re.compile(r"(?m)(?:^|[ \t])#.*")
_ADDRESS = r"[0-9a-f]{0,4}[.:][0-9a-f.:]+"
# A clusterIP, as a key or a `--set`. The group is its value, if that is an address or a variable.
_PIN = re.compile(
    rf"""(?ix) /spec/clusterip | clusterips?\b(?:\[[01]\])?["']?\s{{0,80}}[:=] (?:[\s\[\-"'{{]|&\w+){{0,200}}?
    (?: ({_ADDRESS}(?:[\s,\-"']{{1,80}}{_ADDRESS})? | [$%<@_][^\s"',]{{0,200}} | ENC\[[^\]]*) | \{{\{{ | \* )"""
)
_SIGNS_OF_A_RANGE = [
    re.compile(sign) for sign in (r"(?i)servicecidr\b", r"networking\.k8s\.io", r"\bcidrs\b", r"(?m)^spec:\s+cidrs:")
]


def fingerprint_of(texts: Iterable[str]) -> Fingerprint:
    """The pinned addresses; or all the text, if it defines an address kind, or computes or patches a pin."""
    texts = tuple(_COMMENT.sub("", text) for text in texts)
    pins = [pin for text in texts for pin in _PIN.findall(text)]
    return texts if "" in pins or has_address_kind(texts) else tuple(pins)


def beyond_literal_pins(fingerprint: Fingerprint) -> Fingerprint:
    return tuple(part for part in fingerprint if not re.fullmatch(f"(?i){_ADDRESS}", part))


def has_address_kind(texts: Iterable[str]) -> bool:
    return any(map(_ADDRESS_KIND.search, texts))


def searchable(value: object) -> str:
    """Parsed YAML as text again, with any YAML inside its strings as it was written."""
    return json.dumps(value, sort_keys=True, indent=0).replace("\\n", "\n").replace('\\"', '"')


def resembles_range(text: str, kind: str | None) -> bool:
    """Whether a document that is no ServiceCIDR may be one that was damaged, and not just an object that names one."""
    near = not kind or "CID" in kind or "erv" in kind or "apiVersion: networking.k8s.io" in text[:200]
    return near and sum(bool(sign.search(text)) for sign in _SIGNS_OF_A_RANGE) >= 2
