"""A report is public, and a pull request is untrusted: what must not be printed, contacted or left behind."""

import io
import json
import os
import signal
import subprocess
import tarfile
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from xml.etree import ElementTree

import pytest

from tests.harness import pools as p
from tests.harness.objects import manifest, service_cidr
from tests.harness.process import until
from tests.harness.repository import BAD, KEEP, UNJUDGED, UNUSABLE, application, flux, helm_release
from tests.harness.warden import IPWARDEN
from webhook.model import secrets
from webhook.output.reports.report import FORMATS
from webhook.output.writer import dump

CHART = {"apiVersion": "v2", "name": "net", "version": "1.0.0"}
SECRET = "Hunter2_Xyzzy"


def substituted(obj, value=SECRET):
    secret = manifest("v1", "Secret", "a/vars", data={"V": b64encode(value.encode()).decode()})
    variables = {"substituteFrom": [{"kind": "Secret", "name": "vars"}]}
    return {"app.yaml": [flux("a/net", "net", postBuild=variables), secret], "net/a.yaml": obj}


def generated(**generator):
    return {"kustomization.yaml": {"secretGenerator": [{"name": "s", **generator}]}}


LEAKS = {
    "pin": substituted([p.metallb_pool("10.1.0.0/24"), p.balancer("a/web", {p.METALLB_PIN: "${V}"})]),
    "pool": substituted(p.metallb_pool("${V}")),
    "name": substituted(service_cidr("${V}", "127.0.0.0/24")),
    "part": substituted(service_cidr("a", "${V:0:9}")),
    "path": substituted(flux("a/more", "${V}")),
    "literal": generated(literals=[f"A={SECRET}", "B"]),
    "bare literal": generated(literals=[SECRET]),
    "patch": {
        "kustomization.yaml": {
            "resources": ["a.yaml"],
            "patches": [{"patch": dump({"kind": "Secret", "stringData": {"a": SECRET}})}],
        },
        "a.yaml": KEEP,
    },
    "values": {
        "app.yaml": [
            helm_release("a/net", "chart", valuesFrom=[{"kind": "Secret", "name": "v"}]),
            manifest("v1", "Secret", "a/v", stringData={"values.yaml": f"token: {SECRET}"}),
        ],
        "chart/Chart.yaml": CHART,
        "chart/templates/a.yaml": "{{ fail .Values.token }}",
    },
    "query": {"kustomization.yaml": {"resources": [f"http://127.0.0.1:1/a.yaml?ref=v1&private_token={SECRET}"]}},
    "repository": {"app.yaml": application("a", "absent", repoURL=f"https://git.example.com/a?private_token={SECRET}")},
}


@pytest.mark.parametrize("where", LEAKS)
def test_no_format_and_no_error_shows_a_secret(repo, where):
    repo.write(LEAKS[where])
    said = {form: repo.command("check", ".", "--strict", "-o", form) for form in FORMATS}
    said["audit"] = repo.command("audit", "--repo=.")
    said["map"] = repo.command("ranges", "--repo=.", "-o", "html")
    assert [form for form, (_, *streams) in said.items() if "hunter2" in "".join(streams).lower()] == []
    assert secrets.MASK in "".join(said["json"][1:])
    if said["json"][0] != 2:
        json.loads(said["json"][1]), json.loads(said["sarif"][1]), ElementTree.fromstring(said["junit"][1])


def test_a_secrets_value_that_is_an_address_is_shown(repo):
    (finding,) = repo.write(substituted(service_cidr("a", "${V}"), "127.0.0.0/24")).check(".").findings
    assert "127.0.0.0/24" in finding["message"]


@pytest.mark.parametrize(
    ("value", "text", "expected"),
    [
        ('a<b>&"pass"', "it is a&lt;b&gt;&amp;&quot;pass&quot;.", "it is ***&quot;."),
        ("two\nlines", r"two\nlines and two%0Alines", "*** and ***"),
        ("My_Range", "write my-range", "write ***"),
        ("one1,two2", "not one1", "not ***"),
        ("x7" * 200, "x7" * 160 + "... is cut", "*** is cut"),
        ("pool", "a pool, and pools", "a ***, and pools"),
        ("10.0.0.1-10.0.0.9, fd00::/64", "10.0.0.1-10.0.0.9", "10.0.0.1-10.0.0.9"),
        ("tcp", "https://me:pw@host/a?ref=v1&token=t0p tcp", "https://host/a?ref=v1&token=*** tcp"),
    ],
)
def test_a_value_is_masked_however_it_is_spelt(value, text, expected):
    secrets.forget_all()
    secrets.remember(value)
    assert secrets.masked(text) == expected
    secrets.forget_all()


@pytest.fixture
def server():
    """It serves a range that is denied, and keeps the path of each request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            listener.requests.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(dump(BAD).encode() if "bad" in self.path else b"{}")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        listener.requests, listener.url = [], f"http://127.0.0.1:{listener.server_port}"
        Thread(target=listener.serve_forever, args=(0.01,)).start()
        yield listener
        listener.shutdown()


def plugin(path):
    return {"apiVersion": "builtin", "kind": "PatchTransformer", "metadata": {"name": "p"}, "path": path}


REMOTE_FIELDS = {
    "resource": lambda url: {"resources": ["a.yaml", url]},
    "repository": lambda url: {"resources": ["a.yaml", f"{url}/a/b.git//c"]},
    "component": lambda url: {"components": [f"{url}/a/b.git//c"]},
    "patch": lambda url: {"patches": [{"path": url}]},
    "merge": lambda url: {"patchesStrategicMerge": [url]},
    "json-patch": lambda url: {"patchesJson6902": [{"path": url, "target": {"name": "keep"}}]},
    "file": lambda url: {"configMapGenerator": [{"name": "c", "files": [f"key={url}"]}]},
    "env": lambda url: {"configMapGenerator": [{"name": "c", "envs": [url]}]},
    "replacement": lambda url: {"replacements": [{"path": url}]},
    "schema": lambda url: {"openapi": {"path": url}},
    "configuration": lambda url: {"configurations": [url]},
    "transformer": lambda url: {"transformers": [url]},
    "plugin": lambda url: {"transformers": [dump(plugin(url))]},
}


@pytest.mark.parametrize("field", REMOTE_FIELDS)
def test_a_change_cannot_choose_a_host_to_contact(repo, server, field):
    repo.write({"app/kustomization.yaml": {"resources": ["a.yaml"]}, "app/a.yaml": KEEP, "README.md": server.url})
    result = repo.change(
        {"app/kustomization.yaml": {"resources": ["a.yaml"]} | REMOTE_FIELDS[field](f"{server.url}/x")}
    )
    assert (server.requests, result.rules) == ([], UNJUDGED)
    assert "the base does not name the host 127.0.0.1:" in result.findings[0]["message"]
    repo.command("check", ".", "--offline")
    assert server.requests == []
    repo.command("check", ".")
    assert server.requests, "without a base, kustomize does load it"


def test_a_host_that_the_base_names_is_contacted_unless_offline(repo, server):
    repo.write({"one/kustomization.yaml": {"resources": [f"{server.url}/empty"]}, "keep.yaml": KEEP})
    assert repo.change({"two/kustomization.yaml": {"resources": [f"{server.url}/bad"]}}).rules == UNUSABLE
    server.requests.clear()
    assert (repo.check(".", "--base-ref=HEAD", "--offline").rules, server.requests) == (UNJUDGED, [])


def test_offline_reads_no_cluster(repo):
    repo.write({"a.yaml": BAD, ".ipwarden.yaml": {"clusters": [{"name": "a", "paths": ["."], "context": "absent"}]}})
    result = repo.check("--offline", live=None)
    assert (result.status, "--offline" in result.report["notices"][0]) == (1, True)
    assert repo.command("check", ".", "--offline", "--cluster")[0] == 2


def packed(files):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(f"sub/{name}")
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    return archive.getvalue()


@pytest.mark.parametrize("keyword", ["$ref", "$schema"])
@pytest.mark.parametrize("is_packed", [False, True])
def test_a_charts_schema_causes_no_request(repo, server, keyword, is_packed):
    files = {"values.schema.json": json.dumps({keyword: f"{server.url}/schema"}), "templates/bad.yaml": dump(BAD)}
    repo.write({"Chart.yaml": CHART, "charts/.keep": ""} | ({} if is_packed else files))
    if is_packed:
        (repo.folder / "charts/sub-1.0.0.tgz").write_bytes(
            packed({"Chart.yaml": dump(CHART | {"name": "sub"})} | files)
        )
    assert (repo.check(".").rules, server.requests) == (UNUSABLE, [])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_leaves_no_checkout_and_no_program_behind(repo, tmp_path, number):
    repo.commit({f"{name}/kustomization.yaml": {"resources": ["a.yaml"], "namePrefix": name} for name in "abcdefgh"})
    repo.commit({f"{name}/a.yaml": BAD for name in "abcdefgh"})
    repo.write({"../bin/kustomize": f"#!/bin/sh\necho $$ >> {tmp_path}/started\nexec sleep 100\n", "../tmp/.keep": ""})
    (tmp_path / "bin/kustomize").chmod(0o755)
    env = os.environ | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "TMPDIR": str(tmp_path / "tmp")}

    def as_in_a_terminal():  # a background job starts with SIGINT ignored
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen([IPWARDEN, "check", ".", "--base-ref=HEAD"], env=env, preexec_fn=as_in_a_terminal) as process:
        until((tmp_path / "started").exists)
        process.send_signal(number)
        assert process.wait(30) == 128 + number
    assert [path.name for path in (tmp_path / "tmp").iterdir()] == [".keep"]
    for pid in (tmp_path / "started").read_text().split():
        with pytest.raises(ProcessLookupError):
            os.kill(int(pid), 0)


@pytest.mark.parametrize("end", ["", ".", ";", "),"])
def test_punctuation_that_may_end_a_token_is_masked(end):
    assert secrets.without_url_credentials(f"https://host/a?token=t0p{end} b") == "https://host/a?token=*** b"
    assert secrets.without_url_credentials(f"https://host/a?token=***{end}t0p b") == "https://host/a?token=*** b"


def test_a_sentence_keeps_its_punctuation_after_a_masked_url(repo):
    remote = {"kustomization.yaml": {"resources": [f"http://127.0.0.1:1/a.yaml?token={SECRET}."]}}
    (source,) = repo.write(remote).check(".", "--offline").report["sources"]
    assert "http://127.0.0.1:1/a.yaml?token=***; " in source["problem"]
