"""Harmless changes say nothing, and the harmful change that is most like each still does."""

import pytest

from tests.bench import replay
from tests.harness.objects import manifest
from tests.harness.repository import BAD, KEEP, UNJUDGED, URL, application, release
from webhook.model.errors import UserError
from webhook.output.writer import dump
from webhook.repository.gaps import fingerprint_of
from webhook.tools.argocd.helm_secrets import ValuesFile, values_file
from webhook.tools.render.upstream import is_upstream

CHART = {"apiVersion": "v2", "name": "web", "version": "1.0.0"}
SERVICE = """apiVersion: v1
kind: Service
metadata: {name: %s, namespace: shop}
spec: {type: LoadBalancer, loadBalancerIP: "%s", ports: [{port: 80}]}
"""


def pool(*addresses):
    return manifest("metallb.io/v1beta1", "IPAddressPool", "metallb-system/lan", spec={"addresses": list(addresses)})


def encrypted(data, kind="str"):
    return f"ENC[AES256_GCM,data:{data},iv:aXY=,tag:dGFn,type:{kind}]"


def change(repo, files):
    return repo.change(files, ".", "--offline", live=None)


def test_a_new_app_with_a_plugin_is_reported_only_if_it_has_addresses_and_no_other_is_blamed(repo):
    def app(name, content):
        settings = {"resources": ["all.yaml"], "helmCharts": [{"name": name, "repo": "https://charts.example.com"}]}
        return {
            f"apps/{name}.yaml": application(name, name, plugin={"name": "with-helm"}),
            f"{name}/kustomization.yaml": settings,
            f"{name}/all.yaml": content,
        }

    repo.write({"pool.yaml": pool("10.0.0.0/24")} | app("old", SERVICE % ("old", "10.0.0.1")))
    assert change(repo, app("postgres-operator", KEEP)).rules == []
    (finding,) = change(repo, app("new", SERVICE % ("new", "10.0.0.2"))).findings
    assert (finding["file"], "old" in finding["message"]) == ("apps/new.yaml", False)


def test_an_operator_from_a_remote_chart_says_nothing(repo):
    values = {"pooler": {"image": "pgbouncer:1.22.1.0"}, "service": {"type": "ClusterIP", "clusterIP": "None"}}
    repo.write({"pool.yaml": pool("10.0.0.0/24")})
    assert change(repo, {"db.yaml": release("db/operator", "postgres-operator", **values)}).rules == []


@pytest.mark.parametrize("key", ["image: app:%s", "tag: %s", '"version": "%s"', "--set=image.tag=%s"])
@pytest.mark.parametrize("beside", ["loadBalancerIP: {{ .ip }}", "clusterIP: {{ .ip }}", "kind: IPAddressPool"])
def test_a_version_is_no_part_of_a_fingerprint(key, beside):
    def of(version, address):
        return fingerprint_of([f"{beside}\n{key % version}\nip: {address}\n"])

    assert of("4.0.9.2", "10.0.0.1") == of("4.0.10.1", "10.0.0.1") != of("4.0.9.2", "10.0.0.2")


def test_an_image_tag_in_jsonnet_says_nothing(repo):
    text = "{image: 'app:%s', prefix: '%s'}"
    repo.write({"apps/web.yaml": application("web", "web"), "web/main.jsonnet": text % ("1.2.3", "10.0.0")})
    assert change(repo, {"web/main.jsonnet": text % ("1.2.4", "10.0.0")}).rules == []
    assert change(repo, {"web/main.jsonnet": text % ("1.2.4", "10.0.1")}).rules == UNJUDGED


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://github.com/other/db/releases/download/v1.2.3/db.yaml", True),
        ("https://raw.githubusercontent.com/other/db/v1.2.3/all.yaml", True),
        ("github.com/other/db/config/crd?ref=main", True),
        ("github.com/other/db/config?ref=main", False),
        ("github.com/other/net/pools?ref=v1.2.3", False),
        ("git@github.com:Acme/platform//base?ref=v1.2.3", False),
        ("https://git.example.com/other/db?ref=v1.2.3", False),
    ],
)
def test_which_remote_resources_are_another_projects(url, expected):
    assert (is_upstream(url, [URL]), is_upstream(url, [])) == (expected, False)


@pytest.mark.parametrize(("owner", "expected"), [("other", []), ("acme", UNJUDGED)])
def test_a_new_release_of_a_remote_resource_is_reported_only_if_it_may_be_ours(repo, owner, expected):
    def at(version):
        return {"db/kustomization.yaml": {"resources": ["a.yaml", f"https://github.com/{owner}/db/all?ref={version}"]}}

    repo.git("remote", "add", "origin", URL)
    assert change(repo.write(at("v1.0.0") | {"db/a.yaml": KEEP}), at("v1.1.0")).rules == expected


@pytest.mark.parametrize("need", ['{{ required "give a host" .Values.host }}', "{{ .Values.cluster.host }}"])
def test_a_chart_that_needs_its_clusters_values_does_not_stop_the_run(repo, need):
    repo.write({"web/Chart.yaml": CHART, "web/templates/keep.yaml": KEEP, "pool.yaml": pool("10.0.0.0/24")})
    assert change(repo, {"web/templates/host.yaml": f"# {need}"}).rules == []
    (finding,) = change(repo, {"web/templates/web.yaml": SERVICE % ("web", "10.0.0.1")}).findings
    assert "needs its cluster's values" in finding["message"]


@pytest.mark.parametrize(
    ("addresses", "is_empty"),
    [
        ("{{ toJson .Values.list }}", True),
        ('["{{ .Values.ip }}"]', True),
        ('["{{ .Values.ip }}/32"]', True),
        ('["{{ .Values.ip }}-{{ .Values.ip }}"]', True),
        ('["10.0.0.0/33"]', False),
    ],
)
def test_a_default_that_a_chart_leaves_empty_is_denied_only_once_its_values_are_known(repo, addresses, is_empty):
    template = dump(pool("ADDRESSES")).replace("\n  - ADDRESSES", f" {addresses}")
    repo.write({"lan/Chart.yaml": CHART, "lan/values.yaml": {"list": [], "ip": ""}, "lan/templates/p.yaml": template})
    assert repo.check(".", live=None).rules == [f"{'warn' if is_empty else 'deny'} pool-invalid"]
    assert repo.check("lan", "--values=lan/values.yaml", live=None).rules == ["deny pool-invalid"]
    assert repo.write({"app.yaml": application("lan", "lan")}).check(".", live=None).rules == ["deny pool-invalid"]


def test_a_chart_that_needs_more_than_its_application_gives_still_does(repo):
    repo.write({"web/Chart.yaml": CHART, "web/templates/keep.yaml": KEEP, "app.yaml": application("web", "web")})
    with pytest.raises(UserError, match=r"nil pointer.*fix the chart or its values"):
        change(repo, {"web/templates/host.yaml": "# {{ .Values.cluster.host }}"})


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("a.yaml", ValuesFile("a.yaml")),
        ("secrets://../a.yaml", ValuesFile("../a.yaml", True)),
        ("secrets://?sops!a.yaml", ValuesFile("a.yaml", True, True)),
        ("secrets+age-import:///keys/key.txt?a.yaml", ValuesFile("a.yaml", True)),
        ("secrets+gpg-import-kubernetes://argocd/keys#key.asc?a.yaml", ValuesFile("a.yaml", True)),
    ],
)
def test_the_file_that_helm_secrets_reads(entry, expected):
    assert values_file(entry) == expected


def test_encrypted_values_do_not_hide_the_others_and_are_not_passed_over(repo):
    def secrets(password="YQ==", ip="YQ==", switch="YQ=="):
        return {"secrets.yaml": {"password": encrypted(password), "ip": encrypted(ip), "on": encrypted(switch, "bool")}}

    files = {
        "app.yaml": application("web", "web", helm={"valueFiles": ["../open.yaml", "secrets://../secrets.yaml"]}),
        "open.yaml": {"openIP": "10.0.0.1"},
        "pool.yaml": pool("10.0.0.0/24"),
        "taken.yaml": SERVICE % ("taken", "10.0.0.2"),
        "web/Chart.yaml": CHART,
        "web/templates/open.yaml": SERVICE % ("open", "{{ .Values.openIP }}"),
        "web/templates/hidden.yaml": SERVICE % ("hidden", "{{ .Values.ip }}"),
    }
    repo.write(files | secrets())
    assert change(repo, secrets("Yg==")).rules == []
    assert change(repo, secrets("Yg==", "Yg==")).rules == UNJUDGED
    assert change(repo, secrets("Yg==", "Yg==", "Yg==")).rules == UNJUDGED
    assert "10.0.0.2" in change(repo, {"open.yaml": {"openIP": "10.0.0.2"}}).findings[0]["message"]


def test_a_file_that_was_not_yaml_before_stops_only_a_change_to_it(repo):
    broken = "apiVersion: metallb.io/v1beta1\nkind: IPAddressPool\nmetadata: {name: old}\nspec:\n  addresses: [%s\n"
    repo.write({"old.yaml": broken % "10.0.1.0/24", "pool.yaml": pool("10.0.0.0/24")})
    assert change(repo, {"README.md": "Hello"}).rules == []
    assert change(repo, {"web.yaml": SERVICE % ("web", "10.0.1.1")}).status == 0
    with pytest.raises(UserError, match=r"old\.yaml"):
        change(repo, {"old.yaml": broken % "10.0.2.0/24"})


@pytest.mark.parametrize(
    ("folder", "first", "expected"),
    [
        ("examples", "CHANGEME_START", []),
        ("examples", "10.0.0.300", ["warn pool-invalid"]),
        ("net", "CHANGEME_START", ["deny pool-invalid"]),
    ],
)
def test_a_sample_may_leave_a_blank(repo, folder, first, expected):
    repo.write({"apps/keep.yaml": KEEP})
    assert change(repo, {f"{folder}/pool.yaml": pool(f"{first}-10.0.0.9")}).rules == expected


def test_a_replay_counts_commits_and_leaves_the_checkout_alone(repo, capsys):
    repo.commit({"keep.yaml": KEEP}).commit({"README.md": "Hello"}).commit({"bad.yaml": BAD})
    before = repo.git("reflog")
    replay.main([str(repo.folder)])
    printed = capsys.readouterr().out
    assert "deny range-unusable bad.yaml" in printed
    assert printed.endswith("total: 2 commits, 1 with a finding, 1 with a denial, 0 with an error\n")
    assert (repo.git("reflog"), repo.git("status", "--short")) == (before, "")
