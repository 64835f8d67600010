from urllib.parse import quote

from webhook import __version__
from webhook.files.writer import dump_json
from webhook.gitops.reports.report import Report, subject_of
from webhook.policy.catalog import RULES
from webhook.policy.finding import Finding

_LEVELS = {"deny": "error", "warn": "warning", "unchecked": "note"}


def _result(finding: Finding) -> dict[str, object]:
    location: dict[str, object] = {
        "logicalLocations": [{"fullyQualifiedName": str(finding.object), "kind": "resource"}]
    }
    if finding.file:
        uri = ("file://" if finding.file.startswith("/") else "") + quote(finding.file, errors="surrogateescape")
        location["physicalLocation"] = {"artifactLocation": {"uri": uri}, "region": {"startLine": finding.line}}
    # SARIF reads [text](target) in a message as a link.
    text = f"{subject_of(finding)}: {finding.message}".replace("](", "\\](")
    return {
        "ruleId": finding.rule,
        "level": _LEVELS[finding.level],
        "message": {"text": text},
        "locations": [location],
        "properties": {"object": finding.object, "field": finding.field},
    }


def render(report: Report) -> str:
    rules = [
        {"id": id_, "shortDescription": {"text": RULES[id_].summary}, "fullDescription": {"text": RULES[id_].doc}}
        for id_ in sorted({finding.rule for finding in report.findings})
    ]
    run = {
        "tool": {"driver": {"name": "ipwarden", "version": __version__, "rules": rules}},
        "results": [_result(finding) for finding in report.findings],
    }
    return dump_json({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})
