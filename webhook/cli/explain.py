from argparse import ArgumentParser, Namespace

from webhook.cli import flags
from webhook.cli.state import config_for, load_context, require_addresses
from webhook.features import FEATURES
from webhook.insight import suggest
from webhook.insight.explain import explain
from webhook.integrations.mesh.services import MESH_KINDS
from webhook.output import terminal
from webhook.output.writer import dump_json


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("target", help="a range's name, any CIDR or address, namespace/service, or a hostname")
    flags.add_output(parser)
    flags.add_state(parser, "the cluster")


def run(args: Namespace) -> int:
    config = config_for(args)
    ctx = load_context(args, config, [*suggest.kinds_needed(FEATURES), *MESH_KINDS])
    require_addresses(ctx.state)
    explanation = explain(args.target, ctx)
    if args.output == "json":
        print(dump_json(explanation))
    else:
        terminal.show(explanation.lines())
    return 0
