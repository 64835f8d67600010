"""A helmfile's environments and contexts are clusters, and whatever only helmfile could compute is a gap."""

import json

import pytest

from tests.harness import installers, pools
from tests.harness.helmfiles import CHARTS
from tests.harness.layouts import plain, synced
from tests.harness.repository import helm_release

pytestmark = pytest.mark.slow

FILE = "helmfile.yaml.gotmpl"
ENVIRONMENTS = """environments:
  ams: {values: [env/common.yaml, env/ams.yaml]}
  fra: {values: [env/common.yaml, env/fra.yaml]}
---
"""
VALUES = {"env/common.yaml": "web: 10.9.0.1\n", "env/ams.yaml": "dns: 10.9.0.2\n", "env/fra.yaml": "dns: 10.9.0.2\n"}
POOL = "  - {name: pool, namespace: metallb-system, chart: ./charts/pool}\n"


def release(name, address, *more, chart="repo/app"):
    key = "address" if chart.startswith(".") else "loadBalancerIP"
    lines = [f"- name: {name}", "namespace: apps", f"chart: {chart}", "values:", f"- {key}: {address}", *more]
    return "  " + "\n    ".join(lines) + "\n"


def helmfile(*releases, top=""):
    return {FILE: f"{top}releases:\n{''.join(releases)}"}


def found(outcome):
    return [(finding["rule"], finding["level"]) for finding in outcome.findings]


def clusters(outcome):
    return [(cluster["name"], cluster["basis"]) for cluster in outcome.report["clusters"]]


def is_denied(outcome):
    return outcome.status == 1 and {level for _, level in found(outcome)} == {"deny"}


LAN = {"lan.yaml": pools.metallb_pool("10.9.0.0/24")}  # a duplicate is denied only if its allocator is known
WEB = release("web", "10.9.0.1")


def test_a_duplicate_in_one_environment_is_denied_where_it_is_written(repo):
    apps = (release(name, f"{{{{ .Values.{name} }}}}", chart="./charts/app") for name in ("web", "dns"))
    repo.write(CHARTS | VALUES | helmfile(POOL, *apps, top=ENVIRONMENTS))
    outcome = repo.change({"env/ams.yaml": "# ams\ndns: 10.9.0.1\n"}, live=None)
    assert is_denied(outcome)
    assert clusters(outcome) == [("ams", "traced"), ("fra", "traced")]
    assert [(f["cluster"], f["file"], f["line"]) for f in outcome.findings] == [("ams", "env/ams.yaml", 2)]
    receivers = json.loads(repo.command("explain", "env/ams.yaml", "--repo", ".", "-o", "json")[1])["clusters"]
    assert {(receiver["name"], receiver["chain"][-1]["file"]) for receiver in receivers} == {("ams", FILE)}


def test_an_inline_duplicate_is_denied_at_its_own_line(repo):
    outcome = repo.write(LAN | helmfile(WEB)).change(helmfile(WEB, release("dns", "10.9.0.1")), live=None)
    assert [(f["level"], f["file"], f["line"]) for f in outcome.findings if f["rule"] == "pin-duplicated"] == [
        ("deny", FILE, 11)
    ]


def test_a_lookup_in_a_values_template_is_judged_and_not_reported(repo):
    repo.write(CHARTS | VALUES | helmfile(POOL, release("dns", "10.9.0.3", "- dns.yaml.gotmpl"), top=ENVIRONMENTS))
    repo.write({"dns.yaml.gotmpl": "{}\n"})
    assert found(repo.change({"dns.yaml.gotmpl": "loadBalancerIP: {{ .Values.dns }}\n"}, live=None)) == []


def test_the_config_that_init_prints_gives_the_same_clusters(repo):
    repo.write(VALUES | helmfile(WEB, top=ENVIRONMENTS) | {"notes.yaml": "a: b\n"}, "deploy")
    repo.write({".ipwarden.yaml": repo.command("init")[1]})
    assert clusters(repo.check(".", live=None)) == [("ams", "declared"), ("fra", "declared")]


def test_a_harmless_change_of_a_value_is_judged_and_not_reported(repo):
    repo.write(CHARTS | VALUES | helmfile(POOL, release("dns", "{{ .Values.dns }}"), top=ENVIRONMENTS))
    assert found(repo.change({"env/ams.yaml": "dns: 10.9.0.3\n"}, live=None)) == []


@pytest.mark.parametrize(
    "more",
    [
        "kubeContext: fra",
        "installed: false",
        "condition: dns.enabled",
        "set: [{name: loadBalancerIP, value: 10.9.0.3}]",
        "- other.yaml",
    ],
)
def test_a_release_that_does_not_get_the_address_there_is_no_duplicate(repo, more):
    files = helmfile(WEB, release("dns", "10.9.0.1", more), top="values: [{dns: {enabled: false}}]\n---\n")
    other = {"other.yaml": "loadBalancerIP: 10.9.0.2\n"}
    assert found(repo.write(files | other).check(".", live=None)) == []


@pytest.mark.parametrize(
    "dns",
    [
        release("dns", '{{ exec "touch" (list "ran") }}'),
        release("dns", "ref+vault://secret/dns#address"),
        release("dns", '{{ readFile "/etc/hostname" }}', chart="./charts/app"),
        release("dns", "10.9.0.1", 'installed: {{ env "DNS" }}'),
        release("dns", "10.9.0.1", 'kubeContext: {{ env "CONTEXT" }}'),
        release("dns", "10.9.0.1", '- {{ env "SITE" }}.yaml'),
        release("dns", "10.9.0.1", '{{- if env "A" }}', "- loadBalancerIP: 10.9.0.2", "{{- end }}"),
        release("dns", "10.9.0.1", "strategicMergePatches: [{spec: {loadBalancerIP: 10.9.0.2}}]"),
        '{{- if env "DNS" }}\n' + release("dns", "10.9.0.1") + "{{- end }}\n",
    ],
)
def test_what_is_computed_is_not_judged_and_nothing_is_run(repo, dns):
    hooks = "hooks: [{events: [prepare], command: touch, args: [ran]}]\n"
    repo.write(CHARTS | helmfile(POOL, WEB, top=hooks))
    outcome = repo.change(helmfile(POOL, WEB, dns, top=hooks), live=None)
    assert set(found(outcome)) == {("not-judged", "unchecked")}
    assert not (repo.folder / "ran").exists()


def test_a_computed_value_beside_a_pin_does_not_hide_it(repo):
    dns = release("dns", "10.9.0.1", '- tag: {{ requiredEnv "TAG" }}')
    assert ("pin-duplicated", "deny") in found(repo.write(LAN | helmfile(WEB)).change(helmfile(WEB, dns), live=None))


def test_bases_and_sub_helmfiles_are_followed(repo):
    child = "bases: [../environments.yaml]\n---\nreleases:\n" + release("dns", "{{ .Values.given }}")
    top = "bases: [environments.yaml]\n---\nhelmfiles: [{path: sub/*.gotmpl, values: [given.yaml]}]\n"
    repo.write(CHARTS | helmfile(POOL, WEB, top=top) | {f"sub/{FILE}": child, "given.yaml": "given: 10.9.0.2\n"})
    outcome = repo.write({"environments.yaml": "environments: {ams: {}, fra: {}}\n"}).change(
        {"given.yaml": "given: 10.9.0.1\n"}, live=None
    )
    assert is_denied(outcome)
    assert clusters(outcome) == [("ams", "traced"), ("fra", "traced")]
    assert {finding["file"] for finding in outcome.findings} == {"given.yaml"}


@pytest.mark.parametrize("more", [{}, {"lan/kustomization.yaml": {"resources": ["lan.yaml"]}}])
def test_a_folder_of_manifests_or_a_kustomization_is_a_chart_too(repo, more):
    files = helmfile("  - {name: lan, chart: ./lan}\n", release("web", "10.8.0.1"), top=ENVIRONMENTS)
    outcome = repo.write(files | VALUES | more).write(LAN, "lan").check(".", live=None)
    assert ("pin-outside-pools", "deny") in found(outcome)


def test_the_files_of_a_helmfile_d_share_their_environments(repo):
    repo.write({"helmfile.d/a.yaml": f"environments: {{ams: , fra: }}\n---\nreleases:\n{WEB}"})
    outcome = repo.write({"helmfile.d/b.yaml": "releases:\n" + release("dns", "10.9.0.1")}).check(".", live=None)
    assert clusters(outcome) == [("ams", "traced"), ("fra", "traced")]
    assert {rule for rule, _ in found(outcome)} == {"pin-duplicated"}


def test_environments_that_contest_one_context_are_kept_apart(repo):
    top = ENVIRONMENTS + "helmDefaults: {kubeContext: default}\n"
    values = VALUES | {"env/fra.yaml": "web: 10.9.0.2\ndns: 10.9.0.1\n"}
    repo.write(values | helmfile(release("web", "{{ .Values.web }}"), release("dns", "{{ .Values.dns }}"), top=top))
    outcome = repo.check(".", live=None)
    assert (found(outcome), [name for name, _ in clusters(outcome)]) == ([], ["default/ams", "default/fra"])


@pytest.mark.parametrize("top", ["", "environments: {prod: {}}\n---\n"])
def test_two_helmfiles_with_one_release_are_not_one_cluster(repo, top):
    shared = "  - {name: proxy, namespace: apps, chart: repo/proxy}\n"
    repo.write(helmfile(shared, WEB, top=top), "ams")
    repo.write(helmfile(shared, release("dns", "10.9.0.1"), top=top), "fra")
    assert "pin-duplicated" not in dict(found(repo.check(".", live=None)))


def test_only_installed_false_takes_a_pool_away(repo):
    repo.commit(CHARTS | helmfile(POOL, WEB))
    off = POOL.replace("}", ", installed: false}")
    assert is_denied(repo.write(helmfile(off, WEB)).check(".", "--base-ref=HEAD", live=None))
    assert repo.write(helmfile(WEB)).check(".", "--base-ref=HEAD", live=None).status == 0


@pytest.mark.parametrize("top", ["", "helmDefaults: {kubeContext: admin@home}\n", "environments: {a: , b: }\n---\n"])
def test_a_bootstrap_gives_neither_a_cluster_nor_a_duplicate(repo, top):
    own = helm_release("network/web", "app", values={"loadBalancerIP": "10.9.0.1"})
    repo.write(synced("clusters/home", "apps") | plain("apps", web=own))
    outcome = repo.write(helmfile(WEB, top=top), "bootstrap").check(".", live=None)
    assert (found(outcome), clusters(outcome)) == ([], [("home", "traced")])


def test_a_network_plugin_that_only_the_bootstrap_installs_is_the_clusters(repo):
    values = {"ipam": {"operator": {"clusterPoolIPv4PodCIDRList": ["10.7.0.0/16"]}}}
    releases = {"releases": [{"name": "cilium", "chart": "oci://r.example.com/cilium", "values": [values]}]}
    repo.write(synced("clusters/home", "apps") | plain("apps", web=helm_release("apps/web", "app")))
    repo.write({"bootstrap/helmfile.yaml": releases} | installers.k3s(node="10.7.0.9", disable_kube_proxy=True))
    assert found(repo.check(".", live=None)) == [("network-overlap", "deny")]


def test_a_file_outside_the_checkout_is_not_read(repo):
    (repo.folder.parent / "outside.yaml").write_text("loadBalancerIP: 10.9.0.1\n")
    (repo.folder / "link.yaml").symlink_to("../outside.yaml")
    repo.write(helmfile(WEB, release("dns", "10.9.0.2", "- ../outside.yaml", "- link.yaml")))
    assert repo.check(".", live=None).status == 0


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("releases:\n  - name: a\n   chart: b\n", f"{FILE}:3: "),
        ("releases:\n{{- if true }}\n  - name: a\n", f"{FILE}:2: this if has no end"),
        ("releases:\n  - name: {{ .Values.a\n", f"{FILE}:2: this {{{{ is not closed"),
        ("{{- if false }}\n\n\n{{- end }}\nreleases:\n  - chart: a\n", f"{FILE}:6: a release must be"),
        ("releases: {a: b}\n", f"{FILE}:1: releases must be a list"),
        (f"bases: [{FILE}]\n", "limit of 10"),
        ("environments: {" + "".join(f"e{n}: , " for n in range(201)) + "}\n---\nreleases: []\n", "limit of 200"),
        ('releases: []\n{{ $a := "a" }}' + "{{ $a = toJson (toJson $a) }}" * 40, "limit of 128 MiB"),
    ],
    ids=range(8),
)
def test_a_broken_or_runaway_helmfile_is_a_clear_error(repo, text, error):
    status, _, message = repo.write({FILE: text}).command("check", ".")
    assert (status, error in message) == (2, True), message


def test_a_helmfile_of_any_name_gives_its_chart_the_values(repo):
    pool = "releases:\n" + POOL.replace("}", ", values: [range: 10.9.0.0/24]}")
    repo.write(CHARTS | {"charts/pool/values.yaml": "range:\n", "metallb.yaml": pool, "web.yaml": f"releases:\n{WEB}"})
    assert found(repo.check(".", live=None)) == []
    outcome = repo.change({"dns.yaml": "releases:\n" + release("dns", "10.9.0.1")}, live=None)
    assert found(outcome) == [("pin-duplicated", "deny")]


@pytest.mark.parametrize(
    ("files", "is_helmfile"),
    [
        ({"apps.yaml": f"repositories: []\nreleases:\n{WEB}"}, True),
        ({"apps.yaml": "releases:\n- {name: web, chart: a/b}\n"}, True),
        ({"apps.yaml": f"project: shop\nreleases:\n{WEB}"}, False),
        ({"apps.yaml": "releases:\n- {name: web, version: 1}\n"}, False),
        ({"apps.yaml": "releases:\n- name: web\n  chart: {name: b}\n"}, False),
        ({"values-prod.yaml": f"releases:\n{WEB}"}, False),
        (
            {"charts/app/ci/prod.yaml": f"releases:\n{WEB}", "charts/app/Chart.yaml": CHARTS["charts/app/Chart.yaml"]},
            False,
        ),
    ],
)
def test_another_tools_list_of_releases_is_no_helmfile(repo, files, is_helmfile):
    sources = repo.write(files | LAN).check(".", live=None).report["sources"]
    assert any(source["type"] == "helmfile" for source in sources) == is_helmfile


@pytest.mark.parametrize(
    ("metallb", "level"),
    [("", "deny"), (", values: [loadBalancerClass: lan]", "warn"), (", installed: false", "warn")],
)
def test_a_release_of_metallb_shows_the_allocator_when_no_pool_is_in_sight(repo, metallb, level):
    allocator = f"  - {{name: metallb, namespace: lb, chart: metallb/metallb{metallb}}}\n"
    assert found(repo.write(helmfile(allocator, WEB)).check(".", live=None)) == []
    outcome = repo.change(helmfile(allocator, WEB, release("dns", "10.9.0.1")), live=None)
    assert found(outcome) == [("pin-duplicated", level)]


def test_a_values_file_may_be_named_in_lower_case(repo):
    dns = "  - {name: dns, namespace: apps, chart: repo/app, values: ['{{ .Environment.Name | lower }}.yaml']}\n"
    files = helmfile(POOL, WEB, dns, top="environments: {AMS: {}}\n---\n") | {"ams.yaml": "loadBalancerIP: 10.9.0.1\n"}
    assert is_denied(repo.write(CHARTS | files).check(".", live=None))


def test_a_helmfile_that_cannot_be_read_is_reported_and_is_no_cluster(repo):
    sites = {f"{name}/{FILE}": f"helmDefaults: {{kubeContext: {name}}}\nreleases:\n{WEB}" for name in ("ams", "fra")}
    root = {FILE: "helmfiles:\n- path: '{{ env \"SITE\" }}/helmfile.yaml.gotmpl'\n"}
    assert clusters(repo.write(sites | root).check(".", live=None)) == [("ams", "traced"), ("fra", "traced")]
    assert "one of its helmfiles is remote, missing or computed" in repo.run(".")[1]
