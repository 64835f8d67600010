"""A view of a cluster that knows what it does not know."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from collections.abc import Set as AbstractSet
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

    A rule or a controller yields one to say "what follows holds only if this is current". Beside a cluster,
    the read is made and the rule runs again. Without one, a read that the state lacks is `unchecked`.
    """

    kind: type[Object]
    key: str | None = None


class Searches(NamedTuple):
    """The kinds that were searched although the answer may be missing from them."""

    incomplete: frozenset[type[Object]]
    unreadable: frozenset[type[Object]]  # one of their objects cannot be read


class State:
    """Objects by kind, with their indexes, and how much is known of each kind.

    A kind is *complete* if every object of it is here, though perhaps with a watch's lag. It is *current* if that
    comes from a consistent list, or from a file, which is as current as it will get.
    """

    def __init__(
        self,
        stores: Mapping[type[Object], Store[Any]] | None = None,
        down: Iterable[type[Object]] = (),
        versions: Mapping[type[Object], str | None] | None = None,
    ) -> None:
        """`stores` are complete, and not current, as a cache's are. `down` are kinds whose watch is down for now."""
        self._down = frozenset(down)
        self._stores = dict(stores or {})
        self._complete = set(self._stores)
        self._current: set[Read] = set()
        self._served: dict[type[Object], tuple[str, ...]] = {}
        self._versions: dict[type[Object], str | None] = dict(versions or {})
        self._incomplete: set[type[Object]] = set()
        self._unreadable: set[type[Object]] = set()

    @classmethod
    def at_rest(cls, objects: Iterable[Object], listed: Iterable[type[Object]]) -> "State":
        """A state of lists that have been made."""
        state = cls()
        for obj in objects:
            state.store(type(obj)).put(obj)
        for kind in listed:
            state.listed(kind)
        return state

    # What is known.

    @property
    def complete(self) -> AbstractSet[type[Object]]:
        return self._complete

    @property
    def versions(self) -> Mapping[type[Object], str | None]:
        """The best API version that the cluster serves, where that is known; None for a kind that it lacks."""
        return self._versions

    @property
    def served(self) -> Mapping[type[Object], tuple[str, ...]]:
        """Every version that it serves, where that is known."""
        return self._served

    def expects(self, kind: type[Object]) -> bool:
        """Whether it has the kind, or a live read should get it. Otherwise an optional kind is done without."""
        return kind in self._complete or kind in self._down

    def satisfies(self, read: Read) -> bool:
        if self.has_read(read):
            return True
        # The objects of an incomplete kind never come from a cache.
        return read.kind not in self._complete and self.store(read.kind).get(read.key or "") is not None

    def has_read(self, read: Read) -> bool:
        return read in self._current or Read(read.kind) in self._current

    def gets_made(self, kind: type[Object]) -> int:
        return sum(read.kind is kind for read in self._current)

    # Learning more.

    def listed(self, kind: type[Object], store: Store[Any] | None = None) -> None:
        """A list of the kind has been made: into `store`, or else into the one that is here."""
        if store is not None:
            self._stores[kind] = store
        self._complete.add(kind)
        self._current.add(Read(kind))

    def got(self, read: Read, found: Object | None) -> None:
        """One object has been read, or found to be absent."""
        self._current.add(read)
        if found is not None:
            self.store(read.kind).put(found)

    def serves(self, kind: type[Object], best: str | None, every: tuple[str, ...] = ()) -> None:
        self._versions[kind] = best
        if every:
            self._served[kind] = every

    def apply(self, change: Change[Any]) -> None:
        store = self.store(type(change.subject))
        if change.new is None:
            store.remove(change.subject.key)
        else:
            store.put(change.new)

    # Other states made from this one. They share its stores, except where they differ.

    def copy(self) -> "State":
        state = State(down=self._down)
        state._stores, state._complete, state._current = dict(self._stores), set(self._complete), set(self._current)
        state._versions, state._served = dict(self._versions), dict(self._served)
        return state

    def after(self, changes: Iterable[Change[Any]]) -> "State":
        state, copied = self.copy(), set()
        for change in changes:
            kind = type(change.subject)
            if kind not in copied:
                copied.add(kind)
                state._stores[kind] = Store(self.store(kind))
            state.apply(change)
        return state

    def with_reads(self, live: "State") -> "State":
        """A cache, with consistent reads laid over it. An object that was read alone agrees with the cache."""
        state = self.copy()
        state._stores |= {
            k: store for k, store in live._stores.items() if k in live._complete or k not in self._complete
        }
        state._complete |= live._complete
        state._current |= live._current
        return state

    def taken_as_current(self) -> "State":
        """For an answer that may lag, such as a gauge."""
        state = self.copy()
        state._current |= set(map(Read, self._complete))
        return state

    # Asking.

    def take_searches(self) -> Searches | None:
        """The doubtful searches since the last call. None if there were none."""
        if not (self._incomplete or self._unreadable):
            return None
        searches = Searches(frozenset(self._incomplete), frozenset(self._unreadable))
        self._incomplete, self._unreadable = set(), set()
        return searches

    def store(self, kind: type[T]) -> Store[T]:
        """Whatever is known of a kind. Unlike `all`, it does not count as a search."""
        if kind not in self._stores:
            self._stores[kind] = Store()
        return self._stores[kind]

    def all(self, kind: type[T]) -> Store[T]:
        store = self.store(kind)
        if kind not in self._complete:
            self._incomplete.add(kind)
        if store.unreadable:
            self._unreadable.add(kind)
        return store

    def get(self, kind: type[T], key: str) -> T | None:
        if kind not in self._complete and not self.satisfies(Read(kind, key)):
            self._incomplete.add(kind)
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
