"""Pins and pools in text that is not rendered: which changes are reported, and which are left in peace."""

import pytest

from tests.harness import pools as p
from tests.harness.objects import manifest
from tests.harness.repository import UNJUDGED, fleet, release
from webhook.repository.gaps import computed_pins, fingerprint_of, pools_in

POOL = {"pool.yaml": p.metallb_pool("10.1.0.0/24")}


def unexpanded_set(helm):
    source = {"repoURL": "https://charts.example.com", "chart": "app", "helm": helm}
    template = {"metadata": {"name": "{{.name}}"}, "spec": {"source": source}}
    spec = {"goTemplate": True, "generators": [{"clusters": {}}], "template": template}
    return {"set.yaml": manifest("argoproj.io/v1alpha1", "ApplicationSet", "argocd/web", spec=spec)}


def helmfile(name, chart, pin):
    entry = {"name": name, "chart": f"repo/{chart}", "values": [{"service": {"loadBalancerIP": pin}}]}
    return {"helmfile.yaml": {"releases": [entry]}}


HOLDERS = {
    "release": lambda pin: {"web.yaml": release("shop/web", service={"loadBalancerIP": pin})},
    "set's values": lambda pin: unexpanded_set({"valuesObject": {"loadBalancerIP": pin}}),
    "set's parameter": lambda pin: unexpanded_set({"parameters": [{"name": "service.loadBalancerIP", "value": pin}]}),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_change_of_either_part_of_a_computed_pin_is_reported(repo, holder):
    repo.write(HOLDERS[holder]("{{ .lan }}.20"))
    for pin in ("{{ .lan }}.21", "{{ .dmz }}.21"):
        assert repo.change(HOLDERS[holder](pin), live=None).rules == UNJUDGED
    assert repo.change({"README.md": "text"}, live=None).rules == []


@pytest.mark.parametrize("computed", ["${LAN}", "{{ .lan }}", "<path:net#lan>"])
@pytest.mark.parametrize("key", ["loadBalancerIP", "addressPool", "kind: IPAddressPool\naddresses"])
@pytest.mark.parametrize(("old", "new"), [("@.20", "@.21"), ("10.1.0.@", "10.1.1.@"), ("@::a", "@::b")])
def test_the_written_pieces_of_an_address_are_in_the_fingerprint(computed, key, old, new):
    before, after = (f"{key}: {value.replace('@', computed)}" for value in (old, new))
    assert fingerprint_of([before]) + computed_pins(before) != fingerprint_of([after]) + computed_pins(after)


@pytest.mark.parametrize(
    ("text", "is_pool"),
    [
        ("metallb.io/address-pool: main\nmetallb.io/loadBalancerIPs: 10.1.0.1", False),
        ("- path: /metadata/annotations/metallb.io~1address-pool\n  value: main\n- value: 10.1.0.1", False),
        ("ipam.cilium.io/ip-pool: main\ndns: 10.1.0.1", False),
        ("metallb.io/address-pool: main\naddressPools:\n- 10.1.0.0/24", True),
        ("ovn.kubernetes.io/ip_pool: 10.1.0.1,10.1.0.2", True),
        ("- path: /spec/values/addressPool\n  value: 10.1.0.0/24", True),
    ],
)
def test_an_annotation_that_names_a_pool_defines_none(text, is_pool):
    assert bool(pools_in([text])) == is_pool


def test_a_pin_beside_the_name_of_its_pool_is_judged(repo):
    pool = POOL["pool.yaml"]["metadata"]["name"]
    annotations = {"metallb.io/address-pool": pool, p.METALLB_PIN: "10.1.0.1"}
    web = release("shop/web", service={"annotations": annotations})
    assert repo.write(POOL).change({"web.yaml": web}, live=None).rules == []


@pytest.mark.parametrize(
    ("name", "pin", "expected"),
    [("dns", "10.1.0.2", ["warn pin-duplicated"]), ("web", "10.1.0.2", []), ("front", "10.1.0.1", [])],
)
def test_a_common_chart_alone_does_not_hide_a_bootstraps_release(repo, name, pin, expected):
    own = {
        "web.yaml": release("shop/web", "app-template", service={"loadBalancerIP": "10.1.0.1"}),
        "db.yaml": p.balancer("shop/db", loadBalancerIP="10.1.0.2"),
    }
    repo.write(fleet(lab=POOL | own))
    assert repo.change(helmfile(name, "app-template", pin), live=None).rules == expected
