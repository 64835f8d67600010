"""Claims that no manifest makes: in a chart's values, and in an installer's file."""

import pytest

from tests.harness import pools as p
from tests.harness.installers import kubeadm_config
from tests.harness.objects import allocated, service_cidr
from tests.harness.repository import release
from webhook.cli import repo
from webhook.engine.claim import pool
from webhook.engine.declarer import chart
from webhook.engine.feature import Feature, Features
from webhook.features import FEATURES
from webhook.model import net

DEFAULT = service_cidr("kubernetes", "10.96.0.0/16")
DNS = allocated("kube-system/kube-dns", "10.96.0.10")


def kubeadm(pods):
    return kubeadm_config(pods, "10.96.0.0/16")


@pytest.mark.parametrize(
    ("name", "service", "marks", "clashes"),
    [
        ("metrics", {}, {}, True),
        ("coredns", {"name": "kube-dns"}, {}, False),
        ("coredns", {}, {"meta.helm.sh/release-name": "coredns"}, False),
        ("metrics", {}, {"meta.helm.sh/release-name": "coredns"}, True),
    ],
)
def test_a_live_service_on_a_pin_is_the_releases_own_only_if_something_says_so(check, name, service, marks, clashes):
    pinning = release(f"kube-system/{name}", service=service | {"clusterIP": "10.96.0.10"})
    state = [DEFAULT, *allocated("kube-system/kube-dns", "10.96.0.10", annotations=marks)]
    result = check(pinning, state=state, flags=["--strict"])
    assert (result.status, [f["rule"] for f in result.findings]) == (clashes, ["service-cluster-ip"] * clashes)


def test_a_finding_names_the_release_and_the_line_of_the_address(check, tmp_path):
    (finding,) = check(release("a/web", service={"clusterIP": "10.96.0.10"}), state=[DEFAULT, *DNS]).findings
    assert (finding["object"]["kind"], finding["field"]) == ("HelmRelease", "service.clusterIP")
    assert "10.96.0.10" in (tmp_path / finding["file"]).read_text().splitlines()[finding["line"] - 1]
    assert finding["message"].endswith(finding["fix"])


def test_a_finding_about_kubeadms_file_names_that_file(check):
    (finding,) = check(kubeadm("10.96.128.0/17"), state=[DEFAULT]).findings
    assert (finding["level"], finding["object"]["kind"], finding["file"]) == (
        "deny",
        "ClusterConfiguration",
        "new.yaml",
    )
    assert (finding["field"], finding["related"][0]["object"]["name"]) == ("networking.podSubnet", "kubernetes")
    findings = check(kubeadm("10.1.0.0/16"), service_cidr("x", "10.1.0.0/24"), state=[DEFAULT]).findings
    assert findings and "ConfigMap" not in str(findings)


def test_kubeadms_record_follows_its_file(check):
    commit = {"base": [kubeadm("10.1.0.0/16")], "state": [DEFAULT, p.kubeadm_config("10.1.0.0/16")]}
    assert check(kubeadm("10.2.0.0/16"), service_cidr("x", "10.1.0.0/24"), **commit).rules == ["deny network-changed"]
    assert check(kubeadm("10.1.0.0/16"), service_cidr("x", "10.1.0.0/24"), **commit).rules == [
        "deny range-overlaps-pool"
    ]


@pytest.mark.parametrize("name", ["HelmRelease/a/web", "Service/a/web.service"])
def test_a_waiver_names_the_release_or_its_service(check, tmp_path, name):
    (tmp_path / "config").write_text(f"waivers: [{{rule: service-cluster-ip, object: {name}, reason: ours}}]")
    pinning = release("a/web", service={"clusterIP": "10.96.0.10"})
    assert check(pinning, state=[DEFAULT, *DNS], flags=["--config=config"]).rules == []


def test_a_charts_reader_gets_its_values(check, monkeypatch):
    @chart("mesh")
    def declared(values):
        return [pool(span, "pods", "podCidr", product="mesh") for span in net.read_spans(values.text("podCidr"))]

    monkeypatch.setattr(repo, "FEATURES", Features(*FEATURES._features, Feature(charts=[declared])))
    assert check(release("a/b", "mesh", podCidr="10.96.1.0/24"), state=[DEFAULT]).rules == ["deny pool-overlaps"]
    assert check(release("a/b", "other", podCidr="10.96.1.0/24"), state=[DEFAULT]).rules == []
