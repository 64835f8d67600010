from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import import_module
from typing import Protocol

from msgspec import Struct

from webhook.engine.finding import Finding, Level
from webhook.engine.rule import Rule
from webhook.model.text import abridged, counted, plain, printable

FORMATS = ("text", "json", "junit", "sarif", "github", "markdown")
_SOURCES_SHOWN = 10


class Printable(Protocol):
    def lines(self) -> list[str]: ...


class SourceRow(Struct, frozen=True, omit_defaults=True):
    path: str
    type: str
    objects: int
    problem: str | None  # what was not rendered, and why
    cluster: str | None = None


class ClusterReport(Struct, frozen=True):
    """What `check` found for one cluster."""

    name: str | None  # None unless it is from the config
    findings: list[Finding]
    checked: int
    skipped: int
    plan: Printable
    sources: list[SourceRow]
    state: str  # where it is from, and how old

    def plan_lines(self) -> list[str]:
        return [f"Cluster {plain(self.name)}", *self.plan.lines()] if self.name else self.plan.lines()

    def basis_lines(self) -> Iterator[str]:
        """What the verdict rests on."""
        of = f" of {plain(self.name)}" if self.name else ""
        # Remote charts are many, and expected, so the others come first.
        problems = sorted((row for row in self.sources if row.problem), key=lambda row: "is remote" in str(row.problem))
        rest = f", {len(problems):,} not, or only in part:" if problems else ""
        yield f"Sources{of}: {len(self.sources) - len(problems):,} rendered{rest}"
        lines = list(dict.fromkeys(printable(f"{row.path} ({row.type}): {row.problem}") for row in problems))
        yield from (f"  * {line}" for line in abridged(lines, _SOURCES_SHOWN))
        yield f"State{of}: {printable(self.state)}"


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
    ) -> None:
        self.findings = sorted(
            findings, key=lambda f: (f.cluster or "", f.file or "", f.line or 0, str(f.object), f.rule, f.field)
        )
        self.strict, self.rules, self.clusters = strict, rules, clusters
        self.summary = {"checked": checked, "skipped": skipped, "deny": 0, "warn": 0, "unchecked": 0}
        for finding in self.findings:
            self.summary[finding.level] += 1

    @classmethod
    def of_clusters(cls, clusters: Sequence[ClusterReport], strict: bool, rules: Mapping[str, Rule]) -> "Report":
        findings = [finding for cluster in clusters for finding in cluster.findings]
        return cls(
            findings, sum(c.checked for c in clusters), sum(c.skipped for c in clusters), strict, rules, clusters
        )

    def fails(self, level: Level) -> bool:
        return level == "deny" or self.strict

    @property
    def exit_status(self) -> int:
        return int(any(self.fails(finding.level) for finding in self.findings))

    @property
    def closing_line(self) -> str:
        counts = self.summary
        return (
            f"{counted(counts['checked'], 'object')} checked, {counts['skipped']:,} skipped: "
            f"{counts['deny']:,} denied, {counted(counts['warn'], 'warning')}, {counts['unchecked']:,} unchecked"
        )

    def render(self, format_: str) -> str:
        return str(import_module(f"{__package__}.{format_}").render(self))


def subject_of(finding: Finding) -> str:
    cluster = f" in cluster {plain(finding.cluster)}" if finding.cluster else ""
    return f"{plain(str(finding.object))} {plain(finding.field)}".rstrip() + cluster


def place_of(finding: Finding) -> str:
    return f"{printable(finding.file)}:{finding.line}" if finding.file else ""


def lines_of(finding: Finding) -> list[str]:
    return [printable(line) for line in finding.message.split("\n")]
