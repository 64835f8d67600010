"""`ipwarden move` on a real API server: kills, lost answers and races at each of its writes."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.harness.moves import (
    ALIASED,
    NODE_PORT,
    PUT_BACK,
    WRITES,
    add,
    bridges,
    but_for_addresses,
    intercepted,
    move,
    stored,
)
from tests.harness.objects import ip_address_of, service
from tests.harness.process import until
from tests.harness.warden import reported


@pytest.mark.parametrize(("flags", "writes"), [([], WRITES), (["--no-bridge"], 6)])
def test_after_a_kill_at_each_write_audit_reports_it_and_running_again_finishes(cluster, corner, flags, writes):
    old, new = corner.range("old", "0.0/24"), corner.range("new", "1.0/24")
    before = {f"s{n}": add(corner, f"s{n}", f"0.{n}", spec=NODE_PORT) for n in range(1, writes + 1)}
    for last in range(1, writes + 1):
        args = [f"{corner.namespace}/s{last}", "--to", new, *flags]
        killed = intercepted(cluster, args, lambda number, process, last=last: number == last and not process.kill())
        assert killed[0] == -signal.SIGKILL
    found = [f for f in reported("audit", env=cluster.env).findings if f["object"].get("namespace") == corner.namespace]
    assert {f["rule"] for f in found} <= {"move-unfinished", "address-missing"}  # the second, if the repair loop looked
    levels = {f["object"]["name"]: f["level"] for f in found if f["rule"] == "move-unfinished"}
    down = {name for name, stored_service in stored(corner).items() if stored_service["spec"]["type"] == "ExternalName"}
    assert levels == {f"s{n}": "deny" if f"s{n}" in down else "warn" for n in range(1, writes)}
    assert "It is half moved" in cluster.shell(f"ipwarden explain {corner.namespace}/s2").stdout

    assert move(cluster, "--from", old, "--to", new, "--yes", *flags)[0] == 0
    after, made = stored(corner), bridges(cluster, corner.namespace)
    assert made.keys() == (set() if flags else before.keys())
    assert len(after) == len(before) + len(made)  # no standby is left
    for name, was in before.items():
        assert but_for_addresses(after[name]) == but_for_addresses(was)
        assert after[name]["spec"]["clusterIP"].startswith(corner.ip("1."))
        assert flags or made[name]["spec"]["clusterIP"] == was["spec"]["clusterIP"]


@pytest.mark.parametrize(
    ("after", "stolen", "status", "ends_on"),
    [
        (1, ["1.254"], 1, "0.9"),
        (ALIASED, ["1.254"], 1, "0.9"),
        (ALIASED, ["0.9"], 1, "1.254"),
        (ALIASED, ["0.9", "1.254"], 1, None),
    ],
)
def test_a_lost_race_ends_in_a_whole_service(cluster, corner, after, stolen, status, ends_on):
    corner.range("old", "0.0/24")
    new, was = corner.range("new", "1.0/24"), add(corner, "web", "0.9", spec=NODE_PORT)

    def steal(number, _):
        for index, ip in enumerate(stolen if number == after else ()):
            corner.service(f"thief{index}", ip)

    assert intercepted(cluster, [f"{corner.namespace}/web", "--to", new], steal)[0] == status
    now = stored(corner)["web"]
    assert but_for_addresses(now) == but_for_addresses(was)
    assert now["spec"]["clusterIP"] == corner.ip(ends_on) if ends_on else now["spec"]["clusterIP"] not in ("", "None")
    assert stored(corner).keys() == {"web", *(f"thief{index}" for index in range(len(stolen)))}


def test_lost_answers_and_other_writers_do_not_stop_it(cluster, corner):
    corner.range("old", "0.0/24")
    new, was, key = corner.range("new", "1.0/24"), add(corner, "web", "0.9"), f"{corner.namespace}/web"

    def disturb(number, _):
        if number in (1, ALIASED):
            cluster.patch("Service", key, {"metadata": {"labels": {f"at{number}": "x"}}}, "?fieldManager=other")
        return number in (2, 3, 4, 7, 8, 9, 10, 11)

    assert intercepted(cluster, [key, "--to", new], disturb)[::2] == (0, WRITES)
    now = stored(corner)["web"]
    assert (now["spec"]["clusterIP"], now["metadata"]["labels"]) == (corner.ip("1.254"), {"at1": "x", "at6": "x"})
    owners = {entry["manager"]: entry for entry in now["metadata"]["managedFields"]}
    assert owners.pop("other")["fieldsV1"]["f:metadata"]["f:labels"].keys() >= {"f:at1", "f:at6"}
    assert list(owners.values()) == was["metadata"]["managedFields"]


def test_an_ipaddress_that_the_repair_loop_deletes_is_back_before_it_ends(cluster, corner):
    corner.range("old", "0.0/24")
    new, key = corner.range("new", "1.0/24"), f"{corner.namespace}/web"
    add(corner, "web", "0.9")

    def lose(number, _):
        for ip in map(corner.ip, ("0.9", "1.254") if number == PUT_BACK else ()):
            with suppress(AssertionError):  # the loop may have come first
                cluster.etcd_delete(f"/registry/ipaddresses/{ip}")

    assert intercepted(cluster, [key, "--to", new], lose)[0] == 0
    for name, stored_service in stored(corner).items():
        assert cluster.get("IPAddress", stored_service["spec"]["clusterIP"])["spec"]["parentRef"]["name"] == name
        assert "annotations" not in stored_service["metadata"]


def test_ipaddresses_that_the_repair_loop_writes_again_do_not_stop_it(cluster, corner):
    corner.range("old", "0.0/24")
    new, key = corner.range("new", "1.0/24"), f"{corner.namespace}/web"
    add(corner, "web", "0.9")

    def show_when_touched(ip, labels):
        until(lambda: cluster.get("IPAddress", ip)["metadata"].get("annotations"))
        cluster.patch("IPAddress", ip, {"metadata": {"labels": labels}})

    def write_again(number, _):
        """The loop's cache cannot be made to lag. So each is hidden from it, by having no labels, until its touch."""
        for name in (
            [name for name in stored(corner) if "standby" not in name] if number == ALIASED else ()
        ):  # when neither has an address
            ip = corner.ip("0.9" if name == "web" else "1.254")
            address = ip_address_of(ip, f"{corner.namespace}/{name}")
            labels = address["metadata"].pop("labels")
            cluster.create(address)
            pool.submit(show_when_touched, ip, labels)

    with ThreadPoolExecutor() as pool:
        status, output, _ = intercepted(cluster, [key, "--to", new], write_again)
    assert status == 0, output
    assert stored(corner)["web"]["spec"]["clusterIP"] == corner.ip("1.254")
    assert bridges(cluster, corner.namespace)["web"]["spec"]["clusterIP"] == corner.ip("0.9")


def test_a_lost_node_port_fails_the_move_and_the_printed_command_takes_it_back(cluster, corner):
    corner.range("old", "0.0/24")
    new, spec = corner.range("new", "1.0/24"), NODE_PORT | {"ports": [{"name": f"p{n}", "port": n} for n in (80, 443)]}

    def node_ports(name):
        return [port["nodePort"] for port in stored(corner)[name]["spec"]["ports"]]

    add(corner, "robbed", "0.1", spec=spec)
    was = node_ports("robbed")
    thief = service(
        f"{corner.namespace}/thief",
        corner.ip("0.99"),
        spec={"type": "NodePort", "ports": [{"port": 1, "nodePort": was[0]}]},
    )
    status, output, _ = intercepted(
        cluster, [f"{corner.namespace}/robbed", "--to", new], lambda n, _: n == ALIASED and not cluster.create(thief)
    )
    assert (status, "A node port has changed" in output, node_ports("robbed")[1]) == (1, True, was[1])
    cluster.delete("Service", f"{corner.namespace}/thief")
    cluster.shell(next(line for line in output.splitlines() if "kubectl patch" in line))
    assert node_ports("robbed") == was

    # A GitOps tool applies it again while it is an ExternalName, and so gives it other node ports and an address.
    applied = service(f"{corner.namespace}/applied", spec=spec)
    cluster.kubectl("apply", "-f-", stdin=applied)
    was, args = node_ports("applied"), [f"{corner.namespace}/applied", "--to", corner.ip("1.7")]
    intercepted(cluster, args, lambda number, process: number == ALIASED and not process.kill())
    cluster.kubectl("apply", "-f-", stdin=applied)
    status, plan = move(cluster, *args, "--yes")
    assert (status, plan["applied"]["outcome"]) == (1, "moved-elsewhere")
    assert node_ports("applied") == was
    assert "externalName" not in stored(corner)["applied"]["spec"]
    cluster.delete("Service", f"{corner.namespace}/applied")  # the API server chose its address, perhaps in any range
