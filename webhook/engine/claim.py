"""Defines claims, which record who occupies which addresses.

Overlap rules, suggestions, remedies and `explain` read claims, so they need to know no product.
"""

from typing import Any, Literal, NamedTuple

from webhook.model.meta import Object
from webhook.model.net import Span
from webhook.model.text import plain

Use = Literal[
    "services",
    "pods",
    "load-balancers",
    "egress",
    "multus",
    "nodes",
    "machines",
    "infrastructure",  # what nodes must reach: their gateway, and the API's endpoint. Clusters may share these
    "reserved",
    "mesh",
]
Role = Literal[
    "pool",  # addresses that may be handed out
    "network",  # a pod or Service range that a cluster is set up with
    "copy",  # must agree with another claim, and occupies nothing
    "pin",  # an address that is asked for
    "assigned",  # addresses that are in use now
    "reserved",
]
# The source of a claim, from the strongest evidence to the weakest.
Evidence = Literal[
    "live",
    "rendered",  # in a manifest, as the cluster will receive it
    "written",  # in a chart's values or an installer's file, from which another tool creates objects
    "default",  # a product's default, where every file that could override it was read and none does
    "unattached",  # in a file that nothing is seen to apply, such as one environment's values
]
# A topic says what a copy is a copy of, or sets a claim apart from others with the same use and role.
Topic = Literal[
    "",
    "api",  # the API's virtual address, which is claimed with the use "nodes"
    "router",  # the gateway of one of the nodes' routes
    "endpoint",  # where the API is reached. It may be a virtual address, a node, or a load balancer
    "append-only",  # a pod pool whose entries cannot be edited once Nodes have blocks of them
    "created-once",  # a pod pool that is made from a chart's values, and does not follow them afterwards
    "isolated",  # a Multus address on a network that does not reach the nodes' LAN
    "ambiguous",  # an external IP that is written in a form which newer API servers refuse
    "plugin-internal",  # a subnet that a network plugin keeps for itself. Its product says which
    "unreadable-pin",
    "neighbour",  # a claim of another cluster, on a network that the two share
    "assumed",  # a default range, which a file that was not read could override
    "other-server",  # the range that another server of the cluster is given
    "kubelet-dns",
    "dns-service",
    "bundled-dns",  # the DNS Service that an installer makes
    "other-dns",  # a DNS Service that is the cluster's only if there is no other
    "cached-dns",  # the address on which a node's cache answers in the DNS Service's place
    "local-dns",  # that cache's own address
    "plugin-network",  # a network plugin's range, which must contain the Nodes' pod CIDRs
    "native-routing",  # a native routing CIDR, which must contain the addresses that pods get
    "proxy",  # kube-proxy's clusterCIDR, which should contain the addresses that pods get
]
# The facts other than addresses that rules need from an installer's file or a chart's values.
FactName = Literal[
    "installer",
    "cluster",  # the cluster's name
    "is-whole",  # all of the cluster's configuration was read
    "only-patches",  # only patches to the configuration were read
    "nodes",  # the number of nodes
    "node-port-range",  # the range as it is written; there is one fact for each server's file that states it
    "kube-proxy",  # kube-proxy's mode, or "off"
    "confines-pools",  # a network plugin's first pools must lie in the pod range
    "fixed-families",  # a second IP family cannot be added later
    "operator-managed",  # an operator refuses networks that overlap, most edits of them, and a second ServiceCIDR
    "plugin",  # the network plugin that is known to give pods their addresses, or to leave that to Kubernetes
    "own-ipam",  # the network plugin ignores the Nodes' pod CIDRs
    "replaces-kube-proxy",
    "dns-unpinned",
    "allocator",  # the allocator that a release installs in its namespace
    "default-allocator",  # the same, if it is set up to serve the Services that have no load-balancer class
    "allocator-settings",  # the entries that a release writes in its allocator's ConfigMap; see `allocator_settings`
    "cilium-version",  # the minor version that a release installs, such as "19"; empty if it is not known
    "announcer-switches",  # the values of a release that turn announcements on or off, as a JSON object
    "mesh-id",
    "mesh-name",
    "mesh-peers",  # the names of the other clusters in the mesh, separated by commas
]
# The product of Node.spec.podCIDRs and of kubeadm's pod subnet. A network plugin with pools of its own ignores both.
NODE_IPAM = "kubernetes"
EXTERNAL_IPS = "externalIPs"  # stands in for the product of an external IP, which no pool hands out


class Place(NamedTuple):
    """A line in a file."""

    file: str
    line: int


class Origin(NamedTuple):
    """The object and field that make a claim. Messages are built from this."""

    field: str = ""
    owner: Object | None = None  # an object or a Declaration; None for the config
    # Set only for a Declaration; the line of an object's field is looked up when it is reported.
    place: Place | None = None


class Claim(NamedTuple):
    """A span of addresses that something has, asks for, or may hand out."""

    span: Span
    use: Use
    role: Role
    noun: str  # for messages only, such as "the pod CIDR"
    origin: Origin = Origin()
    evidence: Evidence = "live"
    product: str = ""  # the product that hands it out; empty if that is not known
    enabled: bool = True  # for a pool, whether it may hand out addresses; for a block, whether one is in use
    block: int = 0  # for a pod pool, the number of addresses in each Node's block
    declared: bool = False  # the pool is only requested here, and something else creates it
    manual: bool = False  # the pool serves only pins, so it may be full by design
    topic: Topic = ""
    # Set if a load-balancer pool serves only some Services; pools that serve the same ones have equal scopes.
    scope: str = ""
    port: int = 0  # an endpoint's port, if one is written

    @property
    def owner(self) -> Object | None:
        return self.origin.owner

    @property
    def field(self) -> str:
        return self.origin.field

    @property
    def is_certain(self) -> bool:
        """Whether the evidence for this claim is strong enough for a denial."""
        return self.evidence != "unattached"

    @property
    def is_taken(self) -> bool:
        return self.role in ("pin", "assigned")

    def __str__(self) -> str:
        return f"{self.noun} {self.span} of {self.owner.title}" if self.owner else f"{self.noun} ({self.span})"


def pool(span: Span, use: Use, field: str, **facts: Any) -> Claim:
    noun = f"the {'pod' if use == 'pods' else 'load-balancer'} pool"
    return Claim(span, use, "pool", noun, Origin(field), **facts)


def assigned(span: Span | int, use: Use, field: str, noun: str = "the address", **facts: Any) -> Claim:
    return Claim(span if isinstance(span, Span) else Span(span, span), use, "assigned", noun, Origin(field), **facts)


def pin(ip: int, use: Use, field: str, noun: str = "the pinned address", **facts: Any) -> Claim:
    return Claim(Span(ip, ip), use, "pin", noun, Origin(field), **facts)


class Fact(NamedTuple):
    """Something other than an address that an installer's file or a chart's values say about a cluster."""

    name: FactName
    value: str = "true"
    origin: Origin = Origin()  # where it is stated, if a finding may point there


class Problem(NamedTuple):
    """A setting that its product would refuse, or whose value cannot be known."""

    origin: Origin
    message: str
    unknown: str = ""  # the text of a value that cannot be known; if the text changes, the value may have changed


class Declaration(Object, frozen=True):
    """The claims of something that is not a cluster object, such as a Service in a chart's values or an installer's
    file.

    It is stored, changed and judged like an object. Its name identifies it across both revisions, and its annotations
    are those that a load balancer's allocator will see.
    """

    written_in: tuple[str, str, str | None, str] = ("", "", None, "")  # apiVersion, kind, namespace and name
    claims: tuple[Claim, ...] = ()
    path: str = ""  # the field path within the object or file that it is written in
    waived_as: str = ""  # the name that an earlier release gave it, which a stored waiver may still use
    ports: frozenset[tuple[str, object]] = frozenset()  # a Service's ports, as far as they are written
    # If there are alternative values files, this is the one that declares it; variants are never used together.
    variant: str = ""
    facts: dict[FactName, str] = {}
    problems: tuple[Problem, ...] = ()

    @property
    def title(self) -> str:
        _, kind, namespace, name = self.written_in
        owner = name if kind == "Source" else f"{kind} {namespace + '/' if namespace else ''}{name}"
        return plain(f"{owner} ({self.path})" if self.path else owner)

    @property
    def is_empty(self) -> bool:
        return not (self.claims or self.facts or self.problems)

    def checked_fields(self) -> object:
        return [claim._replace(origin=Origin()) for claim in self.claims], self.metadata.annotations, self.ports

    def as_manifest(self) -> "Declaration":
        return self


def are_exclusive(owner: Object, other: Object) -> bool:
    """Return whether two Declarations may never be in effect together, so that a clash between them is not certain.

    That is so if one chart makes both, or if they are for different environments.
    """
    if not (isinstance(owner, Declaration) and isinstance(other, Declaration)):
        return False
    variants = owner.variant, other.variant
    return owner.written_in == other.written_in or (all(variants) and variants[0] != variants[1])
