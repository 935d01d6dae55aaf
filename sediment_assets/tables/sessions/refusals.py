"""The edits that a person refused, and whether the refusal stood."""

from typing import Literal

import polars as pl

from sediment_assets.engine.table import step
from sediment_assets.facts.messages import ToolCallPart
from sediment_assets.frames import CALL, Derived, attach, derived, first_reason, sift
from sediment_assets.policy.policy import SurvivalPolicy
from sediment_assets.shapes.scalars import Time
from sediment_assets.shapes.shape import Shape
from sediment_assets.tables.attribution.edited_files import TOUCHED, in_reach
from sediment_assets.tables.sessions.call_decisions import UNOWNED, called_at, with_owners
from sediment_assets.tables.sessions.judged_edits import decided_edits, named_files

NAMED = [CALL, "call_id"]
"""A tool call or a response, even if a provider repeats its ids."""
OVERTURNED = {
    "refused_text_applied": "The session later applied the refused text, so the refusal is no evidence against it.",
    "refused_text_shipped": "Commits add the refused text after all, so the refusal is no evidence against it.",
}


def named_calls(names: pl.DataFrame, replies: pl.DataFrame) -> pl.DataFrame:
    """Add the call behind each `call_id`, how many `owners` the id has, and the `tool` call if it is that of one."""
    calls = replies.join(names, on="session_id", how="semi")
    rows = with_owners(names, calls, ["session_id", "call_id"]).drop("owner_session")
    tools = calls.join(rows, on=CALL, how="semi").select(CALL, tool="tool_calls").explode("tool")
    tools = tools.with_columns(call_id=pl.col("tool").struct["id"]).unique(NAMED, keep="first")
    return attach(attach(rows, calls.select(CALL, "observed_at"), CALL), tools, NAMED)


def refused_sides(retry_linkages: pl.DataFrame) -> pl.DataFrame:
    return retry_linkages.with_columns(called_at("retry_linkage_id", "rejected_called_at"), call_id="rejected_call_id")


def _lines(edits: pl.DataFrame) -> pl.DataFrame:
    return edits.explode("lines").unnest("lines").filter("telling")


def _covered(refused: pl.DataFrame, found: pl.DataFrame) -> pl.Expr:
    """Whether an edit is one of those whose every line was found."""
    lacking = refused.join(found, on=[*NAMED, "line"], how="anti")
    return pl.struct(NAMED).is_in(found.join(lacking, on=NAMED, how="anti").select(NAMED).to_struct().implode())


class Refusal(Shape):
    session_id: str
    call_id: str
    rejection_id: str | None
    inference_call_id: str
    observed_at: Time
    tool: ToolCallPart | None
    detail: str
    overturned: Literal["refused_text_applied", "refused_text_shipped"] | None
    feedback: str | None


@step(Refusal, scope="session", via={"edited_files": TOUCHED}, order=["observed_at", *NAMED], skips=UNOWNED)
def refusals(
    developer_decisions: pl.DataFrame,
    rejected_edits: pl.DataFrame,
    retry_linkages: pl.DataFrame,
    replies: pl.DataFrame,
    call_decisions: pl.DataFrame,
    edited_files: pl.DataFrame,
    survival_policy: SurvivalPolicy | None,
) -> Derived:
    """Each refused tool call or response, with the person's `feedback`, and how it was `overturned`, if so.

    A refusal is often a question, and once that is answered the same text goes in.
    """
    decisions, named = developer_decisions.with_columns(called_at("decision_id")), ["session_id", "call_id"]
    facts = [
        decisions.filter("explicit", ~pl.col("accepted")).select(*named, "file_path", "called_at"),
        rejected_edits.select(*named, "file_path", called_at("rejection_id"), "rejection_id", "raw"),
        refused_sides(retry_linkages).select(*named, "file_path", "called_at"),
    ]
    names = named_calls(pl.concat(facts, how="diagonal").drop_nulls("call_id"), replies)
    rows, unmatched = sift(
        names.sort("rejection_id", nulls_last=True)
        .unique(["session_id", *NAMED], keep="first")
        .select(pl.exclude("file_path"), detail="call_id"),
        "refusal",
        unmatched_decision_call_id=pl.col(CALL).is_null(),
        ambiguous_decision_call_id=pl.col("owners") > 1,
    )
    nearby = decisions.filter("accepted").join(names, on=["session_id", "file_path"], how="semi")
    taken = named_calls(nearby.select(*named, "called_at"), replies).join(names, on=NAMED, how="anti")
    policy, later = survival_policy or SurvivalPolicy(), pl.col("observed_at_right") > pl.col("observed_at")
    arguments = pl.col("tool").struct["arguments"]
    repeated = rows.join(taken, left_on=["session_id", arguments], right_on=["session_id", arguments]).filter(later)

    calls = replies.join(pl.concat([rows.select(CALL), taken.select(CALL)]), on=CALL, how="semi")
    lines = _lines(decided_edits(calls, call_decisions)).rename({"edited_at": "observed_at"})
    refused, at = lines.join(rows, on=NAMED, how="semi"), pl.col("observed_at")
    applied = refused.join(lines.filter("applied"), on=["session_id", "path", "line"]).filter(later)
    files = named_files(refused)
    added = _lines(edited_files.join(files, on="file_path"))
    committed = refused.join(added, on=["path", "line"]).filter(in_reach(pl.col("committed_at"), at, at, policy))
    overturned = first_reason(
        refused_text_applied=pl.struct(NAMED).is_in(repeated.select(NAMED).to_struct().implode())
        | _covered(refused, applied),
        refused_text_shipped=_covered(refused, committed),
    )
    rows = rows.with_columns(overturned=overturned, feedback=pl.col("raw").str.json_path_match("$.feedback"))
    return derived(rows.sort("observed_at", CALL, "call_id"), unmatched)
