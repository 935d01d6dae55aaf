"""For calls and a training table: the rows that hold each call, or why none does.

`skips` has the inputs that a step refused. A call that never was its input is stopped earlier, and is traced there.
"""

from collections.abc import Iterator

import polars as pl
import polars.selectors as cs

from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import STEPS
from sediment_assets.engine.quarantine.citations import CITED_CALLS
from sediment_assets.explain.reports.overview import Yield
from sediment_assets.frames import COMMIT, field_of_each

CALL = "inference_call_id"
REASON = ["stage", "reason", "detail"]
TALLIES = ["ambiguous_workflow_verdicts", "attribution_evidence_absent"]
"""Doubts in `skips` that keep no row out."""
UNRECORDED = {
    "not_attributed": "no changed file of a commit is attributed to it",
    "another_author": "commits carry its edits, but other calls or people wrote more of each file",
    "no_rival": "the same model gave no response with the opposite label to the same request",
    "no_recovery": "no workflow went from red to green at a commit of its own",
    "edits_not_followed": "the policy has no survival section; thorough has",
    "recipe_off": "the policy does not turn this table on; thorough does",
    "no_judged_edit": "it made no edit that was applied or refused",
    "not_refused": "nobody refused an edit of it, and it is the retry in no pair",
    "no_decision": "no accept or refusal names it",
}


def held_calls(rows: pl.DataFrame, calls: pl.DataFrame) -> pl.DataFrame:
    """Each of these calls with each `row`, from 1, that cites it. A row that cites none stands for its session."""
    cited = [pl.concat_list(name) for name in cs.expand_selector(rows, CITED_CALLS)]
    cited += [field_of_each("turns", CALL)] if "turns" in rows else []
    number = pl.int_range(1, pl.len() + 1).alias("row")
    if not cited:
        return rows.select(number, "session_id").join(calls, on="session_id").select("row", CALL)
    return (
        rows.select(number, pl.concat_list(cited).alias(CALL)).explode(CALL).join(calls, on=CALL, how="semi").unique()
    )


def _recorded(build: Build, calls: pl.DataFrame, *stages: str) -> Iterator[pl.DataFrame]:
    """The skips that name a call, and then those about its whole session."""
    skips = build.skips(*stages).filter(~pl.col("reason").is_in(TALLIES))
    yield skips.join(calls, on=CALL, how="semi")
    yield skips.filter(pl.col(CALL).is_null()).drop(CALL).join(calls, on="session_id")


def _because(calls: pl.DataFrame, reason: str) -> pl.DataFrame:
    return calls.with_columns(stage=pl.lit(None, pl.String), reason=pl.lit(reason), detail=pl.lit(UNRECORDED[reason]))


def _unattributed(build: Build, calls: pl.DataFrame) -> Iterator[pl.DataFrame]:
    calls = calls.join(build.rows("attributed_completions"), on=CALL, how="anti")
    yield _because(calls.join(build.rows("edit_survivals"), on=CALL, how="semi"), "another_author")
    yield from _recorded(build, calls, "judged_edits", "edit_survivals")
    yield _because(calls, "not_attributed")


def _of_rivals(build: Build, table: str, calls: pl.DataFrame) -> pl.DataFrame:
    """A pair's skip names its chosen call alone."""
    requests = build.rows("conversations").select(CALL, request=pl.struct("source_model", "prompt").hash())
    skips = build.skips(table).filter(pl.col("unit").is_in(["pair", "bucket"])).join(requests, on=CALL)
    return skips.drop(CALL).join(requests.join(calls, on=CALL, how="semi"), on="request")


def _explanations(build: Build, table: str, calls: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Calls with reasons, the most specific first. A step's first input is the one that it sifts."""
    yield from _recorded(build, calls, table)
    match sifted := next(iter(STEPS[table].inputs)):
        case "labels":
            yield from _unattributed(build, calls)
            yield from (_of_rivals(build, table, calls), _because(calls, "no_rival"))
        case "recovery_samples":
            yield from _unattributed(build, calls)
            made = build.rows("attributed_completions").join(calls, on=CALL, how="semi").select(CALL, *COMMIT)
            yield build.skips(table, sifted, "ci_streams").drop(CALL).join(made, on=COMMIT)
            yield _because(calls, "no_recovery")
        case "edit_survivals":
            yield from _recorded(build, calls, "judged_edits", sifted)
            yield _because(calls, "no_judged_edit" if build.snapshot.policy.survival else "edits_not_followed")
        case "refusals":
            yield from _recorded(build, calls, sifted)
            yield _because(calls, "not_refused")
        case "call_decisions":
            yield _because(calls, "no_decision")
        case _ if build.rows(table).is_empty():
            yield _because(calls, "recipe_off")


def whereabouts(build: Build, table: str, calls: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows that hold the calls, and the reasons for the others. `stage` is null if a reason is not in `skips`."""
    calls = calls.select(CALL, "session_id")
    held, reasons = held_calls(build.rows(table), calls), []
    left = calls.join(held, on=CALL, how="anti")
    for found in _explanations(build, table, left):
        reasons.append(found.join(left, on=CALL, how="semi").select(CALL, *REASON))
        if (left := left.join(found, on=CALL, how="anti")).is_empty():
            break
    return held, pl.concat(reasons).unique().sort(pl.all())


def yield_of(build: Build, table: str) -> Yield:
    """What a table made of all the calls."""
    held, reasons = whereabouts(build, table, build.rows("openings"))
    counts = reasons.unique(CALL, keep="first").group_by("reason").len().sort("len", "reason", descending=[True, False])
    sides = build.rows(table)["split"]
    return Yield(len(sides), int((sides == "eval").sum()), held[CALL].n_unique(), counts.rows())
