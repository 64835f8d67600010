"""Writing to a terminal or a pipe."""

import msgspec


def print_json(value: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(value)).decode())
