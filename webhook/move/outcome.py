"""Write how the move of one Service ended, and any difference from the plan, into its entry of the plan."""

from webhook.engine.kubectl import compact, kubectl
from webhook.model.moves import Move, Record
from webhook.model.service import Service
from webhook.model.text import listing, plain
from webhook.move import bodies
from webhook.move.bodies import Json
from webhook.move.plan import Entry, Stay
from webhook.servicecidr import commands, moving


def half_moved(entry: Entry, has_no_address: bool, failure: str) -> None:
    """Record that a move is unfinished, with the command that finishes it."""
    entry.outcome = "half-moved"
    entry.notes = [
        f"{'It has no ClusterIP now' if has_no_address else 'Its move is unfinished'}: {plain(failure)}\n"
        f"When that is fixed, finish it:\n{commands.finish_moves(entry.service)}"
    ]


def not_moved(entry: Entry, undo: Stay | None, failure: str) -> None:
    """Record why a Service was not moved. `undo` is the reason why an earlier run's move was undone, if it was."""
    why = failure or "another writer has changed it"
    entry.stays(undo or Stay("failed", f"It was not moved: {why}"))


def moved(entry: Entry, move: Move, ips: list[str], failure: str, was_put_back: bool) -> None:
    """Record a Service's new addresses. `was_put_back` says whether it got them from a write of this run."""
    entry.outcome, entry.new = "moved", ips
    if tuple(ips) != move.new:
        why = plain(failure) or f"{'the API server' if was_put_back else 'another writer'} gave it that"
        entry.deviates(f"It has {listing(ips)}, not {listing(move.new)} as planned: {why}")


def note_bridge(entry: Entry, move: Move, has_bridge: bool, failure: str) -> None:
    """Record the bridge of a Service that has moved, or why the planned one is missing."""
    if entry.bridge and not has_bridge:
        why = plain(failure) or "another writer removed it"
        entry.deviates(f"It has no bridge, so {listing(move.leaving)} no longer leads to it: {why}")
    entry.bridge = move.bridge if has_bridge else None


def note_lost_node_ports(entry: Entry, service: Service, stored: Json, record: Record) -> None:
    """Record the node ports that the stored Service no longer has, with the command that takes them back."""
    if lost := bodies.lost_node_ports(stored, record):
        patch = compact(bodies.node_ports_back(stored, record))
        entry.deviates(
            f"A node port has changed: by its record it had {moving.node_ports_text(lost)}. If that is right, take "
            "it back once it is free:\n" + kubectl("patch", service, "--type=merge", "-p", patch)
        )
