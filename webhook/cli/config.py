"""Loading `--config`."""

from collections.abc import Iterator
from typing import Any

import msgspec

from webhook.files.builder import Malformed
from webhook.files.documents import documents
from webhook.files.terminal import warn
from webhook.files.text import decode_text, read_bytes
from webhook.model.config import Config
from webhook.model.errors import UserError
from webhook.model.shape import Misfit, child, misfits, without_nulls
from webhook.model.text import did_you_mean, quoted
from webhook.policy.catalog import RULES

MAX_CONFIG = 2**20  # what a ConfigMap holds


def load_config(path: str | None) -> Config:
    return parse_config(decode_text(read_bytes(path, MAX_CONFIG), path), path) if path else Config()


def parse_config(text: str, name: str) -> Config:
    written = []
    for document in documents(text, name):
        try:
            if document.value is not None:
                written.append(document)
        except Malformed as error:
            raise document.error(error) from None
    if not written:
        return Config()
    document = written[-1]
    if len(written) > 1:
        raise UserError(f"{name}:{document.line()}: a configuration is one YAML document")
    data = _with_off(without_nulls(document.value))
    problems = [Misfit(d.field, f"is given twice, on lines {d.first} and {d.second}") for d in document.duplicates]
    problems += misfits(data, Config)
    if not problems:
        config = msgspec.convert(data, Config)
        problems = [*config.misfits(), *_unknown_rules(config)]
    if problems:
        raise UserError(
            "\n".join(f"{name}:{document.line(f)}: {f or 'the file'}: {why}" for f, why, *_ in problems[:20])
        )
    for field, why, *_ in config.doubts():
        warn(f"{name}:{document.line(field)}: {field}: {why}")
    return config


def _with_off(data: Any) -> Any:
    """YAML reads an unquoted `off` as false."""
    if isinstance(data, dict) and isinstance(data.get("rules"), dict):
        data["rules"] = {rule: "off" if level is False else level for rule, level in data["rules"].items()}
    return data


def _unknown_rules(config: Config) -> Iterator[Misfit]:
    named = {child("rules", rule): rule for rule in config.rules}
    named |= {f"waivers[{index}].rule": waiver.rule for index, waiver in enumerate(config.waivers)}
    for field, rule in named.items():
        if rule not in RULES:
            yield Misfit(field, f"unknown rule {quoted(rule)}{did_you_mean(rule, RULES)}")
