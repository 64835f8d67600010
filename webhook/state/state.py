"""A view of a cluster that knows what it does not know."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from webhook.model.meta import Change, Object, T
from webhook.model.net import Prefix
from webhook.state.index import Groups, Index, Prefixes, S
from webhook.state.store import Store

G = TypeVar("G", bound=Groups)
Source = type[Object] | Index[Any, Any]


def kind_of(source: Source) -> type[Object]:
    return source.kind if isinstance(source, Index) else source


class Read(NamedTuple):
    """A consistent read of one object or, without a key, of a whole kind.

    A rule or a plan yields one to say "what follows holds only if this is current". Beside a cluster,
    the read is made and the rule runs again. Without one, a read that the state lacks is `unchecked`.
    """

    kind: type[Object]
    key: str | None = None


class State:
    def __init__(
        self,
        stores: dict[type[Object], Store[Any]],
        complete: Iterable[type[Object]],
        current: Iterable[Read] = (),
    ) -> None:
        self.stores = stores
        # Kinds of which every object is here, though perhaps with a watch's lag.
        self.complete = set(complete)
        # Reads that need not be made.
        self.current = set(current)
        # Kinds that were searched although incomplete: an answer from them may be missing something.
        self.gaps: set[type[Object]] = set()
        # Kinds that were searched although one of their objects cannot be read. It may have been the answer.
        self.blurred: set[type[Object]] = set()
        # The API version that the cluster serves, where it is known; None for a kind that it lacks.
        self.versions: dict[type[Object], str | None] = {}
        # Every version that it serves, where that is known.
        self.served: dict[type[Object], tuple[str, ...]] = {}

    @classmethod
    def at_rest(cls, objects: Iterable[Object], listed: Iterable[type[Object]]) -> "State":
        """A state from lists or files, which is as current as it will get."""
        kinds = set(listed)
        state = cls({}, kinds, map(Read, kinds))
        for obj in objects:
            state.store(type(obj)).put(obj)
        return state

    def after(self, changes: Iterable[Change[Any]]) -> "State":
        """A copy with these changes made. Kinds that they do not touch are shared."""
        state = State(dict(self.stores), self.complete, self.current)
        state.versions, state.served = self.versions, self.served
        copied = set()
        for change in changes:
            kind = type(change.subject)
            if kind not in copied:
                copied.add(kind)
                state.stores[kind] = Store(self.store(kind))
            state.apply(change)
        return state

    def apply(self, change: Change[Any]) -> None:
        store = self.store(type(change.subject))
        if change.new is None:
            store.remove(change.subject.key)
        else:
            store.put(change.new)

    def satisfies(self, read: Read) -> bool:
        if read in self.current or Read(read.kind) in self.current:
            return True
        # The objects of an incomplete kind never come from a cache.
        return read.kind not in self.complete and self.store(read.kind).get(read.key or "") is not None

    def store(self, kind: type[T]) -> Store[T]:
        """Whatever is known of a kind. Unlike `all`, it does not count as a search."""
        if kind not in self.stores:
            self.stores[kind] = Store()
        return self.stores[kind]

    def all(self, kind: type[T]) -> Store[T]:
        if kind not in self.complete:
            self.gaps.add(kind)
        store = self.store(kind)
        if store.unreadable:
            self.blurred.add(kind)
        return store

    def get(self, kind: type[T], key: str) -> T | None:
        if kind not in self.complete and not self.satisfies(Read(kind, key)):
            self.gaps.add(kind)
        return self.store(kind).get(key)

    def index(self, index: Index[T, S]) -> S:
        return self.all(index.kind).index(index)

    def each(self, index: Index[T, G], value: Hashable) -> Iterator[T]:
        """The objects that are filed under a value, by key. Taking the first few costs nothing for the rest."""
        store = self.all(index.kind)
        return map(store.__getitem__, store.index(index).keys(value))

    def find(self, index: Index[T, Groups], value: Hashable) -> list[T]:
        return list(self.each(index, value))

    def containing(self, index: Index[T, Prefixes], prefix: Prefix) -> Iterator[tuple[Prefix, T]]:
        return ((found, obj) for found in self.index(index).containing(prefix) for obj in self.each(index, found))

    def overlapping(self, index: Index[T, Prefixes], prefix: Prefix) -> Iterator[tuple[Prefix, T]]:
        return ((found, obj) for found in self.index(index).overlapping(prefix) for obj in self.each(index, found))
