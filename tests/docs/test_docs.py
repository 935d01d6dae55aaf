"""What the docs name exists: pages, headings, commands, flags, settings, source files, make targets and tests."""

import re
import shlex
from pathlib import Path

import pytest
import typer.main

from sediment_assets.cli import app
from sediment_resources.frameworks import Frameworks
from sediment_resources.settings import Settings

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
MANUAL = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
SEDIMENT = typer.main.get_command(app)


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.relative_to(ROOT).as_posix())


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def code(page):
    """Each line of a shell block, and each span in backticks."""
    blocks = "".join(text for kind, text in FENCE.findall(page.read_text("utf-8")) if kind in ("sh", "console"))
    return [*blocks.replace("\\\n", "").splitlines(), *re.findall(r"`([^`]+)`", prose(page))]


def anchors(page):
    return {
        re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in re.findall(r"(?m)^#+ (.+)", prose(page))
    }


def links(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield target, (page.parent / path).resolve() if path else page, anchor


def unknown_word(line):
    """The first subcommand or flag that `sediment` would refuse. A word in capitals stands for any subcommand."""
    command = SEDIMENT
    for word in shlex.split(line, comments=True):
        if (flag := word.strip("[]").partition("=")[0]).startswith("--"):
            if flag not in {"--help", *(name for param in command.params for name in param.opts)}:
                return flag
        elif subcommands := getattr(command, "commands", None):
            if word not in subcommands:
                return None if word.isupper() or word == "…" else word
            command = subcommands[word]
    return None


@each([*MANUAL, ROOT / "CHANGELOG.md"])
def test_links_and_anchors_resolve(page):
    broken = [
        target for target, path, anchor in links(page) if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_index_lists_every_page():
    assert {*DOCS.rglob("*.md")} - {path for _, path, _ in links(DOCS / "README.md")} == {DOCS / "README.md"}


@each([*MANUAL, ROOT / "CHANGELOG.md"])
def test_commands_exist_with_their_flags(page):
    command = r'(?:^|[\s(]|bin/)sediment\s+((?:"[^"]*"|[^|>;&)])+)'
    shown = [line for text in code(page) for line in re.findall(command, text)]
    assert {line: word for line in shown if (word := unknown_word(line))} == {}


@pytest.mark.parametrize(
    ("line", "word"),
    [("export sft --out rows # --x", None), ("export kto --recipe kto", "--recipe"), ("policy drop a", "drop")],
)
def test_a_wrong_command_or_flag_is_noticed(line, word):
    assert unknown_word(line) == word


@each(MANUAL)
def test_source_files_and_make_targets_exist(page):
    shown, targets = "\n".join(code(page)), re.findall(r"(?m)^([\w-]+):", (ROOT / "Makefile").read_text("utf-8"))
    files = re.findall(r"(?<![\w/])(?:sediment_assets|sediment_resources|tests)/[\w/]+\.py", shown)
    assert [file for file in files if not (ROOT / file).exists()] == []
    assert [target for target in re.findall(r"(?m)^make ([\w-]+)", shown) if target not in targets] == []


def test_the_settings_page_has_every_setting():
    settings = {f"SEDIMENT_{name.upper()}" for name in (*Settings.model_fields, *Frameworks.model_fields)}
    assert {*re.findall(r"SEDIMENT_\w+", prose(DOCS / "reference/settings.md"))} == {*settings, "SEDIMENT_DEBUG"}


def test_each_difference_from_sediment_names_a_test():
    named = re.findall(r"`(test_\w+)`", prose(DOCS / "reference/compatibility.md"))
    source = "".join(file.read_text("utf-8") for file in ROOT.glob("tests/**/test_*.py"))
    assert named
    assert [name for name in named if f"def {name}" not in source] == []
