from tests.harness.objects import (
    allocated,
    cilium_endpoint,
    cilium_slice,
    endpoint_slice,
    exported,
    external_entity,
    external_node,
    namespace,
    service,
    service_cidr,
    work,
)


def derived(outcome):
    return [f"{step['action']} {step['object']['name']}" for step in outcome.report["plan"]["derived"]]


def test_the_preview_shows_what_a_change_creates_updates_and_deletes(check):
    def manifests(interface, ip, *slices):
        nodes = [external_node("a/renamed", "10.1.0.1", interface=interface), external_node("a/moved", ip)]
        return [
            *nodes,
            external_node("a/same", "10.1.0.9"),
            work("karmada-es-m/w", *(endpoint_slice(s, "web") for s in slices)),
        ]

    new, old = manifests("ens192", "10.1.0.3", "default/t"), manifests(None, "10.1.0.2", "default/s")
    outcome = check(*new, base=old, flags=["--show-derived"])
    assert derived(outcome) == [
        *("update moved", "create renamed-e8be5", "delete renamed"),
        *("create imported-m-t", "delete imported-m-s"),
    ]
    assert outcome.report["plan"]["derived"][0]["manifest"]["spec"]["endpoints"] == [{"ip": "10.1.0.3"}]


def test_the_preview_builds_on_the_state_and_leaves_out_old_drift(check):
    first = cilium_endpoint("default/a")
    state = [first, cilium_slice("ces-1", first), external_entity("a/stale", owner="gone")]
    assert derived(check(cilium_endpoint("default/b"), state=state, flags=["--show-derived"])) == ["update ces-1"]


def test_the_preview_sees_an_entity_make_way_for_a_node(check):
    outcome = check(
        external_node("a/vm", "10.1.0.1"), base=[external_entity("a/vm", "10.1.0.1")], flags=["--show-derived"]
    )
    assert derived(outcome) == ["create vm"]


def test_the_plan_lists_the_dependants_of_a_removed_range_busiest_first(check):
    shop, pinned = service_cidr("shop", "10.12.0.0/24"), service("a/pinned", "10.12.0.3")
    state = [shop, *allocated("a/dead", "10.12.0.1"), *allocated("a/live", "10.12.0.2")]
    state += [endpoint_slice("a/s", "live", "10.1.0.1")]
    (step,) = check(pinned, base=[shop], state=state).report["plan"]["ranges"]
    found = [(d["service"], d["readyEndpoints"], d["pinned"]) for d in step["dependants"]]
    assert found == [("a/live", 1, False), ("a/dead", 0, False), ("a/pinned", 0, True)]


def test_a_namespace_in_the_same_change_counts(check):
    assert check(exported("a/web", "b"), state=[]).rules == ["warn mesh-export-namespace"]
    assert check(exported("a/web", "b"), namespace("b"), state=[]).rules == []
