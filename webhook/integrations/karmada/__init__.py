"""Karmada: Works that carry a member cluster's EndpointSlices, and the slices that are imported from them."""

from webhook.engine.controller import Permission
from webhook.engine.feature import Feature, rules_in
from webhook.integrations.karmada import slices, works
from webhook.model.karmada import Work

FEATURE = Feature(
    rules={"Karmada Works": rules_in(works)},
    controllers=[slices.DERIVATION.controller(Permission(Work, ("patch",)))],
    derivations=[slices.DERIVATION],
)
