"""Render each kustomization only once, even if it is needed again in a later pass or in the other revision."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from webhook.repository.reading import Included, Reading
from webhook.repository.unit import Output, Rendering, Variables
from webhook.tools.render import shortcut
from webhook.tools.render.kustomization import Inputs


def is_unchanged(paths: Iterable[Path], reading: Reading) -> bool:
    """Return whether git says that these files and folders of a revision are the same in the other revision."""
    changed, top = reading.options.changed, reading.tree.top
    return changed is not None and top is not None and not changed.touch(paths, top)


def path_mapper(base: Reading, head: Reading) -> Callable[[Path], Path]:
    """Return a function that maps a path in the base's checkout to the same path in the working tree."""
    length, top = len(str(base.tree.top)), str(head.tree.top)
    return lambda path: Path(top + str(path)[length:])


def _moved_output(output: Output, move: Callable[[Path], Path]) -> Output:
    origin = output.origin
    if origin is None:
        return replace(output, path=str(move(Path(output.path))))

    def moved_origin(text: str, data: Any) -> Path | None:
        file = origin(text, data)
        return move(file) if file else None

    return replace(output, origin=moved_origin)


def _from_the_base(key: str, reading: Reading) -> Rendering | None:
    base = reading.base
    old = base.renderings.get(key) if base else None
    if not (base and old and old.watched is not None and is_unchanged(old.watched, base)):
        return None
    move = path_mapper(base, reading)
    outputs = [_moved_output(output, move) for output in old.outputs]
    return Rendering(outputs, frozenset(map(move, old.inputs)), skipped=old.skipped)


def _key(folders: Sequence[Path], settings: object, reading: Reading) -> str:
    """Return a key that is the same in both revisions."""
    return repr(([f"{folder}/".removeprefix(f"{reading.tree.top}/") for folder in folders], settings))


def included_by(folder: Path, list_inputs: Callable[[], Inputs], reading: Reading) -> Included:
    """Return the paths that a kustomization includes. The base's answer is reused if nothing behind it has changed."""
    key, base = _key([folder], None, reading), reading.base
    old = base.included.get(key) if base else None
    if base and old and old.watched is not None and is_unchanged(old.watched, base):
        move = path_mapper(base, reading)
        return Included(frozenset(map(move, old.paths)), frozenset(map(move, old.bases)), None)
    inputs = list_inputs()
    reading.included[key] = Included(inputs.accounted_for - {folder}, inputs.bases, inputs.watched)
    return reading.included[key]


def watching(rendering: Rendering, folder: Path, names: Iterable[str]) -> Rendering:
    """Record that a rendering also depends on some paths in a folder, such as components that may be missing."""
    if rendering.watched is None:
        return rendering
    return replace(rendering, watched=rendering.watched | {Path(os.path.normpath(folder / name)) for name in names})


def render_once(
    folders: Sequence[Path],
    settings: object,
    variables: Variables | None,
    reading: Reading,
    render: Callable[[], Rendering],
) -> Rendering:
    """Call `render`, unless its result is already known.

    `folders` and `settings` must be everything that the result depends on, apart from file contents and variables.
    """
    key = _key(folders, settings, reading)
    known = reading.renderings.get(key) or _from_the_base(key, reading)
    if known is None or (known.skipped and not shortcut.may_stay_skipped(known.skipped, variables, reading)):
        known = render()
    reading.renderings[key] = known
    return known
