"""Services that something else will make: their pins, wherever in a chart's values or another document they stand."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from webhook.engine.allocator import Allocator, pins
from webhook.engine.claim import Claim, pin
from webhook.model.providers import LOAD_BALANCER_ANNOTATIONS
from webhook.model.shape import child

# Keys under which the fields of one Service are spread.
_WRAPPER = re.compile(r"(?i)\w*annotations\w*|metadata|spec")


class Template(NamedTuple):
    """What is written of one Service."""

    path: str
    claims: list[Claim]
    annotations: dict[str, str]


def _fields(value: Any, path: str, service: str) -> Iterator[tuple[str, str, str, Any]]:
    """Each key at any depth: the path of the Service that it would belong to, its own path, itself and its value."""
    if isinstance(value, list):
        value = {str(index): item for index, item in enumerate(value)}
    if isinstance(value, dict) and value.get("enabled") is not False:
        for key, item in value.items():
            field = child(path, key)
            yield service, field, key, item
            yield from _fields(item, field, service if _WRAPPER.fullmatch(key) else f"{service}.{key}".lstrip("."))


def _claims(field: str, key: str, value: Any, products: Mapping[str, str]) -> list[Claim]:
    ips = [each.ip for each in pins(field, *value.split(","))] if isinstance(value, str) else []
    if key in products:
        return [pin(ip, "load-balancers", field, product=products[key]) for ip in ips]
    if key.lower() == "loadbalancerip":
        return [pin(ip, "load-balancers", field) for ip in ips]
    return [pin(ip, "services", field, "the ClusterIP") for ip in ips] if key.lower() == "clusterip" else []


def templates_in(data: Any, allocators: Sequence[Allocator]) -> Iterator[Template]:
    products = {key: allocator.product for allocator in allocators for key in allocator.pin_keys}
    services: dict[str, Template] = {}
    for service, field, key, value in _fields(data, "", ""):
        template = services.setdefault(service, Template(service, [], {}))
        if key.startswith(LOAD_BALANCER_ANNOTATIONS):
            template.annotations[key] = str(value)
        template.claims.extend(_claims(field, key, value, products))
    return (template for template in services.values() if template.claims)
