"""Joins the rules to the cluster."""

import asyncio
import time
from typing import Any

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


class Judge:
    """Gives the findings for one admission request."""

    def __init__(self, reader: LiveReader, policy: Policy, grace: float, max_in_flight: int) -> None:
        self._reader, self.policy, self._grace = reader, policy, grace
        self._closed = {rule.id for rule, level in self.policy.rules.items() if rule.fails_closed and level == "deny"}
        self._waiting = Limit(max_in_flight, "requests are waiting for the API server")

    async def findings(self, change: Change[Any], dry_run: bool, timeout: float) -> list[Finding]:
        """A read that fails, or takes too long, loses only the rules that need it, and each says so.

        If one of those is part of the guarantee, and no other rule denies, this raises: not knowing is no approval.
        """
        # It is judged in one turn of the event loop, during which no other request is answered.
        if type(change.subject) in self.policy.features.pool_kinds and (why := max(map(excess, change.forms))):
            message = f"not checked: {why}; `ipwarden check` has no limit"
            return [Finding(too_large.id, "unchecked", message, "", Reference.to(change.subject))]
        arrived, clock = time.monotonic(), self._reader.cache.clock()
        verdict = Verdict()

        def evaluate(state: State) -> Verdict:
            nonlocal verdict
            ctx = Context(state, clock, self.policy, dry_run, self._grace)
            verdict = self.policy.evaluate(change, ctx)
            return verdict

        if not evaluate(self._reader.cache.view()).reads:
            return _concluded(verdict, change, dry_run)
        failures: dict[type[Object], ApiError] = {}
        interruption: Exception = TimeoutError()
        try:
            with self._waiting:
                async with asyncio.timeout(timeout):
                    await self._reader.settle(evaluate, arrived, verdict, failures)
        except (TimeoutError, Overloaded) as error:
            interruption = error
        if not any(finding.level == "deny" for finding in verdict.findings):
            for rule, reads in verdict.lacking.items():
                if rule in self._closed or isinstance(interruption, Overloaded):
                    raise failures.get(reads[0].kind, interruption)
        for rule, reads in verdict.lacking.items():
            log.warning("a rule was not checked", rule=rule, error=failures.get(reads[0].kind, "no answer in time"))
        return _concluded(verdict, change, dry_run)


def _concluded(verdict: Verdict, change: Change[Any], dry_run: bool) -> list[Finding]:
    """A dry run is no would-be denial: `doctor` probes with them, and GitOps tools repeat them."""
    if verdict.spared and not dry_run:
        for rule, finding in {finding.rule: finding for finding in reversed(verdict.spared)}.items():
            metrics.WOULD_DENY.labels(rule).inc()
            log.warning(
                "would deny", rule=rule, operation=change.operation, object=str(finding.object), denial=finding.message
            )
    return [_explained(finding, verdict) for finding in verdict.findings]


def _explained(finding: Finding, verdict: Verdict) -> Finding:
    if finding.rule not in verdict.lacking:
        return finding
    kinds = listing(sorted({read.kind.__name__ for read in verdict.lacking[finding.rule]}))
    return replace(finding, message=f"not checked: ipwarden could not read {kinds} objects; run `ipwarden doctor`")
