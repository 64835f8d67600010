"""Handing what was read to the stage that decides on clusters."""

from collections.abc import Collection, Iterator

from msgspec.structs import replace

from webhook.engine.claim import Claim
from webhook.engine.feature import Features
from webhook.gitops.compare import RevisionPair
from webhook.gitops.request import Request
from webhook.gitops.revisions import Revisions
from webhook.model.config import Config
from webhook.model.errors import UserError
from webhook.model.net import format_ip
from webhook.model.networking import ServiceCIDR
from webhook.model.text import listing, plain, quoted
from webhook.targets.candidates import Candidate, Summariser
from webhook.targets.membership import Circumstances, Membership, decide
from webhook.targets.samples import Samples
from webhook.targets.setups import Ranges, Setup, with_setups
from webhook.targets.target import Target
from webhook.tools.installations import Group, Installation, installations_in
from webhook.tools.registry import is_always_remote
from webhook.tools.revision import Entry


def _names_in_use(config: Config, request: Request) -> set[str]:
    """Return the names that the user has for clusters."""
    waived = (waiver.cluster for waiver in config.waivers)
    return {*config.mentioned_clusters, *(cluster.name for cluster in config.clusters), *waived, request.only} - {""}


def _ranges(group: Group | None) -> Ranges | None:
    return Ranges(group.ranges, group.identity) if group else None


def _setup(installation: Installation, listed_by: str) -> Setup:
    group = installation.latest
    file = group.files[0]
    claims = (item for item in group.statements if isinstance(item, Claim))
    return Setup(
        str(file.path),
        _ranges(installation.after),
        _ranges(installation.before),
        installation.given_name,
        installation.cluster,
        installation.makes_a_cluster,
        group.installer.is_remote,
        file.is_sample,
        listed_by,
        file.contents if file.contents.unit.link else None,
        frozenset(format_ip(claim.span.first) for claim in claims),
        installation,
    )


def _setups(read: RevisionPair, samples: Samples, names: Collection[str], features: Features) -> Iterator[Setup]:
    def is_sample(entry: Entry) -> bool:
        return not read.listed_by and samples.of(entry.folder, entry.start.given) is not None

    for installation in installations_in(features.installers, read.after, read.before, names, is_sample):
        yield _setup(installation, read.listed_by)


def _candidates(revisions: Revisions, features: Features) -> Iterator[Candidate]:
    summariser, counted = (
        Summariser({*features.pool_kinds, ServiceCIDR}, features.charts),
        revisions.comparison.manifests,
    )
    for read in revisions.comparison.reads:
        after = [entry for entry in read.after.entries if entry.contents[0] in counted]
        for candidate in summariser.candidates(after, read.before.entries, read.listed_by):
            is_set_aside = not read.listed_by and revisions.is_set_aside(candidate.key)
            yield replace(candidate, is_set_aside=True) if is_set_aside else candidate


def find_targets(revisions: Revisions, request: Request, config: Config, features: Features) -> Membership:
    """Return the clusters in the order of a report: first the config's, then the others by name, then what is alone."""
    reads, names = revisions.comparison.reads, _names_in_use(config, request)
    candidates = list(_candidates(revisions, features))
    circumstances = Circumstances(
        revisions.declared,
        config.clusters,
        names,
        request.has_base,
        request.state is not None,
        reads[-1].after.tree.is_whole,
        is_always_remote,
        features.charts,
    )
    membership = decide(candidates, circumstances)
    targets = membership.targets
    known = names | {target.name or target.suggested_name for target in targets if target.is_cluster} - {""}
    samples = Samples((candidate.outline for candidate in candidates), known)
    if setups := [setup for read in reads for setup in _setups(read, samples, known, features)]:
        targets = with_setups(targets, setups, names)

    def order(target: Target) -> tuple[object, ...]:
        if target.basis == "declared":
            return (False,)
        return True, not target.is_cluster, target.is_only_installed, bool(target.destination), target.title

    return membership._replace(targets=sorted(targets, key=order) or [Target("", "sole")])


def shown_targets(targets: list[Target], revisions: Revisions, request: Request) -> list[Target]:
    """Return the targets that were asked for. The others are judged only to be compared with these."""
    if request.only:
        shown = [
            target
            for target in targets
            if target.is_cluster and request.only in (target.name, target.suggested_name, target.listed_by)
        ]
        if not shown:
            names = [plain(target.name or target.suggested_name) for target in targets if target.is_cluster]
            known = listing(filter(None, names), shown=20) or "no named one"
            raise UserError(f"there is no cluster {quoted(request.only)}; this run has {known}")
        return shown
    return [target for target in targets if target.listed_by not in revisions.only_compared]
