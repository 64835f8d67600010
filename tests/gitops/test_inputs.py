import json
import os
import subprocess
import sys

import pytest

from tests.harness.binaries import binary
from tests.harness.objects import allocated, exported, external_node, service, service_cidr
from tests.harness.warden import ROOT, ipwarden, reported, write_manifests, write_state

BAD = "apiVersion: networking.k8s.io/v1\nkind: ServiceCIDR\nmetadata:\n  name: a\nspec:\n  cidrs:\n  - 10.0.0.1/24\n"
STATE = ("--state", ROOT / "examples/state.json")
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
AS_LIST = "kind: List\nitems:\n- " + BAD.replace("\n", "\n  ")
TYPED_LIST = "apiVersion: networking.k8s.io/v1\nkind: ServiceCIDRList\nitems:\n- metadata: {name: a}\n"


@pytest.mark.parametrize(
    ("data", "line"),
    [
        (BAD.encode(), 7),
        (BAD.replace("\n", "\r\n").encode("utf-8-sig"), 7),
        (BAD.encode("utf-16"), 7),
        (f"Pulled: example.com/chart:1\nDigest: sha256:ab\n---\n# Source: a\n---\n{BAD}---\n".encode(), 12),
        (AS_LIST.encode(), 9),
        (f"{TYPED_LIST}  spec: {{cidrs: [10.0.0.1/24]}}\n".encode(), 5),
        (f"x: &x {{cidrs: [10.0.0.1/24]}}\n{TYPED_LIST}  spec: {{<<: *x}}\n".encode(), 6),
        (json.dumps(service_cidr("a", "10.0.0.1/24"), indent=1).encode(), 9),
    ],
)
def test_a_fault_is_found_at_its_line_however_the_file_was_saved(tmp_path, data, line):
    (tmp_path / "a.yaml").write_bytes(data)
    assert [(f["rule"], f["line"]) for f in reported("check", tmp_path).findings] == [("invalid-cidr", line)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: 1\n---\nkind: ConfigMap\ndata: [1\n", "<stdin>:4: "),
        ("a:\n\tb: 1\n", "<stdin>:2: .*tabs"),
        ("# nothing\n---\n", "no document"),
        (BOMB, "aliases expand beyond"),
        ("a: " + "[" * 100_000, "nested deeper"),
        ('{"a":' * 100_000, "nested deeper"),
    ],
    ids=range(6),
)
def test_what_cannot_be_read_exits_2_with_the_place_and_cause(text, cause):
    done = ipwarden("check", "-", stdin=text)
    assert (done.returncode, done.stdout) == (2, "")
    assert all(part in done.stderr for part in cause.split(".*"))


def test_a_missing_path_and_a_huge_file_exit_2(tmp_path):
    with (tmp_path / "huge.yaml").open("wb") as file:
        file.truncate(2**30)
    for name, cause in {"huge.yaml": "limit of 128 MiB", "absent": "no such file"}.items():
        done = ipwarden("check", tmp_path / name)
        assert (done.returncode, f"{name}: " in done.stderr, cause in done.stderr) == (2, True, True)


def test_other_files_are_counted_and_never_printed(tmp_path):
    files = {
        "values.yaml": "password: hunter2\nport: =\n",
        "secret.yaml": "apiVersion: v1\nkind: Secret\ndata: {a: 'ENC[hunter2]'}\nsops: {version: 3.9.0}\n",
        "template.yaml": "kind: Deployment\n{{- if .Values.hunter2 }}\nspec: {}\n{{- end }}\n",
        "knative.yaml": "apiVersion: serving.knative.dev/v1\nkind: Service\nspec: {clusterIP: hunter2}\n",
        "notes.txt": "[",
        "broken.yaml": "[",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    result = reported("check", tmp_path, "--exclude", "brok*")
    assert result.report["summary"] == {"checked": 0, "skipped": 4, "deny": 0, "warn": 0, "unchecked": 0}
    assert "hunter2" not in json.dumps(result.report)


def test_templates_duplicate_keys_and_missing_namespaces():
    template = reported("check", "-", stdin=BAD.replace("  - 10.0.0.1/24", "  {{- toYaml .Values.cidrs }}"))
    assert [(f["rule"], f["line"]) for f in template.findings] == [("unrendered-template", 7)]
    twice = reported("check", "-", *STATE, stdin=BAD + "  cidrs: [10.0.0.0/24]\n")
    assert twice.rules == ["warn duplicate-key"]
    assert "lines 6 and 8" in twice.findings[0]["message"]
    node = reported("check", "-", "-n", "vms", *STATE, stdin=json.dumps(external_node("a")))
    assert node.findings[0]["object"]["namespace"] == "vms"


@pytest.mark.slow
def test_a_kustomization_is_rendered_and_findings_point_at_its_sources(tmp_path):
    write_manifests(tmp_path / "base/range.yaml", service_cidr("a", "10.0.0.1/24"))
    write_manifests(tmp_path / "base/unlisted.yaml", service_cidr("b", "nonsense"))
    write_manifests(tmp_path / "base/kustomization.yaml", {"resources": ["range.yaml"]})
    write_manifests(tmp_path / "prod/kustomization.yaml", {"resources": ["../base"], "namePrefix": "prod-"})
    env = {**os.environ, "PATH": str(binary("kubectl").parent)}
    (finding,) = reported("check", ".", cwd=tmp_path, env=env).findings
    assert (finding["object"]["name"], finding["file"], finding["line"]) == ("prod-a", "base/range.yaml", 7)
    assert "needs kustomize or kubectl" in ipwarden("check", tmp_path, env={"PATH": ""}).stderr


def test_the_offline_path_imports_no_client_or_server():
    argv = [sys.executable, "-X", "importtime", "-m", "webhook", "check", ROOT / "examples/grow/after", *STATE]
    done = subprocess.run(argv, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "msgspec" in imported
    assert not imported & {"kubernetes", "aiohttp", "starlette", "uvicorn", "uvloop", "cryptography", "rich"}


@pytest.mark.parametrize("kind", ["service", "Service.", "\uff33ervice"])
def test_a_slip_in_a_kind_hides_neither_a_manifest_nor_a_stored_object(check, tmp_path, kind):
    slipped = service("a/b", "10.96.0.9") | {"kind": kind}
    assert "write Service" in check(slipped).of("invalid-field")[0]["message"]
    done = ipwarden("audit", "--state", write_state(tmp_path / "slipped.json", slipped))
    assert (done.returncode, "write Service" in done.stderr) == (2, True)


@pytest.mark.parametrize("form", ["json", "yaml", "plain"])
def test_state_among_the_manifests_does_not_hide_a_deletion(tmp_path, form):
    live = [service_cidr("old", "10.1.0.0/24"), *allocated("a/b", "10.1.0.9")]
    write_manifests(tmp_path / "base.yaml", live[0])
    write_manifests(tmp_path / "repo/other.yaml")
    state = write_manifests(tmp_path / ("repo/state.yaml" if form == "plain" else "live.yaml"), *live)
    if form != "plain":
        (tmp_path / f"repo/snapshot.{form}").write_text(ipwarden("snapshot", "--state", state, "-o", form).stdout)
    assert (
        "deny orphaned-addresses" in reported("check", "repo", "--base=base.yaml", "--state", state, cwd=tmp_path).rules
    )


def test_slips_that_would_undo_what_a_service_says(check):
    assert check(service("a/b", spec={"clusterIp": "10.96.0.9"})).rules == ["deny unknown-field"]
    assert check(exported("a/b", None)).rules == ["deny mesh-export-to"]


def test_an_alias_counts_by_its_bytes():
    done = ipwarden("check", "-", stdin=f"a: &a {'x' * 2**20}\nb: [{'*a, ' * 100}]\n")
    assert (done.returncode, "aliases expand beyond the limit of 16 MiB" in done.stderr) == (2, True)


def test_no_name_or_error_can_start_a_workflow_command(tmp_path):
    (tmp_path / "a\n::error::x ##[error]y.yaml").write_text("kind: Service\n[")
    (tmp_path / "::warning::x.yaml").write_text(BAD)
    said = [
        ipwarden("check", ".", cwd=tmp_path).stderr,
        ipwarden("check", "--render", "printf 'a\\n::error::x' >&2; exit 1", cwd=tmp_path).stderr,
        ipwarden("rules", "a", "b\n::error::x").stderr,
        ipwarden("check", "::warning::x.yaml", cwd=tmp_path).stdout,
    ]
    assert all("::x" in text for text in said)
    assert not any(line.lstrip().startswith("::") or "##[" in line for text in said for line in text.splitlines())
