import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from webhook.cli import flags
from webhook.cli.state import config_for, load_context, require_addresses
from webhook.cli.tree import branches, plan_lines
from webhook.features import FEATURES
from webhook.insight import suggest
from webhook.insight.address_plan import address_plan
from webhook.insight.usage import FamilyUsage, PrefixUsage, family_usage, range_tree
from webhook.model.config import Config
from webhook.model.errors import UserError
from webhook.model.kinds import manifest_of
from webhook.model.net import Family
from webhook.model.networking import IPAddress, ServiceCIDR
from webhook.model.text import amount, counted, listing, plain
from webhook.output import terminal
from webhook.output.writer import dump_all, dump_json
from webhook.servicecidr.commands import new_range

_BAR = 8
_SPARE = 2  # suggestions beyond those asked for, which are named in a comment


def _size(text: str) -> tuple[Family, int]:
    length = int(text.removeprefix("/")) if re.fullmatch("/?[0-9]{1,3}", text) else 0
    if not (8 <= length <= 30 or 64 <= length <= 127):
        raise ArgumentTypeError(f"{text!r} is not a size: /8 to /30 for IPv4, or /64 to /127 for IPv6")
    return "IPv4" if length <= 30 else "IPv6", length


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="the whole address plan: also pools, Nodes and pins")
    parser.add_argument("--suggest", type=_size, metavar="/LENGTH", help="print a free range, such as /20 or /112")
    parser.add_argument("--count", type=int, default=1, metavar="N", help="how many to suggest (default: 1)")
    flags.add_output(parser)
    flags.add_state(parser, "the cluster")


def run(args: Namespace) -> int:
    config = config_for(args)
    if args.suggest:
        _suggest(args, config)
        return 0
    ctx = load_context(args, config, suggest.kinds_needed(FEATURES) if args.all else [ServiceCIDR, IPAddress])
    state = ctx.state
    require_addresses(state)
    rows, families = range_tree(state), family_usage(state)
    if args.output == "json":
        print(
            dump_json(
                {"ranges": rows, "families": families} | ({"plan": address_plan(ctx, FEATURES)} if args.all else {})
            )
        )
        return 0
    if args.all:
        print("\n".join(plan_lines(address_plan(ctx, FEATURES))))
        return 0
    _draw(rows)
    terminal.show(["", *map(_summary, families), "ALONE: addresses that no other live range contains."])
    return 0


def _suggest(args: Namespace, config: Config) -> None:
    if not 1 <= args.count <= 1000:
        raise UserError("--count must be from 1 to 1000")
    family, length = args.suggest
    ctx = load_context(args, config, suggest.kinds_needed(FEATURES))
    state = ctx.state
    if ServiceCIDR not in state.complete:
        require_addresses(state)
    found = suggest.suggest(ctx, family, length, args.count + _SPARE)
    if not found.prefixes:
        space = "the allowed networks" if config.allowed else "private address space"
        why = f": [{found.refusal.rule}] {found.refusal.message}" if found.refusal else ""
        raise UserError(f"no free {family} /{length} in {space} passes every rule{why}")
    if len(found.prefixes) < args.count:
        terminal.warn(f"there is room for only {len(found.prefixes)}")
    if found.unchecked:
        terminal.warn(f"the state lacks what these rules need: {', '.join(sorted(found.unchecked))}")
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


def _summary(family: FamilyUsage) -> str:
    text = f"{family.family}: {amount(family.used)} used and {amount(family.free)} free in live ranges"
    if family.draining:
        text += f"; {amount(family.draining)} only in terminating ones"
    if family.orphaned:
        text += f"; {counted(family.orphaned, 'address')} outside every range: run `ipwarden audit`"
    return text + "."


def _draw(rows: list[PrefixUsage]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    width = terminal.width()
    console = Console(width=width or 1000, color_system="standard" if terminal.coloured() else None)
    glyphs, shades = ("|+`-", "#.") if console.options.ascii_only else ("│├└─", "█░")
    table = Table(box=None, pad_edge=False, collapse_padding=True)
    # Where names and CIDRs do not fit side by side, the name goes underneath.
    sizes = max((2 * row.depth + len(row.cidr) for row in rows), default=0) + max(
        (len(r.name) for r in rows), default=0
    )
    stacked = width is not None and sizes > width - 46
    for heading in ["RANGE"] if stacked else ["CIDR", "NAME"]:
        table.add_column(heading, overflow="fold")
    for heading in ("STATE", "USAGE", "USED", "FREE", "ALONE"):
        table.add_column(heading, no_wrap=True, justify="left" if heading in ("STATE", "USAGE") else "right")
    for row, (branch, under) in zip(rows, branches([row.depth for row in rows], glyphs), strict=True):
        share = row.used / row.capacity if row.capacity else 0
        filled = min(max(round(share * _BAR), row.used > 0), _BAR - (row.free > 0))
        bar = Text(shades[0] * filled, "red" if share > 0.9 else "green") + Text(shades[1] * (_BAR - filled), "dim")
        cidr, name = branch + row.cidr, plain(row.name)
        table.add_row(
            *([Text(f"{cidr}\n{under}{name}")] if stacked else [Text(cidr), Text(name)]),
            Text(row.state, "" if row.state == "live" else "yellow"),
            Text.assemble(bar, f"{int(share * 100):4}%"),
            *map(amount, (row.used, row.free, row.dependent)),
        )
    console.print(table)
