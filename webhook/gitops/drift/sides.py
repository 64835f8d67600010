"""Pairs a cluster's objects in Git with the live ones, and describes what the next sync would do."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from webhook.addressplan.allocation.forecast import current_forecast
from webhook.addressplan.allocation.outcome import Outcome, format_ips
from webhook.addressplan.allocation.pool_set import key_of
from webhook.addressplan.outcomes import consequence, reason
from webhook.addressplan.waiting import forecast_before
from webhook.engine.claim import EXTERNAL_IPS, Claim
from webhook.gitops.manifest import Identity, Manifest
from webhook.gitops.result import Judgement
from webhook.model import meta
from webhook.model.meta import Object
from webhook.model.service import Service
from webhook.model.text import listing, plain
from webhook.repository.unit import Unit
from webhook.targets.target import NEVER_APPLIED


def in_full(items: Iterable[object]) -> str:
    """List every item, since the difference may be in the last one."""
    words = list(dict.fromkeys(map(str, items)))
    return listing(words, shown=len(words))


def addresses_clause(services: Iterable[Service]) -> str:
    """Say which addresses some live Services have, as the end of a sentence about them."""
    entries = (entry for service in services for entry in service.status.load_balancer.ingress)
    addresses = in_full(plain(entry.ip or entry.hostname) for entry in entries)
    return f"holds {addresses}" if addresses else "has no address"


class GitAndCluster:
    """The objects that Git gives one cluster, each paired with the live object that it stands for."""

    def __init__(self, judgement: Judgement) -> None:
        self.judgement, self.live = judgement, judgement.live.state
        self.plan = judgement.check.policy.plan_of(self.live)
        self.forecast = current_forecast(judgement.check.context)
        self._bindings = {contents.unit: binding for binding in judgement.target.bindings for contents in binding.after}
        manifests = filter(lambda manifest: self.is_applied(manifest.unit), judgement.claims.after.manifests)
        self.manifests: dict[Identity, Manifest] = {self._identity(manifest): manifest for manifest in manifests}
        self.unlisted: set[str] = set()  # the kinds that Git has, and the state does not list
        self.unrendered: list[Object] = []  # live objects that come from something which was not rendered

    def is_applied(self, unit: Unit) -> bool:
        return unit not in self._bindings or self._bindings[unit].part != NEVER_APPLIED

    def doubt_about(self, unit: Unit) -> str:
        binding = self._bindings.get(unit)
        is_guess = binding is not None and binding.basis == "guessed"
        return f"It is a guess that this cluster gets the file: {binding.reason}." if binding and is_guess else ""

    def _identity(self, manifest: Manifest) -> Identity:
        """Return the identity of a manifest's live object. Without a namespace, that is the only one of its name."""
        kind, key = manifest.identity
        if manifest.namespace_known or self.live.store(kind).get(key):
            return kind, key
        namesakes = [obj.key for obj in self.live.store(kind) if obj.name == manifest.reference.name]
        return kind, namesakes[0] if len(namesakes) == 1 else key

    def lists(self, kind: type[Object]) -> bool:
        """Whether the state has every object of a kind. If not, that is noted for the report."""
        if kind not in self.live.complete:
            self.unlisted.add(kind.KIND)
        return kind in self.live.complete

    def pins_of(self, obj: Object) -> list[Claim]:
        """Return what an object asks an allocator for. External IPs are not handed out by one."""
        pins = self.plan.claims_of(obj, ("pin",))
        return [pin for pin in pins if pin.use == "load-balancers" and pin.product != EXTERNAL_IPS]

    @cached_property
    def balancers(self) -> list[Service]:
        return [service for service in self.live.store(Service) if service.spec.type == "LoadBalancer"]

    @cached_property
    def made_for_gateways(self) -> defaultdict[str, list[Service]]:
        """The live load balancers, by the key of the Gateway that each was made for."""
        made: defaultdict[str, list[Service]] = defaultdict(list)
        for service in self.balancers:
            for name in service.gateway_names:
                made[meta.key_of(service.gateway_namespace, name)].append(service)
        return made

    def why_not_held(self, service: Service) -> str:
        """Return a sentence on why a live Service lacks the address that it asks for."""
        outcome = self.forecast.before.get(key_of(service))
        if outcome and outcome.flaw:
            return f"The allocator does not grant it: {reason(outcome, forecast_before(self.judgement.check.context))}."
        return "No rule of the allocator is against it, so see the Service's Events and whether the controller runs."

    def _effect(self, outcome: Outcome) -> str:
        title = outcome.balancer.obj.title
        if outcome.flaw:
            effect = consequence(outcome) if outcome.flaw.is_certain else ""
            return f"{title} {effect or 'may be affected'}, because {reason(outcome, self.forecast)}"
        if outcome.result == "renumbered":
            before, after = in_full(format_ips(outcome.before)), in_full(format_ips(outcome.after))
            return f"{title} goes from {before} to {after or 'another'}"
        return f"{title} gets {in_full(format_ips(outcome.after)) or 'an address'}" if outcome.result == "gets" else ""

    def effects_of_applying(self, obj: Object) -> str:
        """Say what applying Git's form of an object does to load balancers, as sentences that start with a space."""
        own = self.forecast.after.get(key_of(obj))
        others = (outcome for outcome in self.forecast.blamed.get(key_of(obj), ()) if outcome is not own)
        effects = filter(None, map(self._effect, [*filter(None, [own]), *others]))
        return "".join(f"\nThen {effect}." for effect in effects)

    def next_sync(self, unit: Unit, live: Object | None, action: str, written: Object | None = None) -> str:
        """Say whether and when a unit's tool does `action`, such as "creates it"."""
        link, lifecycle = unit.link, unit.lifecycle
        marks = (live.marks if live else {}) | (written.marks if written else {})
        policy = lifecycle.update_policy(marks)
        if link is None:
            return f"No delivery tool is seen to apply this file. Applying it {action}."
        if mark := lifecycle.pauses(marks):
            return f"A sync leaves it alone while it has {mark}. Without that, the next sync {action}."
        if policy == "never" or (live and policy == "only-creates"):
            return f"It is marked so that {plain(link.title)} does not update it. Otherwise a sync {action}."
        if link.suspended:
            return f"{plain(link.title)} is suspended. Once it is resumed, its next sync {action}."
        timing = f" {lifecycle.sync_timing}" if lifecycle.sync_timing and live else ""
        return f"The next sync of {plain(link.title)} {action}.{timing}"

    def notices(self) -> list[str]:
        """Say what was not compared."""
        name = self.judgement.target.title
        where = f" in cluster {plain(name)}" if name else ""
        notices = []
        if self.unlisted:
            kinds = in_full(sorted(self.unlisted))
            notices.append(f"Drift of {kinds} objects{where} was not looked for, since the state does not list them")
        if self.unrendered:
            titles = listing(obj.title for obj in self.unrendered)
            notices.append(
                f"Only the pins that could be read were compared for {titles}{where}, whose manifests were not rendered"
            )
        return notices
