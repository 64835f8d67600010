"""Antrea: ExternalNodes, and the ExternalEntities that are derived from them."""

from webhook.engine.feature import Feature, rules_in
from webhook.integrations.antrea import entities, externalentities, externalnodes

FEATURE = Feature(
    rules={"Antrea ExternalNodes": rules_in(externalnodes), "Antrea ExternalEntities": rules_in(externalentities)},
    controllers=[entities.DERIVATION.controller()],
    derivations=[entities.DERIVATION],
    claimants=[externalnodes.addresses],
)
