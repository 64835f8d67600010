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
from webhook.gitops.compare import Comparison, Sides, Unjudged
from webhook.gitops.declarations import claimed_by
from webhook.gitops.plan import plan_of
from webhook.gitops.rules.objects import not_judged
from webhook.model.errors import UserError
from webhook.model.meta import Object
from webhook.model.text import listing, plain, quoted
from webhook.output.reports.report import ClusterReport, SourceRow
from webhook.repository.read import Revision, read_revision
from webhook.repository.source import Options, Reading
from webhook.repository.tree import Tree
from webhook.repository.unread import Unread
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
    unknown_at_base: Iterable[Unread] = ()
    with_derived: bool = False
    from_git: bool = False  # the base is


def check_cluster(job: Job, policy: Policy) -> ClusterReport:
    name, config = job.options.cluster, policy.config
    head = read_revision(Reading(job.head, job.options))
    sources = Comparison(head, read_revision(Reading(job.base, job.options)) if job.base else Revision())
    emptied = job.from_git and not job.options.render and all(Path(entry.path).is_dir() for entry in job.head.entries)
    emptied = emptied and any(each.documents for each in sources.old_contents)  # the last manifest was removed
    if not emptied and not any(each.documents or each.source.type not in ("plain", "render") for each in head.contents):
        # A failed `helm template |` looks just like this, and must not pass, or delete everything.
        what = "--render" if job.options.render else listing(entry.name for entry in job.head.entries)
        raise UserError(f'{what}: no document found; to say "nothing", give an empty List')

    own = next((cluster for cluster in config.clusters if cluster.name == name), None)
    fleet = {c.destination or c.name: set(own.paths) <= set(c.paths) for c in config.clusters if own and c is not own}
    clusters = sources.by_cluster(own.destination or name if own else "", fleet)
    claimed = {cluster: claimed_by(sides, sources, policy.features) for cluster, sides in clusters.items()}
    here = claimed.pop("")
    live = job.read_state(kinds_needed(here.manifests, any(here.declared), policy, job.with_derived))
    ours = Check(here, sources, live.state, policy, live.now)
    others = {cluster: Check(each, sources, State(), policy, live.now) for cluster, each in claimed.items()}

    unjudged = [*sources.unjudged(Sides(sources.contents, sources.old_contents))]
    unjudged += [Unjudged.path(each.file, each.why) for each in job.unknown_at_base]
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
        sum(check.skipped for check in (ours, *others.values())) + sum(each.skipped for each in sources.contents),
        plan_of(ours.changes, ours.kept, policy, job.with_derived),
        list(_rows(sources, name or None)),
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


def _rows(sources: Comparison, cluster: str | None) -> Iterator[SourceRow]:
    """The plain files of a PATH share a row."""
    counts: Counter[str] = Counter()
    entries = {family.unit.source: family.unit.entry for family in sources.head.families}
    rows = []
    for each in sources.contents:
        source, objects = each.source, len(sources.manifests[each]) + each.skipped
        if source.type == "plain" and not each.problems:
            counts[entries[source]] += objects
        else:
            rows.append(
                SourceRow(source.name, source.type, objects, next((u.why for u in each.problems), None), cluster)
            )
    yield from (SourceRow(path, "plain", count, None, cluster) for path, count in counts.items())
    yield from rows
