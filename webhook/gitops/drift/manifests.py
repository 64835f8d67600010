"""Finds drift in the pools, ranges, Services and Gateways that Git has as manifests."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from webhook.engine.claim import EXTERNAL_IPS, Claim
from webhook.engine.kubectl import compact
from webhook.gitops.drift.sides import GitAndCluster, addresses_clause, in_full
from webhook.gitops.manifest import Manifest
from webhook.gitops.rules.drift import Difference
from webhook.model import net
from webhook.model.gateway import Gateway
from webhook.model.meta import Object
from webhook.model.networking import ServiceCIDR
from webhook.model.service import Service
from webhook.model.shape import child, value_at
from webhook.model.text import plain, quoted, shell

EITHER_SIDE = "If the cluster is right, change Git before the next sync. If Git is right, sync it."
_GIT_FIRST = "Change Git to match the cluster, unless those Services are meant to lose their addresses."
_MAY_STAY = "Git does not set it, so a sync may leave it as it is: remove it by hand if Git is right."


def _spans(claims: list[Claim]) -> list[net.Span]:
    return net.merged(claim.span for claim in claims)


def _settings(pool: Object) -> dict[str, Any]:
    """Return the fields of a pool's spec that ipwarden reads, by their names in a manifest."""
    spec = getattr(pool, "spec", None)
    fields = msgspec.structs.fields(spec) if spec else ()
    return {f"spec.{field.encode_name}": msgspec.to_builtins(getattr(spec, field.name)) for field in fields}


class _Pair:
    """A manifest, and the live object that it stands for."""

    def __init__(self, sides: GitAndCluster, manifest: Manifest, wanted: Object, live: Object | None) -> None:
        self._sides, self._manifest, self._wanted, self._live = sides, manifest, wanted, live

    def _difference(self, field: str, what: str, next_sync: str, advice: str, claim: Claim | None = None) -> Difference:
        manifest = self._manifest
        place = (self._sides.judgement.check.locate(claim, manifest) if claim else None) or manifest.place(field)
        guess = f"It is a guess that this cluster gets it: {plain(manifest.doubt)}." if manifest.doubt else ""
        doubt = guess or self._sides.doubt_about(manifest.unit)
        return Difference(manifest.reference, field, what, next_sync, advice, place, claim, doubt)

    def _sync(self, action: str) -> str:
        return self._sides.next_sync(self._manifest.unit, self._live, action, self._wanted)

    def _edit(self, field: str, what: str, claim: Claim | None = None, note: str = "") -> Difference:
        """Describe a difference that a sync removes."""
        sides, wanted = self._sides, self._wanted
        blamed = sides.forecast.blamed.get((wanted.KIND, wanted.key), ())
        takes_addresses = any(outcome.before and outcome.result != "keeps" for outcome in blamed)
        next_sync = self._sync("puts back what Git has") + note + sides.effects_of_applying(wanted)
        return self._difference(field, what, next_sync, _GIT_FIRST if takes_addresses else EITHER_SIDE, claim)

    def differences(self) -> Iterator[Difference]:
        sides, wanted, live = self._sides, self._wanted, self._live
        claims = sides.plan.pools_of(wanted) or sides.plan.claims_of(wanted, ("pin",))
        if live is None:
            is_balancer = isinstance(wanted, Service) and wanted.spec.type == "LoadBalancer"
            if (claims or is_balancer) and sides.lists(type(wanted)):
                yield self._only_in_git(claims)
        elif isinstance(wanted, ServiceCIDR):
            yield from self._of_range(live)
        elif isinstance(wanted, Service | Gateway):
            yield from self._of_balancer(live)
        elif claims and not live.unreadable:
            yield from self._of_pool(claims, live)

    def _only_in_git(self, claims: list[Claim]) -> Difference:
        addresses = f" with {in_full(claim.span for claim in claims)}" if claims else ""
        return self._difference(
            "metadata.name",
            f"Git has it{addresses}, and the cluster does not",
            self._sync("creates it") + self._sides.effects_of_applying(self._wanted),
            "If it should exist, sync it, and see why the last sync did not. Otherwise remove it from Git.",
        )

    def _of_range(self, live: Object) -> Iterator[Difference]:
        wanted = self._wanted
        assert isinstance(wanted, ServiceCIDR)
        assert isinstance(live, ServiceCIDR)
        if wanted.prefixes != live.prefixes:
            what = f"Git has {in_full(wanted.prefixes)}, and the cluster has {in_full(live.prefixes)}"
            if wanted.prefixes[: len(live.prefixes)] == live.prefixes:  # a second family may be added
                yield self._edit("spec.cidrs", what)
            else:
                advice = "Change Git to match the cluster. For other addresses, add a second ServiceCIDR."
                yield self._difference("spec.cidrs", what, self._sync("fails, since a CIDR cannot change"), advice)

    def _of_pool(self, claims: list[Claim], live: Object) -> Iterator[Difference]:
        """Give one difference for a pool, which names its addresses and each setting that differs."""
        live_claims = self._sides.plan.pools_of(live)
        in_git, in_cluster = _settings(self._wanted), _settings(live)
        address_fields = {re.sub(r"\[.*", "", claim.field) for claim in (*claims, *live_claims)}
        # Operators fill in the settings of pod pools, so of those only `disabled` is compared.
        compared = in_git.keys() - address_fields if claims[0].use == "load-balancers" else {"spec.disabled"}
        fields = [field for field in in_git if field in compared and in_git[field] != in_cluster[field]]
        parts = [
            f"{field} is {plain(compact(in_git[field]))} in Git, and {plain(compact(in_cluster[field]))} in the cluster"
            for field in fields
        ]
        is_unset = any(value_at(self._manifest.item.data, field) is None for field in fields)
        note = f" {_MAY_STAY}" if is_unset else ""
        if _spans(claims) != _spans(live_claims):
            git, cluster = (in_full(claim.span for claim in side) or "no address" for side in (claims, live_claims))
            live_spans = {claim.span for claim in live_claims}
            claim = next((claim for claim in claims if claim.span not in live_spans), claims[0])
            yield self._edit(claim.field, "; ".join([f"Git has {git}, and the cluster has {cluster}", *parts]), claim)
        elif parts:
            yield self._edit(fields[0], "; ".join(parts), note=note)

    def _of_balancer(self, live: Object) -> Iterator[Difference]:
        wanted = self._wanted
        if isinstance(wanted, Service) and isinstance(live, Service):
            yield from self._of_service(wanted, live)
            if not wanted.spec.type == live.spec.type == "LoadBalancer":
                return
        if self._manifest.unknown_pins:  # the pin is reported as not judged
            return
        services = [live] if isinstance(live, Service) else self._sides.made_for_gateways.get(live.key, [])
        pins, live_pins = self._sides.pins_of(wanted), self._sides.pins_of(live)
        held = f", and {addresses_clause(services)}" if services else ""
        if pins and _spans(pins) != _spans(live_pins):
            asked = in_full(pin.span for pin in live_pins) or "nothing"
            what = f"Git pins {in_full(pin.span for pin in pins)}. In the cluster it pins {asked}{held}"
            fields = sorted({pin.field for pin in live_pins} - {pin.field for pin in pins})
            note = f" The live pin is in {plain(fields[0])}. {_MAY_STAY}" if fields else ""
            yield self._edit(pins[0].field, what, pins[0], note)
        elif pins:
            yield from self._of_unheld_pins(pins, services)
        elif live_pins and not self._is_pinned_by_its_allocator(live):
            what = f"Git pins no address. In the cluster it pins {in_full(pin.span for pin in live_pins)}{held}"
            next_sync = "A sync may remove the pin, and the address is not kept if the object is ever created anew."
            advice = "To keep the address, add the pin to Git. Otherwise remove it from the cluster."
            yield self._difference(live_pins[0].field, what, next_sync, advice)

    def _is_pinned_by_its_allocator(self, live: Object) -> bool:
        """Return whether the allocator may have written the live pin, as kube-vip does to hand out an address."""
        outcome = self._sides.forecast.before.get((live.KIND, live.key))
        return bool(outcome and outcome.allocator and not outcome.allocator.checks_pins)

    def _of_unheld_pins(self, pins: list[Claim], services: list[Service]) -> Iterator[Difference]:
        held = {ip for service in services for ip in service.ingress_ips}
        has_only_a_hostname = not held and any(service.status.load_balancer.ingress for service in services)
        unheld = [pin for pin in pins if pin.span.first not in held]
        if unheld and services and not has_only_a_hostname:
            what = (
                f"Git pins {in_full(pin.span for pin in unheld)}, and {services[0].title} {addresses_clause(services)}"
            )
            why = self._sides.why_not_held(services[0])
            next_sync = f"Syncing it changes nothing, since the cluster has the same pin. {why}"
            yield self._difference(unheld[0].field, what, next_sync, unheld_advice(services[0]), unheld[0])

    def _of_service(self, wanted: Service, live: Service) -> Iterator[Difference]:
        types = wanted.spec.type, live.spec.type
        if types[0] != types[1] and "LoadBalancer" in types:
            held = f", and {addresses_clause([live])}" if live.ingress_ips else ""
            what = f"its type is {plain(types[0])} in Git. In the cluster it is {plain(types[1])}{held}"
            yield self._edit("spec.type", what)
        if wanted.cluster_ips != live.cluster_ips[: len(wanted.cluster_ips)] and live.cluster_ips:
            what = f"Git pins {in_full(wanted.cluster_ips)}, and the cluster has {in_full(live.cluster_ips)}"
            link = self._manifest.unit.link
            action = "deletes and recreates it" if link and link.forces else "fails, since a ClusterIP cannot change"
            advice = "Change Git to match the cluster, or give the Service Git's address with `ipwarden move`."
            yield self._difference("spec.clusterIP", what, self._sync(action), advice)
        if not self._manifest.unknown_pins:
            yield from self._of_external_ips(wanted, live)
            yield from self._of_annotations(wanted, live)

    def _of_external_ips(self, wanted: Service, live: Service) -> Iterator[Difference]:
        in_git, in_cluster = (
            sorted(pin.span for pin in self._sides.plan.claims_of(side, ("pin",)) if pin.product == EXTERNAL_IPS)
            for side in (wanted, live)
        )
        if in_git != in_cluster:
            what = f"Git has {in_full(in_git) or 'no external IP'}, and the cluster has {in_full(in_cluster) or 'none'}"
            yield self._edit("spec.externalIPs", what, note="" if in_git else f" {_MAY_STAY}")

    def _of_annotations(self, wanted: Service, live: Service) -> Iterator[Difference]:
        """Compare the allocators' other annotations that Git sets, such as the pool's name and the sharing key."""
        pin_keys = {key for allocator in self._sides.judgement.check.policy.allocators for key in allocator.pin_keys}
        for key, text in wanted.balancer_annotations.items():
            stored = live.balancer_annotations.get(key)
            if key not in pin_keys and stored != text and wanted.spec.type == live.spec.type == "LoadBalancer":
                in_cluster = "not set" if stored is None else quoted(stored)
                what = f"it is {quoted(text)} in Git, and {in_cluster} in the cluster"
                yield self._edit(child("metadata.annotations", key), what)


def unheld_advice(service: Service) -> str:
    command = shell("ipwarden", "explain", f"Service/{service.key}")
    return f"Fix that in the cluster, or pin another address in Git. `{command}` says more."


def manifest_differences(sides: GitAndCluster) -> Iterator[Difference]:
    for (kind, key), manifest in sides.manifests.items():
        if manifest.obj:
            yield from _Pair(sides, manifest, manifest.obj, sides.live.store(kind).get(key)).differences()
