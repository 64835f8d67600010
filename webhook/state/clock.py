"""How long ago something happened in a cluster."""

from collections.abc import Hashable
from datetime import datetime

from webhook.model.meta import Object


class Clock:
    """Goes by the times that objects record. That is good enough for a report, and not for a decision."""

    def __init__(self, now: float) -> None:
        self.now = now  # by the API server's clock, where there is one

    def since(self, obj: Object, moment: Hashable, recorded: datetime | str | None) -> float:
        """Seconds since one of `obj.moments()`."""
        try:
            when = datetime.fromisoformat(recorded) if isinstance(recorded, str) else recorded
            return self.now - when.timestamp() if when else float("inf")
        except (ValueError, OverflowError):
            return float("inf")
