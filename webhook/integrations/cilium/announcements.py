"""When Cilium announces an address: by an L2 policy, by the chain of its BGP objects, or by an older peering policy.

It reads a Service's status and never the pools, so it also announces what another allocator gave out.
"""

from collections.abc import Iterator, Sequence
from functools import partial

from webhook.engine.announcement_scope import Scope
from webhook.engine.announcer import (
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
from webhook.engine.claim import Fact
from webhook.engine.settings import Settings
from webhook.integrations.cilium.balancer_settings import settings_of
from webhook.integrations.cilium.sessions import chain_sessions, router_sessions
from webhook.model.cilium_announcements import (
    KINDS,
    LOAD_BALANCER_IP,
    Advertisement,
    CiliumBGPAdvertisement,
    CiliumBGPClusterConfig,
    CiliumBGPPeerConfig,
    CiliumBGPPeeringPolicy,
    CiliumL2AnnouncementPolicy,
    PeerFamily,
)
from webhook.model.meta import Object
from webhook.model.providers.cilium import CiliumConfig
from webhook.model.selectors import Selector
from webhook.model.text import quoted
from webhook.state.state import State

_L2, _BGP, _REPLACES_PROXY = "l2announcements.enabled", "bgpControlPlane.enabled", "kubeProxyReplacement"
_CONFIG_KEYS = {
    _L2: "enable-l2-announcements",
    _BGP: "enable-bgp-control-plane",
    _REPLACES_PROXY: "kube-proxy-replacement",
}
_LEFT_OUT, _PROXY_IS_REPLACED = "(left out)", {"true", "strict"}
_L2_CLASS, _BGP_CLASS = "io.cilium/l2-announcer", "io.cilium/bgp-control-plane"


def _is_set_directly(values: Settings, key: str) -> bool:
    """Whether `extraArgs` or `extraConfig` turns one of the agent's settings on."""
    is_flagged = f"--{key}" in (flag.text("") for flag in values.entries("extraArgs"))
    return is_flagged or values.flag("extraArgs", key) == "true" or values.at("extraConfig").is_on(f"[{key}]")


def switches_in_values(values: Settings) -> Fact:
    defaults = {_L2: "false", _BGP: "false", _REPLACES_PROXY: _LEFT_OUT}
    in_force = {path: default for path, default in defaults.items() if not _is_set_directly(values, _CONFIG_KEYS[path])}
    return switches_in(values, "cilium", in_force)


def _in_config(state: State, earlier: State, path: str) -> Iterator[Condition]:
    """A key that the change deletes from the ConfigMap is off, which is the agent's default."""
    key = _CONFIG_KEYS[path]
    config = next(iter(state.store(CiliumConfig)), None)
    was_on = any(old.data.get(key) == "true" for old in earlier.store(CiliumConfig))
    if settings_of(state).get(key) == "false" or (was_on and config and key not in config.data):
        yield Condition(False, f"{key} is not true in cilium-config", config)


def _switch(state: State, earlier: State, path: str) -> list[Condition]:
    """A release's values win over the ConfigMap. A feature that neither shows is taken to be on, as it has objects."""
    in_values = switch(state, "cilium", path)
    return [in_values] if in_values else list(_in_config(state, earlier, path))


def _replaces_proxy(state: State, earlier: State) -> Iterator[Condition]:
    """The chart's default is false, but old releases had others. So values that never had the key are not faulted."""
    now, before = (switch_values(revision, "cilium", _REPLACES_PROXY) for revision in (state, earlier))
    lapsed = sorted(now.keys() - before.keys() - _PROXY_IS_REPLACED)
    if "false" in now:
        yield from _switch(state, earlier, _REPLACES_PROXY)
    elif lapsed and before.keys() & _PROXY_IS_REPLACED:
        release = now[lapsed[0]]
        why = f"{_REPLACES_PROXY} is no longer true in {release.title}, and the chart's default is false"
        yield Condition(False if now.keys() == {_LEFT_OUT} else None, why, release)
    elif not now.keys() & _PROXY_IS_REPLACED:
        yield from _in_config(state, earlier, _REPLACES_PROXY)


def _scopes(owner: Object, selector: Selector, state: State, interfaces: Sequence[str] = ()) -> list[Scope]:
    [nodes] = unchecked_nodes([selector], state)
    return [Scope(owner, nodes, interface, is_pattern=True) for interface in interfaces or [""]]


def _service_conditions(
    owner: Object, selectors: Sequence[Selector], class_name: str, fixed: Sequence[Condition], address: Address
) -> Iterator[Condition]:
    implied = {"io.kubernetes.service.name": address.name, "io.kubernetes.service.namespace": address.namespace}
    yield from fixed
    if address.class_name and address.class_name != class_name:
        yield Condition(False, f"{owner.title} does not announce the class {quoted(address.class_name)}")
    yield selection(any_of(address.is_selected_by(selector, implied) for selector in selectors), owner)


def _selects_a_node(owner: Object, selector: Selector, state: State) -> Condition:
    nodes = known_nodes(state)
    is_selected = not nodes or any(selector.matches(node.metadata.labels) for node in nodes)
    return Condition(is_selected, f"{owner.title} selects no Node")


def _l2_routes(state: State, earlier: State) -> Iterator[Route]:
    for policy in state.store(CiliumL2AnnouncementPolicy):
        fixed = [
            Condition(policy.spec.load_balancer_ips, f"{policy.title} lacks loadBalancerIPs: true"),
            *_switch(state, earlier, _L2),
            *_replaces_proxy(state, earlier),
            _selects_a_node(policy, policy.spec.node_selector, state),
        ]
        selectors = [policy.spec.service_selector]
        scopes = _scopes(policy, policy.spec.node_selector, state, policy.spec.interfaces)
        yield Route("L2", (policy,), partial(_service_conditions, policy, selectors, _L2_CLASS, fixed), scopes)


def _has_a_node_to_itself(owner: Object, selector: Selector, state: State) -> Condition:
    """A peering policy overrides a cluster config on its Nodes, and two of them on one Node are an error."""
    rivals = [policy.spec.node_selector for policy in state.store(CiliumBGPPeeringPolicy) if policy is not owner]
    if nodes := known_nodes(state):
        own = [node.metadata.labels for node in nodes if selector.matches(node.metadata.labels)]
        is_free = any(not any(rival.matches(labels) for rival in rivals) for labels in own)
    else:
        is_free = Selector() not in rivals
    return Condition(is_free, f"another CiliumBGPPeeringPolicy has every Node of {owner.title}")


def _bgp_conditions(owner: Object, selector: Selector, state: State, earlier: State) -> list[Condition]:
    on_nodes = _selects_a_node(owner, selector, state), _has_a_node_to_itself(owner, selector, state)
    return [*_switch(state, earlier, _BGP), *on_nodes]


def _peering_policy_routes(state: State, earlier: State) -> Iterator[Route]:
    for policy in state.store(CiliumBGPPeeringPolicy):
        routers = [
            router
            for router in policy.spec.virtual_routers
            if router.neighbors and router.service_selector and LOAD_BALANCER_IP in router.service_advertisements
        ]
        selectors = [router.service_selector for router in routers if router.service_selector]
        lack = f"{policy.title} has no router with a neighbor and a serviceSelector that advertises {LOAD_BALANCER_IP}"
        fixed = [Condition(bool(selectors), lack), *_bgp_conditions(policy, policy.spec.node_selector, state, earlier)]
        [scope] = _scopes(policy, policy.spec.node_selector, state)
        scopes = [scope._replace(session=session) for router in routers for session in router_sessions(router)]
        yield Route("BGP", (policy,), partial(_service_conditions, policy, selectors, _BGP_CLASS, fixed), scopes)


def _peered_families(state: State) -> Iterator[tuple[CiliumBGPClusterConfig, CiliumBGPPeerConfig, PeerFamily]]:
    for cluster in state.store(CiliumBGPClusterConfig):
        names = {peer.peer_config_ref.name for instance in cluster.spec.bgp_instances for peer in instance.peers}
        for config in filter(None, map(state.store(CiliumBGPPeerConfig).get, sorted(names))):
            yield from ((cluster, config, family) for family in config.spec.families)


def _service_entries(advertisement: CiliumBGPAdvertisement) -> list[Advertisement]:
    return [
        entry
        for entry in advertisement.spec.advertisements
        if entry.advertisement_type == "Service" and LOAD_BALANCER_IP in entry.service.addresses and entry.selector
    ]


def _chain_conditions(
    advertisement: CiliumBGPAdvertisement,
    entries: Sequence[Advertisement],
    afis: set[str],
    fixed: Sequence[Condition],
    address: Address,
) -> Iterator[Condition]:
    selectors = [entry.selector for entry in entries if entry.selector]
    title = advertisement.title
    yield Condition(bool(selectors), f"{title} has no Service entry with {LOAD_BALANCER_IP} and a selector")
    unused = f"no peer of a CiliumBGPClusterConfig has a CiliumBGPPeerConfig that selects {title} for {address.family}"
    yield Condition(address.family.lower() in afis, unused)
    yield from _service_conditions(advertisement, selectors, _BGP_CLASS, fixed, address)


def _chain_routes(state: State, earlier: State) -> Iterator[Route]:
    peered = list(_peered_families(state))
    for advertisement in state.store(CiliumBGPAdvertisement):
        labels, entries = advertisement.metadata.labels, _service_entries(advertisement)
        links = [link for link in peered if link[2].advertisements and link[2].advertisements.matches(labels)]
        for cluster, config, family in links:
            fixed = _bgp_conditions(cluster, cluster.spec.node_selector, state, earlier)
            [scope] = _scopes(cluster, cluster.spec.node_selector, state)
            for entry in entries:
                conditions = partial(_chain_conditions, advertisement, [entry], {family.afi}, fixed)
                sessions = chain_sessions(cluster, config, entry, family.afi)
                scopes = [scope._replace(session=session) for session in sessions]
                yield Route("BGP", (advertisement, config, cluster), conditions, scopes)
        if not (links and entries):
            yield Route("BGP", (advertisement,), partial(_chain_conditions, advertisement, entries, set(), []))


def _routes(state: State, earlier: State) -> list[Route]:
    return [*_l2_routes(state, earlier), *_chain_routes(state, earlier), *_peering_policy_routes(state, earlier)]


ANNOUNCER = Announcer(
    tuple(kind.model for kind in KINDS),
    _routes,
    missing="there is no CiliumL2AnnouncementPolicy, CiliumBGPAdvertisement or CiliumBGPPeeringPolicy",
    fix=(
        "have a CiliumL2AnnouncementPolicy with loadBalancerIPs: true, or a CiliumBGPAdvertisement that a peer uses, "
        f"select the Service, with {_L2} and {_REPLACES_PROXY} on for L2, or {_BGP} for BGP"
    ),
)
