"""The cluster and the user that a kubeconfig selects, merged as kubectl merges them.

The `kubernetes` library takes the last file's current context, fails on an empty file, and looks for a user's
certificate beside the cluster's file. So it is given only the two entries, with absolute paths.
"""

import os
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from webhook.model.errors import UserError
from webhook.model.text import did_you_mean, quoted

_PATHS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


class Selection(NamedTuple):
    cluster: dict[str, Any]
    user: dict[str, Any]


def files_named(kubeconfig: str | None) -> list[Path]:
    named = [kubeconfig] if kubeconfig else (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    return [Path(name).expanduser() for name in named if name]


def is_at_hand() -> bool:
    """Whether anything says how to reach a cluster."""
    return any(file.exists() for file in files_named(None)) or "KUBERNETES_SERVICE_HOST" in os.environ


def _read(file: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(file.read_bytes()) or {}
    except OSError as error:
        raise UserError(f"{file}: {error.strerror}") from None
    except yaml.YAMLError as error:  # its own message quotes the line, which may have a token
        mark = getattr(error, "problem_mark", None)
        raise UserError(f"{file}:{mark.line + 1 if mark else 1}: not valid YAML") from None
    if not isinstance(content, dict):
        raise UserError(f"{file}: not a kubeconfig")
    return content


def _entry(files: dict[Path, dict[str, Any]], what: str, name: str) -> dict[str, Any]:
    """The first of that name, with its paths made absolute."""
    entries = [(file, entry) for file, content in files.items() for entry in content.get(f"{what}s") or ()]
    for file, entry in entries:
        if str(entry.get("name")) == name:
            found = {k: v for k, v in (entry.get(what) or {}).items() if v not in (None, "")}
            folder = file.absolute().parent
            found |= {key: str(folder / found[key]) for key in _PATHS if key in found}
            if "/" in found.get("exec", {}).get("command", ""):
                found["exec"] = found["exec"] | {"command": str(folder / found["exec"]["command"])}
            return found
    hint = did_you_mean(name, [str(entry.get("name")) for _, entry in entries])
    raise UserError(f"it has no {what} {quoted(name)}{hint}")


def select(paths: list[Path], context: str | None) -> Selection:
    files = {path: _read(path) for path in paths}
    name = context or next(filter(None, (content.get("current-context") for content in files.values())), None)
    if not name:
        raise UserError("it has no current context; give --context")
    chosen = _entry(files, "context", str(name))
    user = _entry(files, "user", str(chosen["user"])) if "user" in chosen else {}
    return Selection(_entry(files, "cluster", str(chosen.get("cluster", ""))), user)
