"""The edits that calls made, and the lines that each one added."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

import polars as pl

from sediment_assets.contracts.codec import Row
from sediment_assets.contracts.policy import SurvivalPolicy
from sediment_assets.derive.frames import Derived, derived, first_reason, skipped
from sediment_assets.derive.lines import hashed, plain_lines

EDIT = ["inference_call_id", "call_id"]
NEW_TEXT = {"Edit": "new_string", "MultiEdit": "new_string", "Write": "content", "NotebookEdit": "new_source"}
BATCH = 2000
_READ = pl.Schema({"path": pl.String(), "lines": pl.List(pl.String)})


def _string(value: Any, key: str) -> str:
    return text if isinstance(value, dict) and isinstance(text := value.get(key), str) else ""


def _written(tool: str, arguments: Row) -> Iterator[str]:
    for piece in pieces if isinstance(pieces := arguments.get("edits"), list) else [arguments]:
        new, old = (Counter(_string(piece, key).split("\n")) for key in (NEW_TEXT[tool], "old_string"))
        yield from (new - old).elements()


def _read(tool: str, arguments_json: str, decision_json: str | None) -> tuple[str, list[str]]:
    """Arguments may hold part of a line, or a whole file of which little is new: the client's own patch is better.

    That is, unless a person changed the edit before it was applied.
    """
    arguments, recorded = json.loads(arguments_json), json.loads(decision_json or "{}")
    path = (_string(arguments, "file_path") or _string(arguments, "notebook_path")).replace("\\", "/")
    patched = isinstance(recorded.get("added_lines"), list) and not recorded.get("user_modified")
    lines = map(str, recorded["added_lines"]) if patched else _written(tool, arguments)
    return path.encode(errors="replace").decode(), plain_lines(path, lines)


def judged_edits(
    replies: pl.DataFrame, call_decisions: pl.DataFrame, survival_policy: SurvivalPolicy | None
) -> Derived:
    """Each edit with a decision: its `path`, its added `lines`, and whether it was `applied` and never refused."""
    calls = replies if survival_policy else replies.clear()
    tools = calls.select("inference_call_id", "session_id", "tool_calls", edited_at="observed_at")
    tools = tools.explode("tool_calls").unnest("tool_calls").rename({"id": "call_id"})
    tools = tools.unique(EDIT, keep="first", maintain_order=True)
    decisions = call_decisions.explode("decisions").select(
        "inference_call_id", pl.col("decisions").struct.field("call_id", "accepted", "raw")
    )
    # A decision that names no tool call is about the whole response.
    overall = decisions.join(tools, on=EDIT, how="anti").drop("call_id")
    overall = overall.join(tools.select(EDIT), on="inference_call_id").with_columns(raw=pl.lit(None, pl.String))
    patches = pl.col("raw").filter(pl.col("raw").str.contains('"added_lines"', literal=True))
    verdicts = pl.concat([decisions, overall], how="diagonal").group_by(EDIT)
    edits = tools.filter(pl.col("name").is_in(list(NEW_TEXT)))
    edits = edits.join(verdicts.agg(applied=pl.col("accepted").all(), raw=patches.min()), on=EDIT).sort(EDIT)
    read = (
        pl.DataFrame([_read(*edit) for edit in batch.iter_rows()], _READ, orient="row")
        for batch in edits.select("name", "arguments", "raw").iter_slices(BATCH)
    )
    lines = pl.concat(
        batch.with_columns(hashed(pl.col("lines"))) for each in ([_READ.to_frame()], read) for batch in each
    )
    rows = edits.select(*EDIT, "session_id", "edited_at", "applied").hstack(lines)
    doubts = first_reason(
        edit_refused=~pl.col("applied"),
        no_added_lines=pl.col("lines").list.len() == 0,
        only_boilerplate=~pl.col("lines").list.eval(pl.element().struct["telling"]).list.any(),
    )
    rows = rows.with_columns(doubts, added_lines=pl.col("lines").list.len().cast(pl.Int64))
    return derived(rows, skipped(rows, "edit", file_path="path", detail="call_id"))


def traceable(judged_edits: pl.DataFrame) -> pl.DataFrame:
    """The edits that a commit can be said to carry."""
    return judged_edits.filter(pl.col("reason").is_null())


def named_files(edits: pl.DataFrame) -> pl.DataFrame:
    """Each `path` with each `file_path` that it may be in a repository: where the clone was is not recorded."""
    paths = {path: path.split("/") for path in edits["path"].unique()}
    tails = [(path, "/".join(parts[start:])) for path, parts in paths.items() for start in range(len(parts))]
    return pl.DataFrame(tails, dict.fromkeys(["path", "file_path"], pl.String), orient="row")
