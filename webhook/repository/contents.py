"""Define the parsed form of a unit: the objects that it gives a cluster, and what could not be read."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from webhook.engine.claim import Place
from webhook.files.builder import Malformed
from webhook.files.documents import Document
from webhook.files.items import Item
from webhook.model.kind import Kind
from webhook.repository.embedded import EmbeddedIn
from webhook.repository.gaps import Gap
from webhook.repository.origin import WrittenIn
from webhook.repository.tree import Tree
from webhook.repository.unit import Applier, Output, Skipped, Unit, Values


class Resource(Struct, frozen=True):
    """An object of a kind that rules judge, or another document that may declare addresses."""

    item: Item  # has no data if the document is not valid YAML
    kind: Kind | None
    output: Output
    written_in: WrittenIn | None = None  # None unless a tool rendered it
    not_yaml: str | Malformed = ""  # the template expression that makes it invalid YAML, or the parse error
    is_template: bool = False  # `item` has only its literal fields
    doubt: str = ""  # for an object embedded in another, why the cluster may not get it

    def place(self, field: str) -> Place:
        if self.written_in:
            return self.written_in.place(self.item, field or "metadata.name")
        return Place(self.item.document.file, self.item.line(field))


def texts_of(resources: Iterable[Resource]) -> list[str]:
    """Return the text of each document that some resources are in. That of a List comes once, not for each item."""
    return list(dict.fromkeys(resource.item.document.text for resource in resources))


class Contents(Struct, frozen=True, eq=False):
    """Everything that one rendered unit gives a cluster, together with the gaps in it."""

    unit: Unit
    tree: Tree  # the revision that it was read from
    inputs: frozenset[Path]
    values: tuple[Values, ...]
    objects: tuple[Resource, ...]
    appliers: tuple[Applier, ...]
    # The ConfigMaps, Secrets and sources that a link may refer to. They are parsed only when one does.
    references: tuple[Resource, ...]
    namespaces: tuple[Resource, ...]  # the Namespace objects that it defines
    gaps: tuple[Gap, ...]
    documents: int
    skipped: int
    unbuilt: Skipped | None = None
    installers: tuple[Resource, ...] = ()  # the documents that configure a cluster installer, such as kubeadm
    crds: tuple[Document, ...] = ()  # the CustomResourceDefinitions of pool kinds

    @property
    def problems(self) -> list[Gap]:
        """The gaps that explain why part of the unit was not rendered."""
        return [gap for gap in self.gaps if gap.cause not in ("invalid", "damaged-range", "generators")]

    @property
    def failed(self) -> bool:
        """Whether the unit's objects may differ from those that a cluster gets, because rendering failed.

        Objects that are written out in a remote chart's values are known, even though the chart was not rendered.
        """
        is_from_values = bool(self.objects) and all(
            isinstance(resource.written_in, EmbeddedIn) for resource in self.objects
        )
        return not is_from_values and any(not gap.partial for gap in self.problems)
