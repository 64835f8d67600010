class Overloaded(Exception):
    pass


class Limit:
    """Admits so many at once, and refuses the rest: a queue would only turn overload into timeouts."""

    def __init__(self, most: int, what: str) -> None:
        self._free, self._what = most, what

    def __enter__(self) -> None:
        if self._free <= 0:
            raise Overloaded(f"too many {self._what}")
        self._free -= 1

    def __exit__(self, *_: object) -> None:
        self._free += 1
