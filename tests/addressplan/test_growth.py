"""Four times the entries, pools or pins must cost about four times the work. Work is counted in function calls."""

import cProfile
from functools import partial

import msgspec
import pytest
from msgspec.structs import replace

from tests.harness import pools as p
from tests.harness.engine import audit, context, judge, state_of, typed
from tests.harness.objects import node, service, service_cidr
from webhook.cli.tree import plan_lines
from webhook.features import FEATURES
from webhook.insight.address_plan import address_plan
from webhook.insight.audit import Audit
from webhook.insight.occupants import explain_span
from webhook.insight.suggest import suggest
from webhook.model import net
from webhook.model.meta import Change
from webhook.model.service import ExposedService

SMALL, LARGE = 20, 80
DEFAULT = service_cidr("kubernetes", "10.96.0.0/16")


def ips(size):
    return [f"172.20.{n}.1" for n in range(size)]


def apart(size):
    return [f"172.20.{n}.0/24" for n in range(size)]


def nested(size):
    """Each has all of `ips`."""
    return [f"172.20.0.0-172.21.{n}.9" for n in range(size)]


def users(size):
    return [p.balancer(f"a/s{n}", {p.METALLB_PIN: ip}, ip) for n, ip in enumerate(ips(size))]


def one_each(entries):
    return [p.metallb_pool(entry, name=f"p{n}") for n, entry in enumerate(entries)]


# In each, the first object is a pool.
SHAPES = {
    "entries apart": lambda n: [p.metallb_pool(*apart(n)), *users(n)],
    "entries that overlap": lambda n: [p.metallb_pool(*nested(n)), *users(n)],
    "entries that are equal": lambda n: [p.metallb_pool(*["172.20.0.0/16"] * n), *users(n)],
    "entries in a range": lambda n: [p.metallb_pool(*apart(n)), service_cidr("wide", "172.20.0.0/16")],
    "entries of one field, over Nodes": lambda n: [
        p.kube_vip(cidr_global=",".join(apart(n))),
        *(node(f"n{i}", ip=ip) for i, ip in enumerate(ips(n))),
    ],
    "entries over a disabled pool's": lambda n: [p.metallb_pool(*nested(n)), p.cilium_pool(*apart(n), disabled=True)],
    "declared entries": lambda n: [p.installation(*apart(n)), *(p.calico_block(cidr) for cidr in apart(n))],
    "pools apart": lambda n: [*one_each(apart(n)), *users(n)],
    "pools that overlap": lambda n: [*one_each(nested(n)), *users(n)],
    "Gateways with the same pins": lambda n: [p.metallb_pool(*apart(n)), *(p.gateway(f"a/{g}", *ips(n)) for g in "ab")],
    "Services with the same external IPs": lambda n: [
        p.metallb_pool(*apart(n)),
        *(service(f"a/{name}", spec={"externalIPs": ips(n)}) for name in "ab"),
    ],
}


def watched(objects):
    return [msgspec.convert(obj, ExposedService) if obj["kind"] == "Service" else obj for obj in objects]


def _changing(objects, entry_point, delete=False):
    old = typed(objects[0])
    objects = watched(objects) if entry_point == "admission" else objects
    ctx = context(state_of(DEFAULT, *objects), entry_point, guard=["metallb", "calico"])
    if entry_point == "check":
        ctx = replace(ctx, base=ctx.state)
    ctx.policy.evaluate(Change(None, old), ctx)
    ctx.policy.evaluate(Change(old, None if delete else old), ctx)


def _asking(question):
    return lambda objects: question(context(state_of(DEFAULT, *objects), "check"))


JOBS = {
    "guarded edit": partial(_changing, entry_point="admission"),
    "guarded deletion": partial(_changing, entry_point="admission", delete=True),
    "check": partial(_changing, entry_point="check"),
    "audit": lambda objects: audit(DEFAULT, *objects),
    "ranges --all": _asking(
        lambda ctx: list(plan_lines(address_plan(ctx, Audit(FEATURES, ctx.config).findings(ctx.state, 0))))
    ),
    "explain and suggest": _asking(lambda ctx: (explain_span(net.FAMILIES["IPv4"], ctx), suggest(ctx, "IPv4", 20, 1))),
}


def calls(job, objects):
    with cProfile.Profile(subcalls=False) as profile:
        job(objects)
    return sum(entry.callcount for entry in profile.getstats())


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("shape", SHAPES)
def test_work_is_linear(shape, job):
    small, large = (calls(JOBS[job], SHAPES[shape](size)) for size in (SMALL, LARGE))
    assert large < 5 * small


def test_many_holders_in_a_pool_of_many_entries_are_audited_in_linear_work():
    """A cheap step for each pair shows only at a greater size."""
    small, large = (calls(JOBS["audit"], SHAPES["entries apart"](size)) for size in (60, 240))
    assert large < 4.2 * small


def test_entries_over_many_ranges_each_name_only_a_few():
    def objects(size):
        return [p.metallb_pool(*nested(size)), *(service_cidr(f"r{n}", cidr) for n, cidr in enumerate(apart(size)))]

    small, large = (calls(JOBS["guarded edit"], objects(size)) for size in (SMALL, LARGE))
    assert large < 5 * small


def test_a_row_shows_only_the_collisions_of_its_own_entry():
    objects = list(SHAPES["entries of one field, over Nodes"](3))
    rows = address_plan(context(state_of(*objects)), audit(*objects))
    said = [[collision.message for collision in row.collisions] for row in rows if not row.taken]
    assert said == [[f'has the address {ip} of Node "n{n}"'] for n, ip in enumerate(ips(3))]


def test_a_holder_under_entries_that_overlap_is_named_once():
    [finding] = judge(p.metallb_pool(*nested(1000)), None, watched(users(2)), guard=["metallb"])
    assert "172.20.0.1 (Service a/s0) and 172.20.1.1 (Service a/s1).\n" in finding.message
