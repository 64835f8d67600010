import json
import random

import pytest
import yaml

from tests.harness.warden import ROOT
from webhook.cli.main import run_command
from webhook.model.errors import UserError

SPLINTERS = [
    *"[]{}:,-#&*!|>'\"%@`?\t\n\r\0 \ufeff\u2028",
    *["\n---\n", "\n...\n", "<<: ", "&a ", "*a", "!!binary ", "{{ x }}", "${X}", "null", "~", "1e999", "9" * 5000],
    *['"\\ud800"', "kind: List\nitems: ", "? [a]: ", "0x", "[]", "{}", "true", "-1"],
]
VALUES = [None, True, -1, 1.5, 2**70, "", "x", "\ud800", "::", "0.0.0.0/0", "a/b", [], [None], [[]], [{}], {}, {"a": 1}]
SAMPLES = [path.read_text() for path in sorted((ROOT / "examples").glob("*/after/*.yaml"))]
DOCUMENTS = [json.dumps(document) for text in SAMPLES for document in yaml.safe_load_all(text)]
STATE = (ROOT / "examples/state.json").read_text()


def damaged_text(rng):
    text = rng.choice([*SAMPLES, STATE])
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(SPLINTERS) + text[at + rng.choice([0, 0, 1, 9]) :]
    return text.encode(rng.choice(["utf-8"] * 8 + ["utf-16"]))[: rng.choice([None] * 8 + [101])]


def damaged_value(rng):
    """Well-formed, with a value of the wrong shape somewhere."""

    node = root = json.loads(rng.choice([*DOCUMENTS, STATE]))
    while True:
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if rng.random() < 0.2 or not (node[key] and isinstance(node[key], dict | list)):
            node[key] = rng.choice(VALUES)
            return json.dumps(root).encode()
        node = node[key]


@pytest.mark.slow
@pytest.mark.parametrize("damage", [damaged_text, damaged_value])
def test_no_input_ends_in_a_traceback(damage, tmp_path, capfd):
    rng, file, outcomes = random.Random(1), tmp_path / "input.yaml", set()
    sound = str(ROOT / "examples/grow/after")
    for _ in range(600):
        file.write_bytes(damage(rng))
        role = rng.choice([[str(file)], [str(file)], [sound, f"--base={file}"], [sound, f"--state={file}"]])
        try:
            outcomes.add(run_command(["check", *role, "-o", rng.choice(["text", "json", "junit", "sarif"])]))
        except UserError as error:
            assert file.name in str(error)
            outcomes.add(2)
    assert outcomes == {0, 1, 2}
