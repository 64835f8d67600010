"""What a rule is: a pure function that states facts. Configuration decides what follows from them."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

from webhook.model.config import DEFAULT_GRACE_SECONDS, Config, Integration
from webhook.model.meta import Change, Object, Operation, T
from webhook.policy.finding import Level
from webhook.state.clock import Clock
from webhook.state.state import Read, Source, State

Entrance = Literal["admission", "check", "audit"]
DENY: Literal["deny"] = "deny"
WARN: Literal["warn"] = "warn"


class Fault(NamedTuple):
    field: str
    message: str
    # What offends. On an update, a fault is old if the old object had one with the same value.
    value: Hashable = None
    advisory: bool = False  # harm is possible and not proved, so it warns even where its rule denies


Faults = Iterator[Fault | Read]


@dataclass(slots=True)
class Context:
    state: State  # in `check`, the cluster as it will be after the whole change
    clock: Clock
    config: Config
    entrance: Entrance
    dry_run: bool = True
    grace: float = DEFAULT_GRACE_SECONDS
    before: State | None = None  # in `check`, the cluster before the change
    # What the rules of an audit work out once and share. Elsewhere the state changes under them.
    memo: dict[Hashable, Any] = field(default_factory=dict)

    def mention(self, other: Object, to: Object) -> str:
        """Someone who may write in one namespace is not told what is in another."""
        if self.entrance == "admission" and to.namespace and other.namespace not in ("", to.namespace):
            return f"another namespace's {type(other).__name__}"
        return other.title


@dataclass(frozen=True, eq=False)
class Rule:
    id: str
    kinds: tuple[type[Object], ...]
    doc: str
    judge: Callable[[Any, Context], Faults]
    transition: bool  # judges a Change, not an object
    default: Level
    on: tuple[Operation, ...] = ("CREATE", "UPDATE")
    entrances: tuple[Entrance, ...] = ("admission", "check", "audit")
    reads: tuple[Source, ...] = ()  # what it searches, which `serve` must watch
    gets: tuple[type[Object], ...] = ()  # what it only reads by name
    integration: Integration | None = None  # runs at admission only when this is enabled
    # Part of the guarantee: if a read that it needs fails, the request gets no verdict. Any other rule is passed over.
    fails_closed: bool = False

    @property
    def summary(self) -> str:
        return self.doc.partition(". ")[0].removesuffix(".") + "."


class Options(TypedDict, total=False):
    default: Literal["deny", "warn"]
    on: tuple[Operation, ...]
    entrances: tuple[Entrance, ...]
    reads: tuple[Source, ...]
    gets: tuple[type[Object], ...]
    integration: Integration
    fails_closed: bool


def _declare(id_: str, kinds: Any, is_transition: bool, options: Options) -> Callable[[Any], Rule]:
    kinds = kinds if isinstance(kinds, tuple) else (kinds,)
    return lambda judge: Rule(id_, kinds, " ".join(judge.__doc__.split()), judge, is_transition, **options)


def rule(
    id_: str, kind: type[T] | tuple[type[T], ...], **options: Unpack[Options]
) -> Callable[[Callable[[T, Context], Faults]], Rule]:
    """Declare a rule about one object. An update answers only for the faults that it brings."""
    return _declare(id_, kind, False, options)


def transition(
    id_: str, kind: type[T] | tuple[type[T], ...], **options: Unpack[Options]
) -> Callable[[Callable[[Change[T], Context], Faults]], Rule]:
    """Declare a rule about a step. Its faults always count, and a stored object makes no step to audit."""
    options.setdefault("entrances", ("admission", "check"))
    return _declare(id_, kind, True, options)


def reported(id_: str, default: Level, entrance: Entrance, doc: str) -> Rule:
    """Declare a rule about something other than a typed object. Whoever finds a fault calls `Policy.report`."""
    return Rule(id_, (), doc, lambda *_: iter(()), False, default, on=(), entrances=(entrance,))
