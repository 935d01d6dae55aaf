"""The edits that a person refused, and whether the refusal stood."""

import polars as pl

from sediment_assets.contracts.policy import SurvivalPolicy
from sediment_assets.derive.branches import in_reach
from sediment_assets.derive.edits import judged_edits, named_files
from sediment_assets.derive.frames import COMMIT, Derived, attach, derived, first_reason, sift

CALL = "inference_call_id"
NAMED = ["session_id", "call_id"]
"""How a fact names a tool call or a response."""


def named_calls(names: pl.DataFrame, replies: pl.DataFrame) -> pl.DataFrame:
    """The call behind each name, how many `owners` the name has, and the `tool` call if it is that of one."""
    calls = replies.join(names, on="session_id", how="semi")
    owners = calls.select(CALL, "session_id", "observed_at", call_id="call_ids").explode("call_id")
    owners = owners.join(names, on=NAMED, how="semi", maintain_order="left").with_columns(owners=pl.len().over(NAMED))
    tools = calls.join(owners, on=CALL, how="semi").select(CALL, tool="tool_calls").explode("tool")
    tools = tools.with_columns(call_id=pl.col("tool").struct["id"])
    return attach(owners, tools, [CALL, "call_id"]).unique(NAMED, keep="first", maintain_order=True)


def _lines(edits: pl.DataFrame) -> pl.DataFrame:
    return edits.explode("lines").unnest("lines").filter("telling")


def _covered(refused: pl.DataFrame, found: pl.DataFrame) -> pl.Expr:
    """Whether an edit is one of those whose every line was found."""
    lacking = refused.join(found, on=[*NAMED, "line"], how="anti")
    return pl.struct(NAMED).is_in(found.join(lacking, on=NAMED, how="anti").select(NAMED).to_struct().implode())


def refusals(
    developer_decisions: pl.DataFrame,
    rejected_edits: pl.DataFrame,
    retry_linkages: pl.DataFrame,
    replies: pl.DataFrame,
    call_decisions: pl.DataFrame,
    edited_files: pl.DataFrame,
    branch_commits: pl.DataFrame,
    survival_policy: SurvivalPolicy | None,
) -> Derived:
    """Each refused tool call or response, with the person's `feedback`, and how it was `overturned`, if so.

    A refusal is often a question, and once that is answered the same text goes in.
    """
    facts = [developer_decisions.filter("explicit", ~pl.col("accepted")), rejected_edits]
    facts.append(retry_linkages.with_columns(call_id="rejected_call_id"))
    names = pl.concat(rows.select(*NAMED, "file_path") for rows in facts).drop_nulls()
    rows, unmatched = sift(
        attach(names.select(NAMED).unique(), named_calls(names, replies), NAMED).with_columns(detail="call_id"),
        "refusal",
        unmatched_decision_call_id=pl.col(CALL).is_null(),
        ambiguous_decision_call_id=pl.col("owners") > 1,
    )
    nearby = developer_decisions.join(names, on=["session_id", "file_path"], how="semi")
    taken = named_calls(nearby.filter("accepted").join(names, on=NAMED, how="anti"), replies)
    policy, later = survival_policy or SurvivalPolicy(), pl.col("observed_at_right") > pl.col("observed_at")
    arguments = pl.col("tool").struct["arguments"]
    repeated = rows.join(taken, left_on=["session_id", arguments], right_on=["session_id", arguments]).filter(later)

    calls = replies.join(pl.concat([rows.select(CALL), taken.select(CALL)]), on=CALL, how="semi")
    lines = _lines(judged_edits(calls, call_decisions, policy).rows).rename({"edited_at": "observed_at"})
    refused, at = lines.join(rows, on=NAMED, how="semi"), pl.col("observed_at")
    applied = refused.join(lines.filter("applied"), on=["session_id", "path", "line"]).filter(later)
    files = named_files(refused)
    added = _lines(edited_files.join(files, on="file_path")).join(branch_commits, on=COMMIT)
    committed = refused.join(added, on=["path", "line"]).filter(in_reach(pl.col("committed_at"), at, at, policy))
    overturned = first_reason(
        refused_text_applied=pl.struct(NAMED).is_in(repeated.select(NAMED).to_struct().implode())
        | _covered(refused, applied),
        refused_text_shipped=_covered(refused, committed),
    )
    said = rejected_edits.select(*NAMED, "rejection_id", "raw").unique(NAMED, keep="first")
    rows = attach(rows.with_columns(overturned=overturned), said, NAMED)
    rows = rows.with_columns(feedback=pl.col("raw").str.json_path_match("$.feedback")).drop("raw", "owners")
    return derived(rows.sort("observed_at", CALL, "call_id"), unmatched)
