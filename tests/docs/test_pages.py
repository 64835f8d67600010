"""What the docs say inline: flags, configs and links. tests/cluster/test_docs.py runs their commands."""

import re
from argparse import ArgumentParser
from importlib import import_module

import pytest
import yaml

from tests.harness.warden import ROOT
from webhook.cli.config import parse_config
from webhook.cli.main import COMMANDS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_commands_and_their_flags_exist(page):
    for command, rest in re.findall(r"`ipwarden ([a-z]+)([^`]*)`", page.read_text()):
        assert command in COMMANDS
        parser = ArgumentParser()
        import_module(f"webhook.cli.{command}").add_arguments(parser)
        assert set(re.findall(r"--[a-z-]+", rest)) <= {
            "--config",
            "--help",
            *re.findall(r"--[a-z-]+", parser.format_usage()),
        }


def test_configs_load():
    blocks = [text for page in PAGES for text in re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.M | re.S)]
    configs = [text for text in blocks if "resources" not in yaml.safe_load(text)]
    assert len([parse_config(text, "docs") for text in configs]) > 5


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
