from collections.abc import Iterable
from importlib import import_module

from webhook.gitops.plan import Plan
from webhook.model.text import counted, plain, printable
from webhook.policy.finding import Finding, Level

FORMATS = ("text", "json", "junit", "sarif", "github", "markdown")


class Report:
    def __init__(
        self, findings: Iterable[Finding], checked: int, skipped: int, strict: bool, plan: Plan | None = None
    ) -> None:
        self.findings = sorted(findings, key=lambda f: (f.file or "", f.line or 0, str(f.object), f.rule, f.field))
        self.strict, self.plan = strict, plan
        self.summary = {"checked": checked, "skipped": skipped, "deny": 0, "warn": 0, "unchecked": 0}
        for finding in self.findings:
            self.summary[finding.level] += 1

    def fails(self, level: Level) -> bool:
        return level == "deny" or self.strict

    @property
    def exit_status(self) -> int:
        return int(any(self.fails(finding.level) for finding in self.findings))

    @property
    def closing_line(self) -> str:
        counts = self.summary
        return (
            f"{counted(counts['checked'], 'object')} checked, {counts['skipped']:,} skipped: "
            f"{counts['deny']:,} denied, {counted(counts['warn'], 'warning')}, {counts['unchecked']:,} unchecked"
        )

    def render(self, format_: str) -> str:
        return str(import_module(f"{__package__}.{format_}").render(self))


def subject_of(finding: Finding) -> str:
    return f"{plain(str(finding.object))} {plain(finding.field)}".rstrip()


def place_of(finding: Finding) -> str:
    return f"{printable(finding.file)}:{finding.line}" if finding.file else ""


def lines_of(finding: Finding) -> list[str]:
    return [printable(line) for line in finding.message.split("\n")]
