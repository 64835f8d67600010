"""Reads the live states, and decides which target each belongs to."""

import time
from collections.abc import Mapping
from typing import NamedTuple

from webhook.engine.address_plan import AddressPlan
from webhook.engine.policy import Policy
from webhook.gitops.check import kinds_needed
from webhook.gitops.claims import Claims
from webhook.gitops.request import Live, Request
from webhook.gitops.revisions import Revisions, errors_prefixed_with
from webhook.state.state import State
from webhook.targets.target import Target
from webhook.tools.registry import is_always_remote


class States(NamedTuple):
    """The live state of each target that has one."""

    of: dict[Target, Live]
    undecided: list[Target]  # if the state from the command line was not used, the clusters that it could be of

    def live(self, target: Target) -> Live:
        return self.of.get(target) or Live(State(), time.time())


def _owners(clusters: Mapping[Target, Claims], live: AddressPlan) -> list[Target]:
    """Return the clusters that a state belongs to.

    That is the only cluster with addresses, or else the one most like the state, or else the only local one.
    Alternatives that match equally well all get it, since they can only warn. If other clusters tie, none gets it.
    """
    with_addresses = [target for target, claims in clusters.items() if claims.has_addresses]
    installed_only = [target for target in with_addresses if target.is_only_installed]
    with_addresses = [target for target in with_addresses if target not in installed_only] or [
        target for target in installed_only if clusters[target].count_live_matches(live)
    ]
    if len(with_addresses) < 2:
        return with_addresses or list(clusters)[:1]
    scores = {target: clusters[target].count_live_matches(live) for target in with_addresses}
    best = [target for target in with_addresses if scores[target] == max(scores.values())]
    if len(best) == 1 or all(target.is_alternative for target in best):
        return best
    local = [target for target in best if not target.destination]
    return local if len(local) == 1 else []


def read_states(shown: Mapping[Target, Claims], revisions: Revisions, request: Request, policy: Policy) -> States:
    """Read the state from the command line, and the config's state of each cluster that does not get that one."""
    states = States({}, [])
    clusters = {
        target: claims
        for target, claims in shown.items()
        if target.is_cluster and not is_always_remote(target.destination)
    }
    clusters = {target: claims for target, claims in clusters.items() if target.basis == "declared"} or clusters
    if request.state:
        kinds = {kind for claims in shown.values() for kind in kinds_needed(claims, policy, request.with_derived)}
        live = request.state.read(kinds)
        owners = list(clusters)[:1] if request.only else _owners(clusters, policy.plan_of(live.state))
        states.of.update(dict.fromkeys(owners, live))
        if not owners and sum(not target.destination for target in clusters) > 1:
            states.undecided.extend(clusters)
    declared = {cluster.name: cluster for cluster in revisions.declared}
    for target, claims in clusters.items():
        source = request.state_of(declared[target.name]) if target.basis == "declared" else None
        if source and target not in states.of:
            with errors_prefixed_with(target.name):
                states.of[target] = source.read(kinds_needed(claims, policy, request.with_derived))
    return states
