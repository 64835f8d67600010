"""Two ways in which a controller holds back: a rate limit, and not fighting."""

_ROUNDS = 5
_ROUND_SECONDS = 60


class TokenBucket:
    def __init__(self) -> None:
        self._tokens = float("inf")
        self._counted = 0.0

    def reserve(self, now: float, rate: float, burst: int) -> float:
        """Take a token. Returns how long to wait before using it."""
        self._tokens = min(burst, self._tokens + (now - self._counted) * rate) - 1
        self._counted = now
        return max(0, -self._tokens / rate)


class Rivalry:
    """Tells a fight from an accident: in a fight, the repairs are undone too, round after round."""

    def __init__(self) -> None:
        # Recent writes, oldest first: the key whose reconcile made each, in which round, and when.
        self._written: dict[str, tuple[str, int, float]] = {}
        self._rounds: dict[str, tuple[int, float]] = {}

    def wrote(self, target: str, key: str, now: float) -> None:
        round_, since = self._rounds.get(key, (0, now))
        if now - since > _ROUND_SECONDS:
            round_ = 0
            del self._rounds[key]
        self._written.pop(target, None)
        self._written[target] = (key, round_, now)
        while now - self._written[oldest := next(iter(self._written))][2] > _ROUND_SECONDS:
            del self._written[oldest]

    def undone(self, target: str, now: float) -> bool:
        """Someone else changed `target`. Returns whether that makes it a fight."""
        if target not in self._written:
            return False
        key, round_, when = self._written.pop(target)
        if now - when > _ROUND_SECONDS:
            return False
        self._rounds[key] = (max(round_ + 1, self._rounds.get(key, (0, 0))[0]), now)
        return round_ + 1 >= _ROUNDS
