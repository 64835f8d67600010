import json
import signal
from contextlib import contextmanager

from tests.harness.objects import endpoint, endpoint_slice, exported, namespace, pod, service
from tests.harness.process import Process
from tests.harness.proxy import Proxy
from tests.harness.warden import IPWARDEN, ipwarden

NETWORK = "topology.dubbo.io/network"


@contextmanager
def watching(cluster, *flags):
    """Gives a function that waits for the next line."""
    process = Process([IPWARDEN, "services", "--watch", *flags], cluster.folder / "watch.log", cluster.env).start()
    taken = []

    def following():
        (line, *_) = process.wait_for(lambda: process.log.read_text().split("\n")[len(taken) : -1])
        taken.append(line)
        return json.loads(line) if line.startswith("{") else line

    try:
        yield following
    finally:
        status = process.stop(signal.SIGTERM)
    assert (status, process.log.read_text().splitlines()) == (0, taken)


def test_watch_streams_a_line_for_each_needed_push(fresh, tmp_path):
    for name in ("shop", "dubbo-system"):
        fresh.create(namespace(name))
    fresh.create(service("shop/web"))
    fresh.create(endpoint_slice("shop/web-1", "web", "10.1.0.1"))
    config = tmp_path / "config.yaml"
    config.write_text("mesh: {domainSuffix: corp.example}")

    def rewrite(text):
        (tmp_path / "next").write_text(text)
        (tmp_path / "next").replace(config)

    with watching(fresh, "-n", "shop", "--config", config) as following:

        def push(expected):
            line = following()
            assert (line["push"], line["hostname"]) == (expected, "web.shop.svc.corp.example")
            return line["service"] and line["service"]["endpoints"]

        assert following() == {"event": "synced", "services": 1}
        # None of these is pushed: a hidden Service, another namespace, an unrelated annotation.
        fresh.create(exported("shop/hidden", "~"))
        fresh.create(endpoint_slice("shop/hidden-1", "hidden", "10.1.0.9"))
        fresh.create(service("default/elsewhere"))
        fresh.patch("Service", "shop/web", {"metadata": {"annotations": {"note": "x"}}})

        fresh.patch("EndpointSlice", "shop/web-1", {"endpoints": [endpoint("10.1.0.2", "shop/late")]})
        assert push("endpoints") == []
        fresh.create_pod(pod("shop/late", "10.1.0.2"))
        assert push("full")[0]["pod"]["identity"] == "spiffe://cluster.local/ns/shop/sa/default"
        fresh.patch("Pod", "shop/late", {"metadata": {"labels": {"version": "2"}}})
        assert push("endpoints")[0]["labels"]["version"] == "2"

        rewrite(
            "mesh: {domainSuffix: corp.example, meshNetworks: {networks: {a: {endpoints: [fromCidr: 10.1.0.0/16]}}}}"
        )
        assert push("endpoints")[0]["network"] == "a"
        rewrite("mesh: 1")
        assert "keeping the last good config" in following()
        fresh.patch("Namespace", "dubbo-system", {"metadata": {"labels": {NETWORK: "b"}}})
        assert push("endpoints")[0]["network"] == "b"
        fresh.patch("Pod", "shop/late", {"metadata": {"labels": {NETWORK: "c"}}})
        assert push("endpoints")[0]["network"] == "c"

        fresh.patch("Service", "shop/web", {"spec": {"ports": [{"port": 80, "targetPort": 9090}]}})
        assert push("full")
        fresh.delete("Service", "shop/web")
        assert push("full") is None


def test_a_snapshot_gives_the_same_registry_and_little_of_a_pod(cluster, corner, tmp_path):
    ns = corner.namespace
    cluster.create(exported(f"{ns}/web", "."))
    cluster.create_pod(pod(f"{ns}/p", "10.1.0.2", labels={"app": "web"}, annotations={"secret": "private-note"}))
    cluster.create(endpoint_slice(f"{ns}/web-1", "web", endpoint("10.1.0.2", f"{ns}/p")))
    saved = ipwarden("snapshot", "--endpoints", env=cluster.env).stdout
    assert "private-" not in saved
    plain = json.loads(ipwarden("snapshot", env=cluster.env).stdout)
    assert "EndpointSlice" not in {item["kind"] for item in plain["items"]}
    assert not any("labels" in item["metadata"] for item in plain["items"] if item["kind"] == "Pod")
    (tmp_path / "state.json").write_text(saved)

    live = ipwarden("services", "-n", ns, "-o", "json", env=cluster.env).stdout
    assert live == ipwarden("services", "-n", ns, "-o", "json", "--state", tmp_path / "state.json").stdout
    (found,) = json.loads(live)["services"]
    assert (found["exportTo"], found["endpoints"][0]["health"]) == (["."], "Healthy")


def test_accounts_balancer_addresses_locality_and_aliases_are_read_from_the_cluster(cluster, corner):
    ns, accounts = corner.namespace, {"alpha.istio.io/kubernetes-serviceaccounts": "reader"}
    spec = {"type": "LoadBalancer", "internalTrafficPolicy": "Local"}
    corner.range("a", "0.0/24")
    cluster.create(service(f"{ns}/web", corner.ip("0.9"), spec=spec, annotations=accounts))
    status = {"loadBalancer": {"ingress": [{"hostname": "lb.example"}]}}
    cluster.patch("Service", f"{ns}/web", {"status": status}, "/status")
    cluster.create(service(f"{ns}/db", spec={"type": "ExternalName", "externalName": "db.example"}))

    db, web = json.loads(ipwarden("services", "-n", ns, "-o", "json", env=cluster.env).stdout)["services"]
    assert web["serviceAccounts"] == [f"spiffe://cluster.local/ns/{ns}/sa/reader"]
    assert (web["externalAddresses"], web["nodeLocal"], db["externalName"]) == (["lb.example"], True, "db.example")


def test_rights_in_one_namespace_are_enough(cluster, corner):
    ns = corner.namespace
    cluster.create(service(f"{ns}/web"))
    cluster.kubectl("create", "serviceaccount", "dev", "-n", ns)
    cluster.kubectl("create", "role", "dev", "-n", ns, "--verb=list,watch", "--resource=services,pods,endpointslices")
    cluster.kubectl("create", "rolebinding", "dev", "-n", ns, "--role=dev", f"--serviceaccount={ns}:dev")
    token = cluster.kubectl("create", "token", "dev", "-n", ns).stdout.strip()
    flags = ["services", "--kubeconfig", cluster.write_kubeconfig(ns, cluster.port, token)]
    assert f"web.{ns}.svc.cluster.local" in ipwarden(*flags, "-n", ns).stdout
    refused = ipwarden(*flags)
    assert (refused.returncode, "forbidden" in refused.stderr) == (2, True)


def test_the_sync_timeout_bounds_the_wait(cluster):
    with Proxy(cluster.port) as proxy:
        proxy.refusing = True
        kubeconfig = cluster.write_kubeconfig("refused", proxy.port, cluster.token)
        done = ipwarden("services", "--watch", "--sync-timeout=1s", "--kubeconfig", kubeconfig)
    assert (done.returncode, done.stdout) == (2, "")
    assert "cannot sync" in done.stderr
