import re
from collections import Counter
from random import Random

import msgspec
import pytest

from tests.harness.engine import audit, state_of, typed
from tests.harness.objects import (
    cilium_endpoint,
    cilium_slice,
    endpoint_slice,
    external_entity,
    external_node,
    manifest,
    pod,
    work,
)
from webhook.integrations.antrea import entities as antrea
from webhook.integrations.cilium import slices as cilium
from webhook.integrations.karmada import slices as karmada
from webhook.model.config import Config
from webhook.model.meta import Change
from webhook.model.providers.cilium import CiliumEndpoint, CiliumEndpointSlice, Slicing

ID = "work.karmada.io/permanent-id"


def changes(module, state, keys=None, config=None, random=None):
    found = []
    for key in sorted(module.keys(state) if keys is None else keys):
        found += [
            d for d in module.differences(key, state, config or Config(), random or Random(0)) if isinstance(d, Change)
        ]
    return found


def steps(module, *manifests, **options):
    return [f"{c.operation} {c.subject.name}" for c in changes(module, state_of(*manifests), **options)]


@pytest.mark.parametrize(
    ("interface", "name"),
    [
        (None, "vm"),
        ("", "vm"),
        ("ens192", "vm-e8be5"),
        ("eth0", "vm-3e616"),
        ("Eth0", "vm-f6d63"),
        ("Ethernet0 2", "vm-b24a8"),
        (" ", "vm-b858c"),
        ("以太网", "vm-8444d"),
        ("eth692", "vm-80a0f"),
        ("eth1025", "vm-80a0f"),
    ],
)
def test_entity_names_are_antreas(interface, name):
    assert steps(antrea, external_node("a/vm", "1.1.1.1", interface=interface)) == [f"CREATE {name}"]


def test_a_rename_creates_before_it_deletes_and_not_at_all_if_the_name_is_taken():
    node, old = external_node("a/vm", "1.1.1.1", interface="ens192"), external_entity("a/vm", "1.1.1.1", owner="vm")
    assert steps(antrea, node, old) == ["CREATE vm-e8be5", "DELETE vm"]
    assert steps(antrea, node, old, external_entity("a/vm-e8be5", "2.2.2.2")) == []


def imported(name, work_id, *ips):
    """As Karmada v1.10 writes one: with no annotations."""
    slice_ = endpoint_slice(f"default/imported-{name}", "derived-web", *ips)
    slice_["metadata"]["labels"] |= {ID: work_id, "karmada.io/managed": "true"}
    return slice_


def test_a_copied_id_does_not_delete_the_other_works_slice():
    keeper = work("karmada-es-a/w", endpoint_slice("default/s", "web"), labels={ID: "same"})
    leaving = work("karmada-es-b/w", labels={ID: "same"}, deletionTimestamp="2026-01-01T00:00:00Z")
    found = steps(karmada, keeper, leaving, imported("a-s", "same"), imported("b-s", "same"), keys=["karmada-es-b/w"])
    assert found == ["DELETE imported-b-s", "UPDATE w"]


def test_a_flawed_manifest_keeps_its_slice_and_blocks_no_other():
    both = work(
        "karmada-es-a/w", endpoint_slice("default/s", "web", "x"), endpoint_slice("default/t", "web"), labels={ID: "1"}
    )
    assert steps(karmada, both, imported("a-s", "1")) == ["CREATE imported-a-t"]


def test_drift_is_what_upstream_should_not_have_left_either():
    a, b, c, d = (cilium_endpoint(f"default/{name}", identity) for identity, name in enumerate("abcd", 1))
    in_step = [
        external_node("a/ok", "1.1.1.1", "1.1.1.2"),
        external_entity("a/ok", "1.1.1.2", "1.1.1.1", owner="ok"),
        external_entity("a/by-hand", "1.1.1.3"),
        work("karmada-es-a/ok", endpoint_slice("default/ok", "web", "10.0.0.1"), labels={ID: "1"}),
        imported("a-ok", "1", "10.0.0.1"),
        *(a, b, cilium_slice("first-come", a, b)),
    ]
    adrift = [
        external_node("a/lonely", "1.1.2.1"),
        external_node("a/edited", "1.1.2.2"),
        external_entity("a/edited", "9.9.9.9", owner="edited"),
        external_entity("a/ok-12345", "1.1.1.1", owner="ok"),
        external_entity("a/left", "1.1.2.3", owner="left"),
        work(
            "karmada-es-b/w", endpoint_slice("default/s", "web"), endpoint_slice("default/t", "web"), labels={ID: "2"}
        ),
        imported("b-t", "2", "10.0.0.9"),
        imported("c-gone", "3"),
        *(c, d, cilium_slice("second", a, cilium_endpoint("c", 9), cilium_endpoint("gone"))),
    ]

    def drift(*manifests):
        return {f"{f.rule.removeprefix('derived-')} {f.object.name}" for f in audit(*manifests) if "derived" in f.rule}

    assert drift(*in_step) == set()
    assert drift(*in_step, *adrift) == {
        *("missing lonely", "differs edited", "duplicated ok-12345", "stale left"),
        *("missing w", "differs imported-b-t", "stale imported-c-gone"),
        *("missing d", "duplicated second", "differs second", "stale second"),
    }


def test_an_endpoint_joins_the_fullest_slice_that_has_room():
    pods = [cilium_endpoint(f"default/p{n}") for n in range(7)]
    slices = [cilium_slice("one", pods[0]), cilium_slice("two", *pods[1:3]), cilium_slice("full", *pods[3:6])]
    assert steps(cilium, *pods, *slices, config=Config(cilium=Slicing(max_endpoints_per_slice=3))) == ["UPDATE two"]


def test_an_adopted_slice_that_is_over_the_maximum_is_kept_and_gets_no_more():
    pods = [cilium_endpoint(f"default/p{n}") for n in range(4)]
    config, big = Config(cilium=Slicing(max_endpoints_per_slice=2)), cilium_slice("big", *pods[:3])
    assert steps(cilium, *pods[:3], big, config=config) == []
    assert [step[:6] for step in steps(cilium, *pods, big, config=config)] == ["CREATE"]


@pytest.mark.parametrize(
    ("in_slice", "in_endpoint", "written", "drifted"),
    [("", "new", ["new"], False), ("old", "", [], False), ("old", "new", ["new"], True), ("new", "new", [], False)],
)
def test_a_pod_uid_that_is_left_out_is_no_drift(in_slice, in_endpoint, written, drifted):
    source = cilium_endpoint("default/p", pod_uid=in_endpoint)
    slice_ = cilium_slice("s", source)
    slice_["endpoints"][0]["pod-uid"] = in_slice
    assert [change.new.endpoints[0].pod_uid for change in changes(cilium, state_of(source, slice_))] == written
    assert any(finding.rule == "derived-differs" for finding in audit(source, slice_)) == drifted


@pytest.mark.parametrize("settings", [None, {"ces-controller-mode": "slim"}, {"disable-endpoint-crd": "true"}])
def test_slices_that_are_built_from_pods_are_left_to_the_operator(settings):
    cluster = [pod("default/here", "10.0.0.1"), cilium_slice("s", cilium_endpoint("here"))]
    if settings:
        cluster += [manifest("v1", "ConfigMap", "kube-system/cilium-config", data=settings), cilium_endpoint("a/stray")]
    assert [finding for finding in audit(*cluster) if "derived" in finding.rule] == []
    cluster.append(cilium_slice("stale", cilium_endpoint("gone")))
    (finding,) = (finding for finding in audit(*cluster) if "derived" in finding.rule)
    assert finding.message.endswith("or Pod.\nIf it lasts, restart cilium-operator.")
    assert steps(cilium, *cluster) == []


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [(-100, (5, 10)), (0, (5, 10)), (16, (11, 22)), (24, (11, 22)), (25, (16, 32)), (2000, (50, 100))],
)
def test_the_rate_follows_the_node_count(nodes, expected):
    rows = [(15, 11, 22), (5, 5, 10), (25, 16, 32), (2000, 80, 200)]
    table = [dict(zip(("nodes", "limit", "burst"), row, strict=True)) for row in rows]
    assert msgspec.convert({"rateLimits": table}, Slicing).rate(nodes) == expected


class SliceController:
    """Queues the keys that events affect, and reconciles them in a random order."""

    def __init__(self, state, config, rng):
        self.state, self.config, self.rng = state, config, rng
        self.queued = set()

    def happen(self, kind, key, new):
        change = Change(self.state.store(kind).get(key), new)
        if change.versions:
            self.state.apply(change)
            self.queued.update(cilium.affected(change, self.state))

    def reconcile(self, limit=None):
        key = self.queued.pop() if len(self.queued) == 1 else self.rng.choice(sorted(self.queued))
        self.queued.discard(key)
        planned = changes(cilium, self.state, [key], self.config, self.rng)
        for change in planned[:limit]:
            self.happen(CiliumEndpointSlice, change.subject.key, change.new)
        self.queued.update([key] * bool(planned))


@pytest.mark.parametrize("mode", ["identity", "fcfs"])
@pytest.mark.parametrize("seed", range(25))
def test_after_any_events_each_endpoint_is_in_exactly_one_slice(mode, seed):
    """Only keys that events name are reconciled. Some reconciles are cut short, and some slices are tampered with."""
    rng, state = Random(seed), state_of()
    config = Config(cilium=Slicing(mode, 3))
    controller = SliceController(state, config, rng)
    truth = {"c/always": (1, "10.0.0.1")}  # with no endpoint at all, slices would be taken to come from Pods

    controller.happen(CiliumEndpoint, "c/always", typed(cilium_endpoint("c/always")))
    for _ in range(150):
        key, dice = f"{rng.choice('ab')}/p{rng.randrange(12)}", rng.random()
        if dice < 0.5:
            truth[key] = (rng.randint(1, 3), f"10.0.0.{rng.randint(1, 2)}")
            controller.happen(CiliumEndpoint, key, typed(cilium_endpoint(key, *truth[key])))
        elif dice < 0.7:
            truth.pop(key, None)
            controller.happen(CiliumEndpoint, key, rng.choice([None, typed(cilium_endpoint(key, networking=None))]))
        elif dice < 0.75 and (names := sorted(state.store(CiliumEndpointSlice).keys())):
            name = rng.choice(names)
            forged = cilium_slice(name, *[cilium_endpoint(key, 2)] * rng.randrange(5), scope=rng.choice(["a", "b", ""]))
            controller.happen(CiliumEndpointSlice, name, rng.choice([None, typed(forged)]))
        elif controller.queued:
            controller.reconcile(rng.choice([None, 1]))
    for _ in range(10):
        if controller.queued:
            controller.reconcile()

    slices = list(state.store(CiliumEndpointSlice))
    listed = Counter(
        (f"{s.scope}/{e.name}", (e.id, e.networking.addressing[0].ipv4)) for s in slices for e in s.endpoints
    )
    assert listed == Counter(truth.items())
    assert not controller.queued and not changes(cilium, state, config=config)
    for slice_ in slices:
        assert 1 <= len(slice_.endpoints) <= 3
        assert mode == "fcfs" or len({entry.id for entry in slice_.endpoints}) == 1
        assert re.fullmatch("ces-[bcdfghjklmnpqrstvwxyz2456789]{9}-[bcdfghjklmnpqrstvwxyz2456789]{5}", slice_.name)
