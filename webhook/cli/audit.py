from argparse import ArgumentParser, Namespace

from webhook.cli import flags
from webhook.cli.state import config_for, load_state
from webhook.features import FEATURES
from webhook.insight.audit import Audit
from webhook.output.reports.report import FORMATS, Report
from webhook.output.terminal import status


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "It only reads, and needs nothing installed in the cluster."
    flags.add_strict(parser)
    flags.add_output(parser, FORMATS)
    flags.add_state(parser, "the cluster")


def run(args: Namespace) -> int:
    audit = Audit(FEATURES, config_for(args))
    state, now = load_state(args, audit.kinds)
    findings = audit.findings(state, now, lambda count: status(f"Judging objects: {count:,}"))
    status("")
    report = Report(findings, audit.checked, 0, args.strict, FEATURES.rules)
    print(report.render(args.output))
    return report.exit_status
