"""What an unquoted scalar means to kubectl, whose YAML is neither 1.1 nor 1.2."""

import math
import re
from functools import lru_cache

Scalar = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {
    spelling: value
    for words, value in {"y,yes,true,on": True, "n,no,false,off": False, "null,~,": None}.items()
    for word in words.split(",")
    for spelling in (word, word.title(), word.upper())
}
_NOT_JSON = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO]?[0-7]+|[1-9][0-9]*|0)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NUMERIC_START = frozenset("0123456789+-.")


@lru_cache(maxsize=512)  # keys, and many values, come again and again
def resolve(text: str) -> Scalar:
    if text[:1] not in _NUMERIC_START:
        return _WORDS.get(text, text)
    if _NOT_JSON.fullmatch(text):
        return math.inf
    digits = text if text[0] == "." else text.replace("_", "")
    if len(digits) < 100 and _INTEGER.fullmatch(digits):
        octal = digits.lstrip("+-")[:2].isdigit() and digits.lstrip("+-")[0] == "0"
        number = int(digits, 8 if octal else 0)
        if -(2**63) <= number < 2**64:
            return number
    if _FLOAT.fullmatch(digits) and math.isfinite(real := float(digits)):
        # It passes through JSON, where 1e3 is written 1000.
        return int(real) if real.is_integer() and abs(real) < 2**63 else real
    return text


def is_plain_string(text: str) -> bool:
    return isinstance(resolve(text), str)


def as_key(value: Scalar) -> str:
    """JSON has only string keys."""
    return str(value).lower() if isinstance(value, bool) else str(value)
