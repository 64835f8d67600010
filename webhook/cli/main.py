"""The entry point of the `ipwarden` command. It picks the subcommand and turns errors into an exit status."""

import argparse
import gc
import io
import os
import signal
import sys
from importlib import import_module
from typing import NoReturn

from webhook import __version__
from webhook.model.errors import UserError
from webhook.model.secrets import masked
from webhook.model.text import printable
from webhook.output.redaction import masking

# Only the module of the command that runs is imported: the cluster client alone takes half a second.
COMMANDS = {
    "check": "check a repository, or a change to it, before it is applied",
    "init": "print a config that lists the clusters found in a repository",
    "ranges": "show ranges and pools and how full they are, or suggest a free range or address",
    "explain": "say who has an address, what is in a pool, or whether a range can be deleted",
    "audit": "find what is wrong in a cluster or a repository now, and how to fix it",
    "move": "give Services new addresses in place, so that their range can be deleted",
    "snapshot": "print a cluster's state, to be saved and given to --state",
    "manifests": "print the manifests that install the webhook, for kubectl apply -f -",
    "doctor": "check that the installed webhook works, and say what to fix",
    "serve": "run the webhook and the controllers",
    "rules": "list the rules, or explain one",
    "services": "list or watch Services and their endpoints as a service mesh sees them",
}
_EXIT_STATUS = "Exit status: 0 if nothing was denied, 1 if something was, 2 if the job could not be done."
_READ_REPOSITORIES = ("check", "init", "ranges", "explain", "audit")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))  # the message may contain a file name with control characters


def _joined(argv: list[str]) -> list[str]:
    """Join `--kustomize-options` to its value with `=`, or argparse would take `--enable-helm` for a flag."""
    words = iter(argv)
    return [f"{word}={next(words, '')}" if word == "--kustomize-options" else word for word in words]


def _overview() -> _Parser:
    """Return the parser for arguments that start with no command: `--help`, `--version`, or a mistake."""
    parser = _Parser(prog="ipwarden", description="Keeps a Kubernetes cluster's addresses sound.", epilog=_EXIT_STATUS)
    parser.add_argument("--version", action="version", version=f"ipwarden {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


def run_command(argv: list[str]) -> int:
    if not argv or argv[0] not in COMMANDS:
        _overview().parse_args(argv[:1])  # this exits
    chosen = _Parser(prog=f"ipwarden {argv[0]}", description=COMMANDS[argv[0]], allow_abbrev=False)
    module = import_module(f"webhook.cli.{argv[0]}")
    chosen.add_argument("--config", metavar="FILE", help="read ipwarden's configuration from this file")
    module.add_arguments(chosen)
    args = chosen.parse_intermixed_args(_joined(argv[1:]))
    if argv[0] not in _READ_REPOSITORIES:
        return int(module.run(args))
    with masking(getattr(args, "output", "text")):
        return int(module.run(args))


def _exit_on_signal(number: int, _frame: object) -> NoReturn:
    """Unwind as Ctrl-C does, so that child processes are ended and temporary checkouts are removed."""
    raise SystemExit(128 + number)


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if sys.argv[1:2] != ["serve"]:
        gc.set_threshold(400_000)  # these commands build many objects that live to the end, and few cycles
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) == signal.SIG_DFL:  # under nohup, SIGHUP stays ignored
                signal.signal(number, _exit_on_signal)
    try:
        status = run_command(sys.argv[1:])
        sys.stdout.flush()
    except UserError as error:
        # Each line starts with our name, so that none can be a workflow command.
        print("\n".join(f"ipwarden: {printable(line)}" for line in str(error).split("\n")), file=sys.stderr)
        status = 2
    except KeyboardInterrupt:
        status = 130
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 2
    except Exception:  # left to Python, a bug would exit with 1, which says "denied"
        from traceback import format_exc

        print(masked(format_exc()), end="", file=sys.stderr)
        status = 2
    gc.freeze()  # or Python would search everything for cycles on its way out
    sys.exit(status)
