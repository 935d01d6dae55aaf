"""The edits that calls made, and the lines that each one added."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from posixpath import normpath
from typing import Literal

import polars as pl

from sediment_assets.engine.table import Otherwise, step
from sediment_assets.frames import CALL, Derived, attach, derived, first_reason, skipped
from sediment_assets.policy.policy import SurvivalPolicy
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.scalars import Time
from sediment_assets.shapes.shape import Shape
from sediment_assets.sources.vocabulary import edits_of
from sediment_assets.tables.sessions.lines import Line, Run, hashed, plain_lines, wrapped

_TOOL_CALL = [CALL, "call_id"]
EDIT = [*_TOOL_CALL, "file_number"]
BATCH = 2000
SKIPS = {
    "edit_refused": "The edit was refused, or failed to apply.",
    "no_added_lines": "The edit only removes text, so no commit can be seen to carry it.",
    "only_boilerplate": "The edit adds only punctuation and words that any code is full of.",
}
_READ = pl.Schema(
    dict.fromkeys(_TOOL_CALL, pl.String())
    | {"file_number": pl.Int64(), "path": pl.String()}
    | dict.fromkeys(["lines", "runs"], pl.List(pl.String))
)


def _files(tool: str, arguments: Row, decisions: list[Row]) -> dict[str, Iterable[str]]:
    """Arguments may hold part of a line, or a whole file of which little is new: the client's own patch is better.

    That is, unless a person changed the edit before it was applied.
    """
    raws = {decision["file_path"]: json.loads(decision["raw"]) for decision in decisions}
    recorded: dict[str, Iterable[str]] = {
        path: map(str, raw["added_lines"])
        for path, raw in raws.items()
        if isinstance(raw.get("added_lines"), list) and not raw.get("user_modified")
    }
    edits = edits_of(tool, arguments)
    if edits and not edits[0].in_patch:
        recorded = {edits[0].path: next(iter(recorded.values()), edits[0].added)}
    files = recorded or {edit.path: edit.added for edit in edits}
    real_paths = {path: raw["real_path"] for path, raw in raws.items() if isinstance(raw.get("real_path"), str)}
    return {real_paths.get(path) or path: lines for path, lines in files.items()}


def _hashed_files(edits: Iterable[tuple[list[str], Mapping[str, Iterable[str]]]]) -> pl.DataFrame:
    """A row for each file of each tool call."""
    rows = []
    for ids, files in edits:
        for number, (path, lines) in enumerate(sorted(files.items())):
            plain = path and normpath(path.replace("\\", "/").encode(errors="replace").decode())
            rows.append((*ids, number, plain, added := plain_lines(plain, lines), wrapped(added)))
    read = pl.DataFrame(rows, _READ, orient="row").with_row_index()
    runs = read.select("index", "runs").explode("runs").drop_nulls()
    joined = hashed(pl.concat_list("runs")).list.first().struct["line"]
    runs = runs.select("index", runs=pl.struct(line=joined, lines=hashed(pl.col("runs").str.split("\n"))))
    rows_with_runs = attach(read.drop("runs"), runs.group_by("index").agg("runs"), "index")
    return rows_with_runs.drop("index").with_columns(hashed(pl.col("lines")))


def _read(tools: pl.DataFrame) -> pl.DataFrame:
    rows = tools.select(*_TOOL_CALL, "name", "arguments", "patches").iter_rows()
    return _hashed_files((ids, _files(tool, json.loads(given), decisions)) for *ids, tool, given, decisions in rows)


def decided_edits(replies: pl.DataFrame, call_decisions: pl.DataFrame) -> pl.DataFrame:
    """Each file of each tool call that has a decision."""
    tools = replies.select(CALL, "session_id", "tool_calls", edited_at="observed_at")
    tools = tools.explode("tool_calls").unnest("tool_calls").rename({"id": "call_id"})
    tools = tools.unique(_TOOL_CALL, keep="first", maintain_order=True)
    decisions = call_decisions.explode("decisions").select(
        CALL, pl.col("decisions").struct.field("call_id", "accepted", "explicit", "file_path", "raw")
    )
    # A decision that names no tool call is about the whole response.
    overall = decisions.join(tools, on=_TOOL_CALL, how="anti").drop("call_id")
    overall = overall.join(tools.select(_TOOL_CALL), on=CALL).drop("raw")
    patches = pl.struct("file_path", "raw").filter(pl.col("raw").str.contains('"added_lines"|"real_path"')).sort()
    verdicts = pl.concat([decisions, overall], how="diagonal").group_by(_TOOL_CALL)
    applied, refused = pl.col("accepted").all(), (pl.col("explicit") & ~pl.col("accepted")).any()
    tools = tools.join(verdicts.agg(applied=applied, refused_by_person=refused, patches=patches), on=_TOOL_CALL)
    files = pl.concat(map(_read, [tools.clear(), *tools.iter_slices(BATCH)]))
    return files.join(tools.drop("name", "arguments", "patches"), on=_TOOL_CALL)


def _written(shell_changes: pl.DataFrame) -> pl.DataFrame:
    """The files that commands wrote. Nobody is asked about those, so they have no decision."""
    commands = shell_changes.filter(pl.col("written").list.len() > 0).unique(_TOOL_CALL, keep="first")
    files = _hashed_files(
        (ids, {file["path"]: file["text"].split("\n") for file in written})
        for *ids, written in commands.select(*_TOOL_CALL, "written").iter_rows()
    )
    judged = commands.select(*_TOOL_CALL, "session_id", edited_at="observed_at", applied=True, refused_by_person=False)
    return files.join(judged, on=_TOOL_CALL)


def _with_moves(edits: pl.DataFrame, shell_changes: pl.DataFrame) -> pl.DataFrame:
    """Add each path that the session's later commands moved the file to, alone or with its folder."""
    moves, found = defaultdict(list), []
    each = shell_changes.select("session_id", "observed_at", "moved").explode("moved").unnest("moved").drop_nulls()
    for session, *move in each.iter_rows():
        moves[session].append(move)
    for session, edited_at, path in edits.select("session_id", "edited_at", "path").iter_rows():
        paths = [path]
        for moved_at, source, target in moves.get(session, ()):
            if moved_at >= edited_at and f"{paths[-1]}/".startswith(f"{source}/"):
                paths.append(target + paths[-1].removeprefix(source))
        found.append(paths[1:])
    return edits.with_columns(moved_to=pl.Series(found, dtype=pl.List(pl.String)))


class EditId(Shape):
    inference_call_id: str
    call_id: str
    file_number: int
    session_id: str


class Edit(EditId):
    edited_at: Time
    path: str
    moved_to: list[str]
    lines: list[Line]
    runs: list[Run]
    added_lines: int
    applied: bool
    refused_by_person: bool
    reason: Literal[tuple(SKIPS)] | None  # type: ignore[valid-type]


NO_JUDGED_EDIT = Otherwise("no_judged_edit", "The call made no edit that was applied or refused.")


@step(Edit, scope="session", skips=SKIPS, otherwise=[NO_JUDGED_EDIT])
def judged_edits(
    replies: pl.DataFrame,
    call_decisions: pl.DataFrame,
    shell_changes: pl.DataFrame,
    survival_policy: SurvivalPolicy | None,
) -> Derived:
    """Each edit that has a decision or that a command made: its `path`, added `lines`, and whether it was `applied`."""
    rows = decided_edits(replies if survival_policy else replies.clear(), call_decisions)
    rows = pl.concat([rows, _written(shell_changes).join(rows, on=_TOOL_CALL, how="anti")], how="diagonal")
    rows = _with_moves(rows.sort(EDIT), shell_changes)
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


def under_each_path(edits: pl.DataFrame) -> pl.DataFrame:
    """Each edit, and again with each `path` that its file was moved to."""
    return edits.with_columns(path=pl.concat_list("path", "moved_to").list.unique()).explode("path")
