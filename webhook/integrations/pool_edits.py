"""The edits of an existing pool that its own product refuses, whether or not any of its addresses is in use."""

from collections.abc import Iterator

from webhook.engine.context import Context
from webhook.engine.feature import Feature
from webhook.engine.rule import WARN, Violation, Violations, change_rule
from webhook.model import net
from webhook.model.meta import Change, Object
from webhook.model.providers.antrea import AntreaIPPool, ExternalIPPool
from webhook.model.providers.calico import CalicoIPPool, Installation
from webhook.model.providers.cilium import CiliumPodIPPool

_REPLACE = "keep it, or add another pool and move what uses this one there"
_KINDS = (CalicoIPPool, Installation, CiliumPodIPPool, AntreaIPPool, ExternalIPPool)


def _spans(pool: Object, ctx: Context) -> list[net.Span]:
    return [claim.span for claim in ctx.plan.pools_of(pool)]


def _resized_blocks(old: Object, new: Object, ctx: Context) -> Iterator[Violation]:
    blocks = {claim.span: claim.block for claim in ctx.plan.pools_of(old)}
    for claim in ctx.plan.pools_of(new):
        if claim.block and blocks.get(claim.span) not in (None, 0, claim.block):
            message = f"the block size of {claim.span} cannot be changed in a pool that exists"
            yield Violation(claim.field, message, claim.span, fix=_REPLACE)


@change_rule("pool-edit-refused", _KINDS, default=WARN, on=("UPDATE",), entry_points=("check",))
def pool_edit_refused(change: Change[Object], ctx: Context) -> Violations:
    """A pool is edited in a way that its product refuses. Calico keeps an IPPool's `cidr` and `blockSize` fixed, Cilium
    keeps a CiliumPodIPPool's `maskSize` fixed, and Antrea lets no pool shrink. It only warns, because Calico before
    3.32 stores such an edit in `crd.projectcalico.org/v1`, and because the pool may not have been applied yet."""
    old, new = change.versions[0], change.subject
    before, after = _spans(old, ctx), _spans(new, ctx)
    yield from _resized_blocks(old, new, ctx)
    if isinstance(new, CalicoIPPool) and before and after and before != after:
        message = f"Calico does not let the CIDR of a pool that exists change from {before[0]} to {after[0]}"
        yield Violation("spec.cidr", message, fix=_REPLACE)
    if isinstance(new, AntreaIPPool | ExternalIPPool):
        kept = net.SpanSet(after)
        if lost := next((gap for span in before for gap in kept.gaps(span)), None):
            yield Violation("spec.ipRanges", f"Antrea refuses to take {lost} out of a pool", fix=_REPLACE)


FEATURE = Feature(rules={"Pools and pins": [pool_edit_refused]})
