"""Works out which objects a change deletes.

That depends only on an old manifest's identity and on the state, so it works even if the manifest is invalid.
"""

from functools import cached_property

from msgspec import Struct

from webhook.engine.finding import Reference
from webhook.files.documents import Document
from webhook.files.items import Item
from webhook.gitops.changeset import Step
from webhook.gitops.compare import Sides
from webhook.gitops.definitions import Definitions
from webhook.gitops.manifest import Manifest
from webhook.model.gateway import Gateway
from webhook.model.kinds import KINDS
from webhook.model.meta import Change
from webhook.model.networking import DEFAULT_RANGE, ServiceCIDR
from webhook.model.text import listing, plain
from webhook.servicecidr.coverage import orphans
from webhook.state.state import State
from webhook.tools.pruning import Pruning


class Kept(Struct, frozen=True):
    """A range that has left the repository, and stays in the cluster."""

    name: str
    why: str


def _risk_of(outcome: str) -> int:
    """Rank what may become of a removed object. The riskiest outcome counts, since one source can prune it alone."""
    return ("kept", "unknown", "pruned").index(outcome)


class Deletions:
    """This sorts the objects that left the repository into those that are pruned, kept, or cannot be judged."""

    def __init__(self, definitions: Definitions, sources: Sides, pruning: Pruning, before: State, live: State) -> None:
        self._definitions, self._before, self._live = definitions, before, live
        self._pruning = pruning
        self.steps: list[Step] = []
        self.kept: list[Kept] = []
        self.unjudged: list[tuple[Manifest, str]] = []
        for identity, versions in definitions.old.items():
            if identity not in definitions.new:
                self._removed(versions)
            elif identity[0] is ServiceCIDR:
                self._left_one_source(versions, definitions.new[identity])
        still_there = {gap.fingerprint for contents in sources.new for gap in contents.gaps}
        for contents in sources.old:
            for gap in contents.gaps:
                if gap.cause == "damaged-range" and gap.fingerprint not in still_there:
                    item = Item(None, Document(gap.file, gap.fingerprint[0], gap.line))
                    reference = Reference("", "ServiceCIDR", None, "")
                    self._unidentified(Manifest(KINDS[ServiceCIDR], reference, item, contents.unit))

    def _removed(self, versions: list[Manifest]) -> None:
        kind, key = versions[0].identity
        stored = self._before.store(kind).get(key)
        fates = [
            (
                self._pruning.fate(version.unit, stored.marks if stored else {}, version.source, version.annotations),
                version,
            )
            for version in versions
        ]
        fate, manifest = max(fates, key=lambda entry: _risk_of(entry[0].outcome))
        if stored and fate.outcome == "pruned":
            self.steps.append((Change(stored, None), manifest))
        if kind is not ServiceCIDR:
            if fate.outcome == "unknown" and stored and KINDS[kind].optional and kind is not Gateway:
                noun = kind.KIND if KINDS[kind].announces else "pool"
                self.unjudged.append((manifest, f"this {noun} may be deleted: {fate.why}"))
            return  # deleting anything else only frees addresses
        if fate.outcome == "kept":
            self.kept.append(Kept(key, fate.why))
        elif fate.outcome == "unknown":
            self.unjudged.append((manifest, f"this range may be deleted: {fate.why}"))
        elif self._live.store(ServiceCIDR).get(key) is None:
            self._unidentified(manifest)

    @cached_property
    def _unclaimed(self) -> list[ServiceCIDR]:
        """The cluster's ranges that are in use, and that neither revision of the repository names."""
        named = self._definitions.new.keys() | self._definitions.old.keys()
        others = [
            range_
            for range_ in self._live.store(ServiceCIDR)
            if (ServiceCIDR, range_.name) not in named and not range_.terminating
        ]
        return [range_ for range_ in others if range_.name != DEFAULT_RANGE and orphans(self._live, range_)]

    def _unidentified(self, manifest: Manifest) -> None:
        """Report a removed range whose name the state lacks, if it may be one of the cluster's ranges anyway.

        The name in the manifest may be a template, or may differ from the name that was applied.
        """
        old = manifest.obj
        if ServiceCIDR not in self._live.complete:
            if old is None:
                why = "this removed range cannot be read, and the cluster's ranges are not known"
                self.unjudged.append((manifest, f"{why}; give --cluster, or a --state that lists them"))
            return
        suspects = [
            range_
            for range_ in self._unclaimed
            if not isinstance(old, ServiceCIDR) or manifest.violations or set(range_.prefixes) & set(old.prefixes)
        ]
        if suspects:
            why = (
                f"the cluster has no range of this name, and this removed manifest may have been that of "
                f"{listing(range_.title for range_ in suspects)}, which is in use"
            )
            self.unjudged.append(
                (manifest, f"{why}; render the base with --var or --render, or see `ipwarden explain NAME`")
            )

    def _left_one_source(self, before: list[Manifest], after: list[Manifest]) -> None:
        """Report a range that one source has dropped while another source still has it.

        The other source may be for another cluster, so it must not hide a deletion.
        """

        def place(manifest: Manifest) -> object:
            return manifest.unit.identity, manifest.unit.name if manifest.unit.link else ""

        was, now = set(map(place, before)), set(map(place, after))
        stored = self._before.store(ServiceCIDR).get(before[0].reference.name)
        if (
            not now < was
            or stored is None
            or (ServiceCIDR in self._live.complete and not orphans(self._before, stored))
        ):
            return
        for manifest in before:
            if place(manifest) not in now and self._pruning.fate(manifest.unit, stored.marks).outcome != "kept":
                why = f"it has left {plain(manifest.unit.title)}, and {plain(after[0].unit.title)} still has it"
                way_out = "if they are for different clusters, check each by itself, as `clusters` in the config does"
                self.unjudged.append((manifest, f"{why}, so it may or may not be deleted; {way_out}"))
