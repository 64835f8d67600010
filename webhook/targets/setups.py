"""Joins installers' files to the clusters that they set up, or creates a cluster for them."""

from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import NamedTuple

from msgspec import Struct

from webhook.engine.declarer import Identity
from webhook.model.text import plain
from webhook.repository.contents import Contents
from webhook.targets import paths
from webhook.targets.target import MAIN, NEVER_APPLIED, Basis, Binding, Target
from webhook.tools.installations import Installation


class Ranges(NamedTuple):
    """What an installer's files say in one revision."""

    spans: frozenset[object]  # the pod and Service ranges
    identity: Identity | None


class Setup(Struct, frozen=True, eq=False):
    """The facts about a set of installer's files that are used to find the cluster that they set up."""

    key: str  # the first file
    after: Ranges | None = None
    before: Ranges | None = None
    given_name: str = ""  # the name that the files give their cluster
    named: str = ""  # the known cluster whose name is in their path, or is the given name
    makes_a_cluster: bool = True  # otherwise they are only patches, nodes' files, add-ons or samples
    is_remote: bool = False  # they are applied to one cluster, and describe another, as Cluster API's objects do
    is_sample: bool = False
    listed_by: str = ""
    applied_in: Contents | None = None  # the unit that has them, if a link applies it
    addresses: frozenset[str] = frozenset()
    installation: Installation | None = None

    @property
    def folder(self) -> str:
        return paths.parent_of(self.key)

    @property
    def latest(self) -> Ranges:
        return self.after or self.before or Ranges(frozenset(), None)


class _Placement(NamedTuple):
    target: Target
    basis: Basis
    reason: str


def _of_the_only_cluster(setups: Sequence[Setup]) -> list[Setup]:
    """Return the setups that can all belong to one cluster, because their ranges agree and their identities do too.

    The base decides, so that a new cluster's files are not mistaken for the old one's. Files that replace all the
    others are the same cluster's too.
    """
    for is_after in (False, True):
        ranges_of = {setup: ranges for setup in setups if (ranges := setup.after if is_after else setup.before)}
        identities = {ranges.identity for ranges in ranges_of.values() if any(ranges.identity or ())}
        if len({ranges.spans for ranges in ranges_of.values()}) == 1 and len(identities) < 2:
            others = [setup for setup in setups if setup not in ranges_of]
            if len(others) == 1 and not any(setup.before if is_after else setup.after for setup in ranges_of):
                return [*ranges_of, *others]
            return [*ranges_of, *(setup for setup in others if setup.latest == next(iter(ranges_of.values())))]
    return []


def _outside_roles(folder: str) -> str:
    """Cut a path off before `roles`. An Ansible role is named after a step of the work, and not after a cluster."""
    return paths.joined(takewhile(lambda step: step != "roles", paths.steps_of(folder)))


class _Joiner:
    def __init__(self, targets: Sequence[Target], setups: Sequence[Setup], names: Collection[str]) -> None:
        clusters = [target for target in targets if target.is_cluster]
        self._names = names
        self._by_name = {target.name or target.suggested_name: target for target in reversed(clusters)}
        self._by_contents = {
            contents: target
            for target in reversed(clusters)
            for binding in target.bindings
            for contents in (*binding.after, *binding.before)
        }
        self._only = clusters[0] if len(clusters) == 1 else None
        self._has_several = len(clusters) > 1
        local = [setup for setup in setups if setup.makes_a_cluster and not setup.is_remote]
        unlisted = [setup for setup in local if not setup.listed_by]
        # Beside the only cluster, a name that just the config has does not make a lone installer's cluster another one.
        unplaced = [
            setup for setup in unlisted if not setup.named or setup.named in self._by_name or len(unlisted) == 1
        ]
        self._joining = _of_the_only_cluster(unplaced) if self._only and len(unlisted) == len(local) else []
        self._self_named = {setup.named for setup in local if setup.named and setup.given_name == setup.named}
        remote = [setup for setup in setups if setup.is_remote and setup.makes_a_cluster]
        self._lone_remote = remote[0] if len(remote) == 1 and not local else None
        self.new: list[Target] = []
        self.namesakes: set[Target | None] = set()  # new targets whose name a later one wanted too
        self._new_by_name: dict[str, Target] = {}

    def _is_stray(self, setup: Setup) -> bool:
        """Whether a setup lies in the folder of a cluster that another file sets up, and names a different cluster."""
        return setup.named in self._self_named and setup.given_name not in ("", setup.named)

    def _by_its_name(self, setup: Setup) -> _Placement | None:
        target = self._by_name.get(setup.named) or self._new_by_name.get(setup.named) if setup.named else None
        if target is None:
            return None
        if setup.given_name == setup.named and not target.is_alternative:
            return _Placement(target, "traced", "it gives its cluster this name")
        if target.is_only_installed:
            return _Placement(target, "sole", "it is in the folder of this cluster's other files")
        return _Placement(target, "guessed", "its path has the name of this cluster")

    def _the_only_cluster(self) -> _Placement | None:
        if self._only is None:
            return None
        if self._only.basis in ("declared", "guessed"):
            return _Placement(self._only, "guessed", "nothing says which cluster it sets up, and no other is known")
        return _Placement(self._only, "sole", "the repository shows no other cluster")

    def _described_by(self, setup: Setup) -> _Placement | None:
        """Find the cluster that a Cluster API setup describes.

        A cluster that manages itself holds its own description.
        """
        if (placement := self._by_its_name(setup)) and not any(
            binding.installation for binding in placement.target.bindings
        ):
            return placement
        if setup is not self._lone_remote or self._only is None:
            return None
        texts = (layer for contents in self._only.after for values in contents.values for layer in values.layers)
        if setup.applied_in is None or any(address in text for text in texts for address in setup.addresses):
            return _Placement(
                self._only, "guessed", "it is the only description of a cluster, and no other cluster is known"
            )
        return None

    def _placement_of(self, setup: Setup) -> _Placement | None:
        if setup.is_remote:
            return None if setup.is_sample else self._described_by(setup)
        if setup.applied_in and (target := self._by_contents.get(setup.applied_in)):
            return _Placement(
                target, "guessed" if target.basis == "guessed" else "traced", "a link of this cluster applies it"
            )
        if setup.listed_by:
            return _Placement(
                self._by_name[setup.listed_by], "declared", f"the config lists it for cluster {setup.listed_by}"
            )
        if setup.is_sample or self._is_stray(setup):
            return None
        only = self._only
        if setup in self._joining and only and (only.name not in self._names or setup.named in ("", only.name)):
            return self._by_its_name(setup) if setup.given_name == only.name != "" else self._the_only_cluster()
        if setup.makes_a_cluster or (setup.named and (self._has_several or self.new)):
            return self._by_its_name(setup)
        around = [
            new
            for new in self.new
            if new.is_cluster and paths.is_below(setup.folder, paths.parent_of(new.bindings[0].key))
        ]
        if len(around) == 1:
            return _Placement(around[0], "sole", "it is in the folder of this cluster's other files")
        return self._the_only_cluster()

    def _new_target(self, setup: Setup) -> _Placement:
        if not setup.makes_a_cluster:
            target = Target("", "guessed", label=setup.folder, is_cluster=False)
            self.new.append(target)
            return _Placement(target, "guessed", "nothing says which cluster it is for")
        name = setup.given_name if self._is_stray(setup) else setup.named or setup.given_name
        basis: Basis = "traced" if name and name == setup.given_name else "guessed"
        name = name or paths.short_name(_outside_roles(setup.folder)) or "default"
        if name in self._by_name or name in self._new_by_name:
            self.namesakes.add(self._new_by_name.get(name))
            name = setup.key
        target = self._new_by_name[name] = Target(name, basis)
        self.new.append(target)
        return _Placement(target, "traced", "it sets up this cluster")

    def join(self, setup: Setup) -> None:
        target, basis, reason = self._placement_of(setup) or self._new_target(setup)
        part = NEVER_APPLIED if setup.is_sample else f"installer {setup.key}" if basis == "guessed" else MAIN
        target.bindings.append(Binding(setup.key, basis, plain(reason), part, installation=setup.installation))
        name = setup.given_name if setup.is_remote else setup.named
        if name and target.is_alternative and not target.name:
            target.name = target.suggested_name
        elif name and target is self._only and not target.listed_by and (setup in self._joining or not target.name):
            target.name = name  # as the config or the installer calls it


def with_setups(targets: Sequence[Target], setups: Sequence[Setup], names: Collection[str]) -> list[Target]:
    """Bind each setup, and return the targets, including the clusters that only setups reveal.

    `names` are the cluster names that the config or the command line uses.
    """
    joiner = _Joiner(targets, setups, names)
    for setup in sorted(setups, key=lambda setup: (not setup.makes_a_cluster, setup.is_remote, setup.key)):
        joiner.join(setup)
    for target in filter(None, joiner.namesakes):
        target.name = target.bindings[0].key
    return [*targets, *sorted(joiner.new, key=lambda target: target.title)]
