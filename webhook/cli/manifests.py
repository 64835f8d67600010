from argparse import ArgumentParser, Namespace

from webhook.cli import flags
from webhook.cli.config import load_config
from webhook.install.options import Install
from webhook.install.render import render
from webhook.model.errors import UserError


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_install_namespace(parser)
    flags.add_url(parser)
    add = parser.add_argument_group("the Deployment, which --url leaves out").add_argument
    add("--image", default=Install.image, help="default: %(default)s")
    add("--port", type=flags.port, default=Install.port, help="the pod's HTTPS port (default: %(default)s)")
    add("--health-port", type=flags.port, default=Install.health_port, help="default: %(default)s")
    add("--host-network", action="store_true", help="for an API server that cannot reach the pod network")
    add("--api-server", metavar="URL", type=flags.https_url, help="how pods reach it, if not by Service")


def run(args: Namespace) -> int:
    if args.port == args.health_port:
        raise UserError("--port and --health-port must differ")
    install = Install(
        load_config(args.config),
        args.namespace,
        args.url,
        args.image,
        args.port,
        args.health_port,
        args.host_network,
        args.api_server,
    )
    print(render(install), end="")
    return 0
