"""The webhook dead, and the API server out of its reach."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.harness.controlplane import ControlPlane
from tests.harness.objects import (
    BREAK_GLASS,
    DRAIN,
    DRY_RUN,
    FINALIZER,
    NO_FINALIZERS,
    external_node,
    review,
    service,
    service_cidr,
)
from tests.harness.process import until
from tests.harness.proxy import Proxy
from tests.harness.warden import Warden


def test_with_the_webhook_dead_only_the_irreversible_fails(fresh):
    fresh.install_crds("externalnodes")
    with Warden(fresh).install():
        fresh.create(external_node("default/vm", "192.0.2.1"))
        for number, name in enumerate(("live", "draining"), 1):
            fresh.create(service_cidr(name, f"10.{number}.0.0/24", annotations=DRAIN))
            fresh.create(service(f"default/{name}", f"10.{number}.0.9"))
        fresh.delete("ServiceCIDR", "draining")

    label = {"metadata": {"labels": {"a": "b"}}}
    closed = [
        fresh.try_delete("ServiceCIDR", "live"),
        fresh.try_patch("ServiceCIDR", "live", NO_FINALIZERS),
        fresh.try_patch("ServiceCIDR", "draining", NO_FINALIZERS),
        fresh.try_delete("IPAddress", "10.1.0.9"),
        fresh.try_patch("IPAddress", "10.1.0.9", {"metadata": {"labels": None}}),
        fresh.try_create(external_node("default/new", "192.0.2.2")),
        fresh.try_patch("ExternalNode", "default/vm", {"spec": {"interfaces": [{"ips": ["192.0.2.3"]}]}}),
    ]
    assert ["failed calling webhook" in reply.message for reply in closed] == [True] * len(closed)
    assert "[range-unusable]" in fresh.try_create(service_cidr("all", "0.0.0.0/0")).message
    open_ = [
        fresh.try_create(service_cidr("new", "10.3.0.0/24")),
        fresh.try_patch("ServiceCIDR", "new", {"spec": {"cidrs": ["10.3.0.0/24", "fd00:3::/112"]}}),
        fresh.try_patch("ServiceCIDR", "live", label),
        fresh.try_delete("ServiceCIDR", "draining"),
        fresh.try_patch("IPAddress", "10.1.0.9", label),
        fresh.try_create(service("default/web")),
        fresh.try_delete("Service", "default/web"),
        fresh.try_patch("ExternalNode", "default/vm", label),
        fresh.try_delete("ExternalNode", "default/vm"),
    ]
    assert [reply.message for reply in open_ if not reply.ok and "immutable" not in reply.message] == []

    fresh.patch("ServiceCIDR", "live", {"metadata": {"annotations": BREAK_GLASS}})
    fresh.delete("ServiceCIDR", "live")
    fresh.patch("ServiceCIDR", "live", NO_FINALIZERS)
    assert fresh.get("ServiceCIDR", "live") is None


def test_the_api_server_restarts_and_repairs_with_the_webhook_dead(fresh):
    with Warden(fresh).install():
        fresh.create(service("default/web", "10.96.0.50"))
    fresh.apiserver.stop()
    fresh.etcd_delete("/registry/ipaddresses/10.96.0.50")
    fresh.etcd_delete("/registry/servicecidrs/kubernetes")

    fresh.start_apiserver()  # becomes ready only after its repair loop has run
    assert fresh.get("IPAddress", "10.96.0.50")
    assert fresh.get("ServiceCIDR", "kubernetes")


@contextmanager
def warden_behind_proxy(cluster):
    with Proxy(cluster.port) as proxy:
        kubeconfig = cluster.write_kubeconfig("proxied", proxy.port, cluster.token)
        with Warden(cluster, "--max-in-flight=2", kubeconfig=kubeconfig).install() as warden:
            yield cluster, proxy, warden


@pytest.fixture
def behind_proxy(fresh):
    with warden_behind_proxy(fresh) as parts:
        yield parts


@pytest.fixture
def uncached_behind_proxy(tmp_path):
    """Without its watch cache, the API server passes etcd's compaction on as 410."""
    with ControlPlane(tmp_path, flags=["--watch-cache=false"]) as cluster, warden_behind_proxy(cluster) as parts:
        yield parts


def test_watches_survive_410_silence_and_a_restart(uncached_behind_proxy):
    cluster, proxy, warden = uncached_behind_proxy

    def drain(number):
        cluster.create(service_cidr(f"r{number}", f"10.{number}.0.0/24", annotations=DRAIN))
        cluster.create(service(f"default/s{number}", f"10.{number}.0.9"))
        cluster.delete("ServiceCIDR", f"r{number}")
        until(lambda: cluster.condition(f"r{number}", "DeletionBlocked"))

    drain(1)
    proxy.refusing = True
    proxy.cut()
    cluster.delete("Service", "default/s1")
    cluster.create(service("default/filler"))
    cluster.compact()
    proxy.refusing = False
    cluster.wait_gone("ServiceCIDR", "r1")
    assert any(
        "too old" in record["error"] or "compacted" in record["error"] for record in warden.logged("not watching")
    )

    drain(2)
    proxy.silence()
    cluster.delete("Service", "default/s2")
    until(lambda: not cluster.get("ServiceCIDR", "r2"), timeout=120)
    assert any("silent" in record["error"] for record in warden.logged("not watching"))

    drain(3)
    cluster.start_apiserver()
    cluster.delete("Service", "default/s3")
    cluster.wait_gone("ServiceCIDR", "r3")


def test_a_failed_read_is_an_error_and_never_an_approval(behind_proxy):
    cluster, proxy, warden = behind_proxy
    cluster.create(service_cidr("used", "10.1.0.0/24"))
    cluster.create(service("default/web", "10.1.0.9"))
    deletion = review("DELETE", old=service_cidr("used", "10.1.0.0/24", finalizers=[FINALIZER]))

    proxy.refusing = True
    proxy.cut()
    until(lambda: warden.logged("not watching"))
    assert warden.webhook.request("POST", "/validate", deletion).status == 500
    assert "failed calling webhook" in cluster.try_delete("ServiceCIDR", "used").message
    assert warden.health.request("GET", "/readyz").ok  # or an API outage would empty the Service too

    proxy.refusing = False
    until(lambda: "[orphaned-addresses]" in cluster.try_delete("ServiceCIDR", "used", DRY_RUN).message)


def test_work_in_flight_is_bounded_and_the_timeout_is_honoured(behind_proxy):
    _, proxy, warden = behind_proxy
    deletion = review("DELETE", old=service_cidr("a", "10.1.0.0/24", finalizers=[FINALIZER]))
    proxy.stalling = True
    proxy.silence()
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda _: warden.webhook.request("POST", "/validate?timeout=3s", deletion), range(6)))
    assert {reply.status for reply in replies} == {429, 500}
    assert all("within the timeout" in reply.body for reply in replies if reply.status == 500)
