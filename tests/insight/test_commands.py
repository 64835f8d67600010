"""`audit`, `ranges`, `explain` and `services` on files."""

import json
import os
import re
from ipaddress import ip_network
from random import Random

import pytest
import yaml

from tests.harness.engine import ago, audit, context, rules, state_of
from tests.harness.objects import (
    DRAIN,
    FINALIZER,
    allocated,
    endpoint,
    endpoint_slice,
    exported,
    helper_of,
    holds,
    ip_address_of,
    node,
    pod,
    service,
    service_cidr,
)
from tests.harness.warden import ipwarden, reported, write_manifests, write_state
from webhook.insight.usage import family_usage, range_tree

(BRIDGE, OF_BRIDGE), (STANDBY, OF_STANDBY) = helper_of("c"), helper_of("c", "standby")


def guarded(name, *cidrs, **meta):
    return service_cidr(name, *cidrs, finalizers=[FINALIZER], **meta)


CLUSTER = [
    guarded("kubernetes", "10.96.0.0/16", "fd00:96::/64"),
    guarded("inner", "10.96.1.0/24"),
    guarded("shop", "10.12.0.0/23"),
    guarded("a-range-with-a-rather-long-name", "10.13.0.0/29", annotations=DRAIN, deletionTimestamp=ago(99)),
    node("a", "10.97.3.0/24", ip="192.168.0.7"),
    *allocated("default/kubernetes", "10.96.0.1"),
    *allocated("default/inside", "10.96.1.1"),
    *allocated("shop/dead", "10.12.0.255"),
    *allocated("shop/web", "10.12.0.129"),
    exported("shop/web", ".,ops", "10.12.0.129"),
    *allocated("shop/slow", "10.13.0.1"),
    endpoint_slice("shop/web-1", "web", endpoint("10.97.3.4", "shop/p")),
    pod("shop/p", "10.97.3.4"),
]


@pytest.fixture
def run(tmp_path):
    state = write_state(tmp_path / "state.json", *CLUSTER)
    return lambda *args, **options: ipwarden(*args, "--state", state, **options)


def parsed(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (allocated("a/b", "10.0.0.1"), []),
        (allocated("a/b", "10.0.0.255"), ["address-orphaned"]),
        ([service("a/b", "10.5.0.1")], ["address-orphaned", "address-missing"]),
        (
            [service("a/b", "10.5.0.1"), ip_address_of("10.5.0.1", "a/b", labels={})],
            ["address-orphaned", "address-missing"],
        ),
        ([service("a/b", "None"), ip_address_of("10.5.0.1", "a/c", labels={})], []),
        ([*allocated("a/b", "10.0.0.1"), service("a/c", "10.0.0.1")], ["cluster-ip-shared"]),
        ([service("a/b", "10.0.0.1"), ip_address_of("10.0.0.1", "a/gone")], ["address-missing"]),
        ([ip_address_of("10.0.0.1", "a/b", creationTimestamp=ago(59))], []),
        ([ip_address_of("10.0.0.1", "a/b", creationTimestamp=ago(61))], ["address-leaked"]),
        (allocated(f"a/{BRIDGE}", "10.0.0.1", creationTimestamp=ago(80000), **OF_BRIDGE), []),
        (allocated(f"a/{BRIDGE}", "10.0.0.1", creationTimestamp=ago(90000), **OF_BRIDGE), ["bridge-left"]),
        (allocated("a/copy", "10.0.0.1", creationTimestamp=ago(90000), **OF_BRIDGE), []),
        (allocated(f"a/{STANDBY}", "10.0.0.1", **OF_STANDBY), ["bridge-left"]),
        ([guarded("cover-10-1-0-8-30", "10.1.0.8/30", annotations=DRAIN)], ["cover-left"]),
        ([guarded("cover-10-1-0-8-30", "10.1.0.8/30")], []),
        ([guarded("cover-10-0-0-8-30", "10.0.0.8/30", annotations=DRAIN)], []),
        (allocated("a/b", "10.0.0.1", annotations={"ipwarden.internal/move": "{"}), ["move-unfinished"]),
        ([service_cidr("bare", "10.1.0.0/24")], ["range-unguarded"]),
        ([guarded("going", "10.1.0.0/24", deletionTimestamp=ago(12))], []),
        ([guarded("going", "10.1.0.0/24", deletionTimestamp=ago(60))], ["deletion-stuck"]),
        (
            [guarded("going", "10.1.0.0/24", deletionTimestamp=ago(1)), *allocated("a/b", "10.1.0.1")],
            ["deletion-stuck"],
        ),
        ([guarded("going", "10.1.0.0/24", deletionTimestamp=ago(9999), annotations=DRAIN)], ["deletion-stuck"]),
        (
            [
                guarded("g", "10.1.0.0/24", deletionTimestamp=ago(9999), annotations=DRAIN),
                *allocated("a/b", "10.1.0.1"),
            ],
            [],
        ),
    ],
)
def test_damage(damage, expected):
    assert rules(audit(guarded("kubernetes", "10.0.0.0/24"), *damage)) == expected


def test_the_remedy_for_an_orphan_is_never_a_harmful_range():
    orphans = [
        obj for n, ip in enumerate(["0.9", "0.20", "200.9", "100.9"]) for obj in allocated(f"a/s{n}", f"10.5.{ip}")
    ]
    remedies = {
        f.object.name: f.message.split("\n")[-1] for f in audit(node("n", "10.5.100.0/24", ip="10.5.50.1"), *orphans)
    }
    assert remedies["10.5.0.9"] == remedies["10.5.0.20"]
    assert '"10.5.0.0/27"' in remedies["10.5.0.9"]
    assert '"10.5.200.8/30"' in remedies["10.5.200.9"]
    assert remedies["10.5.100.9"] == "ipwarden move a/s3 --no-bridge --yes"


@pytest.mark.parametrize(("services", "spare"), [(6, False), (7, True)])
def test_a_drain_first_makes_room_and_counts_services_without_an_address(tmp_path, services, spare):
    ranges = [guarded("kubernetes", "10.96.0.0/29"), guarded("big", "10.30.0.0/24")]
    state = write_state(
        tmp_path / "s.json", *ranges, *(service(f"a/s{n}", f"10.30.0.{n + 1}") for n in range(services))
    )
    drain = parsed(ipwarden("explain", "big", "--state", state, "-o", "json"))["ways"][1]["commands"]
    assert ('"kind":"ServiceCIDR"' in drain[0]) == spare
    assert [command.split()[1:3] for command in drain[spare:]] == [
        ["move", "--from=big"],
        ["annotate", "servicecidr"],
        ["delete", "servicecidr"],
        ["move", "--from=big"],
        ["move", "--finish"],
    ]


@pytest.mark.parametrize(
    ("name", "fields", "text", "commands"),
    [
        ("b", {"spec": {"type": "LoadBalancer"}}, "add a second LoadBalancer", []),
        ("rook-ceph-mon-a", {}, "must not move", []),
        (BRIDGE, OF_BRIDGE, "Only bridges are left", ["annotate", "delete", "move"]),
    ],
)
def test_no_move_is_advised_where_nothing_can_move(tmp_path, name, fields, text, commands):
    ranges = [guarded("kubernetes", "10.96.0.0/16"), guarded("small", "10.30.0.8/30")]
    state = write_state(tmp_path / "s.json", *ranges, *allocated(f"a/{name}", "10.30.0.9", **fields))
    way = parsed(ipwarden("explain", "small", "--state", state, "-o", "json"))["ways"][1]
    assert (text in way["text"], [command.split()[1] for command in way["commands"]]) == (True, commands)


def test_services_of_one_namespace_do_not_get_live_addresses_deleted(tmp_path):
    objects = [guarded("r", "10.0.0.0/24"), *allocated("default/a", "10.0.0.1"), ip_address_of("10.0.0.2", "shop/web")]
    done = ipwarden("audit", "--state", write_manifests(tmp_path / "state.yaml", *objects))
    assert "without -A" in done.stderr
    assert "kubectl get service web -n shop || kubectl delete ipaddress 10.0.0.2" in done.stdout


def test_an_audit_says_once_what_it_could_not_check(tmp_path):
    state = write_manifests(tmp_path / "state.yaml", guarded("a", "10.0.0.0/24"), guarded("b", "10.1.0.0/24"))
    outcome = reported("audit", "--state", state)
    (finding,) = outcome.of("range-overlaps-pods")
    assert (outcome.status, finding["level"]) == (0, "unchecked")
    assert "and 1 more" in finding["message"]
    assert reported("audit", "--state", state, "--strict").status == 1


@pytest.mark.parametrize("seed", range(20))
def test_usage_agrees_with_counting_one_by_one(seed):
    rng = Random(seed)
    cidrs = [str(ip_network((f"10.0.0.{rng.randrange(64)}", rng.randint(26, 30)), strict=False)) for _ in range(6)]
    live = [rng.random() < 0.7 for _ in cidrs]
    everything = [f"10.0.0.{n}" for n in range(64)]
    used = set(rng.sample(everything, 20))
    ranges = [
        service_cidr(f"r{n}", c, **({} if live[n] else {"deletionTimestamp": ago(1)})) for n, c in enumerate(cidrs)
    ]
    state = state_of(*ranges, *(ip_address_of(ip, "a/b") for ip in used))
    held = {f"r{n}": {ip for ip in everything if holds(cidr, ip)} for n, cidr in enumerate(cidrs)}

    def covered(without=""):
        return set().union(*(ips for name, ips in held.items() if live[int(name[1])] and name != without))

    for row in range_tree(context(state).plan):
        mine = held[row.name]
        assert (row.used, row.free, row.dependent) == tuple(
            map(len, (mine & used, mine - used, mine & used - covered(row.name)))
        )
    (family,) = family_usage(state)
    assert (family.used, family.free) == (len(covered() & used), len(covered() - used))
    assert family.orphaned == len(used.difference(*held.values()))


def test_ranges_form_a_tree(run):
    rows = {row["cidr"]: row for row in parsed(run("ranges", "-o", "json"))["ranges"]}
    assert (rows["10.96.1.0/24"]["parent"], rows["10.96.1.0/24"]["dependent"]) == ("kubernetes", 0)
    assert (rows["fd00:96::/64"]["free"], rows["10.13.0.0/29"]["state"]) == (2**64 - 1, "draining")
    assert "└─10.96.1.0/24" in run("ranges").stdout
    assert "`-10.96.1.0/24" in run("ranges", env={**os.environ, "PYTHONIOENCODING": "ascii"}).stdout


@pytest.mark.parametrize(
    "command", ["audit", "ranges", "explain shop", "explain kubernetes", "explain 10.97.3.4", "services"]
)
def test_text_fits_80_columns_but_for_commands_and_has_no_colour(run, command):
    text = run(*command.split(), env={**os.environ, "COLUMNS": "80"}).stdout
    assert text and "\033" not in text
    assert [
        line for line in text.splitlines() if len(line) > 80 and not re.search("kubectl |ipwarden move", line)
    ] == []


def test_a_suggestion_passes_check_and_keeps_clear_of_the_pod_network(run):
    manifest = run("ranges", "--suggest", "/20").stdout
    assert yaml.safe_load(manifest)["spec"] == {"cidrs": ["10.11.240.0/20"]}  # next to a range
    assert run("check", "-", "--strict", stdin=manifest).returncode == 0
    assert yaml.safe_load(run("ranges", "--suggest", "/112").stdout)["spec"] == {"cidrs": ["fd00:96:0:1::/112"]}


def test_suggestions_keep_to_the_config(run):
    config = "allowed: [10.97.0.0/22]\nreserved: [{name: x, cidr: 10.97.0.0/24}]"
    found = parsed(run("ranges", "--suggest=/24", "--count=5", "--config=-", "-o", "json", stdin=config))
    assert [item["spec"]["cidrs"] for item in found["items"]] == [["10.97.1.0/24"], ["10.97.2.0/24"]]
    assert (
        "172.16.0.0/24"
        in run("ranges", "--suggest=/24", "--config=-", stdin="allowed: [11.0.0.0/8, 172.16.0.0/16]").stdout
    )
    done = run("ranges", "--suggest=/22", "--config=-", stdin=config)
    assert (done.returncode, done.stdout) == (2, "")
    assert "no free IPv4 /22 in the allowed networks" in done.stderr


def test_a_range_is_explained_with_who_would_be_hurt(run):
    found = parsed(run("explain", "shop", "-o", "json"))
    # 10.12.0.255 is the broadcast address of the /25 and of the /24.
    assert (found["deletable"], found["covers"]) == (False, ["10.12.0.0/23"])
    assert [(b["hostname"], b["readyEndpoints"], b["visibility"]) for b in found["blockers"]] == [
        ("web.shop.svc.cluster.local", 1, "shop and ops"),
        ("dead.shop.svc.cluster.local", 0, "all"),
    ]
    assert parsed(run("explain", "10.96.1.0/24", "-o", "json"))["deletable"]


@pytest.mark.parametrize("target", ["shop/web", "web.shop", "web.shop.svc.cluster.local.", "10.12.0.129", "10.97.3.4"])
def test_a_service_is_found_by_any_of_its_names(run, target):
    (backing,) = parsed(run("explain", target, "-o", "json"))["services"]
    assert (backing["service"], backing["readyEndpoints"]) == ("shop/web", 1)


@pytest.mark.parametrize(
    ("address", "standing"), [("10.13.0.1", "draining"), ("FD00:96::0:1", "free"), ("10.12.1.255", "outside")]
)
def test_an_address_is_explained(run, address, standing):
    assert parsed(run("explain", address, "-o", "json"))["addresses"][0]["standing"] == standing


def test_an_unknown_target_names_the_nearest(run):
    done = run("explain", "shop/wbe")
    assert done.returncode == 2
    assert 'did you mean "shop/web"' in done.stderr


def test_services_are_sorted_and_filtered(run):
    def names(*flags):
        return [entry["name"] for entry in parsed(run("services", "-o", "json", *flags))["services"]]

    assert names() == ["dead", "inside", "kubernetes", "slow", "web"]
    assert names("-n", "shop", "--visible-from", "default") == ["dead", "slow"]
    assert names("web.shop.svc.cluster.local", "--visible-from", "ops") == ["web"]
    assert run("services", "web.shop.svc.cluster.local", "--visible-from", "default").returncode == 2


def test_explain_offers_orphaning_after_every_safe_way(tmp_path):
    state = write_state(tmp_path / "s.json", guarded("kubernetes", "10.96.0.0/16"), *allocated("a/web", "10.96.0.9"))
    text = ipwarden("explain", "kubernetes", "--state", state).stdout
    order = ["No Service changes", "To renumber the cluster", "last resort", "allow-orphans"]
    assert sorted(order, key=text.index) == order
