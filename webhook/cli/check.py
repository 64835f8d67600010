import time
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path

from webhook.cli import flags
from webhook.cli.config import load_config
from webhook.cli.state import load_state
from webhook.files.text import STDIN
from webhook.gitops.check import Check
from webhook.gitops.load import Loaded, load
from webhook.gitops.plan import plan_of
from webhook.gitops.reports.report import FORMATS, Report
from webhook.model.errors import UserError
from webhook.model.text import listing
from webhook.state.state import State


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a file, a folder, or - for standard input")
    base = parser.add_argument_group(
        "what was there before; what has left it is a deletion"
    ).add_mutually_exclusive_group()
    base.add_argument("--base", metavar="PATH", action="append", help="the earlier manifests")
    base.add_argument("--base-ref", metavar="REV", help="the same paths at this git revision")
    parser.add_argument("-n", "--namespace", type=flags.namespace, default="default", help="for manifests without one")
    parser.add_argument("--exclude", metavar="GLOB", action="append", default=[], help="files and folders to leave out")
    parser.add_argument("--show-derived", action="store_true", help="also list what controllers would derive from it")
    flags.add_strict(parser)
    flags.add_output(parser, FORMATS)
    flags.add_state(parser, "nothing is known")


def _load(paths: Mapping[str, str], args: Namespace) -> Loaded:
    return load(paths, args.exclude, args.namespace, args.state or ())


def _load_base(args: Namespace) -> Loaded:
    if args.base_ref is None:
        for path in args.base or ():
            if path != STDIN and not Path(path).exists():
                raise UserError(f"{path}: no such file or folder; for a git revision, use --base-ref")
        return _load({path: path for path in args.base or ()}, args)
    from webhook.gitops.revision import at_revision

    with at_revision(args.paths, args.base_ref) as copies:
        try:
            return _load(copies, args)
        except UserError as error:
            raise UserError(f"at {args.base_ref}, {error}") from None


def run(args: Namespace) -> int:
    if [*args.paths, *(args.base or ()), *(args.state or ()), args.config].count(STDIN) > 1:
        raise UserError("standard input can be read only once")
    if (args.kubeconfig or args.context or args.api_server) and not (args.cluster or args.state):
        raise UserError("to read a cluster, add --cluster")
    config = load_config(args.config)
    wanted = _load({path: path for path in args.paths}, args)
    if not wanted.documents:
        # A failed `helm template |` looks just like this, and must not pass, or delete everything.
        raise UserError(f'{listing(args.paths)}: no document found; to say "nothing", give an empty List')
    check = Check(wanted, _load_base(args), config)
    kinds = check.kinds(args.show_derived)
    live, now = load_state(args, kinds) if args.state or args.cluster else (State({}, ()), time.time())
    changes = check.change_set(live)
    plan = plan_of(changes, config, args.show_derived)
    report = Report(check.findings(changes, now), check.checked, wanted.skipped, args.strict, plan)
    print(report.render(args.output))
    return report.exit_status
