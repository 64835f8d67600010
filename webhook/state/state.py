"""Hold the known objects of a cluster, together with a record of which kinds are fully known."""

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
    """A request for a consistent read of one object or, without a key, of a whole kind.

    A rule or a controller yields one to say "what follows holds only if this is current". If there is a cluster, the
    read is made and the rule runs again. Offline, a rule whose read the state cannot answer is reported as `unchecked`.
    """

    kind: type[Object]
    key: str | None = None


class Searches(NamedTuple):
    """The kinds that were searched while they were not fully known, so that a search may have missed an object."""

    incomplete: frozenset[type[Object]]
    unreadable: frozenset[type[Object]]  # the kinds that have an object that could not be decoded


class State:
    """The known objects of a cluster by kind, with their indexes, and how much is known of each kind.

    A kind is *complete* if every object of it is here, though perhaps with a watch's lag. It is *current* if its
    objects come from a consistent list, or from a file, which cannot be made any more current.
    """

    def __init__(
        self,
        stores: Mapping[type[Object], Store[Any]] | None = None,
        down: Iterable[type[Object]] = (),
        versions: Mapping[type[Object], str | None] | None = None,
    ) -> None:
        """The kinds in `stores` count as complete but not current, as in a cache. Those in `down` have no watch now."""
        self._down = frozenset(down)
        self._stores = dict(stores or {})
        self._complete = set(self._stores)
        self._current: set[Read] = set()
        self._served: dict[type[Object], tuple[str, ...]] = {}
        self._versions: dict[type[Object], str | None] = dict(versions or {})
        self._incomplete: set[type[Object]] = set()
        self._unreadable: set[type[Object]] = set()

    @classmethod
    def from_lists(cls, objects: Iterable[Object], listed: Iterable[type[Object]]) -> "State":
        """Return a state with these objects, in which the `listed` kinds are complete and current."""
        state = cls()
        for obj in objects:
            state.store(type(obj)).put(obj)
        for kind in listed:
            state.listed(kind)
        return state

    # These methods say how much is known.

    @property
    def complete(self) -> AbstractSet[type[Object]]:
        return self._complete

    @property
    def versions(self) -> Mapping[type[Object], str | None]:
        """Return the preferred API version of each kind, where it is known, or None if the cluster lacks the kind."""
        return self._versions

    @property
    def served(self) -> Mapping[type[Object], tuple[str, ...]]:
        """Return all the API versions in which the cluster serves each kind, where they are known."""
        return self._served

    def expects(self, kind: type[Object]) -> bool:
        """Return whether the kind is complete, or is only missing because its watch is down and can be read live.

        If neither holds, rules do without an optional kind.
        """
        return kind in self._complete or kind in self._down

    def satisfies(self, read: Read) -> bool:
        """Return whether the state already has a current answer to this read."""
        if self.has_read(read):
            return True
        # The objects of an incomplete kind never come from a cache, so one that is here is current.
        return read.kind not in self._complete and self.store(read.kind).get(read.key or "") is not None

    def has_read(self, read: Read) -> bool:
        return read in self._current or Read(read.kind) in self._current

    def get_count(self, kind: type[Object]) -> int:
        """Return how many reads of this kind have been recorded."""
        return sum(read.kind is kind for read in self._current)

    # These methods add to what is known.

    def listed(self, kind: type[Object], store: Store[Any] | None = None) -> None:
        """Mark a kind as complete and current. If `store` is given, it replaces the objects of that kind."""
        if store is not None:
            self._stores[kind] = store
        self._complete.add(kind)
        self._current.add(Read(kind))

    def record_get(self, read: Read, found: Object | None) -> None:
        """Record the result of reading one object. `found` is None if the object does not exist."""
        self._current.add(read)
        if found is not None:
            self.store(read.kind).put(found)

    def serves(self, kind: type[Object], best: str | None, every: tuple[str, ...] = ()) -> None:
        """Record the preferred API version of a kind and, if known, all the versions that the cluster serves."""
        self._versions[kind] = best
        if every:
            self._served[kind] = every

    def apply(self, change: Change[Any]) -> None:
        store = self.store(type(change.subject))
        if change.new is None:
            store.remove(change.subject.key)
        else:
            store.put(change.new)

    # These methods derive a new state, which shares this one's stores except where the two differ.

    def copy(self) -> "State":
        state = State(down=self._down)
        state._stores, state._complete, state._current = dict(self._stores), set(self._complete), set(self._current)
        state._versions, state._served = dict(self._versions), dict(self._served)
        return state

    def after(self, changes: Iterable[Change[Any]]) -> "State":
        """Return the state as it would be after these changes. This state is not modified."""
        state, copied = self.copy(), set()
        for change in changes:
            kind = type(change.subject)
            if kind not in copied:
                copied.add(kind)
                state._stores[kind] = Store(self.store(kind))
            state.apply(change)
        return state

    def with_reads(self, live: "State") -> "State":
        """Return this cached state with the consistent reads in `live` laid over it.

        A complete kind of which only single objects were read keeps its cached store, because those objects are known
        to agree with the cache.
        """
        state = self.copy()
        state._stores |= {
            kind: store for kind, store in live._stores.items() if kind in live._complete or kind not in self._complete
        }
        state._complete |= live._complete
        state._current |= live._current
        return state

    def taken_as_current(self) -> "State":
        """Return a copy in which every complete kind counts as current. Use it only where lag is harmless."""
        state = self.copy()
        state._current |= set(map(Read, self._complete))
        return state

    # These methods query the objects.

    def take_searches(self) -> Searches | None:
        """Return the kinds that were searched without being fully known since the last call, or None if none were."""
        if not (self._incomplete or self._unreadable):
            return None
        searches = Searches(frozenset(self._incomplete), frozenset(self._unreadable))
        self._incomplete, self._unreadable = set(), set()
        return searches

    def store(self, kind: type[T]) -> Store[T]:
        """Return the known objects of a kind. Unlike `all`, this is not recorded for `take_searches`."""
        if kind not in self._stores:
            self._stores[kind] = Store()
        return self._stores[kind]

    def all(self, kind: type[T]) -> Store[T]:
        """Return the known objects of a kind, and record for `take_searches` if some may be missing or unreadable."""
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

    def iter_found(self, index: Index[T, G], value: Hashable) -> Iterator[T]:
        """Yield the objects that an index has under a value, in order of key. They are looked up only as needed."""
        store = self.all(index.kind)
        return map(store.__getitem__, store.index(index).keys(value))

    def find(self, index: Index[T, Groups], value: Hashable) -> list[T]:
        return list(self.iter_found(index, value))

    def containing(self, index: Index[T, Prefixes], prefix: Prefix) -> Iterator[tuple[Prefix, T]]:
        return (
            (indexed, obj)
            for indexed in self.index(index).containing(prefix)
            for obj in self.iter_found(index, indexed)
        )

    def overlapping(self, index: Index[T, Prefixes], prefix: Prefix) -> Iterator[tuple[Prefix, T]]:
        return (
            (indexed, obj)
            for indexed in self.index(index).overlapping(prefix)
            for obj in self.iter_found(index, indexed)
        )
