"""Derives imported EndpointSlices from Karmada Works.

A slice belongs to the Work that its annotations name. Karmada v1.10 wrote none, so without them it belongs to
whichever Work has its permanent id. The key of such slices is `#` and the id.

Each is imported as `imported-CLUSTER-NAME`, for the Service `derived-SERVICE`. When the Work is deleted or loses its
label, its slices are deleted, and then its finalizer is removed. Unlike upstream, this deletes the slice of a removed
manifest, recreates one whose `addressType` changed, goes on past a bad manifest, and never touches another Work's
slice.
"""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from webhook.engine.derivation import Derivation, Differences, Drift, not_derived
from webhook.integrations.karmada.imports import (
    EXECUTION_SPACE,
    IMPORTED,
    LONGEST_SERVICE,
    WORK_NAME,
    WORK_NAMESPACE,
    cluster_of,
    excess,
    imports,
    slice_keys,
)
from webhook.model.discovery import SERVICE_LABEL, EndpointSlice
from webhook.model.karmada import FINALIZER, PERMANENT_ID, Work
from webhook.model.meta import Change, key_of
from webhook.model.text import listing, plain
from webhook.state.index import Groups, Index
from webhook.state.state import Read, State


def owner_of(slice_: EndpointSlice) -> str | None:
    """Return the key of the Work that owns an imported slice, or `#` and its permanent id, or None if it has no
    owner."""
    meta = slice_.metadata
    if not meta.name.startswith(IMPORTED) or PERMANENT_ID not in meta.labels:
        return None
    if meta.annotations.get(WORK_NAME) and meta.annotations.get(WORK_NAMESPACE):
        return key_of(meta.annotations[WORK_NAMESPACE], meta.annotations[WORK_NAME])
    return f"#{meta.labels[PERMANENT_ID]}" if meta.labels[PERMANENT_ID] else None


BY_OWNER = Index(EndpointSlice, Groups, lambda slice_: filter(None, [owner_of(slice_)]))
BY_ID = Index(Work, Groups, lambda work: [f"#{work.permanent_id}"] if work.permanent_id else [])
BY_SLICE = Index(Work, Groups, slice_keys)


def _import(work: Work, field: str, wanted: EndpointSlice, state: State) -> Differences:
    stored = state.get(EndpointSlice, wanted.key)
    if stored is None:
        yield Drift("missing", work, field, f"{wanted.title} is missing, so its endpoints get no traffic")
        yield Change(None, wanted)
        return
    if owner_of(stored) not in (None, work.key, f"#{work.permanent_id}"):
        yield not_derived(work, f"{stored.title} is another Work's, so it is left alone")
        return
    if stored.terminating:  # it is recreated once its finalizers are removed
        return
    labels = stored.metadata.labels
    matches = {
        "addressType": stored.address_type == wanted.address_type,
        "endpoints": stored.endpoints == wanted.endpoints,
        "ports": stored.ports == wanted.ports,
        # The other labels, and the annotations, depend on Karmada's version.
        "metadata.labels": all(
            labels.get(label, "") == wanted.metadata.labels[label] for label in (SERVICE_LABEL, PERMANENT_ID)
        ),
    }
    if fields := [name for name, same in matches.items() if not same]:
        message = f"it differs from {work.title} in {listing(fields, shown=4)}, so traffic may go astray"
        yield Drift("differs", stored, fields[0], message)
    annotations = stored.metadata.annotations | wanted.metadata.annotations
    repaired = replace(
        wanted, metadata=replace(stored.metadata, labels=wanted.metadata.labels, annotations=annotations)
    )
    if not matches["addressType"]:  # the field is immutable, so the slice is recreated
        yield Change(stored, None)
        yield Change(None, wanted)
    elif repaired != stored:
        yield Change(stored, repaired)


def _import_all(work: Work, state: State) -> Differences:
    if not cluster_of(work):
        yield not_derived(work, f"its namespace does not start with {EXECUTION_SPACE}")
        return
    seen = set()
    for field, _, wanted, errors in imports(work):
        if errors:
            yield not_derived(work, "{}: {}".format(*errors[0]))
        elif excess(wanted) or len(work.service) > LONGEST_SERVICE:
            yield not_derived(work, f"{field}: the name of the imported slice or of its Service would be too long")
        elif wanted.key not in seen:
            seen.add(wanted.key)
            yield from _import(work, field, wanted, state)


def _remove(slices: list[EndpointSlice], confirm: Read, why: str) -> Differences:
    for slice_ in slices:
        yield confirm
        yield Drift("stale", slice_, "metadata.name", f"{why}, yet its endpoints still get traffic")
        if not slice_.terminating:
            yield Change(slice_, None)


def differences(key: str, state: State, *_: object) -> Differences:
    owned = state.find(BY_OWNER, key)
    if key.startswith("#"):
        if not state.index(BY_ID).count(key):
            yield from _remove(owned, Read(Work), f"no Work has the permanent id {plain(key[1:])}")
        return
    work = state.get(Work, key)
    if work is None:
        yield from _remove(owned, Read(Work, key), f"Work {plain(key)} is gone")
        return
    if work.unreadable:
        return
    importing = bool(work.service) and not work.terminating
    if importing:
        yield from _import_all(work, state)
    # A permanent id may have been copied, so this Work must not delete a slice that any Work still lists.
    # When Works share an id, the first of them cleans up that id's slices, and so does any that has stopped importing.
    shared = f"#{work.permanent_id}"
    if (not importing or next(state.iter_found(BY_ID, shared), work) is work) and not state.store(Work).unreadable:
        owned += [
            slice_ for slice_ in state.iter_found(BY_OWNER, shared) if not state.index(BY_SLICE).count(slice_.key)
        ]
    claimed = set(slice_keys(work))
    yield from _remove(
        [slice_ for slice_ in owned if slice_.key not in claimed], Read(Work, key), f"{work.title} no longer has it"
    )
    if not importing and FINALIZER in work.metadata.finalizers:
        yield Change(work, work.without_finalizer(FINALIZER))


def _relevant(work: Work) -> bool:
    return bool(work.service) or FINALIZER in work.metadata.finalizers


def keys(state: State) -> set[str]:
    works = {work.key for work in state.all(Work) if _relevant(work)}
    owners = state.index(BY_OWNER).values()
    return works.union(owners, *map(state.index(BY_ID).keys, owners))


def affected(change: Change[Any], state: State) -> Iterator[str]:
    for form in change.versions:
        if isinstance(form, Work):
            if _relevant(form):
                yield from (form.key, f"#{form.permanent_id}", *state.index(BY_ID).keys(f"#{form.permanent_id}")[:1])
        else:
            yield from state.index(BY_SLICE).keys(form.key)
            if owner := owner_of(form):
                yield from (owner, *state.index(BY_ID).keys(owner)[:1])


DERIVATION = Derivation(
    "karmada-endpointslice",
    Work,
    EndpointSlice,
    (BY_OWNER, BY_ID, BY_SLICE),
    keys,
    affected,
    differences,
    "karmada-controller-manager",
    ordered=False,
)
