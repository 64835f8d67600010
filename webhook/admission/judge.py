"""Run the rules on an admission request, against the cache and any live reads that they ask for."""

import asyncio
import time
from typing import Any, NamedTuple

from msgspec.structs import replace

from webhook.admission.limit import Limit, Overloaded
from webhook.engine.context import Context
from webhook.engine.finding import Finding, Reference, Verdict
from webhook.engine.policy import Policy
from webhook.engine.stored import too_large
from webhook.kube.errors import ApiError
from webhook.live.reader import LiveReader
from webhook.model.limits import excess
from webhook.model.meta import Change, Object
from webhook.model.text import listing
from webhook.state.state import State
from webhook.telemetry import log, metrics

WITHHELD = "details withheld: the caller has not shown that it is the API server; if it is, run `ipwarden doctor`"


class Judgement(NamedTuple):
    """The findings for one admission request."""

    findings: list[Finding]
    unchecked: frozenset[str] = frozenset()  # the rules whose finding only says that they were not run


class Judge:
    """Produces the findings for each admission request."""

    def __init__(self, reader: LiveReader, policy: Policy, grace: float, max_in_flight: int) -> None:
        self._reader, self.policy, self._grace = reader, policy, grace
        self._rules_failing_closed = {
            rule.id for rule, level in self.policy.rules.items() if rule.fails_closed and level == "deny"
        }
        self._waiting = Limit(max_in_flight, "requests are waiting for the API server")

    def expects_findings(self, change: Change[Any], dry_run: bool) -> bool:
        """Return whether the rules give any finding on the cache alone. No live read is made, so this is no verdict."""
        if self._why_too_large(change):
            return False
        return bool(self._evaluate(change, dry_run, self._reader.cache.view().taken_as_current()).findings)

    def withheld(self, judgement: Judgement, change: Change[Any], dry_run: bool) -> tuple[list[Finding], list[Finding]]:
        """Redact the findings for a caller that may learn nothing about the cluster.

        Return the findings that it may see, and stand-ins for the others, one for each rule and level. A stand-in is a
        finding without details.

        The caller may see a finding that the rules also give on an empty state, because that follows from its own
        request. So no rule has to know which parts of its message are names.
        """
        if all(finding.rule in judgement.unchecked for finding in judgement.findings):
            return judgement.findings, []
        of_the_request = set(self._evaluate(change, dry_run, State()).findings)
        shown, stand_ins = [], {}
        for finding in judgement.findings:
            if finding.rule in judgement.unchecked or finding in of_the_request:
                shown.append(finding)
            else:
                stand_in = Finding(finding.rule, finding.level, WITHHELD, "", finding.object)
                stand_ins[finding.rule, finding.level] = stand_in
        return shown, list(stand_ins.values())

    def _evaluate(self, change: Change[Any], dry_run: bool, state: State) -> Verdict:
        ctx = Context(state, self._reader.cache.clock(), self.policy, dry_run, self._grace)
        return self.policy.evaluate(change, ctx)

    def _why_too_large(self, change: Change[Any]) -> str:
        """Return why a pool is too large to judge, or an empty string if it is not.

        The limit exists because no other request is answered while the rules are being evaluated.
        """
        return max(map(excess, change.versions)) if type(change.subject) in self.policy.features.pool_kinds else ""

    async def judge(self, change: Change[Any], dry_run: bool, timeout: float, reporting: bool = True) -> Judgement:
        """Return the findings for a change, after making the live reads that the rules ask for.

        If a read fails or takes too long, only the rules that need it are skipped, and each reports that it was not
        checked. If such a rule is part of the guarantee and no other rule denies, this raises instead, because a
        request must not be approved on missing information.

        If `reporting` is false, nothing is logged or counted, because another call for the same request does that.
        """
        if why := self._why_too_large(change):
            message = f"not checked: {why}; `ipwarden check` has no limit"
            finding = Finding(too_large.id, "unchecked", message, "", Reference.to(change.subject))
            return Judgement([finding], frozenset([too_large.id]))
        arrived, clock = time.monotonic(), self._reader.cache.clock()
        verdict = Verdict()

        def evaluate(state: State) -> Verdict:
            nonlocal verdict
            ctx = Context(state, clock, self.policy, dry_run, self._grace)
            verdict = self.policy.evaluate(change, ctx)
            return verdict

        failures: dict[type[Object], ApiError] = {}
        interruption: Exception = TimeoutError()
        if evaluate(self._reader.cache.view()).reads:
            try:
                with self._waiting:
                    async with asyncio.timeout(timeout):
                        await self._reader.settle(evaluate, arrived, verdict, failures)
            except (TimeoutError, Overloaded) as error:
                interruption = error
        if not any(finding.level == "deny" for finding in verdict.findings):
            for rule, reads in verdict.missing_reads.items():
                if rule in self._rules_failing_closed or isinstance(interruption, Overloaded):
                    raise failures.get(reads[0].kind, interruption)
        if reporting:
            _report(verdict, failures, change, dry_run)
        return Judgement(
            [_explained(finding, verdict) for finding in verdict.findings], frozenset(verdict.missing_reads)
        )


def _report(verdict: Verdict, failures: dict[type[Object], ApiError], change: Change[Any], dry_run: bool) -> None:
    """Log the rules that could not be checked. Log and count the denials that `mode: warn` let through."""
    for rule, reads in verdict.missing_reads.items():
        log.warning("a rule was not checked", rule=rule, error=failures.get(reads[0].kind, "no answer in time"))
    # A dry run does not count as a would-be denial, because `doctor` probes with dry runs and GitOps tools repeat them.
    if verdict.would_deny and not dry_run:
        for rule, finding in {finding.rule: finding for finding in reversed(verdict.would_deny)}.items():
            metrics.WOULD_DENY.labels(rule).inc()
            log.warning(
                "would deny", rule=rule, operation=change.operation, object=str(finding.object), denial=finding.message
            )


def _explained(finding: Finding, verdict: Verdict) -> Finding:
    """If a finding's rule lacked a read, replace its message with one that names the kinds that could not be read."""
    if finding.rule not in verdict.missing_reads:
        return finding
    kinds = listing(sorted({read.kind.__name__ for read in verdict.missing_reads[finding.rule]}))
    return replace(finding, message=f"not checked: ipwarden could not read {kinds} objects; run `ipwarden doctor`")
