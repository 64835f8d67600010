"""Reading addresses from an installer's configuration or a chart's values."""

import re
from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

from webhook.engine.claim import NODE_IPAM, Claim, Fact, Origin, Problem, Topic, Use
from webhook.model import net
from webhook.model.shape import child, steps_of, value_at
from webhook.model.templates import UNKNOWN
from webhook.model.text import quoted

Statement = Claim | Fact | Problem
_DELIMITED = re.compile(r"[\[(<#@%][\[({<#@%=] ?\w")  # a template of any other syntax, such as [[ x ]]
_ANYWHERE = net.Span(0, 0)
_ON_EVERY_MACHINE = [prefix.span for prefix in (*net.LOOPBACK, *net.LINK_LOCAL, *net.UNSPECIFIED)]


def network(use: Use, noun: str, product: str = "", topic: Topic = "") -> Claim:
    """Return a pattern for the claim that defines a network. `Settings` fills in the span and the field."""
    return Claim(_ANYWHERE, use, "network", noun, product=product, declared=True, topic=topic)


def copy(use: Use, noun: str, topic: Topic) -> Claim:
    """Return a pattern for a claim that repeats addresses defined elsewhere. `Settings` fills in the span and the
    field.
    """
    return Claim(_ANYWHERE, use, "copy", noun, topic=topic)


POD_RANGE = network("pods", "the pod range", NODE_IPAM)
SERVICE_RANGE = network("services", "the Service range")
KUBELET_DNS = copy("services", "the kubelet's DNS address", "kubelet-dns")
NODE = Claim(_ANYWHERE, "nodes", "assigned", "the node address")
NODE_SUBNET = network("nodes", "the nodes' subnet")
API_ADDRESS = NODE._replace(noun="the API's address", topic="api")
GATEWAY = Claim(_ANYWHERE, "infrastructure", "assigned", "the nodes' gateway", topic="router")
API_ENDPOINT = GATEWAY._replace(noun="the API's endpoint", topic="endpoint")
# Where the endpoint is a host name, this is often the only place that has the address behind it.
API_CERTIFICATE = API_ENDPOINT._replace(noun="the API certificate's address")


class Settings(NamedTuple):
    """Parsed YAML of any shape."""

    data: Any
    is_whole: bool = False  # no unread file adds to it, so a field that it omits has its default
    path: str = ""
    chart_version: str = ""  # of the chart that these are the values of, if that is known

    def get(self, field: str, default: Any = None) -> Any:
        value = value_at(self.data, field) if field else self.data
        return default if value is None else value

    def text(self, field: str, default: str = "") -> str:
        value = self.get(field, default)
        return str(value) if isinstance(value, str | int) else default

    def is_on(self, field: str, default: bool = False) -> bool:
        return str(self.get(field, default)).lower() == "true"

    def at(self, field: str) -> "Settings":
        return self._replace(data=self.get(field), path=self._path(field))

    def entries(self, field: str) -> list["Settings"]:
        """Return the entries of the list at a field, or nothing if it is no list."""
        entries = self.get(field)
        return [self.at(f"{field}[{index}]") for index in range(len(entries))] if isinstance(entries, list) else []

    def flag(self, field: str, name: str) -> str:
        """Return a command-line flag's value from a mapping, a list of `name=value`, or a list of names with values."""
        if isinstance(self.get(field), dict):
            return self.at(field).text(f"[{name}]")
        entries = [item.text("") or f"{item.text('name')}={item.text('value')}" for item in self.entries(field)]
        pairs = (entry.removeprefix("--").partition("=") for entry in entries or [self.text(field)])
        return {key: value for key, _, value in pairs}.get(name, "")

    def _path(self, field: str) -> str:
        return reduce(child, steps_of(field), self.path)

    def _texts(self, field: str) -> list[tuple[Origin, str]]:
        """Return each value with its origin. The field may be a list, a string with commas, or a list of those."""
        entries = self.entries(field) if isinstance(self.get(field), list) else [self.at(field)]
        texts = ((Origin(entry.path), str(entry.data)) for entry in entries if entry.data not in (None, {}))
        parts = ((origin, part.strip()) for origin, text in texts for part in text.split(","))
        return [(origin, part) for origin, part in parts if part]

    def ranges(self, field: str, like: Claim, default: str = "") -> list[Claim | Problem]:
        """Read the CIDRs at a field as claims modelled on `like`, with a problem for each that cannot be read."""
        results: list[Claim | Problem] = []
        texts = self._texts(field)
        is_unknown = any(UNKNOWN.search(text) or _DELIMITED.search(text) for _, text in texts)
        for origin, text in texts:
            if prefix := net.read_cidr(text):
                results.append(like._replace(span=prefix.span, origin=origin))
            elif is_unknown:
                results.append(_unknown(origin, like, text))
            else:
                # A line that is wrongly indented is folded into the value above it, and may have a secret.
                shown = quoted(text) if re.fullmatch(r"[0-9a-fA-F.:/]{1,50}", text) else like.noun
                results.append(Problem(origin, f"{shown} is not a CIDR"))
        if not self.is_whole:
            like = like._replace(role="copy", topic="assumed")
        for span in net.read_spans("" if texts else default):
            results.append(like._replace(span=span, origin=Origin(self._path(field)), evidence="default"))
        return results

    def addresses(self, field: str, like: Claim) -> Iterator[Claim | Problem]:
        """Read the single addresses at a field as claims modelled on `like`, ignoring any prefix length.

        A Node's value that is no address is not reported, since it may be a host name or come from a template's loop.
        """
        for origin, text in self._texts(field):
            ip = net.read_ip(text.partition("/")[0])
            if ip is None:
                if like.use != "nodes" and UNKNOWN.search(text):
                    yield _unknown(origin, like, text)
            elif like.use != "nodes" or not _is_on_every_machine(ip):
                yield like._replace(span=net.Span(ip, ip), origin=origin)

    def hosts(self, field: str, like: Claim, port_field: str = "") -> Iterator[Claim]:
        """Read the addresses in URLs, HOST:PORT pairs or bare hosts. A host that is a name is left out."""
        port = self.text(port_field) if port_field else ""
        separate_port = int(port) if re.fullmatch("[0-9]{1,5}", port) else 0
        for origin, text in self._texts(field):
            if (endpoint := net.read_endpoint(text)) and not _is_on_every_machine(endpoint[0]):
                ip, own_port = endpoint
                yield like._replace(span=net.Span(ip, ip), origin=origin, port=own_port or separate_port)


def _is_on_every_machine(ip: int) -> bool:
    return any(span.first <= ip <= span.last for span in _ON_EVERY_MACHINE)


def _unknown(origin: Origin, like: Claim, text: str) -> Problem:
    return Problem(origin, f"{like.noun} is a template, a variable or encrypted, so it is not judged", text)


def claims_in(items: list[Claim | Problem]) -> list[Claim]:
    return [item for item in items if isinstance(item, Claim)]


def in_blocks(ranges: list[Claim | Problem], ipv4: str, ipv6: str) -> list[Claim | Problem]:
    """Set the block size of each pod range, from the prefix length that a Node gets in each family."""

    def block(span: net.Span) -> int:
        length = ipv4 if net.family_of(span.first) == "IPv4" else ipv6
        return net.size_of(span, int(length)) if length.isdecimal() and len(length) < 4 else 0

    return [item._replace(block=block(item.span)) if isinstance(item, Claim) else item for item in ranges]


def repeated(machines: list[Settings], field: str) -> Iterator[Problem]:
    """Yield a problem for each address that an earlier machine in the list has too."""
    seen = set()
    for address in claims_in([item for machine in machines for item in machine.addresses(field, NODE)]):
        if address.span in seen:
            yield Problem(address.origin, f"another node has {address.span} too")
        seen.add(address.span)
