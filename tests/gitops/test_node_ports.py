"""Node ports in a repository. tests/cluster compares the rules for plain manifests with the API server."""

import json

import pytest

from tests.harness.node_ports import exposed
from tests.harness.objects import manifest
from tests.harness.repository import fleet, flux, release
from tests.harness.warden import write_state
from webhook.gitops.nodeports.values import ports_in
from webhook.model.ports import read_port_range
from webhook.output.writer import dump_all
from webhook.repository.node_ports import node_ports_written

TAKEN, MAYBE_TAKEN, UNJUDGED = ["deny node-port-taken"], ["warn node-port-taken"], ["unchecked not-judged"]
OUTSIDE, MAYBE_OUTSIDE = ["deny node-port-out-of-range"], ["warn node-port-out-of-range"]
WEB = {"web.yaml": exposed("shop/web", 30080)}
NODE_PORT = {"type": "NodePort"}
FLAG = "service-node-port-range"


def line_of(repo, finding):
    return (repo.folder / finding["file"]).read_text().splitlines()[finding["line"] - 1]


HTTP = {"nodePorts": {"http": 30080}}
INTERNAL = HTTP | {"enabled": True, "annotations": {"a": "b"}}


def nginx(**service):
    return {"controller": {"service": service}}


def mesh(**service):
    return {"clustermesh": {"useAPIServer": True, "apiserver": {"service": service}}}


@pytest.mark.parametrize(
    ("chart", "values", "expected"),
    [
        ("app", {"service": NODE_PORT | {"nodePort": 30080}}, "certain"),
        ("app", {"service": NODE_PORT | {"nodePorts": {"http": "30080", "https": ""}}}, "certain"),
        ("app", {"service": NODE_PORT | {"nodePortHttps": 30080}}, "certain"),
        ("app", {"service": NODE_PORT | {"httpNodePort": 30080}}, "certain"),
        ("app", {"service": {"a": {"type": "LoadBalancer", "ports": {"http": {"nodePort": 30080}}}}}, "certain"),
        ("app", {"service": NODE_PORT, "ports": {"web": {"port": 80, "nodePort": 30080}}}, "certain"),
        ("app", {"expose": {"type": "nodePort", "nodePort": {"ports": [{"port": 80, "nodePort": 30080}]}}}, "certain"),
        ("app", {"service": {"nodePort": 30080}}, "guess"),
        ("app", {"service": {"type": "LoadBalancer", "nodePort": 30080}}, "guess"),
        ("app", {"service": {"type": "LoadBalancer", "healthCheckNodePort": 30080}}, "guess"),
        ("app", {"service": NODE_PORT | {"healthCheckNodePort": 30080}}, None),
        ("app", {"service": {"type": "ClusterIP", "nodePort": 30080}}, None),
        ("app", {"service": {"type": "ClusterIP"}, "ports": {"web": {"nodePort": 30080}}}, None),
        ("app", {"ui": {"enabled": False, "service": NODE_PORT | {"nodePort": 30080}}}, None),
        ("app", {"service": NODE_PORT | {"nodePort": 0, "allocateLoadBalancerNodePorts": False}}, None),
        ("traefik", {"ports": {"web": {"nodePort": 30080}}}, "certain"),
        ("traefik", {"ports": {"web": {"nodePort": 30080, "expose": {"default": False}}}}, None),
        ("traefik", {"service": {"spec": {"type": "ClusterIP"}}, "ports": {"web": {"nodePort": 30080}}}, None),
        ("traefik", {"ports": {"web": {"nodePort": 30080, "expose": {"internal": False}}}}, "certain"),
        ("traefik", {"ports": {"metrics": {"nodePort": 30080}}}, None),
        ("traefik", {"ports": {"ssh": {"nodePort": 30080, "expose": {"default": True}}}}, "certain"),
        ("ingress-nginx", nginx(nodePorts={"tcp": {"22": 30080}}) | {"tcp": {"22": "git/ssh:22"}}, "certain"),
        ("ingress-nginx", nginx(nodePorts={"tcp": {"22": 30080}}), None),
        ("ingress-nginx", nginx(**HTTP), "certain"),
        ("ingress-nginx", nginx(**HTTP, enableHttp=False), None),
        ("ingress-nginx", nginx(**HTTP, external={"enabled": False}), None),
        ("ingress-nginx", nginx(internal=INTERNAL, external={"enabled": False}), "certain"),
        ("ingress-nginx", nginx(internal=INTERNAL, type="ClusterIP"), None),
        ("ingress-nginx", nginx(internal=INTERNAL | {"annotations": {}}), None),
        ("ingress-nginx", {"controller": {"metrics": {"service": NODE_PORT | {"nodePort": 30080}}}}, None),
        ("ingress-nginx", {"controller": {"service": {"internal": {"nodePorts": {"http": 30080}}}}}, None),
        ("cilium", {"ingressController": {"enabled": True, "service": {"secureNodePort": 30080}}}, "certain"),
        ("cilium", {"ingressController": {"service": {"insecureNodePort": 30080}}}, None),
        ("cilium", mesh(nodePort=30080), "certain"),
        ("cilium", mesh(nodePort=30080, type="LoadBalancer"), None),
        ("cilium", {"clustermesh": {"apiserver": {"service": NODE_PORT | {"nodePort": 30080}}}}, None),
        ("cilium", {"nodePort": {"enabled": True, "range": "30000,32767"}}, None),
    ],
)
def test_the_spellings_in_values(chart, values, expected):
    used = [port for port in ports_in(values, {chart: ""}) if port.is_used]
    assert [(port.text, "guess" if port.doubt else "certain") for port in used] == (
        [("30080", expected)] if expected else []
    )


@pytest.mark.parametrize(
    ("text", "ports"),
    [
        ("- nodePort: 30080 # nodePort: 1", ["30080"]),
        ("nodePorts:\n  http: 30080\n  https: ${P}\nport: 80", ["30080", "${P}"]),
        ("- path: /spec/ports/0/nodePort\n  value: 30080", ["30080"]),
        ("node_port = var.port", ["var.port"]),
        ("k3s server --service-node-port-range=80-32767", ["80-32767"]),
        ("NODE_PORT: 3000\nredis_node_port: 6379\ntype: NodePort\nnodePort: 0", []),
    ],
)
def test_node_ports_in_any_text(text, ports):
    assert [port.text for port in node_ports_written(text)] == ports


def test_the_forms_of_a_range():
    texts = ("80-90", "80+10", "80", "90-80", "80-65536", "80,90")
    assert list(map(read_port_range, texts)) == [range(80, 91), range(80, 91), range(80, 81), None, None, None]


@pytest.mark.parametrize(
    ("content", "rules"),
    [
        (release("apps/app", service=NODE_PORT | {"nodePort": 30080}), TAKEN),
        (release("apps/app", service=NODE_PORT | {"nodePort": 30081}), []),
        (release("apps/app", service={"nodePort": 30080}), MAYBE_TAKEN),
        (release("apps/app", service={"type": "ClusterIP", "nodePort": 30080}), []),
        (release("apps/app", extraObjects=[exposed("apps/extra", 30080)]), TAKEN),
        (manifest("db.example.com/v1", "Db", "apps/db", spec={"service": NODE_PORT | {"nodePort": 30080}}), TAKEN),
    ],
)
def test_a_clash_is_reported_at_its_line(repo, content, rules):
    result = repo.write(WEB).change({"new.yaml": content}, live=None)
    assert result.rules == rules
    assert all(found["file"] == "new.yaml" and "30080" in line_of(repo, found) for found in result.findings)
    assert all(found["related"][0]["file"] == "web.yaml" for found in result.findings)


def test_clustermesh_has_a_node_port_by_default(repo):
    repo.write({"web.yaml": exposed("shop/web", 32379)})
    assert repo.change({"cilium.yaml": release("kube-system/cilium", "cilium", **mesh())}, live=None).rules == TAKEN


@pytest.mark.slow
def test_a_patch_is_compared_with_a_kustomization_that_has_only_a_node_port(repo):
    patch = {"target": {"kind": "Service"}, "patch": "- {op: add, path: /spec/ports/0/nodePort, value: 30080}"}
    repo.write({"a/kustomization.yaml": "resources: [web.yaml]\nnamePrefix: a-", "a/web.yaml": WEB["web.yaml"]})
    repo.write({"b/kustomization.yaml": "resources: [api.yaml]", "b/api.yaml": exposed("shop/api", 0)})
    result = repo.change({"b/kustomization.yaml": {"resources": ["api.yaml"], "patches": [patch]}}, live=None)
    assert result.rules == TAKEN
    assert "30080" in line_of(repo, result.findings[0])


def test_an_old_fault_is_not_blamed_on_the_change(repo):
    repo.write(WEB | {"api.yaml": exposed("shop/api", 30080, 40000)})
    assert repo.change({"api.yaml": exposed("shop/api", 30080, 40000, 30081)}, live=None).rules == []


def test_other_clusters_alternatives_and_fixtures_are_left_in_peace(repo):
    repo.write(fleet(ams=WEB, fra={"api.yaml": exposed("shop/api", 30081)}))
    change = {"apps/fra/api.yaml": exposed("shop/api", 30080), "tests/fixtures/a.yaml": exposed("shop/a", 30080)}
    assert repo.change(change, live=None).rules == []


def test_a_clash_between_folders_that_may_be_two_clusters_warns(repo):
    repo.write({"dev/web.yaml": exposed("shop/web", 30080), "prod/web.yaml": exposed("shop/web", 30081)})
    assert repo.change({"prod/api.yaml": exposed("shop/api", 30080)}, live=None).rules == MAYBE_TAKEN


@pytest.mark.slow
def test_overlays_of_one_base_may_have_the_same_port(repo):
    repo.write({"base/kustomization.yaml": "resources: [web.yaml]", "base/web.yaml": exposed("web", 30080)})
    repo.write({"overlays/dev/kustomization.yaml": "resources: [../../base]\nnamespace: dev"})
    result = repo.change({"overlays/prod/kustomization.yaml": "resources: [../../base]\nnamespace: prod"}, live=None)
    assert result.status == 0


@pytest.mark.parametrize(
    ("live", "content", "rules"),
    [
        (exposed("shop/web", 30080), exposed("shop/api", 30080), TAKEN),
        (exposed("shop/web", 0), exposed("shop/api", 30080), []),  # as an older snapshot has it
        (exposed("shop/web", 30080), exposed("shop/web", 30080), []),
        (exposed("shop/web", 30080), exposed("web", 30080), []),
        (exposed("shop/web", 8080), exposed("shop/web", 8080), []),
        (exposed("shop/blog-http", 30080), release("shop/blog", service=NODE_PORT | {"nodePort": 30080}), []),
        (exposed("shop/blog-http", 8080), release("shop/blog", service=NODE_PORT | {"nodePort": 8080}), []),
        (exposed("shop/web", 30080), release("shop/blog", service=NODE_PORT | {"nodePort": 30080}), TAKEN),
    ],
)
def test_against_a_live_service(repo, live, content, rules):
    assert repo.change({"new.yaml": content}, live=[live]).rules == rules


def test_a_port_that_moves_from_a_release_depends_on_the_order(repo):
    repo.write({"app.yaml": release("shop/blog", service=NODE_PORT | {"nodePort": 30080})})
    change = WEB | {"app.yaml": release("shop/blog", service=NODE_PORT | {"nodePort": 30081})}
    assert repo.change(change, live=[exposed("shop/blog", 30080)]).rules == ["warn apply-order"]


def kubeadm(version, extra_args):
    header = {"apiVersion": f"kubeadm.k8s.io/{version}", "kind": "ClusterConfiguration"}
    return header | {"apiServer": {"extraArgs": extra_args}}


def cluster_api(text):
    reference = {"controlPlaneRef": {"kind": "KubeadmControlPlane", "name": "a"}}
    config = {"kubeadmConfigSpec": {"clusterConfiguration": {"apiServer": {"extraArgs": {FLAG: text}}}}}
    return [
        manifest("cluster.x-k8s.io/v1beta1", "Cluster", "default/a", spec=reference),
        manifest("controlplane.cluster.x-k8s.io/v1beta1", "KubeadmControlPlane", "default/a", spec=config),
    ]


def talos(text):
    cluster = {"clusterName": "a", "apiServer": {"extraArgs": {FLAG: text}}}
    return {"version": "v1alpha1", "machine": {"type": "controlplane"}, "cluster": cluster}


INSTALLERS = {
    "kubeadm": lambda text: kubeadm("v1beta3", {FLAG: text}),
    "kubeadm's list": lambda text: kubeadm("v1beta4", [{"name": FLAG, "value": text}]),
    "Cluster API": cluster_api,
    "Talos": talos,
    "k3s": lambda text: {FLAG: text},
    "k3s's flag": lambda text: {FLAG: "1-2", "kube-apiserver-arg": [f"{FLAG}={text}"]},
    "k0s": lambda text: manifest(
        "k0s.k0sproject.io/v1beta1", "ClusterConfig", "k0s", spec={"api": {"extraArgs": {FLAG: text}}}
    ),
    "OpenShift": lambda text: manifest(
        "config.openshift.io/v1", "Network", "cluster", spec={"serviceNodePortRange": text}
    ),
}


@pytest.mark.parametrize("name", INSTALLERS)
def test_the_installers_range_decides(repo, name):
    repo.write({"setup.yaml": INSTALLERS[name]("30000-40000")})
    if name in ("Cluster API", "OpenShift"):  # nothing else says which cluster these describe
        repo.write({".ipwarden.yaml": "clusters: [{name: a, paths: [.]}]"})
    added = repo.change({"web.yaml": [exposed("shop/web", 35000), exposed("shop/api", 40001)]}, live=None)
    assert (added.rules, "40001" in line_of(repo, added.findings[0])) == (OUTSIDE, True)
    shrunk = repo.change({"setup.yaml": INSTALLERS[name]("30000-34000")}, live=None)
    assert (shrunk.rules, "30000-34000" in line_of(repo, shrunk.findings[0])) == (OUTSIDE, True)


@pytest.mark.parametrize(
    ("flags", "rules"),
    [({}, OUTSIDE), ({FLAG: "80-40000"}, []), ({FLAG: "${RANGE}"}, UNJUDGED)],
)
def test_a_range_that_changes_under_a_live_port(repo, flags, rules):
    repo.write({"kubeadm.yaml": kubeadm("v1beta3", {FLAG: "30000-40000"})} | WEB)
    assert repo.change({"kubeadm.yaml": kubeadm("v1beta3", flags)}, live=[exposed("a/b", 35000)]).rules == rules


def templated(text):
    return dump_all([exposed("shop/api", 30081)]).replace("30081", text)


def patched_release(port):
    patch = f"- op: add\n  path: /spec/ports/0/nodePort\n  value: {port}\n"
    written = release("apps/app")
    written["spec"]["postRenderers"] = [{"kustomize": {"patches": [{"target": {"kind": "Service"}, "patch": patch}]}}]
    return written


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("api.yaml", lambda word: templated(f"${{PORT_{word}}}")),
        ("api.yaml", lambda word: templated(f"{{{{ port_{word} }}}}")),
        ("api.yaml.j2", templated),
        ("app.yaml", lambda word: release("apps/app", service=NODE_PORT | {"nodePort": f"${{PORT_{word}}}"})),
        ("app.yaml", patched_release),
        ("main.tf", lambda word: f"port {{\n  node_port = {word}\n}}\n"),
    ],
)
def test_a_changed_port_that_cannot_be_read_is_not_judged(repo, file, content):
    repo.write(WEB | {file: content("30090")})
    assert repo.change({"other.yaml": exposed("shop/other", 30082)}, live=None).rules == []
    assert repo.change({file: content("30091")}, live=None).rules == UNJUDGED


def test_the_state_stands_in_for_a_port_that_is_a_template(repo):
    repo.write({"api.yaml": templated("${PORT}")})
    assert repo.change(WEB, live=[exposed("shop/api", 30080)]).rules == MAYBE_TAKEN


def test_a_variable_that_flux_fills_in_is_judged(repo):
    def link(port):
        return {"clusters/a/apps.yaml": flux("flux-system/apps", "./apps", postBuild={"substitute": {"P": port}})}

    repo.write(link("30081") | {"apps/web.yaml": WEB["web.yaml"], "apps/api.yaml": templated("${P}")})
    assert repo.change(link("30080"), live=None).rules == TAKEN


@pytest.mark.parametrize(("recorded", "rules"), [("", MAYBE_OUTSIDE), ("30000-32767", OUTSIDE * 2), ("80-32767", [])])
def test_audit_reports_both_rules(repo, recorded, rules):
    data = {"ClusterConfiguration": dump_all([kubeadm("v1beta4", [{"name": FLAG, "value": recorded}])])}
    record = manifest("v1", "ConfigMap", "kube-system/kubeadm-config", data=data)
    services = [exposed("shop/a", 30080, 80), exposed("shop/b", 30080, 443)]
    _, output, _ = repo.command(
        "audit", "--state", write_state(repo.folder / "s.json", record, *services), "-o", "json"
    )
    found = [f"{finding['level']} {finding['rule']}" for finding in json.loads(output)["findings"]]
    assert sorted(rule for rule in found if "node-port" in rule) == sorted(TAKEN + rules)
