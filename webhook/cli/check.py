import os
import re
import shlex
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from webhook.cli import flags
from webhook.cli.check_state import StateSource
from webhook.cli.config import load_config
from webhook.cli.state import config_for
from webhook.engine.policy import Policy
from webhook.features import FEATURES
from webhook.files.discover import CHART
from webhook.files.text import STDIN
from webhook.gitops.declarations import declaring_pattern
from webhook.gitops.run import Job, check_cluster
from webhook.model.config import Cluster, Config
from webhook.model.errors import UserError
from webhook.model.kinds import KINDS
from webhook.output.reports.report import FORMATS, Report
from webhook.repository.source import Options
from webhook.repository.tree import Tree
from webhook.repository.unread import Unread
from webhook.state.state import kind_of

# From the PATHs and their tree to the same before the change, and what of that is not known.
BaseOf = Callable[[list[str], Tree], tuple[Tree | None, list[Unread]]]


def _variable(text: str) -> tuple[str, str]:
    if not re.match(r"[A-Za-z_][A-Za-z0-9_]*=", text):
        raise ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    name, _, value = text.partition("=")
    return name, value


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise ArgumentTypeError(f"{text!r}: {error}") from None


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "paths",
        nargs="*",
        metavar="PATH",
        help="a file, a folder, or - for standard input (default: the config's clusters)",
    )
    base = parser.add_argument_group(
        "the manifests before the change; one that was removed is a deletion"
    ).add_mutually_exclusive_group()
    base.add_argument("--base", metavar="PATH", action="append", help="the earlier manifests")
    base.add_argument(
        "--base-ref", metavar="REV", help="the same paths at the merge base of this git revision and HEAD"
    )
    add("-n", "--namespace", type=flags.namespace, help="for manifests without one")
    add("--exclude", metavar="GLOB", action="append", default=[], help="files and folders to leave out")
    add("--show-derived", action="store_true", help="also list what controllers would derive from it")
    add("--max-state-age", type=flags.duration, metavar="TIME", help="refuse a snapshot that is older, such as 7d")
    add = parser.add_argument_group("rendering").add_argument
    add("--var", type=_variable, metavar="NAME=VALUE", action="append", default=[], help="a variable for ${NAME}")
    add("--values", metavar="FILE", action="append", default=[], help="values for a chart that is given as PATH")
    add("--kustomize-options", type=_words, metavar="OPTIONS", default=[], help="more flags for kustomize build")
    add("--render", metavar="COMMAND", default="", help="run at the root of each revision; its output is the manifests")
    flags.add_strict(parser)
    flags.add_output(parser, FORMATS)
    flags.add_state(parser, "nothing is known")


def _validate(args: Namespace, config: Config) -> None:
    if [*args.paths, *(args.base or ()), *(args.state or ()), args.config].count(STDIN) > 1:
        raise UserError("standard input can be read only once")
    if not args.paths:
        if not config.clusters:
            raise UserError("give a PATH, or a --config that has `clusters`")
        if args.base or args.state or args.cluster or args.context or args.api_server:
            raise UserError(
                "with `clusters`, each has its own state or context in the config, and the base is --base-ref"
            )
    elif (args.kubeconfig or args.context or args.api_server) and not (args.cluster or args.state):
        raise UserError("to read a cluster, add --cluster")
    for path in args.base or ():
        if path != STDIN and not Path(path).exists():
            raise UserError(f"{path}: no such file or folder; for a git revision, use --base-ref")
    for path in args.values:
        if not Path(path).is_file():
            raise UserError(f"{path}: no such file")
    if args.values and not any(Path(path, CHART).is_file() or Path(path).name == CHART for path in args.paths):
        raise UserError(f"--values is for a chart that is given as PATH, and no PATH has a {CHART}")


def _for_cluster(args: Namespace, cluster: Cluster) -> Namespace:
    """The flags that say the same as an entry of `clusters`."""
    folder = Path(args.config).parent
    return Namespace(
        **vars(args)
        | {
            "paths": [os.path.normpath(folder / path) for path in cluster.paths],
            "state": [os.path.normpath(folder / cluster.state)] if cluster.state else None,
            "cluster": bool(cluster.context),
            "context": cluster.context or None,
            "var": [*cluster.vars.items(), *args.var],
        }
    )


def _base_of(args: Namespace, paths: list[str], stack: ExitStack) -> BaseOf:
    if args.base_ref is None:
        return lambda _, head: (Tree.of(args.base, head) if args.base else None, [])
    from tempfile import TemporaryDirectory

    from webhook.repository.checkout import Checkout

    scratch = Path(stack.enter_context(TemporaryDirectory(prefix="ipwarden-"))).resolve()
    checkout = Checkout(args.base_ref, paths, scratch, whole=bool(args.render))

    def base_of(paths: list[str], _: Tree) -> tuple[Tree, list[Unread]]:
        tree = checkout.tree(paths)
        return tree, [] if args.render else list(checkout.unknown(paths, tree))

    return base_of


def run(args: Namespace) -> int:
    config = config_for(args) if args.cluster else load_config(args.config)
    if args.render and not args.paths and not config.clusters:
        args.paths = ["."]
    _validate(args, config)
    runs = {"": args} if args.paths else {cluster.name: _for_cluster(args, cluster) for cluster in config.clusters}
    paths = [path for each in runs.values() for path in each.paths]
    for path in paths:
        if path != STDIN and not os.path.exists(path):  # noqa: PTH110 (Path takes "" for ".")
            raise UserError(f"{path}: no such file or folder")
    policy = Policy(FEATURES, config, "check")
    judged = [KINDS[model] for rule in FEATURES.rules.values() if "check" in rule.entry_points for model in rule.kinds]
    judged += [KINDS[kind_of(caveat.reads)] for caveat in FEATURES.caveats if KINDS[kind_of(caveat.reads)].custom]
    shared = Options(
        judged=frozenset(judged),
        declaring=declaring_pattern(FEATURES),
        exclude=args.exclude,
        namespace=args.namespace or "",
        values=args.values,
        kustomize_options=args.kustomize_options,
        render=args.render,
        has_base=bool(args.base) or args.base_ref is not None,
        not_manifests=[path for each in runs.values() for path in (*(each.state or ()), *(each.base or ()))],
    )
    reports = []
    with ExitStack() as stack:
        base_of = _base_of(args, paths, stack)
        for name, each in runs.items():
            head, state = Tree.of(each.paths), StateSource(each)
            base, unknown = base_of(each.paths, head)
            options = replace(shared, cluster=name, variables=dict(each.var), live_config_map=state.config_map)
            try:
                reports.append(
                    check_cluster(
                        Job(head, base, options, state.read, unknown, args.show_derived, args.base_ref is not None),
                        policy,
                    )
                )
            except UserError as error:
                raise UserError(f"cluster {name}: {error}" if name else str(error)) from None
    report = Report.of_clusters(reports, args.strict, FEATURES.rules)
    print(report.render(args.output))
    return report.exit_status
