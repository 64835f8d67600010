"""Decides which claims take effect, since a network plugin ignores some of them."""

from collections.abc import Iterator

from webhook.engine.address_plan import family_around
from webhook.engine.claim import NODE_IPAM, Claim
from webhook.engine.context import Context
from webhook.model import net
from webhook.state.state import Read


def confirm(claim: Claim) -> Iterator[Read]:
    """Ask for a live read of a claim's owner, so that a denial never rests on a stale cache."""
    if claim.owner:
        yield Read(type(claim.owner), claim.owner.key)


def node_cidrs_unused(span: net.Span, ctx: Context) -> bool:
    """Whether the network plugin gives Nodes blocks from a pool of its own.

    It then ignores the Nodes' pod CIDRs and kubeadm's pod subnet.
    """
    plan, everything = ctx.plan, family_around(span)
    products = {pool.product for pool in plan.sample_pools(everything, "pods") if pool.enabled and pool.block}
    products.discard(NODE_IPAM)
    return bool(products) and any(plan.taken(everything, "pods", where=lambda group: group.product in products))


def pods_in(span: net.Span, ctx: Context, required: bool = False) -> Iterator[Claim]:
    if node_cidrs_unused(span, ctx):
        return ctx.plan.taken(span, "pods", where=lambda group: group.product != NODE_IPAM)
    return ctx.plan.taken(span, "pods", required=required)


def is_withdrawn(pool: Claim, ctx: Context) -> bool:
    """Whether the commit drops the entry that declares this pool, so that its operator deletes it."""

    def is_declared(when: Context) -> bool:
        return any(
            when.plan.pools_at(pool.span, pool.use, lambda group: group.declared and group.product == pool.product)
        )

    return ctx.base is not None and not is_declared(ctx) and is_declared(ctx.before)
