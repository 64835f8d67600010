"""Looks for signs that a cluster's load balancers may share an address without a sharing key that ipwarden knows."""

from collections.abc import Iterator, Sequence

from webhook.engine.allocator import Allocator
from webhook.repository.contents import Contents, texts_of

# Parts of the annotations of clouds, and of allocators that ipwarden has no model of. Each has its own rules.
_UNMODELLED = (
    "service.beta.kubernetes.io/",
    "service.kubernetes.io/",
    "cloud.google.com/l",
    "networking.gke.io/",
    "loadbalancer.openstack.org/",
    "purelb.io/",
    "openelb.kubesphere.io/",
    "loxilb.io/",
)


def _texts(contents: Contents) -> Iterator[str]:
    yield contents.unit.name
    yield from texts_of(contents.objects)
    for values in contents.values:
        yield from (*values.charts, *values.layers)
    if contents.unbuilt:
        yield contents.unbuilt.text


def may_share_without_a_key(read: Sequence[Contents], allocators: Sequence[Allocator]) -> bool:
    signs = (*_UNMODELLED, *(allocator.product for allocator in allocators if allocator.shares_without_a_key))
    return any(sign in text for contents in read for text in _texts(contents) for sign in signs)
