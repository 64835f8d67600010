"""Files that still have an address which a pin has left, such as a DNS record."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from webhook.engine.claim import Claim, Place
from webhook.engine.context import Context
from webhook.gitops.declarations import PROSE, Locator
from webhook.repository.origin import lines_with
from webhook.repository.read import Revision

_LARGEST = 2**20


def vacated(old: Iterable[Claim], ctx: Context) -> list[Claim]:
    """Of the pins that there were, those whose address nothing has any more. Each address once."""
    return list({pin.span: pin for pin in old if not any(ctx.plan.taken(pin.span, pin.use))}.values())


def loose_files(revision: Revision) -> Iterator[Path]:
    """Those in the PATHs that are no part of any source."""
    known = {file for each in revision.contents for file in each.inputs}
    for entry in revision.tree.entries:
        for folder, folders, files in os.walk(os.path.realpath(entry.path)):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            paths = (Path(folder, name) for name in sorted(files) if not name.endswith((".yaml", ".yml")))
            yield from (path for path in paths if path not in known and not path.is_symlink())


def mentions_of(pin: Claim, files: Iterable[Path], locator: Locator) -> Iterator[Place]:
    """The end of a pool is no mention."""
    address = str(pin.span)
    for file in files:
        if file.suffix not in PROSE and file.is_file() and file.stat().st_size <= _LARGEST:
            name, text = locator.text(file)
            numbers = lines_with(address, text)
            lines = text.split("\n") if numbers else []
            yield from (Place(name, number) for number in numbers if not _is_a_bound(lines[number - 1], address))


def _is_a_bound(line: str, address: str) -> bool:
    ip = re.escape(address)
    return bool(re.search(rf"\b(start|stop|end)\W+{ip}|(?<!//){ip}(/[0-9]+\b|\s*-\s*[0-9])|[0-9]\s*-\s*{ip}", line))
