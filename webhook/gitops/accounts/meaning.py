"""Guesses what an address is for, from the words of its keys and the name of its file."""

import re
from functools import lru_cache
from typing import Literal

from webhook.repository.addresses import WrittenAddress

Meaning = Literal[
    "pool",  # addresses that something hands out
    "pin",  # an address that something asks for
    "range",  # a cluster's pod or Service range, or an address that follows from it
    "refers",  # it only names something that is defined elsewhere, or it is no address
    "host",  # its key usually names a machine that is defined elsewhere, but a chart may use it for its own address
    "unclear",
]
CLAIMS: tuple[Meaning, ...] = ("pool", "pin", "range")


def _any_of(pattern: str) -> re.Pattern[str]:
    """Compile a pattern of whole words, in which `_` stands for an optional gap between two words of a key."""
    return re.compile(rf"\b(?:{pattern.replace('_', r'[ ]?')})(?:e?s)?\b", re.VERBOSE)


# All that stands under such a key is a filter or a peer, whatever its own key says.
_FILTERS = _any_of(
    r"""source_range|trust\w*|allow(?:ed|_list)?|white_list|black_list|deny(?:_list)?|block_list|ip_block|except|no_proxy
    |real_ip\w*|forwarded\w*|authorized|acl|firewall|security_group|(?:non_)?masq\w*|(?:to|from)_cidr(?:_set)?
    |host_alias|name_server|dns_config|resolver|forwarder|nfs|ntp|scrape\w*|static_config|peer|neighbou?r|cert_sa_?n
    |route|routing|cidr_selector|access_control|no_auth|bypass|private_address|local_data|rewrite|record_set|external_name"""
)
_VERSIONS = _any_of(r"version|tag|image|revision|ref|release|chart|digest|oid|user_agent")
_ADDRESS = r"(?:ip|ipv?_?[46]|addr|address)"
_SPAN = r"(?:cidr|subnet|range|net|network|prefix|block)"
_CLAIMING: dict[Meaning, re.Pattern[str]] = {
    "range": _any_of(
        rf"""(?:pod|service|svc|cluster|k_?8_?s|kube|overlay)s?_(?:cluster_)?(?:{_ADDRESS}s?_)?(?:v_?[46]_)?{_SPAN}
        |(?:pod|service)_addresses|cluster_dns|dns_(?:service|cluster)_ip|secondary_(?:ip_)?range|machine_network"""
    ),
    "pool": _any_of(
        rf"""(?:{_ADDRESS}|lb|balancer|v_?[46]|vip|cidr)_pool|pool_(?:{_ADDRESS}|{_SPAN}|start|end|stop)|ipam|whereabouts
        |(?:lb|balancer|metal_lb|vip)_(?:{_ADDRESS}_)?{_SPAN}|range_(?:start|end)|(?:cidr|range)_global"""
    ),
    "pin": _any_of(
        rf"""vip|(?:lb|balancer|metal_lb|pure_lb(?:_io)?|open_elb|virtual|floating|external|cluster|service|svc|ingress)
        _{_ADDRESS}|{_ADDRESS}_(?:lb|load_balancer)|eip|lb_ipam"""
    ),
}
_POOL = _any_of("pool")  # by itself it is a pool of addresses only if its value is a range
_REFERRING = _any_of(
    r"""url|uri|target|upstream|backend|remote|dest(?:ination)?|source|src|san|record|monitor|query|expr|description
    |summary|title|message|comment|example|in_a+|netmask|ping|curl"""
)
_HOSTS = _any_of(r"dns|server|host(?:_?name)?|endpoint|proxy|instance|broker|portal|ssh")
_EXPOSING = re.compile(r"service|svc|load ?balancer|lb|expose")  # directly below such a key, a host is one's own
_A_MACHINES_OWN = re.compile("ansible_(?:ssh_)?host")
_POOL_KINDS = re.compile(r"(?i).*(?:ip|address|subnet)pool|ServiceGroup|Eip")
_REFERRING_KINDS = re.compile(
    r".*NetworkPolicy|Endpoints?(?:Slice)?|PersistentVolume|StorageClass|DNSEndpoint|Certificate|Probe|ScrapeConfig"
    r"|PrometheusRule|GrafanaDashboard|CustomResourceDefinition|(?:Security|Authorization)Policy|Middleware|BGPPeer"
    r"|CiliumCIDRGroup|(?:Global)?NetworkSet"
)
_REFERRING_FILES = re.compile(
    r"(?i).*\.(?:md|mdx|markdown|rst|adoc|org|html?|svg|drawio|excalidraw|puml|mmd|d2|lock|sum|log|ipynb|map|min\.js|zone"
    r"|snap|golden|patch|diff)|(?:readme|changelog|license|notice|notes|todo)(?:\.txt)?|.*-lock\.\w+|test_.*|.*[._]test\.\w+"
    r"|.*\.(?:example|sample|dist)(?:\.\w+)?|\.ipwarden\.ya?ml"
)
_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+|[0-9]+")


@lru_cache(maxsize=4096)
def _words(key: str) -> str:
    """Split a key of any style: `loadBalancerIPs` and `LOAD_BALANCER_IPS` both give "load balancer ips"."""
    return " ".join(_WORD.findall(re.sub("IPv(?=[46])", "Ipv", key))).lower()


def is_documentation_or_sample(file_name: str) -> bool:
    """Whether a file is prose, a picture, a lock file, a test or a sample, which no cluster gets."""
    return bool(_REFERRING_FILES.fullmatch(file_name))


def _claim_in(words: str, written: WrittenAddress) -> Meaning | None:
    claimed = next((meaning for meaning, pattern in _CLAIMING.items() if pattern.search(words)), None)
    is_wide = written.span is not None and written.span.size > 1
    return claimed or ("pool" if is_wide and _POOL.search(words) else None)


def meaning_of(written: WrittenAddress) -> Meaning:
    """Guess what an address is for. The innermost key with a known word decides, but a filter claims no address."""
    keys = [_words(key) for key in (written.words, *written.keys) if key]
    if written.is_comment or written.is_endpoint or _REFERRING_KINDS.fullmatch(written.header.kind):
        return "refers"
    own = keys[: 2 if written.words else 1]
    if any(map(_VERSIONS.search, own)) and not (written.span and written.span.size > 1):
        return "refers"
    if _POOL_KINDS.fullmatch(written.header.kind):
        return "pool"
    if any(map(_FILTERS.search, own)):
        return "refers"
    if claim := next(filter(None, (_claim_in(words, written) for words in own)), None):
        return claim
    if any(map(_FILTERS.search, keys)) or any(map(_REFERRING.search, own)):
        return "refers"
    if any(map(_HOSTS.search, own)) and not _A_MACHINES_OWN.fullmatch(written.key):
        return "unclear" if any(map(_EXPOSING.fullmatch, keys[len(own) : len(own) + 1])) else "host"
    # A key such as `cidrBlocks` or `ip` gets its meaning from the keys above it, such as `pods` or `loadBalancer`.
    for depth in range(len(own), min(len(keys), len(own) + 2)):
        if claim := _claim_in(f"{keys[depth]} {own[-1]}", written):
            return claim
    return "unclear"
