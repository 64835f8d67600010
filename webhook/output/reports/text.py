import re

from webhook.output import terminal
from webhook.output.reports.report import Report, lines_of, place_of, subject_of

_WORKFLOW_COMMAND = re.compile(r"^( *)(?=::[\w-]+(?: .*)?::)", re.MULTILINE)  # a line may start with a file's name
_COLOURS = {"deny": "1;31", "warn": "1;33", "unchecked": "36"}


def render(report: Report) -> str:
    coloured, width = terminal.coloured(), terminal.width()
    blocks = [cluster.plan_lines() for cluster in report.clusters]
    for finding in report.findings:
        level = f"\033[{_COLOURS[finding.level]}m{finding.level}\033[0m" if coloured else finding.level
        place = f"{place_of(finding)}: " if finding.file else ""
        heading = f"{place}{level} [{finding.rule}] {subject_of(finding)}"
        blocks.append([heading, *(f"    {line}" for line in lines_of(finding))])
    blocks.append([*(line for cluster in report.clusters for line in cluster.basis_lines()), report.closing_line])
    text = "\n\n".join("\n".join(terminal.wrapped(line, width) for line in block) for block in blocks)
    return _WORKFLOW_COMMAND.sub(r"\1\\", text)
