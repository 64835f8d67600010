"""`ranges --suggest` and `ranges --suggest-address`."""

from argparse import Namespace
from itertools import islice

from webhook.cli import views
from webhook.cli.state import require_addresses
from webhook.insight import suggest
from webhook.insight.occupants import claims_named
from webhook.model import net
from webhook.model.errors import UserError
from webhook.model.kinds import manifest_of
from webhook.model.networking import ServiceCIDR
from webhook.model.text import listing, quoted
from webhook.output import terminal
from webhook.output.writer import dump_all, dump_json
from webhook.servicecidr.commands import new_range

_SPARE = 2  # ranges beyond those asked for, which are named in a comment


def suggest_range(args: Namespace, all_views: list[views.View]) -> None:
    family, length = args.suggest
    view = views.the_one(all_views)
    ctx, state, config = view.ctx, view.ctx.state, view.ctx.config
    if view.has_state and ServiceCIDR not in state.complete:
        require_addresses(state)
    found = suggest.suggest(ctx, family, length, args.count + _SPARE)
    if not found.prefixes:
        space = "the allowed networks" if config.allowed else "private address space"
        why = f": [{found.refusal.rule}] {found.refusal.message}" if found.refusal else ""
        raise UserError(f"no free {family} /{length} in {space} passes every rule{why}")
    if len(found.prefixes) < args.count:
        terminal.warn(f"there is room for only {len(found.prefixes)}")
    if found.unchecked:
        why = "the state lacks what these rules need" if view.has_state else "with no state, these rules are unchecked"
        terminal.warn(f"{why}: {', '.join(sorted(found.unchecked))}")
    version = state.versions.get(ServiceCIDR)
    manifests = [manifest_of(new_range("services", [p], state), version) for p in found.prefixes[: args.count]]
    if args.output == "json":
        print(dump_json({"apiVersion": "v1", "kind": "List", "items": manifests}))
        return
    print("# Networks outside the cluster are avoided only if listed under `reserved`.")
    if caveat := ctx.caveat(found.prefixes[0]):
        print(f"#{caveat}")
    if spare := found.prefixes[args.count :]:
        print(f"# Also free: {listing(map(str, spare))}")
    print(dump_all(manifests), end="")


def suggest_address(args: Namespace, all_views: list[views.View]) -> None:
    view, name = views.the_one(all_views), args.suggest_address
    known = [pool for span in net.FAMILIES.values() for pool in view.ctx.plan.pools(span, "load-balancers")]
    pools = [pool for pool in known if pool in claims_named(name, view.ctx)] if name else known
    if not pools:
        names = listing(sorted({pool.owner.title for pool in known if pool.owner}), shown=20)
        raise UserError(
            f"there is no load-balancer pool {quoted(name)}; there are {names}"
            if known
            else "no load-balancer pool is known"
        )
    enabled = sorted((pool for pool in pools if pool.enabled), key=lambda pool: pool.span)
    found = list(islice(suggest.free_addresses(enabled, [each.ctx for each in all_views]), args.count))
    if not found:
        raise UserError(f"no enabled pool has a free address: {listing(map(str, pools))}")
    if len(found) < args.count:
        terminal.warn(f"there is room for only {len(found)}")
    if len({id(pool.owner) for pool in pools}) > 1:
        terminal.warn(f"from {found[0][1]}; name a pool if that one does not serve your Service")
    if not view.has_state:
        terminal.warn(views.NO_STATE)
    rows = [{"address": net.format_ip(ip), "pool": pool.owner.title if pool.owner else ""} for ip, pool in found]
    print(dump_json({"addresses": rows}) if args.output == "json" else "\n".join(row["address"] for row in rows))
