"""The report of `check` or `audit`, and the pieces of text that all its formats share."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import import_module
from typing import NamedTuple, Protocol, Self

from msgspec import Struct

from webhook.engine.finding import Finding, Level
from webhook.engine.rule import Rule
from webhook.engine.waivers import Waivers
from webhook.model.text import abridged, counted, listing, plain, printable

FORMATS = ("text", "json", "junit", "sarif", "github", "markdown")
_WORKFLOW_COMMAND = re.compile(r"^( *)(?=::[\w-]+(?: .*)?::)", re.MULTILINE)
_LEADING_RULE = "config-loosened"  # it qualifies every other line, so it comes before them all
_CLUSTERS_SHOWN, _SOURCES_SHOWN = 12, 3


class Printable(Protocol):
    """The plan of a change, as far as a report needs to know it."""

    @property
    def has_base(self) -> bool: ...
    def lines(self) -> list[str]: ...
    def __add__(self, other: Self) -> Self: ...


class SourceRow(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """One source that was read, such as a file, a kustomization or a chart."""

    path: str
    type: str
    objects: int
    problem: str | None  # what was not rendered, and why
    cluster: str | None = None
    may_bear_on_addresses: bool = False  # whether the part that was not rendered may affect an address


class Counts(NamedTuple):
    networks: int
    pools: int
    pins: int

    def __str__(self) -> str:
        return f"{counted(self.networks, 'network')}, {counted(self.pools, 'pool')}, {counted(self.pins, 'pin')}"


class ClusterReport(Struct, frozen=True):
    """What `check` found for one cluster, or for a folder that nothing is seen to apply."""

    name: str | None  # None if nothing names it
    findings: list[Finding]
    checked: int
    skipped: int
    plan: Printable | None  # an audit has none
    sources: list[SourceRow]
    state: str  # where it is from, and how old; empty if there is none
    counts: Counts
    label: str = ""  # without a name, the folder or file that sets it apart from the others
    is_cluster: bool = True  # otherwise nothing is seen to apply it, and it was judged by itself
    basis: str = "sole"  # the evidence that its name rests on
    is_complete: bool = False  # whether nothing that was left unread could hide a pool

    @property
    def is_unchanged(self) -> bool:
        return bool(self.plan and self.plan.has_base and not (self.findings or self.plan.lines()))

    def __str__(self) -> str:
        state = f"state: {printable(self.state)}" if self.state else "no state"
        if self.name:
            title = f"Cluster {self.name}"
        elif self.label:
            title = f"The alternative with {self.label}"
        else:
            title = "One cluster"
        guess = " (a guess)" if self.name and self.basis == "guessed" else ""
        return f"{plain(title)}{guess}: {self.counts}; {state}"


def _reading_order(finding: Finding) -> tuple[bool, str, str, int, str, str, str]:
    """Sort findings by cluster and place. A loosened config comes first, because it qualifies every other finding."""
    return (
        finding.rule != _LEADING_RULE,
        finding.cluster or "",
        finding.file or "",
        finding.line or 0,
        str(finding.object),
        finding.rule,
        finding.field,
    )


class Report:
    """The findings of `check` or `audit`, in order, and all else that a format may show."""

    def __init__(
        self,
        findings: Iterable[Finding],
        checked: int,
        skipped: int,
        strict: bool,
        rules: Mapping[str, Rule],
        clusters: Sequence[ClusterReport] = (),
        is_fleet: bool = False,
    ) -> None:
        self.findings = sorted(findings, key=_reading_order)
        self.strict, self.rules, self.clusters = strict, rules, clusters
        self.is_fleet = is_fleet  # the clusters are those of the config
        self.summary = {"checked": checked, "skipped": skipped, "deny": 0, "warn": 0, "unchecked": 0}
        for finding in self.findings:
            self.summary[finding.level] += 1
        self.notices: list[str] = []
        self.shows_all = False  # if true, text and Markdown show every finding instead of grouping repeats

    def note(self, notices: Iterable[str], waivers: Waivers) -> None:
        self.notices += [*notices, *waivers.notices()]
        self.summary |= {"waived": waivers.count} if waivers else {}

    @classmethod
    def of_clusters(
        cls,
        clusters: Sequence[ClusterReport],
        strict: bool,
        rules: Mapping[str, Rule],
        is_fleet: bool,
        others: Iterable[Finding] = (),
    ) -> "Report":
        findings = [*others, *(finding for cluster in clusters for finding in cluster.findings)]
        checked, skipped = sum(cluster.checked for cluster in clusters), sum(cluster.skipped for cluster in clusters)
        return cls(findings, checked, skipped, strict, rules, clusters, is_fleet)

    def plans(self) -> list[list[str]]:
        """Return the lines of each plan, under the names of all the clusters that have this same plan."""
        clusters_with: dict[tuple[str, ...], list[ClusterReport]] = {}
        for cluster in self.clusters:
            if cluster.plan and (lines := tuple(cluster.plan.lines())):
                clusters_with.setdefault(lines, []).append(cluster)
        plans = []
        for lines, clusters in clusters_with.items():
            titles = [
                plain(f"Cluster {cluster.name}" if cluster.name else cluster.label)
                for cluster in clusters
                if cluster.name or cluster.label
            ]
            plans.append([listing(titles), *lines] if titles else list(lines))
        return plans

    def basis_lines(self) -> Iterator[str]:
        """Yield the lines that say what the verdict rests on: the notices, the clusters and the sources."""
        yield from (f"Notice: {notice}" for notice in self.notices)
        if self.clusters:
            yield from self._cluster_lines()
            yield from self._source_lines()

    def _cluster_lines(self) -> Iterator[str]:
        applied = [cluster for cluster in self.clusters if cluster.is_cluster]
        shown = [cluster for cluster in applied if len(applied) == 1 or not cluster.is_unchanged]
        yield from abridged(shown, len(shown) if self.shows_all else _CLUSTERS_SHOWN, " clusters")
        if len(shown) < len(applied):
            yield f"No address changes in {counted(len(applied) - len(shown), 'other cluster' if shown else 'cluster')}"
        if unreached := [cluster for cluster in self.clusters if not cluster.is_cluster and any(cluster.counts)]:
            counts = Counts(*map(sum, zip(*(cluster.counts for cluster in unreached), strict=True)))
            folders = listing(plain(cluster.label) for cluster in unreached)
            yield f"Judged alone, since nothing is seen to apply them: {folders} ({counts})"

    def _source_lines(self) -> Iterator[str]:
        rows = [row for cluster in self.clusters for row in cluster.sources]
        doubtful = [
            row
            for cluster in self.clusters
            if cluster.is_cluster or cluster.basis == "sole"
            for row in cluster.sources
            if row.may_bear_on_addresses
        ]
        harmless = sum(bool(row.problem) for row in rows) - len(doubtful)
        parts = [f"{sum(not row.problem for row in rows):,} read"]
        if harmless:
            parts.append(f"{harmless:,} not rendered, such as remote charts, with no address in sight")
        if doubtful:
            parts.append(f"{len(doubtful):,} could not be read in full, and may hide an address:")
        yield f"Sources: {'; '.join(parts)}"
        lines = list(dict.fromkeys(plain(f"{row.path} ({row.type}): {row.problem}") for row in doubtful))
        yield from (f"  * {line}" for line in abridged(lines, len(lines) if self.shows_all else _SOURCES_SHOWN))

    def fails(self, level: Level) -> bool:
        return level == "deny" or self.strict

    @property
    def exit_status(self) -> int:
        return int(any(self.fails(finding.level) for finding in self.findings))

    @property
    def verdict(self) -> str:
        """The outcome in one line, with nothing that a user wrote."""
        return (f"[{_LEADING_RULE}] " if self.leading else "") + self._outcome

    @property
    def _outcome(self) -> str:
        deny, warn, unchecked = (self.summary[level] for level in ("deny", "warn", "unchecked"))
        counts = [counted(warn, "warning")] if warn else []
        if unchecked:
            counts.append(f"{unchecked:,} unchecked")
        rest = ", ".join(counts)
        if deny:
            return ", ".join([f"Denied: {counted(deny, 'finding')} of real harm", *counts])
        if rest and self.strict:
            return f"Failed under --strict: {rest}"
        if rest:
            return f"Passed, but not all was judged: {rest}" if unchecked else f"Passed with {rest}"
        return "Passed"

    @property
    def leading(self) -> list[Finding]:
        """The findings that come straight after the verdict, before the plan."""
        return [finding for finding in self.findings if finding.rule == _LEADING_RULE]

    @property
    def by_level(self) -> list[Finding]:
        """The other findings, gravest first."""
        return sorted(
            self.findings[len(self.leading) :], key=lambda finding: ("deny", "warn", "unchecked").index(finding.level)
        )

    @property
    def closing_line(self) -> str:
        counts = self.summary
        return (
            f"{counted(counts['checked'], 'object')} checked, {counts['skipped']:,} skipped: "
            f"{counts['deny']:,} denied, {counted(counts['warn'], 'warning')}, {counts['unchecked']:,} unchecked"
        ) + (f", {counts['waived']:,} waived" if counts.get("waived") else "")

    def render(self, format_: str) -> str:
        text = str(import_module(f"{__package__}.{format_}").render(self))
        return text if format_ == "github" else without_commands(text)


def without_commands(text: str) -> str:
    """Escape each line that GitHub Actions would take for a workflow command, since it starts with `::`."""
    return _WORKFLOW_COMMAND.sub(r"\1\\", text)


def subject_of(finding: Finding) -> str:
    cluster = f" in cluster {plain(finding.cluster)}" if finding.cluster else ""
    return f"{plain(str(finding.object))} {plain(finding.field)}".rstrip() + cluster


def place_of(finding: Finding) -> str:
    return f"{printable(finding.file)}:{finding.line}" if finding.file else ""


def related_places(finding: Finding) -> list[str]:
    """Return the places of a finding's related claims, except those that the finding already shows."""
    others = (other for other in finding.related if other.file and other.object and other.addresses)
    places = dict.fromkeys(f"{printable(str(other.file))}:{other.line}" for other in others)
    return [place for place in places if place != place_of(finding) and place not in finding.message]


def lines_of(finding: Finding) -> list[str]:
    return [printable(line) for line in finding.message.split("\n")]
