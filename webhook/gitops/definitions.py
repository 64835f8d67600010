"""Groups the manifests of both revisions by the object that they define."""

from collections.abc import Container, Iterator
from pathlib import Path

from webhook.engine.rule import Rule, Violation
from webhook.gitops.manifest import Identity, Manifest
from webhook.gitops.rules.objects import Duplicate
from webhook.model.meta import Object
from webhook.model.networking import IPAddress
from webhook.model.service import Service
from webhook.model.text import plain
from webhook.repository.unit import Unit
from webhook.servicecidr.services import BY_IP
from webhook.state.state import State


def _adopt_live_namespaces(manifests: list[Manifest], live: State) -> None:
    """Give a Service without a namespace that of the live Service which has its name and its pinned address."""
    unknown = [manifest for manifest in manifests if not manifest.namespace_known and isinstance(manifest.obj, Service)]
    namespaces: dict[tuple[str, str], str] = {}
    for manifest in unknown:
        assert isinstance(manifest.obj, Service)
        for ip in manifest.obj.cluster_ips:
            address = live.store(IPAddress).get(ip)
            for key in [*live.store(Service).index(BY_IP).keys(ip), (address and address.service_key) or ""]:
                namespace, _, name = key.partition("/")
                if name == manifest.reference.name:
                    namespaces[manifest.unit.key, name] = namespace
                    manifest.move_to(namespace)
    for manifest in unknown:  # and so is its other revision, whatever that pins
        if not manifest.namespace_known and (adopted := namespaces.get((manifest.unit.key, manifest.reference.name))):
            manifest.move_to(adopted)


def _grouped(manifests: list[Manifest]) -> dict[Identity, list[Manifest]]:
    groups: dict[Identity, list[Manifest]] = {}
    for manifest in manifests:
        versions = groups.setdefault(manifest.identity, [])
        link = manifest.unit.link
        if versions and link and versions[-1].unit.link is link and versions[-1].unit is not manifest.unit:
            versions.pop()  # of an Application's sources, the last wins
        versions.append(manifest)
    return groups


def _out_of_reach(old: Unit, new: Unit, kustomizations: set[str]) -> bool:
    """Return whether a manifest has moved to where nothing applies it, which amounts to a deletion.

    That is so if it has left its app, or is in a subfolder that its kustomization does not list.
    """
    if new.link or old.link or old.type != "kustomize":
        return new.link is None and old.link is not None and not old.own_file_above(new.key)
    folder = Path(new.key).parent if new.type == "plain" else Path(new.key)
    return Path(old.key) in folder.parents and old.key in kustomizations


def _essence(manifest: Manifest) -> object:
    if manifest.obj is None:
        return manifest.content
    return repr(manifest.obj.as_manifest())


class Definitions:
    """Every definition of each object in both revisions. It tells which one counts, and what is new about it."""

    def __init__(
        self,
        new: list[Manifest],
        old: list[Manifest],
        sources: list[Unit],
        live: State,
        maybe_applied: Container[Unit],
    ) -> None:
        """`maybe_applied` are sources of the base whose app may still be there, though it is not seen."""
        kustomizations = {unit.key for unit in sources if unit.type == "kustomize"}
        _adopt_live_namespaces(old + new, live)
        self.old, self.new = _grouped(old), _grouped(new)
        applied = [manifest for manifest in old if not manifest.maybe_unapplied]
        self._old_violations = {(manifest.identity, entry) for manifest in applied for entry in manifest.violations}
        self._old_unknown_pins = {(manifest.identity, manifest.unknown_pins) for manifest in applied}
        self._old_references = {manifest.reference for manifest in applied}
        self._essences: dict[Identity, set[object]] = {}
        for identity, versions in list(self.new.items()):
            earlier = self.old.get(identity, ())
            if earlier and all(
                before.unit not in maybe_applied and _out_of_reach(before.unit, after.unit, kustomizations)
                for before in earlier
                for after in versions
            ):
                del self.new[identity]
            elif len(versions) > 1:  # the last definition counts, so prefer a readable, certain, changed one
                versions.sort(
                    key=lambda manifest: (
                        manifest.obj is not None,
                        not manifest.doubt,
                        self.is_changed(manifest),
                        manifest.item.document.file,
                    )
                )

    def _applied_before(self, identity: Identity) -> list[Manifest]:
        return [manifest for manifest in self.old.get(identity, ()) if not manifest.maybe_unapplied]

    def base_objects(self) -> dict[Identity, Object]:
        """Return the objects that the base defines. Of several definitions, prefer one that is unchanged."""
        objects = {}
        for identity, versions in self.old.items():
            usable = [
                manifest
                for manifest in versions
                if manifest.obj and not (manifest.maybe_unapplied and identity in self.new)
            ]
            if len(usable) > 1 and identity in self.new:
                winner = self.new[identity][-1]
                usable.sort(key=lambda manifest: (manifest.obj == winner.obj, manifest.unit.title == winner.unit.title))
            if usable and usable[-1].obj:
                objects[identity] = usable[-1].obj.as_manifest()
        return objects

    def is_changed(self, manifest: Manifest) -> bool:
        identity = manifest.identity
        if identity not in self._essences:
            self._essences[identity] = set(map(_essence, self._applied_before(identity)))
        return not self._essences[identity] or _essence(manifest) not in self._essences[identity]

    def has_new_unknown_pins(self, manifest: Manifest) -> bool:
        return (manifest.identity, manifest.unknown_pins) not in self._old_unknown_pins

    def doubts(self) -> dict[tuple[str, str, str], str]:
        """Return why it is a guess that the cluster gets an object, for those that have no other definition."""
        return {
            (last.reference.kind, last.reference.namespace or "", last.reference.name): last.doubt
            for *others, last in (self.old | self.new).values()
            if last.doubt and all(other.doubt for other in others)
        }

    def is_new_version(self, manifest: Manifest) -> bool:
        return manifest.reference not in self._old_references

    def new_violations(self, manifest: Manifest) -> list[tuple[Rule, Violation]]:
        if not manifest.violations:
            return []
        return [entry for entry in manifest.violations if (manifest.identity, entry) not in self._old_violations]

    def duplicates(self, identity: Identity) -> Iterator[tuple[Manifest, Duplicate]]:
        """Yield each other definition of an object, paired with the one that counts, if either has changed."""
        *others, winner = self.new[identity]
        for other in others:
            if other.obj and winner.obj and _same_object(other, winner) and any(map(self.is_changed, (other, winner))):
                yield other, Duplicate((other.obj, winner.obj), (_where(other), _where(winner)))


def _same_object(one: Manifest, other: Manifest) -> bool:
    """Return whether two manifests surely define one object.

    Services without a namespace that are in two folders may well go to different namespaces.
    """
    if one.doubt or other.doubt:
        return False
    folders = {
        manifest.unit.name if manifest.unit.folder else manifest.unit.name.rpartition("/")[0]
        for manifest in (one, other)
    }
    return one.kind.model is not Service or len(folders) == 1 or (one.namespace_known and other.namespace_known)


def _where(manifest: Manifest) -> str:
    file, line = manifest.place("metadata.name")
    unit = manifest.unit
    return plain(f"{file}:{line}" if unit.name == file else f"{unit.title} in {file}:{line}")
