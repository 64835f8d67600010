"""Carries the entries that a release writes in its allocator's ConfigMap from the chart's reader to the allocator."""

import json
from collections.abc import Mapping
from functools import lru_cache

from webhook.engine.claim import Declaration, Fact

_decoded = lru_cache(maxsize=16)(json.loads)  # an allocator may ask again for each address of a pool


def settings_fact(product: str, settings: Mapping[str, str]) -> Fact:
    """Return the fact that a release gives these settings to an allocator."""
    return Fact("allocator-settings", json.dumps({product: settings}))


def declared_settings(release: Declaration, product: str) -> Mapping[str, str]:
    """Return the settings that a release gives to an allocator. They are empty if it installs something else."""
    by_product: dict[str, dict[str, str]] = _decoded(release.facts.get("allocator-settings", "{}"))
    return by_product.get(product, {})
