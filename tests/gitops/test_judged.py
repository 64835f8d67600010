"""A pass means that it was judged, and a denial means harm."""

import random
import shutil

import pytest

from tests.harness import pools as p
from tests.harness.engine import NOW
from tests.harness.installers import cluster_api, kubeadm_config
from tests.harness.objects import exported, service, service_cidr
from tests.harness.repository import BAD, KEEP, LIVE, PRUNED, UNJUDGED, UNUSABLE, USED, flux, release
from tests.harness.warden import write_state
from webhook.model.errors import UserError
from webhook.output.writer import dump
from webhook.repository.gaps import fingerprint_of

SPLINTERS = [
    *"[]{}:,-#&*!|>'\"%@`?\t\n x1/.",
    *["\n---\n", "\n...\n", "{{ .x }}", "${X}", "\n{{- if .on }}\n", "\nsops: {a: b}\n", "\nkind: Service\n", "null"],
    *["\nunknown: 1\n", "\n  labels: {a: 1}\n", "ENC[AES256_GCM,data:x]", "\nmetadata: 7\n", "\nspec: []\n"],
]
USED_TEXT = dump(USED)
CLASH = ["deny service-cluster-ip"]


def damaged(rng, text):
    at = rng.randrange(len(text))
    return text[:at] + rng.choice(SPLINTERS) + text[at + rng.choice([0, 0, 1, 3]) :]


@pytest.fixture
def compared(repo):
    """Checks the folder `after` against `before`. Thousands of runs need no git, and share one state file."""
    shutil.rmtree(repo.folder / ".git")
    state = write_state(repo.folder.parent / "state.json", *LIVE)
    return lambda files: repo.write(files).check("after", "--base=before", "--strict", f"--state={state}", live=None)


def test_whatever_is_done_to_its_text_pruning_a_range_in_use_never_passes(repo, compared):
    rng, statuses = random.Random(11), []
    repo.write({"before/keep.yaml": KEEP, "after/keep.yaml": KEEP})
    for _ in range(1500):
        text = damaged(rng, USED_TEXT)
        result = compared({"before/range.yaml": text})
        assert result.status == 1, text
        statuses.append(result.findings[0]["rule"])
    assert set(statuses) == {"orphaned-addresses", "not-judged"}


def test_damage_passes_only_if_the_range_is_still_applied_as_it_was(repo, compared):
    rng, passed = random.Random(12), 0
    repo.write({"before/range.yaml": USED, "after/keep.yaml": KEEP})
    for _ in range(1000):
        text = damaged(rng, USED_TEXT)
        try:
            result = compared({"after/range.yaml": text})
        except UserError:
            continue
        if result.status == 0:
            passed += 1
            assert (result.report["plan"]["ranges"], result.report["summary"]["checked"]) == ([], 1), text
    assert 0 < passed < 300


@pytest.mark.parametrize(
    "old",
    [
        pytest.param(service_cidr("used", "${CIDR}"), id="variable"),
        pytest.param(USED | {"sepc": {}}, id="unknown-field"),
        pytest.param(service_cidr("used", "10.12.0.1/24", labels={"a": 1}), id="invalid"),
        pytest.param(dump(USED) + "  broken: [\n", id="not-yaml"),
        pytest.param("{{ if .on }}\n" + dump(USED) + "{{ end }}\n", id="template"),
    ],
)
def test_a_deletion_follows_from_the_old_identity(repo, old):
    assert repo.write({"range.yaml": old, "keep.yaml": KEEP}).change({"range.yaml": None}).rules == PRUNED


def test_a_removed_range_whose_name_is_a_template_is_not_judged(repo):
    result = repo.write({"r.yaml": service_cidr("${NAME}", "${CIDR}"), "keep.yaml": KEEP}).change({"r.yaml": None})
    assert (result.rules, 'ServiceCIDR "used"' in result.findings[0]["message"]) == (UNJUDGED, True)
    assert repo.check(".", "--base-ref=HEAD", "--var=NAME=used").rules == PRUNED


def test_a_harmless_or_old_fault_or_a_rule_that_is_off_hides_nothing(repo):
    def pinned(ip):
        return {"svc.yaml": service("a/b", ip, spec={"ports": [{"port": "${PORT}"}]}, labels={"version": 1})}

    assert repo.write(pinned("10.96.0.50")).change(pinned("10.96.0.11")).rules == ["warn apply-order", *CLASH]
    repo.write({"../off.yaml": {"rules": {"unknown-field": "off", "invalid-cidr": "off"}}})
    assert repo.change({"bad.yaml": BAD | {"sepc": {}}}, ".", "--config=../off.yaml").rules == UNUSABLE
    assert repo.change({"odd.yaml": service_cidr("odd", "nonsense")}, ".", "--config=../off.yaml").rules == UNJUDGED


def test_an_edited_template_is_not_judged_and_not_counted(repo):
    def template(cidr):
        return {"range.yaml": "{{ if .on }}\n" + dump(service_cidr("used", cidr)) + "{{ end }}\n"}

    assert repo.write(template("10.12.0.0/24")).change({}).rules == []
    result = repo.change(template("127.0.0.0/24"))
    assert (result.rules, result.report["summary"]["checked"]) == (UNJUDGED, 0)


@pytest.mark.parametrize(
    "written",
    [
        pytest.param(service("a/${NAME}", spec={"ports": [{"port": "${PORT}"}]}), id="variables"),
        pytest.param(service("a/b", spec={"ports": [{"port": "__PORT__"}], "type": "{{ .type }}"}), id="placeholders"),
        pytest.param(exported("a/b", "${TEAM}"), id="annotation"),
        pytest.param(
            "kind: Service\napiVersion: v1\nmetadata:\n  name: {{ .x }}\nspec: {clusterIP: None}\n", id="helm"
        ),
        pytest.param("kind: Service\napiVersion: v1\nspec:\n  type: %TYPE%\n", id="sed"),
        pytest.param([service("a/b"), service("a/b", spec={"selector": {"a": "b"}})], id="duplicate"),
    ],
)
def test_a_service_with_no_address_is_no_cause_for_alarm(repo, written):
    assert repo.write({"svc.yaml": written}).check(".").rules == []


def test_a_duplicate_names_both_sources_when_it_is_new_and_hides_neither(repo):
    repo.write({".ipwarden.yaml": {"clusters": [{"name": "one", "paths": ["."]}]}})
    result = repo.write({"a/r.yaml": service_cidr("bad", "10.1.0.0/24")}).change(
        {"b/r.yaml": service_cidr("bad", "10.2.0.0/24")}
    )
    assert all(place in result.of("duplicate-object")[0]["message"] for place in ("a/r.yaml:4", "b/r.yaml:4"))
    assert repo.change({"keep.yaml": KEEP}).rules == []
    assert "deny range-unusable" in repo.change({"a/r.yaml": BAD}).rules


def test_a_copy_for_another_cluster_does_not_hide_a_deletion(repo):
    repo.write({"prod/range.yaml": USED, "lab/range.yaml": USED})
    assert repo.change({"prod/range.yaml": None}).rules == UNJUDGED


def test_a_service_whose_namespace_is_unknown_is_its_live_self(repo):
    repo.write({"svc.yaml": service("resolver", "10.96.0.11")})
    assert repo.check(".").rules == []
    assert repo.check(".", "-n", "other").rules == CLASH
    assert repo.change({"svc.yaml": service("resolver", "10.96.0.12")}).rules == ["warn apply-order"]
    assert repo.change({"new.yaml": service("other", "10.12.0.9")}).rules == CLASH


def test_only_broken_files_of_our_kinds_stop_the_run(repo):
    repo.write(
        {"bad.yaml": BAD, "tsconfig.json": '{\n // a: b\n "a": "b: c",\n /* d: e */}', "r.yaml": "kind: Route\n- ["}
    )
    (repo.folder / "latin.yaml").write_bytes(b"greeting: ol\xe1\n")
    assert repo.check(".").rules == UNUSABLE
    for broken in (dump(USED) + "[", dump(flux("a/b", "./c")) + "[", '{"kind": "Service", "spec": {'):
        with pytest.raises(UserError, match=r"ours\.yaml:\d"):
            repo.write({"ours.yaml": broken}).check(".")


def test_a_fleet_is_checked_in_one_run_each_against_its_own_state(repo, monkeypatch):
    fleet = [
        {"name": name, "paths": [f"../clusters/{name}"], "state": f"{name}.json", "vars": {"CIDR": cidr}}
        for name, cidr in {"prod": "10.1.0.0/24", "lab": "127.0.0.0/24"}.items()
    ]
    repo.write({"ci/fleet.yaml": {"clusters": fleet}, "net/range.yaml": USED})
    for name, live in {"prod": LIVE, "lab": LIVE[:2]}.items():
        repo.write({f"clusters/{name}/net.yaml": flux("flux-system/net", "./net", postBuild={})})
        write_state(repo.folder / f"ci/{name}.json", *live)
    result = repo.change({"net/range.yaml": service_cidr("new", "${CIDR}")}, "--config=ci/fleet.yaml", live=None)
    assert [(f["cluster"], f["rule"]) for f in result.findings] == [
        ("lab", "range-unusable"),
        ("prod", "orphaned-addresses"),
    ]
    assert [cluster["name"] for cluster in result.report["clusters"]] == ["prod", "lab"]

    monkeypatch.setattr("time.time", lambda: NOW + 3.5 * 86400)
    lines = repo.run("--config=ci/fleet.yaml", "--max-state-age=4d")[1].splitlines()
    assert "Cluster lab: 1 network, 0 pools, 0 pins; state: ci/lab.json, 3 days old" in lines
    with pytest.raises(UserError, match=r"cluster prod: .* 3 days old"):
        repo.run("--config=ci/fleet.yaml", "--max-state-age=3d")


@pytest.mark.parametrize(
    ("text", "bears_on_an_address"),
    [
        pytest.param("clusterIP: 10.0.0.9", True, id="pin"),
        pytest.param("clusterIP: &ip 'fd00::9'", True, id="anchor"),
        pytest.param("clusterIPs:\n  # the first\n  - 10.0.0.9", True, id="list"),
        pytest.param("--set=service.clusterIPs[0]=10.0.0.9", True, id="flag"),
        pytest.param("- {value: 10.0.0.9, path: /spec/clusterIP}", True, id="patch"),
        pytest.param("clusterIP: {{ .Values.ip }}", True, id="template"),
        pytest.param("# clusterIP: 10.0.0.9", False, id="comment"),
        pytest.param('clusterIP: ""\ntype: ClusterIP\nother: {clusterIP: None}', False, id="none"),
    ],
)
def test_whether_an_address_is_bears_on_an_address(text, bears_on_an_address):
    assert bool(fingerprint_of([text])) == bears_on_an_address


def test_pools_and_pins_pass_a_strict_pipeline_that_has_no_state(check):
    pinned = p.balancer("a/lb", {p.METALLB_PIN: "172.20.0.5"})
    manifests = [p.metallb_pool("172.20.0.0/24"), p.calico_pool("10.244.0.0/16"), p.kubeadm_config("10.244.0.0/16")]
    assert check(*manifests, pinned, flags=["--strict"]).rules == []
    assert check(base=manifests, flags=["--strict"]).rules == []


@pytest.mark.parametrize(
    "obj",
    [
        p.metallb_pool("10.1.0.0/24"),
        p.cilium_pool("10.1.0.0/24"),
        p.kube_vip(cidr_global="10.1.0.0/24"),
        p.gateway("a/b"),
    ],
)
@pytest.mark.parametrize("respell", [str.lower, str.upper])
def test_a_known_kind_in_another_letter_case_is_denied_with_its_spelling(repo, obj, respell):
    (finding,) = repo.write({"a.yaml": obj | {"kind": respell(obj["kind"])}}).check(".").findings
    assert (finding["level"], finding["message"].endswith(f"write {obj['kind']}")) == ("deny", True)


@pytest.mark.parametrize("obj", [flux("a/net", "net"), release("a/web"), kubeadm_config(), cluster_api("a")])
def test_so_is_a_delivery_tools_or_an_installers_kind_reported(repo, obj):
    findings = repo.write({"keep.yaml": KEEP}).change({"a.yaml": obj | {"kind": obj["kind"].lower()}}).findings
    assert {(one["rule"], one["message"].endswith(f"write {obj['kind']}")) for one in findings} == {
        ("not-judged", True)
    }
