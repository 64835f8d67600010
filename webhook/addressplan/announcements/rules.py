"""The rule `not-announced`, and its wording."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from webhook.addressplan.allocation.forecast import CONSULTED
from webhook.addressplan.allocation.pool_set import Key, key_of
from webhook.addressplan.announcements.change import Announcements, Transition, announcements_in
from webhook.addressplan.announcements.status import Status
from webhook.engine.context import Context
from webhook.engine.finding import Finding, Reference
from webhook.engine.policy import Policy
from webhook.engine.rule import DENY, Violation, inspection
from webhook.model.config import CONFIG_FILE
from webhook.model.core import Node
from webhook.model.kinds import ANNOUNCING
from webhook.model.meta import Object
from webhook.model.text import listing, plain

READ: tuple[type[Object], ...] = (*ANNOUNCING, *CONSULTED, Node)


class Unannounced(NamedTuple):
    """Load balancers that nothing announces, for one cause."""

    transitions: Sequence[Transition]
    fix: str
    is_at_the_pool: bool  # the finding is about their pool, and not about one of them or another edit


def holders(statuses: Iterable[Status]) -> str:
    """Name some load balancers, each with its address if that is known."""
    held = (status.holding for status in statuses)
    names = (f"{listing(holding.ips)} ({holding.obj.title})" if holding.ips else holding.obj.title for holding in held)
    return listing(dict.fromkeys(names))


def fix_for(status: Status, announcements: Announcements) -> str:
    announcer = announcements.routes.announcers.get(status.holding.addresses[0].allocator)
    return announcer.fix if announcer else ""


def _for_static_routes(status: Status) -> str:
    pool = plain(str(Reference.to(status.holding.pools[0])))
    return (
        f"If you route to the pool statically, waive not-announced for {pool} in {CONFIG_FILE}, "
        'or set `rules: {not-announced: "off"}` there.'
    )


@inspection("not-announced", DENY, "check", "audit")
def _not_announced(found: Unannounced) -> Iterator[Violation]:
    """A change takes the last L2 or BGP announcement from a load balancer's address, so nobody can reach it. The edit
    may be of an advertisement, a peer, a label, a class, a pool's name, a pin or a chart's switch. An address that was
    never announced only warns, and only if every advertisement is in sight. For a pool that is routed statically,
    waive the rule for that pool, or turn it off."""
    first = found.transitions[0]
    who = holders(transition.after for transition in found.transitions)
    if first.is_loss:
        message = f"this takes the last announcement from {who}: {first.after.why}"
        advice = f"Undo that, or in the same change {found.fix}."
    else:
        message = f"nothing announces {who}: {first.after.why}"
        advice = f"To make it reachable, {found.fix}."
    entry = first.after.holding.addresses[0].entries[0] if found.is_at_the_pool else None
    fix = f"\n{advice} {_for_static_routes(first.after)}"
    yield Violation(entry.field if entry else "metadata.name", message, None, not first.is_loss, fix, entry)


not_announced = replace(_not_announced, consults=READ)


def is_waived(transition: Transition, policy: Policy) -> bool:
    """A waiver of the load balancer or of its pool counts, whichever object a finding would be reported at."""
    holding = transition.after.holding
    subjects = map(Reference.to, (holding.obj, *holding.pools))
    return any(not policy.report(not_announced, subject, [Violation("", "")]) for subject in subjects)


def current_findings(ctx: Context, policy: Policy) -> Iterator[Finding]:
    """Yield a warning for each pool whose addresses are in use and not announced."""
    if not_announced not in policy.rules:
        return
    announcements = announcements_in(ctx)
    by_pool: defaultdict[Key, list[Transition]] = defaultdict(list)
    for transition in announcements.transitions:
        if transition.is_newly_unannounced and not is_waived(transition, policy):
            by_pool[key_of(transition.after.holding.pools[0])].append(transition)
    for transitions in by_pool.values():
        first = transitions[0].after
        found = Unannounced(transitions, fix_for(first, announcements), is_at_the_pool=True)
        yield from policy.inspect(not_announced, Reference.to(first.holding.pools[0]), found)
