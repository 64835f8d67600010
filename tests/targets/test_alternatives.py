"""Which entries cannot share a cluster, and how they are combined."""

import pytest

from tests.harness.entries import entry, outline, side
from webhook.targets import alternatives
from webhook.targets.candidates import Candidate
from webhook.targets.variants import by_variant

WEB, OTHER_WEB, LAN = {"web": "1"}, {"web": "2"}, {"lan": "1/8"}
PAIRS = {
    "one object, differently": (entry("a/s.yaml", WEB), entry("b/s.yaml", OTHER_WEB), True),
    "one object, alike": (entry("a/s.yaml", WEB), entry("b/s.yaml", WEB), False),
    "two objects on one address": (entry("a/s.yaml", WEB), entry("b/s.yaml", {"mail": "1"}), False),
    "files given as PATHs": (entry("a.yaml", WEB, given="a.yaml"), entry("b.yaml", OTHER_WEB, given="b.yaml"), False),
    "a copy without a namespace": (entry("a/s.yaml", WEB), Candidate(outline("b"), side(WEB, namespace="")), True),
    "one address from one file": (
        *(Candidate(outline(name), side(WEB, namespace=name, written_in="base/web.yaml")) for name in "ab"),
        True,
    ),
    "overlays with pools": (*(entry(name, pools={name: "1/8"}, bases=["base"]) for name in "ab"), True),
    "users of a library with pools": (*(entry(name, pools={name: "1/8"}, bases=["lib"]) for name in "ab"), False),
    "sites with pools": (*(entry(f"sites/{name}/p.yaml", pools={name: "1/8"}) for name in "ab"), True),
    "an entry and what it replaces": (
        Candidate(outline("a/s.yaml"), None, side(WEB)),
        entry("b/s.yaml", OTHER_WEB),
        False,
    ),
}


@pytest.mark.parametrize(("one", "other", "are_rivals"), PAIRS.values(), ids=PAIRS)
def test_rivals(one, other, are_rivals):
    assert any(alternatives.rivalries([one, other], is_after) for is_after in (True, False)) is are_rivals


COMBINED = {
    "folders": (
        {"a/p.yaml": "lan=1", "b/p.yaml": "lan=2", "a/s.yaml": "web=1", "dns/s.yaml": "dns=1"},
        [{"a/p.yaml", "a/s.yaml", "dns/s.yaml"}, {"b/p.yaml", "dns/s.yaml"}],
    ),
    "an environment in each application": (
        {"web/dev": "web=1", "web/prod": "web=2", "mail/dev": "mail=3", "mail/prod": "mail=4"},
        [{"web/dev", "mail/dev"}, {"web/prod", "mail/prod"}],
    ),
    "an environment in each file's name": (
        {"web-dev.yaml": "web=1", "web-prod.yaml": "web=2", "mail.prod.yaml": "mail=3"},
        [{"web-dev.yaml"}, {"web-prod.yaml", "mail.prod.yaml"}],
    ),
    "sites at two depths": (
        {"eu/ams": "lan=1", "eu/fra": "lan=2", "us/nyc": "lan=3"},
        [{"eu/ams"}, {"eu/fra"}, {"us/nyc"}],
    ),
}


@pytest.mark.parametrize(("pins", "expected"), COMBINED.values(), ids=COMBINED)
def test_combinations(pins, expected):
    entries = [entry(key, dict([pin.split("=")])) for key, pin in pins.items()]
    found = alternatives.combinations(entries, alternatives.rivalries(entries, True))
    assert sorted(sorted(member.key for member in (*one.own, *one.shared)) for one in found) == sorted(
        map(sorted, expected)
    )


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (["web/s.yaml", "mail/s.yaml"], []),
        (["web/prod", "mail/prod"], []),
        (["web/dev", "mail/prod"], ["web/dev", "mail/prod"]),
        (["lb/lb-demo-1", "lb/lb-prod-1"], ["lb/lb-demo-1", "lb/lb-prod-1"]),
        (["apps/dev-portal", "apps/test-runner"], []),
        (["envs/blue", "envs/green"], ["envs/blue", "envs/green"]),
    ],
)
def test_signs_of_several_clusters(keys, expected):
    assert [group[0].key for group in by_variant([entry(key, {key: "1"}) for key in keys])] == expected


@pytest.mark.parametrize(
    ("source", "build", "is_source"),
    [
        ("src/web", "rendered/web.yaml", True),
        ("web", "web-output/all.yaml", True),
        ("src/web", "apps/web.yaml", False),
        ("src/web.yaml", "rendered/web.yaml", False),
    ],
)
def test_sources_of_builds(source, build, is_source):
    entries = [entry(source, WEB), entry(build, WEB)]
    assert alternatives.sources_of_builds(entries) == ({entries[0]: {entries[1]}} if is_source else {})
