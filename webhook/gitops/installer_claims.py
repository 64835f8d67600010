"""Makes Declarations from the installers' files of one cluster."""

from collections.abc import Collection, Iterator, Sequence
from functools import reduce
from pathlib import PurePosixPath
from typing import TypeGuard

from webhook.engine.claim import Claim, Fact, Problem
from webhook.engine.declarer import Release
from webhook.engine.feature import Features
from webhook.engine.finding import Reference
from webhook.engine.settings import Settings, Statement
from webhook.gitops.declared import Declared, declaration_of
from webhook.model.meta import Meta
from webhook.repository.contents import Resource
from webhook.repository.plain import merged
from webhook.tools.installations import Group
from webhook.tools.installer_files import Places


def reference_to(resource: Resource) -> Reference:
    document, file = Settings(resource.item.data), resource.place("").file
    if "/" not in document.text("apiVersion"):
        return Reference("", "Source", None, file)
    name = document.text("metadata.name") or PurePosixPath(file).name
    return Reference(
        document.text("apiVersion"), document.text("kind"), document.text("metadata.namespace") or None, name
    )


def _is_of_a_range(statement: Statement) -> TypeGuard[Claim | Problem]:
    return isinstance(statement, Problem) or (
        isinstance(statement, Claim) and statement.role == "network" and statement.evidence != "default"
    )


def _of_installer(group: Group, index: int) -> Declared:
    installer, statements = (
        group.installer,
        [statement for statement in group.statements if not isinstance(statement, Release)],
    )
    if not installer.is_add_on:
        statements += [Fact("installer", installer.name), Fact("cluster", "".join(group.identity or ()))]
    places = Places(group.files)
    range_ = next((statement.origin.field for statement in statements if _is_of_a_range(statement)), "")
    declaration = declaration_of(
        statements, Meta(f"{installer.name} {index}"), reference_to(places.document(range_)), places.placed
    )
    return Declared(declaration, group.files[0].contents.unit, "document", stored_as=installer.stored_as)


def installed(groups: Sequence[Group | None], features: Features, charts_read: Collection[str]) -> Iterator[Declared]:
    """Yield a Declaration for each installer, and for each known chart that the installers deploy.

    A chart in `charts_read` is left out. Flux or Argo CD deploys that same release, and its values are the ones that
    last.
    """
    releases: dict[str, tuple[Release, Group]] = {}
    for index, group in enumerate(groups):
        if not group:
            continue
        yield _of_installer(group, index)
        for statement in group.statements:
            if not (isinstance(statement, Release) and statement.chart in features.charts):
                continue
            # The first release of a chart is used, unless it has no values and a later one has some.
            earlier = releases.get(statement.chart)
            if earlier is None or (any(statement.layers) and not any(earlier[0].layers)):
                releases[statement.chart] = statement, group
    for name, (release, group) in releases.items():
        if name in charts_read:
            continue
        chart, places = features.charts[release.chart], Places(group.files)
        values = Settings(reduce(merged, filter(None, release.layers), {}), release.is_whole)
        meta, reference = Meta(f"chart {chart.name}", release.namespace), reference_to(places.document(""))
        declaration = declaration_of(chart.read(values), meta, reference, places.placed)
        yield Declared(declaration, group.files[0].contents.unit, "document", stored_as=chart.stored_as)
