"""The files that commands wrote, where the command holds the text, and those that they moved."""

import json
import re
from collections.abc import Iterator
from posixpath import basename, join, normpath, splitext

import polars as pl

from sediment_assets.engine.table import step
from sediment_assets.facts.messages import PAYLOAD_ROWS, Messages
from sediment_assets.frames import CALL, attach
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.scalars import Time
from sediment_assets.shapes.shape import Shape
from sediment_assets.shapes.text import unescape
from sediment_assets.sources.vocabulary import folder_of
from sediment_assets.tables.sessions.checks.shell import Pipeline, pipelines
from sediment_assets.tables.sessions.tool_calls import part_of

_MAY_CHANGE = r"\b(?:mv|tee)\s|\b(?:cat|echo|printf)\b(?s:.*)[^2]>"
_EXPANDED = re.compile(r"[$`\\]")
_NO_FILE = re.compile(r"[$`*?{]|^~|^/dev/|^$")


def _printed(command: Pipeline) -> str | None:
    """What a command prints, if its own words say all of it."""
    match command.words:
        case ["cat"] | ["cat", "-"] | ["tee", *_]:
            return command.document
        case ["printf", r"%s\n", *lines]:
            text = "\n".join(lines)
        case ["printf", form] | ["echo", "-e", form] if "%" not in form:
            text = form.replace(r"\n", "\n").replace(r"\t", "\t")
        case ["echo", *words] if words and not words[0].startswith("-"):
            text = " ".join(words)
        case _:
            return None
    return None if _EXPANDED.search(text) else text


def _operands(words: list[str]) -> list[str]:
    return [word for word in words if not word.startswith("-")]


def _written(command: Pipeline) -> Iterator[tuple[str, str]]:
    """Each file that takes what a command prints, and that text."""
    stages = [command.words, *command.filters]
    if (text := _printed(command)) and all(words[:1] == ["tee"] for words in command.filters):
        teed = [path for words in stages if words[0] == "tee" for path in _operands(words[1:])]
        yield from ((path, text) for path in filter(None, [command.saved_to, *teed]))


def _moved(command: Pipeline) -> Iterator[tuple[str, str]]:
    """Without the disk, a target counts as a folder if it ends in a slash, takes several, or lacks a file's suffix."""
    match _operands(command.words) if "-t" not in command.words else []:
        case ["mv", *sources, target] | ["git", "mv", *sources, target]:
            for source in map(normpath, sources):
                into = target.endswith("/") or len(sources) > 1 or (splitext(source)[1] and not splitext(target)[1])
                yield source, join(target, basename(source)) if into else target


def changes_of(script: str, start: str) -> Row:
    """What a script that succeeded has `written` and `moved`. Only the commands that must have run count."""
    texts: dict[str, list[str]] = {}
    moves = []
    commands = pipelines(script)
    for place, command in enumerate(commands):
        # What follows `&&` is known to have run only if the script's own exit code tells of it.
        sure = command.after == ";" or commands[place - 1].words[:1] in (["cd"], ["mkdir"])
        sure |= all(later.after == "&&" for later in commands[place:])
        if command.obscure or command.after == "||" or not sure or _NO_FILE.search(command.folder or "."):
            continue
        folder = join(start.replace("\\", "/"), command.folder)
        for path, text in _written(command):
            if not _NO_FILE.search(path):
                texts.setdefault(normpath(join(folder, path)), []).append(text)
        for paths in _moved(command):
            if not any(map(_NO_FILE.search, paths)):
                moves.append({"source": normpath(join(folder, paths[0])), "target": normpath(join(folder, paths[1]))})
    return {"written": [{"path": path, "text": "\n".join(each)} for path, each in texts.items()], "moved": moves}


class Written(Shape):
    path: str
    text: str


class Move(Shape):
    source: str
    target: str


class _Changes(Shape):
    written: list[Written]
    moved: list[Move]


class ShellChange(_Changes):
    session_id: str
    inference_call_id: str
    call_id: str
    observed_at: Time


@step(ShellChange, scope="session")
def shell_changes(tool_calls: pl.DataFrame, inference_calls: pl.DataFrame, messages: Messages) -> pl.DataFrame:
    """Each command that succeeded and wrote or moved files, in order."""
    commands = tool_calls.filter(pl.col("command").str.contains(_MAY_CHANGE), status="ok")
    commands, found = attach(commands, inference_calls.select(CALL, "raw"), CALL), []
    for batch in commands.iter_slices(PAYLOAD_ROWS):
        texts = messages.texts(batch["said_in"])
        for row, payload in zip(batch.iter_rows(named=True), messages.payloads(batch["raw"]), strict=True):
            client = stated if isinstance(stated := json.loads(payload or "{}"), dict) else {}
            start = folder_of(part_of(texts[row["said_in"]], row["tool_call_id"], "arguments"), client)
            script, start = (text.encode(errors="replace").decode() for text in (unescape(row["command"]), start))
            found.append(changes_of(script, start))
    rows = commands.hstack(pl.DataFrame(found, schema_of(_Changes)))
    return rows.filter(pl.any_horizontal(pl.col("written", "moved").list.len() > 0)).rename({"tool_call_id": "call_id"})
