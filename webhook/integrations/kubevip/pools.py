"""The pools of kube-vip's cloud provider, which are keys of one ConfigMap, and its rules as an allocator.

A Service is served by the first of `cidr-NAMESPACE`, `cidr-global`, `range-NAMESPACE` and `range-global` that exists,
and by no other, even if that one is full or cannot be parsed. A pin is never checked against a pool.
"""

from collections.abc import Iterator, Mapping
from functools import lru_cache

from webhook.engine.allocator import (
    OWN_SHARING_KEY,
    Allocator,
    Balancer,
    RequestedPins,
    parse_pins,
    repeated_port,
    split_pins,
)
from webhook.engine.allocator_settings import declared_settings, settings_fact
from webhook.engine.claim import Claim, Declaration, Origin, Problem, pool
from webhook.engine.declarer import chart
from webhook.engine.settings import Settings, Statement
from webhook.model import net
from webhook.model.meta import Object
from webhook.model.providers import LOAD_BALANCER_ANNOTATIONS
from webhook.model.providers.kubevip import PROVIDER, KubeVipConfig
from webhook.model.shape import FieldError, child
from webhook.model.templates import UNKNOWN
from webhook.model.text import quoted

PIN = "kube-vip.io/loadbalancerIPs"
_CLASS = "kube-vip.io/kube-vip-class"
_GLOBAL = "global"
_DHCP_POOL, _DHCP_PIN = "0.0.0.0/32", "0.0.0.0"
_TRUE = ("1", "t", "T", "true", "True", "TRUE")  # as Go reads a boolean

Config = Mapping[str, str]


def _key_for(config: Config, namespace: str) -> str:
    """Return the one key that serves a namespace, or an empty string if there is none."""
    keys = (f"{form}-{scope}" for form in ("cidr", "range") for scope in (namespace, _GLOBAL))
    return next((key for key in keys if key in config), "")


def _is_reached(config: Config, key: str) -> bool:
    """Whether a key defines a pool that is in use, because no key of higher precedence serves the same namespace."""
    return _key_for(config, key.partition("-")[2]) == key


def _is_entry(entry: str, as_cidr: bool) -> bool:
    if as_cidr:
        host, _, length = entry.partition("/")
        return net.parse_ip(host) is not None and length.isdecimal() and net.read_cidr(entry) is not None
    ends = entry.split("-")
    return len(ends) == 2 and all(net.parse_ip(end) is not None for end in ends) and any(net.read_spans(entry))


def _complaint(text: str) -> str:
    """Say why a key's value cannot be parsed. One slash makes it a list of CIDRs, whatever the key is called."""
    if not text or UNKNOWN.search(text):
        return ""
    if text != "".join(text.split()):
        return "it has a space or a line break, which kube-vip does not trim; remove that"
    for entry in text.split(","):
        if not _is_entry(entry, as_cidr="/" in text):
            advice = "list only CIDRs, or only ranges as FIRST-LAST with the lower first"
            return f"{quoted(entry)} is not a valid entry here; {advice}"
    return ""


def errors(config: Config, path: str) -> Iterator[FieldError]:
    for key, text in config.items():
        if _is_reached(config, key) and (complaint := _complaint(text)):
            harm = "kube-vip cannot parse this key, so it gives no new Service an address"
            yield FieldError(child(path, key), f"{harm}: {complaint}")


def _claims(config: Config, path: str) -> Iterator[Claim]:
    for key, text in config.items():
        form, _, scope = key.partition("-")
        if form not in ("cidr", "range") or text == _DHCP_POOL:
            continue
        enabled, namespace = _is_reached(config, key) and not _complaint(text), "" if scope == _GLOBAL else scope
        for span in net.read_spans(text):
            yield pool(span, "load-balancers", child(path, key), product="kube-vip", scope=namespace, enabled=enabled)


def claims(config_map: KubeVipConfig) -> Iterator[Claim]:
    return _claims(config_map.data, "data")


@chart("kube-vip-cloud-provider", "cm.data", stored_as=KubeVipConfig)
def provider_values(values: Settings) -> Iterator[Statement]:
    data = values.at("cm.data")
    if not isinstance(data.data, dict) or values.get("configMapName"):
        return
    config = {key: data.text(child("", key)) for key in map(str, data.data) if key.startswith(KubeVipConfig.READ)}
    if config:
        yield from _claims(config, data.path)
        yield from (Problem(Origin(error.field), error.message) for error in errors(config, data.path))
        yield settings_fact("kube-vip", config)


def _config_of(owner: Object | None) -> Config:
    if isinstance(owner, Declaration):
        return declared_settings(owner, "kube-vip")
    return owner.data if isinstance(owner, KubeVipConfig) else {}


def _serves(claim: Claim, balancer: Balancer, *_: object) -> bool:
    key = _key_for(_config_of(claim.owner), balancer.obj.namespace)
    return key.partition("-")[2] == (claim.scope or _GLOBAL)


@lru_cache(maxsize=16)
def _cidr_ends(text: str) -> frozenset[int]:
    """Adjacent CIDRs are merged first. A /31 and a /32 keep all their addresses."""
    spans = net.merged(net.read_spans(text)) if "/" in text else []
    prefixes = (prefix for span in spans for prefix in net.prefixes_of(span))
    return frozenset(ip for prefix in prefixes if prefix.span.size > 2 for ip in prefix.span)


def _skips(claim: Claim, ip: int) -> bool:
    if net.family_of(ip) != "IPv4":
        return False
    config = _config_of(claim.owner)
    if config.get("skip-end-ips-in-cidr") == "true" and ip in _cidr_ends(config.get(_key_for(config, claim.scope), "")):
        return True
    return ip % 256 in (0, 255)


def _is_anothers(annotation: str) -> bool:
    """Whether an annotation is meant for another allocator."""
    return annotation.startswith(LOAD_BALANCER_ANNOTATIONS) and not annotation.startswith(PROVIDER.annotations)


def _configured(owner: Object, balancer: Balancer) -> Balancer | None:
    """Apply `allow-share`, and leave out a Service that gets its address by DHCP."""
    config, namespace = _config_of(owner), balancer.obj.namespace
    written = split_pins(balancer.pin_annotation(PIN)) or balancer.generic_pin_texts
    if written and all(pin.text == _DHCP_PIN for pin in written):
        return None
    asks_another = balancer.class_name not in ("", _CLASS) or any(map(_is_anothers, balancer.annotations))
    if not (written or balancer.assigned or asks_another) and config.get(_key_for(config, namespace)) == _DHCP_POOL:
        return None
    if config.get(f"allow-share-{namespace}", config.get(f"allow-share-{_GLOBAL}")) in _TRUE:
        return balancer._replace(annotations={**balancer.annotations, OWN_SHARING_KEY: _key_for(config, namespace)})
    return balancer


def _asked(balancer: Balancer) -> RequestedPins:
    return parse_pins(split_pins(balancer.pin_annotation(PIN)) or balancer.generic_pin_texts)


def _conflict(one: Balancer, other: Balancer) -> str:
    """kube-vip gives an address to every Service that pins it, but kube-proxy sends a port to only one."""
    clash = repeated_port(one, other)
    return f"{clash}, whose traffic reaches only one of them" if clash else ""


ALLOCATOR = Allocator(
    "kube-vip",
    annotations=PROVIDER.annotations,
    pin_keys=(PIN,),
    serves_class=lambda name: name == _CLASS,
    requested_pins=_asked,
    conflict=_conflict,
    sharing_key=lambda balancer: balancer.annotation(OWN_SHARING_KEY),
    configured=_configured,
    serves=_serves,
    skips=_skips,
    rank=lambda claim: (not claim.scope,),
    checks_pins=False,
    shares_without_a_key=True,
)
