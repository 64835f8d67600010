"""Defines what all Kubernetes objects have in common. A model holds only the fields that ipwarden reads."""

from collections.abc import Hashable
from datetime import datetime
from typing import ClassVar, Generic, Literal, Self, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from webhook.model import marks
from webhook.model.text import plain, quoted

Operation = Literal["CREATE", "UPDATE", "DELETE"]

# Other annotations, such as kubectl's copy of the manifest, are large and may be private.
_READ_ANNOTATIONS = ("ipwarden.internal/", *marks.ANNOTATIONS, *marks.MANAGERS)
# These three annotations are never written to a cluster. They are not valid keys, so nobody else can set them.
_UNREADABLE = "ipwarden.internal/(unreadable)"
SOME_LABELS = "ipwarden.internal/(some-labels)"  # the object is from an old snapshot, which left out some labels
NO_NAMESPACE = "ipwarden.internal/(no-namespace)"  # the manifest names no namespace, so `default` is a guess


class Model(Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    """The base class of all models. They form trees, never cycles, so the garbage collector need not visit them."""


class Owner(Model, frozen=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool | None = None
    block_owner_deletion: bool | None = None


class Meta(Model, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: tuple[str, ...] = ()
    owner_references: tuple[Owner, ...] = ()


def key_of(namespace: str, name: str) -> str:
    return f"{namespace}/{name}" if namespace else name


class Object(Model, frozen=True):
    """A Kubernetes object. A subclass is named after its kind, unless it sets KIND because two products use
    that name."""

    KIND: ClassVar[str] = ""
    # A list of named entries that ipwarden rewrites, and whose entries may have fields that the model lacks.
    OPEN_LIST: ClassVar[str] = ""
    metadata: Meta = Meta()

    def __init_subclass__(cls, **options: object) -> None:
        if not cls.KIND:
            cls.KIND = cls.__name__

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.metadata.namespace

    @property
    def key(self) -> str:
        return key_of(self.metadata.namespace, self.metadata.name)

    @property
    def terminating(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    @property
    def title(self) -> str:
        return f"{self.KIND} {plain(self.key) if self.namespace else quoted(self.name)}"

    @property
    def marks(self) -> dict[str, str]:
        """The object's labels and annotations in one mapping, as GitOps tools read them."""
        return self.metadata.labels | self.metadata.annotations

    @property
    def unreadable(self) -> str:
        """The reason why only the object's metadata could be read. It is empty for nearly every object."""
        return self.metadata.annotations.get(_UNREADABLE, "")

    def as_unreadable(self, why: str) -> Self:
        meta = self.metadata
        return type(self)(replace(meta, annotations=meta.annotations | {_UNREADABLE: plain(why)}))

    @property
    def worth_caching(self) -> bool:
        return True

    def timed_events(self) -> tuple[Hashable, ...]:
        """Return the events in this object's life that start a waiting period.

        `serve` notes when it first sees each.
        """
        return ()

    def checked_fields(self) -> object:
        """Return the part of the object that rules check. An update that leaves it alone brings no new violation."""
        return getattr(self, "spec", self)

    def with_meta(self, **fields: object) -> Self:
        return replace(self, metadata=replace(self.metadata, **fields))

    def without_finalizer(self, finalizer: str) -> Self:
        return self.with_meta(finalizers=tuple(name for name in self.metadata.finalizers if name != finalizer))

    def trimmed(self) -> Self:
        """Return a copy without the annotations and labels that nothing reads. Caches and snapshots keep this form."""
        return self._keeping()

    def for_snapshot(self) -> Self:
        """Return a trimmed copy that also lacks the fields that only a watch or a write needs."""
        return self.trimmed().with_meta(uid="", resource_version="")

    def as_manifest(self) -> Self:
        """Return what applying this manifest would store. The fields that the API server owns are cleared."""
        return self.trimmed().with_meta(uid="", resource_version="", creation_timestamp=None, deletion_timestamp=None)

    def _keeping(self, annotations: tuple[str, ...] = (), labels: tuple[str, ...] = ("",)) -> Self:
        """Return a copy with only the annotations and labels whose keys start with one of the given prefixes."""
        meta = self.metadata
        return self.with_meta(
            annotations={
                key: value for key, value in meta.annotations.items() if key.startswith(annotations + _READ_ANNOTATIONS)
            },
            labels={key: value for key, value in meta.labels.items() if key.startswith(labels)},
        )

    def inheriting(self, stored: Self) -> Self:
        """Return this manifest with the fields outside metadata that the API server set on the stored object."""
        return self


T = TypeVar("T", bound=Object)


class Change(Struct, Generic[T], frozen=True):
    """The creation, update or deletion of one object. `old` is None on creation, and `new` is None on deletion."""

    old: T | None
    new: T | None

    @property
    def operation(self) -> Operation:
        return "CREATE" if self.old is None else "DELETE" if self.new is None else "UPDATE"

    @property
    def subject(self) -> T:
        subject = self.new or self.old
        assert subject is not None
        return subject

    @property
    def versions(self) -> list[T]:
        """The versions of the object that exist, the old one first."""
        return [form for form in (self.old, self.new) if form is not None]
