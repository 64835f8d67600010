"""Runs the rules over one change. All three entrances call `Policy.evaluate`."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, Literal

from webhook.model.config import Config
from webhook.model.meta import Change, Object, Operation
from webhook.model.text import listing
from webhook.policy.catalog import RULES
from webhook.policy.finding import Finding, Level, Reference
from webhook.policy.rule import Context, Entrance, Fault, Rule
from webhook.state.state import Read, Source


@dataclass(slots=True)
class Verdict:
    findings: list[Finding] = field(default_factory=list)
    # Until these are made, the findings are not final.
    reads: list[Read] = field(default_factory=list)
    lacking: dict[str, list[Read]] = field(default_factory=dict)  # for each rule that is unchecked for want of them


def setting(rule: Rule, config: Config) -> Level | Literal["off"]:
    level: Level | Literal["off"] = config.rules.get(rule.id) or rule.default
    return "warn" if level == "deny" and config.mode == "warn" else level


class Policy:
    """The rules that a configuration leaves on at one entrance."""

    def __init__(self, config: Config, entrance: Entrance) -> None:
        self._waived = {(waiver.rule, waiver.object) for waiver in config.waivers}
        self._by_step: dict[tuple[type[Object], Operation], list[tuple[Rule, Level]]] = {}
        self.rules: dict[Rule, Level] = {}
        for rule in RULES.values():
            level = setting(rule, config)
            enabled = entrance != "admission" or rule.integration in (None, *config.integrations)
            if level != "off" and entrance in rule.entrances and enabled:
                self.rules[rule] = level
                for step in product(rule.kinds, rule.on):
                    self._by_step.setdefault(step, []).append((rule, level))

    @property
    def sources(self) -> set[Source]:
        return {source for rule in self.rules for source in rule.reads}

    def report(self, rule: Rule, subject: Reference, fault: Fault) -> list[Finding]:
        """The finding, unless the rule is off or waived."""
        if rule not in self.rules or (rule.id, str(subject)) in self._waived:
            return []
        return [Finding(rule.id, _capped(self.rules[rule], fault), fault.message, fault.field, subject)]

    def evaluate(self, change: Change[Any], ctx: Context) -> Verdict:
        verdict = Verdict()
        subject = change.subject
        same = change.operation == "UPDATE" and change.forms[0].substance() == subject.substance()
        if subject.unreadable and change.new:
            return verdict
        for rule, level in self._by_step.get((type(subject), change.operation), ()):
            if same and not rule.transition:
                continue
            if self._waived and (rule.id, str(Reference.to(subject))) in self._waived:
                continue
            faults, reads = _run(rule, change if rule.transition else subject, ctx)
            blurred = tuple(ctx.state.blurred)
            if faults and change.old is not None and not rule.transition:
                earlier = replace(ctx, state=ctx.before or ctx.state)
                old = {f.value for f in rule.judge(change.old, earlier) if isinstance(f, Fault)}
                faults = [fault for fault in faults if fault.value not in old]
            for fault in faults:
                finding = Finding(rule.id, _capped(level, fault), fault.message, fault.field, Reference.to(subject))
                verdict.findings.append(finding)
            if reads:
                verdict.reads += reads
                if not faults:
                    verdict.findings.append(unchecked(rule, subject, reads))
                    verdict.lacking[rule.id] = reads
            elif not faults and blurred:
                what = listing(sorted(kind.__name__ for kind in blurred))
                message = f"a stored {what} cannot be read, and may matter here; `ipwarden audit` names it"
                verdict.findings.append(Finding(rule.id, "unchecked", message, "", Reference.to(subject)))
        return verdict


def _capped(level: Level, fault: Fault) -> Level:
    return "warn" if fault.advisory and level == "deny" else level


def _run(rule: Rule, subject: object, ctx: Context) -> tuple[list[Fault], list[Read]]:
    """Run a rule as far as the state can bear it out."""
    state = ctx.state
    state.gaps.clear()
    state.blurred.clear()
    faults = []
    for item in rule.judge(subject, ctx):
        if isinstance(item, Fault):
            faults.append(item)
        elif not state.satisfies(item):
            return faults, [item]
    return faults, [Read(kind) for kind in state.gaps]


def unchecked(rule: Rule, subject: Object, reads: Iterable[Read]) -> Finding:
    kinds = listing(sorted({read.kind.__name__ for read in reads}))
    message = f"needs the cluster's {kinds} objects: give --cluster, or a --state that lists them"
    return Finding(rule.id, "unchecked", message, "", Reference.to(subject))
