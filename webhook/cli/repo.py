"""Reading a repository: its config, its clusters, and each cluster's state."""

import os
import re
import shlex
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from webhook.cli import flags
from webhook.cli.check_state import StateSource
from webhook.cli.config import load_config
from webhook.cli.state import config_for
from webhook.engine.policy import Policy
from webhook.engine.waivers import Waivers
from webhook.features import FEATURES
from webhook.files.text import STDIN
from webhook.gitops.declarations import declaring_words
from webhook.gitops.fleet import compare_clusters
from webhook.gitops.run import Job, Judged, Run
from webhook.model import core
from webhook.model.config import CONFIG_FILE, Cluster, Config
from webhook.model.errors import UserError
from webhook.model.kinds import KINDS
from webhook.model.meta import Object
from webhook.model.text import listing, plain, quoted
from webhook.output import terminal
from webhook.repository.source import Options
from webhook.repository.tree import Tree, repository_of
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


def add_reading(parser: ArgumentParser) -> Callable[..., object]:
    """The flags of every command that reads a repository. Returns the way to add more beside them."""
    parser.set_defaults(base=None, base_ref=None, values=[], render="", show_derived=False, max_state_age=None)
    add = parser.add_argument_group("reading a repository").add_argument
    add("--only", metavar="CLUSTER", default="", help="of its clusters, only this one")
    add("-n", "--namespace", type=flags.namespace, help="for manifests without one")
    add(
        "--exclude",
        metavar="GLOB",
        action="append",
        default=[],
        help="files and folders to leave out, also below a kustomization",
    )
    add("--var", type=_variable, metavar="NAME=VALUE", action="append", default=[], help="a variable for ${NAME}")
    add(
        "--kustomize-options",
        type=_words,
        metavar="OPTIONS",
        default=[],
        help="for kustomize build, such as --enable-helm",
    )
    return add


def add_repo(parser: ArgumentParser) -> None:
    """For a command that reads a cluster unless it is given a repository."""
    help_ = "read these manifests as `check` does; no cluster is needed"
    add_reading(parser)("--repo", dest="paths", metavar="PATH", action="append", default=[], help=help_)


def is_wanted(args: Namespace) -> bool:
    """A config with `clusters` stands for a repository, unless there is a cluster to read with that config."""
    if args.paths or args.only:
        return True
    if not args.config or args.config == STDIN or _has_state(args) or args.kubeconfig or args.api_server:
        return False
    from webhook.kube.kubeconfig import is_at_hand

    return not is_at_hand() and bool(load_config(args.config).clusters)


def _has_state(args: Namespace) -> bool:
    return bool(args.state or args.cluster or args.context)


def root_of(path: str) -> Path:
    """The top of its repository, or outside one, its folder."""
    real = Path(os.path.realpath(path))
    return repository_of(real) or (real if os.path.isdir(real) else real.parent)  # noqa: PTH112 (never raises)


def config_of(args: Namespace) -> Config:
    """The repository's own comes after `--config`, and before an installed one."""
    file = root_of(next((path for path in args.paths if path != STDIN), ".")) / CONFIG_FILE
    if not args.config and os.path.lexists(file):
        args.config = str(file) if args.paths[:1] and Path(args.paths[0]).is_absolute() else os.path.relpath(file)
    return config_for(args) if args.cluster else load_config(args.config)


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


def _configured(args: Namespace, config: Config) -> dict[str, Namespace]:
    """The clusters of the config. Beside PATHs, those that lie wholly in one, unless flags speak of one cluster."""
    if args.paths and (_has_state(args) or args.base or args.render or not args.config):
        return {}
    given = [Path(os.path.realpath(path)) for path in args.paths]
    runs = {cluster.name: _for_cluster(args, cluster) for cluster in config.clusters}
    return {
        name: each
        for name, each in runs.items()
        if not given or all(any(map(Path(os.path.realpath(path)).is_relative_to, given)) for path in each.paths)
    }


def _validate(args: Namespace, config: Config) -> None:
    if [*args.paths, *(args.base or ()), *(args.state or ()), args.config].count(STDIN) > 1:
        raise UserError("standard input can be read only once")
    if not args.paths:
        if not config.clusters:
            raise UserError("give a PATH, or a --config that has `clusters`")
        if args.base or _has_state(args) or args.api_server:
            raise UserError(
                "with `clusters`, each has its own state or context in the config, and the base is --base-ref"
            )
    elif (args.kubeconfig or args.context or args.api_server) and not (args.cluster or args.state):
        raise UserError("to read a cluster, add --cluster")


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


def _options(args: Namespace, runs: Collection[Namespace]) -> Options:
    judged = [KINDS[model] for rule in FEATURES.rules.values() if "check" in rule.entry_points for model in rule.kinds]
    judged = [kind for kind in judged if kind.model is not core.Namespace]  # of those, only the labels are read
    judged += [KINDS[kind_of(caveat.reads)] for caveat in FEATURES.caveats if KINDS[kind_of(caveat.reads)].custom]
    return Options(
        judged=frozenset(judged),
        declaring=declaring_words(FEATURES),
        is_installers=lambda path, data: any(each.recognises(path, data) for each in FEATURES.installers),
        charts={name: chart.pools for name, chart in FEATURES.charts.items()},
        exclude=args.exclude,
        namespace=args.namespace or "",
        values=args.values,
        kustomize_options=args.kustomize_options,
        render=args.render,
        has_base=bool(args.base) or args.base_ref is not None,
        not_manifests=[path for each in runs for path in (*(each.state or ()), *(each.base or ()))],
    )


@contextmanager
def _naming(cluster: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"cluster {cluster}: {error}" if cluster else str(error)) from None


def runs_of(
    args: Namespace, policy: Policy, stack: ExitStack, kinds: Collection[type[Object]] = ()
) -> Iterator[tuple[Run, bool]]:
    """One for each cluster of the config, and one for the PATHs, each with whether it was asked for: those that share
    a network with them are read too. `kinds` are read of a state in any case."""
    _validate(args, policy.config)
    runs = _configured(args, policy.config)
    if runs and args.only and args.only not in runs:
        raise UserError(
            f"there is no cluster {quoted(args.only)}; the config has {listing(map(plain, runs), shown=20)}"
        )
    shown = {name for name in runs if args.only in ("", name)}
    if args.paths and not (runs and args.only):
        runs[""] = args
        shown.add("")
    beside = {other for name in shown for other in policy.config.neighbours(name)}
    runs = {name: each for name, each in runs.items() if name in shown}
    for cluster in (each for each in policy.config.clusters if each.name in beside - shown):
        runs[cluster.name] = _for_cluster(args, replace(cluster, context=""))
    paths = [path for each in runs.values() for path in each.paths]
    for path in paths:
        if path != STDIN and not os.path.exists(path):  # noqa: PTH110 (Path takes "" for ".")
            raise UserError(f"{path}: no such file or folder")
    shared, base_of, read = _options(args, runs.values()), _base_of(args, paths, stack), set[str]()
    for name, each in runs.items():
        head, state = Tree.of(each.paths), StateSource(each)
        base, unknown = base_of(each.paths, head)
        options = replace(
            shared,
            cluster=name,
            variables=dict(each.var),
            live_config_map=state.config_map,
            read_elsewhere=() if name else read,
        )
        job = Job(head, base, options, partial(state.read, kinds), _has_state(each), unknown, args.show_derived)
        with _naming(name):
            run = Run(job._replace(from_git=args.base_ref is not None, only=args.only), policy)
        read.update(run.names_read())
        yield run, name in shown


class Fleet(NamedTuple):
    """Each cluster of a run, checked."""

    judged: list[Judged]
    notices: list[str]
    waivers: Waivers

    @property
    def shown(self) -> list[Judged]:
        return [each for each in self.judged if each.is_shown]


def fleet_of(args: Namespace, config: Config, kinds: Collection[type[Object]] = ()) -> Fleet:
    waivers = Waivers(config.waivers, str(Path(args.config or ".").parent))
    with ExitStack() as stack, terminal.progress():
        judged: list[Judged] = []
        for run, is_shown in runs_of(args, Policy(FEATURES, config, "check", waivers=waivers), stack, kinds):
            terminal.doing(f"judging {run.name}")
            with _naming(run.name):
                judged += (each if is_shown else each._replace(is_shown=False) for each in run.judged)
        return Fleet(judged, compare_clusters(judged, config, bool(args.base) or args.base_ref is not None), waivers)
