class Overloaded(Exception):
    pass


class Limit:
    """Admits so many at once, and refuses the rest: a queue would only turn overload into timeouts."""

    def __init__(self, most: int, what: str) -> None:
        self._free, self._what = most, what

    def take(self, amount: int) -> None:
        if amount > self._free:
            raise Overloaded(f"too many {self._what}")
        self._free -= amount

    def give_back(self, amount: int) -> None:
        self._free += amount

    def __enter__(self) -> None:
        self.take(1)

    def __exit__(self, *_: object) -> None:
        self.give_back(1)
