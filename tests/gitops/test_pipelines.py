"""The examples, and the commands of the shipped pipelines, in a repository that prunes a range in use."""

import os
import re
import shutil
import subprocess

import pytest
import yaml

from tests.harness.warden import IPWARDEN, ROOT, ipwarden, reported

pytestmark = pytest.mark.slow


def load(path):
    return yaml.safe_load((ROOT / path).read_text())


def bash(script, cwd, **env):
    env = {**os.environ, "PATH": f"{IPWARDEN.parent}{os.pathsep}{os.environ['PATH']}", **env}
    return subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=cwd, env=env, capture_output=True, text=True)


@pytest.fixture
def repository(tmp_path):
    shutil.copytree(ROOT / "examples/unsafe/before", tmp_path / "manifests")
    shutil.copy(ROOT / "examples/state.json", tmp_path)
    commit = "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm before"
    assert bash(commit, tmp_path).returncode == 0
    (tmp_path / "manifests/ranges.yaml").unlink()
    shutil.copy(ROOT / "examples/unsafe/after/apps.yaml", tmp_path / "manifests")
    return tmp_path


def test_the_examples_exit_as_their_readme_says():
    rows = re.findall(r"`(ipwarden .*)` \| (\d) ", (ROOT / "examples/README.md").read_text())
    assert len(rows) >= 2
    for command, status in rows:
        assert bash(command, ROOT).returncode == int(status), command


def test_base_ref_finds_what_was_pruned_and_leaves_the_repository_alone(repository):
    before = bash("git status --porcelain", repository).stdout
    result = reported("check", "manifests", "--base-ref=HEAD", "--state=state.json", cwd=repository)
    assert [(f["rule"], f["file"], f["line"]) for f in result.findings] == [
        ("service-cluster-ip", "manifests/apps.yaml", 7),
        ("externalnode-malformed-address", "manifests/apps.yaml", 20),
        ("orphaned-addresses", "manifests/ranges.yaml", 7),
    ]
    assert bash("git status --porcelain", repository).stdout == before
    assert "shallow clone" in ipwarden("check", "manifests", "--base-ref=nope", cwd=repository).stderr


def action(repository, **inputs):
    (repository / "ipwarden").symlink_to(IPWARDEN.parents[1])
    step = load("action.yml")["runs"]["steps"][-2]
    assert {name for name in inputs if not name.startswith("GITHUB_")} <= step["env"].keys()
    env = dict.fromkeys(step["env"], "") | {"PATHS": "manifests\n", "STATE": "state.json"} | inputs
    return bash(step["run"], repository, RUNNER_TEMP=".", GITHUB_STEP_SUMMARY="summary.md", **env)


def test_the_github_action(repository):
    done = action(repository, BASE_REF="HEAD")
    assert (done.returncode, done.stdout.count("::error ")) == (1, 3)
    assert "orphaned-addresses" in (repository / "summary.md").read_text()


def test_the_action_passes_on_every_input(repository):
    definition = load("action.yml")
    assert all(f"inputs.{name} " in str(definition["runs"]["steps"]) for name in definition["inputs"])
    assert all(event in definition["inputs"]["base-ref"]["default"] for event in ("merge_group.base_sha", ".before"))
    render = "sed 's/10.96.0.10/${A}/' manifests/apps.yaml"
    flags = {"VARS": "B=$(exit 3)\nA=10.99.0.1", "EXCLUDE": "*.txt", "KUSTOMIZE_OPTIONS": "--enable-helm"}
    assert "no live range holds 10.99.0.1" in action(repository, RENDER=render, NAMESPACE="a", **flags).stdout


def test_the_action_compares_a_new_branch_with_the_default_one(repository):
    bash("git update-ref refs/remotes/origin/trunk HEAD", repository)
    assert "orphaned-addresses" in action(repository, BASE_REF="0" * 40, DEFAULT_BRANCH="trunk").stdout


@pytest.mark.parametrize(
    ("earlier", "request_"), [("", "POST repos/o/r/issues/7/comments"), ("42", "PATCH repos/o/r/issues/comments/42")]
)
def test_the_action_keeps_one_comment(repository, earlier, request_):
    action(repository, BASE_REF="HEAD")
    script = f'gh() {{ if [ "$2" = --silent ]; then echo "$@"; else echo "{earlier}"; fi; }}\n'
    script += load("action.yml")["runs"]["steps"][-1]["run"]
    assert request_ in bash(script, repository, RUNNER_TEMP=".", GITHUB_REPOSITORY="o/r", NUMBER="7").stdout
    assert (repository / "ipwarden.md.comment").read_text().startswith("<!-- ipwarden -->\n### ipwarden: Denied")


def test_the_gitlab_job(repository):
    job = load("examples/pipelines/gitlab.yaml")["ipwarden"]
    assert (
        bash(
            "\n".join(job["script"]),
            repository,
            IPWARDEN_ARGS=". --state state.json",
            CI_MERGE_REQUEST_DIFF_BASE_SHA="HEAD",
        ).returncode
        == 1
    )
    assert 'failures="3"' in (repository / job["artifacts"]["reports"]["junit"]).read_text()


def test_the_pre_commit_hook(repository):
    (hook,) = load(".pre-commit-hooks.yaml")
    done = bash(f"{hook['entry']} manifests --state state.json", repository)
    assert (done.returncode, "[orphaned-addresses]" in done.stdout) == (1, True)
