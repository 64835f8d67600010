import random
from ipaddress import ip_network

from tests.harness.engine import ago, state_of, typed
from tests.harness.objects import holds, ip_address_of, service_cidr
from webhook.model.networking import IPAddress, ServiceCIDR
from webhook.servicecidr.coverage import ADDRESSES, orphans
from webhook.state.index import Points
from webhook.state.store import Store

# The same leading bits in both families, which one shared prefix tree would confuse.
UNIVERSES = [ip_network("10.0.0.0/26"), ip_network("a00::/122")]


def random_range(rng, name):
    universes = rng.sample(UNIVERSES, rng.randint(1, 2))
    cidrs = [str(rng.choice(list(universe.subnets(rng.randint(0, 6))))) for universe in universes]
    return service_cidr(name, *cidrs, **({"deletionTimestamp": ago(1)} if rng.random() < 0.3 else {}))


def test_orphans_agree_with_brute_force_as_things_come_and_go():
    rng = random.Random(7)
    state, ranges, ips, seen = state_of(), {}, {}, 0
    for _ in range(1500):
        name, ip = f"r{rng.randrange(7)}", str(rng.choice(UNIVERSES)[rng.randrange(64)])
        if rng.random() < 0.8:
            ranges[name] = random_range(rng, name)
            state.store(ServiceCIDR).put(typed(ranges[name]))
        else:
            ranges.pop(name, None)
            state.store(ServiceCIDR).remove(name)
        ips[ip] = rng.random() < 0.4
        state.store(IPAddress).put(typed(ip_address_of(ip, "a/b", **({} if ips[ip] else {"labels": {}}))))
        if name not in ranges:
            continue

        covers = [
            cidr
            for other, manifest in ranges.items()
            if other != name and "deletionTimestamp" not in manifest["metadata"]
            for cidr in manifest["spec"]["cidrs"]
        ]
        expected = {
            ip
            for ip, managed in ips.items()
            if managed
            and any(holds(cidr, ip) for cidr in ranges[name]["spec"]["cidrs"])
            and not any(holds(cidr, ip) for cidr in covers)
        }
        found = orphans(state, typed(ranges[name]))
        assert ({address.name for address in found}, found.count) == (expected, len(expected))
        for prefix in found.covering():
            mine = [ip for ip in expected if (":" in ip) == (prefix.family == "IPv6")]
            assert all(holds(str(prefix), ip) for ip in mine)
            assert not any(all(holds(str(half), ip) for ip in mine) for half in ip_network(str(prefix)).subnets())
        seen += bool(expected)
    assert seen > 200


def test_a_verdict_touches_a_handful_of_addresses_however_many_there_are(monkeypatch):
    range_ = service_cidr("old", "10.0.0.0/16")
    state = state_of(range_, *(ip_address_of(f"10.0.{n // 250}.{n % 250 + 1}", "a/b") for n in range(5000)))
    state.index(ADDRESSES)
    touched, within = [], Points.within
    monkeypatch.setattr(Store, "__iter__", None)
    monkeypatch.setattr(Points, "within", lambda *a, **k: (touched.append(v) or v for v in within(*a, **k)))

    found = orphans(state, typed(range_))
    assert str(found) == "10.0.0.1 (a/b), 10.0.0.2 (a/b), 10.0.0.3 (a/b) and 4,997 more"
    assert list(map(str, found.covering())) == ["10.0.0.0/19"]
    assert len(touched) == 5
