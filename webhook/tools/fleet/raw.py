"""Render a Fleet bundle of plain manifests, with the overlays that replace, add and patch its files."""

import json
import posixpath
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jsonpatch

from webhook.files.builder import Malformed
from webhook.files.discover import CHART, SUFFIXES
from webhook.files.documents import documents
from webhook.files.text import read_text
from webhook.model.errors import OverBudget
from webhook.repository.gaps import Gap, fingerprint_of, searchable
from webhook.repository.plain import file_output, rough_text
from webhook.repository.reading import Reading
from webhook.repository.unit import Output, Rendering
from webhook.tools.fleet.bundles import FLEET_FILES, Bundle

_MOST_COPIED, _MOST_OVERLAYS = 2**20, 100


class _Unpatchable(Exception):
    """A patch cannot be applied. The message says why."""


def _first_document(file: Path, reading: Reading) -> Any:
    """Parse the first document of a file. Fleet patches only that one, and drops the rest of the file."""
    name = reading.tree.display_name(file)
    for document in documents(read_text(str(file), name), name):
        try:
            if document.value is not None:
                return document.value
        except Malformed as error:
            raise document.error(error) from None
    return {}


def _merged(under: Any, patch: Any) -> Any:
    """Apply a JSON merge patch."""
    if not isinstance(patch, dict):
        return patch
    under = under if isinstance(under, dict) else {}
    result = under | {key: _merged(under.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in result.items() if value is not None}


def _patched(data: Any, patch: Any) -> Any:
    """Apply a JSON patch if `patch` is a list, and otherwise a strategic merge patch. Raises _Unpatchable."""
    if isinstance(patch, list):
        data, copied = json.loads(json.dumps(data)), 0
        for operation in patch:
            try:
                data = jsonpatch.apply_patch(data, [operation], in_place=True)
            except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError, LookupError):
                raise _Unpatchable("one of its operations fails") from None
            if operation["op"] == "copy":
                copied += len(json.dumps(data))
            if copied > _MOST_COPIED:
                raise OverBudget(f"a patch copies more than the limit of {_MOST_COPIED >> 20} MiB")
        return data
    result = _merged(data, patch)
    match data, patch:
        # Of the lists that a strategic merge does not replace, only a Service's ports bear on addresses.
        case {"kind": "Service"}, _ if '"$' in searchable(patch).replace('"${', ""):
            raise _Unpatchable("ipwarden does not follow directives such as $patch")
        case {"kind": "Service", "spec": {"ports": list(old)}}, {"spec": {"ports": list(new)}}:
            ports: dict[str, Any] = {}
            for port in (*old, *new):
                if isinstance(port, dict):
                    ports[str(port.get("port"))] = _merged(ports.get(str(port.get("port"))), port)
            result["spec"]["ports"] = list(ports.values())
    return result


def _output(file: Path, patches: Sequence[Path], reading: Reading) -> Output | Gap:
    if not patches:
        return file_output(file, reading)
    data = _first_document(file, reading)
    for patch in patches:
        try:
            data = _patched(data, _first_document(patch, reading))
        except _Unpatchable as error:
            why = f"{reading.tree.display_name(patch)} cannot be applied: {error}"
            return Gap("failed", why, fingerprint_of(map(rough_text, (file, *patches))))
    return Output(reading.tree.display_name(patches[-1]), json.dumps(data, indent=1), origin=lambda text, data: file)


def render(bundle: Bundle, overlays: Sequence[str], reading: Reading) -> Rendering:
    if len(overlays) > _MOST_OVERLAYS:
        raise OverBudget(f"it has more overlays than the limit of {_MOST_OVERLAYS}")
    all_options = [bundle.settings, *bundle.settings.target_customizations]
    values = {posixpath.normpath(name) for options in all_options for name in options.helm.values_files}
    manifests = {
        name: file
        for name, file in bundle.files.items()
        if name.endswith(SUFFIXES) and name not in values and file != bundle.file
    }
    # Each manifest's file, followed by its patches.
    files = {name: [file] for name, file in manifests.items() if not name.startswith("overlays/")}
    replaced, gaps = [], []
    for overlay in overlays:
        prefix = f"overlays/{overlay}/"
        for path, file in manifests.items():
            if not path.startswith(prefix):
                continue
            name = path.removeprefix(prefix)
            target = posixpath.join(posixpath.dirname(name), file.name.replace("_patch.", ".", 1))
            if target == name:
                replaced += files.get(name, [])
                files[name] = [file]
            elif target in files:
                files[target].append(file)
            else:
                why = f"{reading.tree.display_name(file)} patches {target}, which the bundle does not have"
                gaps.append(Gap("broken", why, fingerprint_of([rough_text(file)])))
    nested = tuple(
        f"{folder}/" for folder, name in map(posixpath.split, bundle.files) if folder and name in (*FLEET_FILES, CHART)
    )
    files = {name: layers for name, layers in files.items() if not name.startswith(nested) and name not in FLEET_FILES}
    results = [_output(layers[0], layers[1:], reading) for _, layers in sorted(files.items())]
    gaps += (result for result in results if isinstance(result, Gap))
    used = (*replaced, *(file for layers in files.values() for file in layers))
    inputs = frozenset(reading.tree.resolved(str(file)) for file in used)
    return Rendering([result for result in results if isinstance(result, Output)], inputs, tuple(gaps))
