from webhook.output import terminal
from webhook.output.reports.report import Report, lines_of, place_of, related_places, subject_of

_UNCHECKED_SHOWN = 4
_COLOURS = {"deny": "1;31", "warn": "1;33", "unchecked": "36"}


def render(report: Report) -> str:
    coloured, width = terminal.coloured(), terminal.width()
    blocks = [[report.verdict]] * any(cluster.plan for cluster in report.clusters)
    blocks += [lines for cluster in report.clusters if (lines := cluster.plan_lines())]
    # They fail only a strict run, and a repository without a state can have many.
    hidden = [] if report.strict else [f for f in report.findings if f.level == "unchecked"][_UNCHECKED_SHOWN:]
    left_out = set(map(id, hidden))
    for finding in (finding for finding in report.by_level if id(finding) not in left_out):
        level = f"\033[{_COLOURS[finding.level]}m{finding.level}\033[0m" if coloured else finding.level
        place = f"{place_of(finding)}: " if finding.file else ""
        heading = f"{place}{level} [{finding.rule}] {subject_of(finding)}"
        blocks.append([heading, *(f"    {line}" for line in lines_of(finding))])
        blocks[-1] += (f"    See also {each}" for each in related_places(finding))
    blocks += [[f"{len(hidden):,} more unchecked; --strict or -o json lists all"]] * bool(hidden)
    blocks.append([*report.basis_lines(), report.closing_line])
    return "\n\n".join("\n".join(terminal.wrapped(line, width) for line in block) for block in blocks)
