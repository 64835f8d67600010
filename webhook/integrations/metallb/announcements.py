"""When MetalLB's speakers announce an address: an advertisement covers its pool, and for BGP there is a peer."""

from collections.abc import Iterator, Sequence
from functools import partial

from webhook.engine.announcement_scope import Scope
from webhook.engine.announcer import (
    OUT_OF_SIGHT,
    Address,
    Announcer,
    Condition,
    Route,
    any_of,
    known_nodes,
    selection,
    switch,
    switch_values,
    switches_in,
    unchecked_nodes,
)
from webhook.engine.claim import Declaration, Fact
from webhook.engine.settings import Settings
from webhook.integrations.metallb.sessions import preferences_clash, session
from webhook.model import net
from webhook.model.core import Node
from webhook.model.meta import NO_NAMESPACE, Object
from webhook.model.providers.metallb import BGPAdvertisement, BGPPeer, L2Advertisement
from webhook.model.selectors import Labels, Selector
from webhook.model.templates import UNKNOWN
from webhook.model.text import quoted
from webhook.state.state import State

_SPEAKER, _IGNORES_EXCLUSION, _CLASS = "speaker.enabled", "speaker.ignoreExcludeLB", "loadBalancerClass"
_EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers"
Advertisement = L2Advertisement | BGPAdvertisement


def switches_in_values(values: Settings) -> Fact:
    """The speaker runs unless something turns it off, so values that are out of sight are not taken to do that."""
    return switches_in(values, "metallb", {_SPEAKER: "true", _IGNORES_EXCLUSION: "false", _CLASS: ""})


def _in_one_namespace(one: Object, other: Object) -> bool:
    is_unknown = any(NO_NAMESPACE in obj.metadata.annotations or not obj.namespace for obj in (one, other))
    return is_unknown or one.namespace == other.namespace


def _selects(selectors: Sequence[Selector], node: Node) -> bool:
    return not selectors or any(selector.matches(node.metadata.labels) for selector in selectors)


def _covers_pool(advertisement: Advertisement, address: Address) -> Condition:
    spec, pool, title = advertisement.spec, address.pool, advertisement.title
    covers_all = not (spec.ip_address_pools or spec.ip_address_pool_selectors)
    if address.allocator not in ("", "metallb"):
        return Condition(False, f"{title} announces only MetalLB's own pools")
    if pool is None:
        return Condition(covers_all or None, f"{title} covers some pools, and the Service's is not known")
    if not _in_one_namespace(advertisement, pool):
        return Condition(False, f"{title} is not in the namespace of {pool.title}")
    selected = map(address._replace(labels=Labels.of(pool)).is_selected_by, spec.ip_address_pool_selectors)
    is_covered = any_of([covers_all, pool.name in spec.ip_address_pools, *selected])
    verb = "selects by a label that is not known of" if is_covered is None else "neither names nor selects"
    return Condition(is_covered, f"{title} {verb} {pool.title}")


def _class_condition(classes: dict[str, Declaration], address: Address) -> Iterator[Condition]:
    if len(classes) == 1 and address.class_name is not None:
        [(served, release)] = classes.items()
        if served != OUT_OF_SIGHT and not UNKNOWN.search(served):
            whom = f"of the class {quoted(served)}" if served else "that have no class"
            yield Condition(served == address.class_name, f"{release.title} serves only Services {whom}", release)


def _conditions(
    advertisement: Advertisement, fixed: list[Condition], classes: dict[str, Declaration], address: Address
) -> Iterator[Condition]:
    yield _covers_pool(advertisement, address)
    if selectors := advertisement.spec.service_selectors:
        yield selection(any_of(map(address.is_selected_by, selectors)), advertisement)
    yield from _class_condition(classes, address)
    yield from fixed


def _bgp_conditions(
    advertisement: BGPAdvertisement,
    rivals: list[BGPAdvertisement],
    fixed: list[Condition],
    classes: dict[str, Declaration],
    address: Address,
) -> Iterator[Condition]:
    """MetalLB refuses a pool's advertisements if their preferences clash. What it goes on announcing is not known."""
    yield from _conditions(advertisement, fixed, classes, address)
    for rival in rivals:
        if _covers_pool(rival, address).holds:
            titles = " and ".join(sorted((advertisement.title, rival.title)))
            yield Condition(None, f"{titles} give one route different values of localPref, which MetalLB refuses")


def _peers_of(advertisement: BGPAdvertisement, state: State) -> list[BGPPeer]:
    names = advertisement.spec.peers
    peers = (peer for peer in state.store(BGPPeer) if _in_one_namespace(peer, advertisement))
    return [peer for peer in peers if not names or peer.name in names]


def _node_conditions(advertisement: Advertisement, peers: list[BGPPeer], state: State) -> Iterator[Condition]:
    if not (nodes := known_nodes(state)):
        return
    nodes = [node for node in nodes if _selects(advertisement.spec.node_selectors, node)]
    yield Condition(bool(nodes), f"{advertisement.title} selects no Node")
    if peers:
        nodes = [node for node in nodes if any(_selects(peer.spec.node_selectors, node) for peer in peers)]
        yield Condition(bool(nodes), f"no Node that {advertisement.title} selects has one of its peers")
    ignores = switch(state, "metallb", _IGNORES_EXCLUSION)
    if ignores and all(_EXCLUDED in node.metadata.labels for node in nodes):
        yield ignores._replace(why=f"every Node of {advertisement.title} has the label {_EXCLUDED}, and {ignores.why}")


def _inline_conditions(release: Declaration, speaker: list[Condition], address: Address) -> list[Condition]:
    is_own = address.pool is not None and address.pool.key == release.key
    return [Condition(is_own, f"{release.title} announces only the pools in its configInline"), *speaker]


def _l2_scopes(advertisement: L2Advertisement, state: State) -> list[Scope]:
    return [
        Scope(advertisement, nodes, interface)
        for nodes in unchecked_nodes(advertisement.spec.node_selectors, state)
        for interface in advertisement.spec.interfaces or [""]
    ]


def _bgp_scopes(advertisement: BGPAdvertisement, peers: list[BGPPeer], state: State) -> list[Scope]:
    return [
        Scope(
            peer if peer_nodes and not nodes else advertisement,
            (*nodes, *peer_nodes),
            family=family,
            session=session(advertisement, peer, family),
        )
        for family in net.FAMILIES
        for nodes in unchecked_nodes(advertisement.spec.node_selectors, state)
        for peer in peers
        for peer_nodes in unchecked_nodes(peer.spec.node_selectors, state)
    ]


def _routes(state: State, _earlier: State) -> Iterator[Route]:
    speaker = list(filter(None, [switch(state, "metallb", _SPEAKER)]))
    classes, nodes = switch_values(state, "metallb", _CLASS), known_nodes(state)
    for layer2 in state.store(L2Advertisement):
        fixed = [*speaker, *_node_conditions(layer2, [], state)]
        yield Route("L2", (layer2,), partial(_conditions, layer2, fixed, classes), _l2_scopes(layer2, state))
    for bgp in state.store(BGPAdvertisement):
        peers = _peers_of(bgp, state)
        lack = "names no BGPPeer that exists" if bgp.spec.peers else "has no BGPPeer to announce to"
        fixed = [Condition(bool(peers), f"{bgp.title} {lack}"), *speaker, *_node_conditions(bgp, peers, state)]
        rivals = [other for other in state.store(BGPAdvertisement) if preferences_clash(bgp.spec, other.spec, nodes)]
        conditions = partial(_bgp_conditions, bgp, rivals, fixed, classes)
        yield Route("BGP", (bgp, *peers), conditions, _bgp_scopes(bgp, peers, state))
    for release in state.store(Declaration):  # up to 0.12, a pool was announced by a protocol of its own
        if any(claim.role == "pool" and claim.product == "metallb" for claim in release.claims):
            yield Route("L2 or BGP", (release,), partial(_inline_conditions, release, speaker))


ANNOUNCER = Announcer(
    (L2Advertisement, BGPAdvertisement, BGPPeer),
    _routes,
    missing="there is no L2Advertisement or BGPAdvertisement",
    fix="have an L2Advertisement, or a BGPAdvertisement with a BGPPeer, cover the pool and the Service",
    for_a_renamed_pool=(
        "Add each new pool's name to ipAddressPools in every L2Advertisement and BGPAdvertisement that lists the old "
        "one, and apply that. Give each new pool the labels of the old one."
    ),
)
