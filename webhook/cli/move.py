"""`ipwarden move` gives Services new ClusterIPs in place, so that their range can be deleted."""

import asyncio
import signal
import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable, Iterator
from contextlib import suppress

from msgspec.structs import replace

from webhook.cli import flags
from webhook.cli.cluster import with_cluster
from webhook.cli.state import config_for, load_context
from webhook.engine.context import Context
from webhook.features import FEATURES
from webhook.insight import suggest
from webhook.kube.api import Api
from webhook.model.errors import UserError
from webhook.model.meta import key_of
from webhook.model.net import FAMILIES
from webhook.model.service import Service
from webhook.model.text import counted, did_you_mean, quoted
from webhook.move.bridges import Removal, bridges_for
from webhook.move.checks import namespace_is_missing, recorded_by_move
from webhook.move.plan import Plan
from webhook.move.planner import Planner
from webhook.move.request import Request, range_to_finish, request_of
from webhook.move.run import Options, Run
from webhook.output import terminal
from webhook.output.writer import dump_json
from webhook.servicecidr import commands

_INTERRUPTED = 130
_LOG_EVERY = 100  # Services between two lines of progress, where there is no terminal
_EPILOG = (
    "A bridge is a temporary Service that keeps an old address working after a move. A standby is one that answers "
    "while the address is being swapped. With no arguments, or only -n, the command finishes moves that were "
    "interrupted and starts no new one. If an interrupted run had planned other Services, it lists them and exits "
    "with 1. You need permission to get and list ServiceCIDRs, IPAddresses, Services and EndpointSlices, and to patch, "
    "create and delete Services. For a Service without a selector, you also need to create its endpoints. Quotas and "
    "webhooks are checked if you may read them. To find kube-proxy's settings, the command reads Nodes, pods, and the "
    "ConfigMaps in kube-system. --finish lists pods, to see whether any still uses an old address."
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = _EPILOG
    parser.add_argument(
        "services",
        nargs="*",
        metavar="NAMESPACE/NAME",
        help="move only these Services. A Service that you name moves even if it pins its ClusterIP, belongs to an "
        "operator, or is the cluster's DNS",
    )
    parser.add_argument(
        "-n",
        "--namespace",
        type=flags.namespace,
        help="move only Services in this namespace; a Service may then be given as just NAME",
    )
    parser.add_argument(
        "--from", dest="source", metavar="RANGE", help="move the Services that depend on this ServiceCIDR"
    )
    parser.add_argument(
        "--to",
        metavar="RANGE",
        help="take the new addresses from this ServiceCIDR (default: the largest other one). For a single Service, "
        "this may be an address",
    )
    parser.add_argument("--drop-family", choices=FAMILIES, help="take this IP family away from each Service")
    parser.add_argument(
        "--no-bridge", action="store_true", help="create no bridges, so old addresses stop working at once"
    )
    parser.add_argument(
        "--external-ips",
        action=BooleanOptionalAction,
        help="give standbys external IPs even if kube-proxy's settings are not found. With --no-external-ips they "
        "get none, and new connections fail briefly during each swap",
    )
    parser.add_argument(
        "--settle",
        type=flags.duration,
        default="10s",
        help="how long to wait for nodes to see each change (default: 10s)",
    )
    parser.add_argument("--finish", action="store_true", help="remove the bridges that earlier moves created")
    parser.add_argument(
        "--force", action="store_true", help="with --finish, also remove bridges that pods may still use"
    )
    parser.add_argument(
        "--yes",
        action="store_true",
        help="make the changes without asking (default: print the plan, and ask if run in a terminal)",
    )
    flags.add_output(parser)
    flags.add_connection(parser)
    parser.set_defaults(state=None)


def _progress(doing: str, log: bool) -> Callable[[int, int], None]:
    def show(done: int, total: int) -> None:
        with suppress(OSError):  # a closed pipe or terminal must not leave Services half moved
            terminal.status(f"{doing}: {done:,} of {total:,}")
            if log and not sys.stderr.isatty() and (done == total or done % _LOG_EVERY == 0):
                terminal.warn(f"{doing.lower()}: {done:,} of {total:,}")

    return show


def _confirmed(args: Namespace) -> bool:
    if args.yes:
        return True
    if not (sys.stdin.isatty() and sys.stderr.isatty() and args.output == "text"):
        terminal.warn("nothing was changed; add --yes to do it")
        return False
    # asyncio's own handler would only cancel the task, and leave the question waiting.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    print("Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _next_steps(plan: Plan, request: Request, ctx: Context) -> Iterator[str]:
    if plan.finishing:
        return
    source = request.source
    if not (plan.services or request.names or source or request.dropped):
        yield "No Service is half moved. To start a move, give NAMESPACE/NAME or --from RANGE."
    if source and not source.terminating and plan.having("stays"):
        yield f"Deal with the Services that stay before you drain {source.title}. After that, they cannot get a bridge."
    earlier = bridges_for(request, ctx.state) if source and not request.names else []
    made = [entry for entry in plan.services if entry.bridge and entry.outcome.startswith("moved")]
    keys = {key_of(entry.service.partition("/")[0], entry.bridge or "") for entry in made}
    if count := len(keys | {bridge.key for bridge in earlier}):
        scope = []
        if request.names:
            # The command names the bridges, because naming a Service overrides the reasons to keep its bridge.
            scope += sorted(keys)
        else:
            if source:
                scope.append(f"--from={source.name}")
            if request.namespace:
                scope.append(f"--namespace={request.namespace}")
        yield (
            f"A bridge is a temporary Service that keeps an old address working. Once no client uses those "
            f"addresses, remove the {counted(count, 'bridge')}:\n{commands.move(*scope, '--finish')}"
        )


async def _carry_out(work: Run | Removal, finishing: bool) -> bool:
    """Make the planned changes, and return whether a signal interrupted them."""
    interrupted = False

    def interrupt() -> None:
        nonlocal interrupted
        interrupted = True
        work.stop()
        terminal.status("Stopping, once no Service is half moved")

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, interrupt)
    await work.carry_out(_progress("Removing bridges" if finishing else "Moving Services", log=True))
    terminal.status("")
    return interrupted


async def _about_namespace(api: Api, namespace: str, ctx: Context) -> list[str]:
    """Return a note if the namespace has no Services, and raise an error if it does not exist.

    Otherwise a misspelt namespace would look like one that has nothing left to move.
    """
    known = {service.namespace for service in ctx.state.store(Service)}
    if not namespace or namespace in known:
        return []
    if await namespace_is_missing(api, namespace):
        raise UserError(f"there is no namespace {quoted(namespace)}{did_you_mean(namespace, known, 0.7)}")
    return [f"The namespace {quoted(namespace)} has no Services."]


async def _move(api: Api, args: Namespace, request: Request, ctx: Context) -> int:
    work: Run | Removal
    if args.finish:
        work = Removal(api, request, ctx.state, args.force)
        plan = work.plan
    else:
        planner = Planner(request, ctx, await recorded_by_move(api, request.services(ctx.state)))
        options = Options(args.settle, ctx.config.mesh.domain_suffix, trusts_proxy=bool(args.external_ips))
        work, plan = Run(api, planner, options), planner.plan
    plan.notes += await _about_namespace(api, request.namespace, ctx)
    await work.check(_progress("Checking", log=False))
    terminal.status("")
    planned, is_text, interrupted = plan.having("planned"), args.output == "text", False
    with_connection_flags = commands.Connection(args.kubeconfig, args.context, args.api_server).added_to
    if not planned:
        plan.next_steps += _next_steps(plan, request, ctx)
    if is_text:
        terminal.show(map(with_connection_flags, plan.lines()))
        sys.stdout.flush()
    if planned and _confirmed(args):
        interrupted = await _carry_out(work, args.finish)
        plan.next_steps += _next_steps(plan, request, ctx)
        if is_text:
            terminal.show(["", *map(with_connection_flags, plan.result_lines(planned))])
    if not is_text:
        services = [replace(entry, notes=list(map(with_connection_flags, entry.notes))) for entry in plan.services]
        print(
            dump_json({"services": services, "notes": list(map(with_connection_flags, plan.notes + plan.next_steps))})
        )
    return _INTERRUPTED if interrupted and plan.having("planned") else plan.exit_status


def run(args: Namespace) -> int:
    if args.finish and (args.to is not None or args.no_bridge or args.external_ips is not None or args.drop_family):
        raise UserError("--finish takes only names, --namespace, --from, --force and --yes")
    if args.source == "":  # as from a shell variable that is not set
        raise UserError("--from is empty; give the name of a ServiceCIDR")
    if args.force and not args.finish:
        raise UserError("--force goes with --finish")
    if args.to and not (args.services or args.source or args.drop_family):
        raise UserError("say what to move: NAMESPACE/NAME, or --from RANGE")
    ctx = load_context(args, config_for(args), [*suggest.kinds_needed(FEATURES), Service])
    source = range_to_finish(args.source, ctx.state) if args.finish else args.source
    bridges, external_ips = not args.no_bridge, args.external_ips
    request = request_of(
        args.services, args.namespace or "", source, args.to, args.drop_family, bridges, ctx.state, external_ips
    )
    return with_cluster(args, lambda api: _move(api, args, request, ctx))
