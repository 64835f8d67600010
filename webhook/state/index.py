"""Indexes. Each is declared once, beside the code that asks it, and built by the stores that need it."""

from bisect import bisect_left, insort
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from socket import AF_INET, AF_INET6
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from pytricia import PyTricia
from sortedcontainers import SortedList

from webhook.model.meta import T
from webhook.model.net import Family, Prefix, Span, bits, merged

_SMALL_GROUP = 8


class Structure(Protocol):
    def add(self, value: Any, key: str) -> None: ...
    def remove(self, value: Any, key: str) -> None: ...


S = TypeVar("S", bound=Structure)


class Index(Generic[T, S]):
    """Files each object of `kind` in a `structure`, under each of its `values`."""

    def __init__(self, kind: type[T], structure: Callable[[], S], values: Callable[[T], Iterable[Hashable]]) -> None:
        self.kind = kind
        self.structure = structure
        self.values = values


class Groups:
    """Keys by an exact value."""

    def __init__(self) -> None:
        self._keys: dict[Hashable, set[str]] = {}
        self._sorted: dict[Hashable, SortedList] = {}  # of the large groups that were asked for, kept up to date

    def add(self, value: Hashable, key: str) -> None:
        keys = self._keys.setdefault(value, set())
        if value in self._sorted and key not in keys:
            self._sorted[value].add(key)
        keys.add(key)

    def remove(self, value: Hashable, key: str) -> None:
        self._keys[value].remove(key)
        if value in self._sorted:
            self._sorted[value].remove(key)
        if not self._keys[value]:
            del self._keys[value]
            self._sorted.pop(value, None)

    def keys(self, value: Hashable) -> Sequence[str]:
        """In order. Do not change the store while going through them."""
        if self.count(value) <= _SMALL_GROUP:
            return sorted(self._keys.get(value, ()))
        if value not in self._sorted:
            self._sorted[value] = SortedList(self._keys[value])
        keys: Sequence[str] = self._sorted[value]
        return keys

    def count(self, value: Hashable) -> int:
        return len(self._keys.get(value, ()))

    def values(self) -> list[Any]:
        return list(self._keys)


class Prefixes(Groups):
    """Keys by prefix. Two prefixes overlap only if one contains the other."""

    def __init__(self) -> None:
        super().__init__()
        # A tree per family: in a shared one, a00::1 would match 10.0.0.0/8.
        self._trees = {"IPv4": PyTricia(32, AF_INET), "IPv6": PyTricia(128, AF_INET6)}
        self._order = SortedList()

    def add(self, value: Any, key: str) -> None:
        if not self.count(value):
            self._order.add(value)
            self._trees[value.family][str(value)] = value
        super().add(value, key)

    def remove(self, value: Any, key: str) -> None:
        super().remove(value, key)
        if not self.count(value):
            self._order.remove(value)
            del self._trees[value.family][str(value)]

    def containing(self, prefix: Prefix) -> Iterator[Prefix]:
        """Narrowest first, starting with `prefix` itself."""
        if not self._keys:
            return
        tree = self._trees[prefix.family]
        node = tree.get_key(str(prefix))
        while node is not None:
            yield tree[node]
            node = tree.parent(node)

    def overlapping(self, prefix: Prefix) -> Iterator[Prefix]:
        """Those that contain it, then those inside it."""
        yield from self.containing(prefix)
        yield from self._order.irange(prefix, (prefix.last + 1, 0), inclusive=(False, False))


class Filed(NamedTuple):
    """One of an object's items, with its span. The item need not be hashable."""

    span: Span
    position: int  # among the items of its object
    item: Any

    def __hash__(self) -> int:
        return self.position


_Entry = tuple[int, int, str, int, Any]  # two ends, key, position and item


class Intervals:
    """Items by span. Finding those that overlap a span takes time in proportion to how many are taken.

    It is an interval tree whose nodes are prefixes. A span of several addresses hangs on the smallest prefix that
    contains it, so it crosses the middle of that prefix. Those of a node that reach an address are then a run, in the
    order of their first addresses or of their last.
    """

    def __init__(self) -> None:
        self._order = SortedList()
        self._prefixes = Prefixes()
        self._nodes: dict[Prefix, tuple[list[_Entry], list[_Entry]]] = {}  # by rising first, and by falling last

    def __len__(self) -> int:
        return len(self._order)

    @staticmethod
    def _node(span: Span) -> Prefix:
        return Prefix.around(span.first, bits(span.first) - (span.first ^ span.last).bit_length())

    def add(self, value: Filed, key: str) -> None:
        (first, last), position, item = value
        self._order.add(entry := (first, last, key, position, item))
        if first < last:
            if (node := self._node(value.span)) not in self._nodes:
                self._nodes[node] = [], []
                self._prefixes.add(node, "")
            rising, falling = self._nodes[node]
            insort(rising, entry)
            insort(falling, (-last, first, key, position, item))

    def remove(self, value: Filed, key: str) -> None:
        (first, last), position, _ = value
        self._order.remove(next(self._order.irange((first, last, key, position))))
        if first < last:
            rising, falling = self._nodes[node := self._node(value.span)]
            del rising[bisect_left(rising, (first, last, key, position))]
            del falling[bisect_left(falling, (-last, first, key, position))]
            if not rising:
                del self._nodes[node]
                self._prefixes.remove(node, "")

    def starting(self, lowest: tuple[int, ...], highest: tuple[int, ...]) -> Iterator[Any]:
        """The items whose first and last addresses, as a pair, lie between these two."""
        return (entry[-1] for entry in self._order.irange(lowest, highest))

    def overlapping(self, span: Span) -> Iterator[Any]:
        """Those that have its first address, from the narrowest prefix outwards; then the others, in order."""
        ip = span.first
        yield from self.starting((ip,), (ip, ip + 1))
        for node in self._prefixes.containing(Prefix.around(ip)):
            rising, falling = self._nodes[node]
            entries, bound = (rising, ip) if 2 * ip < node.first + node.last else (falling, -ip)
            for entry in entries:
                if entry[0] > bound:
                    break
                yield entry[-1]
        if ip < span.last:
            yield from self.starting((ip + 1,), (span.last + 1,))


class Space:
    """What some prefixes hold between them, with overlaps counted once. Worked out once after each change."""

    def __init__(self) -> None:
        self._prefixes = Groups()
        self._merged: dict[Family, tuple[list[Span], int]] = {}

    def add(self, value: Prefix, key: str) -> None:
        if not self._prefixes.count(value):
            self._merged.clear()
        self._prefixes.add(value, key)

    def remove(self, value: Prefix, key: str) -> None:
        self._prefixes.remove(value, key)
        if not self._prefixes.count(value):
            self._merged.clear()

    def spans(self, family: Family) -> list[Span]:
        return self._of(family)[0]

    def size(self, family: Family) -> int:
        return self._of(family)[1]

    def _of(self, family: Family) -> tuple[list[Span], int]:
        if family not in self._merged:
            spans = merged(prefix.allocatable for prefix in self._prefixes.values() if prefix.family == family)
            self._merged[family] = spans, sum(span.size for span in spans)
        return self._merged[family]


class Points:
    """Addresses in order, so that counting those in a span takes two bisections."""

    def __init__(self) -> None:
        self._values = SortedList()

    def add(self, value: int, key: str) -> None:
        self._values.add(value)

    def remove(self, value: int, key: str) -> None:
        self._values.remove(value)

    def count(self, span: Span) -> int:
        return max(0, int(self._values.bisect_right(span.last) - self._values.bisect_left(span.first)))

    def within(self, span: Span, reverse: bool = False) -> Iterator[int]:
        yield from self._values.irange(span.first, span.last, reverse=reverse)
