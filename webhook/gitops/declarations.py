"""From charts' values and other documents to Declarations: the claims that no manifest makes."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import astuple

from webhook.engine.claim import Claim, Declaration, Place
from webhook.engine.feature import Features
from webhook.engine.finding import Reference
from webhook.files.items import group_of
from webhook.gitops.compare import Comparison, Sides
from webhook.gitops.manifest import Manifest
from webhook.gitops.templates import templates_in
from webhook.model import net
from webhook.model.kinds import KINDS
from webhook.model.meta import Meta, Object
from webhook.model.shape import child, value_at
from webhook.repository.origin import where_written
from webhook.repository.parse import Contents, Parsed
from webhook.repository.plain import merged_values, rough_text
from webhook.repository.source import Source, Values
from webhook.repository.tree import Tree

V = TypeVar("V")


class Declared(NamedTuple):
    """A Declaration, and what tells the live objects that were made from it."""

    declaration: Declaration
    source: Source
    names: frozenset[str] = frozenset()  # of a release: its own, and those that its values may give a Service
    stored_as: type[Object] | None = None


Both = tuple[list[V], list[V]]  # after the change, and before


class Claimed(NamedTuple):
    """All that some sources claim."""

    manifests: Both[Manifest]
    declared: Both[Declared]


def claimed_by(sides: Sides, sources: Comparison, features: Features) -> Claimed:
    new = list(Reader(features, sources.head.tree, sides.new).declared())
    old = list(Reader(features, sources.base.tree, sides.old).declared())
    old = [each for each in old if not sources.is_maybe_unapplied(each.source)]
    return Claimed((sources.manifests_of(sides.new), sources.manifests_of(sides.old)), (new, old))


def declaring_pattern(features: Features) -> re.Pattern[str]:
    """What the text of a document has, if it may declare anything."""
    return re.compile("|".join(rf"kind\W+{each.kind}\b" for each in features.declarers if each.kind))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from [item] if isinstance(item, str) and "name" in key.lower() else _strings(item)


class Reader:
    """Makes the Declarations of one revision."""

    def __init__(self, features: Features, tree: Tree, contents: list[Contents]) -> None:
        self._features, self._tree, self._contents = features, tree, contents
        self._inputs = {each.source: each.inputs for each in contents}

    def declared(self) -> Iterator[Declared]:
        for each in self._contents:
            if each.values:
                yield from self._of_values(each.values, each.source)
            for parsed in each.objects:
                if parsed.kind is None and isinstance(parsed.item.data, dict):
                    yield from self._of_document(parsed, each.source)

    def _files(self, source: Source, first: Iterable[Path]) -> Iterator[tuple[str, str]]:
        """Those in which an address of a source may be written, likeliest first."""
        near = [each for each in (source, source.parent) if each]
        variables = [file for each in near if each.variables for file in each.variables.files]
        inputs = [file for each in near for file in sorted(self._inputs.get(each, ()))]
        return ((self._tree.shown(file), rough_text(file)) for file in (*first, *inputs, *variables) if file.is_file())

    def _placed(self, claims: Iterable[Claim], files: list[tuple[str, str]], near: Place) -> tuple[Claim, ...]:
        return tuple(
            claim._replace(
                origin=claim.origin._replace(
                    place=where_written(net.format_ip(claim.span.first), claim.field, files, near)
                ),
                evidence="default" if claim.evidence == "default" else "written",
            )
            for claim in claims
        )

    def _of_values(self, values: Values, source: Source) -> Iterator[Declared]:
        data, app = merged_values(values.layers), source.app
        parts = [(each.path, each.claims, each.annotations) for each in templates_in(data, self._features.allocators)]
        for declarer in self._features.declarers:
            if (key := values.charts.get(declarer.chart)) is not None:
                own = data.get(key) or {} if key else data
                claims = [c._replace(origin=c.origin._replace(field=child(key, c.field))) for c in declarer.claims(own)]
                parts += [(key, claims, {})] * bool(claims)
        if not parts:
            return
        reference = app.reference if app else Reference("", "Source", None, source.name)
        release = app.reference.name if app else source.key.rpartition("/")[2]
        near = Place(app.file, app.line) if app else Place(source.name, 1)
        files = list(self._files(source, reversed(values.files)))
        namespace = values.namespace or source.namespace
        for path, claims, annotations in parts:
            meta = Meta(f"{source.identity} {path}", namespace, annotations=annotations)
            former_name = f"Service/{namespace or 'default'}/{release}.{path}".removesuffix(".")
            declaration = Declaration(meta, astuple(reference), self._placed(claims, files, near), path, former_name)
            yield Declared(declaration, source, frozenset({release, *values.charts, *_strings(data)} - {""}))

    def _of_document(self, parsed: Parsed, source: Source) -> Iterator[Declared]:
        item, data = parsed.item, parsed.item.data
        name = str(value_at(data, "metadata.name") or item.document.file.rpartition("/")[2])
        reference = Reference(str(data.get("apiVersion", "")), str(data.get("kind")), None, name)
        for declarer in self._features.declarers:
            if (declarer.kind, declarer.group) == (reference.kind, group_of(data)):
                near = Place(item.document.file, item.line())
                files = [(near.file, "\n" * (item.document.first_line - 1) + item.document.text)]
                claims = self._placed(declarer.claims(data), files, near)
                stored = KINDS[declarer.stored_as] if declarer.stored_as else None
                former_name = f"{stored.name}/kube-system/{stored.only_named}" if stored else ""
                declaration = Declaration(Meta(reference.kind), astuple(reference), claims, "", former_name)
                yield Declared(declaration, source, stored_as=declarer.stored_as)
