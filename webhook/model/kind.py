"""What ipwarden knows of a kind, and of a product that brings kinds of its own."""

from typing import NamedTuple

from webhook.model.meta import Object

# How many values `serve` keeps of one object; see `limits.py`.
FEW = 256  # in a kind that applications have
MANY = 4096  # in a pool or a machine
MOST = 16384  # in a pool that lists every address that it has handed out


class Kind(NamedTuple):
    """A model, and where the API serves it."""

    model: type[Object]
    group: str
    versions: tuple[str, ...]  # best first; all have the fields that the model reads
    plural: str
    namespaced: bool = False
    custom: bool = False  # comes from a CRD, so a cluster may lack it
    admit_if: str = ""  # CEL that narrows what an integration sends to the webhook
    essential: bool = False  # without it there is nothing to say. Any other kind may merely be unknown
    # One that came and went can only delay a release, so a cache that equals a consistent list may stand in for it.
    # A range that did so would pass for cover.
    only_blocks: bool = False
    # Every release lists it. So its list is compressed, which saves `serve` a third of the work, and the last is kept.
    listed_often: bool = False
    optional: bool = False  # a state without it, or an install without the right to list it, is judged without it
    only_named: str = ""  # the one object, in any namespace, that the model is for
    # Another way to list the objects of that model. `serve` watches it apart; elsewhere its objects are that model's.
    view_of: type[Object] | None = None
    most_values: int = 0  # that `serve` keeps of one object; 0 for no limit. See `limits.py`

    @property
    def name(self) -> str:
        return self.model.KIND

    @property
    def for_kubectl(self) -> str:
        shared = self.name != self.model.__name__ and self.group
        return f"{self.plural}.{self.group}" if shared else self.name.lower()

    def api_version(self, version: str | None = None) -> str:
        return f"{self.group}/{version or self.versions[0]}".removeprefix("/")


def custom(
    model: type[Object], group: str, versions: tuple[str, ...], plural: str, namespaced: bool = False, most: int = MANY
) -> Kind:
    """A kind from a CRD that a cluster is judged without, if it lacks it."""
    return Kind(model, group, versions, plural, namespaced, custom=True, optional=True, most_values=most)


def config_map(model: type[Object], name: str) -> Kind:
    return Kind(model, "", ("v1",), "configmaps", namespaced=True, optional=True, only_named=name, most_values=MANY)


class Provider(NamedTuple):
    """A product that hands out addresses."""

    name: str
    kinds: list[Kind]
    annotations: tuple[str, ...] = ()  # how those start by which a Service asks it for an address
