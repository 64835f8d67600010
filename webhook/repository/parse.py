"""Parses a unit's rendered text into resources.

Documents of kinds that ipwarden does not judge are counted, and are read only as far as needed.
"""

import json
from contextlib import suppress
from functools import cache, reduce
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from webhook.files.builder import Malformed, OverLimit, check_syntax
from webhook.files.documents import Document, documents, shared_documents
from webhook.files.items import Item, folded, group_of, items, kind_of
from webhook.files.snapshot import looks_like_snapshot
from webhook.files.text import NotText, read_text
from webhook.model.errors import OverBudget, UserError
from webhook.model.shape import nested
from webhook.model.templates import PLACEHOLDER, TEMPLATE
from webhook.model.text import quoted
from webhook.repository.contents import Contents, Resource
from webhook.repository.embedded import Embedded, is_copy_of, out_of_document, out_of_values
from webhook.repository.gaps import (
    WORDS,
    Gap,
    fingerprint_of,
    mentions,
    names_a_pool_kind,
    pools_in,
    resembles_range,
    searchable,
)
from webhook.repository.judged import by_name, judged_kind, kind_named
from webhook.repository.literal import literal_fields
from webhook.repository.origin import WrittenIn, as_applied
from webhook.repository.plain import merged, merged_values
from webhook.repository.reading import Reading
from webhook.repository.unit import Applier, Output, Rendering, Unit, Values

# These kinds claim no address themselves. They name fields, inputs and patches, which others fill in or apply.
_DECLARE_NOTHING = {
    *("CustomResourceDefinition", "Component", "Kustomization", "Secret", "ClusterPolicy", "Policy"),
    "ResourceSetInputProvider",
}
_WRAPS = "objectDefinition"  # under this key, a Policy of Open Cluster Management has whole objects
_INSTALLER_KINDS = (
    *("ClusterConfiguration", "InitConfiguration", "KubeletConfiguration", "KubeProxyConfiguration"),
    *("Cluster", "ClusterConfig", "HelmChart", "HelmChartConfig", "KubeNetworkConfig"),
)
_OTHER_SPELLINGS = {("k0sctl.k0sproject.io", "cluster")}  # groups and kinds that their tools accept too


def parse(unit: Unit, rendering: Rendering, reading: Reading) -> Contents:
    parser = _Parser(unit, reading)
    for output in rendering.outputs:
        parser.read(output)
    rendering, embedded = out_of_values(unit, rendering, reading)
    parser.add_embedded(embedded)
    gaps, unbuilt = rendering.gaps, rendering.skipped.objects if rendering.skipped else 0
    if variables := unit.parent and unit.parent.variables:
        gaps = tuple(
            replace(gap, fingerprint=gap.fingerprint + variables.fingerprint_for("".join(gap.fingerprint)))
            for gap in gaps
        )
    if judged := {part for values in rendering.values for part in _judged_pools(values, reading)}:
        gaps = tuple(
            replace(gap, fingerprint=tuple(part for part in gap.fingerprint if part not in judged)) for gap in gaps
        )
    return Contents(
        unit,
        reading.tree,
        rendering.inputs,
        rendering.values,
        tuple(parser.objects),
        (*parser.appliers, *rendering.appliers),
        tuple(parser.references),
        tuple(parser.namespaces),
        (*gaps, *parser.gaps),
        parser.documents + unbuilt,
        parser.skipped + unbuilt,
        rendering.skipped,
        tuple(parser.installers),
        tuple(parser.crds),
    )


def _judged_pools(values: Values, reading: Reading) -> set[str]:
    """Return the parts of a chart's fingerprint that come only from pools which the chart's reader judges."""
    fields = [
        [key, *field.split(".")] if key else field.split(".")
        for name, key in values.charts.items()
        if (field := reading.options.vocabulary.charts.get(name))
    ]
    if not fields:
        return set()
    data = merged_values(values.layers)
    blanks = (nested(steps, None) for steps in fields)
    return {*pools_in([searchable(data)])} - {*pools_in([searchable(reduce(merged, blanks, data))])}


@cache
def _spellings(kinds: tuple[str, ...]) -> dict[str, str]:
    return {kind.lower(): kind for kind in kinds}


@cache
def _words_of_interest(declaring: tuple[str, ...]) -> tuple[str, ...]:
    """Return the words that show that a text may declare addresses.

    Every file is searched for each word, so a word that contains another is left out to save time.
    """
    words = {*WORDS, *declaring, "mergegateways"}
    return tuple(word for word in words if not any(other in word for other in words - {word}))


class _Parser:
    """Collects the resources, references and gaps in one unit's documents."""

    def __init__(self, unit: Unit, reading: Reading) -> None:
        self._source, self._reading, self._judged = unit, reading, reading.options.vocabulary.judged
        self._by_name = by_name(self._judged)
        self._applier_kinds = reading.options.vocabulary.applier_kinds
        self._reference_kinds = reading.options.vocabulary.reference_kinds
        self._spellings = _spellings((*self._applier_kinds, *_INSTALLER_KINDS))
        self._also_parsed = _spellings((*self._applier_kinds, "Namespace"))
        self.objects: list[Resource] = []
        self.installers: list[Resource] = []
        self.crds: list[Document] = []
        self.appliers: list[Applier] = []
        self.references: list[Resource] = []
        self.namespaces: list[Resource] = []
        self.gaps: list[Gap] = []
        self.documents = self.skipped = 0
        self._words, self._may_declare = _words_of_interest(reading.options.vocabulary.declaring), False

    def read(self, output: Output) -> None:
        try:
            if output.is_template:
                literal = literal_fields(output.text.replace("\r\n", "\n").lstrip("\ufeff"))
                for document in documents(literal, output.name):
                    if self._read_literal(document, output):
                        self.documents += 1
                return
            text = read_text(output.path, output.name) if output.path else output.text
            self._may_declare = mentions(text, self._words)  # most files have none, so their documents are not searched
            if self._source.strict or not looks_like_snapshot(text):
                split = shared_documents if output.origin or output.is_repeated else documents
                for document in split(text, output.name):
                    self._read_document(document, output)
        except NotText as error:
            self.skipped += 1
            if self._source.strict or kind_named(error.rough_text, self._judged):
                self.gaps.append(Gap("invalid", str(error), file=output.name))
        except OverBudget:
            raise
        except UserError as error:
            self.gaps.append(Gap("invalid", str(error), file=output.name))

    def add_embedded(self, candidates: list[Embedded]) -> None:
        """Add objects that were found inside values or other documents, unless they were also rendered."""
        rendered = (
            [resource.item for resource in self.objects if resource.kind and not resource.doubt] if candidates else []
        )
        for embedded in candidates:
            if not any(is_copy_of(embedded, item) for item in rendered):
                item, kind, written_in, doubt = embedded
                self.objects.append(Resource(item, kind, Output(written_in.name), written_in, doubt=doubt))

    def _unwrapped(self, item: Item, output: Output) -> Item:
        """Read the objects that a document wraps, and return what is left of it."""
        if item.document.text.count("apiVersion") < (2 if "kind" in item.data else 1):
            return item
        near = Resource(item, None, output, self._written_in(item, output)).place("")
        rest, embedded = out_of_document(item, near, self._reading)
        self.add_embedded(embedded)
        return rest

    def _read_document(self, document: Document, output: Output) -> None:
        evident = document.evident_kind
        try:
            if evident and not self._is_parsed(evident, document.text):
                if not output.origin:
                    document.check_limits()
                    if self._source.strict:  # elsewhere it is skipped even if it is broken
                        check_syntax(document.text)
                self.documents += 1
                self._skip(document, evident, output)
                return
            document = self._substituted(document)
            if document.value is not None:
                self.documents += 1
                for item in items(Item(document.value, document)):
                    self._read_item(item, output)
        except Malformed as error:
            self.documents += 1
            self._read_broken(document, error, output)

    def _is_parsed(self, kind: str, text: str) -> bool:
        """Return whether a document of this kind is worth parsing, judging by its text alone."""
        if any(judged.only_named in text for judged in self._by_name.get(folded(kind), ())):
            return True
        return (
            kind.lower() in self._also_parsed
            or kind.endswith("List")
            or ((kind not in _DECLARE_NOTHING or _WRAPS in text) and self._declares(text))
        )

    def _declares(self, text: str) -> bool:
        return self._may_declare and mentions(text, self._words)

    def _substituted(self, document: Document) -> Document:
        variables = self._source.variables
        if variables is None or "${" not in document.text:
            return document
        if variables.opt_out and variables.opt_out.search(document.text):
            return document
        from webhook.repository.envsubst import substitute

        return Document(document.file, substitute(document.text, variables, self._reading), document.first_line)

    def _skip(self, document: Document, kind: str | None, output: Output) -> None:
        """Count a document as skipped, but keep it if others may refer to it or it may bear on addresses."""
        self.skipped += 1
        if kind in self._reference_kinds:
            self.references.append(Resource(Item(None, document), None, output))
        elif kind == "CustomResourceDefinition" and names_a_pool_kind(document.text):
            self.crds.append(document)
        elif kind != "List" and resembles_range(document.text, kind):
            why = "it resembles a ServiceCIDR"
            self.gaps.append(Gap("damaged-range", why, (document.text,), True, document.file, document.first_line))

    def _written_in(self, item: Item, output: Output) -> WrittenIn | None:
        if output.origin is None:
            return None
        file = output.origin(item.document.text, item.data)
        return WrittenIn(file, self._reading.tree.display_name(file) if file else output.name, self._reading.tree)

    def _read_item(self, item: Item, output: Output) -> None:
        data = item.data
        if kind := judged_kind(data, self._judged):
            self.objects.append(Resource(item, kind, output, self._written_in(item, output)))
            return
        name = data.get("kind") if isinstance(data, dict) and isinstance(data.get("kind"), str) else None
        if name and (meant := self._kind_meant(name, item)):
            why = f"there is no kind {quoted(name)}, so this document was not read; write {meant}"
            self.gaps.append(Gap("unsupported", why, (searchable(data),), True, item.document.file, item.line("kind")))
        is_applier = name is not None and self._applier_kinds.get(name) == group_of(data)
        if not (is_applier or output.unrendered or name in _DECLARE_NOTHING):
            is_installers = self._read_installers(item, output)
            if self._may_declare:
                may_wrap = isinstance(data, dict) and name not in self._reference_kinds
                self._read_other(self._unwrapped(item, output) if may_wrap else item, output, is_installers)
        elif name == "Policy" and _WRAPS in item.document.text and not output.unrendered:
            self._unwrapped(item, output)
        if name in self._reference_kinds:  # in JSON or in a List, where its text is not a document by itself
            body = "".join(f"{key}: {json.dumps(value)}\n" for key, value in data.items() if key != "kind")
            self._skip(Document(item.document.file, f"kind: {name}\n{body}", 1), name, output)
        else:
            self._skip(item.document, "List" if item.path or name in self._applier_kinds else name, output)
        if not name or not isinstance(data.get("metadata"), dict):
            return
        if name == "Namespace" and kind_of(data):
            self.namespaces.append(Resource(item, None, output, self._written_in(item, output)))
        elif is_applier and not output.unrendered:
            written_in = self._written_in(item, output)
            place = Resource(item, None, output, written_in).place("metadata.name")
            path = written_in.path if written_in else Path(output.path) if output.path else None
            namespace = output.namespace or str(data["metadata"].get("namespace") or self._source.namespace)
            self.appliers.append(Applier(as_applied(data), namespace, place.file, place.line, path))

    def _kind_meant(self, name: str, item: Item) -> str:
        """Return the right spelling, if a delivery tool's or an installer's kind is written in another letter case."""
        meant = self._spellings.get(folded(name), name)
        if meant == name or (group_of(item.data), name) in _OTHER_SPELLINGS:
            return ""
        respelt, path = item.data | {"kind": meant}, PurePosixPath(item.document.file)
        is_applier = self._applier_kinds.get(meant) == group_of(respelt)
        return meant if is_applier or self._reading.options.vocabulary.is_installers(path, respelt) else ""

    def _read_installers(self, item: Item, output: Output, is_template: bool = False) -> bool:
        """Keep an item if it is an installer's configuration, and return whether it is."""
        if is_theirs := self._reading.options.vocabulary.is_installers(PurePosixPath(item.document.file), item.data):
            self.installers.append(
                Resource(item, None, output, self._written_in(item, output), is_template=is_template)
            )
        return is_theirs

    def _read_literal(self, document: Document, output: Output) -> bool:
        """Keep the literal fields of a template if it is an installer's configuration, and return whether it is."""
        with suppress(Malformed):
            if self._read_installers(Item(document.value, document), output, is_template=True):
                return True
        return False

    def _read_other(self, item: Item, output: Output, is_installers: bool) -> None:
        """Read a document of an unknown kind that may declare addresses.

        Its literal pins are judged. A pin that is encrypted or needs a variable becomes a gap, as does what looks like
        a pool.
        """
        if not self._declares(text := searchable(item.data)):
            return
        resource = Resource(item, None, output, self._written_in(item, output))
        self.objects.append(resource)
        unresolved = [part for part in fingerprint_of([text]) if part.startswith(("${", "ENC[")) and "\n" not in part]
        pools = pools_in([text])
        if is_installers and mentions(text, self._reading.options.vocabulary.charts) and not names_a_pool_kind(text):
            pools = ()  # they are in the values of a chart that is read
        fingerprint, place = (*pools, *unresolved), resource.place("")
        if any("${" in part for part in fingerprint):
            fingerprint += (
                self._source.variables.fingerprint_for("".join(fingerprint)) if self._source.variables else ()
            )
            why = "it seems to have a pool or a pin that needs a variable; give that with --var"
            self.gaps.append(Gap("not-understood", why, fingerprint, True, *place))
        elif unresolved:
            why = "it has an encrypted pin; check the address by hand, or decrypt it with --render"
            self.gaps.append(Gap("not-understood", why, fingerprint, True, *place))
        elif pools:
            why = "it seems to have a pool under a key that ipwarden does not know; check it by hand"
            self.gaps.append(Gap("unread", why, pools, True, *place))

    def _read_broken(self, document: Document, error: Malformed, output: Output) -> None:
        """Handle a document that is not valid YAML.

        A template is not YAML until it is rendered, so it is no error. Other broken YAML is an error only if the unit
        is strict, the document is over a limit, or it may be of a kind that ipwarden reads.
        """
        text, evident, place = document.text, document.evident_kind, (document.file, document.first_line)
        bad_line = "".join(text.split("\n", error.line + 1)[error.line : error.line + 1])
        template = TEMPLATE.search(text) or PLACEHOLDER.search(bad_line)
        kind = kind_named(text, self._judged, evident)
        names_sources = evident in self._applier_kinds and f"{self._applier_kinds[str(evident)]}/" in text
        matters = self._source.strict or kind or names_sources
        if isinstance(error, OverLimit) or (matters and not template):
            self.gaps.append(Gap("invalid", str(document.error(error)), (), False, *place))
        if kind and (kind.name == "ServiceCIDR" or not resembles_range(text, evident)):
            self.objects.append(Resource(Item(None, document), kind, output, None, template[0] if template else error))
            return
        self._skip(document, None if evident in self._reference_kinds else evident, output)
        if output.unrendered:
            return
        literal = literal_fields(text)
        if not names_sources and self._read_literal(Document(document.file, literal, document.first_line), output):
            return
        if not names_sources and not resembles_range(text, evident) and (fingerprint := fingerprint_of([text])):
            why = "it is not YAML, and seems to have a pool or a pin; to judge it, use --render"
            self.gaps.append(Gap("unsupported", why, fingerprint, True, *place))
        elif names_sources:
            why = f"the {evident} at {document.file}:{document.first_line} is not YAML; use --render"
            self.gaps.append(Gap("unsupported", why, (text,), False, *place))
