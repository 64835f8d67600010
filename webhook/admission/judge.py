"""Joins the rules to the cluster."""

import asyncio
import time
from typing import Any

from webhook.admission.limit import Limit
from webhook.live.reader import Reader
from webhook.model.config import Config
from webhook.model.meta import Change
from webhook.policy.engine import Policy, Verdict
from webhook.policy.finding import Finding
from webhook.policy.rule import Context
from webhook.state.state import State


class Judge:
    def __init__(self, reader: Reader, config: Config, grace: float, max_in_flight: int) -> None:
        self._reader, self._config, self._grace = reader, config, grace
        self._policy = Policy(config, "admission")
        self._waiting = Limit(max_in_flight, "requests are waiting for the API server")

    async def findings(self, change: Change[Any], dry_run: bool, timeout: float) -> list[Finding]:
        """Raises if a read fails or takes too long: not knowing is never an answer."""
        arrived, now = time.monotonic(), time.time()

        def evaluate(state: State) -> Verdict:
            return self._policy.evaluate(change, Context(state, now, self._config, "admission", dry_run, self._grace))

        verdict = evaluate(self._reader.cache.view())
        if verdict.reads:
            with self._waiting:
                async with asyncio.timeout(timeout):
                    verdict = await self._reader.settle(evaluate, arrived, verdict)
        return verdict.findings
