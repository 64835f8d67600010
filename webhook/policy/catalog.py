"""Every rule, in the order in which findings are reported."""

from webhook.policy import addresses, externalnodes, gates
from webhook.policy.rule import Rule

SUBJECTS = (gates, addresses, externalnodes)

RULES: dict[str, Rule] = {
    rule.id: rule for module in SUBJECTS for rule in vars(module).values() if isinstance(rule, Rule)
}
