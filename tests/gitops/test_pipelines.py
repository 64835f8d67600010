"""The examples, and the commands of the shipped pipelines, in a repository that prunes a range in use."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.harness.forkserver import command_path
from tests.harness.warden import ROOT, ipwarden, reported

pytestmark = pytest.mark.slow

GIT = "git -c user.name=t -c user.email=t@example.com"
LOST = "1" * 40  # a commit that the clone does not have


def load(path):
    return yaml.safe_load((ROOT / path).read_text())


def bash(script, cwd, **env):
    env = {**os.environ, "PATH": command_path(), **env}
    return subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=cwd, env=env, capture_output=True, text=True)


def git(repository, arguments):
    done = bash(f"{GIT} {arguments}", repository)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(repository):
    git(repository, "add -A")
    git(repository, "commit -q --allow-empty -m change")
    return git(repository, "rev-parse HEAD")


@pytest.fixture
def repository(tmp_path):
    shutil.copytree(ROOT / "examples/unsafe/before", tmp_path / "manifests")
    shutil.copy(ROOT / "examples/state.json", tmp_path)
    git(tmp_path, "init -q")
    commit(tmp_path)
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
    (repository / "ipwarden").mkdir()  # where the action's first step would make a virtual environment
    (repository / "ipwarden/bin").symlink_to(Path(shutil.which("ipwarden", path=command_path())).parent)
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


def push(repository, before, branch, forced="true"):
    """Run the action as for a push to a branch of a repository whose default branch is trunk."""
    event = {"BASE_REF": before, "BEFORE": before, "FORCED": forced, "GITHUB_REF": f"refs/heads/{branch}"}
    return action(repository, DEFAULT_BRANCH="trunk", **event)


def test_the_action_compares_a_force_pushed_branch_with_the_default_one(repository):
    git(repository, "update-ref refs/remotes/origin/trunk HEAD")
    done = push(repository, LOST, "topic")
    assert (done.returncode, "orphaned-addresses" in done.stdout) == (1, True)


@pytest.mark.parametrize("before", [LOST, "0" * 40])
def test_the_action_never_compares_the_default_branch_with_itself(repository, before):
    commit(repository)
    git(repository, "update-ref refs/remotes/origin/trunk HEAD")
    done = push(repository, before, "trunk")
    assert (done.returncode, "service-cluster-ip" in done.stdout) == (1, True)
    assert ("no deletion can be seen" in (repository / "summary.md").read_text()) == (before == LOST)


def test_a_base_that_is_missing_without_a_force_push_is_an_error(repository):
    assert push(repository, LOST, "trunk", forced="false").returncode == 2


def test_the_action_sees_what_a_force_push_dropped_from_the_default_branch(repository, tmp_path_factory):
    commit(repository)
    git(repository, "checkout -q HEAD^ -- manifests/ranges.yaml")
    overwritten = commit(repository)
    git(repository, "reset -q --hard HEAD^")
    clone = tmp_path_factory.mktemp("clone")
    git(clone, f"clone -q file://{repository} .")
    assert bash(f"git cat-file -e {overwritten}", clone).returncode != 0
    (fetch,) = (step for step in load("action.yml")["runs"]["steps"] if step.get("id") == "fetch")
    config = (clone / ".git/config").read_text()
    bash(fetch["run"], clone, BEFORE=overwritten, TOKEN="s3cret", GITHUB_SERVER_URL="https://git.example.com")
    assert (clone / ".git/config").read_text() == config
    assert "orphaned-addresses" in push(clone, overwritten, "trunk").stdout


def test_the_example_stores_no_token_and_the_action_reports_one(repository):
    checkout = load("examples/pipelines/github.yaml")["jobs"]["check"]["steps"][0]
    assert checkout["with"]["persist-credentials"] is False
    git(repository, "config http.https://git.example.com/.extraheader s3cret")
    output = action(repository, BASE_REF="HEAD").stdout
    assert ("persist-credentials" in output, "s3cret" in output) == (True, False)


def gitlab(repository, **variables):
    git(repository, "remote add origin https://gitlab-ci-token:s3cret@git.example.com/a/b.git")
    script = "\n".join(load("examples/pipelines/gitlab.yaml")["ipwarden"]["script"])
    variables |= {"IPWARDEN_ARGS": ". --state state.json", "CI_PROJECT_URL": "https://git.example.com/a/b"}
    return bash(script, repository, **variables)


def test_the_gitlab_job(repository):
    done = gitlab(repository, CI_MERGE_REQUEST_DIFF_BASE_SHA="HEAD", CI_MERGE_REQUEST_TARGET_BRANCH_SHA="")
    report = load("examples/pipelines/gitlab.yaml")["ipwarden"]["artifacts"]["reports"]["junit"]
    assert (done.returncode, 'failures="3"' in (repository / report).read_text()) == (1, True)
    assert "s3cret" not in (repository / ".git/config").read_text()


def test_the_gitlab_job_does_not_blame_a_request_for_what_it_was_merged_into(repository):
    fork, target = git(repository, "rev-parse HEAD"), commit(repository)
    (repository / "README.md").write_text("The request changes only this.")
    commit(repository)
    done = gitlab(repository, CI_MERGE_REQUEST_DIFF_BASE_SHA=fork, CI_MERGE_REQUEST_TARGET_BRANCH_SHA=target)
    assert done.returncode == 0, done.stdout


@pytest.fixture
def pre_commit(repository, tmp_path_factory):
    """Run a command beside the real pre-commit. The hook uses this environment, since its own needs the network."""
    (hook,) = load(".pre-commit-hooks.yaml")
    hook |= {"language": "system", "args": ["manifests", "--state=state.json"]}
    (repository / ".pre-commit-config.yaml").write_text(yaml.safe_dump({"repos": [{"repo": "local", "hooks": [hook]}]}))
    (repository / "webhook").mkdir()
    (repository / "webhook/__init__.py").write_text("raise SystemExit(0)")  # must not be imported in our place
    git(repository, "add .pre-commit-config.yaml webhook")
    git(repository, "commit -qm hook")
    home = str(tmp_path_factory.mktemp("pre-commit"))

    def run(command):
        done = bash(command, repository, PRE_COMMIT_HOME=home)
        return done.returncode, done.stdout + done.stderr

    return run


def test_the_hook_judges_only_the_change_that_is_being_committed(repository, pre_commit):
    assert pre_commit(f"pre-commit validate-manifest {ROOT}/.pre-commit-hooks.yaml && pre-commit install")[0] == 0
    status, output = pre_commit(f"git add -A && {GIT} commit -m harm")
    assert (status, "[orphaned-addresses]" in output) == (1, True)
    git(repository, "commit -qm harm --no-verify")
    assert pre_commit(f"{GIT} commit --allow-empty -m nothing")[0] == 0
    assert pre_commit("touch README.md && git add README.md && pre-commit run")[0] == 0


def test_the_hook_judges_every_file_under_all_files(repository, pre_commit):
    assert "[orphaned-addresses]" in pre_commit("pre-commit run --all-files")[1]  # a deletion that is not committed
    commit(repository)
    for prepare in ("true", "touch README.md && git add README.md"):
        status, output = pre_commit(f"{prepare} && pre-commit run --all-files")
        assert (status, "[service-cluster-ip]" in output) == (1, True)


def test_the_hook_judges_the_commits_between_from_ref_and_to_ref(repository, pre_commit):
    harm = commit(repository)
    status, output = pre_commit("pre-commit run --from-ref HEAD^ --to-ref HEAD")
    assert (status, "[orphaned-addresses]" in output) == (1, True)
    commit(repository)
    assert pre_commit("pre-commit run --from-ref HEAD^ --to-ref HEAD")[0] == 0
    status, output = pre_commit(f"git checkout -q {harm}^ && pre-commit run --from-ref HEAD --to-ref {harm}")
    assert (status, "check that out first" in output) == (1, True)
