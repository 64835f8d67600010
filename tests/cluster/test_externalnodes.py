from tests.harness.objects import DRY_RUN, external_node, namespace
from tests.harness.process import until
from tests.harness.warden import Warden


def test_all_faults_come_in_one_stable_message(cluster, corner):
    node = external_node(f"{corner.namespace}/{'n' * 250}", "010.0.0.1", "127.0.0.1", "fe80::1", interface="eth0")
    dry, real = cluster.try_create(node, DRY_RUN), cluster.try_create(node)
    assert real.message == dry.message
    assert [line.partition("]")[0] for line in real.message.partition("[")[2].split("\n[")] == [
        "externalnode-malformed-address",
        "externalnode-unusable-address",
        "externalnode-entity-name-length",
    ]
    assert "write 10.0.0.1" in real.message
    assert real.warnings[0].startswith("[externalnode-link-local-address]")


def test_a_node_without_addresses_is_refused_and_odd_spellings_are_not(cluster, corner):
    key = f"{corner.namespace}/{corner.name('vm')}"
    assert "[externalnode-no-address]" in cluster.try_create(external_node(key, interface="eth0")).message
    reply = cluster.try_create(external_node(key, "2001:0DB8:0:0:0:0:0:00AA", interface="Ethernet0 2"))
    assert (reply.status, reply.warnings) == (201, [])


def test_clashes_are_found_without_naming_other_namespaces(cluster, corner):
    name, elsewhere = corner.name("vm"), corner.name("secret")
    cluster.create(namespace(elsewhere))
    cluster.create(external_node(f"{elsewhere}/{name}", "198.51.100.1", interface="ens192"))

    twin = external_node(f"{corner.namespace}/{name}", "198.51.100.1")
    reply = until(lambda: not (reply := cluster.try_create(twin, DRY_RUN)).ok and reply)
    assert "[externalnode-name-taken]" in reply.message
    assert reply.warnings[0].startswith("[externalnode-shared-address]")
    assert elsewhere not in reply.message + reply.warnings[0]

    clash = cluster.try_create(external_node(f"{elsewhere}/{name}-e8be5", "198.51.100.2"))
    assert "[externalnode-entity-clash]" in clash.message

    for _ in range(20):  # a move is never refused because the cache lags
        cluster.delete("ExternalNode", f"{elsewhere}/{name}")
        cluster.create(twin)
        cluster.delete("ExternalNode", f"{corner.namespace}/{name}")
        cluster.create(external_node(f"{elsewhere}/{name}", "198.51.100.1"))


def test_the_crd_may_come_late_and_old_faults_do_not_count(fresh):
    with Warden(fresh, config={"rules": {"externalnode-unusable-address": "off"}}).install() as warden:
        fresh.install_crds("externalnodes")
        fresh.create(external_node("default/old", "127.0.0.1"))
        until(lambda: warden.metric("cache_objects", kind="ExternalNode") == 1)
        assert "name-taken" in fresh.try_create(external_node("kube-system/old", "192.0.2.1")).message

        warden.config.write_text("")
        warden.restart()

        def set_interface(*ips, name=""):
            return fresh.try_patch(
                "ExternalNode", "default/old", {"spec": {"interfaces": [{"name": name, "ips": ips}]}}
            )

        assert fresh.try_patch("ExternalNode", "default/old", {"metadata": {"labels": {"a": "b"}}}).ok
        assert set_interface("192.0.2.1", "127.0.0.1").ok
        denied = set_interface("127.0.0.1", "127.0.0.2").message
        assert ("127.0.0.2" in denied, "127.0.0.1" in denied) == (True, False)
        assert "interface-renamed" in set_interface("127.0.0.1", name="eth0").warnings[0]
        assert fresh.try_delete("ExternalNode", "default/old").ok
