"""Edits that did not apply because their text was wrong, and the retries that the same request could have given."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

import polars as pl

from sediment_assets.engine.table import step
from sediment_assets.facts.messages import Messages
from sediment_assets.frames import CALL, Derived, attach, derived, sift
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.sources.vocabulary import command_of, edits_of, is_misfit, quoted_by, replacement_of, result_of
from sediment_assets.tables.sessions.checks.changes import changes_surroundings
from sediment_assets.tables.sessions.checks.commands import program
from sediment_assets.tables.sessions.checks.shell import pipelines
from sediment_assets.tables.sessions.openings import typed
from sediment_assets.tables.sessions.tool_calls import part_of

Unpaired = Literal["no_retry", "retry_elsewhere", "retry_knew_more"]

BATCH = 50
SKIPS = {
    "text_not_at_fault": "An edit failed for another cause than its text, such as a file that had to be read first.",
    "file_may_have_changed": "An edit did not fit, but a person, a command or another agent may have changed the file.",
}
_LINE_NUMBER = re.compile(r"(?m)^ *\d+[→\t]")
_REWRITES = re.compile(
    r"(?:\S+ (?:run )?)?(?:\w*fmt|format|goimports|black|isort)(?: |$)|(?:sed|perl) -\w*i|.*(?: --write| --fix|:fix)\b"
)
_JUDGED = pl.Schema({"reason": pl.String(), "unpaired": pl.String()})


class Misfit(Shape):
    session_id: str
    position: int
    inference_call_id: str
    tool_call_id: str
    paths: list[str]
    retry_tool_call_id: str | None = about("The next edit of the file that applied.")
    retry_inference_call_id: str | None
    unpaired: Unpaired | None = about("Why that is no better answer to the same request.")


class Seen(NamedTuple):
    text: str
    unsettles: bool
    """Whether files may have changed at this point, in ways that the model was not shown."""


def _rewrites_files(command: str) -> bool:
    script = pipelines(command)
    return changes_surroundings(script) or any(_REWRITES.match(" ".join(program(each.words))) for each in script)


def _seen(message: Row) -> Iterator[Seen]:
    for part in message["parts"]:
        if "result" in part:
            yield Seen(_LINE_NUMBER.sub("", result_of(part["result"]).output), False)
        elif "arguments" in part:
            edits, command = edits_of(part["name"], part["arguments"]), command_of(part["name"], part["arguments"])
            written = [replacement_of(part["arguments"])[1], *(line for edit in edits for line in edit.added)]
            yield Seen("\n".join(written), bool(command and _rewrites_files(command)))
        else:
            yield Seen(str(part.get("content")), any(typed([message])))


def _may_be_stale(quoted: list[str], prompt: list[Seen], shared: bool) -> bool:
    """Whether the model saw every line that it quotes, but some only before the files may have changed."""
    lines = {line.strip() for text in quoted for line in text.split("\n")}
    settled = max((place for place, seen in enumerate(prompt) if seen.unsettles), default=0)
    whole, recent = ("\n".join(seen.text for seen in part) for part in (prompt, prompt[settled:]))
    return all(line in whole for line in lines) and (shared or not all(line in recent for line in lines))


def _changes(tool: str, arguments: Row) -> set[str]:
    edits = edits_of(tool, arguments)
    lines = [line for edit in edits for line in edit.added] or [line for edit in edits for line in edit.removed or ()]
    return {line.strip() for line in lines if any(map(str.isalnum, line))}


def _unpaired(failed: set[str], retry: set[str], quoted: list[str], prompt: list[Seen]) -> Unpaired | None:
    if not 2 * len(failed & retry) >= max(len(failed), len(retry)) > 0:
        return "retry_elsewhere"
    known = "\n".join([*(seen.text for seen in prompt), *failed])
    needed = {*quoted, *re.findall(r"\w+", " ".join(retry - failed))}
    return None if quoted and all(text in known for text in needed) else "retry_knew_more"


def _judged(row: Row, texts: Mapping[bytes, str], shown: Mapping[bytes, list[Seen]]) -> tuple[str | None, str | None]:
    prompt = [seen for digest in row["input_messages"] for seen in shown[digest]]
    failed = row["tool"], part_of(texts[row["said_in"]], row["tool_call_id"], "arguments")
    if (quoted := quoted_by(*failed)) and _may_be_stale(quoted, prompt, row["shared"]):
        return "file_may_have_changed", None
    if not row["retry_in"]:
        return None, "no_retry"
    retry = row["retry_tool"], part_of(texts[row["retry_in"]], row["retry_tool_call_id"], "arguments")
    return None, _unpaired(_changes(*failed), _changes(*retry), quoted_by(*retry), prompt)


def _judgements(failed: pl.DataFrame, messages: Messages) -> Iterator[tuple[str | None, str | None]]:
    for batch in failed.iter_slices(BATCH):
        hashes = batch.select(pl.concat_list("input_messages", "said_in", "retry_in").explode().drop_nulls())
        texts = messages.texts(hashes.to_series())
        shown = {digest: list(_seen(json.loads(text))) for digest, text in texts.items()}
        yield from (_judged(row, texts, shown) for row in batch.iter_rows(named=True))


def _with_neighbours(failed: pl.DataFrame, edits: pl.DataFrame) -> pl.DataFrame:
    """Add each one's retry, and whether it `shared` a file with another conversation that ran meanwhile."""
    edit, applied = ["session_id", "position"], edits.filter(status="ok").explode("paths")
    near = failed.select(*edit, "paths", "thread", "began").explode("paths").join(applied, on=["session_id", "paths"])
    ours, theirs = pl.col("thread") == pl.col("thread_right"), pl.col("position_right")
    retry = {"retry_tool_call_id": "tool_call_id", "retry_inference_call_id": CALL, "retry_in": "said_in"}
    later = ours & (theirs > pl.col("position"))
    found = (
        near.sort(theirs)
        .group_by(edit)
        .agg(
            **{name: pl.col(column).filter(later).first() for name, column in (retry | {"retry_tool": "tool"}).items()},
            shared=(~ours & theirs.is_between("began", "position")).any(),
        )
    )
    return attach(failed, found, edit)


@step(Misfit, scope="session", skips=SKIPS)
def misfits(
    tool_calls: pl.DataFrame, crossings: pl.DataFrame, inference_calls: pl.DataFrame, messages: Messages
) -> Derived:
    """Each edit that did not apply because its text was wrong, with its retry."""
    edits = tool_calls.with_columns(began=pl.min("position").over("thread")).filter(pl.col("paths").list.len() > 0)
    failed = edits.filter(status="error").with_columns(detail="tool_call_id")
    texts = messages.texts(failed["result_in"])
    results = (part_of(texts[digest], name, "result") for digest, name in failed["result_in", "tool_call_id"].rows())
    at_fault = pl.lit(pl.Series(map(is_misfit, results), dtype=pl.Boolean))
    failed = attach(failed, crossings.with_columns(crossed=True), ["session_id", "position"])
    failed, blameless = sift(failed, "edit", text_not_at_fault=~at_fault, file_may_have_changed=pl.col("crossed"))
    failed = attach(_with_neighbours(failed, edits), inference_calls.select(CALL, "input_messages"), CALL)
    judged = failed.hstack(pl.DataFrame(list(_judgements(failed, messages)), _JUDGED, orient="row"))
    rows, doubtful = sift(judged, "edit", pl.col("reason"))
    return derived(rows, blameless, doubtful)
