"""Rendering a kustomization, and finding the file that a rendered object came from."""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from webhook.files.builder import Malformed
from webhook.files.documents import documents
from webhook.files.items import Item, items
from webhook.files.text import decode_text, read_bytes
from webhook.gitops.tools import run_tool
from webhook.model.errors import UserError

_ORIGIN = "config.kubernetes.io/origin"


def _items_in(file: str, name: str) -> Iterator[Item]:
    with suppress(Malformed, UserError):  # kustomize will say what is wrong with it
        for document in documents(decode_text(read_bytes(file), name), name):
            yield from (item for item in items(Item(document.value, document)) if isinstance(item.data, dict))


def roots(kustomizations: list[str]) -> list[str]:
    """Those that are neither a component nor part of another one."""
    parts = set()
    for file in kustomizations:
        folder = Path(file).parent
        for item in _items_in(file, file):
            if item.data.get("kind") == "Component":
                parts.add(folder.resolve())
            for listed in (item.data.get(key) for key in ("resources", "bases", "components")):
                with suppress(OSError, ValueError, RuntimeError):
                    parts |= {(folder / str(part)).resolve() for part in (listed if isinstance(listed, list) else ())}
    return [file for file in kustomizations if Path(file).parent.resolve() not in parts] or kustomizations


class Rendered:
    def __init__(self, kustomization: str, shown: Callable[[str], str]) -> None:
        """`shown` gives the name under which a file is reported."""
        self._folder, self._shown = Path(kustomization).parent, shown
        self._origins: dict[str, list[Item]] = {}
        name = shown(kustomization)
        tool = next((t for t in (["kustomize", "build"], ["kubectl", "kustomize"]) if shutil.which(t[0])), None)
        if tool is None:
            raise UserError(f"{name}: rendering it needs kustomize or kubectl; or pipe the output to `check -`")
        with TemporaryDirectory(prefix="ipwarden-") as temporary:
            # Wrapped in a kustomization that has kustomize note where each object comes from.
            self._wrapper = Path(temporary).resolve()
            resources = [os.path.relpath(self._folder.resolve(), self._wrapper)]
            (self._wrapper / "kustomization.yaml").write_text(
                json.dumps({"resources": resources, "buildMetadata": ["originAnnotations"]})
            )
            try:
                output = run_tool([*tool, str(self._wrapper)], name)
            except UserError:  # once more, for an error that speaks only of the user's files
                output = run_tool([*tool, str(self._folder.absolute())], name)
        self.text = decode_text(output, name)

    def origin(self, rendered: dict[str, Any]) -> Item | None:
        """The object as it is written. This takes kustomize's note out of `rendered`."""
        metadata = rendered.get("metadata")
        if not isinstance(metadata, dict) or not isinstance(metadata.get("annotations"), dict):
            return None
        note = str(metadata["annotations"].pop(_ORIGIN, "")).rstrip("\n")
        if not note.startswith("path: ") or "\n" in note:  # generated, or from another repository
            return None
        if note not in self._origins:
            file = os.path.normpath(self._wrapper / note.removeprefix("path: "))
            beside = os.path.normpath(self._folder / os.path.relpath(file, self._folder.resolve()))
            self._origins[note] = list(_items_in(file, self._shown(beside)))
        # The name may have gained a prefix or a suffix.
        names = {
            str(item.data["metadata"].get("name")): item
            for item in self._origins[note]
            if item.data.get("kind") == rendered["kind"] and isinstance(item.data.get("metadata"), dict)
        }
        return names.get(max((name for name in names if name in str(metadata.get("name"))), key=len, default=""))
