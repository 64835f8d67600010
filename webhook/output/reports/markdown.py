"""For a pull request comment or a job summary. Whatever users wrote is inside code, where it cannot be markup."""

import re

from webhook.output.reports.report import Report, lines_of, place_of, subject_of


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    fence = _fence(text, 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _block(lines: list[str]) -> str:
    text = "\n".join(lines)
    return f"{_fence(text, 3)}text\n{text}\n{_fence(text, 3)}"


def render(report: Report) -> str:
    parts = ["### ipwarden", report.closing_line]
    parts += (
        [_block(lines)]
        if (lines := [*(line for each in report.clusters for line in each.plan_lines()), *report.basis_lines()])
        else []
    )
    for finding in report.findings:
        place = f" in {_code(place_of(finding))}" if finding.file else ""
        parts += [
            f"**{finding.level}** `{finding.rule}`: {_code(subject_of(finding))}{place}",
            _block(lines_of(finding)),
        ]
    return "\n\n".join(parts)
