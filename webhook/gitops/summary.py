"""From the clusters that were checked to what a report shows of them."""

from collections import Counter
from collections.abc import Iterator

from webhook.engine.allocator import may_be_exposed
from webhook.gitops.plan import plan_of
from webhook.gitops.run import Judged
from webhook.model.service import Service
from webhook.output.reports.report import ClusterReport, Counts, SourceRow


def counts_of(judged: Judged) -> Counts:
    """Of what the repository has. A pool with several entries is one pool."""
    claimed, plan = judged.cluster.claimed[0], judged.check.context.plan
    objects = {each.identity: each.obj for each in claimed.manifests if each.obj}.values()
    owners = (*filter(may_be_exposed, objects), *(each.declaration for each in claimed.declared))
    claims = [claim for obj in owners for claim in plan.claims_of(obj)]
    wide = [claim for claim in claims if claim.role == "pool"]
    networks = {claim.span for claim in wide if claim.use == "services" or claim.declared}
    networks |= {claim.span for claim in claims if claim.role == "network"}
    pools = {id(claim.owner) for claim in wide if claim.span not in networks}
    pins = {(id(claim.owner), claim.span) for claim in claims if claim.role == "pin"}
    return Counts(
        len(networks), len(pools), len(pins) + sum(len(obj.cluster_ips) for obj in objects if isinstance(obj, Service))
    )


def _rows(judged: Judged, cluster: str | None) -> Iterator[SourceRow]:
    """The plain files of a PATH share a row."""
    counts: Counter[str] = Counter()
    rows, sources = [], judged.cluster.claims.sources
    for each in judged.cluster.sides.new:
        source, objects = each.source, len(sources.manifests[each]) + each.skipped
        if source.type == "plain" and not each.problems:
            counts[sources.head.entries[source]] += objects
            continue
        problem = next((unread.why for unread in each.problems), None)
        matters = any(u.fingerprint or u.cause in ("failed", "broken") or u.may_have_pools for u in each.problems)
        rows.append(SourceRow(source.name, source.type, objects, problem, cluster, matters))
    yield from (SourceRow(path, "plain", count, None, cluster) for path, count in counts.items())
    yield from rows


def report_of(judged: Judged, with_derived: bool) -> ClusterReport:
    cluster, check = judged.cluster, judged.check
    name = cluster.name or None if cluster.is_applied else None
    return ClusterReport(
        name,
        judged.findings,
        check.checked,
        check.skipped,
        plan_of(check, with_derived, bool(cluster.claims.sources.base.tree.entries)),
        list(_rows(judged, name)),
        judged.live.description,
        counts_of(judged),
        "" if cluster.is_applied else cluster.name,
    )
