"""CiliumEndpoints to CiliumEndpointSlices, a namespace at a time.

The slices are the only record of which endpoint is where. So whatever exists is adopted, and a restart loses nothing.
A namespace that is annotated `cilium.io/ces-namespace: priority` is served first.

Beyond v1.16: an entry has `pod-uid` and `service-account`, and keeps the fields that are not known here. Newer
operators can build slices from Pods. So nothing is written if `cilium-config` says that, and while the cluster has no
CiliumEndpoint only our own slices are touched. In both cases `audit` compares slices with Pods.
"""

from collections import defaultdict
from collections.abc import Generator, Iterator
from random import Random
from typing import Any

from msgspec.structs import replace

from webhook.engine.derivation import Derivation, Differences, Drift
from webhook.model.config import Config
from webhook.model.core import Namespace, Pod
from webhook.model.meta import Change, Object, key_of
from webhook.model.providers.cilium import (
    PRIORITY,
    CiliumConfig,
    CiliumEndpoint,
    CiliumEndpointSlice,
    CiliumNode,
    CoreEndpoint,
    SliceMeta,
    Slicing,
)
from webhook.model.text import listing, plain
from webhook.state.index import Groups, Index
from webhook.state.state import State

ENDPOINTS = Index(CiliumEndpoint, Groups, lambda endpoint: [endpoint.namespace])
SLICES = Index(CiliumEndpointSlice, Groups, lambda slice_: [] if slice_.unreadable else [slice_.scope])

_LETTERS = "bcdfghjklmnpqrstvwxyz2456789"

Members = dict[str, list[CoreEndpoint]]  # by the name of the slice


def core_of(endpoint: CiliumEndpoint) -> CoreEndpoint | None:
    """None until it has an identity and addresses."""
    status = endpoint.status
    if status.identity is None or status.networking is None:
        return None
    return CoreEndpoint(
        endpoint.name,
        status.identity.id or 0,
        status.networking,
        status.encryption,
        status.named_ports,
        status.service_account,
        endpoint.pod_uid,
    )


def _completed(entry: CoreEndpoint, other: CoreEndpoint) -> CoreEndpoint:
    """With those of the newer fields that only `other` has. An older agent, operator or CRD leaves them out."""
    if (entry.service_account or not other.service_account) and (entry.pod_uid or not other.pod_uid):
        return entry
    return replace(
        entry, service_account=entry.service_account or other.service_account, pod_uid=entry.pod_uid or other.pod_uid
    )


def _staying(
    slices: list[CiliumEndpointSlice], wanted: dict[str, CoreEndpoint], slicing: Slicing
) -> Generator[Drift, None, Members]:
    """An endpoint stays where it is, even in a slice that is over the maximum, unless its identity decides its
    slice and has changed."""
    members: Members = {}
    listed: set[str] = set()
    placed: set[str] = set()
    for slice_ in slices:
        staying = members[slice_.name] = []
        stale, repeated, differing = [], [], []
        for entry in slice_.endpoints:
            current = wanted.get(entry.name)
            if current is None:
                stale.append(plain(entry.name))
                continue
            current = _completed(current, entry)
            if entry.name in listed:
                repeated.append(plain(entry.name))
            elif _completed(entry, current) != current:
                differing.append(plain(entry.name))
            listed.add(entry.name)
            belongs = not slice_.terminating and (slicing.slice_mode == "fcfs" or entry.id == current.id)
            if belongs and entry.name not in placed:
                staying.append(entry if entry == current else current)
                placed.add(entry.name)
        if stale:
            yield Drift("stale", slice_, "endpoints", f"agents still trust {listing(stale)}, with no CiliumEndpoint")
        if repeated:
            yield Drift(
                "duplicated",
                slice_,
                "endpoints",
                f"{listing(repeated)} is in two slices; that is normal only while it moves between them",
            )
        if differing:
            yield Drift("differs", slice_, "endpoints", f"agents get an outdated form of {listing(differing)}")
    return members


def _new_name(state: State, members: Members, random: Random) -> str:
    while True:
        name = "ces-{}-{}".format(*("".join(random.choices(_LETTERS, k=length)) for length in (9, 5)))
        if name not in members and state.get(CiliumEndpointSlice, name) is None:
            return name


def _place(homeless: list[CoreEndpoint], members: Members, state: State, slicing: Slicing, random: Random) -> None:
    """Each joins the fullest slice of its group that has room, or else a new one."""

    def group(endpoint: CoreEndpoint) -> int:
        return endpoint.id if slicing.slice_mode == "identity" else 0

    roomy: defaultdict[int, list[list[CoreEndpoint]]] = defaultdict(list)  # fullest last
    for entries in sorted(members.values(), key=len):
        if len(entries) < slicing.max_endpoints_per_slice and len(groups := set(map(group, entries))) == 1:
            roomy[groups.pop()].append(entries)
    for endpoint in homeless:
        choices = roomy[group(endpoint)]
        if not choices:
            choices.append(members.setdefault(_new_name(state, members, random), []))
        choices[-1].append(endpoint)
        if len(choices[-1]) == slicing.max_endpoints_per_slice:
            choices.pop()


def _gainers_first(slices: list[CiliumEndpointSlice], members: Members, stayed: set[str]) -> list[CiliumEndpointSlice]:
    """An endpoint that moves must be added to its new slice before it leaves the old one.

    Agents expect to see it in two slices for a moment. If it were in none, they would drop its traffic.
    """
    gaining = {name for name, entries in members.items() if entries and entries[-1].name not in stayed}
    return [s for s in slices if s.name in gaining] + [s for s in slices if s.name not in gaining]


def _left_by_pods(slices: list[CiliumEndpointSlice], state: State) -> Iterator[Drift]:
    """For slices that Cilium's operator builds from Pods."""
    if Pod not in state.complete:
        return
    for slice_ in slices:
        names = [entry.name for entry in slice_.endpoints]
        if gone := [plain(name) for name in names if state.store(Pod).get(key_of(slice_.scope, name)) is None]:
            message = f"agents still trust {listing(gone)}, with no CiliumEndpoint or Pod"
            yield Drift("stale", slice_, "endpoints", message, "If it lasts, restart cilium-operator.")


def differences(namespace: str, state: State, config: Config, random: Random) -> Differences:
    slices = state.find(SLICES, namespace)
    if any(settings.slices_from_pods for settings in state.store(CiliumConfig)):
        yield from _left_by_pods(slices, state)
        return
    if not len(state.store(CiliumEndpoint)):  # an operator's flag can say the same, where ipwarden cannot see it
        yield from _left_by_pods([slice_ for slice_ in slices if not slice_.written_by_ipwarden], state)
        slices = [slice_ for slice_ in slices if slice_.written_by_ipwarden]
    wanted = {core.name: core for core in map(core_of, state.find(ENDPOINTS, namespace)) if core}
    if unreadable := state.store(CiliumEndpoint).unreadable:  # those stay as they were last seen
        wanted |= {e.name: e for s in slices for e in s.endpoints if key_of(namespace, e.name) in unreadable}
    members = yield from _staying(slices, wanted, config.cilium)
    placed = {entry.name for entries in members.values() for entry in entries}
    homeless = [core for name, core in wanted.items() if name not in placed]
    listed = {entry.name for slice_ in slices for entry in slice_.endpoints} if homeless else set()
    for core in homeless:
        if core.name not in listed:
            endpoint = state.store(CiliumEndpoint)[key_of(namespace, core.name)]
            yield Drift("missing", endpoint, "metadata.name", "it is in no slice, so agents do not know its identity")
    _place(homeless, members, state, config.cilium, random)

    stored = {slice_.name: slice_ for slice_ in slices}
    for name, entries in members.items():
        if name not in stored:
            yield Change(None, CiliumEndpointSlice(SliceMeta(name), namespace, tuple(entries)))
    for slice_ in _gainers_first(slices, members, placed):
        if not members[slice_.name] and not slice_.terminating:  # one that a finalizer keeps is emptied instead
            yield Change(slice_, None)
        elif tuple(members[slice_.name]) != slice_.endpoints:
            yield Change(slice_, replace(slice_, endpoints=tuple(members[slice_.name])))


def keys(state: State) -> set[str]:
    return {*state.index(ENDPOINTS).values(), *state.index(SLICES).values()}


def affected(change: Change[Any], _: State) -> Iterator[str]:
    if isinstance(change.subject, CiliumEndpointSlice):
        yield from (form.scope for form in change.forms)
    elif (change.old and core_of(change.old)) != (change.new and core_of(change.new)):
        yield change.subject.namespace


def _has_priority(name: str, state: State) -> bool:
    namespace = state.store(Namespace).get(name)
    return namespace is not None and namespace.metadata.annotations.get(PRIORITY) == "priority"


def _blamed(namespace: str, change: Change[Any], state: State) -> Object:
    """A new slice does not exist when its write fails, and gets another name each time. Its endpoints do exist."""
    keys = (key_of(namespace, entry.name) for entry in change.subject.endpoints)
    return change.old or next(filter(None, map(state.store(CiliumEndpoint).get, keys)), change.subject)


DERIVATION = Derivation(
    "cilium-endpointslice",
    CiliumEndpoint,
    CiliumEndpointSlice,
    (ENDPOINTS, SLICES),
    keys,
    affected,
    differences,
    "cilium-operator",
    blamed=_blamed,
)
CONTROLLER = DERIVATION.controller(
    delay=0.5,
    backoff=(1, 100),
    workers=1,
    rate=lambda state, config: config.cilium.rate(len(state.store(CiliumNode))),
    consults=(CiliumNode, CiliumConfig, Namespace),
    urgent=_has_priority,
    rival_advice="Run cilium-operator with --enable-cilium-endpoint-slice=false, or take cilium-endpointslice "
    "out of `controllers`.",
)
