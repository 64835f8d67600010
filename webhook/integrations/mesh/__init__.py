"""A service mesh (Dubbo's, derived from Istio's): its view of Services, its annotations and its networks."""

from webhook.engine.feature import Feature, rules_in
from webhook.integrations.mesh import rules

FEATURE = Feature(rules={"The mesh": rules_in(rules)}, configured_claims=rules.networks)
