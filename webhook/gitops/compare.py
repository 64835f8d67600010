"""Compares the units of both revisions, to find which of them count and which changed without being rendered."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from webhook.engine.finding import Reference
from webhook.files.discover import CHART, KUSTOMIZATIONS
from webhook.gitops.manifest import Manifest, manifests_in
from webhook.model.errors import UserError
from webhook.model.networking import ServiceCIDR
from webhook.model.text import listing
from webhook.output.terminal import warn
from webhook.repository.contents import Contents, texts_of
from webhook.repository.gaps import Fingerprint, Gap, fingerprint_of, names_a_pool_kind
from webhook.repository.literal import TEMPLATES
from webhook.repository.plain import rough_text
from webhook.repository.unit import Unit
from webhook.tools.revision import Revision


class Unjudged(NamedTuple):
    """A source or a PATH that changed, and that could not be judged."""

    reference: Reference
    file: str
    line: int
    why: str
    cause: str = ""
    contents: Contents | None = None  # the unit that has the gap

    @classmethod
    def path(cls, name: str, why: str, file: str = "") -> "Unjudged":
        return cls(Reference("", "Source", None, name), file or name, 1, why)

    @classmethod
    def unit(cls, unit: Unit, why: str, file: str = "") -> "Unjudged":
        """Place it in the unit's file, or in the file that makes its folder a kustomization or a chart."""
        index = next(filter(unit.has_file, {"kustomize": KUSTOMIZATIONS, "helm": [CHART]}.get(unit.type, ())), "")
        return cls.path(unit.name, why, file or f"{unit.name}/{index}".removeprefix("./").removesuffix("/"))


class Sides(NamedTuple):
    """The rendered units after the change and before it."""

    new: list[Contents]
    old: list[Contents]


def _first(unit: Unit) -> Unit:
    """Return the unit from which this one was reached, at the top of its chain of links."""
    return list(unit.lineage())[-1]


def _with_cause(contents: Contents, cause: str) -> list[Gap]:
    return [gap for gap in contents.gaps if gap.cause == cause]


def _gaps_only_in(side: list[Contents], other: list[Contents]) -> dict[Contents, Gap]:
    """Return each unit's first gap that the other revision lacks, both in that unit and in any that it moved to."""

    def count(units: list[Contents]) -> tuple[Counter[Fingerprint], Counter[object]]:
        gaps = [(contents.unit.identity, gap.fingerprint) for contents in units for gap in contents.problems]
        return Counter(fingerprint for _, fingerprint in gaps), Counter(gaps)

    (here, here_by_unit), (there, there_by_unit) = count(side), count(other)
    first_gaps: dict[Contents, Gap] = {}
    for contents in side:
        for gap in contents.problems:
            if gap.cause == "unread":
                continue
            fingerprint, key = gap.fingerprint, (contents.unit.identity, gap.fingerprint)
            if fingerprint and here[fingerprint] > there[fingerprint] and here_by_unit[key] > there_by_unit[key]:
                first_gaps.setdefault(contents, gap)
    return first_gaps


def _same_invalid_unit(new: Contents, base: list[Contents]) -> Contents | None:
    """Return the base's unit, if it has the same files and is invalid in the same way. The change is not to blame."""

    def faults(contents: Contents) -> list[tuple[str, int]]:
        return [(gap.file, gap.line) for gap in _with_cause(contents, "invalid")]

    def texts(contents: Contents) -> list[str]:
        return [rough_text(path) for path in sorted(contents.inputs) if path.is_file()]

    if new.unit.strict or not any(texts(new)):
        return None
    same = (old for old in base if old.unit.identity == new.unit.identity and faults(old) == faults(new))
    return next((old for old in same if texts(old) == texts(new)), None)


class RevisionPair(NamedTuple):
    """Both revisions of some paths."""

    listed_by: str  # the config's cluster that has these paths; empty for the PATHs
    after: Revision
    before: Revision


def _broken(read: RevisionPair, counted: list[Contents]) -> Iterator[str]:
    """Describe the units that fail by their own fault, and that are a PATH or could be built at the base.

    Others may never have been meant to build by themselves.
    """

    def names(contents: Contents) -> set[object]:
        return {contents.unit.identity, contents.unit.name}

    built = {name for old in read.before.contents if not old.failed for name in names(old)}
    built -= {name for old in read.before.contents if _with_cause(old, "broken") for name in names(old)}
    for contents in counted:
        for gap in _with_cause(contents, "broken"):
            if names(contents) & built or (
                contents.unit.folder and read.after.tree.is_given_folder(contents.unit.folder)
            ):
                yield f"{contents.unit.title}: {gap.why}"


class Comparison:
    """All the units of a run, before and after. Raises UserError if one that counts is invalid or broken."""

    def __init__(self, reads: Sequence[RevisionPair]) -> None:
        self.reads = reads
        self.after: list[Contents] = []  # without those that the change leaves in place and no longer applies
        self.before: list[Contents] = []
        self.maybe_applied: set[Unit] = set()  # units of the base whose link may still be there, though it is not seen
        self.maybe_unapplied: set[Unit] = set()  # units of the base that may never have reached a cluster
        self.manifests: dict[Contents, list[Manifest]] = {}
        self._still_invalid: set[Contents] = set()  # of the base
        for read in reads:
            try:
                self._add(read)
            except UserError as error:
                raise UserError(f"cluster {read.listed_by}: {error}" if read.listed_by else str(error)) from None

    def _add(self, read: RevisionPair) -> None:
        new, old = read.after.contents, read.before.contents
        unexpanded = {contents.unit.identity for contents in new if _with_cause(contents, "not-expanded")}
        self.maybe_applied |= {
            contents.unit for contents in old if any(unit.identity in unexpanded for unit in contents.unit.lineage())
        }
        built_keys = {contents.unit.key for contents in new if contents.unit.type != "plain"}
        counted: list[Contents] = []
        for entry in read.after.entries:
            first = entry.contents[0].unit
            if (
                not _switched_off(first, read.before, built_keys)
                or read.before.unit_that_reaches(first.key) in self.maybe_applied
            ):
                counted += entry.contents
        for contents in counted:
            for gap in _with_cause(contents, "invalid")[:1]:
                earlier = _same_invalid_unit(contents, old)
                if earlier is None:
                    raise UserError(gap.why)
                self._still_invalid.add(earlier)
                warn(f"as at the base, {gap.why}")
        if broken := list(_broken(read, counted)):
            raise UserError("\n".join(broken))
        self.after += counted
        self.before += old
        self.manifests |= {contents: manifests_in(contents) for contents in counted + old}
        folders = {contents.unit.folder for contents in new}
        for contents in old:
            unit, first = contents.unit, _first(contents.unit)
            is_switched_on = first.link is None and read.after.unit_that_reaches(first.key)
            # A `--base` may lead to the very folder that the PATHs lead to, which says nothing of what was before.
            is_the_same = unit.folder and unit.folder in folders and not read.before.tree.is_in_paths(unit.folder)
            if is_switched_on or is_the_same:
                self.maybe_unapplied.add(unit)
            for manifest in self.manifests[contents]:
                manifest.maybe_unapplied = contents.failed or unit in self.maybe_unapplied

    @cached_property
    def referred(self) -> frozenset[str]:
        """The names of the ConfigMaps and Secrets that links take values or variables from."""
        return frozenset().union(*(revision.referred for read in self.reads for revision in (read.after, read.before)))

    @cached_property
    def templates(self) -> list[Contents]:
        """The files that are templates, after the change."""
        return [contents for contents in self.after if contents.unit.name.endswith(TEMPLATES)]

    def manifests_of(self, read: Iterable[Contents]) -> list[Manifest]:
        return [manifest for contents in read for manifest in self.manifests[contents]]

    def unjudged(self, sides: Sides) -> Iterator[Unjudged]:
        """Yield each unit with a part that was not rendered, could bear on an address, and has changed."""
        added, gone = _gaps_only_in(sides.new, sides.old), _gaps_only_in(sides.old, sides.new)
        reported = {contents.unit.identity for contents in added}
        for contents, new_gap in added.items():
            yield unjudged_source(contents, new_gap, new_gap.why)
        for old in sides.old:
            if old.unit.identity not in reported and (gap := gone.get(old)):
                why = "what it had before the change is not known, so a deletion could be missed"
                yield unjudged_source(old, gap, f"{why}. At the base: {gap.why}")
                continue
            for gap in _with_cause(old, "invalid")[:1]:
                if old in self._still_invalid:
                    continue
                if any(resource.not_yaml for resource in old.objects):
                    warn(f"at the base, {gap.why}")
                else:
                    why = "it cannot be read at the base, so a deletion could be missed; compare by hand"
                    yield unjudged_source(old, gap, f"{why}: {gap.why}")
        yield from self._changed_generators(sides)
        yield from self._changed_unknown_fields(sides)

    def _has_addresses(self, contents: Contents) -> bool:
        texts = [
            *texts_of(contents.objects),
            *(layer for values in contents.values for layer in values.layers),
        ]
        return bool(fingerprint_of(texts)) or any(gap.fingerprint for gap in contents.problems)

    def _changed_unknown_fields(self, sides: Sides) -> Iterator[Unjudged]:
        """Yield each link that applies addresses, and in which a field that ipwarden does not follow has changed."""
        old = {contents.unit.identity: contents.unit for contents in sides.old}
        for identity, unit in {contents.unit.identity: contents.unit for contents in sides.new}.items():
            link, before = unit.link, old[identity].link if identity in old else None
            if not (link and before and link.unknown != before.unknown):
                continue
            if bool(unit.folder) != bool(old[identity].folder):
                continue
            below = (
                contents
                for side in sides
                for contents in side
                if any(above.identity == identity for above in contents.unit.lineage())
            )
            if any(map(self._has_addresses, below)):
                fields = sorted({name for name, _ in link.unknown.items() ^ before.unknown.items()})
                why = f"its source has addresses, and ipwarden does not follow a change of {listing(fields)}"
                yield Unjudged(
                    link.reference, link.file, link.line, f"{why}; check the effect by hand", "unknown-field"
                )

    def _changed_generators(self, sides: Sides) -> Iterator[Unjudged]:
        """Yield each ApplicationSet whose generators changed and could not be expanded, if a range or pool is at stake.

        A folder that is read by itself may be one that the ApplicationSet no longer applies.
        """
        alone = self.manifests_of(
            [contents for contents in sides.old if contents.unit.link is None or contents.unit in self.maybe_applied]
        )
        if any(
            manifest.kind.model is ServiceCIDR or names_a_pool_kind(f"kind: {manifest.kind.name}") for manifest in alone
        ):
            now = {gap.fingerprint for contents in sides.new for gap in _with_cause(contents, "generators")}
            was_expanded = {contents.unit.identity for contents in sides.old if contents.appliers}
            for contents in sides.old:
                changed = [gap for gap in _with_cause(contents, "generators") if gap.fingerprint not in now]
                if changed:
                    yield Unjudged.path(contents.unit.name, changed[0].why)
            for contents in sides.new:
                if contents.unit.identity in was_expanded:
                    yield from (
                        Unjudged.path(contents.unit.name, gap.why) for gap in _with_cause(contents, "generators")[:1]
                    )


def _switched_off(first: Unit, base: Revision, keys: set[str]) -> bool:
    """Whether the change leaves a file or folder in place, and takes away what applied it. Then it is pruned.

    Removing a folder's own kustomization is not that: the tool that applied the folder now reads it as it is.
    """
    unit_that_reaches = base.unit_that_reaches(first.key) if first.link is None else None
    if unit_that_reaches is None:
        return False
    if (own_file := unit_that_reaches.own_file_above(first.key)) and own_file.key not in keys:
        return False  # the same holds for a delivery tool's own file
    inside = unit_that_reaches.key == "." or first.key.startswith(f"{unit_that_reaches.key}/")
    return not (unit_that_reaches.link is None and inside and unit_that_reaches.key not in keys)


def unjudged_source(contents: Contents, gap: Gap, why: str) -> Unjudged:
    """Describe a gap for the report, adding the flag that would let ipwarden judge it."""
    unit, unread = contents.unit, " ".join(gap.fingerprint)
    variables = sorted(set(re.findall(r"\$\{(\w+)", unread)))
    if gap.cause == "remote-chart" and variables:
        why = f"{why}, and its values need {listing(variables)}; give --var {variables[0]}=VALUE"
    elif gap.cause == "remote-chart" and "ENC[" in unread:
        why = f"{why}. A pin in its values is encrypted; check the address by hand, or decrypt it with --render"
    elif gap.cause == "remote-chart" and gap.needs_render:
        what = "seem to have a pool" if gap.has_pools else "compute or patch an address"
        why = f"{why}, and its settings {what}; to judge that, use --render"
    elif gap.needs_render:
        why = f"{why}; to judge it, use --render"
    if unit.link and gap.cause != "not-understood":
        return Unjudged(unit.link.reference, unit.link.file, unit.link.line, why, gap.cause, contents)
    return Unjudged.unit(unit, why, gap.file)._replace(line=gap.line, cause=gap.cause, contents=contents)
