"""What a subject adds to ipwarden, and the sum of all subjects."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from webhook.engine.claim import Claim, Claimant
from webhook.engine.controller import Controller
from webhook.engine.derivation import Derivation
from webhook.engine.rule import Rule
from webhook.model.config import Config
from webhook.state.state import Source


def rules_in(module: ModuleType) -> list[Rule]:
    return [value for value in vars(module).values() if isinstance(value, Rule)]


@dataclass(frozen=True)
class Feature:
    """All that one subject has. Its package exports one, and `webhook/features.py` lists it."""

    rules: Mapping[str, Sequence[Rule]] = field(default_factory=dict)  # by the heading that they have in the manual
    controllers: Sequence[Controller] = ()
    derivations: Sequence[Derivation] = ()
    claimants: Sequence[Claimant[Any]] = ()
    configured_claims: Callable[[Config], Iterable[Claim]] = lambda _: ()


class Features:
    """Some features together. Their rules run, and are listed, in the order given."""

    def __init__(self, *features: Feature) -> None:
        self._features = features
        self.headings = {heading: rules for feature in features for heading, rules in feature.rules.items()}
        self.rules: dict[str, Rule] = {}
        for rule in (rule for feature in features for rules in feature.rules.values() for rule in rules):
            if rule.id in self.rules:
                raise ValueError(f"there are two rules with the id {rule.id}")
            self.rules[rule.id] = rule
        self.derivations = [derivation for feature in features for derivation in feature.derivations]
        self.claimants = [claimant for feature in features for claimant in feature.claimants]

    def controllers(self, config: Config) -> list[Controller]:
        """Those that the config enables."""
        return [each for feature in self._features for each in feature.controllers if each.name in config.controllers]

    def configured_claims(self, config: Config) -> list[Claim]:
        return [claim for feature in self._features for claim in feature.configured_claims(config)]

    def sources(self, rule: Rule) -> list[Source]:
        """All that a rule searches."""
        return [*rule.reads, *(each.index for each in self.claimants if set(rule.claims).intersection(each.uses))]
