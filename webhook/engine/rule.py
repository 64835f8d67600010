"""What a rule is: a pure function that states facts. Configuration decides what follows from them."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any, Literal, NamedTuple, TypedDict, TypeVar, Unpack

from msgspec import Struct

from webhook.engine.claim import Claim, Use
from webhook.engine.context import Context, EntryPoint
from webhook.engine.finding import Level
from webhook.model.config import Integration
from webhook.model.meta import Change, Object, Operation, T
from webhook.state.state import Read, Source

DENY: Literal["deny"] = "deny"
WARN: Literal["warn"] = "warn"
V = TypeVar("V")


class Violation(NamedTuple):
    """What a rule says is wrong. With a level and a place it becomes a Finding."""

    field: str
    message: str
    # What offends. On an update, a violation is old if the old object had one with the same value.
    value: Hashable = None
    advisory: bool = False  # harm is possible and not proved, so it warns even where its rule denies
    fix: str = ""
    about: Claim | None = None  # the subject's own claim
    against: tuple[Claim, ...] = ()

    def level(self, configured: Level) -> Level:
        """The one place where a level is decided."""
        is_proved = not self.advisory and all(claim.is_certain for claim in (self.about, *self.against) if claim)
        return "warn" if configured == "deny" and not is_proved else configured

    @property
    def text(self) -> str:
        """The fix goes on with the message's sentence, or starts a sentence or a line of its own."""
        if not self.fix:
            return self.message
        return self.message + ("; " if self.fix[0].islower() else "." if self.fix[0] == "\n" else ". ") + self.fix


Violations = Iterator[Violation | Read]


class Rule(Struct, frozen=True, eq=False):
    """A function, with what it judges, where it runs and what it reads. Its docstring is its documentation."""

    id: str
    kinds: tuple[type[Object], ...]
    doc: str
    judge: Callable[..., Violations]
    judges_change: bool  # it is given a Change, not an object
    default: Level
    on: tuple[Operation, ...] = ("CREATE", "UPDATE")
    entry_points: tuple[EntryPoint, ...] = ("admission", "check", "audit")
    reads: tuple[Source, ...] = ()  # what it searches, which `serve` must watch
    claims: tuple[Use, ...] = ()  # the claims that it searches, of whatever kind
    on_pools: bool = False  # it also judges every kind that has pools; at admission, those under `guard`
    on_declarations: bool = False  # it also judges what is written in values and installers' files
    reads_caveats: bool = False
    only_if: Callable[[Any], bool] | None = None  # a test of the subject, made once for all the rules that share it
    gets: tuple[type[Object], ...] = ()  # what it only reads by name
    consults: tuple[type[Object], ...] = ()  # what `check` and `audit` read for it, and `serve` does without
    integration: Integration | None = None  # runs at admission only when this is enabled
    # Part of the guarantee: if a read that it needs fails, the request gets no verdict. Any other rule is passed over.
    fails_closed: bool = False

    @property
    def summary(self) -> str:
        return self.doc.partition(". ")[0].removesuffix(".") + "."


class Options(TypedDict, total=False):
    default: Level
    on: tuple[Operation, ...]
    entry_points: tuple[EntryPoint, ...]
    reads: tuple[Source, ...]
    claims: tuple[Use, ...]
    on_pools: bool
    on_declarations: bool
    reads_caveats: bool
    only_if: Callable[[Any], bool]
    gets: tuple[type[Object], ...]
    consults: tuple[type[Object], ...]
    integration: Integration
    fails_closed: bool


def _declare(id_: str, kinds: Any, judges_change: bool, options: Options) -> Callable[[Any], Rule]:
    kinds = kinds if isinstance(kinds, tuple) else (kinds,)
    return lambda judge: Rule(id_, kinds, " ".join(judge.__doc__.split()), judge, judges_change, **options)


def rule(
    id_: str, kind: type[T] | tuple[type[T], ...], **options: Unpack[Options]
) -> Callable[[Callable[[T, Context], Violations]], Rule]:
    """Declare a rule about one object. An update is reported only for the violations that it brings."""
    return _declare(id_, kind, False, options)


def change_rule(
    id_: str, kind: type[T] | tuple[type[T], ...], **options: Unpack[Options]
) -> Callable[[Callable[[Change[T], Context], Violations]], Rule]:
    """Declare a rule that judges a change, not an object.

    It is reported even if the old object had the same problem, and does not run in `audit`.
    """
    options.setdefault("entry_points", ("admission", "check"))
    return _declare(id_, kind, True, options)


def inspection(
    id_: str, default: Level, *entry_points: EntryPoint
) -> Callable[[Callable[[V], Iterator[Violation]]], Rule]:
    """Declare a rule about something other than a typed object, such as a manifest's text.

    Whoever has that thing passes it to `Policy.inspect`.
    """
    return _declare(id_, (), False, Options(default=default, on=(), entry_points=entry_points))
