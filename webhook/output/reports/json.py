from webhook.output.reports.report import Report
from webhook.output.writer import dump_json


def render(report: Report) -> str:
    body: dict[str, object] = {"findings": report.findings, "summary": report.summary}
    if report.clusters:
        if report.clusters[0].name is None:
            body["plan"] = report.clusters[0].plan
        else:
            body["clusters"] = [{"name": cluster.name, "plan": cluster.plan} for cluster in report.clusters]
        body["sources"] = [row for cluster in report.clusters for row in cluster.sources]
    return dump_json(body)
