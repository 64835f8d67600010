"""Free ranges that pass every rule."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from webhook.model import net
from webhook.model.antrea import ExternalNode
from webhook.model.config import Config
from webhook.model.core import Node
from webhook.model.meta import Change
from webhook.model.networking import DEFAULT_RANGE, ServiceCIDR
from webhook.policy.commands import new_range
from webhook.policy.engine import Policy
from webhook.policy.finding import Finding
from webhook.policy.rule import Context
from webhook.state.clock import Clock
from webhook.state.coverage import unheld
from webhook.state.state import State

KINDS = (ServiceCIDR, Node, ExternalNode)
# The nodes of tomorrow get their addresses and pod CIDRs from beside those of today.
_MARGIN = {"IPv4": 16, "IPv6": 48}
_MOST_REFUSALS = 1000


@dataclass
class Suggestions:
    prefixes: list[net.Prefix] = field(default_factory=list)
    unchecked: set[str] = field(default_factory=set)  # rules that lacked state
    refusal: Finding | None = None  # of the last candidate that failed


def _occupied(state: State, config: Config, family: net.Family, margin: bool) -> list[net.Span]:
    hosts = [ip for node in state.store(Node) for ip in node.ips]
    hosts += [ip for node in state.store(ExternalNode) for _, _, ip in node.ips if ip is not None]
    growing = [*map(net.Prefix.around, hosts), *(p for node in state.store(Node) for p in node.pod_prefixes)]
    if margin:
        growing = [net.Prefix.around(p.first, min(p.length, _MARGIN[p.family])) for p in growing]
    fixed = [p for range_ in state.store(ServiceCIDR) for p in range_.prefixes]
    fixed += [net.cidr(network.cidr) for network in config.reserved]
    fixed += [prefix for prefix, _ in config.mesh.cidr_networks]
    fixed += [net.Prefix.around(address.value or 0) for address in unheld(state, net.FAMILIES[family])]
    return [prefix.span for prefix in growing + fixed]


def _candidates(state: State, config: Config, family: net.Family, length: int) -> Iterator[net.Prefix]:
    """Those after the default range come first, so that Services stay together."""
    networks = [net.cidr(text) for text in config.allowed] or net.PRIVATE
    default = state.store(ServiceCIDR).get(DEFAULT_RANGE)
    start = next((p.first for p in (default.prefixes if default else ()) if p.family == family), 0)
    seen = set()
    for margin, public in ((True, net.PUBLIC), (False, net.PUBLIC), (False, [])):
        occupied = _occupied(state, config, family, margin) + public
        spans = net.merged(network.span for network in networks if network.family == family)
        gaps = [gap for span in spans for gap in net.subtract(span, occupied)]
        for gap in sorted(gaps, key=lambda gap: (gap.first < start, gap.first)):
            size = 1 << net.bits(gap.first) - length
            for first in range(-(-gap.first // size) * size, gap.last - size + 2, size):
                if first not in seen:
                    seen.add(first)
                    yield net.Prefix(first, length)


def suggest(state: State, config: Config, family: net.Family, length: int, count: int) -> Suggestions:
    policy, ctx = Policy(config, "check"), Context(state, Clock(0), config, "check")
    found = Suggestions()
    for prefix in islice(_candidates(state, config, family, length), count + _MOST_REFUSALS):
        findings = policy.evaluate(Change(None, new_range("services", [prefix], state)), ctx).findings
        found.unchecked.update(finding.rule for finding in findings if finding.level == "unchecked")
        if refusal := next((finding for finding in findings if finding.level != "unchecked"), None):
            found.refusal = refusal
            continue
        found.prefixes.append(prefix)
        if len(found.prefixes) == count:
            break
    return found
