"""Patches that turned CI from red to green, as training rows."""

from typing import Annotated, Literal

import polars as pl

from sediment_assets.chat.faults import FAULTS
from sediment_assets.engine.services import Upstream
from sediment_assets.engine.table import Blocks, Doubt, step
from sediment_assets.facts.messages import Messages
from sediment_assets.facts.suites import LOCAL_ID
from sediment_assets.frames import (
    CALL,
    COMMIT,
    Derived,
    among,
    attach,
    derived,
    field_of_each,
    first_reason,
    sift,
    skipped,
)
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.tables.fields import Identity, VerdictSource
from sediment_assets.tables.git.diffs import RANGE
from sediment_assets.tables.git.graph import Graphs
from sediment_assets.tables.outcomes.recovery_samples import FailedEvidence, FixedEvidence, OfOrg, Recovery
from sediment_assets.tables.outcomes.standings import REVERTED
from sediment_assets.tables.training.declaration import training_table
from sediment_assets.tables.training.fields import RECIPE, RECIPE_VERSION, SCHEMA_ID, SCHEMA_VERSION
from sediment_assets.tables.training.needs import a_recovery, ci_results
from sediment_assets.tables.training.representation import row_faults

SKIPS = {
    **REVERTED,
    **FAULTS,
    "resolved_ci_failure": "Another workflow failed on the fixing commit.",
    "ci_unfinished": "A workflow on the fixing commit has not ended, or ended without a verdict.",
    "attribution_evidence_absent": Doubt("A call of the row has no evidence that ties it to its commit."),
    "inference_call_not_found": Doubt("A call of the row is not stored, so it has no say in the split."),
}
_PAIR = ["failed_outcome_id", "fixed_outcome_id"]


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
    verdict_source: VerdictSource


class FalseFix(Shape):
    repository: str
    failed_outcome_id: str
    fixed_outcome_id: str
    reason: str


@step(FalseFix, scope="repository")
def false_fixes(
    recovery_samples: pl.DataFrame, ci_resolutions: pl.DataFrame, undone_commits: pl.DataFrame, commits: pl.DataFrame
) -> pl.DataFrame:
    """The recoveries that do not end in a pass of every workflow, or of whose commits one was reverted."""
    fixes = recovery_samples.with_columns(commit_sha="fixed_commit_sha")
    graphs, reasons = Graphs(commits), {(key, sha): why for key, sha, why in undone_commits.iter_rows()}
    undone = [
        max(filter(None, (reasons.get((key, sha)) for sha in graphs[key].between(base, head))), default=None)
        for key, base, head in fixes.select(RANGE).iter_rows()
    ]
    verdict = pl.lit(attach(fixes.select(COMMIT), ci_resolutions, COMMIT)["verdict"])
    reverted = pl.lit(pl.Series(undone, dtype=pl.String))
    reason = first_reason(reverted, resolved_ci_failure=verdict == "failed", ci_unfinished=verdict.is_null())
    return fixes.with_columns(reason).drop_nulls("reason")


def _listed_calls(samples: pl.DataFrame, side: str) -> pl.DataFrame:
    evidenced = field_of_each(f"{side}_attribution_evidence", CALL)
    calls = samples.select("index", evidenced=evidenced, inference_call_id=f"{side}_inference_call_ids")
    return calls.explode(CALL)


@training_table(
    RecoveryRow,
    scope="org",
    key=_PAIR,
    call=pl.concat_list("fixed_inference_call_ids", "failed_inference_call_ids").list.first(),
    skips=SKIPS,
    patches=True,
    needs=[ci_results, a_recovery],
)
def recovery(
    recovery_samples: pl.DataFrame,
    false_fixes: pl.DataFrame,
    call_traits: Blocks,
    session_sides: pl.DataFrame,
    messages: Messages,
    upstream: Upstream,
) -> Derived:
    """Each patch that turned CI from red to green and was not reverted, with the calls behind both commits."""
    fixes = attach(recovery_samples.with_columns(commit_sha="fixed_commit_sha"), false_fixes, ["repository", *_PAIR])
    samples, short = Derived(recovery_samples) if upstream else sift(fixes, "pair", pl.col("reason"))
    local = pl.col("fixed_outcome_id").str.starts_with(LOCAL_ID)
    samples = samples.with_columns(verdict_source=first_reason(local=local, ci=~local)).with_row_index()
    calls = pl.concat(_listed_calls(samples, side) for side in ("failed", "fixed"))
    sides = (
        pl.concat(among(call_traits, CALL, calls[CALL])).select(CALL, "session_id").join(session_sides, on="session_id")
    )
    calls = calls.join(sides, on=CALL, how="left")
    held_out = pl.col("index").is_in(calls.filter(split="eval")["index"].implode())
    samples = samples.with_columns(split=first_reason(eval=held_out, train=~held_out)).drop("index")
    rows, faulty = sift(samples, "pair", row_faults(samples, RecoveryRow, messages))
    unexplained = calls.filter(~pl.col("evidenced").list.contains(pl.col(CALL)))
    return derived(
        rows,
        short,
        faulty,
        skipped(unexplained, "call", "attribution_evidence_absent"),
        skipped(calls.filter(pl.col("split").is_null()), "call", "inference_call_not_found"),
    )
