"""`explain FILE --repo .` says which clusters get a file and why, and what each address in it is."""

from argparse import Namespace
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from webhook.features import FEATURES
from webhook.gitops.accounts.ledger import Account, Ledger
from webhook.gitops.accounts.wording import MEANINGS, overlap_clause, value_of
from webhook.gitops.receivers import Receiver, receivers_of
from webhook.gitops.result import Result
from webhook.model.config import CONFIG_FILE
from webhook.model.text import plain, printable, quoted
from webhook.output import terminal
from webhook.output.writer import dump_json
from webhook.repository.edits import MAX_SCANNED, scanned_text

_UNITS_SHOWN = 8
_NOT_READ = (
    "No cluster gets it, as far as ipwarden can tell. It is outside the paths that were read, or it is excluded or "
    "ignored, or it is no manifest and nothing that was read includes it."
)
_GUESS = (
    "A finding that rests on a guess can only warn. To settle it, list the file under its cluster's `paths` in "
    f"{CONFIG_FILE}, or under `exclude`."
)
_CLASSES = {
    "judged": "A judged address is read, and the rules decide on a change to it.",
    "refers": "An address marked `refers` only names something that is defined elsewhere.",
    "unknown": "An unknown address is not read. A change to it is reported if it seems to claim or touch something.",
}


def _heading(receiver: Receiver) -> str:
    if not receiver.is_cluster:
        return "No cluster is known to get it, so it is judged by itself"
    if receiver.name:
        return f"Cluster {plain(receiver.name)} gets it"
    return f"The alternative with {plain(receiver.label)} gets it" if receiver.label else "The only cluster gets it"


def _lines(receivers: list[Receiver]) -> Iterator[str]:
    for (heading, basis, reason), group in groupby(
        receivers, lambda receiver: (_heading(receiver), receiver.basis, receiver.reason)
    ):
        yield f"{heading} (basis: {basis}), because {printable(reason)}."
        alike = list(group)
        for receiver in alike[:_UNITS_SHOWN]:
            for number, step in enumerate(receiver.chain, 1):
                place = f"{printable(step.file)}:{step.line}"
                yield f"  {number}. {plain(step.object)} at {place} applies {plain(step.applies)}"
            yield f"  It is read as part of {plain(receiver.unit)}."
        if len(alike) > _UNITS_SHOWN:
            yield f"  And {len(alike) - _UNITS_SHOWN:,} more; -o json lists all."
    if not receivers:
        yield _NOT_READ
    elif any(receiver.basis == "guessed" for receiver in receivers):
        yield _GUESS


def _accounts(path: Path, result: Result) -> list[Account]:
    if (text := scanned_text(path)) is None:
        terminal.warn(f"{path} is over the limit of {MAX_SCANNED >> 20} MiB, and was not searched for addresses")
    name = result.judgements[0].claims.comparison.reads[-1].after.tree.display_name(path)
    return Ledger(result.judgements, result.request, FEATURES).accounts_in(name, text or "")


def _address_line(account: Account) -> str:
    written = account.written
    key = f" under {quoted(written.key)}" if written.key else ""
    seems = f", and seems to be {MEANINGS[account.meaning]}" if account.meaning in MEANINGS else ""
    return f"  line {written.line}: {value_of(account)}{key}{overlap_clause(account)}: {account.class_}{seems}"


def _address_fields(account: Account) -> dict[str, object]:
    written = account.written
    return {
        "line": written.line,
        "key": written.key or None,
        "address": written.text if written.span else None,
        "class": account.class_,
        "touches": str(account.touch.claim) if account.touch else None,
    }


def run(args: Namespace, result: Result) -> int:
    path = Path(args.target).resolve()
    receivers, accounts = receivers_of(path, result), _accounts(path, result)
    if args.output == "json":
        addresses = list(map(_address_fields, accounts))
        print(dump_json({"file": args.target, "clusters": receivers, "addresses": addresses}))
        return 0
    terminal.show([f"{plain(args.target)}:", *_lines(receivers)])
    if accounts:
        classes = [text for class_, text in _CLASSES.items() if any(account.class_ == class_ for account in accounts)]
        terminal.show(["", "Its addresses:", *map(_address_line, accounts), *classes])
    return 0
