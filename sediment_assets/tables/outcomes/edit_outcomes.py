"""What became of each edit, from its session to 30 days after it shipped."""

from typing import Annotated, Literal

import polars as pl

from sediment_assets.engine.table import table
from sediment_assets.frames import CALL, COMMIT, attach, first_reason
from sediment_assets.shapes.scalars import CallId, Count, Id, OrgId, SessionId, Time
from sediment_assets.shapes.shape import Shape, Stamp, about
from sediment_assets.tables.attribution.edit_retentions import FileNumber
from sediment_assets.tables.fields import Stamped
from sediment_assets.tables.keys import unique
from sediment_assets.tables.outcomes.standings import HALF, with_kept_lines
from sediment_assets.tables.sessions.judged_edits import EDIT

SHIPPED = {
    "lasted": "It shipped, and half of it or more was still there 30 days later.",
    "too_early": "It shipped, and the history does not show its file 30 days later.",
    "rewritten": "It shipped, and under half of it was still there 30 days later.",
    "file_deleted": "It shipped, and its file was deleted within 30 days.",
    "partly_reverted": "It shipped in a change that was reverted in part.",
    "reverted": "It shipped, and was reverted.",
}
OUTCOMES = SHIPPED | {
    "not_shipped": "Under half of it reached the default branch: it was rewritten first, dropped or abandoned.",
    "on_a_branch": "It is on a branch that has not landed.",
    "unknown": "No commit of its session is known, and the session is not known to be abandoned.",
}


class EditOutcome(Shape, schema="derived-artifacts/edit-outcome/v1", own=True):
    """One applied edit of a repository's file, and what became of it."""

    org_id: OrgId
    session_id: SessionId
    inference_call_id: CallId
    call_id: Id = about("The tool call that made the edit.")
    file_number: FileNumber
    edited_at: Time = about("When the model wrote it.")
    model: Id | None = about("That model, if known.")
    added_lines: Count = about("The lines that the edit added, without blank ones.")
    shipped_lines: Count = about("Those that reached the default branch. With half of them, the edit has shipped.")
    outcome: Literal[tuple(OUTCOMES)] = about(  # type: ignore[valid-type]
        " ".join(f"`{name}`: {meaning}" for name, meaning in OUTCOMES.items())
    )
    provenance: Annotated[Stamped, Stamp("1")]


@table(EditOutcome, scope="session", order=["edited_at", *EDIT], checks=[unique(*EDIT)])
def edit_outcomes(
    followed_edits: pl.DataFrame,
    shipments: pl.DataFrame,
    edit_survivals: pl.DataFrame,
    edit_retentions: pl.DataFrame,
    last_carriers: pl.DataFrame,
    undone_work: pl.DataFrame,
    call_traits: pl.DataFrame,
) -> pl.DataFrame:
    """One row per applied edit that can be followed: whether it shipped, and whether it lasted."""
    # A shipment has no lines once its file is deleted, but the edit did ship.
    carried = edit_survivals.select(*EDIT, *COMMIT, "surviving_lines")
    rows = with_kept_lines(followed_edits, shipments.drop("surviving_lines").join(carried, on=[*EDIT, *COMMIT]))
    rows = attach(rows, edit_retentions.group_by(EDIT).agg(later=pl.max("day_30_share")), EDIT)
    rows = attach(rows, last_carriers.group_by(EDIT).agg(undone=pl.max("reason")), EDIT)
    rows = attach(rows, call_traits.select(CALL, "model", edited_at="observed_at"), CALL)
    ended = undone_work.filter(pl.col(CALL).is_null(), pl.col("reason").is_in(["abandoned", "closed_unmerged"]))
    given_up, half = pl.col("session_id").is_in(ended["session_id"].implode()), HALF * pl.col("added_lines")
    later, undone = pl.col("later"), pl.col("undone")
    shipped = first_reason(undone, lasted=later >= HALF, rewritten=later < HALF, too_early=later.is_null())
    waiting = first_reason(unknown=~pl.col("watched"), on_a_branch=(pl.col("kept_lines") >= half) & undone.is_null())
    outcome = pl.when(pl.col("surviving_lines") >= half).then(shipped).when(~given_up).then(waiting)
    rows = rows.with_columns(shipped_lines="surviving_lines", outcome=outcome.fill_null("not_shipped"))
    return rows.select(pl.selectors.by_name(*EditOutcome.model_fields, require_all=False)).sort("edited_at", *EDIT)
