"""When Calico announces an address: its default BGPConfiguration lists it, whichever allocator gave it out."""

import json
import re
from collections.abc import Iterator

from webhook.engine.announcement_scope import Scope
from webhook.engine.announcer import OUT_OF_SIGHT, Address, Announcer, Condition, Route, switch_values
from webhook.engine.claim import Fact
from webhook.engine.settings import Settings
from webhook.integrations.calico import filters
from webhook.model import net
from webhook.model.bgp import BGP_PORT, Session, session_of, unless_default
from webhook.model.calico_announcements import BGPFilter, CalicoBGPPeer
from webhook.model.kinds import ANNOUNCING
from webhook.model.meta import Object
from webhook.model.providers.calico import BGPConfiguration, Installation
from webhook.model.selectors import Requirement
from webhook.state.state import State

_BGP_IN_VALUES = "installation.calicoNetwork.bgp"
_DEFAULT_ASN = 64512
_GROUP = re.compile(r"(?<!\w)\(")  # a bracket that does not follow a function's name


def bgp_switch_in(values: Settings, default: str) -> Iterator[Fact]:
    """Record whether a chart's values turn BGP off. `default` is the chart's own value, if it has one."""
    written = values.text(_BGP_IN_VALUES, default if values.is_whole else "")
    if written:
        value = written if values.is_whole or written == "Enabled" else OUT_OF_SIGHT
        yield Fact("announcer-switches", json.dumps({f"calico {_BGP_IN_VALUES}": value}))


def _bgp_switch(state: State) -> Iterator[Condition]:
    """A release's values win over the Installation, which they are about to rewrite."""
    settings: dict[str, Object] = dict(switch_values(state, "calico", _BGP_IN_VALUES))
    if not settings and (installation := state.store(Installation).get("default")):
        settings = {installation.spec.calico_network.bgp: installation}
    for value, source in settings.items():
        if value == "Disabled" and len(settings) == 1:
            yield Condition(False, f"calicoNetwork.bgp is Disabled in {source.title}", source)
        elif value not in ("", "Enabled"):
            yield Condition(None, f"calicoNetwork.bgp may be Disabled by {source.title}", source)


def _listing_conditions(config: BGPConfiguration, listed: net.SpanSet, address: Address) -> Iterator[Condition]:
    field, possible = f"serviceLoadBalancerIPs of {config.title}", filters.possible_spans(address)
    if possible and not any(map(listed.count, possible)):
        yield Condition(False, f"the address is not in {field}")
    elif not possible or any(map(listed.gaps, possible)):
        yield Condition(None, f"the address is not known, and may not be in {field}")


def _scopes(peer: CalicoBGPPeer) -> Iterator[Scope]:
    """Calico's selectors are not evaluated. Each clause stands for a label that a Node must have."""
    selector = f"node={peer.spec.node}" if peer.spec.node else "".join(peer.spec.node_selector.split())
    selector = selector.replace('"', "'")
    alternatives = [[selector]] if _GROUP.search(selector) else [part.split("&&") for part in selector.split("||")]
    for clauses in alternatives:
        yield Scope(peer, tuple(Requirement(clause, "Exists") for clause in clauses if clause not in ("", "all()")))


def _session(config: BGPConfiguration, peer: CalicoBGPPeer) -> Session:
    return session_of(
        peerIP=peer.spec.peer_ip.removesuffix(f":{BGP_PORT}").strip("[]"),
        asNumber=peer.spec.as_number,
        localASNumber=peer.spec.local_as_number or unless_default(config.spec.as_number, _DEFAULT_ASN),
        password=peer.spec.password.secret_key_ref.name,
    )


def _routes(state: State, _earlier: State) -> Iterator[Route]:
    config = state.store(BGPConfiguration).get("default")
    if not (config and (entries := config.spec.service_load_balancer_ips)):
        return
    listed = net.SpanSet(span for entry in entries for span in net.read_spans(entry.cidr))
    routers = [peer for peer in state.store(CalicoBGPPeer) if not (peer.spec.peer_selector or peer.unreadable)]
    scopes = [scope._replace(session=_session(config, peer)) for peer in routers for scope in _scopes(peer)]
    names = {name for peer in routers for name in peer.spec.filters}
    in_use = {found.name: found for found in state.store(BGPFilter) if found.name in names and not found.unreadable}
    bgp_switch = list(_bgp_switch(state))

    def conditions(address: Address) -> Iterator[Condition]:
        yield from _listing_conditions(config, listed, address)
        yield from bgp_switch
        yield from filters.conditions(config, routers, in_use, address)

    yield Route("BGP", (config, *routers, *in_use.values()), conditions, scopes or [Scope(config, has_peer=False)])


ANNOUNCER = Announcer(
    # A snapshot that lacks the other products' kinds is from a release that left out serviceLoadBalancerIPs too.
    # A filter that a state lacks is doubted only where a peer names it.
    tuple(kind for kind in ANNOUNCING if kind is not BGPFilter),
    _routes,
    missing='there is no BGPConfiguration "default" with serviceLoadBalancerIPs',
    fix='list the pool under serviceLoadBalancerIPs in the BGPConfiguration "default", with calicoNetwork.bgp Enabled',
)
