"""The address plans that `ranges` and `explain` show: one cluster's, or that of each cluster of a repository."""

from argparse import Namespace
from collections.abc import Collection
from typing import NamedTuple

from webhook.cli import repo
from webhook.cli.state import config_for, load_context, require_addresses
from webhook.engine.context import Context
from webhook.model.errors import UserError
from webhook.model.meta import Object
from webhook.model.text import listing, plain

NO_STATE = "with no state, only what the repository asks for is known; unpinned Services may hold other addresses"


class View(NamedTuple):
    ctx: Context
    name: str = ""
    has_state: bool = True
    is_applied: bool = True  # otherwise it is a folder that no root reaches

    @property
    def title(self) -> str:
        if not self.is_applied:
            return f"{plain(self.name)}, which no root reaches"
        return f"Cluster {plain(self.name)}" if self.name else "One cluster"


def of_repository(args: Namespace, kinds: Collection[type[Object]]) -> list[View]:
    views = []
    for each in repo.judged_by(args, repo.config_of(args), kinds):
        cluster = each.cluster
        if cluster.is_applied or cluster.has_addresses:
            views.append(View(each.check.context, cluster.name, bool(each.live.description), cluster.is_applied))
        if each.live.description:
            require_addresses(each.check.context.state)
    return views


def of_cluster(args: Namespace, kinds: Collection[type[Object]]) -> View:
    return View(load_context(args, config_for(args), kinds))


def the_one(views: list[View]) -> View:
    """For advice, which is to one cluster."""
    applied = [each for each in views if each.is_applied] or views
    if len(applied) != 1:
        raise UserError(
            f"say with --only which cluster this is for: {listing((plain(v.name) for v in applied), shown=20)}"
        )
    return applied[0]
