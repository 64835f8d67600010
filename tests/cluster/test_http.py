"""Requests that the API server would never send."""

import json

import pytest

from tests.harness.objects import external_node, manifest, review, service_cidr

GOOD = review("CREATE", external_node("default/vm", "192.0.2.77"))


def with_request(**fields):
    return {**GOOD, "request": {**GOOD["request"], **fields}}


BAD = {
    "empty": (b"", 400),
    "not JSON": (b"{nope", 400),
    "not UTF-8": (json.dumps(GOOD).encode().replace(b"someone", b"\xff\xfe"), 400),
    "an array": ([], 400),
    "another kind": ({**GOOD, "kind": "Pod"}, 400),
    "no request": ({**GOOD, "request": None}, 400),
    "no uid": (with_request(uid=""), 400),
    "unknown operation": (with_request(operation="EAT"), 400),
    "no object": (with_request(object=None), 400),
    "no old object": (with_request(operation="DELETE"), 400),
    "object of the wrong type": (with_request(object={"spec": {"interfaces": "eth0"}}), 400),
    "deep": (json.dumps(with_request(object="@")).encode().replace(b'"@"', b"[" * 50_000 + b"]" * 50_000), 400),
    "oversized": (b" " * (7 * 2**20 + 1), 413),
}


@pytest.mark.parametrize("route", ["/validate", "/mutate"])
def test_a_bad_request_gets_a_4xx_and_harms_nothing(warden, route):
    for name, (body, status) in BAD.items():
        assert warden.webhook.request("POST", route, body).status == status, name
    assert warden.webhook.request("POST", route, GOOD, "text/plain").status == 415
    assert warden.webhook.request("GET", route).status == 405
    assert warden.webhook.request("POST", route, GOOD).body["response"] == {"uid": "3f6c1c0e", "allowed": True}


def test_a_large_object_within_the_limit_is_judged(warden):
    node = external_node("default/vm", "127.0.0.1", annotations={"note": "x" * 6 * 2**20})
    assert not warden.webhook.request("POST", "/validate", review("CREATE", node)).body["response"]["allowed"]


def test_other_kinds_and_the_api_server_are_let_through(warden):
    unguarded = service_cidr("a", "10.250.0.0/24")
    for body in (
        review("CREATE", manifest("v1", "ConfigMap", "a/b")),
        review("DELETE", old=unguarded, user="system:apiserver"),
    ):
        assert warden.webhook.request("POST", "/validate", body).body["response"]["allowed"]


def test_a_verdict_is_logged_counted_and_audited(warden):
    before = warden.metric("verdicts_total", rule="break-glass", level="warn")
    body = review(
        "DELETE", old=service_cidr("a", "10.250.0.0/24", annotations={"ipwarden.internal/allow-orphans": "a\nb"})
    )
    body["request"]["uid"] = "logged-uid"
    response = warden.webhook.request("POST", "/validate", body).body["response"]

    assert '"a\\nb"' in response["auditAnnotations"]["break-glass"]
    assert warden.metric("verdicts_total", rule="break-glass", level="warn") == before + 1
    (record,) = warden.wait_for(lambda: [r for r in warden.logged("admission") if r.get("uid") == "logged-uid"])
    assert (record["outcome"], record["rules"], record["user"]) == ("warned", ["break-glass"], "someone")
