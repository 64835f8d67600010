"""From a source's text to its manifests. Documents of other kinds are counted, and read only as far as needed."""

import json
import re
from functools import cache
from typing import Any

from webhook.files.builder import Malformed, OverLimit, check_syntax
from webhook.files.documents import Document, documents
from webhook.files.items import Item, folded, group_of, items, kind_meant, kind_of
from webhook.files.text import NotText
from webhook.gitops.manifest import Origin, as_applied, examine, unparsed
from webhook.gitops.sources.source import Found, Output, Reading, Source
from webhook.gitops.stakes import resembles_range
from webhook.model.errors import UserError
from webhook.model.kinds import Kind
from webhook.model.templates import PLACEHOLDER, TEMPLATE
from webhook.model.text import nearest
from webhook.model.wire import STRICT

_APPS = {
    "Kustomization": "kustomize.toolkit.fluxcd.io",
    "HelmRelease": "helm.toolkit.fluxcd.io",
    "Application": "argoproj.io",
    "ApplicationSet": "argoproj.io",
}
_REFERENCES = {"ConfigMap", "Secret", "GitRepository", "ArtifactGenerator"}
_ALSO_PARSED = {"namespace", "clusterconfiguration", *map(str.lower, _APPS)}
_KIND = re.compile(r"""\bkind["']?\s*:\s*["']?(\w+)""")
_API_VERSION = re.compile(r"^apiVersion: +[\"']?([\w./-]+)", re.MULTILINE)
_NO_SUBSTITUTION = re.compile(r"""kustomize\.toolkit\.fluxcd\.io/substitute["']?: *["']?disabled""")


def parse(source: Source, reading: Reading) -> None:
    """Fill in what the source has. What is wrong with its text goes into `source.error`."""
    for output in source.rendering.outputs:
        parser = _Parser(source, output, reading)
        try:
            for document in documents(output.read(), output.name):
                parser.read(document)
        except NotText as error:
            source.skipped += 1
            if source.strict or _kind_named(error.rough_text, reading.options.judged):
                source.error = source.error or error
        except UserError as error:
            source.error = source.error or error
    if source.rendering.values:
        from webhook.gitops.chart_pins import guessed_services

        source.manifests += guessed_services(source)


@cache
def _by_name(judged: frozenset[Kind]) -> dict[str, list[Kind]]:
    return {kind.name.lower(): [each for each in judged if each.name == kind.name] for kind in judged}


def _judged_kind(data: Any, judged: frozenset[Kind]) -> Kind | None:
    if kind := kind_of(data):
        return kind if kind in judged else None
    # A slip in `kind` or `apiVersion` must not make a range look like someone else's object, and so deleted.
    kind = kind_meant(data)
    if kind is None or kind not in judged:
        return None
    group = group_of(data)
    if "apiVersion" not in data:
        return kind if kind.model in STRICT and "metadata" in data else None
    close = kind.model in STRICT and (not group or nearest(group, [kind.group], 0.8))
    return kind if group == kind.group or close else None


def _kind_named(text: str, judged: frozenset[Kind], evident: str | None = None) -> Kind | None:
    """The kind of ours that text seems to have, which cannot be parsed."""
    version = _API_VERSION.search(text)
    for name in [evident] if evident else sorted(_KIND.findall(text), key=lambda name: name != "ServiceCIDR"):
        kinds = [kind for kind in _by_name(judged).get(name.lower(), ()) if not kind.only_named]
        kind = next((kind for kind in kinds if not kind.optional or f"{kind.group}/" in text), None)
        if kind and not (
            evident and version and not _judged_kind({"apiVersion": version[1], "kind": kind.name}, judged)
        ):
            return kind
    return None


class _Parser:
    def __init__(self, source: Source, output: Output, reading: Reading) -> None:
        self._source, self._output, self._reading = source, output, reading
        self._judged = reading.options.judged
        self._by_name = _by_name(self._judged)

    def read(self, document: Document) -> None:
        source, evident = self._source, document.evident_kind
        try:
            if evident and not self._is_parsed(evident, document.text):
                if not self._output.origin:
                    document.check_limits()
                    if source.strict:  # elsewhere it is skipped even if it is broken
                        check_syntax(document.text)
                source.documents += 1
                self._skip(document, evident)
                return
            document = self._substituted(document)
            if document.value is not None:
                source.documents += 1
                for item in items(Item(document.value, document)):
                    self._read_item(item)
        except Malformed as error:
            source.documents += 1
            self._read_broken(document, error)

    def _is_parsed(self, kind: str, text: str) -> bool:
        if judged := self._by_name.get(folded(kind)):
            return any(each.only_named in text for each in judged)
        return kind.lower() in _ALSO_PARSED or kind.endswith("List")

    def _substituted(self, document: Document) -> Document:
        variables = self._source.variables
        if variables is None or "${" not in document.text or _NO_SUBSTITUTION.search(document.text):
            return document
        from webhook.gitops.sources.envsubst import substitute

        return Document(document.file, substitute(document.text, variables), document.first_line)

    def _skip(self, document: Document, kind: str | None) -> None:
        self._source.skipped += 1
        if kind in _REFERENCES:
            self._source.references.append(document)
        elif kind != "List" and resembles_range(document.text, kind):
            self._source.suspects.append(document)

    def _origin(self, item: Item) -> Origin | None:
        if self._output.origin is None:
            return None
        file = self._output.origin(item.document.text, item.data)
        return Origin(file, self._reading.tree.shown(file) if file else self._output.name)

    def _read_item(self, item: Item) -> None:
        source, data = self._source, item.data
        match data:
            case {"kind": "ClusterConfiguration", "apiVersion": str(version)} if version.startswith("kubeadm.k8s.io/"):
                meta = {"name": "kubeadm-config", "namespace": "kube-system"}  # where kubeadm will store it
                data = {
                    "apiVersion": "v1",
                    "kind": "ConfigMap",
                    "metadata": meta,
                    "data": {"ClusterConfiguration": json.dumps(data)},
                }
                item = item._replace(data=data)
        if kind := _judged_kind(data, self._judged):
            source.manifests.append(examine(item, kind, source, self._output, self._origin(item)))
            return
        name = data.get("kind") if isinstance(data, dict) and isinstance(data.get("kind"), str) else None
        if name in _REFERENCES:  # in JSON or in a List, where its text is not a document by itself
            body = "".join(f"{key}: {json.dumps(value)}\n" for key, value in data.items() if key != "kind")
            self._skip(Document(item.document.file, f"kind: {name}\n{body}", 1), name)
            return
        self._skip(item.document, "List" if item.path or name in _APPS else name)
        if not name or not isinstance(data.get("metadata"), dict):
            return
        if name == "Namespace" and kind_of(data):
            source.namespaces.append(str(data["metadata"].get("name")))
        elif _APPS.get(name) == group_of(data) and not self._output.unrendered:
            origin = self._origin(item)
            file, line = (
                origin.place(item, "metadata.name") if origin else (item.document.file, item.line("metadata.name"))
            )
            namespace = self._output.namespace or str(data["metadata"].get("namespace") or source.namespace)
            source.apps.append(Found(as_applied(data), namespace, file, line))

    def _read_broken(self, document: Document, error: Malformed) -> None:
        """A template is not YAML until it is rendered. Other broken YAML is an error only if it may be of our kinds."""
        source, text, evident = self._source, document.text, document.evident_kind
        bad_line = "".join(text.split("\n", error.line + 1)[error.line : error.line + 1])
        template = TEMPLATE.search(text) or PLACEHOLDER.search(bad_line)
        kind = _kind_named(text, self._judged, evident)
        names_sources = evident in _APPS and _APPS[evident] + "/" in text
        matters = source.strict or kind or names_sources
        if isinstance(error, OverLimit) or (matters and not template):
            source.error = source.error or document.error(error)
        if kind and (kind.name == "ServiceCIDR" or not resembles_range(text, evident)):
            cause = template[0] if template else error
            source.manifests.append(unparsed(document, kind, source, self._output, cause))
            return
        self._skip(document, None if evident in _REFERENCES else evident)
        if names_sources and not self._output.unrendered:
            rendering = source.rendering
            rendering.problem = f"the {evident} at {document.file}:{document.first_line} is not YAML; use --render"
            rendering.stake += (text,)
            rendering.failed = True
