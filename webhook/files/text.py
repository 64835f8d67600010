"""Bytes to text, within a limit."""

import codecs
import os
import sys

from webhook.model.errors import UserError

MAX_FILE = 128 * 2**20
STDIN = "-"

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_bytes(path: str, limit: int = MAX_FILE) -> bytes:
    try:
        if path == STDIN:
            data: bytes | None = sys.stdin.buffer.read(limit + 1)
        else:
            with open(path, "rb") as stream:  # noqa: PTH123 (making a Path takes as long as reading a small file)
                size = os.fstat(stream.fileno()).st_size  # 0 for a pipe
                data = None if size > limit else stream.read(-1 if size else limit + 1)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    if data is None or len(data) > limit:
        raise UserError(f"{path}: larger than the limit of {limit >> 20} MiB")
    return data


def decode_text(data: bytes, name: str) -> str:
    """UTF-8, or UTF-16 as PowerShell's `>` writes it. Line ends become `\\n`."""
    encoding = next((encoding for mark, encoding in _MARKS if data.startswith(mark)), "utf-8")
    if encoding == "utf-8" and b"\0" in data[:2] and data[:2] != b"\0\0":
        encoding = "utf-16-le" if data[0] else "utf-16-be"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise UserError(f"{name}:{line}: not valid {encoding.upper()}; save the file as UTF-8") from None
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    # Concatenated files have a byte order mark at the start of each.
    return text.removeprefix("\ufeff").replace("\n\ufeff", "\n")
