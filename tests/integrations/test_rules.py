"""Each kind of input on which Antrea, Karmada, Cilium or a mesh goes wrong."""

import pytest

from tests.harness.engine import audit, judge, rules
from tests.harness.objects import (
    cilium_endpoint,
    cilium_slice,
    endpoint,
    endpoint_slice,
    exported,
    external_entity,
    external_node,
    manifest,
    namespace,
    pod,
    service,
    service_cidr,
    work,
)

ALL = ["antrea", "karmada", "cilium", "mesh"]
NAME, ID = "endpointslice.karmada.io/name", "work.karmada.io/permanent-id"
SLICE = endpoint_slice("default/s", "web", "10.0.0.1")
WORK = work("karmada-es-a/w", SLICE)
STATE = [
    namespace("default"),
    external_node("vms/vm2", "10.7.0.2", interface="ens192"),
    external_entity("vms/by-hand", "10.7.0.3"),
    work("karmada-es-a-b/other", endpoint_slice("default/c", "web")),
    exported("default/meshed", "*"),
    service("default/plain"),
]


def port(value):
    return external_entity("vms/e", "10.0.0.1", spec={"ports": [{"port": value}]})


def carrying(*manifests, **options):
    return work("karmada-es-a/w", *manifests, **options)


def ported(**fields):
    return exported("default/s", "*", spec={"ports": [{"port": 80, **fields}]})


def annotated(key, value):
    return service("default/s", annotations={key: value})


CREATIONS = [
    (port(443), None),
    *((port(value), "deny externalentity-port") for value in ("http", -1, 0, 70000, 2**31)),
    (external_entity("vms/e", spec={"endpoints": [{"name": "eth0"}]}), "deny externalentity-address"),
    (external_entity("vms/e", "010.0.0.1"), "deny externalentity-address"),
    (external_entity("vms/vm2-e8be5", "10.0.0.1"), "deny externalentity-name-taken"),
    (external_entity("vms/vm2-e8be5", "10.0.0.1", owner="vm2"), None),
    (external_node("vms/by-hand", "10.7.0.4"), "deny externalnode-entity-taken"),
    (external_node("vms/n", "10.7.0.4", interface="enx0123456789ab"), "warn externalnode-interface-name"),
    (external_node("vms/n", "10.7.0.4", interface="eth0 "), "warn externalnode-interface-name"),
    (external_node("vms/n", "10.7.0.4", interface="Local Area Connection 2"), None),
    (external_node("vms/n", "::ffff:a00:1"), "warn externalnode-mapped-address"),
    (WORK, None),
    (work("elsewhere/w", manifest("v1", "Secret", "a/b"), service_name=None), None),
    (work("member1/w", SLICE), "deny work-namespace"),
    (carrying(manifest("v1", "Service", "default/s")), "deny work-manifest"),
    (carrying(endpoint_slice("s", "web")), "deny work-manifest"),
    (carrying(SLICE | {"addressType": None}), "deny work-manifest"),
    (carrying(SLICE | {"endpoints": "none"}), "deny work-manifest"),
    *((carrying(endpoint_slice("default/s", "web", ip)), "deny work-manifest") for ip in ("x", "fd00::1", "127.0.0.1")),
    (carrying(service_name="s" * 55), None),
    (carrying(service_name="s" * 56), "deny work-service-name"),
    (carrying(endpoint_slice("default/" + "s" * 242, "web")), None),
    (carrying(endpoint_slice("default/" + "s" * 243, "web")), "deny work-slice-name"),
    (carrying(endpoint_slice("default/b-c", "web")), "deny work-slice-clash"),
    (carrying(SLICE, SLICE), "deny work-slice-clash"),
    (carrying(labels={ID: "id-karmada-es-a-b-other"}), "deny work-permanent-id"),
    (carrying(endpoint_slice("default/s", "db")), "deny work-labels-disagree"),
    (carrying(SLICE, labels={"endpointslice.karmada.io/namespace": "shop"}), "deny work-labels-disagree"),
    (carrying(finalizers=[]), "warn work-finalizer"),
    (
        carrying(endpoint_slice("shop/s", "web"), labels={"endpointslice.karmada.io/namespace": "shop"}),
        "warn work-target-namespace",
    ),
    (carrying(labels={"propagation.karmada.io/instruction": None}), "warn work-dispatched"),
    (cilium_endpoint("default/p"), None),
    (cilium_endpoint("default/p", networking=None), "warn ciliumendpoint-incomplete"),
    (cilium_endpoint("default/p", identity=None), "deny ciliumendpoint-identity"),
    (cilium_endpoint("default/p", ip="fd00::1"), "deny ciliumendpoint-address"),
    (cilium_endpoint("default/p", networking={"addressing": []}), "deny ciliumendpoint-address"),
    (cilium_endpoint("default/p", **{"named-ports": [{"port": 65536}]}), "deny ciliumendpoint-port"),
    (cilium_slice("s", cilium_endpoint("p")), None),
    (cilium_slice("s"), "warn ciliumendpointslice-malformed"),
    (cilium_slice("s", cilium_endpoint("p"), scope=""), "warn ciliumendpointslice-malformed"),
    (cilium_slice("s", *[cilium_endpoint("p")] * 2), "warn ciliumendpointslice-malformed"),
    (cilium_slice("s", *(cilium_endpoint(f"p{n}") for n in range(101))), "warn ciliumendpointslice-malformed"),
    *((exported("default/s", to), None) for to in ("", "*", "~", ". , default")),
    *((exported("default/s", to), "deny mesh-export-to") for to in ("default,", "Shop", "a.b", "*,~", " ")),
    (exported("default/s", "~,."), "warn mesh-export-ignored"),
    (annotated("alpha.istio.io/kubernetes-serviceaccounts", "a,b"), None),
    (annotated("alpha.istio.io/kubernetes-serviceaccounts", "a, b"), "deny mesh-service-accounts"),
    (annotated("alpha.istio.io/canonical-serviceaccounts", "a,"), "deny mesh-service-accounts"),
    (annotated("networking.istio.io/traffic-distribution", "preferCLOSE"), None),
    (annotated("networking.istio.io/traffic-distribution", "near"), "warn mesh-traffic-distribution"),
    (ported(name="tri"), "warn mesh-protocol"),
    (ported(name="http-web", appProtocol="grpc"), "warn mesh-protocol"),
    (ported(name="web", appProtocol="grpc"), None),
    (service("default/s", spec={"ports": [{"port": 80, "name": "dubbo"}]}), None),
]


def said(findings):
    return [f"{finding.level} {finding.rule}" for finding in findings]


@pytest.mark.parametrize(("new", "expected"), CREATIONS)
def test_rules_run_in_check_always_and_at_admission_when_named(new, expected):
    expected = [expected] if expected else []
    assert said(judge(new=new, state=STATE, entrance="check")) == expected
    assert said(judge(new=new, state=STATE, integrations=ALL)) == expected
    assert judge(new=new, state=STATE) == []


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (WORK, carrying(endpoint_slice("default/s", "web", "fd00::1", family="IPv6")), "deny work-address-type"),
        (WORK, carrying(), "warn work-manifest-removed"),
        (WORK, carrying(SLICE, service_name=None), "deny work-label-removed"),
        (WORK, carrying(SLICE, service_name=None, finalizers=[]), None),
        (WORK, carrying(SLICE, service_name=None, labels={"multiclusterservice.karmada.io/name": "web"}), None),
        (work("bad/w", SLICE), work("bad/w", SLICE, labels={"team": "a"}), None),
        (cilium_endpoint("default/p"), cilium_endpoint("default/p", networking=None), "warn ciliumendpoint-incomplete"),
        (external_entity("vms/vm2-e8be5", owner="vm2"), None, "warn externalentity-edited"),
        (endpoint_slice("default/s", "meshed"), endpoint_slice("default/s", "plain"), "warn mesh-slice-moved"),
        (None, exported("default/s", "shpo"), "warn mesh-export-namespace"),
        (None, endpoint_slice("default/s", "meshed", endpoint("10.0.0.1", "other/p")), "deny mesh-slice-pod"),
        (None, endpoint_slice("default/s", "plain", endpoint("10.0.0.1", "other/p")), None),
        (None, endpoint_slice("default/meshed-1", None, "10.0.0.1"), "warn mesh-slice-ignored"),
        (None, endpoint_slice("default/s", "meshed", "a.example", family="FQDN"), "warn mesh-slice-ignored"),
        (None, endpoint_slice("default/s", "meshed", "10.0.0.1", port=None), "warn mesh-slice-ignored"),
        (None, carrying(labels={ID: None}), None),
    ],
)
def test_steps_in_check(old, new, expected):
    assert said(judge(old, new, STATE, "check")) == ([expected] if expected else [])


def test_a_stored_work_needs_its_permanent_id():
    assert rules(judge(new=carrying(labels={ID: None}), integrations=ALL)) == ["work-permanent-id"]


def test_what_our_own_controller_cleans_up_is_no_fault():
    for new in (carrying(), carrying(SLICE, service_name=None)):
        assert judge(WORK, new, STATE, "check", controllers=["karmada-endpointslice"]) == []


def test_admission_does_not_name_another_namespaces_work():
    (finding,) = judge(new=carrying(endpoint_slice("default/b-c", "web")), state=STATE, integrations=ALL)
    assert "another namespace's Work" in finding.message
    assert "karmada-es-a-b" not in finding.message


def test_network_labels_that_the_mesh_ignores():
    istio = {"topology.istio.io/network": "a"}
    found = audit(
        namespace("dubbo-system", labels=istio),
        namespace("other", labels=istio),
        pod("default/fine", labels=istio),
        pod("default/torn", labels=istio | {"topology.dubbo.io/network": "b"}),
    )
    assert [(f.rule, f.object.name) for f in found] == [("mesh-network-label", n) for n in ("dubbo-system", "torn")]


def test_a_range_inside_a_mesh_network_warns():
    mesh = {"meshNetworks": {"networks": {"vms": {"endpoints": [{"fromCidr": "10.1.0.0/16"}]}}}}
    assert said(judge(new=service_cidr("r", "10.1.2.0/24"), entrance="check", mesh=mesh)) == [
        "warn range-overlaps-mesh"
    ]
