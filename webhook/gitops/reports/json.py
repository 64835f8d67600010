from webhook.files.writer import dump_json
from webhook.gitops.reports.report import Report


def render(report: Report) -> str:
    plan = {"plan": report.plan} if report.plan else {}
    return dump_json({"findings": report.findings, "summary": report.summary, **plan})
