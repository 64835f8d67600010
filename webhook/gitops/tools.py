"""Running git and kustomize."""

import os
import subprocess

from webhook.model.errors import UserError

_TIMEOUT_SECONDS = 300


def run_tool(argv: list[str], failure: str, stdin: bytes = b"", **env: str) -> bytes:
    try:
        done = subprocess.run(argv, input=stdin, capture_output=True, env=os.environ | env, timeout=_TIMEOUT_SECONDS)
    except OSError as error:
        raise UserError(f"{failure}: cannot run {argv[0]}: {error.strerror}") from error
    except subprocess.TimeoutExpired:
        raise UserError(f"{failure}: {argv[0]} did not finish within {_TIMEOUT_SECONDS}s") from None
    if done.returncode:
        raise UserError(f"{failure}: {done.stderr.decode(errors='replace').strip()[-2000:]}".removesuffix(": "))
    return done.stdout
