import pytest

from tests.harness.objects import DRAIN, FINALIZER, allocated, external_node, service, service_cidr
from tests.harness.warden import reported, write_manifests

OLD = service_cidr("old", "10.12.0.0/24")
WIDE = service_cidr("wide", "10.12.0.0/22")
WEB = service("shop/web")
LIVE = [
    service_cidr("kubernetes", "10.96.0.0/16", finalizers=[FINALIZER]),
    service_cidr("old", "10.12.0.0/24", finalizers=[FINALIZER]),
    *allocated("shop/web", "10.12.0.9"),
]


def test_pruning_a_range_in_use_is_denied_at_its_old_line(check):
    result = check(base=[OLD], state=LIVE)
    (finding,) = result.findings
    assert (result.status, result.rules) == (1, ["deny orphaned-addresses"])
    assert (finding["file"], finding["line"], finding["field"]) == ("old.yaml", 7, "spec.cidrs[0]")
    assert "10.12.0.9 (shop/web)" in finding["message"]
    assert "two commits" in finding["message"]


@pytest.mark.parametrize(
    ("new", "base", "first"),
    [([WIDE], [OLD], 'create ServiceCIDR "wide"'), ([], [OLD, WEB], "remove Service shop/web")],
)
def test_a_change_that_is_safe_as_a_whole_passes_with_its_order(check, new, base, first):
    result = check(*new, base=base, state=LIVE)
    assert (result.status, result.rules) == (0, ["warn apply-order"])
    assert all(word in result.findings[0]["message"] for word in (first, "PruneLast=true", "Flux"))
    assert check(*new, base=base, state=LIVE, flags=["--strict"]).status == 1


def test_the_plan_has_ranges_and_capacity(check):
    plan = check(WIDE, base=[OLD], state=LIVE).report["plan"]
    assert [(step["action"], step["name"]) for step in plan["ranges"]] == [("add", "wide"), ("remove", "old")]
    assert plan["capacity"] == [{"family": "IPv4", "before": 65534 + 254, "after": 65534 + 1022}]


def test_a_drain_counts_only_once_the_cluster_has_the_annotation(check):
    draining = service_cidr("old", "10.12.0.0/24", annotations=DRAIN)
    assert check(draining, base=[OLD], state=LIVE).rules == []
    assert check(base=[draining], state=LIVE).status == 1
    assert check(base=[draining], state=[*LIVE, draining]).rules == []


@pytest.mark.parametrize(
    ("ips", "words"),
    [
        (["10.12.0.9"], ["is taken by Service shop/web"]),
        (["10.12.0.7", "10.12.0.7"], ["also pinned", "also pinned"]),
        (["10.13.0.1"], ["no live range"]),
        (["10.12.0.255"], ["no live range"]),
        (["10.12.0.7", "10.96.3.3"], []),
    ],
)
def test_a_pinned_address_must_be_free_and_inside_a_range(check, ips, words):
    result = check(*(service(f"shop/s{i}", ip) for i, ip in enumerate(ips)), state=LIVE)
    assert result.rules == ["deny service-cluster-ip"] * len(words)
    assert all(word in finding["message"] for word, finding in zip(words, result.findings, strict=True))


def test_a_range_and_a_service_inside_it_pass_in_either_order(check):
    pair = [service("shop/new", "10.20.0.5"), service_cidr("new", "10.20.0.0/24")]
    for manifests in (pair, pair[::-1]):
        result = check(*manifests, state=LIVE)
        assert result.rules == ["warn apply-order"]
        assert "sync-wave" in result.findings[0]["message"]


def test_missing_state_is_unchecked_and_what_can_be_proved_is_denied(check):
    result = check(base=[OLD])
    assert (result.status, {finding["level"] for finding in result.findings}) == (0, {"unchecked"})
    assert check(base=[OLD], flags=["--strict"]).status == 1
    twice = check(service("a/x", "10.12.0.7"), service("a/y", "10.12.0.7"))
    assert twice.rules == ["deny service-cluster-ip"] * 2


def test_a_plain_list_is_taken_to_list_the_kinds_that_it_has(tmp_path):
    empty, base = write_manifests(tmp_path / "empty.yaml"), write_manifests(tmp_path / "base.yaml", OLD)
    for items, status, level in [(LIVE, 1, "deny"), (LIVE[:2], 0, "unchecked")]:
        state = write_manifests(tmp_path / "state.yaml", {"apiVersion": "v1", "kind": "List", "items": items})
        result = reported("check", empty, "--base", base, "--state", state)
        assert (result.status, result.rules[0]) == (status, f"{level} orphaned-addresses")


def test_only_what_the_change_brings_is_reported(check):
    faulty = external_node("vms/a", "127.0.0.1")
    assert check(external_node("vms/a", "127.0.0.1", labels={"a": "b"}), state=[faulty]).rules == []
    assert check(faulty, base=[faulty]).rules == []
    assert check(faulty, state=[]).rules == ["deny externalnode-unusable-address"]


def test_habits_that_fight_the_cluster_warn(check):
    options = {"argocd.argoproj.io/sync-options": "Force=true, Replace=true"}
    result = check(service_cidr("new", "10.20.0.0/24", annotations=options, finalizers=[FINALIZER]), state=LIVE)
    assert result.rules == ["warn argocd-force-replace", "warn finalizer-in-manifest"]


@pytest.mark.parametrize(
    ("manifest", "rule", "advice"),
    [
        (service_cidr("a", "10.20.0.1/24"), "invalid-cidr", "write 10.20.0.0/24"),
        (service_cidr("a", "10.20.0.0/255.255.0.0"), "invalid-cidr", "write 10.20.0.0/16"),
        (service_cidr("a", "FD00:0:0::/112"), "invalid-cidr", "write fd00::/112"),
        (service_cidr("My_Range", "10.20.0.0/24"), "invalid-name", "write my-range"),
        (service_cidr("old", "10.12.0.0/23"), "immutable-field", "another name"),
        (OLD | {"sepc": {}}, "unknown-field", 'did you mean "spec"'),
        (OLD | {"kind": "ServiceCidr"}, "invalid-field", "write ServiceCIDR"),
        (OLD | {"apiVersion": "networking.k8s.io/v2"}, "invalid-field", "networking.k8s.io/v1"),
        (service_cidr("a", "${CIDR}"), "unrendered-template", "${CIDR}"),
        (allocated("a/b", "fd00:0::1")[1], "invalid-name", "write fd00::1"),
    ],
)
def test_what_the_api_server_would_refuse_comes_with_its_correction(check, manifest, rule, advice):
    result = check(manifest, base=[OLD] if manifest["metadata"]["name"] == "old" else [], state=LIVE)
    assert result.rules == [f"deny {rule}"]
    assert advice in result.findings[0]["message"]


@pytest.mark.parametrize("version", ["v1", "v1beta1", "v1alpha1"])
def test_every_version_of_a_range_is_read(check, version):
    assert check(WIDE | {"apiVersion": f"networking.k8s.io/{version}"}, base=[OLD], state=LIVE).status == 0
