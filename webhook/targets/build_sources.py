"""Gives the sources of committed builds a target of their own, since a cluster gets the build and not its source."""

from collections.abc import Sequence

from webhook.targets import alternatives, paths
from webhook.targets.bindings import all_bound
from webhook.targets.candidates import Candidate
from webhook.targets.target import NEVER_APPLIED, Target

Members = dict[Target, list[Candidate]]  # the candidates of each target so far, which these functions update


def bind_declared_sources(members_of: Members, unlisted: Sequence[Candidate], has_base: bool) -> None:
    """Judge the sources of the builds that the config lists as they would be judged without a config.

    A source is either unlisted, or lies in the same listed folder as its build, as with `paths: [.]`.
    """
    for target, members in list(members_of.items()):
        all_sources = alternatives.sources_of_builds([*members, *unlisted]) if target.basis == "declared" else {}
        sources = {
            source: builds for source, builds in all_sources.items() if _is_beside(source, builds & set(members))
        }
        if sources:
            keys = {source.key for source in sources}
            members_of[target] = [member for member in members if member not in sources]
            target.bindings = [binding for binding in target.bindings if binding.key not in keys]
            bind_sources(members_of, sources, members_of[target], has_base)


def bind_sources(
    members_of: Members, sources: dict[Candidate, set[Candidate]], members: Sequence[Candidate], has_base: bool
) -> None:
    """Bind the sources of committed builds.

    A source that changes is checked in place of its build, since the build will be regenerated from it.
    """
    builds = set().union(*sources.values())
    is_edited = has_base and any(source.changes_addresses for source in sources)
    beside = [member for member in members if member not in builds and member.objects] if is_edited else []
    reason = f"its output seems to be committed in {paths.common_folder(build.folder for build in builds)}"
    bindings = all_bound([*sources, *beside], "guessed", reason, NEVER_APPLIED)
    label = paths.common_folder(source.folder for source in sources)
    members_of[Target("", "guessed", bindings, label, is_cluster=False)] = [*sources, *beside]


def _is_beside(source: Candidate, builds: set[Candidate]) -> bool:
    """Return whether, going by the config, one of these listed builds may be deployed in place of the source."""
    return any(not source.listed_by or source.outline.given == build.outline.given for build in builds)
