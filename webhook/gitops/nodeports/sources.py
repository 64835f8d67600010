"""What one revision's files say of node ports: in values and other documents, and in installers' files."""

from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from msgspec.structs import astuple

from webhook.addressplan.nodeports.ports import NodePort, PortRange
from webhook.engine.claim import Declaration, Fact, Place
from webhook.engine.finding import Reference
from webhook.engine.settings import Settings
from webhook.gitops.declarations import names_in
from webhook.gitops.declared import Declared
from webhook.gitops.installer_claims import reference_to
from webhook.gitops.manifest import Manifest
from webhook.gitops.nodeports.values import ValuesPort, has_default_ports, ports_in
from webhook.model.meta import Meta
from webhook.model.ports import read_port_range
from webhook.model.service import Service
from webhook.model.templates import UNKNOWN
from webhook.repository.contents import Contents, Resource
from webhook.repository.gaps import searchable
from webhook.repository.node_ports import node_ports_written
from webhook.repository.origin import as_applied
from webhook.repository.plain import merged_values
from webhook.repository.unit import Unit, Values
from webhook.tools.installations import Group
from webhook.tools.installer_files import Places


class DeclaredPort(NamedTuple):
    """A node port in values or in another document, with what is needed to find its line and its copies."""

    written: ValuesPort
    declared: Declared
    near: Place
    files: Sequence[Path] = ()

    @property
    def port(self) -> NodePort | None:
        """The port, unless it is a template or no Service will have it."""
        text, field, _, protocol, is_used, doubt = self.written
        if not (is_used and text.isdecimal()):
            return None
        return NodePort(int(text), self.declared.declaration, field, protocol, doubt=doubt)


class UnreadPort(NamedTuple):
    """A node port whose number is not known. If `evidence` changes, the number may have."""

    reference: Reference
    field: str
    text: str
    evidence: tuple[str, ...]
    place: Place


def _of_values(values: Values, unit: Unit) -> Iterator[DeclaredPort]:
    text = "\n".join(values.layers)
    if "nodeport" not in text.lower() and not has_default_ports(values.charts, text):
        return
    data, link, namespace = merged_values(values.layers), unit.link, values.namespace or unit.namespace
    reference = link.reference if link else Reference("", "Source", None, unit.name)
    release = link.reference.name if link else unit.key.rpartition("/")[2]
    near = Place(link.file, link.line) if link else Place(unit.name, 1)
    names = frozenset({release, *values.charts, *names_in(data)} - {""})
    if "cilium" in values.charts:
        names |= {"clustermesh-apiserver", "hubble"}
    for port in ports_in(data, values.charts, values.is_whole):
        if values.variant:
            if port.text not in values.layers[-1]:  # what a variant only inherits is the chart's own
                continue
            port = port._replace(doubt="nothing is seen to apply this values file")
        meta = Meta(f"{unit.identity} {values.variant} {port.service}", namespace)
        declaration = Declaration(meta, astuple(reference), path=port.service, variant=values.variant)
        declared = Declared(declaration, unit, "values" if values.variant else "release", names)
        yield DeclaredPort(port, declared, near, values.files[::-1])


def _of_document(resource: Resource, unit: Unit, referred: Container[str]) -> Iterator[DeclaredPort]:
    """Read an operator's object, or a values file that no release is seen to use."""
    if not resource.item.path and "nodeport" not in resource.item.document.text.lower():
        return
    data = as_applied(resource.item.data)
    document = Settings(data)
    kind, name = document.text("kind"), document.text("metadata.name")
    if kind == "ConfigMap" and name in referred:  # its release has these values
        return
    for port in ports_in(data, {}):
        near = resource.place(port.field)
        file = PurePosixPath(near.file)
        namespace = resource.output.namespace or document.text("metadata.namespace") or unit.namespace
        if kind:
            reference = Reference(document.text("apiVersion"), kind, namespace or None, name or file.name)
            names, variant = {*names_in(data)}, ""
        else:
            reference = Reference("", "Source", None, near.file)
            names, variant = {file.stem, *file.parts[-3:-1], *names_in(data)}, unit.key
        if kind in ("", "ConfigMap"):
            port = port._replace(doubt="nothing is seen to apply these values")
        meta = Meta(f"{reference if kind else unit.key} {port.service}", namespace)
        declaration = Declaration(meta, astuple(reference), path=port.service, variant=variant)
        is_values = kind in ("", "ConfigMap", "HelmChart", "HelmChartConfig")
        yield DeclaredPort(
            port, Declared(declaration, unit, "values" if is_values else "document", frozenset(names)), near
        )


def declared_ports(read: Iterable[Contents], referred: Container[str]) -> Iterator[DeclaredPort]:
    for contents in read:
        for values in contents.values:
            yield from _of_values(values, contents.unit)
        for resource in contents.objects:
            if resource.kind is None and isinstance(resource.item.data, dict):
                yield from _of_document(resource, contents.unit, referred)


def stated_ranges(groups: Iterable[Group | None]) -> Iterator[PortRange]:
    for group in filter(None, groups):
        for statement in group.statements:
            if (
                isinstance(statement, Fact)
                and statement.name == "node-port-range"
                and (numbers := read_port_range(statement.value))
            ):
                places = Places(group.files)
                source = reference_to(places.document(statement.origin.field, statement.value))
                yield PortRange(
                    numbers, source, statement.origin.field, places.placed(statement.origin, statement.value).place
                )


def _is_read_whole(manifest: Manifest) -> bool:
    """Whether a Service's typed form has its ports. It lacks a field that is a template, and that field's list."""
    if not isinstance(manifest.obj, Service):
        return False
    spec, written = manifest.obj.spec, manifest.item.data.get("spec")
    has_health_check = isinstance(written, dict) and bool(written.get("healthCheckNodePort"))
    return bool(spec.ports) and has_health_check == bool(spec.health_check_node_port) and not UNKNOWN.search(spec.type)


def _behind(texts: Sequence[str], unit: Unit) -> tuple[str, ...]:
    """Return some texts together with what the variables in them depend on, such as a ciphertext."""
    return (*texts, *(unit.variables.fingerprint_for("".join(texts)) if unit.variables else ()))


def unread_in_manifests(manifests: Iterable[Manifest]) -> Iterator[UnreadPort]:
    for manifest in manifests:
        if manifest.kind.model is not Service or _is_read_whole(manifest):
            continue
        item = manifest.item
        written = list(node_ports_written(searchable(item.data) if item.path else item.document.text))
        if written:
            port = min(written, key=lambda port: port.is_literal)
            is_in_its_file = not (item.path or manifest.origin)
            in_file = Place(item.document.file, item.document.first_line + port.line - 1)
            evidence = _behind([port.text for port in written], manifest.unit)
            place = in_file if is_in_its_file else manifest.place("spec.ports")
            yield UnreadPort(manifest.reference, "spec.ports", port.text, evidence, place)


def unread_in_values(ports: Iterable[DeclaredPort]) -> Iterator[UnreadPort]:
    for written, declared, near, _ in ports:
        if written.is_used and not written.text.isdecimal():
            evidence = _behind([written.text], declared.unit)
            yield UnreadPort(Reference.to(declared.declaration), written.field, written.text, evidence, near)
