"""Whether the BGPFilters of Calico's peers let the route to an address out."""

from collections.abc import Iterator, Mapping, Sequence

from webhook.engine.announcer import Address, Condition
from webhook.model import net
from webhook.model.calico_announcements import BGPFilter, CalicoBGPPeer, FilterRule
from webhook.model.providers.calico import BGPConfiguration
from webhook.model.text import quoted


def _matches(rule: FilterRule, route: net.Span) -> bool | None:
    if rule.source == "RemotePeers":  # a Service's route starts on the Node itself
        return False
    matches: bool | None = True
    if rule.cidr:
        if (prefix := net.read_cidr(rule.cidr)) is None:
            return None
        is_equal, is_inside = prefix.span == route, prefix.span.contains(route)
        answers = {"Equal": is_equal, "NotEqual": not is_equal, "In": is_inside, "NotIn": not is_inside}
        matches = answers.get(rule.match_operator)
        if rule.prefix_length and not (rule.match_operator == "In" and not is_inside):
            return None
    return None if matches and rule.has_other_criteria else matches


def _obstacle(peer: CalicoBGPPeer, filters: Mapping[str, BGPFilter], route: net.Span) -> str:
    """Say why a peer may not be sent a route. The first rule that matches decides, and without one it is sent."""
    for name in peer.spec.filters:
        if name not in filters:
            return f"{peer.title} has the BGPFilter {quoted(name)}, which is not in sight"
        spec = filters[name].spec
        for rule in spec.export_v4 if net.family_of(route.first) == "IPv4" else spec.export_v6:
            matches = _matches(rule, route)
            if rule.action == "Accept" and matches:
                return ""
            if rule.action != "Accept" and matches is not False:
                verb = "rejects" if matches else "may reject"
                return f"{filters[name].title} {verb} the route {route} for {peer.title}"
    return ""


def _routes_to(possible: Sequence[net.Span], config: BGPConfiguration) -> list[net.Span]:
    """Return the routes that lead to some addresses: the listed ranges, or else one for each address.

    The first and last address stand for a whole span.
    """
    if config.spec.service_load_balancer_aggregation == "Disabled":
        return [net.Span(ip, ip) for span in possible for ip in (span.first, span.last)]
    listed = (span for entry in config.spec.service_load_balancer_ips for span in net.read_spans(entry.cidr))
    return [span for span in listed if any(map(span.overlaps, possible))]


def possible_spans(address: Address) -> list[net.Span]:
    """Return the address if it is known, or else the entries of its pool."""
    if address.ip is not None:
        return [net.Span(address.ip, address.ip)]
    return [entry.span for entry in address.entries if net.family_of(entry.span.first) == address.family]


def conditions(
    config: BGPConfiguration, peers: Sequence[CalicoBGPPeer], filters: Mapping[str, BGPFilter], address: Address
) -> Iterator[Condition]:
    """One peer that is sent the route is enough. The answer is never False, as peers may be set up elsewhere too."""
    for route in _routes_to(possible_spans(address), config):
        obstacles = [_obstacle(peer, filters, route) for peer in peers]
        if obstacles and all(obstacles):
            yield Condition(None, obstacles[0])
