"""A kubeconfig gives the identity that it gives kubectl, or is refused by name."""

import base64
import json
import os
import re
import shutil
import subprocess
import sys
import time

import pytest

from tests.harness.process import free_port
from tests.harness.warden import IPWARDEN, ipwarden

# Writes to standard error, keeps what it was told, and answers with the next token in its list.
PLUGIN = f"""#!{sys.executable}
import json, os, pathlib, sys, time
folder = pathlib.Path(__file__).parent
first, *rest = (folder / "tokens").read_text().split()
(folder / "tokens").write_text(" ".join(rest or [first]))
(folder / "info").write_text(os.environ["KUBERNETES_EXEC_INFO"])
print("log in, please", file=sys.stderr)
time.sleep(float(os.environ.get("DELAY", 0)))
status = {{"token": first, "expirationTimestamp": os.environ.get("EXPIRES")}}
print(json.dumps({{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}}))
sys.exit(first == "fail")
"""
EXEC = {"apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin", "interactiveMode": "Never"}


@pytest.fixture
def kubeconfig(cluster, tmp_path):
    """Writes a user's file, apart from the cluster's and after an empty one. Returns the environment that has them."""
    shutil.copy(cluster.folder / "pki/ca.crt", tmp_path)
    (tmp_path / "empty").touch()
    (tmp_path / "user").mkdir()
    (tmp_path / "user/plugin").write_text(PLUGIN)
    (tmp_path / "user/plugin").chmod(0o755)

    def write(user, tokens="", **settings):
        server = {"server": f"https://127.0.0.1:{cluster.port}", "certificate-authority": "ca.crt", **settings}
        context = {"name": "c", "context": {"cluster": "c", "user": "u"}}
        first = {"clusters": [{"name": "c", "cluster": server}], "contexts": [context], "current-context": "c"}
        (tmp_path / "cluster").write_text(json.dumps(first))
        (tmp_path / "user/config").write_text(
            json.dumps({"users": [{"name": "u", "user": user}], "current-context": "x"})
        )
        (tmp_path / "user/tokens").write_text(tokens)
        return cluster.env | {
            "KUBECONFIG": os.pathsep.join(str(tmp_path / n) for n in ("empty", "cluster", "user/config"))
        }

    return write


def outcome(env):
    done = ipwarden("ranges", env=env)
    return done.returncode, re.sub("ipwarden: using the config in .*\n", "", done.stderr)


def test_a_token_file_is_relative_to_its_own_file_and_beats_a_token(cluster, kubeconfig):
    assert outcome(kubeconfig({"token": "stale", "tokenFile": "tokens"}, cluster.token + "\n")) == (0, "")


def test_impersonation_is_sent(cluster, kubeconfig):
    assert 'User "viewer" cannot list' in outcome(kubeconfig({"token": cluster.token, "as": "viewer"}))[1]
    assert outcome(kubeconfig({"token": cluster.token, "as": "viewer", "as-groups": ["a", "system:masters"]})) == (
        0,
        "",
    )


def test_a_plugin_is_heard_told_of_the_cluster_and_run_again_after_a_401(cluster, kubeconfig, tmp_path):
    env = kubeconfig({"exec": EXEC | {"provideClusterInfo": True}}, f"stale {cluster.token}")
    assert outcome(env | {"EXPIRES": "2999-01-01T00:00:00Z"}) == (0, "log in, please\n" * 2)
    told = json.loads((tmp_path / "user/info").read_text())["spec"]["cluster"]
    assert base64.b64decode(told["certificate-authority-data"]) == (tmp_path / "ca.crt").read_bytes()


def test_a_slow_plugin_does_not_end_a_watch(cluster, kubeconfig):
    env = kubeconfig({"exec": EXEC}, f"stale {cluster.token}") | {"DELAY": "4", "EXPIRES": "2000-01-01T00:00:00Z"}
    with subprocess.Popen([IPWARDEN, "services", "--watch"], env=env, stdout=subprocess.PIPE, text=True) as watch:
        try:
            assert json.loads(watch.stdout.readline())["event"] == "synced"
        finally:
            watch.terminate()


def jwt(expires):
    return "e30." + base64.urlsafe_b64encode(json.dumps({"exp": expires}).encode()).decode().rstrip("=") + ".x"


def test_what_cannot_be_used_is_refused_by_name(kubeconfig):
    issuer = {"idp-issuer-url": f"https://127.0.0.1:{free_port()}", "refresh-token": "hunter2", "client-id": "a"}
    refusals = {
        "exited with 1": ({"exec": EXEC}, {}),
        "plugin absent: No such file or directory\nipwarden: get it here": (
            {"exec": EXEC | {"command": "absent", "installHint": "get it here"}},
            {},
        ),
        "has expired; run `kubectl": ({"auth-provider": {"name": "oidc", "config": issuer | {"id-token": jwt(1)}}}, {}),
        "Unauthorized": ({"auth-provider": {"name": "oidc", "config": {"id-token": jwt(time.time() + 999)}}}, {}),
        "gcp is not supported": ({"auth-provider": {"name": "gcp"}}, {}),
        "socks5 proxy": ({}, {"proxy-url": "socks5://me:hunter2@127.0.0.1:1"}),
        "percent-encode": ({}, {"proxy-url": "http://me:hunter2/x@127.0.0.1:1"}),
        "no answer": ({}, {"proxy-url": f"http://me:hunter2@127.0.0.1:{free_port()}"}),
    }
    for words, (user, settings) in refusals.items():
        status, said = outcome(kubeconfig(user, "fail", **settings))
        assert (status, words in said, "hunter2" in said) == (2, True, False), said
