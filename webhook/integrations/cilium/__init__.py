"""Cilium: its endpoints, and the slices that are derived from them."""

from webhook.engine.feature import Feature, rules_in
from webhook.integrations.cilium import endpoints, slices

FEATURE = Feature(
    rules={"Cilium endpoints": rules_in(endpoints)}, controllers=[slices.CONTROLLER], derivations=[slices.DERIVATION]
)
