"""The shipped manifests and the built wheel, run as the Deployment would run them."""

import json
import shutil
import signal
import subprocess
import sys
import sysconfig

import pytest

from tests.harness.binaries import renderer
from tests.harness.client import Client
from tests.harness.objects import DRAIN, DRY_RUN, FINALIZER, external_node, manifest, service, service_cidr
from tests.harness.process import Process, free_port, until
from tests.harness.warden import ROOT, Warden, ipwarden, reported, write_manifests
from tests.install.test_chart import RELEASED

NAMESPACE = "ipwarden-system"
MANIFESTS = ROOT / "manifests"


@pytest.fixture
def installed_wheel(tmp_path):
    """An `ipwarden` that has the pinned dependencies and no way to the checkout."""
    source, venv = tmp_path / "source", tmp_path / "venv"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "*.egg-info", "__pycache__", "build"))
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, source], check=True)
    shutil.rmtree(source)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    subprocess.run(
        [*pip, "--python", venv / "bin/python", "install", "--no-deps", "--no-compile", *tmp_path.glob("*.whl")],
        check=True,
    )
    # A path in a .pth file is not searched for further .pth files, so the editable install stays out.
    (next(venv.glob("lib/*/site-packages")) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return venv / "bin/ipwarden"


def doctor(cluster):
    done = ipwarden("doctor", "-o", "json", env=cluster.env)
    problems = {c["check"]: c for c in json.loads(done.stdout)["checks"] if c["status"] != "ok"}
    assert done.returncode == any(check["status"] == "fail" for check in problems.values())
    return problems


def test_the_install_runs_on_its_own_rights_through_its_service(fresh, installed_wheel, tmp_path):
    fresh.install_crds("externalnodes")
    assert fresh.kubectl("apply", "-k", MANIFESTS).stderr == ""  # Pod Security would warn here
    account = tmp_path / "account"
    account.mkdir()
    shutil.copy(fresh.folder / "pki/ca.crt", account)

    def issue_token():
        (account / "next").write_text(fresh.kubectl("-n", NAMESPACE, "create", "token", "ipwarden").stdout)
        (account / "next").replace(account / "token")

    issue_token()
    (tmp_path / "config.yaml").write_text(fresh.get("ConfigMap", f"{NAMESPACE}/ipwarden")["data"]["config.yaml"])
    # With no kubelet, the pod's address is a loopback address of its own, and the Service is a name for it.
    health_port = free_port()
    host = f"127.1.{health_port >> 8}.{health_port & 255}" if sys.platform == "linux" else "127.0.0.1"
    (container,) = fresh.get("Deployment", f"{NAMESPACE}/ipwarden")["spec"]["template"]["spec"]["containers"]
    args = [a.replace("=:", f"={host}:").replace("/etc/ipwarden", str(tmp_path)) for a in container["args"]]
    args = [arg.replace("$(POD_NAMESPACE)", NAMESPACE) for arg in args]
    alias = {"type": "ExternalName", "externalName": host, "clusterIP": None, "clusterIPs": None}
    fresh.patch("Service", f"{NAMESPACE}/ipwarden", {"spec": {**alias, "ipFamilies": None, "ipFamilyPolicy": None}})
    env = {
        "HOME": str(tmp_path),
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": str(fresh.port),
        "IPWARDEN_SERVICE_ACCOUNT_DIR": str(account),
    }
    pod, probe = Process([installed_wheel, *args], tmp_path / "pod.log", env).start(), Client(8080, host=host)
    try:
        pod.wait_for(lambda: probe.request("GET", container["readinessProbe"]["httpGet"]["path"]).ok)
        assert probe.request("GET", container["livenessProbe"]["httpGet"]["path"]).ok
        until(lambda: doctor(fresh) == {})

        # A new account of the same name voids the old token.
        old = Client(fresh.port, fresh.client._tls, (account / "token").read_text().strip())
        fresh.kubectl("-n", NAMESPACE, "delete", "serviceaccount", "ipwarden")
        fresh.kubectl("-n", NAMESPACE, "create", "serviceaccount", "ipwarden")
        issue_token()
        until(lambda: old.request("GET", fresh.path("ServiceCIDR")).status == 401)
        old.close()

        assert fresh.create(service_cidr("old", "10.1.0.0/24", annotations=DRAIN))["metadata"]["finalizers"] == [
            FINALIZER
        ]
        fresh.create(service("default/web", "10.1.0.9"))
        assert "[address-in-use]" in fresh.try_delete("IPAddress", "10.1.0.9").message
        assert "no-address" in fresh.try_create(external_node("default/vm")).message
        fresh.delete("ServiceCIDR", "old")
        until(lambda: fresh.events("old").get("DeletionBlocked"))
        fresh.delete("Service", "default/web")
        fresh.wait_gone("ServiceCIDR", "old")
    finally:
        probe.close()
        status = pod.stop(signal.SIGTERM)
    assert status == 0
    assert "forbidden" not in pod.log.read_text()

    as_pod = ("auth", "can-i", f"--as=system:serviceaccount:{NAMESPACE}:ipwarden", "-n", NAMESPACE)
    for request in ("get secret/other", "list secrets", "create secrets", "delete servicecidrs", "list pods"):
        assert fresh.kubectl(*as_pod, *request.split(), check=False).stdout.startswith("no"), request


@pytest.mark.parametrize("side", ["--server-side=false", "--server-side=true"])
def test_applying_again_changes_nothing(fresh, side):
    fresh.kubectl("apply", side, "-k", MANIFESTS)

    def secrets():
        bundles = [
            h["clientConfig"]["caBundle"] for h in fresh.get("ValidatingWebhookConfiguration", "ipwarden")["webhooks"]
        ]
        return bundles, fresh.get("Secret", f"{NAMESPACE}/ipwarden-tls")["data"]

    with Warden(fresh):
        before = secrets()
    assert fresh.kubectl("diff", side, "-k", MANIFESTS).stdout == ""
    fresh.kubectl("apply", side, "-k", MANIFESTS)
    assert secrets() == before


def documented(heading):
    """The first block of commands under a heading of the manual."""
    return (ROOT / "docs/install.md").read_text().partition(f"## {heading}\n")[2].split("```")[1].removeprefix("sh\n")


def test_the_documented_removals_work_with_no_pod_running(fresh):
    fresh.start_stock_controller()
    fresh.kubectl("apply", "-k", MANIFESTS)
    # Made after the install, whose Service could otherwise get its address from this range.
    fresh.create(service_cidr("a", "10.1.0.0/24", finalizers=[FINALIZER]))
    until(lambda: "failed calling webhook" in fresh.try_delete("ServiceCIDR", "a", DRY_RUN).message)

    fresh.shell(documented("Emergency removal"))
    until(lambda: fresh.try_delete("ServiceCIDR", "a").ok)
    until(lambda: fresh.try_create(service_cidr("b", "127.0.0.0/24"), DRY_RUN).ok)

    fresh.kubectl("apply", "-k", MANIFESTS)
    fresh.shell(documented("Uninstall"))
    left = fresh.kubectl(
        "get",
        "deployments,clusterroles,clusterrolebindings,validatingwebhookconfigurations,mutatingwebhookconfigurations,"
        "validatingadmissionpolicies,validatingadmissionpolicybindings",
        "-Aoname",
    )
    assert "deletionTimestamp" not in fresh.get("Namespace", NAMESPACE)["metadata"]
    assert "ipwarden" not in left.stdout
    fresh.wait_gone("ServiceCIDR", "a")


def test_doctor_says_what_to_fix(fresh):
    assert "is not installed" in doctor(fresh)["installed"]["message"]
    with Warden(fresh).install():
        until(lambda: doctor(fresh) == {})

    fresh.kubectl("delete", "clusterrolebinding", "ipwarden")
    fresh.kubectl("delete", "validatingadmissionpolicybinding", "ipwarden")
    damage = [
        {"op": "remove", "path": "/webhooks/1/matchConditions"},
        {"op": "remove", "path": "/webhooks/1/clientConfig/caBundle"},
    ]
    fresh.kubectl("patch", "validatingwebhookconfiguration", "ipwarden", "--type=json", "-p", json.dumps(damage))
    problems = until(lambda: "rbac" in (found := doctor(fresh)) and found)
    assert sorted(problems) == ["dry-run", "leader", "messages", "policy", "rbac", "registration", "trust"]
    assert "connection refused" in problems["dry-run"]["message"]
    assert "ranges.ipwarden.internal" in problems["registration"]["message"]
    assert all(problem["fix"] for problem in problems.values())

    fresh.apiserver.stop()
    done = ipwarden("doctor", env=fresh.env)
    assert (done.returncode, "no answer from the API server" in done.stderr) == (2, True)


def test_warn_mode_tells_what_it_would_have_denied_and_commands_use_its_config(fresh):
    config = {"mode": "warn", "reserved": [{"name": "office", "cidr": "10.97.0.0/16"}]}
    with Warden(fresh, config=config).install() as warden:
        until(lambda: doctor(fresh).keys() == {"registration"})  # which says that the mode is warn
        fresh.create(service_cidr("public", "8.8.8.0/24"))  # that would only warn
        assert warden.metric("would_deny_total") == 0
        fresh.create(service_cidr("office", "10.97.5.0/24"))
        assert warden.metric("would_deny_total") == warden.metric("would_deny_total", rule="range-reserved") == 1
        (line,) = warden.logged("would deny")
        assert (line["object"], 'the reserved network "office"' in line["denial"]) == ("ServiceCIDR/office", True)
        assert warden.metric("ready") == 1
        until(lambda: warden.metric("audit_denials") == warden.metric("audit_denials", rule="range-reserved") == 1)
        assert warden.metric("audit_findings", rule="range-public") == 1

    env = fresh.env
    argv = ["kubectl", "ipwarden", "ranges", "--suggest", "/20"]
    done = subprocess.run(argv, env=env, capture_output=True, text=True, check=True)
    assert f"using the config in ConfigMap {NAMESPACE}/ipwarden" in done.stderr
    assert "10.97." not in done.stdout
    assert "10.97." in ipwarden(*argv[2:], "--config=-", env=env).stdout


def test_an_installed_mode_is_the_webhooks_alone_and_that_of_a_flag_is_obeyed(fresh, tmp_path):
    fresh.create(service_cidr("office", "10.97.5.0/24"))
    warden = Warden(fresh, config={"mode": "warn", "reserved": [{"name": "office", "cidr": "10.97.0.0/16"}]}).install()
    files = write_manifests(tmp_path / "new.yaml", service_cidr("new", "10.97.6.0/24"))
    for command in (["audit"], ["check", files, "--cluster"]):
        for flags, status, level in (([], 1, "deny"), (["--config", warden.config], 0, "warn")):
            result = reported(*command, *flags, env=fresh.env)
            assert (result.status, [f["level"] for f in result.of("range-reserved")]) == (status, [level])


def test_under_a_policy_that_forbids_other_ranges_doctor_says_so_and_the_loop_is_quiet(fresh):
    fresh.create(service_cidr("older", "10.1.0.0/24"))
    group = "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": ["servicecidrs"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "object.metadata.name == 'kubernetes'"}],
    }
    binding = {"policyName": "one", "validationActions": ["Deny"]}
    fresh.kubectl("create", "-f-", stdin=manifest(group, "ValidatingAdmissionPolicy", "one", spec=policy))
    fresh.kubectl("create", "-f-", stdin=manifest(group, "ValidatingAdmissionPolicyBinding", "one", spec=binding))
    until(lambda: not fresh.try_create(service_cidr("other", "10.2.0.0/24"), DRY_RUN).ok)
    with Warden(fresh).install() as warden:
        until(lambda: warden.metric("reconciles_total", outcome="error") >= 9)
        assert [line["failures"] for line in warden.logged("reconcile failed")][:4] == [1, 2, 4, 8]
        assert "another policy forbids a new range" in doctor(fresh)["dry-run"]["message"]


def helm(cluster, *args):
    argv = [renderer("helm"), *args, "--namespace", NAMESPACE]
    done = subprocess.run(argv, env=cluster.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def bundles(cluster):
    hooks = cluster.get("ValidatingWebhookConfiguration", "ipwarden")["webhooks"]
    return {hook["clientConfig"].get("caBundle") for hook in hooks}


def test_helm_installs_in_warn_mode_upgrades_to_enforce_and_uninstalls_with_no_pod(fresh):
    fresh.create(service_cidr("a", "10.1.0.0/24"))
    helm(fresh, "install", "ipwarden", MANIFESTS / "chart", "--create-namespace", "--set=config.mode=warn")
    with Warden(fresh):
        published = bundles(fresh)
    assert fresh.try_delete("ServiceCIDR", "a", DRY_RUN).ok
    helm(fresh, "upgrade", "ipwarden", MANIFESTS / "chart", "--set=config.mode=enforce")
    until(lambda: "failed calling webhook" in fresh.try_delete("ServiceCIDR", "a", DRY_RUN).message)
    assert bundles(fresh) == published != {None}
    assert not {"registration", "policy", "rbac"} & doctor(fresh).keys()
    helm(fresh, "uninstall", "ipwarden")
    until(lambda: fresh.try_delete("ServiceCIDR", "a", DRY_RUN).ok)
    assert "deletionTimestamp" not in fresh.get("Namespace", NAMESPACE)["metadata"]


@pytest.mark.parametrize("values", ["--reuse-values", "--reset-then-reuse-values"])
def test_helm_upgrades_the_released_chart_in_place(fresh, values):
    def objects():
        kinds = "deploy,svc,cm,sa,pdb,roles,rolebindings,clusterroles,clusterrolebindings,validatingadmissionpolicies"
        listed = fresh.kubectl("get", kinds, "-Aojson", "-lapp.kubernetes.io/name=ipwarden").stdout
        return {obj["metadata"]["uid"]: obj.get("spec", {}).get("selector") for obj in json.loads(listed)["items"]}

    helm(fresh, "install", "ipwarden", RELEASED, "--create-namespace", "--set=config.guard={metallb}")
    with Warden(fresh):
        before = objects(), bundles(fresh)
    helm(fresh, "upgrade", "ipwarden", MANIFESTS / "chart", values, "--set=commonLabels.team=network")
    assert (objects(), bundles(fresh)) == before
    assert fresh.get("Deployment", f"{NAMESPACE}/ipwarden")["metadata"]["labels"]["team"] == "network"
    until(lambda: not {"registration", "policy", "rbac"} & doctor(fresh).keys())


def test_helm_renames_an_install_and_serve_and_doctor_follow(fresh):
    helm(fresh, "install", "ipwarden", MANIFESTS / "chart", "--create-namespace")
    fresh.kubectl("-n", NAMESPACE, "create", "serviceaccount", "mine")
    names = "nameOverride=guard,fullnameOverride=net-guard,serviceAccount.create=false,serviceAccount.name=mine"
    helm(fresh, "upgrade", "ipwarden", MANIFESTS / "chart", f"--set={names},image.tag=other")
    assert fresh.kubectl("-n", NAMESPACE, "get", "deployments", "-oname").stdout == "deployment.apps/net-guard\n"
    token = fresh.kubectl("-n", NAMESPACE, "create", "token", "mine").stdout.strip()
    with Warden(fresh, kubeconfig=fresh.write_kubeconfig("mine", fresh.port, token)) as warden:
        # With no kubelet the Service has no endpoint, so the dry run fails.
        problems = until(lambda: (found := doctor(fresh)).keys() == {"versions", "dry-run"} and found)
    assert "runs ipwarden:other" in problems["versions"]["message"]
    assert "forbidden" not in warden.log.read_text()
    fresh.shell(documented("Emergency removal"))
    assert "ipwarden" not in fresh.kubectl("get", "validatingadmissionpolicies", "-oname").stdout
