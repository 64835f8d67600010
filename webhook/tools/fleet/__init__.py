"""Support Rancher Fleet's GitRepos, and the bundles that they deploy to each cluster."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from webhook.repository.plain import rough_text
from webhook.repository.reading import Reading
from webhook.repository.unit import Applier, Rendering, Unit
from webhook.tools.interface import DeliveryTool, OwnFile
from webhook.tools.references import References
from webhook.tools.release import RELEASE

_FLEET_FILES = ("fleet.yaml", "fleet.yml")
# A manifest or an ipwarden config may be called fleet.yaml too. These keys show that it is not Fleet's.
_OF_ANOTHER_FILE = re.compile(r"^(?:kind|clusters):", re.MULTILINE)


def _follow(applier: Applier, parent: Unit, references: References) -> Iterable[Unit]:
    # These are imported late, because importing the renderers is a third of the time to check one file.
    from webhook.tools.fleet.links import git_repo, lone_bundle

    follow = git_repo if applier.data["kind"] == "GitRepo" else lone_bundle
    return follow(applier, parent, references)


def _as_applier(file: Path, neighbours: Sequence[Path], reading: Reading) -> Rendering:
    from webhook.tools.fleet.links import stand_in_for

    return stand_in_for(file, neighbours, reading)


def _own_files(listing: Mapping[Path, Sequence[str]], reading: Reading) -> Iterator[OwnFile]:
    """Yield each fleet.yaml. It is followed by itself only if no GitRepo deploys its bundle."""
    files = [folder / name for folder, names in listing.items() for name in _FLEET_FILES if name in names]
    files = [file for file in files if reading.tree.may_read(file) and file.is_file()]
    places = {
        file: reading.tree.resolved(str(file.parent)) / file.name
        for file in files
        if not _OF_ANOTHER_FILE.search(rough_text(file))
    }
    first: dict[Path, Path] = {}  # for each real file, the path to read it by. One without a symbolic link is preferred
    for file in sorted(places, key=lambda file: any(map(Path.is_symlink, file.parents))):
        first.setdefault(places[file], file)
    neighbours = list(first)
    for file, place in places.items():
        yield OwnFile(str(file), partial(_as_applier, place, neighbours, reading), is_repeat=first[place] != file)


TOOL = DeliveryTool(
    kinds={"GitRepo": "fleet.cattle.io", "Bundle": "fleet.cattle.io"},
    root_kinds=("GitRepo",),
    follow=_follow,
    lifecycle=RELEASE,
    words=("fleet.cattle.io/v",),
    reference_kinds=("GitRepo", "Cluster", "ClusterGroup"),
    own_files=_own_files,
    name="fleet",
)
