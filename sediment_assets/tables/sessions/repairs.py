"""Where a check failed, the agent edited, and the same check passed."""

from collections.abc import Mapping

import polars as pl

from sediment_assets.engine.table import Otherwise, table
from sediment_assets.facts.messages import Messages
from sediment_assets.frames import CALL, Derived, attach, derived, field_of_each, sift
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.scalars import CallId, Content, Id, SessionId, Time
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.sources.vocabulary import edits_of
from sediment_assets.tables.sessions.check_runs import result_of_run
from sediment_assets.tables.sessions.checks.changes import Flag, changes_surroundings, could_mend, flags
from sediment_assets.tables.sessions.checks.runners import Kind
from sediment_assets.tables.sessions.checks.shell import pipelines
from sediment_assets.tables.sessions.tool_calls import part_of


class Repair(Shape, schema="derived-artifacts/repair/v1", own=True):
    """A check that failed, the edits that followed, and the next run of that check, which passed."""

    session_id: SessionId
    failed_tool_call_id: Id = about("The tool call of the check's last failing run.")
    passed_tool_call_id: Id = about("The tool call of its passing run.")
    failed_inference_call_id: CallId
    passed_inference_call_id: CallId
    observed_at: Time = about("When the model asked for the passing run.")
    check: Content = about("The check, as in check_runs.")
    folder: Content = about("Where it ran.")
    kind: Kind = about("What it checks.")
    failing_tests: list[Content] = about("The tests that the failing run names.")
    edit_tool_call_ids: list[Id] = about("The edits that applied in between, in order.")
    file_paths: list[Content] = about("The files that they changed, sorted.")
    flags: list[Flag] = about("How it got round the check, if it did. Such a repair is not taught.")


SKIPS = {
    "no_edit": "A check failed and then passed, with no edit of code in between.",
    "other_cause": "Between a failure and a pass, something was installed or checked out, or another agent edited.",
    "moved_on": "Between a failure and a pass, the agent committed or passed a like check, and then edited again.",
    "conversation_changed": "A check failed in one conversation and passed in another, as after a compaction.",
}
NO_REPAIR = Otherwise("no_repair", "The call ran no check that went from a failure to a pass.")
BATCH = 200
_SAME = ["session_id", "folder", "check"]
_COMMITS = r"\bgit commit\b"
_STEP = ["position", "tool_call_id", "tool", "command", "paths", "said_in", "status"]
_JUDGED = pl.Schema({"flags": pl.List(pl.String), "reason": pl.String()})


def _red_then_green(check_runs: pl.DataFrame) -> pl.DataFrame:
    """Each failed run whose check's next verdict, in a later tool call, is a pass."""
    runs = check_runs.filter(pl.col("verdict") != "unknown").sort("session_id", "position", "place")
    following = {"passed_at": "position", "passed_place": "place", "passed_thread": "thread", "then": "verdict"}
    following |= {"passed_tool_call_id": "tool_call_id", "passed_inference_call_id": CALL, "observed_at": "observed_at"}
    runs = runs.with_columns(pl.col(column).shift(-1).over(_SAME).alias(name) for name, column in following.items())
    return runs.filter(pl.col("passed_at") > pl.col("ended"), verdict="failed", then="passed").with_row_index()


def _with_steps(pairs: pl.DataFrame, tool_calls: pl.DataFrame, check_runs: pl.DataFrame) -> pl.DataFrame:
    """Add the commands and the applied edits from the failing run to the passing one."""
    spans = pairs.select(
        "index", "session_id", "kind", ours="thread", position=pl.int_ranges("position", pl.col("passed_at") + 1)
    )
    calls = spans.explode("position").join(tool_calls, on=["session_id", "position"], maintain_order="left")
    edits = (pl.col("paths").list.len() > 0) & (pl.col("status") == "ok")
    passes = check_runs.filter(verdict="passed").select("session_id", "position", "kind", green=True).unique()
    calls = attach(calls, passes, ["session_id", "position", "kind"])
    settled = pl.col("green").fill_null(False) | pl.col("command").str.contains(_COMMITS).fill_null(False)
    steps = calls.group_by("index").agg(
        steps=pl.struct(_STEP).filter(edits | pl.col("command").is_not_null()),
        edit_tool_call_ids=pl.col("tool_call_id").filter(edits),
        file_paths=pl.col("paths").filter(edits).explode(keep_nulls=False).unique().sort(),
        moved_on=(edits & (settled & edits.cum_max()).cum_max()).any(),
        others_edited=(edits & (pl.col("thread") != pl.col("ours"))).any(),
    )
    return attach(pairs, steps, "index")


def _judged(pair: Row, texts: Mapping[bytes, str]) -> Row:
    edits, script, output = [], [], result_of_run(pair, texts, {}).output
    for step in pair["steps"]:
        if step["paths"] and step["status"] == "ok":
            edits += edits_of(step["tool"], part_of(texts[step["said_in"]], step["tool_call_id"], "arguments"))
        for place, pipeline in enumerate(pipelines(step["command"] or "")):
            if (
                (pair["position"], pair["place"])
                < (step["position"], place)
                < (pair["passed_at"], pair["passed_place"])
            ):
                script.append(pipeline)
    found, reason = list(flags(edits, script, pair["failing_tests"], output)), None
    if not found and not any(could_mend(edit, output) for edit in edits):
        reason = "no_edit"
    elif changes_surroundings(script):
        reason = "other_cause"
    return {"flags": found, "reason": reason}


@table(Repair, scope="session", skips=SKIPS, otherwise=[NO_REPAIR])
def repairs(check_runs: pl.DataFrame, tool_calls: pl.DataFrame, messages: Messages) -> Derived:
    """One row for each time that a check failed, the agent edited, and the same check passed."""
    pairs, found = _with_steps(_red_then_green(check_runs), tool_calls, check_runs), []
    for batch in pairs.iter_slices(BATCH):
        hashes = batch.select(pl.concat_list(field_of_each("steps", "said_in"), field_of_each("results", "result_in")))
        texts = messages.texts(hashes.to_series().explode())
        found += [_judged(pair, texts) for pair in batch.iter_rows(named=True)]
    rows, doubtful = sift(
        pairs.hstack(pl.DataFrame(found, _JUDGED)).with_columns(detail="tool_call_id"),
        "check_run",
        pl.col("reason"),
        conversation_changed=pl.col("thread") != pl.col("passed_thread"),
        other_cause=pl.col("others_edited"),
        moved_on=pl.col("moved_on"),
    )
    rows = rows.rename({"tool_call_id": "failed_tool_call_id", CALL: "failed_inference_call_id"})
    return derived(rows.select(*Repair.model_fields, "thread", "position", "passed_at", "ended_in"), doubtful)
