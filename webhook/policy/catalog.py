"""Every rule, in the order in which findings are reported."""

from types import ModuleType

from webhook.policy import addresses, externalnodes, gates, gitops, manifests, services
from webhook.policy.rule import Rule

SUBJECTS = {
    "Deleting ranges": gates,
    "Addresses": addresses,
    "Services": services,
    "Antrea ExternalNodes": externalnodes,
    "Manifests": manifests,
    "GitOps": gitops,
}


def rules_of(module: ModuleType) -> list[Rule]:
    return [value for value in vars(module).values() if isinstance(value, Rule)]


RULES = {rule.id: rule for module in SUBJECTS.values() for rule in rules_of(module)}
