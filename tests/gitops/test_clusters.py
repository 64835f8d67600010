"""Which cluster each source goes to, with no configuration; and the commands that show a repository's plan."""

import json

import pytest

from tests.harness import pools as p
from tests.harness.announcements import l2
from tests.harness.objects import allocated, manifest, node, service_cidr
from tests.harness.repository import KEEP, application, fleet, flux, release
from tests.harness.warden import write_state

pytestmark = pytest.mark.slow


def pinned(key, ip):
    return p.balancer(key, {p.METALLB_PIN: ip})


def site(number):
    return {"pool.yaml": p.metallb_pool(f"10.{number}.0.0/28"), "web.yaml": pinned("shop/web", f"10.{number}.0.1")}


TWO = fleet(ams=site(1), fra=site(2))


def found(result):
    return [(finding["level"], finding["rule"], finding["cluster"]) for finding in result.findings]


def sent_to(cluster):
    return application(cluster, f"apps/{cluster}", spec={"destination": {"name": cluster, "namespace": "shop"}})


APPS = {name: content for name, content in TWO.items() if name.startswith("apps/")}
INSTANCE = "fluxcd.controlplane.io/v1", "FluxInstance", "flux-system/flux"
LAYOUTS = {
    "flux-system": TWO,
    "siblings": {name: content for name, content in TWO.items() if "flux-system" not in name},
    "flux-operator": {
        name: manifest(*INSTANCE, spec={"sync": {"path": content["spec"]["path"]}}) if "sync" in name else content
        for name, content in TWO.items()
    },
    "argo-cd": APPS | {"argocd/apps.yaml": [sent_to("ams"), sent_to("fra")]},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_cluster_is_judged_by_itself_and_named(repo, layout):
    assert repo.write(LAYOUTS[layout]).check(".", "--strict", live=None).status == 0
    result = repo.change({"apps/fra/db.yaml": pinned("shop/db", "10.1.0.2")}, live=None)
    assert found(result) == [("deny", "pin-outside-pools", "fra")]
    assert repo.check(".", "--only=ams", live=None).findings == []


def test_a_root_may_be_named_in_generated_values(repo):
    values = {"instance": {"sync": {"path": "./clusters/fra"}}}
    kustomization = {"resources": list(site(2)), "configMapGenerator": [{"name": "flux", "files": ["flux.yaml"]}]}
    files = {name: content for name, content in TWO.items() if name != "clusters/fra/flux-system/sync.yaml"}
    files["clusters/fra/all.yaml"] = flux("flux-system/all", "./apps/fra")
    del files["clusters/fra/apps.yaml"]
    repo.write(files).write({"flux.yaml": values, "kustomization.yaml": kustomization}, "apps/fra")
    assert [cluster["name"] for cluster in repo.check(".", live=None).report["clusters"]] == ["ams", "fra"]


def test_two_definitions_for_one_cluster_are_denied(repo):
    more = {"clusters/ams/more.yaml": flux("flux-system/more", "./more"), "more/p.yaml": p.metallb_pool("10.1.0.0/27")}
    assert found(repo.write(TWO).change(more, live=None)) == [("deny", "duplicate-object", "ams")]


@pytest.mark.parametrize("files", [TWO, site(1)])
@pytest.mark.parametrize("folder", ["examples", ".archive", "archive/old", "tests/fixtures"])
def test_a_sample_is_not_compared_with_a_cluster(repo, files, folder):
    sample = {"pool.yaml": p.metallb_pool("10.1.0.0/24"), "db.yaml": pinned("shop/db", "10.1.0.1")}
    assert repo.write(files).write(sample, folder).check(".", "--strict", live=None).findings == []


def test_clusters_that_cannot_be_told_apart_are_said_once_and_not_denied(repo):
    result = repo.write(APPS).check(".", live=None)
    assert (result.status, result.rules) == (0, ["unchecked not-judged"])
    assert "`ipwarden init .`" in result.findings[0]["message"]


@pytest.mark.parametrize("files", [APPS, *LAYOUTS.values()])
def test_what_init_prints_is_picked_up_and_judges_the_same(repo, files):
    repo.write(files).write({".ipwarden.yaml": repo.command("init")[1]})
    assert repo.check(".", "--strict", live=None).findings == []
    result = repo.change({"apps/fra/db.yaml": pinned("shop/db", "10.2.0.1")}, live=None)
    assert found(result) == [("deny", "pin-duplicated", "fra")]


def test_the_repositorys_config_gives_way_to_a_flag(repo):
    repo.write(site(1) | {"db.yaml": pinned("a/db", "10.9.0.1"), ".ipwarden.yaml": "rules: {pin-outside-pools: warn}"})
    assert repo.check(".", live=None).rules == ["warn pin-outside-pools"]
    assert repo.write({".other": "{}"}).check(".", "--config=.other", live=None).rules == ["deny pin-outside-pools"]


def test_a_state_goes_to_the_cluster_that_it_is_like(repo):
    live = [p.metallb_pool("10.2.0.0/28"), p.balancer("other/unpinned", has="10.2.0.5")]
    files = {f"apps/{name}/db.yaml": pinned("a/db", f"10.{n}.0.5") for n, name in enumerate(("ams", "fra"), 1)}
    denials = [finding for finding in found(repo.write(TWO).change(files, live=live)) if finding[0] == "deny"]
    assert denials == [("deny", "pin-duplicated", "fra")]


def test_snapshots_of_different_clusters_are_refused(repo, tmp_path):
    states = [
        write_state(
            tmp_path / f"{n}.json", service_cidr("kubernetes", f"10.{n}.0.0/16"), *allocated("a/b", f"10.{n}.0.9")
        )
        for n in (96, 97)
    ]
    status, _, error = repo.write(site(1)).command("check", ".", *(f"--state={state}" for state in states))
    assert (status, "96.json" in error, "97.json" in error) == (2, True, True)


def test_an_unknown_cluster_is_an_error_that_names_the_others(repo):
    status, _, error = repo.write(TWO).command("check", ".", "--only=lon")
    assert (status, "ams and fra" in error) == (2, True)


def test_a_clean_run_is_a_few_lines(repo):
    charts = {f"apps/ams/app-{n}.yaml": release(f"a/app-{n}", image="v1") for n in range(30)}
    lines = repo.write(TWO | charts).run(".")[1].splitlines()
    assert "Cluster ams: 0 networks, 1 pool, 1 pin; no state" in lines
    assert len(lines) < 8


def test_ranges_shows_each_clusters_plan_with_files_and_lines(repo):
    clusters = json.loads(repo.write(TWO).command("ranges", "--repo=.", "-ojson")[1])["clusters"]
    rows = {
        cluster["name"]: [(row["addresses"], row["file"], row["depth"]) for row in cluster["plan"]]
        for cluster in clusters
    }
    assert rows["fra"] == [("10.2.0.0/28", "apps/fra/pool.yaml", 0), ("10.2.0.1", "apps/fra/web.yaml", 1)]
    for row in clusters[0]["plan"]:
        assert row["addresses"] in (repo.folder / row["file"]).read_text().splitlines()[row["line"] - 1]


@pytest.mark.parametrize("target", [["10.2.0.1"], ["pool", "--only=fra"], ["IPAddressPool/pool", "--only=fra"]])
def test_explain_finds_an_address_or_a_pool_in_a_repository(repo, target):
    status, output, _ = repo.write(TWO).command("explain", *target, "--repo=.")
    assert (status, "Cluster fra" in output, "apps/fra/web.yaml:" in output, "ams" in output) == (0, True, True, False)


def test_audit_reports_what_stands_in_a_repository(repo):
    repo.write(TWO | {"apps/fra/db.yaml": pinned("shop/db", "10.9.0.1")}).commit()
    status, output, _ = repo.command("audit", "--repo=.", "-ojson")
    (finding,) = json.loads(output)["findings"]
    assert (status, finding["cluster"], finding["file"]) == (1, "fra", "apps/fra/db.yaml")


def test_a_suggested_address_is_free_and_says_what_it_cannot_know(repo, tmp_path):
    repo.write(site(1) | {"app.yaml": release("a/app", service={"loadBalancerIP": "10.1.0.2"})})
    _, output, notice = repo.command("ranges", "--repo=.", "--suggest-address", "--count=2")
    assert (output.split(), "unpinned Services" in notice) == (["10.1.0.3", "10.1.0.4"], True)
    live = [service_cidr("kubernetes", "10.96.0.0/16"), p.balancer("a/b", has="10.1.0.3"), node("n", ip="10.1.0.4")]
    state = write_state(tmp_path / "state.json", *live, l2())
    assert repo.command("ranges", "--repo=.", "--suggest-address=pool", "--state", state)[1:] == ("10.1.0.5\n", "")


@pytest.mark.parametrize("stray", [{}, {"notes/keep.yaml": KEEP}], ids=["alone", "with a stray file"])
def test_a_fleet_below_examples_that_is_the_path_has_only_its_own_clusters(repo, stray):
    repo.write(fleet(ams={"keep.yaml": KEEP}, fra={"keep.yaml": KEEP}) | stray, below="examples/fleet")
    report = repo.check("examples/fleet", live=None).report
    assert ([cluster["name"] for cluster in report["clusters"]], report.get("unnamedClusters")) == (
        ["ams", "fra"],
        None,
    )
