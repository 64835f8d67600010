"""Support helmfile by reading its files.

It is never run, because even `helmfile template` runs hooks and other programs.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from webhook.repository.reading import Reading
from webhook.repository.unit import Applier, Unit
from webhook.tools.helmfile.recognise import helmfiles_in
from webhook.tools.interface import DeliveryTool, OwnFile
from webhook.tools.references import References
from webhook.tools.release import RELEASE

_KIND, _GROUP = "HelmfileRelease", "helmfile"  # no cluster has this kind. It stands for an entry of `releases`


def _own_files(listing: Mapping[Path, Sequence[str]], reading: Reading) -> Iterator[OwnFile]:
    shared: dict[Path, list[str]] = {}
    for file, real in helmfiles_in(listing, reading):
        from webhook.tools.helmfile.environments import own_file

        yield own_file(file, real, f"{_GROUP}/v1", _KIND, reading, shared)


def _follow(applier: Applier, parent: Unit, references: References) -> Iterable[Unit]:
    from webhook.tools.helmfile.units import unit_of

    return unit_of(applier, parent, references.reading)


TOOL = DeliveryTool(
    kinds={_KIND: _GROUP},
    root_kinds=(_KIND,),
    follow=_follow,
    lifecycle=RELEASE,
    words=(),
    own_files=_own_files,
    name="helmfile",
    is_run_from_outside=True,
)
