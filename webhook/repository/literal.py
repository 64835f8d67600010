"""What a Jinja or Go template says, whatever its variables are. Nothing is evaluated, and lines keep their numbers."""

import re
from hashlib import sha256

from webhook.model.templates import COMPUTED

TEMPLATES = (".j2", ".jinja", ".tpl", ".tmpl", ".gotmpl")
_TAG = re.compile(r"(?s)\{\{.{0,2000}?\}\}|\{%.{0,2000}?%\}|\{#.{0,2000}?#\}")
_CONTROL = re.compile(
    r"\{[{%][-+]?\s*(if|range|with|for|define|block|else|elif|end(?:if|for|block)?)\b|\{#|\{%|\{\{-?\s*/\*"
)
# Jinja's delimiters can be set. These are the ones that makejinja's cluster templates use, and their usual spellings.
_OTHER_TAG = re.compile(r"(?s)#\{(.{0,2000}?)\}#|<< ([^\n]{0,200}?) >>|#%(.{0,2000}?)%#|<%(.{0,2000}?)%>")
_ADDRESS = re.compile(
    r"(?i)(?<![\w.])(?:[0-9]{1,3}(?:\.[0-9]{1,3}){3}|[0-9a-f]{1,4}(?::[0-9a-f]{0,4}){2,7})(?:/[0-9]+)?"
)


def _computed(text: str) -> str:
    """It changes when the text does."""
    return COMPUTED + sha256(text.encode(errors="replace")).hexdigest()[:8]


def _without_choices(text: str) -> str:
    """An address in one of several branches may not be the one that counts."""
    starts: list[int] = []
    with_else, choices = set[int](), list[tuple[int, int]]()
    for tag in _CONTROL.finditer(text):
        word = tag[1] or ""
        if word in ("else", "elif"):
            with_else.update(starts[-1:])
        elif word.startswith("end") and starts and (start := starts.pop()) in with_else:
            while choices and choices[-1][0] > start:
                choices.pop()
            choices.append((start, tag.start()))
        elif word and not word.startswith("end"):
            starts.append(tag.start())
    parts, done = [], 0
    for start, end in choices:
        block = text[start:end]
        parts += [text[done:start], _ADDRESS.sub(_computed(" ".join(_ADDRESS.findall(block))), block)]
        done = end
    return "".join([*parts, text[done:]])


def _usual(tag: re.Match[str]) -> str:
    form = tag.lastindex or 0
    return "{{" + tag[form] + "}}" if form <= 2 else "{%" + tag[form] + "%}"


def literal_fields(text: str) -> str:
    def replaced(tag: re.Match[str]) -> str:
        return ("" if _CONTROL.match(tag[0]) else _computed(tag[0])) + "\n" * tag[0].count("\n")

    text = _OTHER_TAG.sub(_usual, text)
    text = re.sub(r"\$\{\w+\}(?=[^\n\[]*\])", lambda use: _computed(use[0]), _without_choices(text))  # in a flow list
    return re.sub(rf"(?m)^[ \t]*(?:{COMPUTED}\w+[ \t]*)+$", "", _TAG.sub(replaced, text))
