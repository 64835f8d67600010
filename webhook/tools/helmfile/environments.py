"""Find the releases of a helmfile in each of its environments, and the cluster that each goes to."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import to_builtins

from webhook.model.errors import OverBudget, UserError
from webhook.repository.reading import Reading
from webhook.repository.unit import Applier, Rendering, unrendered
from webhook.tools.helmfile.files import Files
from webhook.tools.helmfile.releases import Release, release_of, unread
from webhook.tools.helmfile.state import DEFAULT, ListEntry, State
from webhook.tools.interface import OwnFile

_MOST_ENVIRONMENTS = 200


class ReleaseInstance(NamedTuple):
    """A release in one environment, with the entry of the helmfile that it comes from."""

    release: Release
    entry: ListEntry
    environment: str


def _is_selected(release: Release, selectors: Sequence[Any]) -> bool:
    """Return whether a release matches all the terms of at least one selector.

    It always does if there are no selectors, or if it stands for releases that could not be read.
    """

    def holds(term: str) -> bool:
        key, _, value = term.partition("=")
        return (str(release.labels.get(key.removesuffix("!"))) == value) != key.endswith("!")

    return not (selectors and release.chart) or any(all(map(holds, str(selector).split(","))) for selector in selectors)


def _environments(state: State) -> Iterator[str]:
    yield from state.environments
    for child in state.children():
        if not isinstance(child, ListEntry):
            yield from _environments(child[0])


def releases_in(state: State, selectors: Sequence[Any] = ()) -> Iterator[ReleaseInstance]:
    name = state.environment
    if name != DEFAULT and state.environments and name not in state.environments and not state.unread:
        return
    for child in state.children():
        if isinstance(child, ListEntry):
            yield ReleaseInstance(
                unread(child, state, "one of its helmfiles is remote, missing or computed"), child, name
            )
        else:
            yield from releases_in(child[0], child[1])
    for entry in state.unread:
        yield ReleaseInstance(
            unread(entry, state, "one of its bases or YAML documents is remote, missing or computed"), entry, name
        )
    for entry in state.lists["releases"]:
        if (release := release_of(entry, state)) and _is_selected(release, selectors):
            yield ReleaseInstance(release, entry, name)


def _set_destinations(instances: list[ReleaseInstance], environments: list[str]) -> None:
    """Set each release's destination: its kubeContext, or else a cluster that is named after its environment.

    If two environments give one release in one context different values, they cannot both be deployed there. The
    environment's name is then added to the destination, to keep them apart.
    """
    contents: dict[object, ReleaseInstance] = {}
    contested = set()
    for instance in instances:
        release = instance.release
        if release.is_installed:
            first = contents.setdefault((release.context, release.namespace, release.name), instance)
            if first.environment != instance.environment and first.release.content != release.content:
                contested.add(release.context)
    for release, _, environment in instances:
        if not release.context:
            release.destination = "" if environments == [DEFAULT] else environment
        else:
            release.destination = (
                f"{release.context}/{environment}" if release.context in contested else release.context
            )


def _once_each(instances: list[ReleaseInstance]) -> list[ReleaseInstance]:
    """Keep one release for each name in each cluster: the last that is installed, or the last of all if none is."""
    latest: dict[object, ReleaseInstance] = {}
    installed_last = sorted(instances, key=lambda instance: instance.release.is_installed)
    for instance in installed_last:
        key = (instance.release.destination, instance.release.namespace, instance.release.name)
        if key in latest:
            instance.release.files = list(dict.fromkeys([*instance.release.files, *latest[key].release.files]))
        latest[key] = instance
    return list(latest.values())


def _environments_of_folder(folder: Path, reading: Reading) -> list[str]:
    """Return the environments that the files of a helmfile.d define.

    The files are run together, so a file without environments is run in those of the others.
    """
    names: list[str] = []
    files = Files(reading)
    for file in files.matching(folder, "*.y*ml*") or ():
        try:
            names += _environments(State(file, DEFAULT, files))
        except OverBudget:
            raise
        except UserError:  # it is reported when that file is read
            continue
    return names


def _all_releases(file: Path, files: Files, shared: dict[Path, list[str]]) -> list[ReleaseInstance]:
    default = State(file, DEFAULT, files)
    names = list(_environments(default))
    if not names and file.parent.name == "helmfile.d":
        if file.parent not in shared:
            shared[file.parent] = _environments_of_folder(file.parent, files.reading)
        names = shared[file.parent]
    environments = list(dict.fromkeys(names)) or [DEFAULT]
    if len(environments) > _MOST_ENVIRONMENTS:
        raise OverBudget(f"it has more environments than the limit of {_MOST_ENVIRONMENTS}")
    instances = [instance for name in environments for instance in releases_in(State(file, name, files))]
    # Many helmfiles make `default` fail on purpose, so that nobody forgets to choose an environment.
    fails = any(instance.environment == DEFAULT and instance.release.lacks_a_file for instance in instances)
    if fails and len(environments) > 1 and not default.has_own_values:
        instances = [instance for instance in instances if instance.environment != DEFAULT]
    _set_destinations(instances, environments)
    return _once_each(instances)


def own_file(
    listed: Path, real: Path, api_version: str, kind: str, reading: Reading, shared: dict[Path, list[str]]
) -> OwnFile:
    """Read a helmfile in all its environments. `shared` keeps the environments of each helmfile.d between calls."""
    files = Files(reading)
    try:
        instances = _all_releases(real, files, shared)
    except OverBudget as error:
        raise OverBudget(f"{reading.tree.display_name(real)}: {error}") from None
    except UserError as error:
        return OwnFile(str(listed), partial(unrendered, "invalid", str(error)), frozenset(files.named - {real}))
    appliers = tuple(
        Applier(
            {"apiVersion": api_version, "kind": kind, "metadata": {"name": release.name}, "spec": to_builtins(release)},
            release.namespace,
            entry.part.document.file,
            entry.part.line(entry.field),
        )
        for release, entry, _ in instances
    )
    rendering = Rendering(inputs=frozenset({real}), appliers=appliers)
    return OwnFile(str(listed), lambda: rendering, frozenset(files.named - {real}))
