"""Only evidence may deny. This is the one place where a finding's level is lowered for resting on a guess.

No rule knows about it. A target with guessed bindings is judged as a whole, and then each part whose units are known to
be applied together is judged by itself. A denial stands only if one of those parts gives it too.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from webhook.engine.finding import Finding, Reference
from webhook.gitops.manifest import Manifest
from webhook.model.config import CONFIG_FILE
from webhook.model.shape import value_at
from webhook.model.text import plain
from webhook.targets.target import MAIN, NEVER_APPLIED, Binding, Target

# Returns the findings of some bindings. The flags say whether they have all the cluster's pools, and whether they are
# known to be in the cluster.
Judge = Callable[[Sequence[Binding], bool, bool], list[Finding]]

# A quoted value that a sample leaves for its reader to fill in.
_BLANK = re.compile(r'(?i)"[^"\s]*(?:(?:change|replace|fix)[-_]?me|todo|your[-_]|<[\w-]+>|x\.x)[^"\s]*"')
# What is left of an address, a range or a CIDR when a template fills in empty values.
_EMPTY = re.compile(r"\s*(-|/\d*)?\s*")


def _subject(finding: Finding) -> object:
    """Return a key that identifies a finding across separate runs of the rules.

    It uses the addresses if there are any, since which object is blamed depends on what else is judged.
    """
    return (finding.rule, finding.addresses) if finding.addresses else (finding.rule, finding.object, finding.field)


def _reason_for(finding: Finding, guesses: Sequence[Binding]) -> Binding:
    """Return the guess that a finding most likely rests on: that about one of its files, or else the first."""
    files = {finding.file, *(related.file for related in finding.related)}
    for binding in guesses:
        names = [binding.key, *(contents.unit.name for contents in (*binding.after, *binding.before))]
        if any(file == name or file.startswith(f"{name}/") for file in files if file for name in names):
            return binding
    return guesses[0]


def lowered(finding: Finding, guess: Binding) -> Finding:
    """Turn a finding into a warning, with a note that names the guess on which it rests."""
    opening = "This only warns, because" if finding.level == "deny" else "This may be wrong, because"
    doubt = "the file may never be applied" if guess.part == NEVER_APPLIED else "it rests on a guess"
    note = f"{opening} {doubt}: {guess.reason}."
    note += f" To settle that, list the clusters' paths in {CONFIG_FILE}; `ipwarden init` prints a start."
    return replace(
        finding, level="warn", message=f"{finding.message}\n{note}", fix=finding.fix and f"{finding.fix}\n{note}"
    )


def lower_for_guessed_objects(findings: list[Finding], doubts: Mapping[tuple[str, str, str], str]) -> list[Finding]:
    """Lower each denial that involves an object which only a guess puts in the cluster.

    `doubts` has the reason for each such object, by its kind, namespace and name.
    """

    def doubt_about(obj: Reference | None) -> str:
        return doubts.get((obj.kind, obj.namespace or "", obj.name), "") if obj else ""

    def weigh(finding: Finding) -> Finding:
        involved = (finding.object, *(related.object for related in finding.related))
        if doubt := next(filter(None, map(doubt_about, involved)), ""):
            note = f"This only warns, because it rests on a guess: {plain(doubt)}."
            return replace(finding, level="warn", message=f"{finding.message}\n{note}")
        return finding

    return [weigh(finding) if doubts and finding.level == "deny" else finding for finding in findings]


def _is_left_empty(finding: Finding, manifest: Manifest) -> bool:
    value = value_at(manifest.item.data, finding.field)
    items = value if isinstance(value, list) else [value]
    return all(item is None or (isinstance(item, str) and _EMPTY.fullmatch(item)) for item in items)


def lower_for_empty_defaults(findings: list[Finding], manifests: Sequence[Manifest]) -> list[Finding]:
    """Lower each denial of a value that a chart leaves empty, if nothing is seen to install that chart.

    Whoever installs it is meant to fill that value in.
    """
    with_defaults = {
        manifest.reference: manifest
        for manifest in manifests
        if manifest.unit.type == "helm" and not (manifest.unit.link or manifest.unit.installed_in)
    }

    def weigh(finding: Finding) -> Finding:
        manifest = with_defaults.get(finding.object)
        if manifest and "invalid" in finding.rule and _is_left_empty(finding, manifest):
            note = "This only warns, because the chart may be installed with other values. Give them with --values."
            return replace(finding, level="warn", message=f"{finding.message}\n{note}")
        return finding

    return [weigh(finding) if finding.level == "deny" else finding for finding in findings]


def lower_unproved(
    findings: list[Finding], target: Target, judge: Judge, is_live: Callable[[Binding], bool]
) -> list[Finding]:
    """Lower each denial that no part proves, and mark each such warning.

    `is_live` says that the cluster's state has a binding's objects.
    """
    if all(binding.part == MAIN for binding in target.bindings):
        return findings
    unproved = {_subject(finding) for finding in findings if finding.level == "deny"}
    # Files that no cluster gets are judged by themselves, so their warnings need no guess.
    doubtful = {_subject(finding) for finding in findings if finding.level == "warn" and target.is_cluster}
    parts: defaultdict[str, list[Binding]] = defaultdict(list)
    for binding in target.bindings:
        is_known = binding.part == MAIN or (binding.part != NEVER_APPLIED and unproved and is_live(binding))
        parts[MAIN if is_known else binding.part].append(binding)
    guesses = [binding for part, bindings in parts.items() if part != MAIN for binding in bindings]
    if not guesses:
        return findings
    reported, hidden = {_subject(finding) for finding in findings}, []
    for part, bindings in sorted(parts.items(), key=lambda item: item[0] != MAIN):
        if part == NEVER_APPLIED or not (unproved or doubtful or part == MAIN):
            continue
        is_certain = any(binding.basis != "guessed" for binding in bindings)
        others_have_pools = any(binding.has_pools for binding in target.bindings if binding not in bindings)
        part_findings = judge(
            bindings, target.is_whole and is_certain and not others_have_pools, is_certain or part == MAIN
        )
        denials = [finding for finding in part_findings if finding.level == "deny"]
        unproved -= set(map(_subject, denials))
        doubtful -= {_subject(finding) for finding in part_findings if finding.level != "unchecked"}
        if part == MAIN:  # if the guesses are wrong, these are real
            hidden = [finding for finding in denials if _subject(finding) not in reported]
    result = []
    for finding in (*findings, *hidden):
        if finding in hidden or _subject(finding) in {"deny": unproved, "warn": doubtful}.get(finding.level, ()):
            guess = _reason_for(finding, guesses)
            if guess.part != NEVER_APPLIED or not _BLANK.search(finding.message):
                result.append(lowered(finding, guess))
        else:
            result.append(finding)
    return result
