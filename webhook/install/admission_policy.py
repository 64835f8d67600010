"""The rules that need no state, in CEL, so that the API server holds them while the webhook is down.

A binding has one action for all that its policy says. So there are two policies, one that denies and one that warns.
Both are always written: `kubectl apply` would leave behind the one that a new config no longer needs.
"""

import json
from collections.abc import Iterator
from ipaddress import collapse_addresses, ip_network
from typing import Any

from webhook.addressplan import ranges
from webhook.engine.policy import setting
from webhook.engine.rule import Rule
from webhook.install.options import Json, manifest
from webhook.model.config import Config
from webhook.model.plumbing import API_SERVER_USER, NAME
from webhook.model.text import listing, quoted
from webhook.servicecidr import services

API_VERSION = "admissionregistration.k8s.io/v1"
_ACTIONS = {"deny": (NAME, ["Deny"]), "warn": (f"{NAME}-warn", ["Warn", "Audit"])}
_NETWORKS_A_VALIDATION = 200  # an expression may have 100,000 characters
_ELSEWHERE = ". Use another CIDR. To find a free one: ipwarden ranges --suggest "


def _new(resource: str, field: str) -> str:
    """The entries of a list in `spec` that the old object did not have."""
    new, old = f"dyn(object).spec.{field}", f"dyn(oldObject).spec.{field}"
    return (
        f"request.resource.resource != '{resource}' || !has({new}) ? [] : "
        f"{new}.filter(v, oldObject == null || !has({old}) || !(v in {old}))"
    )


_VARIABLES = {
    "cidrs": f"({_new('servicecidrs', 'cidrs')}).filter(c, isCIDR(c))",
    "misspelt": f"({_new('services', 'clusterIPs')}).filter(a, a != 'None' && !(isIP(a) && ip.isCanonical(a)))",
}
_SIZE = "(c.contains(':') ? '/112' : '/20')"
# The API server takes IPv6 in any spelling, and IPv4 with leading zeros or mapped into IPv6.
_SPELLING = (
    "(isIP(c) ? string(ip(c)) : c.contains('.') ? "
    "c.substring(c.lastIndexOf(':') + 1).split('.').map(part, string(int(part))).join('.') : 'it as IPv4')"
)


def _text(text: object) -> str:
    return json.dumps(text, ensure_ascii=False)


def _overlaps(network: str) -> str:
    return f"cidr(c).containsCIDR({network}) || cidr({network}).containsCIDR(c)"


def _offences(config: Config) -> Iterator[tuple[Rule, str, str]]:
    """For each way to break a rule: CEL for the values that do, and for what to say of the first, `c`."""

    def cidrs(rule: Rule, condition: str, why: str) -> tuple[Rule, str, str]:
        return rule, f"variables.cidrs.filter(c, {condition})", f"c + ' ' + {why} + {_text(_ELSEWHERE)} + {_SIZE}"

    yield cidrs(ranges.unusable, "cidr(c).prefixLength() == 0", _text(ranges.WHOLE_SPACE))
    for what, networks in ranges.SPECIAL.items():
        for network in networks:
            condition = f"cidr(c).prefixLength() > 0 && ({_overlaps(_text(str(network)))})"
            yield cidrs(ranges.unusable, condition, _text(ranges.touches(what, network)))
    yield cidrs(ranges.unusable, "cidr(c).prefixLength() > (c.contains(':') ? 127 : 30)", _text(ranges.HOLDS_NOTHING))
    for start in range(0, len(config.reserved), _NETWORKS_A_VALIDATION):
        some = _text(
            [[n.cidr, f"{quoted(n.name)} ({n.cidr})"] for n in config.reserved[start:][:_NETWORKS_A_VALIDATION]]
        )
        touched = f"{some}.filter(n, {_overlaps('n[0]')})"
        yield cidrs(ranges.reserved, f"size({touched}) > 0", f"'overlaps the reserved network ' + {touched}[0][1]")
    if config.allowed:
        # A CIDR that lies in their union lies in one of the largest CIDRs that make it up.
        parsed: list[Any] = [ip_network(text) for text in config.allowed]
        whole = [str(n) for version in (4, 6) for n in collapse_addresses(p for p in parsed if p.version == version)]
        why = _text(f"is not inside the allowed networks ({listing(config.allowed, shown=5)})")
        yield cidrs(ranges.not_allowed, f"!{_text(whole)}.exists(n, cidr(n).containsCIDR(c))", why)
    yield services.service_cluster_ip, "variables.misspelt", f"c + {_text(f' {services.MISSPELT} ')} + {_SPELLING}"


def _validations(config: Config, level: str) -> Iterator[Json]:
    for rule, offenders, message in _offences(config):
        if setting(rule, config) != level:
            continue
        kind = rule.kinds[0].__name__
        waived = [
            w.object.partition("/")[2] for w in config.waivers if w.rule == rule.id and w.object.startswith(f"{kind}/")
        ]
        key = "request.namespace + '/' + object.metadata.name" if kind == "Service" else "object.metadata.name"
        yield {
            "expression": f"size({offenders}) == 0" + (f" || {key} in {_text(waived)}" if waived else ""),
            "messageExpression": f"'[{rule.id}] ' + {offenders}.map(c, {message})[0]",
            "message": f"[{rule.id}] see `ipwarden rules {rule.id}`",
            "reason": "Forbidden",
        }


def admission_policies(config: Config) -> Iterator[Json]:
    resources = {"networking.k8s.io": "servicecidrs", "": "services"}
    rules = [
        {
            "apiGroups": [group],
            "apiVersions": ["*"],
            "operations": ["CREATE", "UPDATE"],
            "resources": [resource],
            "scope": "*",
        }
        for group, resource in resources.items()
    ]
    for level, (name, actions) in _ACTIONS.items():
        spec = {
            "failurePolicy": "Ignore",  # a mistake here must never keep Services from being written
            # The defaults are written out, or every apply would seem to change this.
            "matchConstraints": {
                "resourceRules": rules,
                "matchPolicy": "Equivalent",
                "namespaceSelector": {},
                "objectSelector": {},
            },
            "matchConditions": [
                {"name": "not-the-api-server", "expression": f"request.userInfo.username != '{API_SERVER_USER}'"}
            ],
            "variables": [{"name": variable, "expression": cel} for variable, cel in _VARIABLES.items()],
            "validations": list(_validations(config, level)) or [{"expression": "true"}],
        }
        yield manifest(API_VERSION, "ValidatingAdmissionPolicy", name, spec=spec)
        binding = {"policyName": name, "validationActions": actions}
        yield manifest(API_VERSION, "ValidatingAdmissionPolicyBinding", name, spec=binding)
