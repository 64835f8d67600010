from argparse import ArgumentParser, Namespace

from webhook.cli import flags
from webhook.cli.config import load_config
from webhook.install.options import Install
from webhook.install.render import KUBERNETES_NAMESPACES, render
from webhook.model.errors import UserError
from webhook.model.plumbing import DEFAULT_NAMESPACE
from webhook.output.terminal import warn


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_install_namespace(parser)
    parser.add_argument("--existing-namespace", action="store_true", help="leave the Namespace out")
    flags.add_url(parser)
    add = parser.add_argument_group("the Deployment, which --url leaves out").add_argument
    add("--image", default=Install.image, help="default: %(default)s")
    add("--port", type=flags.port, default=Install.port, help="the pod's HTTPS port (default: %(default)s)")
    add("--health-port", type=flags.port, default=Install.health_port, help="default: %(default)s")
    add("--host-network", action="store_true", help="for an API server that cannot reach the pod network")
    add(
        "--api-server", metavar="URL", type=flags.https_url, help="how pods reach the API server, if not by its Service"
    )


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
        args.existing_namespace,
    )
    if not args.existing_namespace and args.namespace not in (DEFAULT_NAMESPACE, *KUBERNETES_NAMESPACES):
        warn(
            f"this includes the Namespace {args.namespace}, so deleting it all deletes whatever else is in there; "
            "--existing-namespace leaves it out"
        )
    print(render(install), end="")
    return 0
