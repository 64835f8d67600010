"""Argo CD's cluster generator, and charts of Applications with a values file for each cluster."""

import json
from base64 import b64encode

import pytest

from tests.harness import pools as p
from tests.harness.objects import manifest
from tests.harness.repository import KEEP, URL, application
from webhook.output.reports.report import FORMATS
from webhook.output.writer import dump

LOCAL = "https://kubernetes.default.svc"
DUPLICATED = ["deny pin-duplicated"]
POOL = p.metallb_pool("172.20.0.0/28")
EVERY = {"clusters": {}}


def pin(name, address="172.20.0.1"):
    return p.balancer(f"a/{name}", {p.METALLB_PIN: address})


def secret(name, annotations=None, server="", **labels):
    meta = {"labels": {"argocd.argoproj.io/secret-type": "cluster", **labels}, "annotations": annotations or {}}
    entries = {"name": name, "server": server or f"https://{name}.example.com", "config": "hunter2"}
    return manifest("v1", "Secret", f"argocd/cluster-{name}", meta, stringData=entries)


def selecting(**labels):
    return {"clusters": {"selector": {"matchLabels": labels}}}


def application_set(generator, path="sites/{{.name}}", source=None, key="net", **spec):
    own = application("", path, spec={"destination": {"server": "{{.server}}"}}, **source or {})["spec"]
    template = {"metadata": {"name": key + "-{{.name}}"}, "spec": own}
    spec = {"goTemplate": True, "generators": [generator], "template": template, **spec}
    if not spec["goTemplate"]:
        spec = json.loads(json.dumps(spec).replace("{{.", "{{"))
    return manifest("argoproj.io/v1alpha1", "ApplicationSet", f"argocd/{key}", spec=spec)


def sent_to(path, **destination):
    return application(path, path, spec={"destination": destination})


def pins_by_cluster(result):
    return {cluster["name"]: cluster["pins"] for cluster in result.report["clusters"] if cluster["pins"]}


SITES = {f"sites/{name}/all.yaml": [POOL, pin(name)] for name in ("oslo", "riga")}
SECRETS = {"hub/oslo.yaml": secret("oslo", env="prod"), "hub/riga.yaml": secret("riga", env="lab")}
BOTH = {"oslo": 1, "riga": 1}
FOLDERS = {"git": {"repoURL": URL, "directories": [{"path": "sites/{{.name}}"}]}}
BY_DEFAULT = {"clusters": {"values": {"site": "oslo"}}}
OVERRIDE = {"clusters": selecting(env="lab")["clusters"] | {"values": {"site": "{{.name}}"}}}
NOT_LAB = {"matchExpressions": [{"key": "env", "operator": "NotIn", "values": ["lab"]}]}


@pytest.mark.parametrize("is_go", [True, False])
@pytest.mark.parametrize(
    ("generator", "path", "expected"),
    [
        (EVERY, "sites/{{.nameNormalized}}", BOTH),
        (selecting(env="prod"), "sites/{{.name}}", {"oslo": 1}),
        ({"clusters": {"selector": NOT_LAB}}, "sites/{{.name}}", {"oslo": 1}),
        (EVERY | {"selector": {"matchLabels": {"name": "riga"}}}, "sites/{{.name}}", {"riga": 1}),
        ({"matrix": {"generators": [EVERY, FOLDERS]}}, "sites/{{.path.basename}}", BOTH),
        (
            {"merge": {"mergeKeys": ["server"], "generators": [BY_DEFAULT, OVERRIDE]}},
            "sites/{{.values.site}}",
            BOTH | {"in-cluster": 1},
        ),
    ],
)
def test_each_selected_cluster_gets_its_own_folder(repo, generator, path, expected, is_go):
    sites = {file: objects for file, objects in SITES.items() if file.split("/")[1] in expected}
    repo.write(sites | SECRETS | {"hub/set.yaml": application_set(generator, path, goTemplate=is_go)})
    result = repo.check(".", live=None)
    assert (result.rules, pins_by_cluster(result)) == ([], expected)
    assert {cluster["basis"] for cluster in result.report["clusters"] if cluster["name"] in BOTH} == {"traced"}


def encoded(plain):
    data = {key: b64encode(text.encode()).decode() for key, text in plain["stringData"].items()}
    return {key: value for key, value in plain.items() if key != "stringData"} | {"data": data}


def external(plain):
    template = {"metadata": plain["metadata"], "data": plain["stringData"]}
    return manifest("external-secrets.io/v1", "ExternalSecret", "argocd/oslo", spec={"target": {"template": template}})


def from_a_config_map(plain):
    source = {"configMap": {"name": "entries", "items": [{"key": "name"}, {"key": "server"}]}}
    spec = {"target": {"template": {"metadata": plain["metadata"], "templateFrom": [source]}}}
    entries = plain["stringData"] | {"server": "https://{{ .host }}"}
    return [external(plain) | {"spec": spec}, manifest("v1", "ConfigMap", "argocd/entries", data=entries)]


@pytest.mark.parametrize(
    ("written", "destination"),
    [
        (from_a_config_map, {"name": "oslo"}),
        (dict, {"name": "oslo"}),
        (encoded, {"server": "https://oslo.example.com/"}),
        (external, {"name": "oslo"}),
    ],
)
def test_a_name_and_a_server_are_one_cluster(repo, written, destination):
    hub = {"hub/oslo.yaml": written(secret("oslo")), "hub/set.yaml": application_set(EVERY)}
    repo.write(SITES | hub | {"hub/more.yaml": sent_to("more", **destination), "more/a.yaml": pin("more")})
    result = repo.check(".", live=None)
    assert result.rules == DUPLICATED
    assert "hunter2" not in json.dumps(result.report)


TOKEN = "Zq7bearer9Xw"
CREDENTIALS = json.dumps({"bearerToken": TOKEN, "proxyUrl": "http://172.29.9.9:3128"})


@pytest.mark.parametrize("written", [dict, encoded, external])
def test_only_the_name_server_labels_and_annotations_of_a_cluster_secret_are_read(repo, written, monkeypatch):
    monkeypatch.setattr("webhook.model.secrets.remember", lambda value: None)  # so that masking hides no leak

    def registered(address, config):
        plain = secret("oslo", {"web": address}, env="prod")
        return written(plain | {"stringData": plain["stringData"] | {"config": config}})

    hub = {
        "hub/set.yaml": application_set(selecting(env="prod")),
        "hub/web.yaml": application_set(selecting(env="prod"), "web", VALUES, key="web"),
        "hub/thief.yaml": application_set(selecting(env="prod"), "absent/{{.config}}", key="thief"),
        "hub/oslo.yaml": registered("172.20.0.2", "{}"),
    }
    repo.commit(hub | {"sites/oslo/all.yaml": [POOL, pin("shop")]})
    repo.write({"hub/oslo.yaml": registered("172.20.0.1", CREDENTIALS)})
    checks = [repo.command("check", ".", "--base-ref=HEAD", "--all", "-o", form) for form in FORMATS]
    assert all(status == 1 and "pin-duplicated" in output for status, output, _ in checks)
    views = ["init", "audit --repo=. -o json", "ranges --repo=. -o html", "explain 172.20.0.1 --repo=."]
    said = [*checks, *(repo.command(*view.split()) for view in views)]
    assert all("oslo" in output for _, output, _ in said)
    printed = "".join(output + errors for _, output, errors in said)
    for hidden in (TOKEN, "bearerToken", "172.29.9.9", b64encode(CREDENTIALS.encode()).decode()[:24]):
        assert hidden not in printed


def test_secrets_are_found_in_a_kustomization_that_has_nothing_else(repo):
    secrets = {"secrets/all.yaml": list(SECRETS.values()), "secrets/kustomization.yaml": {"resources": ["all.yaml"]}}
    repo.write(SITES | secrets | {"hub/all.yaml": [application_set(EVERY), application("secrets", "secrets")]})
    assert pins_by_cluster(repo.check(".", live=None)) == BOTH


def test_a_generators_file_that_is_commented_out_does_not_hide_the_others(repo):
    files = {"git": {"repoURL": URL, "files": [{"path": "config/*.yaml"}]}}
    generator = {"matrix": {"generators": [files, EVERY]}}
    repo.write({"config/on.yaml": {"folder": "sites"}, "config/off.yaml": "# folder: other\n"})
    repo.write(SITES | SECRETS | {"hub/set.yaml": application_set(generator, "{{.folder}}/{{.name}}")})
    assert pins_by_cluster(repo.check(".", live=None)) == BOTH


def test_a_secret_for_the_hub_names_no_second_cluster(repo):
    hub = [secret("oslo", server=LOCAL), application_set(EVERY), sent_to("more", name="oslo")]
    assert (
        repo.write(SITES | {"hub/all.yaml": hub, "more/a.yaml": pin("more")}).check(".", live=None).rules == DUPLICATED
    )


@pytest.mark.parametrize("name", ["ENC[AES256_GCM,data:abc]", "${NAME}"])
def test_a_set_is_not_expanded_if_a_name_cannot_be_read(repo, name):
    unreadable = secret("riga") | {"stringData": {"name": name}}
    repo.write(SITES | SECRETS | {"hub/riga.yaml": unreadable, "hub/set.yaml": application_set(EVERY)})
    problems = [source["problem"] or "" for source in repo.check(".", live=None).report["sources"]]
    assert any("the name in a cluster's Secret cannot be read" in problem for problem in problems)


def test_without_go_templates_the_halves_of_a_matrix_may_not_disagree(repo):
    generator = {"matrix": {"generators": [{"list": {"elements": [{"name": "web"}]}}, EVERY]}}
    repo.write(SECRETS | {"hub/set.yaml": application_set(generator, goTemplate=False)})
    problems = [source["problem"] or "" for source in repo.check(".", live=None).report["sources"]]
    assert any("both generators of its matrix set name" in problem for problem in problems)


def balancer_for(generator, **spec):
    """The set gives a pool to the clusters that it selects, and oslo has a pin from elsewhere."""
    hub = {"hub/set.yaml": application_set(generator, "pools/{{.metadata.labels.env}}", **spec)}
    pools = {"pools/prod/p.yaml": POOL, "pools/lab/p.yaml": p.metallb_pool("172.21.0.0/28")}
    return SECRETS | hub | pools | {"hub/shop.yaml": sent_to("shop", name="oslo"), "shop/a.yaml": pin("shop")}


def is_denied(result):
    return any(rule.startswith("deny") for rule in result.rules)


@pytest.mark.parametrize(
    ("generator", "change", "policy", "expected"),
    [
        pytest.param(EVERY, {"hub/oslo.yaml": secret("oslo", env="lab")}, {}, True, id="moved"),
        pytest.param(EVERY, {"hub/oslo.yaml": secret("oslo", env="prod", team="a")}, {}, False, id="harmless"),
        pytest.param(selecting(env="prod"), {"hub/oslo.yaml": secret("oslo", env="lab")}, {}, True, id="deleted"),
        pytest.param(
            selecting(env="prod"),
            {"hub/oslo.yaml": secret("oslo", env="lab")},
            {"preserveResourcesOnDeletion": True},
            False,
            id="preserved",
        ),
        pytest.param(EVERY, {"hub/oslo.yaml": secret("oslo", env="lab")}, {"applicationsSync": "create-only"}, False),
        pytest.param(EVERY, {"hub/oslo.yaml": secret("oslo", env="lab")}, {"applicationsSync": "create-update"}, True),
        pytest.param(
            selecting(env="prod"),
            {"hub/oslo.yaml": secret("oslo", env="lab"), "pools/prod/p.yaml": p.metallb_pool("172.22.0.0/28")},
            {"applicationsSync": "create-only"},
            True,
            id="a-frozen-application-still-syncs",
        ),
    ],
)
def test_relabelling_a_cluster(repo, generator, change, policy, expected):
    result = repo.write(balancer_for(generator, syncPolicy=policy)).change(change, live=None)
    assert is_denied(result) if expected else result.rules == []


@pytest.mark.parametrize(
    "before", [None, secret("old-name", server="https://oslo.example.com")], ids=["new", "renamed"]
)
def test_a_cluster_stays_the_same_when_its_secret_comes_or_is_renamed(repo, before):
    files = {"hub/shop.yaml": sent_to("shop", server="https://oslo.example.com"), "shop/a.yaml": [POOL, pin("shop")]}
    repo.write(files | ({"hub/oslo.yaml": before} if before else {}))
    result = repo.change({"hub/oslo.yaml": secret("oslo")}, live=None)
    assert result.rules == []
    assert len([cluster for cluster in result.report["clusters"] if cluster["name"] != "in-cluster"]) == 1


def test_a_selector_that_drops_a_cluster_deletes_its_pool(repo):
    assert is_denied(repo.write(balancer_for(EVERY)).change(balancer_for(selecting(env="lab")), live=None))


ADDRESS = "{{.metadata.annotations.web}}"
VALUES = {"repoURL": "https://charts.example.com", "chart": "web"}
VALUES["helm"] = {"values": f"service:\n  type: LoadBalancer\n  loadBalancerIP: {ADDRESS}\n"}
PATCH = {"kustomize": {"patches": [{"patch": dump(pin("web", ADDRESS))}]}}


@pytest.mark.parametrize(
    "settings",
    [{"source": VALUES}, {"source": PATCH}, {"templatePatch": json.dumps({"spec": {"source": PATCH}})}],
    ids=["values", "patch", "templatePatch"],
)
def test_an_address_in_an_annotation_is_judged_at_its_line(repo, settings):
    web = {"web/kustomization.yaml": {"resources": ["a.yaml"]}, "web/a.yaml": pin("web", "172.20.0.9")}
    hub = {"hub/set.yaml": application_set(EVERY), "hub/web.yaml": application_set(EVERY, "web", key="web", **settings)}
    repo.write({"sites/oslo/all.yaml": [POOL, pin("shop")], "hub/oslo.yaml": secret("oslo", {"web": "172.20.0.2"})})
    repo.write(hub | ({} if settings.get("source") is VALUES else web))
    result = repo.change({"hub/oslo.yaml": secret("oslo", {"web": "172.20.0.1"})}, live=None)
    assert result.rules == DUPLICATED
    (finding,) = result.findings
    assert finding["file"] == "hub/oslo.yaml"
    assert "172.20.0.1" in (repo.folder / finding["file"]).read_text().split("\n")[finding["line"] - 1]


def test_without_secrets_the_configs_clusters_are_generated(repo):
    config = {"clusters": [{"name": name, "paths": [f"sites/{name}"]} for name in BOTH]}
    repo.write(SITES | {".ipwarden.yaml": config, "hub/set.yaml": application_set(EVERY, "more/{{.name}}")})
    repo.write({"more/oslo/a.yaml": pin("more", "172.20.0.2"), "more/riga/a.yaml": KEEP})
    assert repo.check(".", live=None).rules == []
    assert repo.change({"more/oslo/a.yaml": pin("more")}, live=None).rules == DUPLICATED


def test_a_folder_that_the_config_lists_and_a_set_applies_does_not_collide_with_itself(repo):
    config = {"clusters": [{"name": name, "paths": [f"sites/{name}"]} for name in BOTH]}
    web = pin("web")
    del web["metadata"]["namespace"]
    applied = application_set(EVERY)
    applied["spec"]["template"]["spec"]["destination"]["namespace"] = "shop"
    repo.write(SITES | {".ipwarden.yaml": config, "hub/set.yaml": applied, "sites/oslo/all.yaml": [POOL, web]})
    assert not is_denied(repo.check(".", live=None))


def test_a_set_of_one_clusters_own_argo_cd_is_not_sent_to_the_others(repo):
    config = {"clusters": [{"name": name, "paths": [f"sites/{name}"]} for name in BOTH]}
    own = {"sites/oslo/set.yaml": application_set(EVERY, "more"), "more/a.yaml": pin("more", "172.20.0.2")}
    repo.write(SITES | own | {".ipwarden.yaml": config, "sites/riga/b.yaml": pin("other", "172.20.0.2")})
    assert not is_denied(repo.check(".", live=None))


def test_the_config_may_name_a_cluster_by_its_server(repo):
    config = {"clusters": [{"name": "north", "paths": ["more"], "destination": "https://oslo.example.com"}]}
    repo.write(SITES | SECRETS | {".ipwarden.yaml": config, "hub/set.yaml": application_set(EVERY)})
    assert repo.write({"more/a.yaml": pin("more")}).check(".", live=None).rules == DUPLICATED


def chart_of_applications(destination, **values):
    template = dump(application("net", "sites/{{ .Values.site }}", spec={"destination": destination}))
    files = {f"apps/values-{name}.yaml": own for name, own in values.items()}
    chart = {"apiVersion": "v2", "name": "apps", "version": "1.0.0"}
    return files | {"apps/Chart.yaml": chart, "apps/templates/net.yaml": template}


@pytest.mark.parametrize("destination", [{"server": LOCAL}, {"name": "{{ .Values.site }}"}], ids=["own", "hub"])
def test_a_chart_of_applications_gives_a_cluster_for_each_values_file(repo, destination):
    repo.write(SITES | chart_of_applications(destination, oslo={"site": "oslo"}, riga={"site": "riga"}))
    result = repo.check(".", live=None)
    assert (result.rules, pins_by_cluster(result)) == ([], BOTH)
    assert repo.change({"sites/riga/more.yaml": pin("more")}, live=None).rules == DUPLICATED


def test_values_files_that_do_not_contradict_each_other_are_no_clusters(repo):
    repo.write(SITES | chart_of_applications({"server": LOCAL}, network={"site": "oslo"}, storage={"disks": 2}))
    assert not {"network", "storage"} & {cluster["name"] for cluster in repo.check(".", live=None).report["clusters"]}


def test_a_chart_that_applies_itself_keeps_all_its_clusters(repo):
    itself = application("apps", "apps", helm={"valueFiles": ["values-{{ .Values.site }}.yaml"]})
    files = chart_of_applications({"server": LOCAL}, oslo={"site": "oslo"}, riga={"site": "riga"})
    result = repo.write(SITES | files | {"apps/templates/self.yaml": dump(itself)}).check(".", live=None)
    assert (result.rules, pins_by_cluster(result)) == ([], BOTH)


def test_a_root_application_for_each_values_file_keeps_its_cluster(repo):
    files = chart_of_applications({"server": LOCAL}, oslo={"site": "oslo"}, riga={"site": "riga"})
    for name in BOTH:
        files[f"clusters/{name}/root.yaml"] = application("root", "apps", helm={"valueFiles": [f"values-{name}.yaml"]})
    result = repo.write(SITES | files).check(".", live=None)
    assert (result.rules, pins_by_cluster(result)) == ([], BOTH)
