"""Describe what could not be read, and work out whether it could affect an address.

The *fingerprint* of some unread text is the part of it that could affect an address, and is empty if no part could. If
a fingerprint differs between the revisions, the change is reported as `not-judged`. Otherwise the unread text gives no
cause for alarm.
"""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from webhook.model import net
from webhook.model.providers import LOAD_BALANCER_ANNOTATIONS, PROVIDERS
from webhook.repository import announcing

Fingerprint = tuple[str, ...]
Cause = Literal[
    "remote-chart",
    "elsewhere",  # in another repository, or behind a URL
    "unsupported",  # a plugin, Jsonnet, a template, or values that nothing names
    "not-understood",  # a document of an unknown kind, with a pool or a pin that is encrypted or needs a variable
    "unread",  # text that may hide a pool or a pin. The scan of changed lines reports a change to it
    "not-expanded",  # an ApplicationSet
    "generators",  # the generators and template of such an ApplicationSet, which decide what folders are applied
    "failed",  # rendering failed because a tool, a value or the network was not available
    "broken",  # rendering failed because of a mistake in the source itself
    "invalid",  # a document that may be of a judged kind is not valid YAML
    "damaged-range",  # a document that is no ServiceCIDR, and may have been meant as one
    "absent",  # a path does not exist in the base
]

_POOL = "pool "  # the prefix of the parts of a fingerprint that may belong to a pool
_POOL_KINDS = [kind.name for provider in PROVIDERS for kind in provider.kinds if kind.custom and "Pool" in kind.name]
# Text has no pin, pool or node port unless, in lower case, it contains one of these words.
WORDS = (
    *("loadbalancerip", "clusterip", "externalips", "cni.cncf.io", "pool", "-global", "nodeport"),
    *map(str.lower, LOAD_BALANCER_ANNOTATIONS),
)

_ADDRESS_KINDS = ("servicecidr", "ipaddress", "externalnode")
_ADDRESS_KIND = re.compile(rf"(?i)kind\W{{1,6}}(?:{'|'.join(_ADDRESS_KINDS)})\b")
_POOL_KIND = re.compile(rf"kind\W{{1,6}}(?:{'|'.join(_POOL_KINDS)})\b")
_POOL_KEY = re.compile(r"(?i)(?:ip|address|lb|cluster|balancer)[-_]?pool.*(?:\n.*){0,6}|(?:cidr|range)-global.*")
# This matches an annotation that picks a pool by its name, such as `metallb.io/address-pool: main`. It defines none.
_POOL_CHOICE = re.compile(r"""\.\w{1,20}(?:/|~1)[\w-]{0,20}pool\b(?!["']?[ \t]*[:=].{0,200}[0-9][.:][0-9:])""")
_NETWORK_KEY = re.compile(
    r"(?i)(?:pod|service|svc|cluster)s?[-_]?(?:subnet|cidr|net|network|addresses|dns)s?(?:_v?[46])?\b"
)
_COMMENT = re.compile(r"(?m)(?:^|[ \t])#.*")
_VERSION_KEY = re.compile(r"""(?i)((?:image|tag|version)["']?[ \t]{0,9}[:=][ \t]{0,9}["']?)([\w./:@+-]{1,400})""")
_VERSION = re.compile(r"[0-9]\.[0-9]|sha256:")
_ADDRESS = r"[0-9a-f]{0,4}[.:][0-9a-f.:]+"
_LITERAL = re.compile(r"(?i)(?<![\w.:])((?:[0-9]{1,3}\.){3}[0-9]{1,3}|[0-9a-f]{0,4}(?::[0-9a-f]{0,4}){2,7})(/[0-9]+)?")
_VARIABLE = re.compile(r"\$\{\w+")
# This matches a clusterIP, as a key or in a `--set`. The group is its value, if that is an address or a variable.
_CLUSTER_IP = re.compile(
    rf"""(?ix) /spec/clusterip | clusterips?\b(?:\[[01]\])?["']?\s{{0,80}}[:=] (?:[\s\[\-"'{{]|&\w+){{0,200}}?
    (?: ({_ADDRESS}(?:[\s,\-"']{{1,80}}{_ADDRESS})? | [$%<@_][^\s"',]{{0,200}} | ENC\[[^\]]*) | \{{\{{ | \* )"""
)
_PIN_KEYS = "|".join(["loadBalancerIP", *map(re.escape, LOAD_BALANCER_ANNOTATIONS)])
# This matches a load balancer's pin. The group is the rest of the line, or the `value` of a patch or a parameter.
_PIN = re.compile(
    rf"""(?i)(?:{_PIN_KEYS}|/loadBalancerIP)(?![\w.-]*(?:shar|pool))[\w.-]*["']?(,?\s*"?value"?:.*|\s*[:=].*)"""
)
_COMPUTED = re.compile(r"\{\{|\*\w|ENC\[|[:=]\s*[A-Za-z_$]")
_TEMPLATE = re.compile(r"\{\{.*\}\}|<path:[^>]*>")
# The groups are the pieces of an address on either side of a variable or a template, as in `${LAN}.20`.
_PIECES = re.compile(
    r"(?i)((?<![\w.:])[0-9a-f][0-9a-f.:]{0,40})?(?:\$\{[^{}]*\}|\{\{[^{}]*\}\}|<path:[^<>]*>)([0-9a-f.:/-]{0,90})"
)
_ENCRYPTED = re.compile(r"ENC\[[^\]]*")
_SIGNS_OF_A_RANGE = [
    re.compile(sign) for sign in (r"(?i)servicecidr\b", r"networking\.k8s\.io", r"\bcidrs\b", r"(?m)^spec:\s+cidrs:")
]


class Gap(Struct, frozen=True):
    """A gap is a part of the repository that was not rendered or not understood."""

    cause: Cause
    why: str  # the message for the user. It includes the remedy, unless `--render` is the only one
    fingerprint: Fingerprint = ()
    partial: bool = False  # all the objects in the source's local files were read, and only something else is missing
    file: str = ""  # empty if the gap covers its whole source
    line: int = 1
    needs_render: bool = False

    @property
    def has_pools(self) -> bool:
        return any(part.startswith(_POOL) for part in self.fingerprint)

    @property
    def may_have_pools(self) -> bool:
        is_another_repository = self.cause == "elsewhere" and not self.partial
        return is_another_repository or self.has_pools


def mentions(text: str, words: Iterable[str]) -> bool:
    lowered = text.lower()
    return any(word in lowered for word in words)


def without_comments(text: str) -> str:
    return _COMMENT.sub("", text) if "#" in text else text


def without_versions(text: str) -> str:
    """Remove image tags and versions from text. They change daily, and one with four parts looks like an address."""
    return _VERSION_KEY.sub(lambda match: match[1] if _VERSION.search(match[2]) else match[0], text)


def addresses_in(text: str) -> list[str]:
    """Return the addresses and CIDRs in some text, except for loopback and the like, which every machine has."""
    literals = ((net.parse_ip(ip), ip + length) for ip, length in _LITERAL.findall(text))
    return [text for ip, text in literals if ip and text not in ("127.0.0.1", "::", "::1", "::/0")]


def _pieces_in(texts: Iterable[str]) -> list[str]:
    """Return what is written out of each address that a variable or a template completes, such as `*.20`."""
    pieces = (f"{before}*{after}" for text in texts for before, after in _PIECES.findall(text))
    return [piece for piece in pieces if re.search(r"[0-9]|:[a-fA-F]", piece)]


def pools_in(texts: Iterable[str]) -> Fingerprint:
    """Return the part of a fingerprint that may describe pools.

    If the texts name a pool's kind, that is every address, variable and encrypted value in them. Otherwise it is the
    addresses that closely follow a key such as `addressPool`. The pieces of a computed address count as an address.
    """
    texts = [without_versions(without_comments(text)) for text in texts]
    kinds = [kind for text in texts for kind in _POOL_KIND.findall(text)]
    near = texts if kinds else [match for text in texts for match in _POOL_KEY.findall(_POOL_CHOICE.sub("", text))]
    parts = (part for text in near for part in (*addresses_in(text), *(_VARIABLE.findall(text) if kinds else ())))
    encrypted = [match for text in near for match in _ENCRYPTED.findall(text)] if kinds else []
    return tuple(_POOL + part for part in (*kinds, *parts, *encrypted, *_pieces_in(near)))


def names_a_pool_kind(text: str) -> bool:
    return bool(_POOL_KIND.search(text))


def names_a_network(text: str) -> bool:
    """Return whether text has a word for a pod or Service range, as an installer's file does."""
    return bool(_NETWORK_KEY.search(without_comments(text)))


def _pins_in(texts: tuple[str, ...]) -> Iterator[str]:
    """Yield the part of a fingerprint that describes load balancers' pins.

    If a pin is computed, any address in the text may be its value, so all are yielded.
    """
    values = [value for text in texts for value in _PIN.findall(text)]
    yield from (part for value in values for part in (*addresses_in(value), *re.findall(r"\$\{.*\}|ENC\[.*", value)))
    yield from _pieces_in(value for value in values if "${" in value)
    if any(_COMPUTED.search(value) and not re.search(r"\$\{|true|false|null", value) for value in values):
        yield from (f"may be {address}" for text in texts for address in addresses_in(text))


def computed_pins(text: str) -> Fingerprint:
    """Return the templates that stand for load balancers' pins, other than variables and encrypted values."""
    templates = (_TEMPLATE.search(value) for value in _PIN.findall(without_comments(text)))
    return tuple("".join([template[0], *_pieces_in([template.string])]) for template in templates if template)


def fingerprint_of(texts: Iterable[str]) -> Fingerprint:
    """Return the parts of some unread texts that could affect an address.

    These are usually the pins and pools. If the texts define a ServiceCIDR, an IPAddress or an ExternalNode, or compute
    or patch a ClusterIP, any part may matter, so the whole texts are returned.
    """
    texts = tuple(texts)
    # Most texts stop here, before the slow patterns.
    if not any(mentions(text, (*WORDS, *_ADDRESS_KINDS, *announcing.WORDS)) for text in texts):
        return ()
    texts = tuple(without_versions(without_comments(text)) for text in texts)
    cluster_ips = [pin for text in texts for pin in _CLUSTER_IP.findall(text)]
    if "" in cluster_ips or has_address_kind(texts):
        return texts + pools_in(texts)
    return (*cluster_ips, *_pins_in(texts), *pools_in(texts), *announcing.announcements_in(texts))


def may_hold_addresses(texts: list[str]) -> bool:
    """Return whether the texts have a pin, a pool or a range, or a pin's key whose value may be filled in later."""
    return bool(fingerprint_of(texts)) or any(_PIN.search(without_comments(text)) for text in texts)


def beyond_literal_pins(fingerprint: Fingerprint) -> Fingerprint:
    """Remove the literal pins from the fingerprint of a chart's values, because those pins are judged directly."""
    return tuple(part for part in fingerprint if not re.fullmatch(f"(?i){_ADDRESS}", part))


def has_address_kind(texts: Iterable[str]) -> bool:
    return any(map(_ADDRESS_KIND.search, texts))


def searchable(value: object) -> str:
    """Turn parsed YAML back into text for searching. YAML inside its strings appears as it was written."""
    return json.dumps(value, sort_keys=True, indent=0).replace("\\n", "\n").replace('\\"', '"')


def resembles_range(text: str, kind: str | None) -> bool:
    """Return whether a document that is not a ServiceCIDR may be a damaged one, and does not merely name one."""
    near = not kind or "CID" in kind or "erv" in kind or "apiVersion: networking.k8s.io" in text[:200]
    return near and sum(bool(sign.search(text)) for sign in _SIGNS_OF_A_RANGE) >= 2
