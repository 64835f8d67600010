import random

import pytest

from webhook.model import net
from webhook.model.net import Span, cidr, parse_ip


@pytest.mark.parametrize("text", ["10.0.0.0/8", "0.0.0.0/0", "10.0.0.1/32", "::/0", "fd00:1::/64", "::102:300/120"])
def test_canonical_cidrs_round_trip(text):
    assert str(net.parse_cidr(text)) == text


@pytest.mark.parametrize(
    ("text", "spelling"),
    [
        ("10.0.0.1/24", "10.0.0.0/24"),
        ("010.0.0.0/24", "10.0.0.0/24"),
        ("10.0.00.0/024", "10.0.0.0/24"),
        ("FD00::/64", "fd00::/64"),
        ("fd00:0:0:0:0:0:0:0/64", "fd00::/64"),
        ("::ffff:10.0.0.0/120", "10.0.0.0/24"),
        ("::ffff:a00:0/120", "10.0.0.0/24"),
        ("fe80::%eth0/64", "fe80::/64"),
        ("10.0.0.0/255.255.0.0", "10.0.0.0/16"),
        (" 10.0.0.0/24", "10.0.0.0/24"),
        ("10.0.0.0/24\n", "10.0.0.0/24"),
        ("10.0.0.0", None),
        ("10.0.0.0/40", None),
        ("10.0.0/24", None),
        ("10.0.0.0/\u0662\u0664", None),
        ("\0/8", None),
        ("", None),
    ],
)
def test_other_spellings_are_refused_and_corrected(text, spelling):
    assert net.parse_cidr(text) is None
    assert net.respell_cidr(text) == spelling


@pytest.mark.parametrize(
    ("prefix", "size"),
    [
        ("10.0.0.0/24", 254),
        ("10.0.0.0/30", 2),
        ("10.0.0.0/31", 0),
        ("10.0.0.0/32", 0),
        ("fd00::/127", 1),
        ("fd00::/128", 0),
    ],
)
def test_a_prefix_holds_neither_its_network_nor_an_ipv4_broadcast_address(prefix, size):
    assert cidr(prefix).allocatable.size == size


@pytest.mark.parametrize(
    ("lowest", "highest", "prefix"),
    [
        ("10.0.0.9", "10.0.0.9", "10.0.0.8/30"),
        ("10.0.0.255", "10.0.0.255", "10.0.0.0/23"),
        ("10.0.1.0", "10.0.1.0", "10.0.0.0/23"),
        ("10.0.0.1", "10.0.0.254", "10.0.0.0/24"),
        ("fd00::ff", "fd00::ff", "fd00::fe/127"),
        ("fd00::100", "fd00::100", "fd00::/119"),
    ],
)
def test_smallest_holding(lowest, highest, prefix):
    assert str(net.smallest_holding(parse_ip(lowest), parse_ip(highest))) == prefix


def test_subtraction_agrees_with_sets():
    rng = random.Random(1)

    def members(spans):
        return [n for first, last in spans for n in range(first, last + 1)]

    for _ in range(2000):
        span, *others = (
            Span(first := rng.randrange(30), first + rng.randrange(-2, 15)) for _ in range(rng.randint(1, 5))
        )
        assert members(net.subtract(span, others)) == sorted(set(members([span])) - set(members(others)))
