"""What became of each edit by the end of its session."""

from typing import Annotated, Literal

import polars as pl

from sediment_assets.engine.table import Otherwise, table
from sediment_assets.frames import CALL, Derived, attach, field_of_each, first_reason
from sediment_assets.shapes.scalars import Count, Harness, Id, OrgId, SessionId, Share
from sediment_assets.shapes.shape import Shape, Stamp, Stored, about
from sediment_assets.tables.fields import Stamped
from sediment_assets.tables.sessions.edit_scores import OBSERVED, RetentionBasis
from sediment_assets.tables.sessions.judged_edits import EDIT

FATE = Stamp("1", digest=None)
DELETED, UNMODIFIED = 0.1, 0.9
EXTERNAL = ["external_lines_added", "external_lines_removed"]
ORDER = [*OBSERVED, "observation_id"]
EditFate = Literal["deleted", "partially_modified", "unmodified"]


class Fate(Shape, schema="derived-artifacts/fate/v3"):
    """How much of an applied edit its file still held when it was looked at."""

    observation_id: Id = about("The edit observation; or `git:`, the call, the tool call and its file's number.")
    org_id: OrgId
    agent_harness: Harness
    session_id: SessionId
    call_id: Id = about("The tool call that made the edit.")
    score: Share = about(
        "The share of the edit that the file has: of its runs of four characters, or by git of its lines."
    )
    fate: EditFate = about("deleted up to a score of 0.1, and unmodified from 0.9.")
    external_lines_added: Count | None = about("Lines that others added from this edit on; null if any is unknown.")
    external_lines_removed: Count | None = about("Lines that others removed in that time.")
    provenance: Annotated[Stamped, FATE]
    basis: Annotated[RetentionBasis, Stored.EXTRA] = about("Whether a hook observed the file, or git shows it.")
    inference_call_id: Annotated[str | None, Stored.EXTRA] = about("The call, if one alone has that tool call.")


def _from_git(edit_retentions: pl.DataFrame, call_decisions: pl.DataFrame) -> pl.DataFrame:
    harness = field_of_each("decisions", "agent_harness").list.first()
    edits = edit_retentions.group_by(*EDIT, "session_id").agg(score=pl.max("session_end_share")).drop_nulls()
    rows = edits.join(call_decisions.group_by("session_id").agg(agent_harness=harness.min()), on="session_id")
    name = pl.format("git:{}:{}:{}", *EDIT)
    return rows.select(*OBSERVED, "score", CALL, observation_id=name, basis=pl.lit("git"))


UNMEASURED = Otherwise("not_measured", "The call has no edit that a hook observed or that went into a commit.")


@table(Fate, scope="session", order=ORDER, otherwise=[UNMEASURED])
def fates(
    edit_scores: pl.DataFrame, edit_retentions: pl.DataFrame, call_decisions: pl.DataFrame, call_names: pl.DataFrame
) -> Derived:
    """One row per observed or committed edit: whether its session ended with it deleted, modified or left alone."""
    score, counts = pl.col("score"), pl.col(EXTERNAL)
    fate = first_reason(deleted=score <= DELETED, unmodified=score >= UNMODIFIED, partially_modified=score > DELETED)
    gaps = pl.any_horizontal(counts.is_null()).cum_sum()
    sums = counts.cast(pl.Int128).cum_sum().cast(pl.Int64, strict=False)
    file = ["agent_harness", "session_id", "file_path"]
    observed = edit_scores.sort("occurred_at", "call_id", descending=True).select(
        "observation_id",
        *OBSERVED,
        score,
        pl.when(gaps.over(file) == 0).then(sums.over(file)),
        basis=pl.lit("observation"),
    )
    aliases = call_names.select(CALL, "session_id", call_id="call_ids").explode("call_id")
    observed = attach(observed, aliases.unique(OBSERVED[1:], keep="none"), OBSERVED[1:])
    unobserved = _from_git(edit_retentions, call_decisions).join(observed, on=OBSERVED[1:], how="anti")
    rows = pl.concat([observed, unobserved], how="diagonal").with_columns(fate=fate)
    return Derived(rows.sort(ORDER))
