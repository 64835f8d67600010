"""Makes Declarations from charts' values and other documents. A Declaration holds claims that no manifest makes."""

from collections.abc import Container, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from msgspec.structs import astuple

from webhook.engine.claim import Claim, Declaration, Origin, Place
from webhook.engine.feature import Features
from webhook.engine.finding import Reference
from webhook.engine.settings import Settings
from webhook.files.items import group_of
from webhook.gitops import gateway_classes
from webhook.gitops.attachments import IsolatedNetworks
from webhook.gitops.declared import Declared, declaration_of
from webhook.gitops.embedded_settings import embedded_settings_in
from webhook.gitops.helm_controller import HelmCharts
from webhook.model import net
from webhook.model.meta import Meta
from webhook.model.shape import child, value_at
from webhook.repository import announcing
from webhook.repository.contents import Contents, Resource
from webhook.repository.locator import Locator
from webhook.repository.origin import as_applied
from webhook.repository.plain import merged_values
from webhook.repository.unit import Unit, Values


def declaring_words(features: Features) -> tuple[str, ...]:
    """Return the words that show that an installer or an allocator may find something in a document."""
    pin_keys = (key for allocator in features.allocators for key in allocator.pin_keys)
    installers_words = (word for installer in features.installers for word in installer.words)
    others = gateway_classes.WORD, *announcing.WORDS, *announcing.SWITCH_WORDS
    return tuple(word.lower() for word in (*pin_keys, *installers_words, *others))


def names_in(value: Any) -> Iterator[str]:
    if not isinstance(value, dict):
        return
    for key, item in value.items():
        if isinstance(item, str) and key in ("name", "nameOverride", "fullnameOverride"):
            yield item
        yield from names_in(item)


class Reader:
    """A reader makes the Declarations of the given sources, which are all of one revision."""

    def __init__(self, features: Features, referred: Container[str], contents: list[Contents]) -> None:
        self._features, self._referred, self._contents = features, referred, contents
        self.locator, self._helm_charts = Locator(contents), HelmCharts(contents)
        self.charts_read = {name for source in contents for values in source.values for name in values.charts}

    def declared(self) -> Iterator[Declared]:
        isolated = IsolatedNetworks(self._contents)
        for contents in self._contents:
            for values in contents.values:
                yield from map(isolated.marked, self._of_values(values, contents.unit))
            for resource in contents.objects:
                if resource.kind is None and isinstance(resource.item.data, dict):
                    yield from map(isolated.marked, self._of_document(resource, contents.unit))

    def _placed(
        self, claims: Iterable[Claim], unit: Unit, near: Place, files: Iterable[Path], is_attached: bool
    ) -> tuple[Claim, ...]:
        return tuple(
            claim._replace(
                origin=claim.origin._replace(
                    place=self.locator.place(net.format_ip(claim.span.first), claim.field, unit, near, files)
                ),
                evidence="unattached" if not is_attached else "written" if claim.is_certain else claim.evidence,
            )
            for claim in claims
        )

    def _of_charts(
        self, data: Settings, values: Values, unit: Unit, reference: Reference, near: Place
    ) -> Iterator[Declared]:
        def placed(origin: Origin, address: str) -> Origin:
            place = self.locator.place(address, origin.field, unit, near, values.files[::-1]) if address else near
            return origin._replace(place=place)

        for name, key in values.charts.items():
            own = data.at(child("", key)) if key else data
            if (chart := self._features.charts.get(name)) and (not key or own.is_on("enabled", True)):
                statements = list(chart.read(own))
                if values.variant:  # a claim that a variant only inherits is read with the chart's own values
                    claims = (
                        claim
                        for claim in statements
                        if isinstance(claim, Claim) and net.format_ip(claim.span.first) in values.layers[-1]
                    )
                    statements = [claim._replace(evidence="unattached") for claim in claims]
                meta = Meta(f"{unit.identity} {values.variant} chart {name}", values.namespace or unit.namespace)
                yield Declared(
                    declaration_of(statements, meta, reference, placed), unit, "document", stored_as=chart.stored_as
                )

    def _of_values(self, values: Values, unit: Unit) -> Iterator[Declared]:
        data, link, namespace = merged_values(values.layers), unit.link, values.namespace or unit.namespace
        embedded = embedded_settings_in(data, self._features.allocators, namespace)
        reference = link.reference if link else Reference("", "Source", None, unit.name)
        release = link.reference.name if link else unit.key.rpartition("/")[2]
        near = Place(link.file, link.line) if link else Place(unit.name, 1)
        yield from self._of_charts(
            Settings(data, values.is_whole, chart_version=values.version), values, unit, reference, near
        )
        for settings in embedded:
            # A claim that a variant only inherits is read with the chart's own values.
            own = [
                claim
                for claim in settings.claims
                if not values.variant or net.format_ip(claim.span.first) in values.layers[-1]
            ]
            claims = self._placed(own, unit, near, values.files[::-1], not values.variant)
            meta = Meta(
                f"{unit.identity} {values.variant} {settings.path}", namespace, annotations=settings.annotations
            )
            former_name = f"Service/{namespace or 'default'}/{release}.{settings.path}".removesuffix(".")
            declaration = Declaration(
                meta,
                astuple(reference),
                claims,
                settings.path,
                waived_as=former_name,
                ports=settings.ports,
                variant=values.variant,
            )
            names = frozenset({release, *values.charts, *names_in(data)} - {""})
            yield Declared(declaration, unit, "values" if values.variant else "release", names)

    def _of_document(self, resource: Resource, unit: Unit) -> Iterator[Declared]:
        data, near = self._helm_charts.in_effect(resource, as_applied(resource.item.data)), resource.place("")
        kind, name, file = data.get("kind"), value_at(data, "metadata.name"), PurePosixPath(near.file)
        if kind == "ConfigMap" and str(name) in self._referred:
            return  # these values are read with the release that refers to them
        namespace = str(resource.output.namespace or value_at(data, "metadata.namespace") or unit.namespace)
        is_object = isinstance(kind, str)
        if isinstance(kind, str):
            reference = Reference(str(data.get("apiVersion", "")), kind, namespace or None, str(name or file.name))
        else:
            reference = Reference("", "Source", None, near.file)
        names = {*names_in(data)} if is_object else {file.stem, *file.parts[-3:-1], *names_in(data)}
        variant = "" if is_object or file.stem == "values" else file.name
        for settings in embedded_settings_in(data, self._features.allocators, namespace):
            claims = self._placed(settings.claims, unit, near, (), is_object)
            meta = Meta(
                f"{reference if is_object else unit.key} {settings.path}", namespace, annotations=settings.annotations
            )
            declaration = Declaration(
                meta, astuple(reference), claims, settings.path, ports=settings.ports, variant=variant
            )
            sort: Literal["document", "values"] = "document" if is_object and not settings.in_a_string else "values"
            yield Declared(declaration, unit, "gateway" if "gateway" in group_of(data) else sort, frozenset(names))
