import re
import shutil
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from certs.material import Material, pem
from certs.rotation import Schedule, next_step
from tests.harness.binaries import binary, conda
from tests.harness.warden import ROOT, ipwarden
from webhook import __version__
from webhook.telemetry import metrics


def by_name(text):
    return {(doc["kind"], doc["metadata"]["name"]): doc for doc in yaml.load_all(text, yaml.CSafeLoader)}


def kustomize(folder):
    return by_name(subprocess.check_output([binary("kubectl"), "kustomize", folder], text=True))


def write_ca(path, with_key=False):
    schedule = Schedule(timedelta(days=9), timedelta(days=3), 1)
    material = next_step(Material(), ["client"], datetime.now(UTC), schedule, 0, False)
    path.write_bytes(pem([material.issuer]) + material.key * with_key)
    return path


def hooks(install):
    return [hook for doc in install.values() for hook in doc.get("webhooks", [])]


@pytest.mark.slow
def test_the_kustomize_base_is_what_the_command_prints():
    printed = ipwarden("manifests").stdout
    assert printed == (ROOT / "manifests/ipwarden.yaml").read_text(), "run `make generate`"
    assert kustomize(ROOT / "manifests") == by_name(printed)
    assert not re.search("caBundle|BEGIN|kind: Secret", printed)


@pytest.mark.parametrize(
    ("mode", "closed"), [("enforce", {"deletions", "addresses", "externalnodes"}), ("warn", set())]
)
def test_every_hook_spares_the_api_server_and_few_fail_closed(mode, closed):
    config = f"mode: {mode}\nintegrations: [antrea, karmada, cilium, mesh]"
    found = hooks(by_name(ipwarden("manifests", "--config=-", stdin=config).stdout))
    assert {hook["name"].partition(".")[0] for hook in found if hook["failurePolicy"] == "Fail"} == closed
    for hook in found:
        assert hook["sideEffects"] == "None"
        assert hook["matchConditions"][0]["expression"] == "request.userInfo.username != 'system:apiserver'"


def test_with_a_url_there_is_no_workload():
    install = by_name(ipwarden("manifests", "--url", "https://127.0.0.1:8443/").stdout)
    assert not {"Deployment", "Service"} & {kind for kind, _ in install}
    assert {hook["clientConfig"]["url"] for hook in hooks(install)} == {
        f"https://127.0.0.1:8443/{path}" for path in ("mutate", "validate")
    }


def test_image_port_and_host_network_can_be_set():
    install = by_name(ipwarden("manifests", "--image=mine:1", "--port=10250", "--host-network").stdout)
    pod = install["Deployment", "ipwarden"]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    assert (pod["hostNetwork"], container["image"], container["ports"][0]["containerPort"]) == (True, "mine:1", 10250)
    assert "--listen=:10250" in container["args"]
    assert {hook["clientConfig"]["service"]["port"] for hook in hooks(install)} == {10250}
    assert (
        install["Namespace", "ipwarden-system"]["metadata"]["labels"]["pod-security.kubernetes.io/enforce"]
        == "privileged"
    )


def test_a_grace_period_and_a_client_ca_reach_serve_and_a_key_does_not(tmp_path):
    ca = write_ca(tmp_path / "ca.pem", with_key=True)
    done = ipwarden("manifests", "--grace-period=1m", "--client-ca", ca)
    install = by_name(done.stdout)
    (container,) = install["Deployment", "ipwarden"]["spec"]["template"]["spec"]["containers"]
    folder = container["volumeMounts"][0]["mountPath"]
    assert container["args"][-2:] == ["--grace-period=1m", f"--client-ca={folder}/client-ca.crt"]
    certificate, _, key = ca.read_text().partition("-----BEGIN PRIVATE KEY")
    assert key
    assert install["ConfigMap", "ipwarden"]["data"]["client-ca.crt"] == certificate


@pytest.mark.parametrize(
    ("flag", "said"),
    [
        ("--grace-period=30", "is not a duration"),
        ("--client-ca=absent.crt", "cannot read the client CA"),
        ("--client-ca=Makefile", "has no PEM certificate"),
    ],
)
def test_what_serve_would_refuse_is_refused(flag, said):
    done = ipwarden("manifests", flag, cwd=ROOT)
    assert (done.returncode, done.stdout, said in done.stderr) == (2, "", True)


def test_it_says_when_the_deployment_has_no_image():
    assert "without --image" in ipwarden("manifests").stderr
    assert ipwarden("manifests", "--image=mine:1").stderr == ""
    assert ipwarden("manifests", "--url=https://127.0.0.1:8443").stderr == ""


@pytest.mark.parametrize(
    ("flags", "printed"),
    [
        (["--existing-namespace"], []),
        (["--namespace=kube-system"], []),
        (["--namespace=default", "--host-network"], []),
        (["--namespace=on"], [{"name": "on"}]),
        (["--namespace=on", "--existing-namespace"], []),
    ],
)
def test_a_namespace_that_may_be_shared_is_not_labelled(flags, printed):
    done = ipwarden("manifests", *flags)
    assert [doc["metadata"] for (kind, _), doc in by_name(done.stdout).items() if kind == "Namespace"] == printed
    assert ("--existing-namespace" in done.stderr) == bool(printed)


@pytest.mark.slow
def test_the_components_build_together(tmp_path):
    shutil.copytree(ROOT / "manifests", tmp_path / "base")
    components = [f"base/components/{folder.name}" for folder in (ROOT / "manifests/components").iterdir()]
    (tmp_path / "kustomization.yaml").write_text(
        yaml.dump({"resources": ["base"], "components": components, "namespace": "net"})
    )
    install = kustomize(tmp_path)

    assert not re.search(r"ipwarden-system|\$\(IPWARDEN", yaml.dump(list(install.values())))
    assert "Namespace" not in {kind for kind, _ in install}
    assert install["Certificate", "ipwarden-serving"]["spec"]["dnsNames"] == ["ipwarden.net.svc"]
    assert install["RoleBinding", "ipwarden-discovery"]["subjects"][0]["namespace"] == "monitoring"
    assert {"Certificate", "NetworkPolicy", "ServiceMonitor", "PrometheusRule"} <= {kind for kind, _ in install}
    assert [name for _, name in install if name == "ipwarden-certificates"] == []
    pod = install["Deployment", "ipwarden"]["spec"]["template"]["spec"]
    assert "--cert-dir=" + pod["containers"][0]["volumeMounts"][-1]["mountPath"] in pod["containers"][0]["args"]
    assert (
        pod["volumes"][-1]["secret"]["secretName"] == install["Certificate", "ipwarden-serving"]["spec"]["secretName"]
    )
    for kind in ("Mutating", "Validating"):
        assert (
            "cert-manager.io/inject-ca-from"
            in install[f"{kind}WebhookConfiguration", "ipwarden"]["metadata"]["annotations"]
        )


def test_alerts_and_docs_name_only_metrics_that_exist():
    exported = {m.describe()[0].name for m in vars(metrics).values() if hasattr(m, "_labelnames")}

    def named(path):
        return {re.sub("_(total|bucket)$", "", name) for name in re.findall(r"ipwarden_\w+", (ROOT / path).read_text())}

    assert named("manifests/components/monitoring/monitoring.yaml") <= exported
    assert named("manifests/dashboard.json") <= exported
    assert named("docs/operations.md") == exported


@pytest.mark.slow
def test_the_workflows_pass_actionlint():
    argv = [conda("actionlint==1.7.12") / "actionlint", *(ROOT / ".github/workflows").iterdir()]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_each_alert_links_to_its_own_section_of_the_manual():
    _, rules = yaml.safe_load_all((ROOT / "manifests/components/monitoring/monitoring.yaml").read_text())
    links = {rule["alert"]: rule["annotations"]["runbook_url"] for rule in rules["spec"]["groups"][0]["rules"]}
    sections = re.findall(r"^### (Ipwarden\w+)$", (ROOT / "docs/operations.md").read_text(), re.MULTILINE)
    assert links == {section: f"docs/operations.md#{section.lower()}" for section in sections}


def test_the_metrics_and_the_chart_give_the_version_of_the_package():
    ((sample,),) = [family.samples for family in metrics.BUILD.collect()]
    assert (sample.name, sample.labels["version"], sample.value) == ("ipwarden_build_info", __version__, 1)
    chart = yaml.safe_load((ROOT / "manifests/chart/Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == __version__
