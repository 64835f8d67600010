"""Derived objects that are not what their sources want. `audit` reports these from the derivations."""

from webhook.derive.derivation import Derivation, Drift
from webhook.policy import commands
from webhook.policy.rule import WARN, Fault, Rule, reported

derived_missing = reported(
    "derived-missing", WARN, "audit",
    "An ExternalNode has no ExternalEntity, a Work's slice is not imported, or a CiliumEndpoint is in no slice.",
)  # fmt: skip
derived_stale = reported(
    "derived-stale", WARN, "audit", "A derived object, or an entry in one, has outlived its source."
)
derived_duplicated = reported(
    "derived-duplicated", WARN, "audit", "An ExternalNode has a second entity, or a CiliumEndpoint is listed twice."
)  # fmt: skip
derived_differs = reported(
    "derived-differs", WARN, "audit",
    "A derived object does not say what its source does. Neither Antrea nor Karmada repairs an edit.",
)  # fmt: skip

_RULES = {
    "missing": derived_missing,
    "stale": derived_stale,
    "duplicated": derived_duplicated,
    "differs": derived_differs,
}


def fault_of(drift: Drift, derivation: Derivation) -> tuple[Rule, Fault]:
    advice = f"If it lasts, restart {derivation.upstream}, or replace it with the controller {derivation.name}."
    # Only a namespaced object is stale as a whole: a Cilium slice has other endpoints too.
    if drift.what in ("stale", "duplicated") and drift.about.namespace:
        advice = f"Delete it:\n{commands.kubectl('delete', drift.about)}"
    return _RULES[drift.what], Fault(drift.field, f"{drift.message}.\n{advice}")
