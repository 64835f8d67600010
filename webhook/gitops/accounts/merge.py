"""Reports unknown addresses and gaps together, so that one cause gives one finding."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from webhook.gitops.accounts.ledger import Ledger
from webhook.gitops.accounts.scan import UnjudgedEdit
from webhook.gitops.compare import Unjudged
from webhook.gitops.judge import add_findings
from webhook.gitops.not_judged import findings_for
from webhook.gitops.result import Judgement


def _by_file(gaps: Iterable[Unjudged], ledger: Ledger) -> dict[str, list[Unjudged]]:
    by_file = defaultdict(list)
    for gap in gaps:
        for file in {gap.file, *(ledger.after.names_of(gap.contents) if gap.contents else ())}:
            by_file[file].append(gap)
    return by_file


def add_unjudged(
    gaps: Mapping[Judgement, Sequence[Unjudged]],
    edits: Iterable[UnjudgedEdit],
    unlisted: list[Unjudged],
    ledger: Ledger,
) -> list[Unjudged]:
    """Add the gaps and the unknown edits to their targets' findings. Return what belongs to no one target.

    An edit in a unit that has a gap is reported in that gap's place: it has the line, and the gap gives the cause.
    """
    with_findings = {(finding.file, finding.line) for judgement in gaps for finding in judgement.findings}
    unreported = [edit for edit in edits if (edit.file, edit.line) not in with_findings]
    causes = (
        _by_file([*unlisted, *(gap for own_gaps in gaps.values() for gap in own_gaps)], ledger) if unreported else {}
    )
    replaced: set[Unjudged] = set()
    reported: defaultdict[Judgement | None, list[Unjudged]] = defaultdict(list)
    for edit in unreported:
        own = [gap for gap in causes.get(edit.file, ()) if gap.contents or gap in unlisted]
        replaced.update(own)
        # That a chart is remote explains nothing, since the keys that ipwarden knows are read from its values.
        why = next((gap.why for gap in own if gap.cause != "remote-chart"), edit.why)
        reported[edit.judgement].append(Unjudged.path(edit.file, f"{edit.what}; {why}")._replace(line=edit.line))
    for judgement, own_gaps in gaps.items():
        unjudged = [*(gap for gap in own_gaps if gap not in replaced), *reported[judgement]]
        add_findings(judgement, findings_for(unjudged, judgement.check.policy))
    return [*(gap for gap in unlisted if gap not in replaced), *reported[None]]
