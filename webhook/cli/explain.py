from argparse import ArgumentParser, Namespace

from webhook.cli import flags
from webhook.cli.config import load_config
from webhook.cli.state import load_state, require_addresses
from webhook.derive import mesh
from webhook.files import terminal
from webhook.files.writer import dump_json
from webhook.insight import suggest
from webhook.insight.explain import explain
from webhook.model.networking import IPAddress


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("target", help="a range's name or CIDR, an address, namespace/service, or a hostname")
    flags.add_output(parser)
    flags.add_state(parser, "the cluster")


def run(args: Namespace) -> int:
    config = load_config(args.config)
    state, now = load_state(args, [IPAddress, *suggest.KINDS, *mesh.KINDS])
    require_addresses(state)
    explanation = explain(args.target, state, config, now)
    if args.output == "json":
        print(dump_json(explanation))
    else:
        terminal.show(explanation.lines())
    return 0
