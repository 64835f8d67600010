"""Judges one target: runs the rules, lowers findings that rest on a guess, and reports what could not be judged."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from webhook.engine.finding import Finding
from webhook.engine.policy import Policy
from webhook.engine.waivers import Waivers
from webhook.gitops.check import Check
from webhook.gitops.claims import Claims
from webhook.gitops.compare import Unjudged
from webhook.gitops.evidence import lower_for_empty_defaults, lower_unproved
from webhook.gitops.mentions import stale_mentions
from webhook.gitops.not_judged import findings_for, merged_by_cause
from webhook.gitops.request import Live, Request
from webhook.gitops.result import Judgement
from webhook.gitops.revisions import Revisions
from webhook.gitops.rules.objects import not_judged
from webhook.gitops.unread_dependencies import unread_dependencies
from webhook.model.config import CONFIG_FILE
from webhook.model.text import plain, quoted
from webhook.state.state import State
from webhook.targets.target import NEVER_APPLIED, Binding, Target


def cluster_name(target: Target) -> str:
    """Return the name by which findings and waivers know a target's cluster."""
    return (target.listed_by or target.name) if target.is_cluster else ""


def add_findings(judgement: Judgement, findings: list[Finding]) -> None:
    """Add the findings that no waiver covers to a judgement, under the name of its cluster."""
    name = cluster_name(judgement.target) or None
    judgement.findings += [replace(finding, cluster=name) for finding in judgement.check.policy.unwaived(findings)]


class Judge:
    """Judges the targets of one run, and caches the findings of the parts that they share."""

    def __init__(self, targets: Sequence[Target], revisions: Revisions, request: Request, policy: Policy) -> None:
        self._comparison, self._request, self._policy = revisions.comparison, request, policy
        groups = [
            group
            for target in targets
            for installation in target.installations
            for group in installation.groups
            if group.statements
        ]
        # The patches, variables and values that an installer's file names were read with that file.
        self._read_by_installers = {
            other.name for group in groups for file in group.files for other in file.opened.values()
        }
        clusters = [target for target in targets if target.is_cluster and not target.is_only_installed]
        self._only_cluster_in = revisions.comparison.reads[-1].after.tree if len(clusters) == 1 else None
        self._alone: dict[tuple[object, ...], list[Finding]] = {}

    def judge(self, target: Target, claims: Claims, live: Live) -> Judgement:
        name = cluster_name(target)
        check = Check(claims, live.state, self._policy.for_cluster(name), live.now)
        findings = merged_by_cause(self._weighed(check, target, claims, live))
        if not (live.description or target.is_only_installed) and (target.destination or self._request.state):
            findings = list(self._without_state(findings, target))
        if not self._may_be_unjudged(target):
            findings = [finding for finding in findings if finding.level != "unchecked"]
        findings += findings_for(_unlisted(target), check.policy)
        if target.is_cluster:
            findings += stale_mentions(claims, check, self._only_cluster_in)
        judgement = Judgement(target, claims, check, [], live)
        add_findings(judgement, findings)
        return judgement

    def _may_be_unjudged(self, target: Target) -> bool:
        """Return whether to report what was not judged. With no base, that is done only for what a cluster gets."""
        return target.is_applied or self._request.has_base

    def gaps(self, judgement: Judgement) -> list[Unjudged]:
        """Return what could not be read of a target, and bears on the change."""
        if not self._may_be_unjudged(judgement.target):
            return []
        claims, check = judgement.claims, judgement.check
        unjudged = [gap for gap in self._comparison.unjudged(claims.sides) if gap.file not in self._read_by_installers]
        if self._request.has_base:
            reported = {gap.file for gap in unjudged}
            unjudged += (gap for gap in unread_dependencies(claims, check) if gap.file not in reported)
        return unjudged

    def _weighed(self, check: Check, target: Target, claims: Claims, live: Live) -> list[Finding]:
        def judge_part(bindings: Sequence[Binding], is_whole: bool, is_in_the_cluster: bool) -> list[Finding]:
            if len(bindings) == len(target.bindings) and not live.description and is_whole == claims.is_whole:
                return check.findings
            state = live.state if is_in_the_cluster and live.description else None
            key = (
                *((binding.key, binding.installation, *binding.after[:1]) for binding in bindings),
                is_whole,
                id(state),
                claims.is_applied,
                # A waiver or a reserved network may be for only some clusters.
                check.policy.config.reserved,
                check.policy.cluster if any(waiver.cluster for waiver in check.policy.config.waivers) else "",
            )
            if key not in self._alone:  # alternatives share most of their parts
                waivers = Waivers(check.policy.config.waivers, check.policy.waivers.folder)  # so that none counts twice
                policy = Policy(
                    check.policy.features, check.policy.config, "check", waivers=waivers, cluster=check.policy.cluster
                )
                self._alone[key] = Check(claims.of(bindings, is_whole), state or State(), policy, live.now).findings
            return self._alone[key]

        def is_live(binding: Binding) -> bool:
            return (
                bool(live.description) and claims.of([binding]).count_live_matches(check.policy.plan_of(live.state)) > 0
            )

        findings = lower_unproved(check.findings, target, judge_part, is_live)
        return findings if self._request.options.values else lower_for_empty_defaults(findings, claims.after.manifests)

    def _without_state(self, findings: list[Finding], target: Target) -> Iterator[Finding]:
        """For a target that the state is not of, merge all that needs a state into one finding for each object."""
        lacking = {}
        for finding in findings:
            if finding.level == "unchecked" and finding.rule != not_judged.id:
                lacking[finding.object] = finding
            else:
                yield finding
        if all(binding.part == NEVER_APPLIED for binding in target.bindings):
            return
        if not target.is_cluster:
            why = "nothing is seen to apply it, so it is not compared with the state"
            why += "; if it is applied, give it as the PATH"
        else:
            why = f"it goes to another cluster, {quoted(target.title)}, whose state is not known"
            why += "; give these paths to its entry of `clusters` in the config"
            why += f", with destination: {plain(target.destination)}" if target.destination else ""
        unjudged = (
            Unjudged(finding.object, finding.file or "", finding.line or 1, why) for finding in lacking.values()
        )
        yield from findings_for(unjudged, self._policy)


UNLISTED = (
    f"it has a pool, a pin or a range, and no cluster in {CONFIG_FILE} lists it, so it cannot be compared with the "
    "rest of its cluster; add it to that cluster's `paths`, which may be globs, or to `exclude`"
)


def _unlisted(target: Target) -> Iterator[Unjudged]:
    for binding in target.bindings:
        if binding.is_unlisted:
            yield Unjudged.unit(binding.after[0].unit, UNLISTED)
