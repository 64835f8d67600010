"""`ipwarden move` on a real API server: what it keeps, and what stays where it is."""

import json
import os
import pty
import signal
import subprocess

from tests.harness.binaries import renderer
from tests.harness.moves import (
    NODE_PORT,
    add,
    bridges,
    but_for_addresses,
    intercepted,
    move,
    refuse,
    stored,
)
from tests.harness.objects import BRIDGE_FOR, DRAIN, endpoint_slice, manifest, pod, service, service_cidr
from tests.harness.process import until
from tests.harness.warden import ipwarden, write_manifests


def test_a_range_is_emptied_and_only_the_addresses_change(cluster, corner):
    old, new = corner.range("old", "0.0/24"), corner.range("new", "1.0/24")
    corner.range("six", "::/112")
    owner = cluster.create(manifest("v1", "ConfigMap", f"{corner.namespace}/owner"))["metadata"]
    references = [{"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["uid"]}]
    marks = {"labels": {"app.kubernetes.io/instance": "shop"}, "annotations": {"meta.helm.sh/release-name": "shop"}}
    add(corner, "marked", "0.1", finalizers=["example.com/keep"], ownerReferences=references, **marks)
    add(corner, "node-port", "0.2", spec=NODE_PORT)
    add(corner, "dual", "::3", "0.3")
    add(corner, "x" * 63, "0.4")
    add(corner, "by-hand", "0.5", spec={})
    subsets = [{"addresses": [{"ip": "192.0.2.5"}], "ports": [{"port": 8080}]}]
    endpoints = cluster.create(manifest("v1", "Endpoints", f"{corner.namespace}/by-hand", subsets=subsets))
    slice_ = cluster.create(endpoint_slice(f"{corner.namespace}/by-hand-1", "by-hand", "192.0.2.6"))
    before = stored(corner)

    status, plan = move(cluster, "--from", old, "--to", new)
    assert (status, stored(corner), plan["marked"]["managedBy"]) == (0, before, "Helm release shop")
    status, done = move(cluster, "--from", old, "--to", new, "--yes")
    after, made = stored(corner), bridges(cluster, corner.namespace)
    assert (status, {entry["outcome"] for entry in done.values()}, made.keys()) == (0, {"moved"}, before.keys())
    for name, was in before.items():
        assert but_for_addresses(after[name]) == but_for_addresses(was)
        assert after[name]["spec"]["clusterIPs"] == plan[name]["new"]
        assert after[name]["spec"]["clusterIPs"][-1].startswith(corner.ip("1."))
        meta, spec = made[name]["metadata"], made[name]["spec"]
        assert (spec["clusterIPs"], spec["type"]) == (was["spec"]["clusterIPs"][-1:], "ClusterIP")
        assert [spec.get(key) for key in ("selector", "sessionAffinity")] == [
            was["spec"].get(key) for key in ("selector", "sessionAffinity")
        ]
        assert (meta["labels"], meta.get("annotations")) == ({BRIDGE_FOR: name}, None)
    assert after["dual"]["spec"]["clusterIP"] == corner.ip("::3")
    assert cluster.get("Endpoints", f"{corner.namespace}/by-hand") == endpoints
    bridge = made["by-hand"]["metadata"]["name"]
    assert cluster.get("Endpoints", f"{corner.namespace}/{bridge}")["subsets"] == endpoints["subsets"]
    slices = {
        s["metadata"]["labels"]["kubernetes.io/service-name"]: s
        for s in cluster.list("EndpointSlice", corner.namespace)
    }
    assert (slices["by-hand"]["metadata"], slices[bridge]["endpoints"]) == (slice_["metadata"], slice_["endpoints"])

    cluster.delete("Service", f"{corner.namespace}/node-port")
    until(lambda: "node-port" not in bridges(cluster, corner.namespace), what="a bridge going with its Service")
    assert move(cluster, "--finish", "--from", old, "--yes")[0] == 0
    assert stored(corner).keys() == before.keys() - {"node-port"}
    cluster.delete("ServiceCIDR", old)


def test_what_stays_has_a_way_out_that_works(cluster, corner):
    old = corner.range("old", "0.0/24")
    add(corner, "balancer", "0.9", spec={"type": "LoadBalancer"})
    add(corner, "pinned", "0.20", pinned=True)
    cluster.create(service("kube-system/coredns", corner.ip("0.53"), spec={"ports": [{"port": 53}]}))
    cluster.create_pod(pod(f"{corner.namespace}/client", "192.0.2.77"))
    before = stored(corner)
    status, plan = move(cluster, "--from", old, "--yes")
    assert (status, stored(corner)) == (1, before)
    ways = {name: entry["notes"][0].splitlines()[-1] for name, entry in plan.items() if entry["outcome"] == "stays"}
    create_cover, annotate_cover = plan["balancer"]["notes"][0].splitlines()[-2:]
    assert corner.ip("0.8/30") in create_cover
    cluster.shell(f"{create_cover}\n{annotate_cover}")
    (advice,) = move(cluster, f"{corner.namespace}/balancer")[1]["balancer"]["notes"]
    assert ("add a second LoadBalancer" in advice, "ServiceCIDR" in advice) == (True, False)  # it has its cover
    assert "in its manifest" in cluster.shell(ways["pinned"] + " --yes").stdout
    assert "clusterDNS" in cluster.shell(ways["coredns"] + " --yes").stdout
    status, plan = move(cluster, "--finish", "--from", old, "--yes")
    (kept,) = (entry for entry in plan.values() if entry["outcome"] == "stays")
    assert (status, len(plan), "started before the move" in kept["notes"][0]) == (1, 2, True)
    cluster.shell(kept["notes"][0].splitlines()[-1] + " --yes")
    cluster.delete("ServiceCIDR", old)
    cluster.delete("Service", "kube-system/coredns")
    cluster.delete("Pod", f"{corner.namespace}/client")


def test_finishing_for_a_range_that_has_gone_fails_only_while_bridges_are_left(fresh):
    fresh.create(service_cidr("new", "10.5.0.0/24"))
    fresh.create(service("default/web", "10.96.0.9"))
    assert move(fresh, "default/web", "--to=new", "--yes")[0] == 0
    assert "lists the bridges that are left" in fresh.shell("ipwarden move --finish --from=gone --yes", 2).stderr
    assert move(fresh, "--finish", "--yes")[0] == 0
    assert move(fresh, "--finish", "--from=gone", "--yes") == (0, {})


def test_room_rights_and_policy_are_checked_before_any_write(cluster, corner):
    old, tiny = corner.range("old", "0.0/24"), corner.range("tiny", "1.0/30")
    for number in (1, 2, 3):
        add(corner, f"s{number}", f"0.{number}")
    before = stored(corner)
    done = ipwarden("move", "--from", old, "--to", tiny, "--yes", env=cluster.env)
    assert (done.returncode, "no room for 1 IPv4 address" in done.stdout) == (1, True)

    here, account = ("-n", corner.namespace), f"--serviceaccount={corner.namespace}:me"
    cluster.kubectl(*here, "create", "serviceaccount", "me")
    cluster.kubectl(
        "create", "clusterrole", old, "--verb=get,list", "--resource=services,servicecidrs,ipaddresses,endpointslices"
    )
    cluster.kubectl("create", "clusterrolebinding", old, f"--clusterrole={old}", account)
    cluster.kubectl(*here, "create", "role", "me", "--verb=patch,create", "--resource=services")
    cluster.kubectl(*here, "create", "rolebinding", "me", "--role=me", account)
    token = cluster.kubectl(*here, "create", "token", "me").stdout.strip()
    env = cluster.env | {"KUBECONFIG": str(cluster.write_kubeconfig(old, cluster.port, token))}
    until(
        lambda: (
            cluster.kubectl(*here, "auth", "can-i", "patch", "services", "--token", token, check=False).stdout
            == "yes\n"
        )
    )
    status, plan = move(cluster, "--from", old, "--yes", env=env)
    assert (status, "the right to delete Services" in plan["s1"]["notes"][0]) == (1, True)

    alias = {"spec": {"type": "ExternalName", "externalName": "a.example"}}
    refuse(
        cluster,
        corner,
        "object.spec.type == 'ExternalName'",
        lambda: cluster.try_patch("Service", f"{corner.namespace}/s1", alias, "?dryRun=All"),
    )
    status, plan = move(cluster, "--from", old, "--yes")
    assert (status, "not here" in plan["s3"]["notes"][0], stored(corner)) == (1, True, before)


def test_a_terminating_range_has_no_bridges_and_a_terminal_is_asked(cluster, corner):
    old = corner.range("old", "0.0/24", annotations=DRAIN)
    add(corner, "late", "0.9")
    cluster.delete("ServiceCIDR", old)
    status, plan = move(cluster, "--from", old, "--yes")
    way_out = plan["late"]["notes"][0].splitlines()[-1]
    assert (status, way_out) == (1, f"ipwarden move {corner.namespace}/late --from={old} --no-bridge")
    for answer in (b"\n", b"y\n"):
        assert stored(corner)["late"]["spec"]["clusterIP"] == corner.ip("0.9")
        ours, theirs = pty.openpty()
        os.write(ours, answer)
        subprocess.run(
            way_out.split(), env=cluster.env, stdin=theirs, stderr=theirs, stdout=subprocess.DEVNULL, check=True
        )
        assert b"Go ahead?" in os.read(ours, 4096)
        os.close(ours), os.close(theirs)
    assert stored(corner).keys() == {"late"}
    cluster.wait_gone("ServiceCIDR", old)


def test_quotas_and_a_webhook_on_services_keep_a_service_in_place(cluster, corner):
    old, name = corner.range("old", "0.0/24"), corner.name("x")
    add(corner, "node-port", "0.1", spec=NODE_PORT)
    add(corner, "policy", "0.2", labels={"judged": corner.namespace})
    hook = {
        "name": "policy.example.com",
        "clientConfig": {"service": {"namespace": corner.namespace, "name": "policy"}},
        "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]}],
        "objectSelector": {"matchLabels": {"judged": corner.namespace}},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }
    cluster.create(manifest("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", name, webhooks=[hook]))
    cluster.kubectl("-n", corner.namespace, "create", "quota", "q", "--hard=services=3,services.nodeports=0")

    def count(node_ports):  # as the quota controller would
        status = {
            "hard": {"services": "3", "services.nodeports": "0"},
            "used": {"services": "2", "services.nodeports": node_ports},
        }
        cluster.kubectl(
            "-n", corner.namespace, "patch", "quota", "q", "--subresource=status", "-p", json.dumps({"status": status})
        )

    count("0")
    before = stored(corner)
    assert "no room for 2 bridges" in move(cluster, "--from", old, "--yes")[1]["node-port"]["notes"][0]
    count("1")
    status, plan = move(cluster, "--from", old, "--no-bridge", "--yes")
    assert ("node ports" in plan["node-port"]["notes"][0], "failurePolicy" in plan["policy"]["notes"][0]) == (
        True,
        True,
    )
    assert (status, stored(corner)) == (1, before)

    selector = {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": ["other"]}]}
    cluster.patch("ValidatingWebhookConfiguration", name, {"webhooks": [hook | {"namespaceSelector": selector}]})
    assert move(cluster, "-n", corner.namespace, "policy", "--no-bridge")[1]["policy"]["outcome"] == "planned"
    cluster.delete("ValidatingWebhookConfiguration", name)


def test_a_move_that_had_only_begun_is_undone_once_its_range_drains(cluster, corner):
    old, new = corner.range("old", "0.0/24", annotations=DRAIN), corner.range("new", "1.0/24")
    was, args = add(corner, "web", "0.9"), ["--from", old, "--to", new]
    intercepted(cluster, args, lambda number, process: number == 2 and not process.kill())
    cluster.delete("ServiceCIDR", old)
    status, plan = move(cluster, *args, "--yes")
    assert (status, plan["web"]["notes"][0].endswith("--no-bridge"), stored(corner).keys()) == (1, True, {"web"})
    assert (stored(corner)["web"]["spec"], but_for_addresses(stored(corner)["web"])) == (
        was["spec"],
        but_for_addresses(was),
    )
    for wrong in (["--finish", "--from", ""], [f"{corner.namespace}/web", "--to", "fd00:96::9"], ["web"]):
        assert ipwarden("move", *wrong, env=cluster.env).returncode == 2


def test_helm_upgrades_afterwards_and_ctrl_c_leaves_none_half_moved(fresh, tmp_path):
    def helm(verb, port):
        spec = NODE_PORT | {"ports": [{"port": 80, "targetPort": port}]}
        write_manifests(tmp_path / "chart/templates/all.yaml", *(service(f"s{n}", spec=spec) for n in range(12)))
        subprocess.run([renderer("helm"), verb, "shop", tmp_path / "chart"], env=fresh.env, check=True)

    def ours():
        return {s["metadata"]["name"]: s for s in fresh.list("Service") if s["spec"]["type"] != "ClusterIP"}

    fresh.start_endpoint_controllers()
    write_manifests(tmp_path / "chart/Chart.yaml", {"apiVersion": "v2", "name": "shop", "version": "1.0.0"})
    fresh.create(manifest("v1", "Node", "node"))
    web = pod("default/web", "192.0.2.1", labels={"app": "web"})
    fresh.create_pod(web | {"spec": web["spec"] | {"nodeName": "node"}})
    helm("install", 8080)
    until(lambda: sum(bool(slice_["endpoints"]) for slice_ in fresh.list("EndpointSlice")) == 12)
    fresh.create(service_cidr("new", "10.5.0.0/24"))
    before = ours()

    def interrupt_the_first_swap(_, process):
        if not interrupted and len(ours()) > sum(
            stored_service["spec"]["type"] == "NodePort" for stored_service in ours().values()
        ):
            interrupted.append(process.send_signal(signal.SIGINT))

    interrupted = []
    status, output, _ = intercepted(fresh, ["--from=kubernetes"], interrupt_the_first_swap)
    moved = {name for name, stored_service in ours().items() if stored_service["spec"]["clusterIP"].startswith("10.5.")}
    assert (status, 0 < len(moved) < 12, bridges(fresh, "default").keys()) == (130, True, moved), output
    assert list(map(but_for_addresses, ours().values())) == list(map(but_for_addresses, before.values()))
    assert len(fresh.list("Service")) == 1 + 12 + len(moved)  # no standby is left

    status, plan = move(fresh, "--from=kubernetes", "--yes")
    assert (status, [name for name, entry in plan.items() if entry["outcome"] != "moved"]) == (1, ["kubernetes"])
    addresses = {name: stored_service["spec"]["clusterIP"] for name, stored_service in ours().items()}
    helm("upgrade", 9090)
    for name, stored_service in ours().items():
        (port,) = stored_service["spec"]["ports"]
        assert (port["targetPort"], port["nodePort"]) == (9090, before[name]["spec"]["ports"][0]["nodePort"])
        assert stored_service["spec"]["clusterIP"] == addresses[name]
