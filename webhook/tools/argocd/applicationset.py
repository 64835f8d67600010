"""Generate the Applications of an Argo CD ApplicationSet, if its generators need only the checkout."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any

from msgspec import ValidationError, convert
from msgspec.structs import replace

from webhook.model import argocd
from webhook.model.argocd import ApplicationSet
from webhook.model.errors import OverBudget
from webhook.model.selectors import Selector
from webhook.model.shape import value_at, without_nulls
from webhook.repository.gaps import Fingerprint, Gap, computed_pins, fingerprint_of, searchable
from webhook.repository.plain import merged, yaml_in
from webhook.repository.reading import Reading
from webhook.repository.unit import Applier, Lifecycle, Link, Rendering, Unit
from webhook.tools.argocd.clusters import IN_CLUSTER, SECRET_TYPE, Cluster, configured, registered
from webhook.tools.argocd.generators import (
    EMPTY_FILE,
    MOST_APPLICATIONS,
    MOST_BYTES,
    Generators,
    Parameters,
    generators_of,
)
from webhook.tools.argocd.parameters import NotExpanded, filled, normalized
from webhook.tools.fields import unknown_fields
from webhook.tools.references import DEFAULT_BRANCHES, References

_MATTERS_IN_A_PATCH = re.compile(
    r"\b(sources?|sourceHydrator|destination|automated|finalizers|Prune|Delete|Force|hook)\b"
)
_DELETES, _UPDATES = ("sync", "create-delete"), ("sync", "create-update")
_SOURCES = ("source", "sources", "sourceHydrator")
_ACTION = re.compile(r"\{\{([^{}]*)\}\}")
_USES_THE_NAME = re.compile(r"(?<![\w.])\.?name(?:Normalized)?\b")
_UNFILLED_METADATA = re.compile(r"\{\{ *metadata\.")


class _Expansion:
    """An expansion makes the Applications of one ApplicationSet, and records in `omissions` why any are missing."""

    def __init__(self, applier: Applier, spec: argocd.ApplicationSetSpec, parent: Unit, references: References) -> None:
        self._applier, self._spec, self._parent, self._references = applier, spec, parent, references
        self._selected: dict[str, Cluster] = {}
        self._actions = " ".join(_ACTION.findall(searchable([spec.generators, spec.template, spec.template_patch])))
        self.omissions: set[str] = set()

    @cached_property
    def _registered(self) -> list[Cluster]:
        return registered(self._applier.namespace, self._parent, self._references)

    def _configured(self, selector: Selector) -> list[Cluster]:
        sources = [value_at(self._spec.template, f"spec.{key}") for key in _SOURCES]
        actions = _ACTION.findall(searchable([self._spec.generators, sources]))
        clusters = configured(self._references.reading.options, any(map(_USES_THE_NAME.search, actions)))
        keys = {*selector.match_labels, *(term.key for term in selector.match_expressions)}
        if keys - {SECRET_TYPE} or "metadata" in self._actions:
            raise NotExpanded("it uses the clusters' labels or annotations, and their Secrets are not in the checkout")
        return clusters

    def select(self, selector: Selector) -> list[Cluster]:
        """Return the clusters that a cluster generator selects.

        The cluster that Argo CD runs in needs no Secret. Without one it has no labels, so only an empty selector
        matches it.
        """
        clusters = [
            cluster for cluster in self._registered or self._configured(selector) if selector.matches(cluster.labels)
        ]
        names = {cluster.name for cluster in clusters}
        if "" in names:
            raise NotExpanded("the name in a cluster's Secret cannot be read")
        if len(names) < len(clusters):
            raise NotExpanded("two different Secrets register one cluster")
        if self._registered and selector == Selector() and not any(cluster.is_local for cluster in clusters):
            clusters.append(IN_CLUSTER)
        if not clusters:
            self.omissions.add("a generator selects none of the clusters in the checkout, and others are not known")
        self._selected |= {normalized(cluster.name): cluster for cluster in clusters}
        return clusters

    def clusters(self) -> list[object]:
        """Return the clusters that the cluster generators depend on, for the fingerprint of an unexpanded set."""
        if not list(generators_of("clusters", self._spec.generators)):
            return []
        return sorted((cluster._replace(file=None) for cluster in self._registered), key=repr)

    def _filled(self, parameters: Parameters) -> dict[str, Any]:
        spec = self._spec
        template = spec.template
        if self._selected and "project" not in parameters and "project" in str(value_at(template, "spec.project")):
            # The project may come from a cluster's Secret, where it is not read.
            template = merged(template, {"spec": {"project": ""}})
        data: dict[str, Any] = filled(template, parameters, spec.go_template)
        if _follows_the_patch(spec):
            patch = yaml_in(filled(spec.template_patch, parameters, True))
            if not isinstance(patch, dict):
                raise NotExpanded("its templatePatch is not a YAML mapping")
            data = without_nulls(merged(data, patch))
        return data

    def _application(self, parameters: Parameters) -> Applier | None:
        # In a matrix, another generator may have overwritten `name`.
        cluster = self._selected.get(str(parameters.get("nameNormalized")))
        try:
            data = self._filled(parameters)
            if cluster is IN_CLUSTER and _UNFILLED_METADATA.search(searchable(data.get("spec"))):
                raise NotExpanded("its template uses a label or an annotation")
        except NotExpanded:
            if EMPTY_FILE in parameters:
                self.omissions.add("its template cannot be filled in for an empty file that its generator finds")
            elif cluster is IN_CLUSTER and len(self._selected) > 1:
                self.omissions.add("its template cannot be filled in for in-cluster, which has no Secret or labels")
            else:
                raise
            return None
        if not any(value_at(data, f"spec.{key}") for key in _SOURCES):
            raise NotExpanded("its template has no source")
        if cluster and cluster.is_local and value_at(data, "spec.destination.name") == cluster.name:
            data = merged(data, {"spec": {"destination": {"name": IN_CLUSTER.name}}})
        if not (self._spec.sync_policy.preserve_resources_on_deletion or value_at(data, "metadata.finalizers")):
            data = merged(data, {"metadata": {"finalizers": [argocd.FINALIZER]}})
        data |= {"apiVersion": self._applier.data["apiVersion"], "kind": "Application"}
        return replace(self._applier, data=data, made_from=(cluster.file,) if cluster and cluster.file else ())

    def applications(self) -> Iterator[Applier]:
        spec = self._spec
        if not spec.go_template and (match := _MATTERS_IN_A_PATCH.search(spec.template_patch)):
            raise NotExpanded(f"its templatePatch sets {match[0]}")
        generators, size = Generators(spec.go_template, self._references, self.select), 0
        rows = (row for generator in spec.generators for row in generators.parameters(without_nulls(generator)))
        for count, application in enumerate(map(self._application, rows), 1):
            size += len(repr(application))
            if count > MOST_APPLICATIONS or size > MOST_BYTES:
                raise OverBudget(
                    f"it makes more than the limit of {MOST_APPLICATIONS:,} Applications or {MOST_BYTES >> 20} MiB"
                )
            if application:
                yield application


def _follows_the_patch(spec: argocd.ApplicationSetSpec) -> bool:
    """Return whether the set's templatePatch must be applied.

    A patch that cannot affect addresses is skipped, because most have conditions and loops that ipwarden cannot
    evaluate.
    """
    return spec.go_template and bool(_MATTERS_IN_A_PATCH.search(spec.template_patch))


def _at_the_base(applier: Applier, place: str, reading: Reading) -> tuple[Applier, ...]:
    """Return the Applications that a set had before the change.

    If no set of that name was at this place, the set is taken to have moved. That is not assumed if the base has
    several sets of that name with different Applications.
    """
    by_place = reading.base.generated.get(str(applier.reference), {}) if reading.base else {}
    if place in by_place:
        return by_place[place]
    first, *others = by_place.values() or [()]
    is_clear = all([old.data for old in other] == [old.data for old in first] for other in others)
    return first if is_clear else ()


def _under_policy(
    applier: Applier, policy: str, wanted: Sequence[Applier], old: Sequence[Applier]
) -> tuple[Applier, ...]:
    """Return the Applications that exist after the change, under the set's `applicationsSync` policy.

    An Application that the set may not update or delete goes on syncing the source that it had.
    """
    existing = {application.reference: replace(applier, data=application.data) for application in old}
    if policy not in _UPDATES:
        wanted = [existing.get(application.reference, application) for application in wanted]
    names = {application.reference for application in wanted}
    kept = [] if policy in _DELETES else [application for name, application in existing.items() if name not in names]
    return (*wanted, *kept)


def _fingerprint(applier: Applier) -> Fingerprint:
    """Return the parts of an unexpanded set that could affect an address, including the pins that it fills in."""
    text = searchable(applier.data)
    return fingerprint_of([text]) + computed_pins(text)


def _rendering(applier: Applier, spec: argocd.ApplicationSetSpec, parent: Unit, references: References) -> Rendering:
    reading, expansion = references.reading, _Expansion(applier, spec, parent, references)
    place = repr([reading.tree.key(unit.folder) if unit.folder else unit.key for unit in parent.lineage()])
    generated = reading.generated.setdefault(str(applier.reference), {})
    generated.pop(place, None)
    try:
        wanted = list(expansion.applications())
    except (NotExpanded, ValidationError) as error:
        why = f"this ApplicationSet is not expanded, as {error}; its folders are read by themselves"
        changed = (
            "this ApplicationSet is not expanded, and it or the folders that it finds have changed. That may prune a "
            "range or a pool; check that it still applies each, under the same name"
        )
        policy, name = applier.data["spec"].get("syncPolicy"), value_at(applier.data, "metadata.name")
        written = searchable([name, spec.generators, spec.template, spec.template_patch, policy, expansion.clusters()])
        parts = [written, *Generators(False, references, expansion.select).finds(spec.generators)]
        unexpanded = Gap("not-expanded", why, _fingerprint(applier))
        return Rendering(gaps=(unexpanded, *(Gap("generators", changed, (part,)) for part in parts)))
    generated[place] = _under_policy(
        applier, spec.sync_policy.applications_sync, wanted, _at_the_base(applier, place, reading)
    )
    fingerprint = () if generated[place] else _fingerprint(applier)
    gaps = tuple(Gap("unsupported", why, fingerprint, partial=True) for why in sorted(expansion.omissions))
    return Rendering(gaps=gaps, appliers=generated[place])


def application_set(applier: Applier, parent: Unit, references: References) -> Iterator[Unit]:
    """Yield the one unit of an ApplicationSet. Its rendering has the generated Applications."""
    obj = convert(applier.data, ApplicationSet)
    unknown = unknown_fields(applier.data.get("spec"), argocd.ApplicationSetSpec, "spec")
    revisions = {str(git.get("revision", "")) for git in generators_of("git", obj.spec.generators)}
    revisions.difference_update(DEFAULT_BRANCHES)
    unknown |= {"spec.templatePatch": "" if _follows_the_patch(obj.spec) else obj.spec.template_patch}
    unknown |= {"its generators' revision": str(sorted(revisions))}
    link = Link(
        applier.reference,
        applier.file,
        applier.line,
        obj.metadata.labels | obj.metadata.annotations,
        prunes=obj.spec.sync_policy.applications_sync in _DELETES,
        cascades=True,
        parent=parent,
        destination=parent.destination,
        unknown=unknown,
    )
    render = partial(_rendering, applier, obj.spec, parent, references)
    yield Unit("argocd", applier.file, render, Lifecycle(), link)
