import json
import random

import pytest

from tests.harness.engine import audit, judge, rules, state_of
from tests.harness.objects import external_node, ip_address_of, service, service_cidr
from webhook.model.decoding import _KEPT_DEPTH, _shallow, decode_stored
from webhook.model.net import canonical_ip
from webhook.model.networking import IPAddress, ServiceCIDR
from webhook.model.providers.antrea import ExternalNode
from webhook.model.service import Service
from webhook.servicecidr.coverage import covered


def test_cutting_deep_json_agrees_with_a_recursive_walk():
    rng = random.Random(1)

    def tree(depth):
        side = rng.choice(['a"[', "\\", "}]", 1, None, [], {}])
        if not depth:
            return side
        return [side, tree(depth - 1)] if rng.random() < 0.5 else {'{"': tree(depth - 1), "b": side}

    def cut(value, depth=1):
        if isinstance(value, list):
            return [cut(item, depth + 1) for item in value if depth < _KEPT_DEPTH]
        if isinstance(value, dict):
            return {key: cut(item, depth + 1) for key, item in value.items() if depth < _KEPT_DEPTH}
        return value

    for _ in range(200):
        value = [tree(rng.randrange(80)), {"k": tree(rng.randrange(80))}]
        assert json.loads(_shallow(json.dumps(value).encode())) == cut(value)


def test_an_object_that_does_not_fit_keeps_its_name_and_says_why():
    node = decode_stored(json.dumps(external_node("a/b", 7)).encode(), ExternalNode).trimmed()
    assert (node.key, "spec.interfaces[0].ips[0]" in node.unreadable) == ("a/b", True)


def test_what_cannot_be_read_is_no_cover_and_is_not_without_an_address():
    def unreadable(manifest, model):
        return decode_stored(json.dumps(manifest | {"spec": 7}).encode(), model).trimmed()

    range_, address = unreadable(service_cidr("a"), ServiceCIDR), ip_address_of("10.1.0.9", "a/b")
    assert not covered(state_of(range_), 0x0A010009)
    assert rules(audit(range_, address, service("a/b", "10.1.0.9"))) == ["object-unreadable", "address-orphaned"]
    assert rules(judge(address, None, [unreadable(service("a/b"), Service)])) == ["address-in-use"]
    assert "orphaned-addresses" in rules(
        judge(service_cidr("a", "10.1.0.0/24"), None, [unreadable(address, IPAddress)])
    )


@pytest.mark.parametrize(
    ("text", "canonical"),
    {
        "fd00:96::AB": "fd00:96::ab",
        "010.96.0.077": "10.96.0.77",
        "::ffff:a60:5": "10.96.0.5",
        "10.0.0.0": "10.0.0.0",
        "None": "None",
        "1.2.3.04/8": "1.2.3.04/8",
    }.items(),
)
def test_addresses_are_compared_by_value(text, canonical):
    assert canonical_ip(text) == canonical
