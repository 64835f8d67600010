"""Hold a controller back: limit its rate of writes, and detect another writer that keeps undoing them."""

# A fight is this many rounds of writing and being undone, with at most this many seconds between the steps.
_ROUNDS = 5
_ROUND_SECONDS = 60


class TokenBucket:
    """A rate limiter that allows a burst, and after that a steady number of operations a second."""

    def __init__(self) -> None:
        self._tokens = float("inf")
        self._counted = 0.0

    def reserve(self, now: float, rate: float, burst: int) -> float:
        """Take a token, and return how many seconds to wait before using it."""
        self._tokens = min(burst, self._tokens + (now - self._counted) * rate) - 1
        self._counted = now
        return max(0, -self._tokens / rate)


class ConflictDetector:
    """Detects another writer that fights a controller over the same objects.

    One undone write may be an accident. In a fight, the controller's repairs are undone too, round after round.
    """

    def __init__(self) -> None:
        # For each object that was written recently, oldest first: the key that was reconciled, the round, and the time.
        self._written: dict[str, tuple[str, int, float]] = {}
        # For each key: how many rounds of its writes have been undone, and when that last happened.
        self._rounds: dict[str, tuple[int, float]] = {}

    def wrote(self, target: str, key: str, now: float) -> None:
        """Record that the controller wrote the object `target` while it reconciled `key`."""
        round_, since = self._rounds.get(key, (0, now))
        if now - since > _ROUND_SECONDS:
            round_ = 0
            del self._rounds[key]
        self._written.pop(target, None)
        self._written[target] = (key, round_, now)
        while now - self._written[oldest := next(iter(self._written))][2] > _ROUND_SECONDS:
            del self._written[oldest]

    def undone(self, target: str, now: float) -> bool:
        """Record that another writer changed the object `target`. Return whether this now counts as a fight."""
        if target not in self._written:
            return False
        key, round_, when = self._written.pop(target)
        if now - when > _ROUND_SECONDS:
            return False
        self._rounds[key] = (max(round_ + 1, self._rounds.get(key, (0, 0))[0]), now)
        return round_ + 1 >= _ROUNDS
