"""Evaluate the Go template expressions that are plain lookups, with the few functions that usually go with one."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from webhook.output.writer import dump
from webhook.tools.helmfile.computed import Computed, is_computed

Steps = tuple[str, ...]

_WORD = re.compile(r'"(?:[^"\\]|\\.)*+"|`[^`]*+`|[()|]|[^\s()|]++')
_FIELD = re.compile(r"(\$\w*+)?((?:\.\w++)*+)")
_CONSTANTS = {"true": True, "false": False}
_LONGEST, _WIDEST_INDENT = 200, 100  # the limits on an expression's words, and on the spaces of an `indent`
_ABSENT = object()


class NotPlain(Exception):
    """The expression is more than a lookup, or needs a value that is not known."""


def as_text(value: Any) -> str:
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, str | int):
        return str(value)
    if isinstance(value, float) and not value.is_integer():
        return str(value)
    raise NotPlain


def _known(value: Any) -> Any:
    if isinstance(value, str) and is_computed(value):
        raise NotPlain
    return value


def _indent(width: int, text: str) -> str:
    if width > _WIDEST_INDENT:
        raise NotPlain
    return " " * width + text.replace("\n", "\n" + " " * width)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "quote": lambda value: json.dumps(as_text(value)),
    "default": lambda fallback, value: _known(value) or fallback,
    "required": lambda message, value: value,
    "toYaml": lambda value: dump(value).removesuffix("...\n"),
    "toJson": json.dumps,
    "lower": lambda text: _known(text).lower(),
    "upper": lambda text: _known(text).upper(),
    "indent": _indent,
    "nindent": lambda width, text: "\n" + _indent(width, text),
    "eq": lambda first, *others: _known(first) in [_known(other) for other in others],
    "ne": lambda first, second: _known(first) != _known(second),
    "not": lambda value: not _known(value),
    "and": lambda *values: next((value for value in values if not _known(value)), values[-1]),
    "or": lambda *values: next((value for value in values if _known(value)), values[-1]),
}


class Scope:
    """A scope has the data and the variables that a template can use.

    If `is_open`, a file that was not read may have set a key that seems to be missing.
    """

    def __init__(self, data: dict[str, Any], is_open: bool, computed: Computed) -> None:
        self.data, self.is_open, self._computed = data, is_open, computed
        self.variables: dict[str, Any] = {}
        self.looked_up: list[Steps] = []  # the paths of the state values that were looked up

    def _below(self, value: Any, steps: Steps, fallback: Any = _ABSENT) -> Any:
        for index, step in enumerate(steps):
            if value is self.data.get("Values"):
                self.looked_up.append(steps[index:])
            if not isinstance(value, dict):
                raise NotPlain
            if step not in value:
                if fallback is _ABSENT or self.is_open or any(is_computed(str(key)) for key in value):
                    raise NotPlain
                return fallback
            value = value[step]
        return value

    def _operand(self, word: str) -> Any:
        if word[0] in '"`':
            return json.loads(word) if word[0] == '"' else word[1:-1]
        if word.isdecimal() or word in _CONSTANTS:
            return _CONSTANTS[word] if word in _CONSTANTS else int(word)
        if not (field := _FIELD.fullmatch(word)):
            raise NotPlain
        start = self.data if field[1] in (None, "$") else self.variables[field[1]]
        return self._below(start, tuple(field[2].split(".")[1:]))

    def _call(self, name: str, arguments: list[Any]) -> Any:
        if name in ("get", "getOrNil"):
            path, *fallback, value = arguments
            default = fallback[0] if fallback else _ABSENT
            return self._below(value, tuple(path.split(".")), None if name == "getOrNil" else default)
        if name == "index":
            return self._below(arguments[0], tuple(arguments[1:]))
        self._computed.spend(len(json.dumps(arguments)))
        return _FUNCTIONS[name](*arguments)

    def _pipeline(self, words: Iterator[str]) -> Any:
        piped: list[Any] = []
        while True:
            name, arguments, word = "", list[Any](), next(words, ")")
            if word.isidentifier() and word not in _CONSTANTS:
                name, word = word, next(words, ")")
            while word not in ("|", ")"):
                arguments.append(self._pipeline(words) if word == "(" else self._operand(word))
                word = next(words, ")")
            (value,) = [self._call(name, arguments + piped)] if name else arguments + piped
            if word == ")":
                return value
            piped = [value]

    def evaluate(self, expression: str) -> Any:
        """Return the value of an expression. Raises NotPlain if it cannot be evaluated."""
        words = _WORD.findall(expression)
        if len(words) > _LONGEST:
            raise NotPlain
        try:
            return self._pipeline(iter(words))
        except (LookupError, TypeError, ValueError, AttributeError):  # an unknown function, or the wrong arguments
            raise NotPlain from None

    def values_named_in(self, text: str) -> dict[str, Any]:
        """Map each field and variable that some text names to its value, if that is known."""
        values, before = {}, len(self.looked_up)
        for word in dict.fromkeys(re.findall(r"[$.][\w.]++", text)):
            with suppress(NotPlain):
                values[word] = self.evaluate(word)
        del self.looked_up[before:]
        return values
