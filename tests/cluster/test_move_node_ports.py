"""A move that is killed after the API server has reserved a node port for its write, and before etcd stores that."""

import json
import subprocess

import pytest

from tests.harness.controlplane import ControlPlane
from tests.harness.etcd_link import EtcdLink
from tests.harness.moves import NODE_PORT, PUT_BACK, RECORD, but_for_addresses, kill, move, unpin
from tests.harness.objects import namespace, service, service_cidr
from tests.harness.process import until
from tests.harness.warden import IPWARDEN, reported

pytestmark = pytest.mark.xdist_group("linked")


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    cluster = ControlPlane(tmp_path_factory.mktemp("linked"))
    with EtcdLink(cluster) as link, cluster:
        cluster.create(service_cidr("new", "10.5.0.0/24"))
        yield cluster, link


class Leak:
    """The Service `web`, in a namespace of its own, as such a kill leaves it."""

    def __init__(self, cluster, link, name):
        self.cluster, self.link, self.key, self.resume = cluster, link, f"{name}/web", ("-n", name, "--yes")
        cluster.create(namespace(name))
        self._reserved_before = link.reserved_node_ports()
        cluster.create(service(self.key, f"10.96.0.{len(cluster.list('Namespace'))}", spec=NODE_PORT))
        self.was = unpin(cluster, self.key)
        self.port = self.node_port()

        kill(cluster, [self.key, "--to=new"], PUT_BACK - 1)
        link.hold_write_with(f"/registry/services/specs/{self.key}", RECORD)
        with subprocess.Popen([IPWARDEN, "move", "--settle=0", *self.resume], env=cluster.env) as process:
            try:
                until(lambda: link.is_holding, what="the write that puts the Service back")
            finally:
                process.kill()
        until(lambda: not link.is_holding, what="the API server giving up its write")
        until(self.is_reachable)

    def is_reachable(self):
        return self.cluster.client.request("GET", self.cluster.path("Service", self.key)).ok

    def stored(self):
        return self.cluster.get("Service", self.key)

    def node_port(self):
        return self.stored()["spec"]["ports"][0].get("nodePort")

    def repair(self):
        self.link.reserve_node_ports(self._reserved_before)

    def free_its_address(self):
        """The write has left an IPAddress too. `move` would wait five seconds for the API server to remove that."""
        (address,) = json.loads(self.stored()["metadata"]["annotations"][RECORD])["move"]["new"]
        self.cluster.try_delete("IPAddress", address)
        return address

    def wanting_its_port(self, name):
        ports = [{"port": 80, "nodePort": self.port}]
        return service(f"{self.key}-{name}", spec={"type": "NodePort", "ports": ports})


def test_the_record_stays_and_the_move_fails_until_the_node_port_is_back(linked):
    cluster, leak = linked[0], Leak(*linked, "back")
    refusal = cluster.try_create(leak.wanting_its_port("trial")).message
    assert (leak.node_port(), "already allocated" in refusal) == (None, True)

    for _ in range(2):
        status, plan = move(cluster, *leak.resume)
        assert (status, plan["web"]["outcome"], leak.stored()["spec"]["type"]) == (1, "half-moved", "NodePort")
        assert leak.stored()["spec"]["clusterIP"].startswith("10.5.")
    assert len(cluster.list("Service", "back")) == 2  # it has its bridge, and the standby has gone
    (finding,) = reported("audit", env=cluster.env).of("move-unfinished")
    assert f"{leak.port} for 80/TCP" in finding["message"]

    leak.repair()
    cluster.shell(plan["web"]["notes"][-1].splitlines()[-1])
    assert but_for_addresses(leak.stored()) == but_for_addresses(leak.was)


def test_a_service_that_is_put_back_on_its_old_address_gets_its_node_port_too(linked):
    cluster, leak = linked[0], Leak(*linked, "old")
    cluster.create(service("old/thief", leak.free_its_address()))
    status, plan = move(cluster, *leak.resume)
    assert (status, plan["web"]["outcome"]) == (1, "half-moved")
    assert leak.stored()["spec"]["clusterIP"] == leak.was["spec"]["clusterIP"]

    cluster.delete("Service", "old/thief")
    leak.repair()
    assert move(cluster, *leak.resume)[0] == 0
    assert but_for_addresses(leak.stored()) == but_for_addresses(leak.was)


def test_a_node_port_that_someone_has_chosen_since_is_left(linked):
    cluster, leak = linked[0], Leak(*linked, "chosen")
    leak.free_its_address()
    assert move(cluster, *leak.resume)[0] == 1
    cluster.patch("Service", leak.key, {"spec": {"ports": [{"port": 80, "nodePort": 30001}]}})
    status, plan = move(cluster, *leak.resume)
    assert (status, plan["web"]["outcome"], leak.node_port()) == (1, "moved-elsewhere", 30001)


def test_the_move_ends_once_another_service_has_the_node_port(linked):
    cluster, leak = linked[0], Leak(*linked, "taken")
    leak.free_its_address()
    assert move(cluster, *leak.resume)[0] == 1
    leak.repair()
    until(lambda: cluster.try_create(leak.wanting_its_port("other")).ok)
    status, plan = move(cluster, *leak.resume)
    assert (status, plan["web"]["outcome"], "annotations" in leak.stored()["metadata"]) == (1, "moved-elsewhere", False)
