import pytest
from msgspec.structs import replace

from tests.harness.engine import ago, context, judge, rules, state_of, typed
from tests.harness.objects import BREAK_GLASS, DRAIN, FINALIZER, ip_address_of, service, service_cidr
from webhook.model.meta import Change
from webhook.model.networking import IPAddress, ServiceCIDR
from webhook.state.state import Read, State

ADDRESS = ip_address_of("10.12.0.9", "shop/web", creationTimestamp=ago(600))
OTHER = service_cidr("other", "10.96.0.0/16")


def old(finalizers=(FINALIZER,), **meta):
    return service_cidr("old", "10.12.0.0/24", finalizers=finalizers, **meta)


def ending(*finalizers, **meta):
    return old(finalizers, deletionTimestamp=ago(60), **meta)


CASES = {
    "unused": (old(), None, [OTHER], []),
    "in use": (old(), None, [OTHER, ADDRESS], ["orphaned-addresses"]),
    "drained": (old(annotations=DRAIN), None, [OTHER, ADDRESS], []),
    "drain: yes": (old(annotations=dict.fromkeys(DRAIN, "yes")), None, [OTHER, ADDRESS], ["orphaned-addresses"]),
    "the last, drained": (old(annotations=DRAIN), None, [ADDRESS], ["last-range"]),
    "the last but for IPv6": (
        old(annotations=DRAIN),
        None,
        [ADDRESS, service_cidr("v6", "fd00::/112")],
        ["last-range"],
    ),
    "the last, unused": (old(), None, [], []),
    "no finalizer": (old(()), None, [OTHER], ["finalizer-missing"]),
    "glass broken": (old((), annotations=BREAK_GLASS), None, [ADDRESS], ["break-glass"]),
    "no reason": (old((), annotations=dict.fromkeys(BREAK_GLASS, "")), None, [], ["finalizer-missing"]),
    "deleted again": (ending(FINALIZER), None, [ADDRESS], []),
    "a live range loses the finalizer": (old(), old(()), [], ["finalizer-missing"]),
    "released in use": (ending(FINALIZER, "x/y"), ending("x/y"), [ADDRESS], ["early-release"]),
    "another finalizer goes": (ending(FINALIZER, "x/y"), ending(FINALIZER), [ADDRESS], []),
    "the last finalizer goes": (ending("x/y"), ending(), [ADDRESS], ["early-release"]),
    "glass broken in the same write": (ending(FINALIZER), ending(annotations=BREAK_GLASS), [ADDRESS], ["break-glass"]),
    "an address with its Service": (ADDRESS, None, [service("shop/web", "10.12.0.9")], ["address-in-use"]),
    "an address whose Service has another": (ADDRESS, None, [service("shop/web", "10.12.0.10")], []),
    "a leaked address": (ADDRESS, None, [], []),
    "a young address": (ip_address_of("10.12.0.9", "a/b", creationTimestamp=ago(59)), None, [], ["address-in-use"]),
}


@pytest.mark.parametrize(("before", "after", "state", "expected"), CASES.values(), ids=CASES)
def test_gates(before, after, state, expected):
    assert rules(judge(before, after, state)) == expected


def test_the_denial_says_what_would_break_and_what_to_do():
    addresses = [ip_address_of(f"10.12.0.{n}", f"shop/s{n}") for n in range(9, 221)]
    (finding,) = judge(old(), None, [OTHER, *addresses])
    assert finding.message == (
        'deleting ServiceCIDR "old" would leave 212 addresses outside every range:\n'
        "10.12.0.9 (shop/s9), 10.12.0.10 (shop/s10), 10.12.0.11 (shop/s11) and 209 more.\n"
        "Create a ServiceCIDR that contains them (10.12.0.0/24), or move their Services:\n"
        "ipwarden move --from=old\nOnly when every Service has moved, drain the range by this annotation, and "
        "delete it again with --wait=false:\nkubectl annotate servicecidr old ipwarden.internal/drain=true\n"
        "For every step, and for Services that cannot move:\nipwarden explain old"
    )


@pytest.mark.parametrize(
    ("config", "levels"),
    [
        ({}, ["deny"]),
        ({"mode": "warn"}, ["warn"]),
        ({"rules": {"orphaned-addresses": "off"}}, []),
        ({"waivers": [{"rule": "orphaned-addresses", "object": "ServiceCIDR/old", "reason": "x"}]}, []),
        ({"waivers": [{"rule": "orphaned-addresses", "object": "ServiceCIDR/new", "reason": "x"}]}, ["deny"]),
    ],
)
def test_configuration_decides_the_level(config, levels):
    assert [finding.level for finding in judge(old(), None, [OTHER, ADDRESS], **config)] == levels


@pytest.mark.parametrize(
    ("others", "dry_run", "reads"),
    [
        ([OTHER], True, []),
        ([OTHER], False, [Read(ServiceCIDR, "other")]),
        ([ADDRESS, service_cidr("wider", "10.0.0.0/8")], False, [Read(ServiceCIDR), Read(ServiceCIDR, "wider")]),
        ([OTHER, ADDRESS], True, [Read(ServiceCIDR), Read(IPAddress, "10.12.0.9")]),
    ],
)
def test_what_a_deletion_reads_live(others, dry_run, reads):
    known = state_of(old(), *others)
    ctx = replace(context(State({kind: known.store(kind) for kind in known.complete})), dry_run=dry_run)
    assert ctx.policy.evaluate(Change(typed(old()), None), ctx).reads == reads
