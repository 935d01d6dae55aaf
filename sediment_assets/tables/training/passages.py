"""Text as hashes of its lines, and whether a passage of them stands in other text.

A passage has `lines`, of which a text must hold the `needed` number, and an `owner` that it is a passage of.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from sediment_assets.engine.quarantine.withheld import lines_in
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.shape import Shape
from sediment_assets.sources.vocabulary import edits_of, quoted_by
from sediment_assets.tables.sessions.replies import strings_in

ANSWER_LINES = 3
MOST = 0.8
"""The share of its own lines by which a passage stands in a text, so that a few later changes do not hide it."""
EXAMPLE_LINES, EXAMPLE_CHARACTERS = 10, 60
_DECORATION = r"^(?:[\w./-]+?[:-])??\d+(?:[:-]|\\+(?:t|u2192))|\\+[tr]|[\s\\+-]"
"""A line's number and file, spacing, a diff's signs, and the escapes of JSON within JSON."""

Draft = tuple[list[str], float]
"""The lines of a passage, and the share of them that is needed."""


class Passage(Shape):
    lines: list[int]
    needed: int


def hashed_lines(texts: pl.DataFrame) -> pl.DataFrame:
    """In the place of the JSON column `text`, each `line` of its strings."""
    bare = lines_in(texts).with_columns(pl.col("text").str.replace_all(_DECORATION, "")).filter(pl.col("text") != "")
    return bare.with_columns(line=pl.col("text").hash().reinterpret(signed=True)).drop("text")


def passages(drafts: Iterable[tuple[Any, Draft]], owners: type[pl.DataType]) -> pl.DataFrame:
    """A passage for each owner and draft."""
    columns = pl.Schema({"owner": owners(), "text": pl.String(), "share": pl.Float64()})
    rows = pl.DataFrame([(owner, json.dumps(lines), share) for owner, (lines, share) in drafts], columns, orient="row")
    each = hashed_lines(rows.with_row_index()).group_by("index", "owner", "share", maintain_order=True)
    needed = (pl.col("lines").list.len() * pl.col("share")).round(6).ceil().cast(pl.Int64)
    return each.agg(lines=pl.col("line").unique().sort()).select("owner", "lines", needed=needed)


def _lines(text: str) -> list[str]:
    return [line for line in text.split("\n") if line.strip()]


def added_by(patch: str) -> Iterator[Draft]:
    added = [line[1:] for line in _lines(patch) if line[0] == "+" and line[1:].strip() and not line.startswith("+++ ")]
    if len(added) >= ANSWER_LINES:
        yield added, MOST


def _written(text: str, quotes: list[str]) -> Iterator[Draft]:
    """An edit repeats old lines around its own, and the first and last of those may be parts of lines."""
    lines, old = _lines(text), {line for quote in quotes for line in _lines(quote)}
    if len(lines) >= ANSWER_LINES and text not in quotes:
        own = [line for line in lines if line not in old]
        whole = lines[lines[0] in old : len(lines) - (lines[-1] in old)]
        yield (own, MOST) if len(own) >= ANSWER_LINES else (whole, 1)


def answers_in(message: Row) -> Iterator[Draft]:
    """What a response says, or gives a tool, in three lines or more."""
    for part in message["parts"]:
        if part["type"] == "text":
            yield from _written(part["content"], [])
        elif part["type"] == "tool_call":
            quotes = quoted_by(part["name"], part["arguments"])
            patched = ("\n".join(edit.added) for edit in edits_of(part["name"], part["arguments"]) if edit.in_patch)
            for text in (*strings_in(part["arguments"]), *patched):
                yield from _written(text, quotes)


def examples_in(value: Any) -> Iterator[Draft]:
    """The texts of an evaluation set in pieces, so that a row which holds a part of one overlaps it."""
    for text in strings_in(value):
        is_patch = text.startswith(("diff --git ", "--- ")) and "\n@@ " in text
        for lines in [lines for lines, _ in added_by(text)] if is_patch else [_lines(text)]:
            for start in range(0, max(len(lines) - EXAMPLE_LINES // 2, 1), EXAMPLE_LINES // 2):
                if len("".join("".join(piece := lines[start : start + EXAMPLE_LINES]).split())) >= EXAMPLE_CHARACTERS:
                    yield piece, MOST


def unseen(passages: pl.DataFrame, seen: Iterable[pl.Series]) -> pl.DataFrame:
    """What is left of each passage, and still needed, beside the lines that were seen. Those only stream past."""
    if passages.is_empty():
        return passages
    # A bitmap of the wanted lines lets few others through, which do no harm, and is much faster than a set of them.
    wanted = passages["lines"].explode().drop_nulls()
    slots = 32 * len(wanted) + 1
    taken = pl.repeat(False, slots, eager=True).scatter((wanted % slots).sort(), True)
    known = pl.concat([wanted.clear(), *(lines.filter(taken[lines % slots]).unique() for lines in seen)]).implode()
    rest = pl.col("lines").list.filter(~pl.element().is_in(known))
    return passages.with_columns(lines=rest, needed=pl.col("needed") - pl.col("lines").list.len() + rest.list.len())


def held(passages: pl.DataFrame, lines: pl.DataFrame) -> pl.DataFrame:
    """Each passage with each `holder` among whose distinct lines it stands.

    Only holders of one of its rarest lines can, so a line that stands everywhere does not multiply the work.
    """
    each = passages.with_row_index("passage").explode("lines").rename({"lines": "line"})
    lines = lines.join(each, on="line", how="semi")
    counted = each.join(lines.group_by("line").len(), on="line")
    rarest = counted.filter((pl.col("len").rank("ordinal", descending=True) >= pl.col("needed")).over("passage"))
    pairs = rarest.join(lines, on="line").select("passage", "holder").unique()
    found = pairs.join(counted, on="passage").join(lines, on=["holder", "line"], how="semi")
    return found.filter(pl.len().over("passage", "holder") >= pl.col("needed")).unique(["passage", "holder"])
