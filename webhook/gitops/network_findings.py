"""Running the rules about a cluster's whole plan: what holds after a change, and did not before."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from webhook.addressplan import networks
from webhook.addressplan.networks.changes import network_changed
from webhook.addressplan.networks.copies import first_pools, network_copies_differ
from webhook.addressplan.networks.view import Networks
from webhook.engine.claim import Claim, Place
from webhook.engine.finding import Finding, Reference
from webhook.engine.policy import Policy
from webhook.engine.rule import Rule, Violation
from webhook.gitops.rules.objects import not_judged
from webhook.model.text import counted

Locate = Callable[[Claim], Place | None]


def _violations(rule: Rule, thing: object) -> list[Violation]:
    return [each for each in rule.judge(thing) if isinstance(each, Violation)]


def _was_there(claim: Claim, before: Networks) -> bool:
    found = before.plan.overlapping(claim.span, claim.use, roles=(claim.role,))
    return claim.owner is None or any((each.span, each.topic) == (claim.span, claim.topic) for each in found)


def _from_the_change(violation: Violation, before: Networks, locate: Locate) -> Violation:
    """Of a pair, the finding is about the one that the repository has, and that changed."""
    assert violation.about is not None
    pair = [violation.about, *violation.against]
    about, *others = sorted(
        pair, key=lambda each: (not locate(each), _was_there(each, before), each.evidence == "default")
    )
    return violation._replace(field=about.field, about=about, against=tuple(others))


def _one_of_each(violations: list[Violation]) -> Iterator[Violation]:
    """A range that has twenty nodes is one finding."""
    groups: dict[object, dict[object, Violation]] = {}
    for each in violations:
        assert each.about is not None
        pair = sorted([each.about, *each.against[:1]], key=lambda claim: -claim.span.size)
        wide, narrow = pair[0], pair[-1]
        key = (wide.use, wide.span, narrow.use, each.advisory) if narrow.is_taken else each.value
        groups.setdefault(key, {}).setdefault(narrow.span, each)
    for first, *others in (group.values() for group in groups.values()):
        yield (
            first._replace(message=f"{first.message}; likewise {counted(len(others), 'more address')}")
            if others
            else first
        )


def findings_of(
    policy: Policy, rule: Rule, violation: Violation, locate: Locate, locate_other: Locate
) -> Iterator[Finding]:
    """With the places of its claims."""
    about = violation.about
    assert about is not None and about.owner is not None
    against = tuple(each._replace(origin=each.origin._replace(place=locate_other(each))) for each in violation.against)
    file, line = locate(about) or (None, None)
    for finding in policy.report(rule, Reference.to(about.owner), [violation._replace(against=against)]):
        yield replace(finding, file=file, line=line, addresses=finding.addresses if about.noun else None)


def _unknown(policy: Policy, after: Networks, before: Networks) -> Iterator[Finding]:
    old = {problem.unknown for each in before.declarations for problem in each.problems}
    for each in after.declarations:
        for problem in [problem for problem in each.problems if problem.unknown and problem.unknown not in old][:1]:
            violation = Violation(problem.origin.field, f"{problem.message}; write it out, or check it by hand")
            file, line = problem.origin.place or (None, None)
            yield from (
                replace(f, file=file, line=line) for f in policy.inspect(not_judged, Reference.to(each), violation)
            )


def network_findings(
    policy: Policy, after: Networks, before: Networks, locate: Locate, exists: bool
) -> Iterator[Finding]:
    """Unless the cluster `exists`, as an example does not, its ranges are free to change."""
    changes = _violations(network_changed, (after, before)) if exists else []
    found = [(network_changed, each) for each in changes]
    found += [(network_copies_differ, each) for each in first_pools(after, before)]
    changed = {(each.about.use, each.about.span) for each in changes if each.about}
    for rule in networks.STANDING:
        if violations := _violations(rule, after):
            old = {each.value for each in _violations(rule, before)}
            new = [each for each in violations if each.value not in old and each.about]
            if rule is network_copies_differ:  # that a changed range is not the live one has been said
                new = [
                    v
                    for v in new
                    if not (
                        v.about and (v.about.use, v.about.span) in changed and v.against and not locate(v.against[0])
                    )
                ]
            found += [(rule, _from_the_change(each, before, locate)) for each in _one_of_each(new)]
    for rule, violation in found:
        yield from findings_of(policy, rule, violation, locate, locate)
    yield from _unknown(policy, after, before)


def without_repeats(findings: list[Finding], about_networks: list[Finding]) -> list[Finding]:
    """Where a rule of pools and a rule of networks speak of one pair, the one that denies stays, else the first."""

    def pair(finding: Finding) -> object:
        return finding.related and frozenset((finding.addresses, finding.related[0].addresses))

    denied = {pair(each) for each in about_networks if each.level == "deny" and each.related}
    kept = [each for each in findings if each.level != "warn" or pair(each) not in denied]
    said = {pair(each) for each in kept if each.related}
    return kept + [each for each in about_networks if pair(each) not in said]
