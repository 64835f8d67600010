import random
from datetime import UTC, datetime, timedelta

from certs.issue import hosts_of
from certs.material import Material, trusts
from certs.rotation import Schedule, next_step, salvage

START = datetime(2030, 1, 1, tzinfo=UTC)
SCHEDULE = Schedule(authority=timedelta(days=300), leaf=timedelta(days=90), overlap=60)
HOSTS = ["ipwarden.ipwarden-system.svc", "127.0.0.1"]


def step(material, days=0, steady=60, **options):
    return next_step(material, options.pop("hosts", HOSTS), START + timedelta(days=days), SCHEDULE, steady, **options)


def test_new_material_is_complete_survives_storage_and_then_rests():
    material = step(Material())
    assert trusts(material.bundle, material.chain)
    assert hosts_of(material.leaf) == HOSTS
    assert Material.from_files(material.files()) == material == step(material, days=59)
    assert not trusts(step(Material()).bundle, material.chain)


def test_the_leaf_renews_with_a_third_of_its_life_left():
    material = step(Material())
    renewed = step(material, days=61)
    assert (renewed.leaf != material.leaf, renewed.bundle) == (True, material.bundle)


def test_replicas_with_different_names_converge():
    first = step(Material())
    second = step(first, hosts=["0:0::1"])
    assert step(second) == second == step(second, hosts=["0:0::1"]) != first


def test_a_rotation_trusts_both_then_switches_then_drops_and_waits_between():
    old = step(Material())
    both = step(old, rotate=True)
    assert (len(both.authorities), both.leaf) == (2, old.leaf)
    assert step(both, steady=59) == both
    switched = step(both)
    assert (switched.bundle, switched.issuer) == (both.bundle, both.authorities[0])
    assert step(switched, steady=59) == switched
    dropped = step(switched)
    assert (dropped.authorities, dropped.leaf) == (both.authorities[:1], switched.leaf)


def test_through_years_of_restarts_and_damage_a_replica_one_step_behind_is_trusted():
    rng = random.Random(3)
    serving, authorities = step(Material()), set()
    for day in range(0, 1500, 3):
        files, now = serving.files(), START + timedelta(days=day)
        if rng.random() < 0.1 and len(serving.authorities) == 1:
            for name in rng.sample(sorted(files), rng.randint(1, 4)):
                files[name] = rng.choice([b"", b"junk", files[name][:100]])
        known = salvage(Material.from_files(files), serving, now)
        following = step(known, day, steady=rng.choice([0, 60]) if known == serving else 0)

        assert trusts(following.bundle, serving.chain)
        assert trusts(serving.bundle, following.chain)
        assert now < min(following.leaf.not_valid_after_utc, following.issuer.not_valid_after_utc)
        serving = following
        authorities.add(serving.issuer)
    assert len(authorities) > 7
