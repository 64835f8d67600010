"""Running kustomize or helm on a copy of its inputs.

The tool is given nothing else and can write nowhere else. So the same inputs give the same output, and a source that
has not changed is built once for both revisions.
"""

import os
import re
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from webhook.files.text import decode_text
from webhook.model.errors import UserError
from webhook.model.text import without_passwords
from webhook.repository.source import Reading
from webhook.repository.tools import ToolError, run_tool

_LONGEST_ERROR = 500
_TIMEOUT_SECONDS = 120
# kustomize, kubectl and helm exit with 1 whatever the cause, so only their words tell whose fault it is.
_REFUSAL = re.compile(r"\b[Ee]rror: ")
_NOT_ITS_FAULT = re.compile(
    # the network, or access to what is on it
    r"""(Get|failing loading) "https?://|(from|directory:?) '\w+://|HTTP Error|missing in charts/"""
    r"|(failed to run|timeout running) '\S*git "
    # a tool that is missing, or of another version
    r"|no 'git' program|--enable-helm|unable to run: '\S+ (version|pull)|plugin requires helm"
    r"|unknown (shorthand )?(flag|command)|requires kubeVersion"
    # the machine
    r"|no space left on device|too many open files"
)
# These are mistakes in a file itself. Others, such as a missing template or patch target, may lie in what is left out.
_MALFORMED = re.compile(
    r"invalid Kustomization|MalformedYAMLError|missing (kind|metadata\.name) in object|already registered id"
    r"|no such file or directory|Error: parse error at|cannot load (Chart|values)\.yaml|validation: chart\."
)


class BrokenSource(ToolError):
    """A source fails by its own fault, and not for want of the network, a plugin or the tool."""

    def __init__(self, message: str, malformed: bool) -> None:
        super().__init__(message)
        self.malformed = malformed


def fault_in(error: ToolError, complete: bool = True) -> str:
    """What is wrong with the source, if the error shows that. `complete`: the tool had all that the source needs."""
    return str(error) if isinstance(error, BrokenSource) and (complete or error.malformed) else ""


def build(argv: list[str], folder: Path, files: Mapping[Path, bytes], reading: Reading) -> str:
    """What `argv` prints when it is run in the copy of `folder`. Raises ToolError."""
    digest = sha256(repr(argv).encode())
    top = f"{reading.tree.top}/"
    digest.update(repr(f"{folder}/".removeprefix(top)).encode())
    for name, data in sorted((str(path).removeprefix(top), data) for path, data in files.items()):
        digest.update(f"{name!r}{len(data)}:".encode() + data)
    builds, key = reading.options.builds, digest.digest()
    if key not in builds:
        try:
            builds[key] = decode_text(_run(argv, folder, files, reading), f"the output of {argv[0]}")
        except UserError as error:
            builds[key] = error
    if isinstance(result := builds[key], UserError):
        raise result if isinstance(result, ToolError) else ToolError(str(result))
    return result


def _run(argv: list[str], folder: Path, files: Mapping[Path, bytes], reading: Reading) -> bytes:
    # The copy keeps whole paths only where it must: for a reference that climbs out of the repository.
    top = reading.tree.top
    top = top if top and all(path.is_relative_to(top) for path in (folder, *files)) else Path("/")
    with TemporaryDirectory(prefix="ipwarden-") as name:
        copy = Path(os.path.realpath(name), top.name)
        try:
            for parent in {folder, *(path.parent for path in files)}:
                (copy / parent.relative_to(top)).mkdir(parents=True, exist_ok=True)
            for path, data in files.items():
                target = copy / path.relative_to(top)
                target.write_bytes(data)
                if os.access(path, os.X_OK):  # a plugin, which runs only if a flag allows it
                    target.chmod(0o700)
            return run_tool(argv, cwd=copy / folder.relative_to(top), timeout=_TIMEOUT_SECONDS)
        except (ToolError, OSError) as error:
            message = str(error).replace(f"{copy}/", "" if top.name else "/").removeprefix("Error: ")
            message = without_passwords(message)
            said, half = str(error), _LONGEST_ERROR // 2
            message = message if len(message) <= 2 * half else f"{message[:half]} ... {message[-half:]}"
            refused = isinstance(error, ToolError) and error.status == 1 and _REFUSAL.search(said)
            if refused and not _NOT_ITS_FAULT.search(said):
                raise BrokenSource(message, malformed=bool(_MALFORMED.search(said))) from None
            raise ToolError(message) from None
