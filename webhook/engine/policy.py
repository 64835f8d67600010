"""Runs the rules over one change. Admission, `check` and `audit` all call `Policy.evaluate`."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import product
from typing import Any, Literal

from msgspec import structs

from webhook.engine.address_plan import ROLES, AddressPlan, Catalog
from webhook.engine.allocator import Allocator
from webhook.engine.claim import Claim, Declaration
from webhook.engine.context import Caveat, Context, EntryPoint
from webhook.engine.feature import Features
from webhook.engine.finding import Finding, Level, Reference, Related, Verdict
from webhook.engine.reads import Progress, advance
from webhook.engine.rule import Rule, Violation
from webhook.engine.waivers import Waivers
from webhook.model.config import Config, Waiver
from webhook.model.kinds import KINDS
from webhook.model.meta import Change, Object, Operation
from webhook.model.text import listing
from webhook.state.state import Read, Source, State


def setting(rule: Rule, config: Config) -> Level | Literal["off"]:
    level: Level | Literal["off"] = config.rules.get(rule.id) or rule.default
    return "warn" if level == "deny" and config.mode == "warn" else level


class Policy:
    """The rules that a configuration leaves on at one entry point, each with its level."""

    def __init__(
        self,
        features: Features,
        config: Config,
        entry_point: EntryPoint,
        serving: bool = False,
        own: Iterable[Claim] = (),
        waivers: Waivers | None = None,
        cluster: str = "",
    ) -> None:
        """`serving` is for a state that is `serve`'s cache. `own` are claims that the state lacks, such as the
        addresses of this process's pod."""
        claimants = features.claimants(serving or entry_point == "admission")
        self.catalog = Catalog(claimants, [*features.configured_claims(config), *own])
        self.allocators: Sequence[Allocator] = features.allocators
        self.caveats: Sequence[Caveat] = features.caveats
        self.features, self.config = features, config
        self.entry_point: EntryPoint = entry_point
        self.waivers, self.cluster = waivers or Waivers(config.waivers), cluster
        self._by_step: dict[tuple[type[Object], Operation], list[Rule]] = {}
        self.rules: dict[Rule, Level] = {}
        for rule in features.rules.values():
            level = setting(rule, config)
            enabled = entry_point != "admission" or rule.integration in (None, *config.integrations)
            kinds = [kind for kind in rule.kinds if entry_point != "admission" or self._is_admitted(kind)]
            if level != "off" and entry_point in rule.entry_points and enabled and (kinds or not rule.kinds):
                self.rules[rule] = level
                for step in product(kinds + [Declaration] * rule.on_declarations, rule.on):
                    self._by_step.setdefault(step, []).append(rule)

    def for_cluster(self, name: str) -> "Policy":
        """With the reserved networks and the waivers that name it."""
        config = self.config
        if not (any(each.clusters for each in config.reserved) or any(each.cluster for each in config.waivers)):
            return self
        return Policy(self.features, config.for_cluster(name), self.entry_point, waivers=self.waivers, cluster=name)

    def _is_admitted(self, kind: type[Object]) -> bool:
        """Pools are judged at admission only under `guard`, and never those in a ConfigMap."""
        product = self.features.pool_kinds.get(kind)
        return product is None or (product in self.config.guard and KINDS[kind].custom)

    def plan_of(self, state: State) -> AddressPlan:
        """To look things up outside a rule. Its searches leave no rule unchecked."""
        return AddressPlan(state.copy(), self.catalog, (), {})

    def operations(self, kind: type[Object]) -> set[Operation]:
        """Those of a kind that some rule judges."""
        return {operation for judged, operation in self._by_step if judged is kind}

    def sources_of(self, rule: Rule) -> list[Source]:
        """All that a rule searches."""
        claimed = [each.index for each in self.catalog.having(rule.claims, ROLES)]
        return [*rule.reads, *claimed, *(caveat.reads for caveat in self.features.caveats if rule.reads_caveats)]

    @property
    def sources(self) -> set[Source]:
        return {source for rule in self.rules for source in self.sources_of(rule)}

    @cached_property
    def _enforcing(self) -> "Policy":
        """Advice must still be good once warn mode has ended."""
        return Policy(self.features, structs.replace(self.config, mode="enforce"), "admission")

    def denies(self, obj: Object, ctx: Context) -> bool:
        """Whether creating it would be denied, if the reads that the rules ask for bore the state out."""
        rules = self._enforcing._by_step.get((type(obj), "CREATE"), ())
        denying = [rule for rule in rules if self._enforcing.rules[rule] == "deny" and not rule.judges_change]
        found = (item for rule in denying for item in rule.judge(obj, ctx))
        return any(isinstance(item, Violation) and item.level("deny") == "deny" for item in found)

    def report(self, rule: Rule, subject: Reference, violations: Iterable[Violation]) -> list[Finding]:
        """Their findings, unless the rule is off or waived."""
        if rule not in self.rules:
            return []
        if self.waivers and (waiver := self.waivers.find(rule.id, [str(subject)], self.cluster)):
            if violations := list(violations):
                self.waivers.record(waiver, len(violations))
            return []
        return [
            Finding(
                rule.id,
                each.level(self.rules[rule]),
                each.text,
                each.field,
                subject,
                addresses=str(each.about.span) if each.about else None,
                related=tuple(map(Related.to, each.against)),
                fix=each.fix.strip() or None,
            )
            for each in violations
        ]

    def _waiver(self, rule: Rule, subject: Object) -> Waiver | None:
        other_name = subject.waived_as if isinstance(subject, Declaration) else ""
        return self.waivers.find(rule.id, [str(Reference.to(subject)), *filter(None, [other_name])], self.cluster)

    def unwaived(self, findings: Iterable[Finding]) -> list[Finding]:
        """For findings that have been given their files."""
        kept = []
        for each in findings:
            if self.waivers and (
                waiver := self.waivers.find(each.rule, [str(each.object)], self.cluster, each.file or "")
            ):
                self.waivers.record(waiver)
            else:
                kept.append(each)
        return kept

    def inspect(self, rule: Rule, subject: Reference, thing: object) -> list[Finding]:
        """Run a rule that was declared with `inspection`."""
        return self.report(rule, subject, (item for item in rule.judge(thing) if isinstance(item, Violation)))

    def evaluate(self, change: Change[Any], ctx: Context) -> Verdict:
        verdict, subject = Verdict(), change.subject
        if subject.unreadable and change.new:
            return verdict
        same = change.operation == "UPDATE" and change.forms[0].substance() == subject.substance()
        tests: dict[object, bool] = {None: True}
        has_waivers = bool(self.waivers)
        for rule in self._by_step.get((type(subject), change.operation), ()):
            if rule.only_if and rule.only_if not in tests:
                tests[rule.only_if] = rule.only_if(subject)
            if not tests[rule.only_if] or (same and not rule.judges_change):
                continue
            waiver = self._waiver(rule, subject) if has_waivers else None
            if waiver and self.entry_point == "admission":
                continue
            violations, reads, unreadable = _run(rule, change if rule.judges_change else subject, ctx)
            if not (violations or reads or unreadable):
                continue
            if violations and change.old is not None and not rule.judges_change:
                earlier = rule.judge(change.old, ctx.before)
                old = {item.value for item in earlier if isinstance(item, Violation)}
                violations = [violation for violation in violations if violation.value not in old]
            if waiver:
                if violations or reads:
                    self.waivers.record(waiver, len(violations) or 1)
                continue
            verdict.reads += reads
            if violations:
                verdict.findings += self.report(rule, Reference.to(subject), violations)
                if self.config.mode == "warn" and self.config.rules.get(rule.id, rule.default) == "deny":
                    certain = (violation for violation in violations if violation.level("deny") == "deny")
                    verdict.spared += self.report(rule, Reference.to(subject), certain)
            elif reads:
                verdict.findings.append(unchecked(rule, subject, reads))
                verdict.lacking[rule.id] = reads
            elif unreadable:
                what = listing(sorted(kind.__name__ for kind in unreadable))
                message = f"a stored {what} cannot be read, and may matter here; `ipwarden audit` names it"
                verdict.findings.append(Finding(rule.id, "unchecked", message, "", Reference.to(subject)))
        return verdict


def _run(rule: Rule, subject: object, ctx: Context) -> Progress[Violation]:
    return advance(rule.judge(subject, ctx), ctx.state)


def unchecked(rule: Rule, subject: Object, reads: Iterable[Read]) -> Finding:
    kinds = listing(sorted({read.kind.__name__ for read in reads}))
    message = f"needs the cluster's {kinds} objects: give --cluster, or a --state that lists them"
    return Finding(rule.id, "unchecked", message, "", Reference.to(subject))
