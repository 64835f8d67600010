"""Most tests share one guarded cluster, each in a corner of its own. The rest use `fresh`."""

import itertools
from typing import NamedTuple

import pytest

from tests.harness.controlplane import ControlPlane
from tests.harness.objects import namespace, service, service_cidr
from tests.harness.warden import Warden

_corners = itertools.count(1)
# The APIs that no test uses, and the admission plugins that watch them.
_WITHOUT_UNUSED_APIS = (
    "--runtime-config=autoscaling/v1=false,autoscaling/v2=false,batch/v1=false,certificates.k8s.io/v1=false",
    "--runtime-config=node.k8s.io/v1=false,resource.k8s.io/v1=false,storage.k8s.io/v1=false",
    "--disable-admission-plugins=DefaultStorageClass,PersistentVolumeClaimResize,RuntimeClass",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Gives all tests of the shared cluster to one worker, so that it is started once.

    That group takes longest, so it goes first. The tests that take `fresh` go last, so that each worker runs its
    share of them in a row, on one control plane.
    """
    for item in items:
        if "warden" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("shared"))
    items.sort(key=lambda item: ("warden" not in item.fixturenames, "fresh" in item.fixturenames))


@pytest.fixture(autouse=True, scope="session")
def api_servers_start_quickly():
    """With fewer APIs, a start takes a fifth less CPU."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ControlPlane, "common_flags", _WITHOUT_UNUSED_APIS)
        yield


@pytest.fixture(scope="package")
def warden(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("shared")) as cluster:
        cluster.install_crds("externalnodes")
        cluster.start_stock_controller()
        with Warden(cluster).install() as warden:
            yield warden


@pytest.fixture
def cluster(warden):
    """Guarded by ipwarden, beside the stock controller."""
    return warden.cluster


class Corner(NamedTuple):
    """A namespace, a prefix for names, and an address block of each family. Addresses are given as suffixes."""

    cluster: ControlPlane
    number: int

    @property
    def namespace(self):
        return f"t{self.number}"

    def name(self, name):
        return f"t{self.number}-{name}"

    def ip(self, suffix):
        return f"fd00:1:{self.number:x}{suffix}" if ":" in suffix else f"10.{self.number}.{suffix}"

    def range(self, name, *cidrs, **meta):
        self.cluster.create(service_cidr(self.name(name), *map(self.ip, cidrs), **meta))
        return self.name(name)

    def service(self, name, *ips):
        self.cluster.create(service(f"{self.namespace}/{name}", *map(self.ip, ips)))
        return f"{self.namespace}/{name}"


@pytest.fixture
def corner(cluster):
    corner = Corner(cluster, next(_corners))
    cluster.create(namespace(corner.namespace))
    return corner
