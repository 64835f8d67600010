"""Keeping credentials out of reports, which end up in pull request comments and CI logs.

Whatever reads a Secret's value passes it to `remember`. `masked` then hides those values, and the credentials in any
URL, in text that is about to leave the program.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from webhook.model import net
from webhook.model.shape import children

MASK = "***"
# Shorter values, such as "1" or "tcp", occur in every report by chance, and masking them there would give them away.
_SHORTEST = 4
_WHOLE_WORD_BELOW = 8  # a plain word, or a value this short, is masked only where it is not part of a longer word
_LONGEST_MATCHED = 64  # a message may cut a long value short, so it is recognised by its start
# What punctuation and line breaks look like after they are escaped for JSON, XML, a URL, a shell or a terminal.
_PUNCTUATION = r"(?:&#?\w{1,8};|\\+(?:u[0-9a-f]{4}|x[0-9a-f]{2}|[nrt])|%[0-9a-f]{2}|[^a-z0-9])"
_KEYWORD_FIELD = re.compile(r"type|kind|protocol|mode|\w+Policy")
_WORD = re.compile(r"[A-Za-z0-9]+")
_URL_USER = re.compile(r"://[^/\s]*@")
# The parameters that kustomize defines for a remote base are kept, since they say which version is meant.
_URL_PARAMETER = re.compile(
    r"""((?<=[\w/])\?|&(?:amp;)?)(?!(?:ref|version|timeout|submodules)=)([\w.%-]+=)([^\s&"'<\\]+)"""
)

_MASK_AND_PUNCTUATION = re.compile(rf"{re.escape(MASK)}[.,;:)]+")

_values: set[str] = set()


def remember(value: str) -> None:
    """Have a Secret's value masked from now on, unless it is an address, a CIDR, a range or a list of those."""
    items = [item for item in re.split(r"[\s,]+", value) if item]
    for part in {value.strip(), *items}:
        if len(part) >= _SHORTEST and part.lower() not in ("true", "false", "null") and not _is_addresses(part):
            _values.add(part)


def remember_all(data: object) -> None:
    """Have the values in some parsed YAML masked from now on, except keywords such as a Service's type."""
    for key, item in children(data):
        if not _KEYWORD_FIELD.fullmatch(str(key)):
            remember_all(item)
    if isinstance(data, str | int):
        remember(str(data))


def forget_all() -> None:
    _values.clear()


def _is_addresses(text: str) -> bool:
    items = (item.strip("\"'[]") for item in re.split(r"[\s,-]+", text))
    return all(net.read_ip(item) is not None or net.read_cidr(item) is not None for item in items if item)


def _patterns_for(value: str) -> Iterator[str]:
    """Match the value's letters and digits, however the characters between them have been escaped or respelt."""
    words = _WORD.findall(value[:_LONGEST_MATCHED])
    letters = sum(map(len, words))
    if letters < _SHORTEST:
        yield re.escape(value)
        return
    pattern = f"{_PUNCTUATION}{{1,200}}+".join(words)
    if len(value) > _LONGEST_MATCHED:
        yield pattern + r"""[^\s"'<\\]*"""
    elif len(value) < _WHOLE_WORD_BELOW or value.isalpha():
        yield rf"(?:(?<![a-z0-9])|(?<=\\n)|(?<=%0a)){pattern}(?![a-z0-9])"
    else:
        yield pattern


@lru_cache(maxsize=1)
def _pattern_for_all(values: frozenset[str]) -> re.Pattern[str]:
    longest_first = sorted(values, key=lambda value: (-len(value), value))
    return re.compile("|".join(pattern for value in longest_first for pattern in _patterns_for(value)), re.IGNORECASE)


def _masked_parameter(match: re.Match[str]) -> str:
    return match[0] if _MASK_AND_PUNCTUATION.fullmatch(match[3]) else f"{match[1]}{match[2]}{MASK}"


def without_url_credentials(text: str) -> str:
    """Remove the user and password from each URL in the text, and mask the values in its query.

    A value may end in punctuation, so punctuation after a URL is masked with it. To keep that of a sentence, pass the
    URL through this function before it goes into the sentence. A value that is already masked is left as it is.
    """
    return _URL_PARAMETER.sub(_masked_parameter, _URL_USER.sub("://", text))


def masked(text: str) -> str:
    """Return the text without the credentials of URLs, and without any Secret's value that has been remembered."""
    text = without_url_credentials(text)
    return _pattern_for_all(frozenset(_values)).sub(MASK, text) if _values else text


def shortened(text: str, most: int) -> str:
    """Cut the middle out of a long message. It is masked first, since part of a value would not be recognised later."""
    text = masked(text)
    return text if len(text) <= most else f"{text[: most // 2]} ... {text[-most // 2 :]}"
