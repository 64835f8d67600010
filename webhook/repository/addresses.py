"""Find every address, CIDR and range in text of any format, with the keys that it is nested under.

The text is not parsed. Keys are recognised by their punctuation and nested by indentation and brackets, which is close
enough for YAML, JSON, HCL, Jsonnet, CUE and shell. The time taken is linear in the size of the text.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from webhook.model import net

_IPV4 = r"[0-9]{1,3}(?:\.[0-9]{1,3}){3}"
_IPV6 = r"[23fF][0-9a-fA-F]{3}:(?:[0-9a-fA-F]{0,4}:){1,6}[0-9a-fA-F]{0,4}"  # global and unique local addresses
_IP = rf"(?:{_IPV4}|{_IPV6})"
_TOKEN = re.compile(
    rf"""(?<![\w.])(?P<first>{_IP})(?:/(?P<length>[0-9]{{1,3}})|\ ?-\ ?(?P<last>{_IP})|-(?P<octet>[0-9]{{1,3}}))?
            (?!\w|\.\w)
    | (?P<encrypted>ENC\[[^\]]*\]?)
    | (?P<computed>cidrhost\(|cidrsubnets?\(|\{{\{{|\$\{{)  # what is inside is searched too
    | (?<![\w./~-])-{{0,2}}(?P<key>[A-Za-z_][\w./~-]{{0,99}})(?:\\?["'])?(?:\+?::?(?![\w/:])|\ *[:?]?=(?!=)|\()
    | (?P<opens>[\[{{]) | (?P<closes>[\]}}])
    | (?<![^\ \t])(?P<comment>\#|//)""",
    re.VERBOSE,
)
# Each of these patterns starts with a literal character, so a search passes quickly over text without a match.
_SIGNS = [re.compile(sign) for sign in (r"\.[0-9]{1,3}\.[0-9]{1,3}\.[0-9]", r":(?<=[0-9a-fA-F]{4}:)[0-9a-fA-F]{0,4}:")]
_SIGNS_OF_HIDDEN = [re.compile(sign) for sign in (r"ENC\[", r"cidr(?:host|subnet)", r"\{\{", r"\$\{")]
_DOCUMENT_START = re.compile(r"\n(?=---(?:\s|$))")
_TYPE = re.compile(r"""^(\{?"?|[ \t]{1,8}")(kind|apiVersion)"?: *["']?([\w./-]+)""", re.MULTILINE)
_OBJECT_NAME = re.compile(r"""(?:^ {1,4}|^metadata: *\{ *)name: *["']?([\w.-]+)""", re.MULTILINE)
_BLOCK = re.compile(
    r"""\s*[\w-]+ +"([\w-]{1,100}(?:" +"[\w-]{1,100})?)" *\{|\s*([\w-]{1,100}) *\{|\[([\w.:-]{1,100})\]\s*$"""
)
_NAME = re.compile(r"""\b(?:name|key|path)"? {0,40}[:=] *["']?([\w./~-]{1,200})""")
_NAMED_VALUES = ("value", "values", "default")  # for these keys, the `name` beside or above them is used as the key
_WORDS_BEFORE = re.compile(r"[A-Za-z_][\w-]*")
_PART_OF_A_URL = re.compile(r"(?://|@)\[?$")
_PORT = re.compile(r"\]?[:#][0-9$]")
_NEAR = 60  # how many characters before an address are searched for `WrittenAddress.words`
_MOST_KEYS = 8
_LONGEST_COMPUTED = 200  # how many characters of a computed value are compared
# These ranges are ignored, because they identify no machine: loopback, link-local, multicast and netmasks.
_NOBODYS = [net.cidr(text).span for text in ("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3", "fe00::/7")]

LIST = "-"  # the outermost key of a document that is a list


class Header(NamedTuple):
    """The kind, API version and name that a document states. A field is empty if the document does not state it."""

    kind: str = ""
    api_version: str = ""
    name: str = ""


class WrittenAddress(NamedTuple):
    """An address, a CIDR or a range as it is written in a file, or a value that is encrypted or computed."""

    span: net.Span | None  # None if the value is encrypted or computed
    text: str  # may be a secret, so print it only if there is a span
    line: int
    keys: tuple[str, ...]  # innermost first
    header: Header = Header()
    words: str = ""  # the words between the key and the address, as in `nameserver 10.0.0.1`. Never print them
    is_comment: bool = False
    is_endpoint: bool = False  # it is the host of a URL, or has a port

    @property
    def key(self) -> str:
        return self.keys[0] if self.keys and self.keys[0] != LIST else ""


def lines_that_may_have_addresses(text: str, with_hidden: bool = False) -> list[str]:
    """Return the lines that may have an address, in order. This is much quicker than finding the addresses."""
    lines: dict[int, str] = {}
    signs = _SIGNS + _SIGNS_OF_HIDDEN if with_hidden else _SIGNS
    for sign in signs:
        end = 0
        while match := sign.search(text, end):
            start, end = text.rfind("\n", 0, match.start()) + 1, text.find("\n", match.end())
            if end < 0:
                end = len(text)
            lines[start] = text[start:end]
    return [lines[start] for start in sorted(lines)]


def _span(token: re.Match[str]) -> net.Span | None:
    """Return the addresses that a token covers, or None if it is invalid or in an ignored range.

    An interface's address with its prefix length, such as 10.0.0.5/24, counts as one address.
    """
    first = net.read_ip(token["first"])
    if first is None or any(span.first <= first <= span.last for span in _NOBODYS):
        return None
    if token["length"]:
        prefix = net.read_cidr(token[0])
        return prefix.span if prefix and prefix.span.first == first else net.Span(first, first)
    if token["last"] or token["octet"]:
        last = token["last"] or f"{token['first'].rpartition('.')[0]}.{token['octet']}"
        return next(net.read_spans(f"{token['first']}-{last}"), net.Span(first, first))
    return net.Span(first, first)


def header_of(document: str) -> Header:
    """Read a document's kind, API version and name without parsing it.

    JSON may be indented in any way, so the least indented keys are taken as the document's own.
    """
    innermost_first = sorted(_TYPE.findall(document), key=lambda match: len(match[0]))[::-1]
    fields, name = {key: value for _, key, value in innermost_first}, _OBJECT_NAME.search(document)
    return Header(fields.get("kind", ""), fields.get("apiVersion", ""), name[1] if name else "")


class _Scanner:
    """A scanner reads one document line by line, and keeps track of the keys above the current line."""

    def __init__(self, text: str, with_hidden: bool) -> None:
        self._with_hidden = with_hidden
        self._header = header_of(text)
        self._above: list[tuple[float, str]] = []  # the indentation and the name of each key, outermost first
        self._names: dict[float, str] = {}  # the last `name` at each indentation

    def _enter(self, line: str) -> float:
        """Drop the keys that a line is not under, and return its indentation. A list's dash counts as half a step."""
        body = line.lstrip()
        is_item = body.startswith("- ")
        indent = len(line) - len(body) + (0.5 if is_item else 0.0)
        while self._above and self._above[-1][0] >= indent:
            self._above.pop()
        if is_item and not self._above:
            self._above.append((0.25, LIST))
        return indent + 1.5 if is_item else indent

    def _keys(self, on_the_line: list[str], indent: float) -> tuple[str, ...]:
        """Return the keys that the current token is nested under, innermost first."""
        above = (key for _, key in self._above[-_MOST_KEYS:])
        keys = [key for key in (*above, *on_the_line[-_MOST_KEYS:]) if key][::-1]
        if keys and keys[0] in _NAMED_VALUES:
            name = self._names.get(indent, "").rpartition("/")[2].replace("~1", "/")
            if name:
                keys[0] = name
            elif len(keys) > 1:
                del keys[0]
        is_in_list = self._above and self._above[0][1] == LIST and LIST not in keys
        return (*keys, LIST) if is_in_list else tuple(keys)

    def read(self, line: str, number: int) -> Iterator[WrittenAddress]:
        """Yield the addresses on the next line of the document."""
        if not line.strip():
            return
        is_comment = line.lstrip().startswith(("#", "//", ";", "/*", "* "))
        indent = 0.0 if is_comment else self._enter(line)
        self._note_name(line, indent, is_comment)
        keys, first_key, key_end = [""], "", 0  # `keys` has the latest key within each open bracket
        for token in _TOKEN.finditer(line):
            if token["key"]:
                keys[-1], key_end = token["key"], token.end()
                first_key = first_key or token["key"]
            elif token["opens"]:
                keys.append("")
            elif token["closes"]:
                keys = keys[:-1] or [""]
            elif token["comment"]:
                is_comment = True
            elif (span := _span(token) if token["first"] else None) or (self._with_hidden and not token["first"]):
                before = line[max(key_end, token.start() - _NEAR) : token.start()]
                is_endpoint = bool(_PART_OF_A_URL.search(before) or _PORT.match(line, token.end()))
                words = " ".join(_WORDS_BEFORE.findall(before))
                text = line[token.start() : token.start() + _LONGEST_COMPUTED] if token["computed"] else token[0]
                yield WrittenAddress(
                    span, text, number, self._keys(keys, indent), self._header, words, is_comment, is_endpoint
                )
            if token["computed"]:
                keys += [""] * token[0].count("{")
        self._note_parent(line, indent, first_key)

    def _note_name(self, line: str, indent: float, is_comment: bool) -> None:
        """Remember a `name` on this line, for the `value` that may follow. A new list item forgets the last name."""
        if line.lstrip().startswith("- "):
            self._names.pop(indent, None)
        if not is_comment and (name := _NAME.search(line)):
            self._names[indent] = name[1]

    def _note_parent(self, line: str, indent: float, first_key: str) -> None:
        """Remember the block, INI section or key that this line opens, as the parent of the lines that follow."""
        if block := _BLOCK.match(line):
            if section := block[3]:  # an INI section lasts until the next one, whatever the indentation
                self._above = [(-1, section)]
            else:
                self._above.append((indent, re.sub(r'" +"', ".", block[1] or block[2])))
        elif first_key and not line.lstrip().startswith(("#", "//")):
            self._above.append((indent, first_key))


def documents_in(text: str) -> Iterator[tuple[int, str]]:
    """Split text at YAML's document markers. Each part comes with the number of its first line."""
    number = 1
    for part in _DOCUMENT_START.split(text):
        yield number, part
        number += part.count("\n") + 1


def addresses_in_document(text: str, first_line: int = 1, with_hidden: bool = False) -> Iterator[WrittenAddress]:
    if not lines_that_may_have_addresses(text, with_hidden):
        return
    scanner = _Scanner(text, with_hidden)
    for number, line in enumerate(text.split("\n"), first_line):
        yield from scanner.read(line, number)


def addresses_written(text: str, with_hidden: bool = False) -> list[WrittenAddress]:
    """Return all the addresses in a file. `with_hidden` adds the values that are encrypted or computed."""
    return [
        written for number, part in documents_in(text) for written in addresses_in_document(part, number, with_hidden)
    ]
