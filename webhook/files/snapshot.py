"""State in a file: a snapshot of ours, or whatever `kubectl get` wrote.

A snapshot is a Kubernetes List with one more key, `ipwarden`, which says when it was taken and which kinds
were listed. So it can tell "there are none" from "I did not look". `_Header` has its fields. Each object has a line
to itself, and only what rules read: of a pod, little more than its name and addresses. A file that kubectl wrote is
taken to list the kinds that it has.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec

from webhook.files.builder import Malformed
from webhook.files.discover import discover
from webhook.files.documents import documents
from webhook.files.items import Item, group_of, is_list, items, kind_meant, kind_of
from webhook.files.text import decode_text, read_bytes
from webhook.model.core import Namespace
from webhook.model.decoding import decode, decode_json, decode_stored
from webhook.model.errors import UserError
from webhook.model.kind import Kind
from webhook.model.kinds import SUBJECTS, manifest_of, subject_named
from webhook.model.mesh import NETWORK_LABELS
from webhook.model.meta import SOME_LABELS, Model, Object
from webhook.model.networking import DEFAULT_RANGE, ServiceCIDR
from webhook.model.service import KEPT_LABELS, Service
from webhook.model.shape import FieldError, field_errors, without_nulls
from webhook.model.text import quoted
from webhook.state.state import State

FORMAT = 1
MAX_STATE = 1024 * 2**20
_BY_MODEL = {kind.model.__name__: kind for kind in SUBJECTS}  # unlike their kinds, these names differ
_MADE_WITH_THE_CLUSTER = {(ServiceCIDR, DEFAULT_RANGE), (Service, "default/kubernetes"), (Namespace, "kube-system")}
_ALWAYS_KEPT = (*KEPT_LABELS, *NETWORK_LABELS)
_HEADER = re.compile(r'kind"?: *"?List"?,?\s*"?ipwarden"?:')


class Snapshot(NamedTuple):
    state: State
    taken: float | None  # unknown for a plain List


class _Header(Model, frozen=True):
    format: int
    taken: datetime
    # Each kind that was listed, with the API version that served it; null if the cluster lacks the kind.
    kinds: dict[str, str | None]
    served: dict[str, tuple[str, ...]] = {}  # for a kind that has several versions, all that the cluster serves
    has_labels: bool = False  # of load balancers and Namespaces, and so has its pools' selectors


class _List(Model, frozen=True):
    kind: str
    items: list[msgspec.Raw]
    ipwarden: Any = None


class _Type(Model, frozen=True):
    api_version: str
    kind: str


class _Name(Model, frozen=True):
    name: str = ""


class _Named(Model, frozen=True):
    metadata: _Name = _Name()


def looks_like_snapshot(text: str) -> bool:
    return bool(_HEADER.search(text, 0, 500))


def lacks_labels(state: State) -> bool:
    """Whether it is from a snapshot that left out those by which pools select."""
    return any(SOME_LABELS in each.metadata.annotations for kind in (Service, Namespace) for each in state.store(kind))


def _unmarked(obj: Object) -> Object:
    if SOME_LABELS not in obj.metadata.annotations:
        return obj
    return obj.with_meta(annotations={k: v for k, v in obj.metadata.annotations.items() if k != SOME_LABELS})


def header_and_items(
    state: State, taken: float, left_out: Collection[type[Object]]
) -> tuple[dict[str, Any], Iterator[dict[str, Any]]]:
    kinds = [kind for kind in SUBJECTS if kind.model in state.complete and kind.model not in left_out]
    versions = {kind.model.__name__: state.versions.get(kind.model) for kind in kinds}
    served = {kind.model.__name__: state.served[kind.model] for kind in kinds if kind.model in state.served}
    header = _Header(
        FORMAT, datetime.fromtimestamp(int(taken), UTC), versions, served, has_labels=not lacks_labels(state)
    )
    return {"apiVersion": "v1", "kind": "List", "ipwarden": header}, (
        manifest_of(_unmarked(store[key].for_snapshot()), versions[kind.model.__name__])
        for kind in kinds
        for store in [state.store(kind.model)]
        for key in sorted(store.keys())
    )


def read_state(paths: Iterable[str]) -> Snapshot:
    reader = _LiveReader()
    for path in paths:
        before = reader.manifests
        for file in discover(path):
            reader.read(file)
        if reader.manifests == before:
            raise UserError(f"{path}: no Kubernetes object or List here; make one with `ipwarden snapshot`")
    return Snapshot(reader.state, reader.taken)


def _is_selected(obj: Object) -> bool:
    """By pools."""
    return isinstance(obj, Namespace) or (isinstance(obj, Service) and obj.spec.type == "LoadBalancer")


class _LiveReader:
    def __init__(self) -> None:
        self.state = State()
        self.taken: float | None = None
        self.manifests = 0
        self._file, self._is_snapshot, self._is_dated = "", False, False
        self._lacks_labels = False
        self._signs: dict[str, tuple[object, str]] = {}  # what tells one cluster from another, and the file with it

    def read(self, file: str) -> None:
        data, self._file = read_bytes(file, MAX_STATE), file
        self._is_snapshot = self._is_dated = self._lacks_labels = False
        self._read_data(data, file)
        if self._is_snapshot and not self._is_dated:  # it is a whole cluster, and nothing else says which
            self._same_cluster("the content", hash(data))

    def _read_data(self, data: bytes, file: str) -> None:
        try:
            self._read_json_list(data, file)
            return
        except ValueError:
            pass  # it is something else, or has a violation that the slower way will place
        for document in documents(decode_text(data, file), file):
            try:
                self._read_document(Item(document.value, document))
            except Malformed as error:
                raise document.error(error) from None

    def _read_json_list(self, data: bytes, file: str) -> None:
        listed = decode_json(data, _List)
        if listed.kind != "List":
            raise ValueError
        self._read_header(listed.ipwarden, file)
        for raw in listed.items:
            found = decode_json(raw, _Type)
            if found.kind.endswith("List"):
                raise ValueError
            name = decode_json(raw, _Named).metadata.name if found.kind == "ConfigMap" else ""
            if kind := subject_named(found.kind, found.api_version.rpartition("/")[0], name):
                self._add((decode_stored if kind.custom else decode)(raw, kind.model), kind, found.api_version)
            elif kind_meant({"kind": found.kind}) and not subject_named(found.kind):
                raise ValueError
        self.manifests += 1

    def _read_document(self, top: Item) -> None:
        if not isinstance(top.data, dict) or "kind" not in top.data:
            return
        self.manifests += 1
        if is_list(top.data):
            self._read_header(top.data.get("ipwarden"), top.document.file)
            if kind := kind_of(top.data | {"kind": top.data["kind"].removesuffix("List")}):
                self.state.listed(kind.model)
        for item in items(top):
            if kind := kind_of(item.data):
                try:
                    obj = msgspec.convert(without_nulls(item.data), kind.model)
                except msgspec.ValidationError as error:
                    if kind.custom and isinstance(item.data.get("metadata"), dict):  # a CRD may let any type in
                        with suppress(msgspec.DecodeError):
                            self._add(decode_stored(msgspec.json.encode(item.data), kind.model), kind, "")
                            continue
                    field, why, *_ = next(
                        field_errors(without_nulls(item.data), kind.model), FieldError("", f"is unreadable: {error}")
                    )
                    place = f"{top.document.file}:{item.line(field)}"
                    raise UserError(f"{place}: not a valid {kind.name}: {field or 'it'} {why}") from None
                self._add(obj, kind, str(item.data.get("apiVersion")))
            elif (meant := kind_meant(item.data)) and meant.group == group_of(item.data):
                problem = f"there is no kind {quoted(item.data['kind'])}; write {meant.name}"
                raise UserError(f"{top.document.file}:{item.line('kind')}: {problem}")

    def _add(self, obj: Object, kind: Kind, api_version: str) -> None:
        if bool(obj.namespace) != kind.namespaced:
            obj = obj.with_meta(namespace="default" if kind.namespaced else "")
        if (kind.model, obj.key) in _MADE_WITH_THE_CLUSTER:
            self._same_cluster(f"the creation time of {obj.title}", obj.metadata.creation_timestamp)
            self._same_cluster(f"the uid of {obj.title}", obj.metadata.uid)
            addresses = obj.prefixes if isinstance(obj, ServiceCIDR) else getattr(obj, "cluster_ips", ())
            self._same_cluster(f"the address of {obj.title}", addresses[:1])
            self._is_dated |= obj.metadata.creation_timestamp is not None
        if (
            self._lacks_labels
            and _is_selected(obj)
            and all(key.startswith(_ALWAYS_KEPT) for key in obj.metadata.labels)
        ):
            obj = obj.with_meta(annotations=obj.metadata.annotations | {SOME_LABELS: "true"})
        self.state.store(kind.model).put(obj.trimmed())
        self.state.listed(kind.model)
        if kind.model not in self.state.versions and (version := api_version.rpartition("/")[2]) in kind.versions:
            self.state.serves(kind.model, version)

    def _same_cluster(self, sign: str, value: object) -> None:
        first, file = self._signs.setdefault(sign, (value, self._file)) if value else (value, "")
        if first != value and file != self._file:
            raise UserError(
                f"{file} and {self._file} are of different clusters: {sign} differs. Give one state, or list "
                "each under `clusters` in the config"
            )

    def _read_header(self, written: Any, file: str) -> None:
        if written is None:
            return
        if isinstance(written, dict) and isinstance(written.get("format"), int) and written["format"] > FORMAT:
            raise UserError(f"{file}: this snapshot is of a newer format; upgrade ipwarden")
        try:
            header = msgspec.convert(written, _Header)
        except msgspec.ValidationError as error:
            raise UserError(f"{file}: the snapshot's key `ipwarden` is damaged: {error}") from None
        self.taken = header.taken.timestamp()
        self._is_snapshot, self._lacks_labels = True, not header.has_labels
        for name, version in header.kinds.items():
            if kind := _BY_MODEL.get(name):
                self.state.listed(kind.model)
                self.state.serves(kind.model, version, header.served.get(name, ()))
