"""Decides, in one place, which cluster gets each entry of a repository.

The strongest evidence is used first: the config, then roots and the links from them, then there being only one
cluster. What remains is a guess.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from webhook.model.config import Cluster
from webhook.model.text import listing
from webhook.targets import alternatives, bootstraps, build_sources, paths
from webhook.targets.alternatives import Combination, Rivalry
from webhook.targets.bindings import all_bound, bound
from webhook.targets.candidates import Candidate
from webhook.targets.declared import IN_CLUSTER, declared_targets
from webhook.targets.leftovers import Leftovers
from webhook.targets.root_groups import group_roots
from webhook.targets.roots import Root, Roots
from webhook.targets.samples import Samples
from webhook.targets.target import MAIN, Basis, Target
from webhook.targets.variants import by_variant, repeated_by_symlinks


class Circumstances(NamedTuple):
    """What is known beyond the entries themselves."""

    declared: Sequence[Cluster] = ()  # the config's clusters that were read
    configured: Sequence[Cluster] = ()  # all of the config's clusters
    names: Collection[str] = ()  # the cluster names that the config or the command line uses
    has_base: bool = False
    has_state: bool = False
    is_whole_repository: bool = True  # otherwise the PATHs are only some of it
    is_always_remote: Callable[[str], bool] = lambda destination: False
    singleton_charts: Collection[str] = ()  # the charts of which a cluster has only one release


class Membership(NamedTuple):
    """The targets to check, and any doubt about which cluster gets what."""

    targets: list[Target]
    # The places that seem to be for different clusters, where nothing says which. Empty if there is no such doubt.
    doubt: list[str]
    is_doubt_new: bool = False  # the change brings in the first contradiction between two entries


def decide(candidates: Sequence[Candidate], given: Circumstances) -> Membership:
    """Bind each candidate, or its twin behind a symbolic link, to a target. Their order makes no difference."""
    return _Decision(sorted(candidates, key=lambda candidate: (candidate.key, candidate.destination)), given).result()


class _Decision:
    """A decision assigns the candidates to targets step by step, from the strongest evidence to the weakest."""

    def __init__(self, candidates: Sequence[Candidate], given: Circumstances) -> None:
        self._given = given
        self._listed = [candidate for candidate in candidates if candidate.listed_by]
        self._found = [candidate for candidate in candidates if not candidate.listed_by]
        samples = Samples((candidate.outline for candidate in self._found), given.names)
        self._bootstraps = bootstraps.bootstraps_among(
            [candidate for candidate in self._found if not samples.of(candidate.folder, candidate.outline.given)]
        )
        self._found = [candidate for candidate in self._found if candidate not in self._bootstraps]
        outlines = list({candidate.key: candidate.outline for candidate in self._found}.values())
        self._roots = Roots(outlines, Samples(outlines, given.names))
        self._samples = Samples(outlines, {*given.names, *(root.name for root in self._roots.by_folder.values())})
        repeated = repeated_by_symlinks(
            [
                candidate
                for candidate in self._found
                if not (candidate.outline.links or self._roots.of(candidate.outline) or self._is_sample(candidate))
            ]
        )
        listed = {candidate.key for candidate in self._listed}
        self._found = [
            candidate
            for candidate in self._found
            if candidate not in repeated and candidate.outline.alias_of not in listed
        ]
        self._members: dict[Target, list[Candidate]] = {}
        self._doubt: list[str] = []
        self._is_doubt_new = False

    def result(self) -> Membership:
        self._bind_declared()
        local = [candidate for candidate in self._found if not candidate.destination]
        root_by_key = {candidate.key: self._roots.of(candidate.outline) for candidate in self._found}
        self._bind_rooted([(candidate, root) for candidate in local if (root := root_by_key[candidate.key])])
        unrooted = [candidate for candidate in local if not (root_by_key[candidate.key] or self._is_sample(candidate))]
        if not self._has_real_cluster(unrooted):
            self._bind_unrooted(unrooted)
        elif self._listed:
            build_sources.bind_declared_sources(self._members, unrooted, self._given.has_base)
        self._bind_destinations(root_by_key)
        placed = {candidate for members in self._members.values() for candidate in members}
        self._name_the_hub()
        given = self._given
        leftovers = Leftovers(
            self._members, self._samples, self._applied_folders(), given.has_base, given.has_state, bool(given.declared)
        )
        alone = leftovers.place([candidate for candidate in self._found if candidate not in placed])
        alone += bootstraps.join(self._bootstraps, list(self._members), given.singleton_charts)
        for target in self._members:
            bootstraps.drop_taken_over(target, given.singleton_charts)
        return Membership([*self._members, *alone], self._doubt, self._is_doubt_new)

    def _has_real_cluster(self, unrooted: Sequence[Candidate]) -> bool:
        """Return whether a cluster has been found that is more than a sample beside the `unrooted` candidates.

        A cluster in a folder such as `examples/fleet` is real if that folder is the PATH, and has all of those.
        """
        given_paths = {candidate.outline.given for candidate in unrooted}
        for target, members in self._members.items():
            paths_of_all = given_paths | {candidate.outline.given for candidate in members}
            within = paths_of_all.pop() if len(paths_of_all) == 1 else "."
            if target.is_cluster and not self._samples.of(target.root or ".", within):
                return True
        return False

    def _is_sample(self, candidate: Candidate) -> bool:
        return self._samples.of(candidate.folder, candidate.outline.given) is not None

    def _applied_folders(self) -> set[str]:
        return {
            folder
            for members in self._members.values()
            for candidate in members
            for folder in candidate.outline.applies
        }

    def _bind_declared(self) -> None:
        given = self._given
        self._members |= declared_targets(self._listed, given.declared, given.configured, given.is_always_remote)

    def _bind_rooted(self, rooted: Sequence[tuple[Candidate, Root]]) -> None:
        for by_root in group_roots(rooted):
            roots = list(by_root)
            root, members = roots[0], [candidate for root in roots for candidate in by_root[root]]
            name = root.name if len(roots) == 1 else paths.short_name(root.folder)
            if len(roots) > 1:
                target = Target(name, "guessed", is_whole=True)
                for other in roots:
                    namesakes = listing(namesake.folder for namesake in roots if namesake is not other)
                    reason = f"{other.folder} has the same name as {namesakes}"
                    target.bindings += all_bound(by_root[other], "guessed", reason, other.folder)
                self._members[target] = members
            elif self._is_declared_already(root, members):
                reason = f"the config's clusters take the place of its root {root.folder}"
                bindings = all_bound(members, "guessed", reason, root.folder)
                self._members[Target("", "guessed", bindings, root.folder, is_cluster=False)] = members
            elif root.is_synced or not self._split(members, name):
                verb = "is set up from" if root.is_synced else "has its own delivery tool's objects in"
                bindings = all_bound(members, "traced", f"the cluster {verb} {root.folder}")
                self._members[
                    Target(name, root.basis, bindings, is_inferred=not root.is_synced, is_whole=True, root=root.folder)
                ] = members

    def _is_declared_already(self, root: Root, members: Sequence[Candidate]) -> bool:
        """Return whether the config has this root's cluster, by its name or by listing the folders that it applies."""
        if any(cluster.name == root.name for cluster in self._given.configured):
            return True
        listed = {candidate.outline.given for candidate in self._listed}
        applied = {folder for candidate in members for folder in candidate.outline.applies}
        return any(not listed.isdisjoint(paths.lineage(folder)) for folder in applied)

    def _leaders(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Return the entries with links, except those that lie in a folder that another entry applies without them."""
        appliers: defaultdict[str, set[str]] = defaultdict(set)
        for candidate in candidates:
            for folder in candidate.outline.applies:
                appliers[folder].add(candidate.key)
        return [
            candidate
            for candidate in candidates
            if candidate.outline.links
            and not any(
                appliers[folder] and candidate.key not in appliers[folder] for folder in paths.lineage(candidate.folder)
            )
        ]

    def _bind_unrooted(self, candidates: Sequence[Candidate]) -> None:
        """Bind the entries of a repository that has no root.

        The entries that have links stand in for a root. If there are none, every entry is taken to be applied.
        """
        # A file that is run from outside says nothing of the manifests beside it, which are often applied by hand.
        leaders = [leader for leader in self._leaders(candidates) if not leader.outline.is_from_outside]
        outside = [
            candidate
            for candidate in self._found
            if candidate.outline.is_from_outside and not self._is_sample(candidate)
        ]
        destinations = {candidate.destination for candidate in outside}
        if not leaders and len(destinations) > 1:
            candidates = [candidate for candidate in candidates if candidate in outside or _is_a_path(candidate)]
        has_links = any(leader.outline.applies for leader in leaders) and not any(
            candidate.outline.is_open for candidate in candidates
        )
        # If the links lead to no address, they do not show which cluster gets the addresses of which variant.
        keys = {leader.key for leader in leaders}
        if has_links and not any(entry.objects for entry in self._found if entry.key in keys):
            has_links = not by_variant(candidates)
        if has_links:
            folders = {leader.folder for leader in leaders}
            candidates = [candidate for candidate in candidates if candidate.folder in folders or _is_a_path(candidate)]
        sources = alternatives.sources_of_builds(candidates)
        members = [candidate for candidate in candidates if candidate not in sources]
        if members and not self._split(members, variants=by_variant(members)):
            target = Target("", "sole", is_whole=has_links or self._given.is_whole_repository)
            if not leaders and len(destinations) == 1:
                target.name = destinations.pop()
            self._members[target] = members
            self._doubt = alternatives.users_of_one_base(members)
            if self._doubt:
                reason = f"{listing(self._doubt)} may be for different clusters"
                target.basis, target.is_whole = "guessed", False
                target.bindings += all_bound(members, "guessed", reason)
            else:
                for member in members:
                    basis: Basis = "declared" if _is_a_path(member) else "sole"
                    reason = "it is given as a PATH" if _is_a_path(member) else "the repository shows no other cluster"
                    if member in outside and basis == "sole" and len(outside) == 1:
                        basis, reason = "traced", "its link deploys it to the current context"
                    target.bindings.append(bound(member, basis, reason))
        if sources:
            build_sources.bind_sources(self._members, sources, members, self._given.has_base)

    def _split(
        self, members: Sequence[Candidate], name: str = "", destination: str = "", variants: Rivalry | None = None
    ) -> bool:
        """Add a target for each combination if there are rivals or `variants`. Return whether there are."""
        after, before = alternatives.rivalries(members, True), alternatives.rivalries(members, False)
        if not (after or before or variants):
            return False
        combinations = alternatives.combinations(members, [*after, *before, *([variants] if variants else [])])
        places = sorted({combination.place for combination in combinations if combination.own})
        self._doubt += places
        self._is_doubt_new |= len(after) > len(before)
        reason = f"{listing(places)} are alternatives, and nothing says which cluster gets which"
        for combination in combinations:
            target = self._target_of(combination, name)
            target.destination = destination
            target.bindings += all_bound([*combination.own, *combination.shared], "guessed", reason)
            self._members[target] = [*combination.own, *combination.shared]
        return True

    def _target_of(self, combination: Combination, inside: str) -> Target:
        """Build the target for one combination of alternatives.

        It gets a name only if the user has one for it, or if it is a subfolder of a folder such as `clusters`.
        """
        in_order = [step for step in paths.steps_of(combination.place) if step in combination.words]
        words = [word for word in dict.fromkeys([*in_order, *sorted(combination.words)]) if not paths.is_generic(word)]
        suggestion = "-".join(words) or inside or "default"
        if any(target.suggested_name == suggestion for target in self._members):
            suggestion = combination.place
        is_named = suggestion in self._given.names or bool(
            paths.variant_folder(combination.place, paths.HOLDS_CLUSTERS)
        )
        name = suggestion if is_named else ""
        return Target(name, "guessed", label=combination.place, is_alternative=True, suggested_name=suggestion)

    def _bind_destinations(self, root_by_key: dict[str, Root | None]) -> None:
        """Bind each entry whose link names a destination to that cluster, provided that the link itself is applied."""
        applied = {candidate.key for group in self._members.values() for candidate in group}
        real = [candidate for candidate in self._found if not self._is_sample(candidate)]
        applied |= {candidate.key for candidate in self._leaders(real)}
        by_destination: defaultdict[str, list[Candidate]] = defaultdict(list)
        for candidate in self._found:
            if candidate.destination and (candidate.key in applied or root_by_key[candidate.key]):
                by_destination[candidate.destination].append(candidate)
        declared = {cluster.destination or cluster.name: cluster.name for cluster in self._given.declared}
        named = {target.name: target for target in self._members if target.name}
        for destination, members in sorted(by_destination.items()):
            hubs = {root_by_key[member.key] for member in members}
            if (len(hubs) > 1 or None in hubs) and self._split(members, destination, destination):
                continue
            target = named.get(declared.get(destination, destination))
            is_own = target is None and len(hubs) == 1
            if target is None:
                is_whole = self._given.is_whole_repository or any(member.outline.applies for member in members)
                target = Target(destination, "traced", is_whole=is_whole, destination=destination)
            # A folder that the config lists and that a link also applies is read twice, perhaps with other settings.
            listed = {path for known in self._members.get(target, ()) for path in _inputs_of(known)}
            for member in members:
                hub = root_by_key[member.key]
                is_declared = target.basis == "declared" and len(hubs) == 1 and listed.isdisjoint(_inputs_of(member))
                part = (
                    MAIN
                    if is_own or is_declared or member.outline.is_from_outside
                    else f"{hub.folder if hub else ''} to {destination}"
                )
                if member.is_guess:
                    reason = f"nothing says where it goes, and others like it go to {destination}"
                    target.bindings.append(bound(member, "guessed", reason))
                else:
                    target.bindings.append(bound(member, "traced", f"its link deploys it to {destination}", part))
            self._members.setdefault(target, []).extend(members)

    def _name_the_hub(self) -> None:
        """Name the cluster that a delivery tool runs in, if the tool also deploys to other clusters.

        If only helmfiles or fleet.yaml files name those clusters, the repository may show no such hub. What has no
        destination is then still judged together, but is not called a cluster.
        """
        unnamed = [target for target in self._members if target.is_cluster and not target.title]
        deployed = [member for target, members in self._members.items() if target.destination for member in members]
        if len(unnamed) != 1 or not deployed:
            return
        target, members = unnamed[0], self._members[unnamed[0]]
        has_hub = any(map(_shows_a_cluster, members)) or not all(member.outline.is_own_file for member in deployed)
        if has_hub or target.basis != "sole":
            target.name = IN_CLUSTER
            return
        target.is_cluster = target.is_whole = False
        with_addresses = [member for member in members if member.bears_on_addresses]
        target.label = paths.common_folder(member.folder for member in with_addresses or members)


def _shows_a_cluster(candidate: Candidate) -> bool:
    """Return whether an entry has a delivery tool's objects, or gives addresses to helmfile's current context."""
    outline = candidate.outline
    return bool(candidate.objects if outline.is_from_outside else outline.links or outline.synced)


def _inputs_of(candidate: Candidate) -> set[object]:
    return {path for side in candidate.sides for contents in side.contents for path in contents.inputs}


def _is_a_path(candidate: Candidate) -> bool:
    return candidate.key == candidate.outline.given
