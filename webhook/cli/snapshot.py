import sys
from argparse import ArgumentParser, Namespace

import msgspec

from webhook.cli import flags
from webhook.cli.config import load_config
from webhook.cli.state import load_state
from webhook.files.snapshot import header_and_items
from webhook.files.writer import dump
from webhook.model.kinds import SUBJECTS


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_output(parser, ("json", "yaml"))
    flags.add_state(parser, "the cluster")


def run(args: Namespace) -> int:
    load_config(args.config)
    header, items = header_and_items(*load_state(args, [kind.model for kind in SUBJECTS]))
    if args.output == "yaml":
        print(dump({**header, "items": list(items)}), end="")
        return 0
    # An object a line, so that a snapshot that is kept in git has small diffs.
    write = sys.stdout.buffer.write
    write(msgspec.json.encode(header).removesuffix(b"}") + b',"items":[')
    for index, item in enumerate(items):
        write((b",\n" if index else b"\n") + msgspec.json.encode(item))
    write(b"\n]}\n")
    return 0
