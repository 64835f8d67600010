"""Only the API server is told the names of objects, and no tool that applies the install notices how."""

import json
from contextlib import ExitStack

import pytest
import yaml

from tests.cluster.test_install import MANIFESTS, NAMESPACE, doctor, documented, helm
from tests.harness import pools as p
from tests.harness.client import Client
from tests.harness.controlplane import ControlPlane, write_certificate
from tests.harness.objects import DRY_RUN, FINALIZER, external_node, namespace, node, review, service, service_cidr
from tests.harness.process import until
from tests.harness.proxy import Proxy
from tests.harness.warden import ROOT, Warden
from tests.install.test_chart import rendered
from webhook.admission.judge import WITHHELD

pytestmark = pytest.mark.xdist_group("callers")
RELEASED = ROOT / "tests/released/3e4b191"
RELEASED_CHART = RELEASED / "ipwarden-0.1.0.tgz"
REGISTRATION = ("ValidatingWebhookConfiguration", "ipwarden")
AS_THE_POD = f"--as=system:serviceaccount:{NAMESPACE}:ipwarden"
WARN_OF_PODS = {"rules": {"range-overlaps-pods": "warn"}}
HIDDEN = "hush"  # in the name of every object that a caller did not send itself


@pytest.fixture(scope="module")
def populated(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("callers")) as cluster:
        cluster.install_crds("externalnodes", "ipaddresspools")
        for obj in (
            namespace(NAMESPACE),
            namespace("hush"),
            namespace("metallb-system"),
            service_cidr("used", "10.1.0.0/24"),
            service_cidr("hush-range", "10.3.0.0/24"),
            service("hush/hush-web", "10.1.0.9"),
            node("hush-node", "10.244.0.0/24"),
            p.metallb_pool("172.20.0.0/24", name="hush-pool"),
            p.balancer("hush/hush-edge", {p.METALLB_PIN: "172.21.0.5"}, clusterIP="10.96.0.20"),
            external_node("default/hush-vm", "192.168.7.7"),
        ):
            cluster.create(obj)
        yield cluster


@pytest.fixture
def cluster(populated):
    """Each test installs ipwarden in its own way."""
    yield populated
    kinds = "validatingwebhookconfigurations,mutatingwebhookconfigurations,clusterroles,clusterrolebindings"
    kinds += ",validatingadmissionpolicies,validatingadmissionpolicybindings"
    kinds += ",services,deployments,configmaps,serviceaccounts,roles,rolebindings,poddisruptionbudgets"
    populated.kubectl("delete", kinds, "-n", NAMESPACE, "-lapp.kubernetes.io/name=ipwarden", "--wait=false")


def hooks(cluster):
    return {hook["name"]: hook for hook in cluster.get(*REGISTRATION)["webhooks"]}


def private_names(cluster):
    return sorted(name.removeprefix("private.") for name in hooks(cluster) if name.startswith("private."))


def denial(cluster):
    return cluster.try_delete("ServiceCIDR", "used", DRY_RUN).message


def route_service_to_loopback(cluster):
    """With no kubelet, the Service is a name for a port on this machine."""
    unset = dict.fromkeys(["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"])
    alias = {"type": "ExternalName", "externalName": "127.0.0.1", **unset}
    cluster.patch("Service", f"{NAMESPACE}/ipwarden", {"spec": alias})


def pod(cluster, *flags):
    """A replica with the rights of the install's service account."""
    token = cluster.kubectl("create", "token", "ipwarden", "-n", NAMESPACE).stdout.strip()
    return Warden(cluster, *flags, config=WARN_OF_PODS, kubeconfig=cluster.write_kubeconfig("pod", cluster.port, token))


def test_a_direct_caller_gets_the_same_verdict_and_no_name(cluster):
    with Warden(cluster, config={"guard": ["metallb"], **WARN_OF_PODS}).install() as warden:
        for kind, key, new in [
            ("ServiceCIDR", "used", None),
            ("IPAddress", "10.1.0.9", None),
            (None, None, service_cidr("new", "10.244.0.0/16")),
            (None, None, service_cidr("new", "172.20.0.0/16")),
            (None, None, service_cidr("new", "172.21.0.0/16")),
            (None, None, external_node("default/new", "192.168.7.7")),
            (None, None, external_node("default/new", "10.3.0.7")),
            (None, None, p.metallb_pool("10.3.0.0/25", name="new")),
        ]:
            told = cluster.try_create(new, DRY_RUN) if new else cluster.try_delete(kind, key, DRY_RUN)
            in_full = "\n".join([told.message, *told.warnings])
            assert (HIDDEN in in_full, WITHHELD in in_full) == (True, False), in_full

            sent = review("CREATE", new) if new else review("DELETE", old=cluster.get(kind, key), dry_run=True)
            response = warden.webhook.request("POST", "/validate", sent).body["response"]
            assert response["allowed"] == told.ok
            assert HIDDEN not in json.dumps(response)
            lines = [*response.get("status", {}).get("message", "").splitlines(), *response.get("warnings", ())]
            assert lines
            assert all(line.partition(" ")[0] in in_full for line in lines)

        assert warden.webhook.request("POST", f"/validate/{'0' * 32}", sent).status == 404
        assert HIDDEN in warden.health.request("GET", "/metrics").body  # on loopback


def test_metrics_that_other_pods_can_read_have_addresses_for_names(cluster):
    def scraped(*flags):
        warden = Warden(cluster, *flags).install()
        # To `serve` this is an address like any pod's, and the test still stays on loopback.
        warden.argv.append(f"--health-listen=127.0.0.2:{warden.health_port}")
        warden.health = Client(warden.health_port, host="127.0.0.2")
        with warden:
            until(lambda: warden.metric("pool_free_addresses"))
            return warden.health.request("GET", "/metrics").body

    text = scraped()
    assert HIDDEN not in text
    assert 'range="10.1.0.0/24"' in text
    assert 'pool="172.20.0.0/24"' in text
    assert 'pool="IPAddressPool/metallb-system/hush-pool"' in scraped("--metric-names")


@pytest.mark.parametrize("side", ["--server-side=false", "--server-side=true"])
def test_the_released_manifests_show_no_drift_and_are_applied_without_conflict(cluster, side):
    """Argo CD compares as client-side `kubectl diff` does, or as server-side does, which is also Flux's way."""
    install = (side, "-f", RELEASED / "install.yaml")
    cluster.kubectl("apply", *install)
    with pod(cluster):
        before = hooks(cluster)
        assert len(private_names(cluster)) == 4
        assert cluster.kubectl("diff", *install).stdout == ""
        cluster.kubectl("apply", *install)
        assert hooks(cluster) == before

        # A tool that replaces the object drops the private hooks, and they come back with another token.
        registration = cluster.get(*REGISTRATION)
        cluster.kubectl("replace", "-f-", stdin=registration | {"webhooks": registration["webhooks"][:4]})
        until(lambda: hooks(cluster).keys() == before.keys())
        assert hooks(cluster) != before

    cluster.shell(documented("Remove the private hooks"))
    assert hooks(cluster) == {name: hook for name, hook in before.items() if not name.startswith("private.")}


def test_two_replicas_give_full_messages_through_a_helm_upgrade_and_a_rollback(cluster):
    with ExitStack() as stack:
        balancer = stack.enter_context(Proxy())
        helm(cluster, "install", "ipwarden", RELEASED_CHART, f"--set=port={balancer.port}")
        stack.callback(helm, cluster, "uninstall", "ipwarden")
        route_service_to_loopback(cluster)
        replicas = [pod(cluster), pod(cluster)]
        for replica in replicas:
            stack.push(replica.start())
        balancer.backends = [replica.wait_ready().port for replica in replicas]
        first = hooks(cluster)

        # The balancer takes turns, so after a cut the two calls for one request go to different replicas.
        balancer.cut()
        assert "hush/hush-web" in denial(cluster)
        assert sum(replica.metric("verdicts_total", rule="orphaned-addresses") for replica in replicas) == 1
        timed = [replica.metric("admission_duration_seconds_count") for replica in replicas]
        assert timed == [1, 1]
        (warning,) = [
            line for line in cluster.try_create(service_cidr("new", "10.244.0.0/16"), DRY_RUN).warnings if "[" in line
        ]
        assert "hush-node" in warning

        helm(cluster, "upgrade", "ipwarden", MANIFESTS / "chart", "--reuse-values", "--set=config.guard={metallb}")
        until(lambda: "ipaddresspools.metallb.io.ipwarden.internal" in private_names(cluster))
        assert first.items() <= hooks(cluster).items()
        helm(cluster, "rollback", "ipwarden")
        until(lambda: hooks(cluster) == first)
        until(lambda: "hush/hush-web" in denial(cluster))
        until(lambda: "messages" not in doctor(cluster))

        # Private hooks that nobody answers, as with a replica of an earlier release, cost only the names.
        elsewhere = [
            hook
            | {"clientConfig": hook["clientConfig"] | {"service": hook["clientConfig"]["service"] | {"path": "/x"}}}
            for name, hook in first.items()
            if name.startswith("private.")
        ]
        cluster.kubectl("delete", "clusterrolebinding", "ipwarden-certificates")
        until(
            lambda: (
                cluster.kubectl("auth", "can-i", "patch", "/".join(REGISTRATION), AS_THE_POD, check=False).returncode
            )
        )
        cluster.kubectl("patch", *REGISTRATION, "-p", json.dumps({"webhooks": elsewhere}))
        assert "[orphaned-addresses]" in until(lambda: WITHHELD in (message := denial(cluster)) and message)
        # The chart's Service may have got its address from any older range, so only a new one is sure to be empty.
        cluster.create(service_cidr("vacant", "10.4.0.0/24", finalizers=[FINALIZER]))
        assert cluster.try_delete("ServiceCIDR", "vacant", DRY_RUN).ok


def apply_with_outside_certificates(cluster, install, folder):
    """Applies all but cert-manager's own objects, and fills in caBundle as its injector would."""
    objects = [obj for obj in install.values() if not obj["apiVersion"].startswith("cert-manager.io")]
    cluster.kubectl("apply", "--server-side", "-f-", stdin=yaml.dump_all(objects))
    bundle = cluster.kubectl("create", "secret", "generic", "x", f"--from-file={folder}", "--dry-run=client", "-ojson")
    authority = json.loads(bundle.stdout)["data"]["ca.crt"]
    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
        names = [hook["name"] for hook in cluster.get(kind, "ipwarden")["webhooks"]]
        patch = {"webhooks": [{"name": name, "clientConfig": {"caBundle": authority}} for name in names]}
        cluster.kubectl("patch", kind, "ipwarden", "-p", json.dumps(patch))


def test_with_cert_manager_serve_may_write_its_private_hooks_and_nothing_else(cluster, tmp_path):
    folder = tmp_path / "tls"
    write_certificate(folder, [f"ipwarden.{NAMESPACE}.svc"])
    with Proxy() as balancer:
        values = {"certManager": {"enabled": True}, "port": balancer.port}
        apply_with_outside_certificates(cluster, rendered(values, chart=RELEASED_CHART), folder)
        route_service_to_loopback(cluster)
        with pod(cluster, f"--cert-dir={folder}") as warden:
            # That release lets `serve` write to no registration, so nothing can show who calls.
            balancer.backends = [warden.port]
            until(lambda: WITHHELD in denial(cluster))
            assert "helm upgrade" in doctor(cluster)["messages"]["fix"]
            assert len(warden.logged("cannot write the private hooks")) == 1

            apply_with_outside_certificates(cluster, rendered(values), folder)
            warden.restart()
            until(lambda: "hush/hush-web" in denial(cluster))

    def refusal(path, value):
        patch = json.dumps([{"op": "add", "path": path, "value": value}])
        options = ("--type=json", "--dry-run=server", AS_THE_POD)
        return cluster.kubectl("patch", *REGISTRATION, "-p", patch, *options, check=False).stderr

    until(lambda: "only its private hooks" in refusal("/webhooks/0/failurePolicy", "Ignore"))
    assert "only its private hooks" in refusal("/metadata/annotations/a", "b")
    for path, value in {
        "rules/0/resources": ["secrets"],
        "matchConditions": [],
        "failurePolicy": "Fail",
        "clientConfig": {"url": "https://127.0.0.1/"},
        "clientConfig/service/name": "other",
        "name": "private.other.ipwarden.internal",
    }.items():
        assert "a private hook must" in refusal(f"/webhooks/4/{path}", value), path
    assert refusal("/webhooks/4/clientConfig/service/path", "/validate/other") == ""
