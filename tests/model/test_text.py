import shlex

import pytest

from webhook.model.text import counted, listing, quoted, shell


@pytest.mark.parametrize(
    ("items", "text"), [("", ""), ("a", "a"), ("ab", "a and b"), ("abc", "a, b and c"), ("abcde", "a, b, c and 2 more")]
)
def test_listing(items, text):
    assert listing(items) == text


def test_counted():
    assert [counted(1, "address"), counted(1200, "address"), counted(0, "range")] == [
        "1 address",
        "1,200 addresses",
        "0 ranges",
    ]


def test_what_users_write_stays_text():
    assert quoted('a"\n\x1b[31m\u202e以') == '"a\\"\\n\\x1b[31m\\u202e以"'
    assert len(quoted("x" * 10**6)) < 400
    assert shlex.split(shell("echo", "$(id); 'x'")) == ["echo", "$(id); 'x'"]
