import pytest

from tests.harness import pools
from tests.harness.objects import manifest
from tests.harness.rancher_fleet import chart_bundle, cluster_group, fleet_cluster, git_repo, selecting
from tests.harness.repository import KEEP, PRUNED, USED
from webhook.tools.render import build

TAKEN, FREE = "10.1.0.10", "10.1.0.11"
AMS, FRA, EVERY = {"clusterName": "ams"}, {"clusterName": "fra"}, {"clusterSelector": {}}
INVENTORY = [fleet_cluster("ams", {"ip": TAKEN}, env="prod"), fleet_cluster("fra", {"ip": FREE}, env="dev")]


def pinned(name, address):
    return pools.balancer(f"apps/{name}", {pools.METALLB_PIN: address})


BASE = {
    "gitrepos/all.yaml": git_repo("all", ["bundles"], [AMS, FRA]),
    "bundles/base/fleet.yaml": {"defaultNamespace": "apps"},
    "bundles/base/all.yaml": [pools.metallb_pool("10.1.0.0/24"), pinned("web", TAKEN)],
}
LISTED = BASE | {"gitrepos/clusters.yaml": [*INVENTORY, cluster_group("edge", env="prod")]}


def dns(*customizations, **settings):
    """A bundle whose overlay `clash` takes the address of web."""
    return {
        "bundles/dns/fleet.yaml": {"targetCustomizations": list(customizations), **settings},
        "bundles/dns/dns.yaml": pinned("dns", FREE),
        "bundles/dns/overlays/clash/dns.yaml": pinned("dns", TAKEN),
    }


def clash(criteria):
    return criteria | {"yaml": {"overlays": ["clash"]}}


def denied(result):
    return sorted({finding["cluster"] for finding in result.findings if finding["level"] == "deny"})


def check(repo, files):
    return repo.write(files).check(".", live=None)


@pytest.mark.parametrize(
    ("bundle", "clusters"),
    [
        pytest.param(dns(), [], id="none"),
        pytest.param(dns(clash(FRA)), ["fra"], id="name"),
        pytest.param(dns(clash(selecting(env="prod"))), ["ams"], id="selector"),
        pytest.param(dns(clash({"clusterGroup": "edge"})), ["ams"], id="group"),
        pytest.param(dns(clash({"clusterGroupSelector": {"matchLabels": {"tier": "edge"}}})), ["ams"], id="groups"),
        pytest.param(dns(clash(FRA | selecting(env="prod"))), [], id="all criteria"),
        pytest.param(dns(clash({"name": "ams"})), [], id="no criterion"),
        pytest.param(dns(clash({"clusterName": "lon"})), [], id="adds no cluster"),
        pytest.param(dns(AMS, clash(EVERY)), ["fra"], id="first match"),
        pytest.param(dns(AMS, clash(EVERY), targetCustomizationMode="AllMatches"), ["ams", "fra"], id="all matches"),
        pytest.param(dns(FRA | {"doNotDeploy": True}, clash(EVERY)), ["ams"], id="doNotDeploy"),
        pytest.param(dns(clash(EVERY), overrideTargets=[FRA]), ["fra"], id="overrideTargets"),
    ],
)
def test_which_clusters_a_customization_reaches(repo, bundle, clusters):
    assert denied(check(repo, LISTED | bundle)) == clusters


def test_a_selector_stands_for_clusters_that_are_not_in_the_repository(repo):
    targets = {"gitrepos/all.yaml": git_repo("all", ["bundles"], [selecting(env="dev"), selecting(env="prod")])}
    assert denied(check(repo, BASE | targets | dns(clash(selecting(env="prod"))))) == ["env=prod"]


def test_a_git_repo_for_every_cluster_reaches_those_that_another_names(repo):
    repos = [git_repo("base", ["bundles/base"], [EVERY]), git_repo("dns", ["bundles/d*"], [FRA])]
    assert denied(check(repo, BASE | dns(clash(FRA)) | {"gitrepos/all.yaml": repos})) == ["fra"]


def test_a_match_that_rests_on_unknown_labels_is_not_judged(repo):
    result = repo.write(BASE | dns()).change(dns(clash(selecting(env="prod"))), live=None)
    assert set(result.rules) == {"unchecked not-judged"}


def test_relabelling_a_cluster_is_judged(repo):
    repo.write(LISTED | dns(clash(selecting(env="edge"))))
    relabelled = {"gitrepos/clusters.yaml": [INVENTORY[0], fleet_cluster("fra", env="edge")]}
    assert denied(repo.change(relabelled, live=None)) == ["fra"]


@pytest.mark.parametrize(
    "patch",
    [
        f"metadata:\n  annotations:\n    {pools.METALLB_PIN}: {TAKEN}\n",
        f"- op: replace\n  path: /metadata/annotations/{pools.METALLB_PIN.replace('/', '~1')}\n  value: {TAKEN}\n",
    ],
    ids=["merge", "json"],
)
def test_a_finding_stands_in_the_overlays_patch(repo, patch):
    file = "bundles/dns/overlays/clash/dns_patch.yaml"
    repo.write(BASE | dns())
    result = repo.change(dns(clash(FRA)) | {"bundles/dns/overlays/clash/dns.yaml": None, file: patch}, live=None)
    assert [(f["rule"], f["cluster"], f["file"], f["line"]) for f in result.of("pin-duplicated")] == [
        ("pin-duplicated", "fra", file, 3)
    ]


@pytest.mark.parametrize(
    ("helm", "customization", "clusters"),
    [
        pytest.param({"values": {"address": FREE}, "valuesFiles": ["taken.yaml"]}, {}, ["ams", "fra"], id="files win"),
        pytest.param({"valuesFiles": ["taken.yaml"]}, {"values": {"address": FREE}}, ["ams"], id="customization"),
        pytest.param({"values": {"address": "${ .ClusterValues.ip }"}}, {}, ["ams"], id="template"),
        pytest.param({"values": {"address": f"${{ if .X }}{TAKEN}${{ end }}"}}, {}, [], id="computed"),
    ],
)
def test_values(repo, helm, customization, clusters):
    bundle = chart_bundle("bundles/dns", FREE, helm=helm, targetCustomizations=[FRA | {"helm": customization}])
    assert denied(check(repo, LISTED | bundle | {"bundles/dns/taken.yaml": {"address": TAKEN}})) == clusters


def test_a_pin_in_fleet_yaml_is_reported_once_at_its_line(repo):
    repo.write(BASE | chart_bundle("bundles/dns", FREE))
    text = (
        f"helm: {{chart: chart}}\ntargetCustomizations:\n- clusterName: fra\n  helm: {{values: {{address: {TAKEN}}}}}\n"
    )
    findings = repo.change({"bundles/dns/fleet.yaml": text}, live=None).findings
    assert [(f["level"], f["file"], f["line"]) for f in findings] == [("deny", "bundles/dns/fleet.yaml", 4)]
    explained = repo.command("explain", "bundles/dns/fleet.yaml", "--repo", ".")[1]
    assert "gitrepos/all.yaml" in explained
    assert "traced" in explained


@pytest.mark.parametrize("helm", [{}, {"repo": "https://charts.example.com"}], ids=["local", "remote"])
def test_kustomize_patches_what_the_chart_gives(repo, helm):
    def patch(address):
        return {"bundles/dns/after/patch.yaml": manifest("v1", "Service", "dns", spec={"loadBalancerIP": address})}

    repo.write(
        BASE
        | chart_bundle("bundles/dns", FREE, helm=helm, targetCustomizations=[FRA | {"kustomize": {"dir": "after"}}])
    )
    repo.write(patch("10.1.0.12") | {"bundles/dns/after/kustomization.yaml": {"patches": [{"path": "patch.yaml"}]}})
    findings = repo.change(patch(TAKEN), live=None).findings
    assert [(f["rule"], f["cluster"], f["file"]) for f in findings] == [
        ("pin-duplicated", "fra", "bundles/dns/after/patch.yaml")
    ]


def test_clusters_with_equal_settings_share_a_rendering(repo, monkeypatch):
    runs, run = [], build._run
    monkeypatch.setattr(build, "_run", lambda argv, *rest: runs.append(argv) or run(argv, *rest))
    targets = [{"clusterName": f"site{number}"} for number in range(12)]
    files = BASE | chart_bundle("bundles/dns", FREE) | {"gitrepos/all.yaml": git_repo("all", ["bundles"], targets)}
    assert check(repo, files).rules == []
    assert len(runs) == 1


@pytest.mark.parametrize(("ignored", "clusters"), [("old/*", []), ("c*.yaml", []), ("old/copy.yaml", ["ams", "fra"])])
def test_fleetignore_matches_base_names(repo, ignored, clusters):
    files = {"bundles/base/old/copy.yaml": pinned("old", TAKEN), "bundles/base/.fleetignore": ignored}
    assert denied(check(repo, BASE | files)) == clusters


def test_paths_lead_through_symbolic_links(repo):
    repo.write(
        BASE
        | dns(clash(EVERY))
        | {"gitrepos/all.yaml": [git_repo(n, [f"s/{n}/*"], [{"clusterName": n}]) for n in "ab"]}
    )
    for link in ("a/base", "a/dns", "b/dns"):
        (repo.folder / "s" / link).parent.mkdir(parents=True, exist_ok=True)
        (repo.folder / "s" / link).symlink_to(f"../../bundles/{link[2:]}")
    assert denied(check(repo, {})) == ["a"]


def test_a_git_repo_may_deploy_the_folder_that_it_is_in(repo):
    files = BASE | dns(clash(FRA)) | {"gitrepos/all.yaml": git_repo("all", [], [AMS, FRA])}
    assert denied(check(repo, files)) == ["fra"]


def test_a_git_repo_that_deploys_itself_shows_its_clusters_labels(repo):
    own = git_repo("own", ["bundles"], [{"clusterName": "local"}], "fleet-local")
    sites = [selecting(site=site) | {"yaml": {"overlays": [site]}} for site in "ab"]
    files = {"bundles/repos/fleet.yaml": {"targetCustomizations": sites}, "bundles/repos/overlays/b/own.yaml": own}
    result = check(repo, BASE | files | dns(clash(selecting(site="b"))) | {"gitrepos/all.yaml": own})
    assert result.rules == ["deny pin-duplicated"]


def test_without_a_git_repo_only_bundles_that_name_a_cluster_are_denied_there(repo):
    repo.write(BASE | dns(clash(FRA)))
    assert check(repo, {"gitrepos/all.yaml": None}).rules == ["warn pin-duplicated"]
    assert denied(check(repo, {"bundles/base/fleet.yaml": {"targetCustomizations": [FRA]}})) == ["fra"]


@pytest.mark.parametrize(
    ("keeps", "gone", "rules"),
    [(False, ["range", "keep", "fleet"], PRUNED), (True, ["range", "keep", "fleet"], []), (True, ["range"], PRUNED)],
    ids=["uninstall", "kept", "upgrade"],
)
def test_keep_resources_spares_objects_only_at_an_uninstall(repo, keeps, gone, rules):
    repo.write({"range.yaml": USED, "keep.yaml": KEEP, "fleet.yaml": {"keepResources": keeps}}, "bundles/net")
    repo.write({"repo.yaml": git_repo("all", ["bundles"], [], "fleet-local"), "bundles/other/fleet.yaml": "{}"})
    assert repo.change({f"bundles/net/{name}.yaml": None for name in gone}).rules == rules


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("helm:\n  chart: [a\nnamespace: b\n", "bundles/base/fleet.yaml:2: "),
        ("namespace: a\ntargetCustomizations: {a: b}\n", "fleet.yaml:2: targetCustomizations must be a list"),
    ],
)
def test_a_broken_fleet_yaml_is_an_error_with_its_line(repo, text, said):
    status, output, errors = repo.write(BASE | {"bundles/base/fleet.yaml": text}).command("check", ".")
    assert status == 2
    assert said in output + errors


def test_a_patch_that_multiplies_is_refused(repo):
    patch = "".join(f"- {{op: copy, from: /spec, path: /spec/a{number}}}\n" for number in range(60))
    repo.write(BASE | dns(clash(FRA)) | {"bundles/dns/overlays/clash/dns_patch.yaml": patch})
    status, _, errors = repo.command("check", ".")
    assert (status, "limit of 1 MiB" in errors) == (2, True)


@pytest.mark.parametrize(("gone", "rules"), [("range", PRUNED), ("fleet", [])])
def test_without_a_git_repo_a_bundle_is_compared_with_its_base(repo, gone, rules):
    repo.write({"range.yaml": USED, "keep.yaml": KEEP, "fleet.yaml": {"defaultNamespace": "a"}}, "net")
    assert repo.change({f"net/{gone}.yaml": None}).rules == rules


def test_a_bundle_that_leaves_the_paths_is_uninstalled(repo):
    repo.write({"net/range.yaml": USED, "net/fleet.yaml": "{}", "other/keep.yaml": KEEP})
    repo.write({"repo.yaml": git_repo("all", ["net", "other"], [], "fleet-local")})
    assert repo.change({"repo.yaml": git_repo("all", ["other"], [], "fleet-local")}).rules == PRUNED


def test_a_default_that_a_doubtful_customization_may_replace_is_not_denied(repo):
    def asking_for(pool):
        return pools.balancer("apps/dns", {"metallb.io/address-pool": pool})

    files = {"bundles/dns/dns.yaml": asking_for("placeholder"), "bundles/dns/overlays/clash/dns.yaml": asking_for("a")}
    assert set(check(repo, BASE | dns(clash(selecting(env="prod"))) | files).rules) == {"unchecked not-judged"}


def test_a_pin_with_an_unknown_label_in_it_is_not_judged(repo):
    repo.write(BASE | chart_bundle("bundles/dns", FREE))
    bundle = chart_bundle("bundles/dns", FREE, helm={"values": {"address": "10.1.0.${ .ClusterLabels.host }"}})
    assert set(repo.change(bundle, live=None).rules) == {"unchecked not-judged"}


def test_the_base_has_the_bundles_that_lie_outside_the_path(repo):
    shrunk = [pools.metallb_pool("10.1.0.128/25"), pinned("web", TAKEN)]
    result = repo.commit(BASE).write({"bundles/base/all.yaml": shrunk}).check("gitrepos", "--base-ref=HEAD", live=None)
    assert set(result.rules) == {"deny pool-in-use"}


@pytest.mark.parametrize("plain", [[], BASE["bundles/base/all.yaml"]], ids=["idle", "with-addresses"])
def test_without_a_git_repo_a_bundle_that_names_no_cluster_adds_none(repo, plain):
    repo.write({"base/fleet.yaml": {"defaultNamespace": "apps"}, "base/all.yaml": plain} | dns(AMS, FRA))
    config = repo.command("init")[1]
    assert "in-cluster" not in config
    for files in ({}, {".ipwarden.yaml": config}):
        report = check(repo, files).report
        pins = 2 if plain else 1
        assert {cluster["name"]: cluster["pins"] for cluster in report["clusters"]} == {"ams": pins, "fra": pins}
        assert "unnamedClusters" not in report


def test_without_a_git_repo_bundles_that_name_no_cluster_are_judged_together(repo):
    more = {"bundles/more/fleet.yaml": {"defaultNamespace": "apps"}, "bundles/more/a.yaml": pinned("more", TAKEN)}
    files = {name: content for name, content in BASE.items() if name.startswith("bundles/")}
    assert "deny pin-duplicated" in repo.write(files | dns(AMS, FRA)).change(more, live=None).rules


def test_without_a_git_repo_naming_the_first_cluster_deletes_nothing(repo):
    files = {name: content for name, content in BASE.items() if name.startswith("bundles/")}
    assert repo.write(files | dns()).change(dns(AMS), live=None).rules == []
