import pytest

from tests.harness.engine import NOW, ago, state_of, typed
from tests.harness.objects import FINALIZER, ip_address_of, service_cidr
from webhook.model.networking import IPAddress, ServiceCIDR
from webhook.servicecidr.release import ALLOCATION_STOPPED, Stage, confirmed_status, status_of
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
    "empty": (terminating("a", P), [], "RELEASABLE"),
    "in its grace period": (terminating("a", P, since=9), [], "GRACE_PERIOD"),
    "in use": (terminating("a", P), [IN_P], "IN_USE"),
    "covered": (terminating("a", P), [IN_P, service_cidr("b", "10.0.0.0/16")], "RELEASABLE"),
    "a terminating parent is no cover": (
        terminating("a", P),
        [IN_P, terminating("b", "10.0.0.0/16")],
        "IN_USE",
    ),
    "a twin leaves its addresses to the keeper": (
        terminating("b", P),
        [IN_P, terminating("a", P, stopped=MARKED)],
        "RELEASABLE",
    ),
    "but not before the keeper is marked": (terminating("b", P), [IN_P, terminating("a", P)], "KEEPER_UNMARKED"),
    "and only for the shared prefix": (
        terminating("b", P, Q),
        [IN_Q, terminating("a", P, stopped=MARKED)],
        "IN_USE",
    ),
    "a twin without our finalizer keeps nothing": (
        terminating("b", P),
        [IN_P, terminating("a", P, finalizers=["x/y"])],
        "IN_USE",
    ),
    "the keeper waits for its twin": (terminating("a", P, stopped=MARKED), [terminating("b", P)], "TWINS_REMAIN"),
    "then for a status write": (terminating("a", P, stopped=MARKED), [], "STILL_ALLOCATING"),
    "then for two whole seconds": (terminating("a", P, stopped=("True", "TwinsGone", 2)), [], "SETTLING"),
    "and then goes": (terminating("a", P, stopped=("True", "TwinsGone", 3)), [], "RELEASABLE"),
    "a range that had no twin does not wait": (terminating("a", P, stopped=("True", "NoTwins", 0)), [], "RELEASABLE"),
    "covered twins need no keeper": (
        terminating("a", P, stopped=MARKED),
        [terminating("b", P), service_cidr("c", P)],
        "RELEASABLE",
    ),
}


@pytest.mark.parametrize(("range_", "others", "stage"), CASES.values(), ids=CASES)
def test_stages(range_, others, stage):
    found = status_of(state_of(range_, *others), typed(range_), Clock(NOW), grace=10)
    assert found.stage is Stage[stage]


@pytest.mark.parametrize(
    ("case", "reads"),
    [
        ("empty", [Read(ServiceCIDR), Read(IPAddress)]),
        ("in use", [Read(ServiceCIDR), Read(IPAddress, "10.0.0.9")]),
        ("covered", [Read(ServiceCIDR)]),
        ("in its grace period", []),
    ],
)
def test_addresses_are_listed_only_to_approve_a_range_that_is_not_wholly_covered(case, reads):
    range_, others, _ = CASES[case]
    assert list(confirmed_status(state_of(range_, *others), typed(range_), Clock(NOW), 10)) == reads
