"""The state that a command works on: from --state, or from a cluster, with progress on a terminal."""

import sys
import time
from argparse import Namespace
from collections.abc import Collection

from webhook.files.snapshot import read_state
from webhook.model.meta import Object
from webhook.model.text import printable
from webhook.state.state import State


def _status(text: str) -> None:
    """One line on standard error, which the next replaces."""
    if sys.stderr.isatty():
        print(f"\r{text:<60}\r", end="", file=sys.stderr, flush=True)


def warn(message: str) -> None:
    _status("")
    print(f"ipwarden: {printable(message)}", file=sys.stderr)


def load_state(args: Namespace, kinds: Collection[type[Object]]) -> tuple[State, float]:
    """The state, and the time at which it held."""
    now = time.time()
    try:
        if getattr(args, "state", None):
            _status("Reading the state")
            state, taken = read_state(args.state)
            return state, taken or now
        # Only here, so that an offline run imports no cluster client.
        from webhook.cli.cluster import with_cluster
        from webhook.live.survey import survey

        def progress(plural: str, count: int) -> None:
            _status(f"Listing {plural}: {count:,}")

        return with_cluster(args, lambda api: survey(api, kinds, progress, warn)), now
    finally:
        _status("")
