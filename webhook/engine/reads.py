"""The one interpreter of `Read`, for rules, controllers and derivations alike."""

from collections.abc import Iterable
from typing import Any, Generic, NamedTuple, TypeVar

from webhook.model.meta import Object
from webhook.state.state import Read, State

V = TypeVar("V")


class Progress(NamedTuple, Generic[V]):
    """How far the state could bear out a generator."""

    items: list[V]
    reads: list[Read]  # until these are made, and it is run again, the items may not be all
    unreadable: frozenset[type[Object]] = frozenset()  # kinds that it searched, and that have an unreadable object


_NOTHING = Progress[Any]([], [])  # what most rules say of most objects. Nobody changes its lists


class Together(Read):
    """A read that is followed at once by another, which need not wait for it. Both are made at the same time."""

    __slots__ = ()


def advance(generator: Iterable[V | Read], state: State) -> Progress[V]:
    """Take its items, up to the first read that the state does not satisfy. A search of a kind that is not complete
    is a read of that kind too."""
    state.take_searches()
    items: list[V] = []
    reads = []
    for item in generator:
        if not isinstance(item, Read):
            items.append(item)
            continue
        if not state.satisfies(item):
            reads.append(item)
        if reads and not isinstance(item, Together):
            return Progress(items, reads)
    if searches := state.take_searches():
        return Progress(items, [Read(kind) for kind in searches.incomplete], searches.unreadable)
    return Progress(items, []) if items else _NOTHING
