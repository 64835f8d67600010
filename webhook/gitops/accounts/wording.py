"""Writes the sentences that say what happened to an unknown address, why it was not judged, and what to do."""

from pathlib import PurePosixPath

from webhook.files.discover import SUFFIXES
from webhook.gitops.accounts.ledger import Account
from webhook.model.text import plain, quoted
from webhook.repository.literal import TEMPLATES

MEANINGS = {"pool": "a pool", "pin": "a pinned address", "range": "a cluster's range"}
_MAKE_MANIFESTS = {".jsonnet": "Jsonnet", ".libsonnet": "Jsonnet", ".cue": "CUE"} | dict.fromkeys(
    TEMPLATES, "templates"
)
_OTHER_FORMATS = dict.fromkeys((".tf", ".tfvars", ".tftpl", ".hcl"), "Terraform") | {".sh": "shell scripts"}
_HAVE_VALUES = ("HelmRelease", "Application", "ApplicationSet", "HelmChart", "HelmChartConfig")
_BY_HAND = "Check it by hand."


def overlap_clause(account: Account) -> str:
    """Return a clause that names the claim which an address overlaps, or "" if there is none."""
    if account.touch is None:
        return ""
    claim, name = account.touch.claim, account.touch.judgement.target.name
    where = f" in cluster {plain(name)}" if name else ""
    if claim.role == "pin" and claim.owner and claim.span == account.written.span:
        return f", which {claim.owner.title} pins{where}"
    verb = "is in" if account.written.span and claim.span.contains(account.written.span) else "overlaps"
    return f", which {verb} {claim}{where}"


def value_of(account: Account) -> str:
    if account.written.span:
        return account.written.text
    return "an encrypted value" if account.written.text.startswith("ENC[") else "a computed value"


def what_happened(before: Account | None, after: Account | None) -> str:
    latest = after or before
    assert latest
    subject = quoted(latest.written.key) if latest.written.key else "this value"
    meaning = next((MEANINGS[side.meaning] for side in (after, before) if side and side.meaning in MEANINGS), "")
    subject += f", which seems to be {meaning}," if meaning else ""
    if not before:
        return f"{subject} is new, with {value_of(latest)}{overlap_clause(latest)}"
    if not after:
        return f"{subject} no longer has {value_of(before)}{overlap_clause(before)}"
    if not (before.written.span or after.written.span):
        return f"{subject} is {value_of(after)} that has changed"
    was = f"{value_of(before)}{overlap_clause(before)}," if before.touch and not after.touch else value_of(before)
    return f"{subject} was {was} and is now {value_of(after)}{overlap_clause(after)}"


def why_not_judged(account: Account, file: str, is_read: bool) -> str:
    """Say why an address was not judged, and what the user can do about it."""
    suffix, written = PurePosixPath(file).suffix.lower(), account.written
    if written.text.startswith("ENC["):
        return f"ipwarden decrypts nothing. {_BY_HAND}"
    if account.is_wanted:
        flag = f"--var {plain(written.key)}={written.text}"
        return f"a pool or a pin needs this variable, and nothing is seen to substitute it; give {flag}"
    if language := _MAKE_MANIFESTS.get(suffix):
        way_out = "Check it by hand, or give --render a command that prints the manifests."
        return f"ipwarden does not read {language}. {way_out}"
    if suffix not in SUFFIXES:
        return f"ipwarden does not read {_OTHER_FORMATS.get(suffix, 'this format')}. {_BY_HAND}"
    if not is_read:
        return f"nothing that was read includes this file. {_BY_HAND}"
    if written.header.kind in _HAVE_VALUES:
        way_out = "Check it by hand, or give --render a command that renders the chart."
        return f"ipwarden does not know what the chart does with this key. {way_out}"
    if written.header.kind:
        return f"ipwarden does not read this key of the kind {plain(written.header.kind)}. {_BY_HAND}"
    return f"ipwarden does not know what uses this key. {_BY_HAND}"
