"""`ipwarden move` when the cluster changes under it, and the advice that it and `audit` then give."""

import pytest

from tests.harness.controlplane import ControlPlane
from tests.harness.moves import ALIASED, PUT_BACK, RECORD, SELECTING, add, bridges, intercepted, move, stored
from tests.harness.objects import BRIDGE_FOR, DRY_RUN, manifest, service, service_cidr
from tests.harness.process import until
from tests.harness.warden import ipwarden, reported

SHIELDED, BRIDGE_FREED = 4, 5  # the numbers of two more writes


@pytest.fixture
def web(corner):
    """The arguments that move a Service from 0.9 to 1.254."""
    corner.range("old", "0.0/24")
    add(corner, "web", "0.9")
    return [f"{corner.namespace}/web", "--to", corner.range("new", "1.0/24")]


def kill(cluster, args, after):
    intercepted(cluster, args, lambda number, process: number == after and not process.kill())


def unfinished(corner):
    found = reported("audit", env=corner.cluster.env).of("move-unfinished")
    (finding,) = (each for each in found if each["object"]["namespace"] == corner.namespace)
    return finding


def standby(services):
    return next((each["spec"] for name, each in services.items() if "standby" in name), {})


def test_a_fault_on_the_bridge_alone_does_not_leave_the_service_without_an_address(cluster, corner, web):
    hook = {
        "name": "absent.example.com",
        "clientConfig": {"service": {"namespace": corner.namespace, "name": "absent"}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["services"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": corner.namespace}},
        "objectSelector": {"matchLabels": {BRIDGE_FOR: "web"}},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }
    kind, name = "ValidatingWebhookConfiguration", corner.name("absent")

    def fail(number, _):
        if number == ALIASED:
            cluster.create(manifest("admissionregistration.k8s.io/v1", kind, name, webhooks=[hook]))
            bridge = f"{corner.namespace}/{bridges(cluster, corner.namespace)['web']['metadata']['name']}"
            until(lambda: not cluster.try_patch("Service", bridge, {"metadata": {"labels": {"a": "b"}}}, DRY_RUN).ok)

    status, output, _ = intercepted(cluster, web, fail)
    cluster.delete(kind, name)
    assert (status, "It has no bridge" in output, "absent.example.com" in output) == (1, True, True), output
    assert {name: each["spec"].get("clusterIP") for name, each in stored(corner).items()} == {"web": corner.ip("1.254")}


@pytest.mark.parametrize(
    "change",
    [{"metadata": {"annotations": {"service.cilium.io/global": "true"}}}, {"spec": {"type": "LoadBalancer"}}],
)
def test_a_begun_move_that_fails_a_check_is_undone(cluster, corner, web, change):
    kill(cluster, web, SHIELDED)
    cluster.patch("Service", web[0], change)
    assert "It is undone" in move(cluster, "-n", corner.namespace)[1]["web"]["notes"][0]
    status, plan = move(cluster, "-n", corner.namespace, "--yes")
    (left,) = stored(corner).values()
    assert (status, plan["web"]["outcome"], left["spec"]["clusterIP"]) == (1, "stays", corner.ip("0.9"))
    assert RECORD not in left["metadata"].get("annotations", {})


def test_the_advice_for_a_half_moved_service_can_be_followed_twice(cluster, corner, web):
    kill(cluster, web, ALIASED)
    advice = unfinished(corner)["message"].splitlines()[-1]
    cluster.shell(advice)
    after = stored(corner)
    cluster.shell(advice)
    assert (after["web"]["spec"]["clusterIP"], stored(corner)) == (corner.ip("1.254"), after)


def test_no_external_ips_outlasts_a_kill_and_printed_commands_keep_the_flags(cluster, corner, web):
    kill(cluster, [*web, "--no-external-ips"], 2)
    seen = []
    assert intercepted(cluster, ["-n", corner.namespace], lambda *_: seen.append(standby(stored(corner))))[0] == 0
    assert (any(seen), any("externalIPs" in spec for spec in seen)) == (True, False)

    add(corner, "pinned", "0.20", pinned=True)
    flags = ["--no-external-ips", "--context=test"]
    (note,) = move(cluster, "--from", corner.name("old"), *flags)[1]["pinned"]["notes"]
    assert note.split()[-2:] == flags
    assert "without external IPs" in cluster.shell(note.splitlines()[-1]).stdout


@pytest.mark.parametrize(("after", "killed"), [(SHIELDED, False), (PUT_BACK, False), (3, True)])
def test_helpers_follow_a_selector_that_is_edited_meanwhile(cluster, corner, web, after, killed):
    aliases = []

    def edit(number, process):
        if (now := stored(corner))["web"]["spec"]["type"] == "ExternalName":
            aliases.append(standby(now)["selector"])
        if number == after and "app" in now["web"]["spec"]["selector"]:
            cluster.patch("Service", web[0], {"spec": {"selector": {"app": None, "rev": "2"}}})
            if killed:
                process.kill()

    status = intercepted(cluster, web, edit)[0]
    if killed:
        status = intercepted(cluster, ["-n", corner.namespace], edit)[0]
    assert (status, bridges(cluster, corner.namespace)["web"]["spec"]["selector"]) == (0, {"rev": "2"})
    assert aliases[0] == ({"rev": "2"} if after < ALIASED else SELECTING["selector"])


def test_the_plan_shows_the_address_that_a_service_gains_by_preferring_dual_stack(tmp_path):
    with ControlPlane(tmp_path, "10.96.0.0/16") as cluster:
        cluster.create(service_cidr("new", "10.5.0.0/24"))
        cluster.create(service("default/web", "10.96.0.9", spec=SELECTING | {"ipFamilyPolicy": "PreferDualStack"}))
        cluster.start_apiserver("10.96.0.0/16,fd00:96::/112")
        until(lambda: len(cluster.get("ServiceCIDR", "kubernetes")["spec"]["cidrs"]) == 2)
        planned = move(cluster, "default/web", "--to=new")[1]["web"]["new"]
        status, done = move(cluster, "default/web", "--to=new", "--yes")
        spec = cluster.get("Service", "default/web")["spec"]
        assert (status, spec["clusterIPs"], spec["ipFamilyPolicy"]) == (0, planned, "PreferDualStack"), done


def test_audit_denies_a_standby_on_an_address_that_another_service_got(cluster, corner, web):
    kill(cluster, web, BRIDGE_FREED)
    found = unfinished(corner)
    assert (found["level"], f"{corner.ip('1.254')}, which is free" in found["message"]) == ("warn", True)
    until(lambda: cluster.try_create(service(f"{corner.namespace}/other", corner.ip("1.254"))).ok)
    found = unfinished(corner)
    assert (found["level"], f"{corner.namespace}/other" in found["message"]) == ("deny", True)
    cluster.shell(found["message"].splitlines()[-1], 1)
    assert stored(corner).keys() == {"web", "other"}


def test_the_plan_says_what_has_no_standby_and_when_services_take_turns(cluster, corner):
    old, tiny = corner.range("old", "0.0/24"), corner.range("tiny", "1.0/29")
    for number in (1, 2, 3):
        add(corner, f"s{number}", f"0.{number}")
    add(corner, "public", "0.4", spec=SELECTING | {"externalIPs": ["192.0.2.207"]})
    plan = ipwarden("move", "--from", old, "--to", tiny, env=cluster.env).stdout
    cluster.delete("Service", f"{corner.namespace}/public")
    assert f"{corner.namespace}/public: no standby for spec.externalIPs" in plan
    assert "4 Services move 1 at a time" in plan


def test_an_applied_empty_cluster_ip_is_stored_like_a_pin_and_its_manifest_can_stay(cluster, corner):
    new = corner.range("new", "1.0/24")
    corner.range("old", "0.0/24")
    applied = {
        name: service(f"{corner.namespace}/{name}", spec=SELECTING | {"clusterIP": ip})
        for name, ip in {"pinned": corner.ip("0.9"), "empty": ""}.items()
    }
    for each in applied.values():
        cluster.kubectl("apply", "--server-side", "-f-", stdin=each)
    one, other = ([owner | {"time": ""} for owner in s["metadata"]["managedFields"]] for s in stored(corner).values())
    assert one == other
    target = corner.name("old") if stored(corner)["empty"]["spec"]["clusterIP"].startswith(corner.ip("1.")) else new
    assert move(cluster, f"{corner.namespace}/empty", "--to", target, "--no-bridge", "--yes")[0] == 0
    cluster.kubectl("apply", "--server-side", "-f-", stdin=applied["empty"])


def test_a_namespace_that_is_missing_or_has_no_services_is_named(cluster, corner):
    missing = cluster.shell("ipwarden move -n nosuch --from kubernetes", 2).stderr
    assert ("there is no namespace" in missing, "nosuch" in missing) == (True, True)
    assert "has no Services" in cluster.shell(f"ipwarden move -n {corner.namespace} --from kubernetes").stdout
