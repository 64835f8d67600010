"""Finds edits of the size of a Node's block of pod addresses, in text of any format.

Such a size is a bare number, so the search for addresses does not see it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from webhook.repository.addresses import documents_in, header_of, lines_that_may_have_addresses
from webhook.repository.gaps import without_comments

# The names that OpenShift, kube-controller-manager and Kubespray give it, in any case and with any separator.
_KEYS = ("host prefix", "node cidr mask size", "network node prefix")
_NAME = "|".join(key.replace(" ", "[-_]?") for key in _KEYS)
_SETTING = re.compile(
    rf"""(?i)((?:{_NAME})(?:[-_]?ipv[46])?)["']?(?:[ \t]*[:=]|,?\s+"?value"?:)[ \t]*["']?([0-9]{{1,3}})(?![\w.])"""
)


class _Size(NamedTuple):
    length: str
    line: int


class SizeEdit(NamedTuple):
    """A block size that a change replaces, adds or removes."""

    line: int
    what: str


def _sizes(text: str) -> dict[tuple[str, str, str], list[_Size]]:
    """Return the sizes in a file, by the kind and the name of their document, and their key."""
    sizes = defaultdict(list)
    for line, document in documents_in(without_comments(text)) if _SETTING.search(text) else ():
        header, position = header_of(document), 0
        for setting in _SETTING.finditer(document):
            line, position = line + document.count("\n", position, setting.start(2)), setting.start(2)
            sizes[header.kind, header.name, setting[1]].append(_Size(setting[2], line))
    return sizes


def _lengths(sizes: list[_Size]) -> list[str]:
    return sorted(size.length for size in sizes)


def _addresses(text: str) -> list[str]:
    return sorted(line.strip(" -") for line in lines_that_may_have_addresses(text))


def block_size_edits(old: str, new: str) -> Iterator[SizeEdit]:
    """Yield the edits of a file's block sizes. One that comes or goes together with a range is left to that range."""
    before, after = _sizes(old), _sizes(new)
    if not (old and new) or sorted(map(_lengths, before.values())) == sorted(map(_lengths, after.values())):
        return
    has_same_ranges = _addresses(old) == _addresses(new)
    for place in after | before:
        was, now = before.get(place, []), after.get(place, [])
        if _lengths(was) == _lengths(now) or not (has_same_ranges or len(was) == len(now)):
            continue
        kept = {earlier.length for earlier in was} & {later.length for later in now}
        gone, come = ([size for size in sizes if size.length not in kept] or sizes for sizes in (was, now))
        first, second = (sizes[0].length if sizes else "not set" for sizes in (gone, come))
        what = f'"{place[2]}" was {first} and is now {second}, which seems to resize the pod block of each Node'
        yield SizeEdit((come or gone)[0].line, what)
