"""Defines findings, which are the violations that ipwarden reports, and the verdict on a change."""

from typing import Literal

from msgspec import Struct

from webhook.engine.claim import Claim, Declaration
from webhook.model.kinds import KINDS
from webhook.model.meta import Object, key_of
from webhook.state.state import Read

Level = Literal["deny", "warn", "unchecked"]


class Reference(Struct, frozen=True, rename="camel"):
    """Names the object that a finding is about."""

    api_version: str
    kind: str
    namespace: str | None
    name: str

    @classmethod
    def to(cls, obj: Object) -> "Reference":
        if isinstance(obj, Declaration):
            return cls(*obj.written_in)
        kind = KINDS[type(obj)]
        return cls(kind.api_version(), kind.name, obj.namespace or None, obj.name)

    def __str__(self) -> str:
        """Format the reference as a waiver's `object` is written."""
        return f"{self.kind}/{key_of(self.namespace or '', self.name)}"


class Related(Struct, frozen=True):
    """Another claim that a finding is about."""

    description: str
    addresses: str
    object: Reference | None
    field: str
    file: str | None = None
    line: int | None = None

    @classmethod
    def to(cls, claim: Claim) -> "Related":
        reference = Reference.to(claim.owner) if claim.owner else None
        return cls(str(claim), str(claim.span), reference, claim.field, *claim.origin.place or ())


class Finding(Struct, frozen=True):
    """A violation with its level and its place. Its fields are public, as `-o json` writes them."""

    rule: str
    level: Level
    message: str
    field: str
    object: Reference
    file: str | None = None
    line: int | None = None
    cluster: str | None = None
    addresses: str | None = None  # the addresses of the claim that it is about
    related: tuple[Related, ...] = ()
    fix: str | None = None  # the advice that ends the message, if the rule gives it separately


class Verdict(Struct):
    """The result of running the rules over one change."""

    findings: list[Finding] = []
    reads: list[Read] = []  # until these are made, the findings are not final
    missing_reads: dict[str, list[Read]] = {}  # the missing reads of each rule that is unchecked, by rule id
    would_deny: list[Finding] = []  # the findings that only `mode: warn` keeps from denying
