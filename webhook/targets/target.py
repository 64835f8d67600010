"""A target is one cluster, as the repository shows it. A binding puts something into a target, for a stated reason."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from webhook.repository.contents import Contents
from webhook.tools.installations import Installation

# A basis says why something is taken to be in a target. The strongest comes first.
Basis = Literal[
    "declared",  # the config or the command line says so
    "traced",  # a chain of links leads to it from the cluster's root
    "sole",  # the repository shows one cluster, or none, and nothing contradicts that
    "guessed",  # by a folder's name, by resembling other entries, or because it is left over
]

MAIN = "(main)"  # the part for everything that is known to be in the cluster
NEVER_APPLIED = ""  # the part of a fixture, an example, or a source whose build is deployed in its place


class Binding(Struct, frozen=True, eq=False):
    """A binding puts an entry's units for one destination, or an installer's files, into a target.

    The chain of links that leads to each unit is its `lineage`.
    """

    key: str  # the path of the entry or of the installer's first file
    basis: Basis
    reason: str  # completes "It is in this cluster because"
    # Bindings with the same part are known to be applied together. A denial must be provable within one part.
    part: str = MAIN
    after: Sequence[Contents] = ()
    before: Sequence[Contents] = ()
    installation: Installation | None = None
    has_pools: bool = False
    is_unlisted: bool = False  # it may affect an address, and none of the config's `clusters` lists it


class Target(Struct, eq=False):
    """One cluster, or else some files that are judged by themselves because no cluster is known to get them."""

    name: str  # empty if nothing names it
    basis: Basis  # the basis on which it has that name
    bindings: list[Binding] = []
    label: str = ""  # for one without a name, the folder or file that sets it apart from the others
    is_cluster: bool = True
    is_alternative: bool = False  # it is one of several ways to combine entries that contradict each other
    is_inferred: bool = False  # its root is known only by how it differs from other folders
    is_whole: bool = False  # its bindings are all that the repository has for it
    destination: str = ""  # what a delivery tool in another cluster calls it
    # The cluster in the config whose paths lead to it. That is the target itself, unless it is a link's destination.
    listed_by: str = ""
    root: str = ""  # the folder that stands for it
    suggested_name: str = ""  # for one without a name: what `init` calls it, and what `--only` accepts

    @property
    def is_applied(self) -> bool:
        """Whether some cluster is taken to get it. That also holds for what lies beside named clusters with no hub."""
        return self.is_cluster or self.basis == "sole"

    @property
    def after(self) -> list[Contents]:
        return [contents for binding in self.bindings for contents in binding.after]

    @property
    def installations(self) -> list[Installation]:
        return [binding.installation for binding in self.bindings if binding.installation]

    @property
    def is_only_installed(self) -> bool:
        """Whether an installer's files are the only evidence of this cluster."""
        return bool(self.bindings) and all(binding.installation for binding in self.bindings)

    @property
    def title(self) -> str:
        return self.name or self.label
