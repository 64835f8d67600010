"""Derives CiliumEndpointSlices from CiliumEndpoints, one namespace at a time.

The slices are the only record of which endpoint is in which slice. So existing slices are adopted, and a restart loses
nothing. A namespace that is annotated `cilium.io/ces-namespace: priority` is served first.

In versions of Cilium after v1.16, an entry also has `pod-uid` and `service-account`. Fields that are not known here are
preserved. Newer operators can build slices from Pods, so nothing is written if `cilium-config` turns that on, and while
the cluster has no CiliumEndpoint only ipwarden's own slices are touched. In both cases `audit` compares the slices with
Pods.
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
    """Return an endpoint's entry for a slice, or None until the endpoint has an identity and addresses."""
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
    """Return the entry, with any newer field that it lacks copied from `other`.

    An older agent, operator or CRD leaves out the service account and the pod's uid.
    """
    if (entry.service_account or not other.service_account) and (entry.pod_uid or not other.pod_uid):
        return entry
    return replace(
        entry, service_account=entry.service_account or other.service_account, pod_uid=entry.pod_uid or other.pod_uid
    )


def _staying(
    slices: list[CiliumEndpointSlice], wanted: dict[str, CoreEndpoint], slicing: Slicing
) -> Generator[Drift, None, Members]:
    """Yield the drift in existing slices, and return the entries that stay in each slice.

    An endpoint stays where it is, even in a slice that is over the maximum. It moves only if its slice is being
    deleted, or if slices are grouped by identity and its identity has changed.
    """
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


def _place(unplaced: list[CoreEndpoint], members: Members, state: State, slicing: Slicing, random: Random) -> None:
    """Add each unplaced endpoint to the fullest slice of its group that has room, or else to a new slice."""

    def group(endpoint: CoreEndpoint) -> int:
        return endpoint.id if slicing.slice_mode == "identity" else 0

    with_room: defaultdict[int, list[list[CoreEndpoint]]] = defaultdict(list)  # fullest last
    for entries in sorted(members.values(), key=len):
        if len(entries) < slicing.max_endpoints_per_slice and len(groups := set(map(group, entries))) == 1:
            with_room[groups.pop()].append(entries)
    for endpoint in unplaced:
        choices = with_room[group(endpoint)]
        if not choices:
            choices.append(members.setdefault(_new_name(state, members, random), []))
        choices[-1].append(endpoint)
        if len(choices[-1]) == slicing.max_endpoints_per_slice:
            choices.pop()


def _gainers_first(slices: list[CiliumEndpointSlice], members: Members, stayed: set[str]) -> list[CiliumEndpointSlice]:
    """Order the slices so that a moving endpoint is added to its new slice before it leaves the old one.

    Agents expect to see it in two slices for a moment. If it were in none, they would drop its traffic.
    """
    gaining = {name for name, entries in members.items() if entries and entries[-1].name not in stayed}
    return [slice_ for slice_ in slices if slice_.name in gaining] + [
        slice_ for slice_ in slices if slice_.name not in gaining
    ]


def _left_by_pods(slices: list[CiliumEndpointSlice], state: State) -> Iterator[Drift]:
    """Report entries whose Pod is gone. This is for slices that Cilium's operator builds from Pods."""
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
    if not len(state.store(CiliumEndpoint)):  # a flag that ipwarden cannot see may make the operator use Pods
        yield from _left_by_pods([slice_ for slice_ in slices if not slice_.written_by_ipwarden], state)
        slices = [slice_ for slice_ in slices if slice_.written_by_ipwarden]
    wanted = {core.name: core for core in map(core_of, state.find(ENDPOINTS, namespace)) if core}
    if unreadable := state.store(CiliumEndpoint).unreadable:  # unreadable endpoints keep their current entries
        wanted |= {
            entry.name: entry
            for slice_ in slices
            for entry in slice_.endpoints
            if key_of(namespace, entry.name) in unreadable
        }
    members = yield from _staying(slices, wanted, config.cilium)
    placed = {entry.name for entries in members.values() for entry in entries}
    unplaced = [core for name, core in wanted.items() if name not in placed]
    listed = {entry.name for slice_ in slices for entry in slice_.endpoints} if unplaced else set()
    for core in unplaced:
        if core.name not in listed:
            endpoint = state.store(CiliumEndpoint)[key_of(namespace, core.name)]
            yield Drift("missing", endpoint, "metadata.name", "it is in no slice, so agents do not know its identity")
    _place(unplaced, members, state, config.cilium, random)
    yield from _writes(namespace, slices, members, placed)


def _writes(
    namespace: str, slices: list[CiliumEndpointSlice], members: Members, stayed: set[str]
) -> Iterator[Change[CiliumEndpointSlice]]:
    """Yield the creations, updates and deletions that give each slice its members, in an order that is safe."""
    stored = {slice_.name: slice_ for slice_ in slices}
    for name, entries in members.items():
        if name not in stored:
            yield Change(None, CiliumEndpointSlice(SliceMeta(name), namespace, tuple(entries)))
    for slice_ in _gainers_first(slices, members, stayed):
        if not members[slice_.name] and not slice_.terminating:  # one that a finalizer keeps is emptied instead
            yield Change(slice_, None)
        elif tuple(members[slice_.name]) != slice_.endpoints:
            yield Change(slice_, replace(slice_, endpoints=tuple(members[slice_.name])))


def keys(state: State) -> set[str]:
    return {*state.index(ENDPOINTS).values(), *state.index(SLICES).values()}


def affected(change: Change[Any], _: State) -> Iterator[str]:
    if isinstance(change.subject, CiliumEndpointSlice):
        yield from (form.scope for form in change.versions)
    elif (change.old and core_of(change.old)) != (change.new and core_of(change.new)):
        yield change.subject.namespace


def _has_priority(name: str, state: State) -> bool:
    namespace = state.store(Namespace).get(name)
    return namespace is not None and namespace.metadata.annotations.get(PRIORITY) == "priority"


def _blamed(namespace: str, change: Change[Any], state: State) -> Object:
    """Return the object on which a failed write is reported.

    For a new slice this is one of its endpoints, because the slice does not exist and gets another name on each try.
    """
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
