"""Recoveries as training rows."""

from typing import Annotated, Literal

import polars as pl

from sediment_assets.engine.services import Memo, Upstream
from sediment_assets.facts.messages import Messages
from sediment_assets.frames import Derived, derived, field_of_each, first_reason, sift, skipped
from sediment_assets.shapes.shape import about
from sediment_assets.tables.fields import Identity
from sediment_assets.tables.outcomes.recovery_samples import (
    FailedEvidence,
    FixedEvidence,
    OfOrg,
    Recovery,
)
from sediment_assets.tables.outcomes.standings import true_fixes
from sediment_assets.tables.training.declaration import training_table
from sediment_assets.tables.training.fields import RECIPE, RECIPE_VERSION, SCHEMA_ID, SCHEMA_VERSION
from sediment_assets.tables.training.representation import row_faults


class _OfRecipe(OfOrg):
    recipe_id: Annotated[Literal["recovery_ci"], RECIPE]
    recipe_version: Annotated[Literal[1], RECIPE_VERSION]


class RecoveryRow(Recovery, _OfRecipe, schema="training-rows/recovery-row/v3"):
    """A recovery, as a training row."""

    split: Literal["train", "eval"] = about("eval if the session of any of its calls is held out.")
    repository_identity: Identity
    failed_attribution_evidence: FailedEvidence
    fixed_attribution_evidence: FixedEvidence
    schema_id: Annotated[Literal["https://sediment.so/schemas/training-rows/recovery-row/v3.json"], SCHEMA_ID]
    schema_version: Annotated[Literal[3], SCHEMA_VERSION]


def _listed_calls(samples: pl.DataFrame, side: str) -> pl.DataFrame:
    evidenced = field_of_each(f"{side}_attribution_evidence", "inference_call_id")
    calls = samples.select("index", evidenced=evidenced, inference_call_id=f"{side}_inference_call_ids")
    return calls.explode("inference_call_id")


@training_table(RecoveryRow, scope="org", skips={})
def recovery(
    recovery_samples: pl.DataFrame,
    ci_resolutions: pl.DataFrame,
    undone_commits: pl.DataFrame,
    commits: pl.DataFrame,
    replies: pl.DataFrame,
    session_splits: pl.DataFrame,
    messages: Messages,
    memo: Memo,
    upstream: Upstream,
) -> Derived:
    """One row per recovery whose fix stood. It is held out if the session of any call behind either commit is."""
    fixes = recovery_samples.with_columns(commit_sha="fixed_commit_sha")
    samples, short = (
        Derived(recovery_samples) if upstream else true_fixes(fixes, ci_resolutions, undone_commits, commits)
    )
    samples = samples.with_row_index()
    sides = replies.select("inference_call_id", "session_id").join(session_splits, on="session_id")
    calls = pl.concat(_listed_calls(samples, side) for side in ("failed", "fixed"))
    calls = calls.join(sides, on="inference_call_id", how="left")
    held_out = pl.col("index").is_in(calls.filter(split="eval")["index"].implode())
    samples = samples.with_columns(split=first_reason(eval=held_out, train=~held_out)).drop("index")
    rows, faulty = sift(samples, "pair", row_faults(samples, RecoveryRow, messages, memo))
    unexplained = calls.filter(~pl.col("evidenced").list.contains(pl.col("inference_call_id")))
    return derived(
        rows,
        short,
        faulty,
        skipped(unexplained, "call", "attribution_evidence_absent"),
        skipped(calls.filter(pl.col("split").is_null()), "call", "inference_call_not_found"),
    )
