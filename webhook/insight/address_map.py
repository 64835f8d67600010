"""Each cluster's address plan with every claim in it, as the map shows it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from webhook.engine.claim import Claim, Origin
from webhook.engine.context import Context
from webhook.engine.feature import Features
from webhook.engine.finding import Finding
from webhook.engine.policy import Policy
from webhook.insight.address_plan import Collision, PlanRow, address_plan
from webhook.model import net
from webhook.model.meta import Change
from webhook.model.networking import IPAddress

_COLLIDING = ("pin-", "network-overlap", "clusters-overlap")  # beside the rules about pools, which each row has
Collisions = dict[tuple[str | None, str | None], dict[Collision, None]]  # by addresses, and cluster or file


class MapCluster(Struct, rename="camel"):
    title: str
    name: str
    has_state: bool
    is_applied: bool
    rows: list[PlanRow]


def _cluster_ips(ctx: Context) -> Iterator[Claim]:
    if IPAddress not in ctx.state.complete:
        return
    for address in ctx.state.store(IPAddress):
        if address.value is not None:
            owner = f"Service {address.service_key}" if address.service_key else address.title
            yield Claim(net.Span(address.value, address.value), "services", "assigned", owner, Origin())


def _about_pins(ctx: Context, features: Features) -> Iterator[Finding]:
    ctx = replace(ctx, policy=Policy(features, ctx.config, "audit"), memo={})
    pins = ctx.plan.everything("load-balancers", roles=("pin",))
    for owner in {id(pin.owner): pin.owner for pin in pins if pin.owner}.values():
        yield from ctx.policy.evaluate(Change(None, owner), ctx).findings


def _collision(finding: Finding) -> Collision:
    return Collision(finding.rule, finding.level, re.split("[\n;]", finding.message)[0])


def colliding(findings: Iterable[Finding]) -> Collisions:
    """Each finding is shown on both of its sides, which may be in two clusters."""
    found: Collisions = defaultdict(dict)
    for each in (each for each in findings if each.rule.startswith(_COLLIDING) and each.level != "unchecked"):
        found[each.addresses, each.cluster or ""][_collision(each)] = None
        if each.rule == "clusters-overlap":
            for other in each.related:
                found[other.addresses, other.file][_collision(each)] = None
    return found


def map_rows(ctx: Context, features: Features, name: str, collisions: Collisions | None) -> list[PlanRow]:
    """`collisions` are those that `check` finds in a repository. For a cluster by itself they are sought here."""
    collisions = colliding(_about_pins(ctx, features)) if collisions is None else collisions
    rows = address_plan(ctx, features, each_pin=True, others=list(_cluster_ips(ctx)))
    for row in rows:
        found = (each for where in (name, row.file) for each in collisions.get((row.addresses, where), ()))
        row.collisions = [*row.collisions, *dict.fromkeys(found)]
    return rows
