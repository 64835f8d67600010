"""A finding is placed at the line that a user has to edit: where the address is written, and not where it is used."""

import pytest

from tests.harness import pools as p
from tests.harness.layouts import LAN, argo, built, pinned, plain, synced
from tests.harness.objects import manifest
from tests.harness.repository import application, flux, helm_release, release
from webhook.engine.claim import Place
from webhook.repository.origin import where_written

pytestmark = pytest.mark.slow

TAKEN, OTHER = "10.1.0.9", "10.1.0.4"
PIN_PATH = "/metadata/annotations/" + p.METALLB_PIN.replace("/", "~1")
JSON_PATCH = f"- op: replace\n  path: {PIN_PATH}\n  value: {TAKEN}\n"
TARGET = {"kind": "Service", "name": "chat"}
PATCH = manifest("v1", "Service", "shop/chat")
PATCH["metadata"]["annotations"] = {p.METALLB_PIN: TAKEN}
BASE = built("app/base", chat=pinned("chat", OTHER))
SETTINGS = manifest("v1", "ConfigMap", "flux-system/settings", data={"UNUSED": "1", "CHAT_IP": TAKEN})
FROM_SETTINGS = {"substituteFrom": [{"kind": "ConfigMap", "name": "settings"}]}
CHART = {
    "chart/Chart.yaml": {"apiVersion": "v2", "name": "chat", "version": "1.0.0"},
    "chart/values.yaml": {"replicas": 1, "vip": OTHER},
    "chart/templates/chat.yaml": (
        "apiVersion: v1\nkind: Service\nmetadata:\n  name: chat\n  namespace: shop\n"
        f"  annotations:\n    {p.METALLB_PIN}: {{{{ .Values.vip }}}}\n"
        "spec:\n  type: LoadBalancer\n  ports: [port: 80]\n"
    ),
}
REMOTE = {"name": "chat", "repo": "https://charts.example.com", "releaseName": "chat", "namespace": "shop"}
VALUES = {"replicas": 1, "service": {"type": "LoadBalancer", "loadBalancerIP": TAKEN}}


def overlay(**fields):
    return {"app/live/kustomization.yaml": {"resources": ["../base"], **fields}}


def by_flux(files, path="./app/live", **spec):
    return synced("root", "net") | {"root/chat.yaml": flux("flux-system/chat", path, **spec)} | files


def by_argo(files, path, **source):
    return plain("root", net=argo("net", "net"), chat=application("chat", path, **source)) | files


# Each gives the Service chat an address that wiki has, and only one file has that address for chat.
WAYS = {
    "a patch file": by_flux(BASE | overlay(patches=[{"path": "pin.yaml"}]) | {"app/live/pin.yaml": PATCH}),
    "an inline patch": by_flux(BASE | overlay(patches=[{"target": TARGET, "patch": JSON_PATCH}])),
    "a component's patch": by_flux(
        BASE
        | overlay(components=["../vip"])
        | {
            "app/vip/kustomization.yaml": {
                "apiVersion": "kustomize.config.k8s.io/v1alpha1",
                "kind": "Component",
                "patches": [{"target": TARGET, "patch": JSON_PATCH}],
            }
        }
    ),
    "common annotations": by_flux(BASE | overlay(commonAnnotations={p.METALLB_PIN: TAKEN})),
    "a replacement": by_flux(
        BASE
        | overlay(
            configMapGenerator=[{"name": "vips", "namespace": "shop", "envs": ["vips.env"]}],
            replacements=[
                {
                    "source": {"kind": "ConfigMap", "name": "vips", "fieldPath": "data.CHAT"},
                    "targets": [{"select": TARGET, "fieldPaths": [f"metadata.annotations.[{p.METALLB_PIN}]"]}],
                }
            ],
        )
        | {"app/live/vips.env": f"ZONE=a\nCHAT={TAKEN}\n"}
    ),
    "a Flux patch": by_flux(BASE | overlay(), patches=[{"target": TARGET, "patch": JSON_PATCH}]),
    "a Flux variable": by_flux(
        built("app/live", chat=pinned("chat", "${CHAT_IP}")), postBuild={"substitute": {"CHAT_IP": TAKEN}}
    ),
    "a variable from a ConfigMap": by_flux(
        built("app/live", chat=pinned("chat", "${CHAT_IP}")) | {"root/settings.yaml": SETTINGS}, postBuild=FROM_SETTINGS
    ),
    "a variable in a release's values": by_flux(
        built("app/live", chat=release("shop/chat", service={"loadBalancerIP": "${CHAT_IP}"}))
        | {"root/settings.yaml": SETTINGS},
        postBuild=FROM_SETTINGS,
    ),
    "a release's values for a local chart": by_flux(
        CHART | built("app/live", chat=helm_release("shop/chat", "./chart", values={"vip": TAKEN}))
    ),
    "a release's generated values": by_flux(
        {
            "app/live/kustomization.yaml": {
                "resources": ["chat.yaml"],
                "generatorOptions": {"disableNameSuffixHash": True},
                "configMapGenerator": [{"name": "chat", "namespace": "shop", "files": ["values.yaml"]}],
            },
            "app/live/values.yaml": VALUES,
            "app/live/chat.yaml": helm_release(
                "shop/chat", "chat", "HelmRepository", valuesFrom=[{"kind": "ConfigMap", "name": "chat"}]
            ),
        }
    ),
    "an Application's values file": by_argo(
        CHART | {"chart/live.yaml": {"replicas": 2, "vip": TAKEN}}, "chart", helm={"valueFiles": ["live.yaml"]}
    ),
    "an Application's parameter": by_argo(CHART, "chart", helm={"parameters": [{"name": "vip", "value": TAKEN}]}),
    "an Application's patch": by_argo(
        BASE, "app/base", kustomize={"patches": [{"target": TARGET, "patch": JSON_PATCH}]}
    ),
    "a chart's own values": by_argo(CHART | {"chart/values.yaml": {"replicas": 1, "vip": TAKEN}}, "chart"),
    "inline values of helmCharts": by_argo(
        {"app/kustomization.yaml": {"namespace": "shop", "helmCharts": [REMOTE | {"valuesInline": VALUES}]}}, "app"
    ),
    "a values file of helmCharts": by_argo(
        {
            "app/kustomization.yaml": {"namespace": "shop", "helmCharts": [REMOTE | {"valuesFile": "chat.yaml"}]},
            "app/chat.yaml": VALUES,
        },
        "app",
    ),
}
NETWORK = plain("net", lan=LAN, wiki=pinned("wiki", TAKEN))


def places_with(address, repo, files):
    lines = ((name, (repo.folder / name).read_text().split("\n")) for name in files)
    return {(name, number) for name, some in lines for number, line in enumerate(some, 1) if address in line}


def places_of(finding):
    return {(place["file"], place["line"]) for place in (finding, *finding["related"])}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("comes_later", ["chat", "wiki"])
def test_both_sides_of_a_collision_are_placed_where_their_address_is_written(repo, way, comes_later):
    files = WAYS[way] | NETWORK
    if comes_later == "wiki":
        repo.commit(files | plain("net", wiki=pinned("wiki", "10.1.0.8")))
    else:
        repo.commit(
            {
                name: text
                for name, text in files.items()
                if name != "root/chat.yaml" and name.startswith(("root", "net"))
            }
        )
    outcome = repo.change(files, live=None)
    (finding,) = (finding for finding in outcome.findings if finding["rule"] == "pin-duplicated")
    assert places_of(finding) == places_with(TAKEN, repo, files)


def test_pins_in_one_file_each_have_their_own_line(repo):
    services = {name: {"type": "LoadBalancer", "loadBalancerIP": "10.9.0.1"} for name in ("tcp", "udp", "web")}
    files = by_argo(
        {
            "app/kustomization.yaml": {"helmCharts": [REMOTE | {"valuesFile": "dns.yaml"}]},
            "app/dns.yaml": {"upstream": "10.9.0.1", "services": services},
        },
        "app",
    )
    repo.commit(files | NETWORK)
    places = {(finding["file"], finding["line"]) for finding in repo.check(".", live=None).findings}
    assert len(places) == len(services)
    assert all("loadBalancerIP" in (repo.folder / file).read_text().split("\n")[line - 1] for file, line in places)


def test_of_very_many_lines_with_one_address_each_object_gets_its_own():
    text = "spec:\n  loadBalancerIP: 10.0.0.1\n---\n" * 2000
    for first_line in (1, 3001, 5998):
        place = where_written("10.0.0.1", "spec.loadBalancerIP", [("a.yaml", text)], Place("a.yaml", first_line))
        assert place == ("a.yaml", first_line + 1)
