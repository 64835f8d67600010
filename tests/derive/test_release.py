import pytest

from tests.harness.engine import NOW, ago, state_of, typed
from tests.harness.objects import FINALIZER, ip_address_of, service_cidr
from webhook.derive.release import ALLOCATION_STOPPED, confirmed_hold, hold
from webhook.model.networking import IPAddress, ServiceCIDR
from webhook.state.clock import Clock
from webhook.state.state import Read

P, Q = "10.0.0.0/24", "fd00::/112"
IN_P, IN_Q = ip_address_of("10.0.0.9", "a/b"), ip_address_of("fd00::9", "a/b")
MARKED = ("False", "Twins", 20)


def terminating(name, *cidrs, since=60, stopped=None, finalizers=(FINALIZER,)):
    manifest = service_cidr(name, *cidrs, deletionTimestamp=ago(since), finalizers=finalizers)
    if stopped:
        status, reason, age = stopped
        condition = {"type": ALLOCATION_STOPPED, "status": status, "reason": reason, "lastTransitionTime": ago(age)}
        manifest["status"] = {"conditions": [condition]}
    return manifest


CASES = {
    "empty": (terminating("a", P), [], None),
    "in its grace period": (terminating("a", P, since=9), [], "GracePeriod"),
    "in use": (terminating("a", P), [IN_P], "AddressesRemain"),
    "covered": (terminating("a", P), [IN_P, service_cidr("b", "10.0.0.0/16")], None),
    "a terminating parent is no cover": (
        terminating("a", P),
        [IN_P, terminating("b", "10.0.0.0/16")],
        "AddressesRemain",
    ),
    "a twin leaves its addresses to the keeper": (
        terminating("b", P),
        [IN_P, terminating("a", P, stopped=MARKED)],
        None,
    ),
    "but not before the keeper is marked": (terminating("b", P), [IN_P, terminating("a", P)], "Settling"),
    "and only for the shared prefix": (
        terminating("b", P, Q),
        [IN_Q, terminating("a", P, stopped=MARKED)],
        "AddressesRemain",
    ),
    "a twin without our finalizer keeps nothing": (
        terminating("b", P),
        [IN_P, terminating("a", P, finalizers=["x/y"])],
        "AddressesRemain",
    ),
    "the keeper waits for its twin": (terminating("a", P, stopped=MARKED), [terminating("b", P)], "TwinsRemain"),
    "then for a status write": (terminating("a", P, stopped=MARKED), [], "Settling"),
    "then for two whole seconds": (terminating("a", P, stopped=("True", "TwinsGone", 2)), [], "Settling"),
    "and then goes": (terminating("a", P, stopped=("True", "TwinsGone", 3)), [], None),
    "a range that had no twin does not wait": (terminating("a", P, stopped=("True", "NoTwins", 0)), [], None),
    "covered twins need no keeper": (
        terminating("a", P, stopped=MARKED),
        [terminating("b", P), service_cidr("c", P)],
        None,
    ),
}


@pytest.mark.parametrize(("range_", "others", "reason"), CASES.values(), ids=CASES)
def test_hold(range_, others, reason):
    found = hold(state_of(range_, *others), typed(range_), Clock(NOW), grace=10)
    assert (found and found.reason) == reason


@pytest.mark.parametrize(
    ("case", "reads"),
    [
        ("empty", [Read(IPAddress)]),
        ("in use", [Read(IPAddress, "10.0.0.9")]),
        ("covered", []),
        ("in its grace period", []),
    ],
)
def test_addresses_are_listed_only_to_approve_a_range_that_is_not_wholly_covered(case, reads):
    range_, others, _ = CASES[case]
    assert list(confirmed_hold(state_of(range_, *others), typed(range_), Clock(NOW), 10)) == [Read(ServiceCIDR), *reads]
