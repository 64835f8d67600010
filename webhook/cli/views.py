"""Builds the views that `ranges` and `explain` show: one for a live cluster, or one per cluster of a repository."""

from argparse import Namespace
from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from webhook.cli import repo
from webhook.cli.config_findings import unused_configs
from webhook.cli.repo_config import config_of
from webhook.cli.state import config_for, load_context, require_addresses
from webhook.engine.context import Context
from webhook.engine.finding import Finding
from webhook.engine.policy import Policy
from webhook.features import FEATURES
from webhook.gitops.neighbours import neighbours_of
from webhook.gitops.result import Judgement, Result
from webhook.model.config import Config
from webhook.model.errors import UserError
from webhook.model.meta import Object
from webhook.model.text import listing, plain
from webhook.output import terminal
from webhook.targets.target import Target

NO_STATE = "with no state, only what the repository asks for is known; unpinned Services may hold other addresses"


class View(NamedTuple):
    """One cluster or folder, with what a command needs to show its address plan."""

    ctx: Context
    name: str = ""
    has_state: bool = True
    is_applied: bool = True  # otherwise it is a folder that nothing is seen to apply
    # The remaining fields are set only if the view comes from a repository.
    findings: Sequence[Finding] = ()
    target: Target | None = None

    @property
    def choice(self) -> str:
        """The value of `--only` that selects this cluster."""
        return self.name or (self.target.suggested_name if self.target else "")

    @property
    def title(self) -> str:
        if not self.is_applied:
            return f"{plain(self.name)}, which nothing is seen to apply"
        if self.target and self.target.is_alternative and not self.name:
            return f"The alternative with {plain(self.target.label)}"
        return f"Cluster {plain(self.name)}" if self.name else "One cluster"


def _beside(ctx: Context, name: str, judged: list[Judgement]) -> Context:
    """Return the context with the addresses that neighbouring clusters route to this one added as reserved claims."""
    others = list(neighbours_of(name, judged, ctx.config, only_routed=True))
    return replace(ctx, policy=Policy(FEATURES, ctx.config, "check", own=others)) if others else ctx


def read_repository(args: Namespace, config: Config, kinds: Collection[type[Object]]) -> Result:
    """Read and judge the repository. A view has no findings of its own, so an unused config is named on stderr."""
    result = repo.judge(args, config, kinds)
    for finding in unused_configs(args, config, result):
        terminal.warn(f"{finding.file}: {finding.message}")
    return result


def of_result(result: Result) -> list[View]:
    """Return a view of each cluster that was asked for, and of each unapplied folder that has addresses."""
    views = []
    for judged in result.shown:
        target, ctx = judged.target, judged.check.context
        if target.is_cluster or judged.claims.has_addresses:
            name = target.name if target.is_cluster else target.label
            views.append(View(ctx, name, judged.has_state, target.is_cluster, judged.findings, target))
        if judged.has_state:
            require_addresses(ctx.state)
    return views


def of_repository(args: Namespace, kinds: Collection[type[Object]]) -> list[View]:
    return of_result(read_repository(args, config_of(args), kinds))


def beside_neighbours(result: Result) -> list[View]:
    """Return the views of a result, each with the addresses routed to it by the clusters that are not shown."""
    others = [judged for judged in result.judgements if not judged.is_shown]
    return [view._replace(ctx=_beside(view.ctx, view.name, others)) for view in of_result(result)]


def configured_clusters(args: Namespace, config: Config) -> list[Judgement]:
    """Read and judge the config's clusters from their files, ignoring the flags that choose a live cluster."""
    offline = Namespace(**vars(args) | dict.fromkeys(("state", "cluster", "context", "kubeconfig", "api_server")))
    clusters = tuple(replace(cluster, context="") for cluster in config.clusters)
    return repo.judge(offline, replace(config, clusters=clusters)).judgements


def of_cluster(args: Namespace, kinds: Collection[type[Object]], with_neighbours: bool = False) -> View:
    """Return the view of a live cluster or a saved state.

    Nothing says which of the config's clusters it is, so `with_neighbours` makes all of them its neighbours.
    """
    ctx = load_context(args, config_for(args), kinds)
    if not (with_neighbours and args.config and ctx.config.networks and ctx.config.clusters):
        return View(ctx)
    return View(_beside(ctx, "", configured_clusters(args, ctx.config)))


def single_cluster(views: list[View]) -> View:
    """Return the single cluster that advice is for. Raise an error that asks for `--only` if there are several."""
    applied = [view for view in views if view.is_applied] or views
    if len(applied) != 1:
        raise UserError(
            f"say with --only which cluster this is for: {listing((plain(view.choice) for view in applied), shown=20)}"
        )
    return applied[0]
