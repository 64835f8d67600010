"""Every rule, in the order in which findings are reported."""

from types import ModuleType

from webhook.policy import (
    addresses,
    ciliumendpoints,
    damage,
    drift,
    externalentities,
    externalnodes,
    gates,
    gitops,
    manifests,
    mesh,
    ranges,
    service_fields,
    services,
    works,
)
from webhook.policy.rule import Rule

SUBJECTS = {
    "Deleting ranges": gates,
    "The address plan": ranges,
    "Addresses": addresses,
    "Services": services,
    "A Service's address fields": service_fields,
    "Damage already done": damage,
    "Antrea ExternalNodes": externalnodes,
    "Antrea ExternalEntities": externalentities,
    "Karmada Works": works,
    "Cilium endpoints": ciliumendpoints,
    "Drift of derived objects": drift,
    "The mesh": mesh,
    "Manifests": manifests,
    "GitOps": gitops,
}


def rules_of(module: ModuleType) -> list[Rule]:
    return [value for value in vars(module).values() if isinstance(value, Rule)]


RULES = {rule.id: rule for module in SUBJECTS.values() for rule in rules_of(module)}
