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
        """Select the rules and their levels.

        Set `serving` if the state will be `serve`'s cache. `own` adds claims that the state lacks, such as the
        addresses of this process's pod.
        """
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
                if rule.on_declarations:
                    kinds.append(Declaration)
                for step in product(kinds, rule.on):
                    self._by_step.setdefault(step, []).append(rule)

    def for_cluster(self, name: str) -> "Policy":
        """Return the policy for one cluster, with the reserved networks and the waivers that name it."""
        config = self.config
        if not (
            any(network.clusters for network in config.reserved) or any(waiver.cluster for waiver in config.waivers)
        ):
            return self
        return Policy(self.features, config.for_cluster(name), self.entry_point, waivers=self.waivers, cluster=name)

    def _is_admitted(self, kind: type[Object]) -> bool:
        """Whether a kind is checked at admission.

        Pools are only under `guard`, and never if they are in a ConfigMap.
        """
        product = self.features.pool_kinds.get(kind)
        return product is None or (product in self.config.guard and KINDS[kind].custom)

    def plan_of(self, state: State) -> AddressPlan:
        """Return an address plan for lookups outside a rule. Searching it does not leave any rule unchecked."""
        return AddressPlan(state.copy(), self.catalog, (), {})

    def operations(self, kind: type[Object]) -> set[Operation]:
        """Return the operations on a kind that at least one rule checks."""
        return {operation for judged, operation in self._by_step if judged is kind}

    def sources_of(self, rule: Rule) -> list[Source]:
        """Return every kind and index that a rule searches."""
        claimed = [claimant.index for claimant in self.catalog.having(rule.claims, ROLES)]
        return [*rule.reads, *claimed, *(caveat.reads for caveat in self.features.caveats if rule.reads_caveats)]

    @property
    def sources(self) -> set[Source]:
        return {source for rule in self.rules for source in self.sources_of(rule)}

    @cached_property
    def _enforcing(self) -> "Policy":
        """The admission policy in enforce mode.

        Advice is tested against it, so that it still works after warn mode ends.
        """
        return Policy(self.features, structs.replace(self.config, mode="enforce"), "admission")

    def denies(self, obj: Object, ctx: Context) -> bool:
        """Whether creating the object would be denied, assuming that live reads would agree with the state."""
        rules = self._enforcing._by_step.get((type(obj), "CREATE"), ())
        denying = [rule for rule in rules if self._enforcing.rules[rule] == "deny" and not rule.judges_change]
        items = (item for rule in denying for item in rule.judge(obj, ctx))
        return any(isinstance(item, Violation) and item.level("deny") == "deny" for item in items)

    def report(self, rule: Rule, subject: Reference, violations: Iterable[Violation]) -> list[Finding]:
        """Turn a rule's violations into findings. There are none if the rule is off or waived."""
        if rule not in self.rules:
            return []
        if self.waivers and (waiver := self.waivers.find(rule.id, [str(subject)], self.cluster)):
            if violations := list(violations):
                self.waivers.record(waiver, len(violations))
            return []
        return [
            Finding(
                rule.id,
                violation.level(self.rules[rule]),
                violation.text,
                violation.field,
                subject,
                addresses=str(violation.about.span) if violation.about else None,
                related=tuple(map(Related.to, violation.against)),
                fix=violation.fix.strip() or None,
            )
            for violation in violations
        ]

    def _waiver(self, rule: Rule, subject: Object) -> Waiver | None:
        """Find a waiver for the subject. A declaration also matches the name that earlier releases gave it."""
        names = [str(Reference.to(subject))]
        if isinstance(subject, Declaration) and subject.waived_as:
            names.append(subject.waived_as)
        return self.waivers.find(rule.id, names, self.cluster)

    def unwaived(self, findings: Iterable[Finding]) -> list[Finding]:
        """Return the findings that no waiver matches.

        Call it once findings have their files, which a waiver may name.
        """
        kept = []
        for finding in findings:
            if self.waivers and (
                waiver := self.waivers.find(finding.rule, [str(finding.object)], self.cluster, finding.file or "")
            ):
                self.waivers.record(waiver)
            else:
                kept.append(finding)
        return kept

    def inspect(self, rule: Rule, subject: Reference, thing: object) -> list[Finding]:
        """Run a rule that was declared with `inspection`."""
        return self.report(rule, subject, (item for item in rule.judge(thing) if isinstance(item, Violation)))

    def evaluate(self, change: Change[Any], ctx: Context) -> Verdict:
        """Run every rule that applies to a change, and return the verdict."""
        verdict, subject = Verdict(), change.subject
        if subject.unreadable and change.new:
            return verdict
        is_unchanged = change.operation == "UPDATE" and change.versions[0].checked_fields() == subject.checked_fields()
        passes_filter: dict[object, bool] = {None: True}
        has_waivers = bool(self.waivers)
        for rule in self._by_step.get((type(subject), change.operation), ()):
            if rule.only_if and rule.only_if not in passes_filter:
                passes_filter[rule.only_if] = rule.only_if(subject)
            if not passes_filter[rule.only_if] or (is_unchanged and not rule.judges_change):
                continue
            waiver = self._waiver(rule, subject) if has_waivers else None
            if waiver and self.entry_point == "admission":
                continue
            progress = _run(rule, change if rule.judges_change else subject, ctx)
            if progress.items or progress.reads or progress.unreadable:
                self._record(verdict, rule, subject, _without_old(progress, rule, change, ctx), waiver)
        return verdict

    def _record(
        self, verdict: Verdict, rule: Rule, subject: Object, progress: Progress[Violation], waiver: Waiver | None
    ) -> None:
        """Add one rule's result to the verdict, or count it as waived."""
        violations, reads, unreadable = progress
        if waiver:
            if violations or reads:
                self.waivers.record(waiver, len(violations) or 1)
            return
        verdict.reads += reads
        if violations:
            verdict.findings += self.report(rule, Reference.to(subject), violations)
            if self.config.mode == "warn" and self.config.rules.get(rule.id, rule.default) == "deny":
                certain = (violation for violation in violations if violation.level("deny") == "deny")
                verdict.would_deny += self.report(rule, Reference.to(subject), certain)
        elif reads:
            verdict.findings.append(unchecked(rule, subject, reads))
            verdict.missing_reads[rule.id] = reads
        elif unreadable:
            what = listing(sorted(kind.__name__ for kind in unreadable))
            message = f"a stored {what} cannot be read, and may matter here; `ipwarden audit` names it"
            verdict.findings.append(Finding(rule.id, "unchecked", message, "", Reference.to(subject)))


def _without_old(progress: Progress[Violation], rule: Rule, change: Change[Any], ctx: Context) -> Progress[Violation]:
    """Drop the violations that the object already had before the change. A change rule keeps them all."""
    if not progress.items or change.old is None or rule.judges_change:
        return progress
    old = {item.value for item in rule.judge(change.old, ctx.before) if isinstance(item, Violation)}
    return progress._replace(items=[violation for violation in progress.items if violation.value not in old])


def _run(rule: Rule, subject: object, ctx: Context) -> Progress[Violation]:
    return advance(rule.judge(subject, ctx), ctx.state)


def unchecked(rule: Rule, subject: Object, reads: Iterable[Read]) -> Finding:
    kinds = listing(sorted({read.kind.__name__ for read in reads}))
    message = f"needs the cluster's {kinds} objects: give --cluster, or a --state that lists them"
    return Finding(rule.id, "unchecked", message, "", Reference.to(subject))
