"""What is reported."""

from typing import Literal

from msgspec import Struct

from webhook.model.kinds import KINDS
from webhook.model.meta import Object, key_of

Level = Literal["deny", "warn", "unchecked"]


class Reference(Struct, frozen=True, rename="camel"):
    """Names the object that a finding is about."""

    api_version: str
    kind: str
    namespace: str | None
    name: str

    @classmethod
    def to(cls, obj: Object) -> "Reference":
        kind = KINDS[type(obj)]
        return cls(kind.api_version(), kind.name, obj.namespace or None, obj.name)

    def __str__(self) -> str:
        """As a waiver names it."""
        return f"{self.kind}/{key_of(self.namespace or '', self.name)}"


class Finding(Struct, frozen=True):
    """A violation with its level and its place. Its fields are public, as `-o json` writes them."""

    rule: str
    level: Level
    message: str
    field: str
    object: Reference
    file: str | None = None
    line: int | None = None
    cluster: str | None = None  # its name in the config
