"""Runs a rule, a controller or a derivation against a state, and collects the `Read`s that the state cannot answer."""

from collections.abc import Iterable
from typing import Any, Generic, NamedTuple, TypeVar

from webhook.model.meta import Object
from webhook.state.state import Read, State

V = TypeVar("V")


class Progress(NamedTuple, Generic[V]):
    """What a generator has yielded so far, and the reads that it needs in order to go on."""

    items: list[V]
    reads: list[Read]  # the items may be incomplete until these are made and the generator is run again
    unreadable: frozenset[type[Object]] = frozenset()  # kinds that it searched, and that have an unreadable object


_NOTHING = Progress[Any]([], [])  # the usual result. It is shared, so its lists must not be changed


class ConcurrentRead(Read):
    """A read that is followed at once by another, which need not wait for it. Both are made at the same time."""

    __slots__ = ()


def advance(generator: Iterable[V | Read], state: State) -> Progress[V]:
    """Collect a generator's items, up to the first read that the state does not satisfy.

    If the generator searches a kind that the state has only in part, that counts as a read of the whole kind.
    """
    state.take_searches()
    items: list[V] = []
    reads = []
    for item in generator:
        if not isinstance(item, Read):
            items.append(item)
            continue
        if not state.satisfies(item):
            reads.append(item)
        if reads and not isinstance(item, ConcurrentRead):
            return Progress(items, reads)
    if searches := state.take_searches():
        return Progress(items, [Read(kind) for kind in searches.incomplete], searches.unreadable)
    return Progress(items, []) if items else _NOTHING
