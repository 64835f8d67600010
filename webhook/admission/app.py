"""POST /validate and POST /mutate.

Only a verdict is an HTTP 200. When there is none the status says so, and `failurePolicy` decides.
"""

import time
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any

from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from webhook.admission import review
from webhook.admission.http import MAX_HELD, Body, timeout_of
from webhook.admission.judge import Judge
from webhook.admission.limit import Limit, Overloaded
from webhook.admission.mutate import finalizer_patch
from webhook.kube.errors import ApiError
from webhook.model.meta import Change
from webhook.model.plumbing import API_SERVER_USER
from webhook.telemetry import log, metrics

# The reply, the outcome, and the rules that had something to say.
Answer = tuple[bytes, str, list[str]]
Decide = Callable[[review.Request, Change[Any], float], Awaitable[Answer]]


def create_app(judge: Judge) -> ASGIApp:
    about_changes = {rule.id for rule in judge.policy.rules if rule.judges_change}

    async def validate(request: review.Request, change: Change[Any], timeout: float) -> Answer:
        findings = await judge.findings(change, bool(request.dry_run), timeout)
        levels = {finding.rule: finding.level for finding in findings}
        for rule, level in levels.items():
            metrics.VERDICTS.labels(rule, level).inc()
        outcome = "denied" if "deny" in levels.values() else "warned" if levels else "allowed"
        return review.verdict(request.uid, findings, about_changes), outcome, list(levels)

    async def mutate(request: review.Request, change: Change[Any], _: float) -> Answer:
        patch = finalizer_patch(change, request.object)
        return review.patched(request.uid, patch), "patched" if patch else "allowed", []

    bodies = Limit(MAX_HELD, "large requests are being answered")
    routes = {"validate": validate, "mutate": mutate}
    endpoints = {f"/{name}": _Endpoint(name, decide, bodies) for name, decide in routes.items()}
    # A bare Router, since each endpoint turns its own errors into responses.
    router = Router([Route(path, endpoint, methods=["POST"]) for path, endpoint in endpoints.items()])

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        """Routing would be a tenth of the time of a call, so the router sees only the requests that it refuses."""
        endpoint = endpoints.get(scope["path"]) if scope.get("method") == "POST" else None
        await (endpoint or router)(scope, receive, send)

    return app


class _Endpoint:
    def __init__(self, route: str, decide: Decide, bodies: Limit) -> None:
        self._route, self._decide, self._bodies = route, decide, bodies
        self._latency = metrics.LATENCY.labels(route)
        self._requests = cache(metrics.REQUESTS.labels)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        fields: dict[str, object] = {"route": self._route, "kind": "other", "operation": "other"}
        body = Body(self._bodies)
        try:
            response = await self._answer(review.parse(await body.read(scope, receive)), scope, fields)
        except Exception as error:
            response = _failure(error, fields)
            error.__traceback__ = None  # it has the body, and may be part of a cycle
        finally:
            body.release()
        await response(scope, receive, send)
        seconds = time.perf_counter() - started
        self._latency.observe(seconds)
        self._requests(self._route, fields["kind"], fields["operation"], fields["outcome"]).inc()
        (log.info if response.status_code == 200 else log.warning)("admission", **fields, ms=round(seconds * 1000, 2))

    async def _answer(self, request: review.Request, scope: Scope, fields: dict[str, object]) -> Response:
        user = request.user_info.username
        fields.update(uid=request.uid, operation=request.operation, user=user[:256], dry_run=bool(request.dry_run))
        change = request.change()
        # The registrations exclude the API server too, since it must not wait for a webhook that is down.
        if change is None or user == API_SERVER_USER:
            body, fields["outcome"] = review.verdict(request.uid, []), "allowed"
        else:
            fields.update(kind=request.kind.kind, name=change.subject.key[:512])
            body, fields["outcome"], fields["rules"] = await self._decide(request, change, timeout_of(scope))
        return Response(body, media_type="application/json")


def _failure(error: Exception, fields: dict[str, object]) -> Response:
    headers = {}
    match error:
        case review.BadRequest():
            status, outcome, message = error.status, "bad_request", str(error)
        case Overloaded():
            status, outcome, message = 429, "overloaded", str(error)
            headers["Retry-After"] = "1"  # the API server tries again, within its timeout
        case TimeoutError():
            status = 500
            outcome = "timeout"
            message = "ipwarden could not read the cluster within the timeout"
        case ApiError():
            status, outcome, message = 500, "error", f"ipwarden could not read the cluster: {error}"
        case _:
            log.bug("admission failed", uid=fields.get("uid"))
            status, outcome, message = 500, "error", "internal error; ipwarden's log has the details"
    fields.update(outcome=outcome, error=message[:1024])
    return PlainTextResponse(message[:1024], status, headers)
