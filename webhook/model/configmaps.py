"""A ConfigMap that defines pools is a kind of its own here, and keeps only the entries that are read."""

from typing import ClassVar, Self

from msgspec.structs import replace

from webhook.model.meta import Object


class ConfigMap(Object, frozen=True):
    KIND = "ConfigMap"
    READ: ClassVar[tuple[str, ...]] = ()  # how the keys that are read start
    data: dict[str, str] = {}

    def substance(self) -> object:
        return self.data

    def trimmed(self) -> Self:
        return replace(self._keeping(labels=()), data={k: v for k, v in self.data.items() if k.startswith(self.READ)})
