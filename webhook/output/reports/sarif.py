"""SARIF 2.1.0, with every field that GitHub's code scanning requires."""

import linecache
from hashlib import sha256
from urllib.parse import quote

from webhook import __version__
from webhook.engine.finding import Finding
from webhook.output.reports.report import Report, subject_of
from webhook.output.writer import dump_json

_LEVELS = {"deny": "error", "warn": "warning", "unchecked": "note"}


def _region(file: str, line: int) -> dict[str, int]:
    """The whole line, or its first column if the change removed it."""
    length = len(linecache.getline(file, line).rstrip("\n"))
    return {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": max(length, 1) + 1}


def _result(finding: Finding) -> dict[str, object]:
    location: dict[str, object] = {
        "logicalLocations": [{"fullyQualifiedName": str(finding.object), "kind": "resource"}]
    }
    if finding.file:
        uri = ("file://" if finding.file.startswith("/") else "") + quote(finding.file, errors="surrogateescape")
        region = _region(finding.file, finding.line or 1)
        location["physicalLocation"] = {"artifactLocation": {"uri": uri}, "region": region}
    # Without the line, so that an alert stays the same one when its object moves in the file.
    fingerprint = sha256(ascii((finding.rule, finding.cluster, str(finding.object), finding.field)).encode())
    # SARIF reads [text](target) in a message as a link.
    text = f"{subject_of(finding)}: {finding.message}".replace("](", "\\](")
    return {
        "ruleId": finding.rule,
        "level": _LEVELS[finding.level],
        "message": {"text": text},
        "locations": [location],
        "partialFingerprints": {"primaryLocationLineHash": fingerprint.hexdigest()[:32]},
        "properties": {"object": finding.object, "field": finding.field, "cluster": finding.cluster},
    }


def render(report: Report) -> str:
    rules = [
        {
            "id": id_,
            "shortDescription": {"text": report.rules[id_].summary},
            "fullDescription": {"text": report.rules[id_].doc},
            "help": {"text": report.rules[id_].doc},
        }
        for id_ in sorted({finding.rule for finding in report.findings})
    ]
    run = {
        "tool": {"driver": {"name": "ipwarden", "version": __version__, "rules": rules}},
        "results": [_result(finding) for finding in report.findings],
    }
    return dump_json({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})
