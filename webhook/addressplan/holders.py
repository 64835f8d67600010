"""Which claims are real: some are never used, and some go with the commit that is being judged."""

from collections.abc import Iterator
from dataclasses import replace

from webhook.engine.allocator import Allocator, Balancer
from webhook.engine.claim import NODE_IPAM, Claim, Use, Where, anything
from webhook.engine.context import Context
from webhook.model import net
from webhook.model.gateway import Gateway
from webhook.model.meta import key_of
from webhook.model.service import Service


def node_cidrs_unused(span: net.Span, ctx: Context) -> bool:
    """A plugin that gives Nodes blocks from a pool of its own ignores their pod CIDRs, and kubeadm's pod subnet."""
    everything = net.FAMILIES[net.family_of(span.first)]
    products = {pool.product for pool in ctx.samples(everything, "pods") if pool.active and pool.block}
    return any(any(ctx.held(everything, "pods", product=product)) for product in products - {NODE_IPAM})


def pods_in(span: net.Span, ctx: Context, insist: bool = False) -> Iterator[Claim]:
    return ctx.held(span, "pods", insist=insist, but=NODE_IPAM if node_cidrs_unused(span, ctx) else None)


def _follows_its_gateway(claim: Claim, ctx: Context) -> bool:
    """The Service that is made for a Gateway is in no manifest. It goes with the Gateway, or takes its new address."""
    owner = claim.owner
    if ctx.base is None or not isinstance(owner, Service) or not owner.gateway_name:
        return False
    forms = (state.store(Gateway).get(key_of(owner.namespace, owner.gateway_name)) for state in (ctx.base, ctx.state))
    old, new = map(ctx.balancer, forms)
    if old is new:
        return False
    return old is not None and (new is None or (old.plain_pins, old.annotations) != (new.plain_pins, new.annotations))


def staying(span: net.Span, ctx: Context, *uses: Use, where: Where = anything) -> Iterator[Claim]:
    return (claim for claim in ctx.held(span, *uses, where=where) if not _follows_its_gateway(claim, ctx))


def is_withdrawn(pool: Claim, ctx: Context) -> bool:
    """Whether the commit drops the entry that declares this pool, so that its operator deletes it."""

    def declared(within: Context) -> bool:
        return any(within.pools_at(pool.span, lambda sort: sort.declared and sort.product == pool.product))

    return ctx.base is not None and not declared(ctx) and declared(replace(ctx, state=ctx.base))


def named_allocators(balancer: Balancer, ctx: Context) -> list[Allocator]:
    """Those that it asks for: by its class if it has one, else by its annotations."""
    known = ctx.policy.features.allocators
    if balancer.class_name:
        return [allocator for allocator in known if allocator.answers_to(balancer.class_name)]
    return [each for each in known if any(key.startswith(each.annotations) for key in balancer.annotations)]
