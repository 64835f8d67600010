"""One pure function says how derived objects differ from what their sources want.

The controller makes its changes, `check --show-derived` prints them, and `audit` reports its drift.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from random import Random
from typing import Any, Literal, NamedTuple

from webhook.model.config import Config, ControllerName
from webhook.model.meta import Change, Object
from webhook.state.state import Read, Source, State


class Drift(NamedTuple):
    """A difference that upstream's controller should not have left either. Not every change comes with one."""

    what: Literal["missing", "stale", "duplicated", "differs"]
    about: Object
    field: str
    message: str


class Obstacle(NamedTuple):
    """Why a source gets no derived object. A rule reports the same thing."""

    about: Object
    message: str


# Changes come in the order in which to make them.
Differences = Iterator[Change[Any] | Drift | Obstacle | Read]


@dataclass(frozen=True)
class Derivation:
    name: ControllerName
    source: type[Object]
    derived: type[Object]
    reads: tuple[Source, ...]
    keys: Callable[[State], Iterable[str]]  # a key names objects that are settled together
    affected: Callable[[Change[Any], State], Iterable[str]]
    differences: Callable[[str, State, Config, Random], Differences]
    upstream: str  # the controller that does this job otherwise
    ordered: bool = True  # a derived object is changed or deleted only once the changes before it are made
    # The object that gets the Event when a change for a key fails. By default, the source of that key.
    blamed: Callable[[str, Change[Any], State], Object] | None = None
