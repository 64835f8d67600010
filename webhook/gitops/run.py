"""One cluster's part of a run of `check`: from its PATHs and its state to its findings."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from webhook.engine.finding import Finding
from webhook.engine.policy import Policy
from webhook.engine.rule import Violation
from webhook.gitops.check import Check, kinds_needed
from webhook.gitops.compare import Comparison, Unjudged
from webhook.gitops.plan import plan_of
from webhook.gitops.rules.objects import not_judged
from webhook.gitops.sources.source import Options, Reading, Source
from webhook.gitops.sources.walk import Revision, read_revision
from webhook.gitops.tree import Tree
from webhook.model.errors import UserError
from webhook.model.meta import Object
from webhook.model.text import listing, plain, quoted
from webhook.output.reports.report import ClusterReport, SourceRow
from webhook.state.state import State


class Live(NamedTuple):
    """A cluster's state, the time at which it held, and where it is from, in words."""

    state: State
    now: float
    description: str


class Job(NamedTuple):
    head: Tree
    base: Tree | None
    options: Options
    read_state: Callable[[Collection[type[Object]]], Live]
    unknown_at_base: Iterable[tuple[str, str]] = ()
    with_derived: bool = False
    from_git: bool = False  # the base is


def check_cluster(job: Job, policy: Policy) -> ClusterReport:
    name, config = job.options.cluster, policy.config
    head = read_revision(Reading(job.head, job.options))
    sources = Comparison(head, read_revision(Reading(job.base, job.options)) if job.base else Revision())
    emptied = job.from_git and not job.options.render and all(Path(entry.path).is_dir() for entry in job.head.entries)
    emptied = emptied and any(source.documents for source in sources.old_sources)  # the last manifest was removed
    if not emptied and not any(source.documents or source.type not in ("plain", "render") for source in head.sources):
        # A failed `helm template |` looks just like this, and must not pass, or delete everything.
        what = "--render" if job.options.render else listing(entry.name for entry in job.head.entries)
        raise UserError(f'{what}: no document found; to say "nothing", give an empty List')

    own = next((cluster for cluster in config.clusters if cluster.name == name), None)
    fleet = {c.destination or c.name: set(own.paths) <= set(c.paths) for c in config.clusters if own and c is not own}
    clusters = sources.by_cluster(own.destination or name if own else "", fleet)
    found, old = clusters.pop("")
    live = job.read_state(kinds_needed(found, old, policy, job.with_derived))
    ours = Check(found, old, sources, live.state, policy, live.now)
    others = {cluster: Check(*sides, sources, State(), policy, live.now) for cluster, sides in clusters.items()}

    unjudged = [*sources.unjudged(), *(Unjudged.path(path, why) for path, why in job.unknown_at_base)]
    findings = ours.findings + [
        replace(finding, file=each.file, line=each.line)
        for each in unjudged
        for finding in policy.inspect(not_judged, each.reference, Violation("", each.why))
    ]
    for cluster, check in others.items():
        findings += _elsewhere(check.findings, cluster, policy)
    return ClusterReport(
        name or None,
        [replace(finding, cluster=name) for finding in findings] if name else findings,
        sum(check.checked for check in (ours, *others.values())),
        sum(check.skipped for check in (ours, *others.values())) + sum(source.skipped for source in sources.sources),
        plan_of(ours.changes, ours.kept, policy, job.with_derived),
        list(_rows(sources.sources, name or None)),
        live.description,
    )


def _elsewhere(findings: list[Finding], cluster: str, policy: Policy) -> Iterator[Finding]:
    """For a cluster that the state is not of, what needs state is one finding for each object."""
    yield from (finding for finding in findings if finding.level != "unchecked")
    why = (
        f"it goes to another cluster, {quoted(cluster)}, whose state is not known; "
        f"give these paths to its entry of `clusters` in the config, with destination: {plain(cluster)}"
    )
    for subject, first in {f.object: f for f in findings if f.level == "unchecked"}.items():
        yield from (
            replace(f, file=first.file, line=first.line)
            for f in policy.inspect(not_judged, subject, Violation("", why))
        )


def _rows(sources: list[Source], cluster: str | None) -> Iterator[SourceRow]:
    """The plain files of a PATH share a row."""
    counts: Counter[str] = Counter()
    for source in sources:
        if source.type == "plain" and not source.rendering.problem:
            counts[source.entry] += _objects(source)
    yield from (SourceRow(path, "plain", count, None, cluster) for path, count in counts.items())
    for source in sources:
        if source.type != "plain" or source.rendering.problem:
            yield SourceRow(source.name, source.type, _objects(source), source.rendering.problem, cluster)


def _objects(source: Source) -> int:
    return sum(not (manifest.obj and manifest.obj.guessed) for manifest in source.manifests) + source.skipped
