"""One cluster's node ports before and after a change, from its manifests, its values and its state."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from webhook.addressplan.nodeports.ports import (
    NodePort,
    NodePorts,
    PortRange,
    has_node_ports,
    ports_of,
    recorded_ranges,
)
from webhook.engine.claim import Fact, Place
from webhook.gitops.changeset import ChangeSet
from webhook.gitops.claims import Claims
from webhook.gitops.copies import repeats, repeats_manifest
from webhook.gitops.definitions import Definitions
from webhook.gitops.derived_claims import is_made_from
from webhook.gitops.manifest import Manifest
from webhook.gitops.nodeports.sources import DeclaredPort, declared_ports, stated_ranges
from webhook.model.service import Service
from webhook.state.state import State
from webhook.tools.pruning import Pruning


def _by_service(ports: Iterable[NodePort]) -> dict[str, list[NodePort]]:
    found = defaultdict(list)
    for port in ports:
        found[port.owner.key].append(port)
    return found


def _by_number(declared: Iterable[DeclaredPort]) -> dict[int, list[DeclaredPort]]:
    found = defaultdict(list)
    for entry in declared:
        if port := entry.port:
            found[port.number].append(entry)
    return found


class PortChange:
    """The node ports of one cluster. A port that is both in Git and live, or in two files, is counted once."""

    def __init__(self, claims: Claims, definitions: Definitions, changes: ChangeSet, live: State) -> None:
        self.claims, self.definitions, self.changes = claims, definitions, changes
        comparison, self._pruning = claims.comparison, Pruning(claims.sides.new)
        applied = [contents for contents in claims.sides.old if contents.unit not in comparison.maybe_unapplied]
        self.new_values = list(declared_ports(claims.sides.new, comparison.referred))
        self.old_values = list(declared_ports(applied, comparison.referred))
        self._new_by_number, self._old_by_number = _by_number(self.new_values), _by_number(self.old_values)
        self.has_live_services = Service in live.complete
        self._live = _by_service(port for service in live.store(Service) for port in ports_of(service))
        before = list(self._of_services(changes.before, self._live))
        after = list(self._of_services(changes.after, _by_service(before)))
        self._unplaced = {(port.owner.name, port.number) for port in (*before, *after) if not port.has_namespace}
        old_ranges = list(stated_ranges(installation.before for installation in claims.installations))
        self.before = self._view(before, self._old_by_number, old_ranges or recorded_ranges(live))
        self.after = self._view(after, self._new_by_number, self._new_ranges(old_ranges, live))

    def _new_ranges(self, old: Sequence[PortRange], live: State) -> list[PortRange]:
        """If a configuration that is wholly in sight loses its range, the cluster is known to return to the default."""
        groups = [installation.after for installation in self.claims.installations]
        if stated := list(stated_ranges(groups)):
            return stated
        statements = [statement for group in groups if group for statement in group.statements]
        is_hidden = any(isinstance(fact, Fact) and fact.name == "node-port-range" for fact in statements)
        if old and Fact("is-whole") in statements and not is_hidden:
            return [old[0]._replace(numbers=PortRange().numbers)]
        return [] if old else recorded_ranges(live)

    def manifest_of(self, service_key: str) -> Manifest | None:
        identity = (Service, service_key)
        versions = self.definitions.new.get(identity) or self.definitions.old.get(identity)
        return versions[-1] if versions else None

    def _doubt_about(self, service: Service, manifest: Manifest | None) -> str:
        if manifest is None or manifest.identity in self.definitions.new:
            return ""
        fate = self._pruning.fate(manifest.unit, service.marks, manifest.source, manifest.annotations)
        return "" if fate.outcome == "kept" else f"{service.title} has left the repository, and may be deleted"

    def _of_services(self, state: State, earlier: Mapping[str, list[NodePort]]) -> Iterator[NodePort]:
        for service in sorted(filter(has_node_ports, state.store(Service)), key=lambda service: service.key):
            manifest = self.manifest_of(service.key)
            live = {port.number for port in self._live.get(service.key, ())}
            if not service.spec.ports:  # a template hides the list, so the live ports are the best that is known
                doubt = f"the ports in the manifest of {service.title} cannot be read"
                hidden = (port for port in self._live.get(service.key, ()) if port.protocol)
                yield from (port._replace(is_live=True, doubt=doubt) for port in hidden)
            for port in ports_of(service, earlier.get(service.key, ())):
                yield port._replace(
                    is_live=port.number in live,
                    has_namespace=manifest is None or manifest.namespace_known,
                    doubt=self._doubt_about(service, manifest),
                )

    def _is_live_copy(self, port: NodePort) -> bool:
        """Whether a live Service that no manifest names was made from something in Git, which then speaks for it."""
        if self.manifest_of(port.owner.key):
            return False
        return (
            (port.owner.name, port.number) in self._unplaced
            or any(self._made(entry, port, True) for entry in self._old_by_number.get(port.number, ()))
            or any(self._made(entry, port, False) for entry in self._new_by_number.get(port.number, ()))
        )

    @staticmethod
    def _made(entry: DeclaredPort, live: NodePort, is_in_the_base: bool) -> bool:
        """That a port was in the base shows that the live Service is its own, unless the port is only a guess."""
        return is_made_from(live.owner, entry.declared, is_in_the_base and not entry.written.doubt)

    def _of_values(self, entries: list[DeclaredPort], services: Sequence[NodePort]) -> Iterator[NodePort]:
        """Yield the ports of values that have one number, without those that repeat a manifest or other values."""
        manifests = [manifest for port in services if (manifest := self.manifest_of(port.owner.key))]
        live = [port for port in services if self._is_live_copy(port)]
        earlier: list[DeclaredPort] = []
        for entry in sorted(entries, key=lambda entry: entry.declared.sort == "values"):
            is_copy = any(repeats_manifest(entry.declared, manifest) for manifest in manifests)
            if entry.port and not (is_copy or any(repeats(entry.declared, other.declared) for other in earlier)):
                earlier.append(entry)
                yield entry.port._replace(is_live=any(self._made(entry, port, True) for port in live))

    def _view(
        self, services: list[NodePort], values: Mapping[int, list[DeclaredPort]], ranges: Sequence[PortRange]
    ) -> NodePorts:
        of_services = NodePorts(services)
        ports = [port for port in services if not self._is_live_copy(port)]
        for number, entries in values.items():
            ports += self._of_values(entries, of_services.on(number))
        return NodePorts(ports, ranges)

    def numbers_read(self) -> set[str]:
        """Return the text of every port and range that was read, including the ports that no Service will have."""
        manifests = (manifest.obj for manifest in self.claims.after.manifests if isinstance(manifest.obj, Service))
        numbers = {str(port.number) for service in manifests for port in ports_of(service)}
        return numbers | {entry.written.text for entry in self.new_values} | set(map(str, self.after.ranges))

    def locate(self, port: NodePort) -> Place | None:
        """Return the line that has a port's number, or None if the port is only live."""
        locator, text = self.claims.after.locator, str(port.number)
        if isinstance(port.owner, Service):
            manifest = self.manifest_of(port.owner.key)
            if manifest is None:
                return None
            near = manifest.place(port.field)
            is_as_written = port.is_kept or not (manifest.origin or manifest.unit.variables)
            return near if is_as_written else locator.place(text, port.field, manifest.unit, near)
        for entry in (*self._new_by_number.get(port.number, ()), *self._old_by_number.get(port.number, ())):
            if (entry.declared.declaration.key, entry.written.field) == (port.owner.key, port.field):
                return locator.place(text, port.field, entry.declared.unit, entry.near, entry.files)
        return None
