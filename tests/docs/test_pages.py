"""The manual names only pages, headings and flags that exist."""

import re

import pytest

from docs.manual import PAGES, ROOT, commands, read
from fastagents import cli
from fastagents.config.reference import reference_text
from fastagents.config.schema import make_schema

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return re.sub(r"```.*?```", "", read(page), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def described_keys(schema):
    if isinstance(schema, dict):
        yield from (key for key, entry in schema.get("properties", {}).items() if "description" in entry)
    for part in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        yield from described_keys(part)


def test_the_key_reference_is_current(capsys):
    assert cli.main(["schema", "--markdown"]) == 0
    assert read("docs/keys.md") == capsys.readouterr().out, "Run: fastagents schema --markdown --output docs/keys.md"


def test_the_key_reference_has_every_key_of_the_schema():
    listed = {name.replace("-", "_") for name in re.findall(r"^\| `(?:--)?([\w-]+)`", reference_text(), re.MULTILINE)}
    assert listed == set(described_keys(make_schema())) - {"min", "max"}  # docs/tuning.md shows these two


@each_page
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_leads_to_every_page():
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name}" not in read("README.md")] == []


@each_page
def test_commands_take_their_flags(page, capsys):
    """This also covers those that test_guides.py cannot run, for want of other machines or of time."""
    for program, *words in commands(page):
        if program == "fastagents-learn":
            assert cli.learn(["--help"]) == 0
        else:
            assert cli.main([*words[: 2 if words[0] == "cluster" else 1], "--help"]) == 0
            if words[0] == "tune":  # it passes the others on
                cli.learn(["--help"])
        known = re.findall(r"--[\w-]+", capsys.readouterr().out)
        assert [word for word in words if word.startswith("--") and word not in known] == []
