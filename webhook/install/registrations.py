"""What the API server sends to the webhook, and what it does when the webhook is down.

Only what is irreversible fails closed. The conditions are here and not in the handler, because they must
hold while the handler is not running.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, get_args

from webhook.engine.policy import Policy
from webhook.features import FEATURES
from webhook.install.options import Install, Json, manifest
from webhook.model.kinds import KINDS
from webhook.model.meta import Object, Operation
from webhook.model.networking import ALLOCATOR, ALLOW_ORPHANS, FINALIZER, MANAGED_BY, IPAddress, ServiceCIDR
from webhook.model.plumbing import API_SERVER_USER, NAME
from webhook.model.providers.antrea import ExternalNode

# The second gate lists every address. The API server gives up on a whole write after 34 s.
GATE_TIMEOUT = 25
_TIMEOUT = 5


def _entry(obj: str, mapping: str, key: str) -> str:
    """CEL for a label's or an annotation's value, or '' without one."""
    path = f"{obj}.metadata.{mapping}"
    return f"(has({path}) && '{key}' in {path} ? {path}['{key}'] : '')"


_CREATE, _UPDATE, _DELETE = (f"request.operation == '{operation}'" for operation in get_args(Operation))
_NEW_SPEC = f"{_CREATE} || ({_UPDATE} && (!has(object.spec) || !has(oldObject.spec) || object.spec != oldObject.spec))"
_GATED = (
    f"(({_DELETE} && !has(oldObject.metadata.deletionTimestamp)) || ({_UPDATE} && "
    "has(oldObject.metadata.finalizers) && oldObject.metadata.finalizers.exists(f, "
    "!has(object.metadata.finalizers) || !(f in object.metadata.finalizers))))"
)
_GLASS_BROKEN = f"[object, oldObject].exists(o, o != null && {_entry('o', 'annotations', ALLOW_ORPHANS)} != '')"
_CLOSED = f"{_GATED} && !{_GLASS_BROKEN}"


class _Hook(NamedTuple):
    name: str
    kind: type[Object]
    operations: Iterable[Operation]
    condition: str
    closed: bool = False
    timeout: int = _TIMEOUT


_MUTATOR = _Hook(
    "finalizer",
    ServiceCIDR,
    ("CREATE", "UPDATE"),
    f"!(has(object.metadata.finalizers) && '{FINALIZER}' in object.metadata.finalizers) && "
    f"({_CREATE} || !has(oldObject.metadata.deletionTimestamp))",
)
_CORE = (
    _Hook("deletions", ServiceCIDR, ("UPDATE", "DELETE"), _CLOSED, closed=True, timeout=GATE_TIMEOUT),
    _Hook("ranges", ServiceCIDR, ("CREATE", "UPDATE", "DELETE"), f"{_GATED} ? {_GLASS_BROKEN} : ({_NEW_SPEC})"),
    _Hook(
        "addresses",
        IPAddress,
        ("UPDATE", "DELETE"),
        f"{_entry('oldObject', 'labels', MANAGED_BY)} == '{ALLOCATOR}' && "
        f"({_DELETE} || {_entry('object', 'labels', MANAGED_BY)} != '{ALLOCATOR}')",
        closed=True,
    ),
    _Hook("externalnodes", ExternalNode, ("CREATE", "UPDATE"), _NEW_SPEC, closed=True),
)


def _integrations(install: Install) -> Iterator[_Hook]:
    """A hook for each further kind that an enabled rule judges."""
    policy = Policy(FEATURES, install.config, "admission")
    for model, kind in KINDS.items():
        pooled = (kind.view_of or model) in FEATURES.pool_kinds
        judged = policy.operations(kind.view_of or model if pooled else model)
        if judged and all(hook.kind is not model for hook in _CORE):
            operations = [operation for operation in get_args(Operation) if operation in judged]
            if pooled:  # several products have ippools
                yield _Hook(f"{kind.plural}.{kind.group}", model, operations, f"{_DELETE} || {_NEW_SPEC}")
            else:
                yield _Hook(kind.plural, model, operations, kind.admit_if)


def _webhook(hook: _Hook, path: str, install: Install) -> Json:
    kind = KINDS[hook.kind]
    # An API server that cannot repair addresses at start-up exits, so it never waits for us.
    conditions = {"not-the-api-server": f"request.userInfo.username != '{API_SERVER_USER}'", "relevant": hook.condition}
    service = {"namespace": install.namespace, "name": NAME, "path": path, "port": install.port}
    return {
        "name": f"{hook.name}.ipwarden.internal",
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": install.url + path} if install.url else {"service": service},
        "failurePolicy": "Fail" if hook.closed and install.config.mode == "enforce" else "Ignore",
        "sideEffects": "None",
        "timeoutSeconds": hook.timeout,
        "rules": [
            {
                "apiGroups": [kind.group],
                "apiVersions": ["*"],
                "resources": [kind.plural],
                "operations": list(hook.operations),
                "scope": "Namespaced" if kind.namespaced else "Cluster",
            }
        ],
        "matchConditions": [{"name": name, "expression": cel} for name, cel in conditions.items() if cel],
    }


def registrations(install: Install) -> list[Json]:
    version = "admissionregistration.k8s.io/v1"
    validators = [_webhook(hook, "/validate", install) for hook in (*_CORE, *_integrations(install))]
    return [
        manifest(version, "MutatingWebhookConfiguration", webhooks=[_webhook(_MUTATOR, "/mutate", install)]),
        manifest(version, "ValidatingWebhookConfiguration", webhooks=validators),
    ]
