"""Runs the stages of a check in order: read both revisions, find the targets, judge each, and compare them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from webhook.engine.feature import Features
from webhook.engine.finding import Finding
from webhook.engine.policy import Policy
from webhook.engine.waivers import Waivers
from webhook.gitops.accounts.ledger import Ledger
from webhook.gitops.accounts.merge import add_unjudged
from webhook.gitops.accounts.scan import Scan
from webhook.gitops.claims import Claims
from webhook.gitops.collisions import warn_of_collisions
from webhook.gitops.compare import Unjudged
from webhook.gitops.judge import Judge
from webhook.gitops.neighbours import compare_clusters
from webhook.gitops.nodeports.judge import creation_notices
from webhook.gitops.not_judged import findings_for
from webhook.gitops.plan import plan_of
from webhook.gitops.request import Request
from webhook.gitops.result import Judgement, Result
from webhook.gitops.revisions import Revisions, clusters_to_read, errors_prefixed_with, open_base, read_all
from webhook.gitops.states import States, read_states
from webhook.gitops.targets import find_targets, shown_targets
from webhook.gitops.unlisted import unlisted_changes
from webhook.model.config import CONFIG_FILE, Config
from webhook.model.text import listing, plain, shell
from webhook.output.terminal import set_activity
from webhook.repository.git import forget_answers
from webhook.state.state import State
from webhook.targets.membership import Membership
from webhook.targets.samples import Samples


def judge_repository(request: Request, config: Config, features: Features) -> Result:
    forget_answers()
    policy = Policy(features, config, "check", waivers=Waivers(config.waivers, str(Path(request.config_file).parent)))
    declared = clusters_to_read(request, config)
    with open_base(request, declared) as base:
        revisions = read_all(request, config, declared, base)
        membership = find_targets(revisions, request, config, features)
        judge = Judge(membership.targets, revisions, request, policy)
        judgements, states = _judge_each(judge, membership, revisions, request, policy)
        ledger = Ledger(judgements, request, features)
        scan, unlisted = Scan(ledger, revisions, request), list(unlisted_changes(revisions, request))
        gaps = {judgement: judge.gaps(judgement) for judgement in judgements}
        unplaced = add_unjudged(gaps, scan.unknown_edits() if request.has_base else (), unlisted, ledger)
        if request.has_base:
            warn_of_collisions(judgements)
        notices = [*revisions.notices, *compare_clusters(judgements, config, request.has_base)]
        notices += scan.unread_notice() if request.wants_plans and not request.has_base else ()
        port_changes = (judgement.check.node_ports for judgement in judgements if judgement.is_shown)
        notices += dict.fromkeys(notice for change in port_changes for notice in creation_notices(change))
        _drop_repeats(judgements)
        unjudged = [*revisions.unknown, *unplaced, *_about_the_state(states, request)]
        if doubt := _about_clusters(membership, request):
            if membership.is_doubt_new or not request.has_base:
                unjudged.append(Unjudged.path(membership.doubt[0], doubt))
            else:
                notices.append(doubt)
        first = next(judgement for judgement in judgements if judgement.is_shown)
        first.findings += policy.unwaived(findings_for(unjudged, policy))
        for judgement in judgements:
            if request.wants_plans and judgement.is_shown:
                judgement.plan = plan_of(judgement.check, request.with_derived, request.has_base)
    return Result(judgements, notices, policy.waivers, list(_config_files(revisions)), request, bool(membership.doubt))


def _judge_each(
    judge: Judge, membership: Membership, revisions: Revisions, request: Request, policy: Policy
) -> tuple[list[Judgement], States]:
    shown = dict.fromkeys(shown_targets(membership.targets, revisions, request))
    blank = policy.plan_of(State())
    claims = {
        target: Claims(
            target.bindings, target.is_applied, target.is_whole, revisions.comparison, policy.features, blank
        )
        for target in membership.targets
        # Advice to one cluster also avoids the addresses of the folders that no cluster is seen to apply.
        if target in shown or target.is_cluster or not request.has_base
    }
    states = read_states({target: claims[target] for target in shown}, revisions, request, policy)
    judgements = []
    for target in claims:
        set_activity(f"judging {target.title}")
        with errors_prefixed_with(target.listed_by):
            judgements.append(judge.judge(target, claims[target], states.live(target)))
        judgements[-1].is_shown = target in shown
    return judgements, states


def _drop_repeats(judgements: Sequence[Judgement]) -> None:
    """Keep a finding that several alternative targets share in only one of them, preferring one that denies it."""
    sharing = [
        judgement
        for judgement in judgements
        if (judgement.target.is_alternative or not judgement.target.name) and judgement.is_shown
    ]

    def subject(finding: Finding) -> object:
        return finding.rule, finding.object, finding.field, finding.addresses, finding.file

    all_findings = [(finding, judgement) for judgement in sharing for finding in judgement.findings]
    reporters: dict[object, Judgement] = {}
    denials = [(finding, judgement) for finding, judgement in all_findings if finding.level == "deny"]
    for finding, judgement in (*denials, *all_findings):
        reporters.setdefault(subject(finding), judgement)
    for judgement in sharing:
        judgement.findings = [finding for finding in judgement.findings if reporters[subject(finding)] is judgement]


def _first_path(request: Request) -> str:
    return request.paths[0] if request.paths else "."


def _about_the_state(states: States, request: Request) -> Iterator[Unjudged]:
    if states.undecided:
        names = listing(plain(target.name or target.suggested_name or target.title) for target in states.undecided)
        why = f"the state was not used, since it could be of any of {names}; say which with --only"
        yield Unjudged.path(_first_path(request), why)


def _about_clusters(membership: Membership, request: Request) -> str:
    if not membership.doubt or request.only:
        return ""
    return (
        f"{listing(map(plain, membership.doubt))} seem to be for different clusters, and nothing says which gets "
        "which files. A fault within one folder or kustomization is still denied, but one between two can only warn. "
        f"To name the clusters, edit what `{shell('ipwarden', 'init', _first_path(request))}` prints, and save it as "
        f"{CONFIG_FILE}"
    )


def _config_files(revisions: Revisions) -> Iterator[str]:
    samples = Samples(())
    seen = {file: path for read in revisions.comparison.reads for file, path in read.after.tree.config_files.items()}
    return (file for file, path in seen.items() if not samples.of(str(Path(file).parent), str(Path(path))))
