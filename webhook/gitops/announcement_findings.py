"""What `check` says about announcements, each finding at the edit that causes it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from msgspec.structs import replace

from webhook.addressplan.allocation.forecast import current_forecast
from webhook.addressplan.allocation.pool_set import Key, key_of
from webhook.addressplan.announcements.addresses import stand_ins
from webhook.addressplan.announcements.change import Announcements, Transition, announcements_in, repository_views_in
from webhook.addressplan.announcements.rules import Unannounced, fix_for, holders, is_waived, not_announced
from webhook.engine.announcement_scope import narrowing
from webhook.engine.announcer import Route, switch
from webhook.engine.claim import Declaration, Place
from webhook.engine.context import Context
from webhook.engine.finding import Finding, Reference
from webhook.engine.policy import Policy
from webhook.engine.rule import Rule, Violation
from webhook.gitops.announcement_views import loose_switches, place_of, repository_views_of, unread_objects
from webhook.gitops.changeset import Step
from webhook.gitops.claims import Claims
from webhook.gitops.rules.objects import not_judged
from webhook.model.calico_announcements import CalicoBGPPeer
from webhook.model.cilium_announcements import KINDS as CILIUM_KINDS
from webhook.model.kinds import ANNOUNCING
from webhook.model.meta import Object
from webhook.model.service import Service
from webhook.repository.announcing import SWITCHES
from webhook.state.state import State

_BY_HAND = "check it by hand"
_WAY_OUT = f"{_BY_HAND}, or give --cluster or a new snapshot"


def _needs_switch(route: Route, path: str) -> bool:
    return route.protocol == SWITCHES[path] and any(isinstance(route.objects[0], kind.model) for kind in CILIUM_KINDS)


class _Edit(NamedTuple):
    """Where a finding is reported."""

    reference: Reference
    place: Place | None


class AnnouncementCheck:
    """The announcements of one target in both revisions, and the findings about them."""

    def __init__(self, claims: Claims, ctx: Context, live: State, policy: Policy, steps: Sequence[Step]) -> None:
        self._claims, self._ctx, self._policy, self._steps = claims, ctx, policy, steps
        ctx.memo[repository_views_in] = partial(repository_views_of, claims, live, policy.features)
        self._edited = {key_of(change.subject): manifest for change, manifest in steps}
        self._edited |= dict.fromkeys(self._edited_in_values())

    def _edited_in_values(self) -> list[Key]:
        """A Service's labels and class are no part of its Declaration, so an edit of them is no step."""
        new, old = ([values.layers for contents in side for values in contents.values] for side in self._claims.sides)
        if new == old:
            return []
        after, before = repository_views_in(self._ctx)
        return [key for key, balancer in after.in_values.items() if balancer != before.in_values.get(key)]

    @cached_property
    def _guessed(self) -> set[Key]:
        """The load balancers that the cluster may not get: in one of several values files, or inside a wrapper."""
        claimed = self._claims.after
        keys = {key_of(manifest.obj) for manifest in claimed.manifests if manifest.obj and manifest.doubt}
        return keys | {key_of(found.declaration) for found in claimed.declared if found.declaration.variant}

    @property
    def has_edits(self) -> bool:
        return bool(self._edited or self._lapsed_switches)

    @cached_property
    def _lapsed_switches(self) -> dict[str, Place]:
        """The switches that a loose values file no longer turns on, unless they have moved to another."""
        now, before = map(loose_switches, self._claims.sides)
        moved = {path for _, path in now.keys() - before.keys()}
        return {path: place for (file, path), place in before.items() if (file, path) not in now and path not in moved}

    def _edit_of(self, obj: Object) -> _Edit:
        if manifest := self._edited.get(key_of(obj)):
            return _Edit(manifest.reference, manifest.place("metadata.name"))
        reference, place = Reference.to(obj), None
        if isinstance(obj, Declaration):
            units = (contents.unit for contents in (*self._claims.sides.new, *self._claims.sides.old))
            place = next((place_of(unit) for unit in units if obj.name.startswith(f"{unit.identity} ")), None)
            place = place or next((claim.origin.place for claim in obj.claims), None)
        return _Edit(reference, place)

    def _cause(self, transition: Transition) -> Object:
        """Return the edited object that is most likely to blame."""
        before, after = transition
        suspects = [*after.switches]
        suspects += [obj for route in before.routes for obj in route.objects] if before else []
        if before and before.routes:
            suspects += [after.holding.obj, *after.holding.pools]
        else:
            suspects = [*after.holding.pools, after.holding.obj]
        suspects += [change.subject for change, _ in self._steps if isinstance(change.subject, ANNOUNCING)]
        return next((obj for obj in suspects if key_of(obj) in self._edited), after.holding.obj)

    def _by_cause(self, transitions: Iterable[Transition]) -> list[tuple[_Edit, list[Transition]]]:
        groups: defaultdict[Key, list[Transition]] = defaultdict(list)
        for transition in transitions:
            if not is_waived(transition, self._policy):
                groups[key_of(self._cause(transition))].append(transition)
        return [(self._edit_of(self._cause(group[0])), group) for group in groups.values()]

    def _report(self, rule: Rule, edit: _Edit, thing: object) -> Iterator[Finding]:
        for finding in self._policy.inspect(rule, edit.reference, thing):
            yield replace(finding, **edit.place._asdict()) if edit.place else finding

    def _unjudged(self, edit: _Edit, why: str, way_out: str = _WAY_OUT) -> Iterator[Finding]:
        return self._report(not_judged, edit, Violation("metadata.name", f"{why}; {way_out}"))

    def _of_load_balancers(self, model: Announcements) -> Iterator[Finding]:
        certain = [one for one in model.transitions if key_of(one.after.holding.obj) not in self._guessed]
        lost = [transition for transition in certain if transition.is_loss]
        never = [transition for transition in certain if transition.is_newly_unannounced]
        for edit, group in (*self._by_cause(lost), *self._by_cause(never)):
            first = group[0]
            is_at_the_pool = not first.is_loss and self._cause(first) is first.after.holding.addresses[0].pool
            yield from self._report(
                not_announced, edit, Unannounced(group, fix_for(first.after, model), is_at_the_pool)
            )
        denied = {key_of(self._cause(transition)) for transition in lost}
        possible = (transition for transition in model.transitions if transition.is_possible_loss or transition.is_loss)
        for edit, group in self._by_cause(one for one in possible if key_of(self._cause(one)) not in denied):
            who = holders(transition.after for transition in group)
            why = f"this may take the last announcement from {who}: {group[0].why}"
            yield from self._unjudged(edit, why, _BY_HAND if group[0].after.is_announced else _WAY_OUT)

    def _of_loose_values(self, model: Announcements) -> Iterator[Finding]:
        for path, place in self._lapsed_switches.items():
            if switch(self._ctx.state, "cilium", path):  # a release says, and has been judged
                continue
            announced = (
                one.after for one in model.transitions if one.after.routes and not is_waived(one, self._policy)
            )
            if needing := [one for one in announced if all(_needs_switch(route, path) for route in one.routes)]:
                why = (
                    f"{path} is no longer true here. If these are Cilium's values, nothing announces {holders(needing)}"
                )
                yield from self._unjudged(_Edit(Reference("", "Source", None, place.file), place), why, _BY_HAND)

    def _may_have_unseen_services(self, model: Announcements) -> bool:
        """A remote chart may make a load balancer by default. With none in sight at all, they may be elsewhere."""
        if Service in self._ctx.state.complete:
            return False
        has_unrendered = any(contents.problems for contents in self._claims.sides.new)
        return has_unrendered or not (self._claims.is_complete and (model.after or model.before))

    def _of_unseen_services(self, model: Announcements) -> Iterator[Finding]:
        pools = list(model.of_pools())
        for edit, group in self._by_cause(pool for pool in pools if pool.is_loss or pool.is_possible_loss):
            first = group[0].after
            why = f"Services that are not in sight may have addresses of {first.holding.obj.title}"
            yield from self._unjudged(edit, f"{why}, and this may take their last announcement: {group[0].why}")
        had_pools = any(
            stand_ins(current_forecast(self._ctx).inputs_before)
        )  # their removal is for `pool-in-use` to judge
        if pools or had_pools:
            return
        for change, _ in self._steps:
            if isinstance(change.old, ANNOUNCING) and self._alters_a_route(change.old, change.new, model):
                why = "it may announce addresses, and its pools and their Services are not in sight"
                yield from self._unjudged(self._edit_of(change.old), why)

    @staticmethod
    def _alters_a_route(old: Object, new: Object | None, model: Announcements) -> bool:
        if (
            new
            and new.checked_fields() == old.checked_fields()
            and old.metadata.labels.items() <= new.metadata.labels.items()
        ):
            return False
        before = [route for route in model.earlier_routes.all if old in route.objects]
        if isinstance(old, CalicoBGPPeer):  # it only limits a route, so one that is as wide can take its place
            if before and isinstance(new, CalicoBGPPeer) and new.spec.filters not in ((), old.spec.filters):
                return True
            after = [scope for route in model.routes.all if route.protocol == "BGP" for scope in route.scopes]
            return bool(narrowing([scope for route in before for scope in route.scopes], after))
        return bool(before)

    def _of_unread_objects(self) -> Iterator[Finding]:
        """An edit of an unreadable manifest is reported with that manifest, so only its removal is left."""
        claims = self._claims
        now = unread_objects(claims.sides.new, claims.after.manifests)
        remaining = {manifest.reference for manifest in claims.after.manifests}
        for text, (reference, place) in unread_objects(claims.sides.old, claims.before.manifests).items():
            if text not in now and reference not in remaining:
                why = "an advertisement or a peer that cannot be read is changed or removed"
                yield from self._unjudged(_Edit(reference, place), why)

    def findings(self) -> list[Finding]:
        if not_announced not in self._policy.rules:
            return []
        findings = list(self._of_unread_objects())
        if self.has_edits:
            model = announcements_in(self._ctx)
            seen = [*self._of_load_balancers(model), *self._of_loose_values(model)]
            is_said = any(finding.level != "warn" for finding in seen)
            findings += seen
            if not is_said and self._may_have_unseen_services(model):
                findings += self._of_unseen_services(model)
        return findings
