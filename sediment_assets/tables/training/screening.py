"""What keeps a row out of any training table. Columns say what a row holds, so no table needs code of its own."""

import polars as pl
import polars.selectors as cs

from sediment_assets.engine.publishing.redacting import marked
from sediment_assets.engine.quarantine.citations import CITED_CALLS
from sediment_assets.engine.services import Upstream
from sediment_assets.engine.table import Blocks, step
from sediment_assets.facts.messages import Messages
from sediment_assets.facts.records import RESULTS_OMITTED
from sediment_assets.frames import CALL, Derived, attach, sift
from sediment_assets.policy.policy import RedactionPolicy
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.tables.git.diffs import PATCH_FAULTS
from sediment_assets.tables.sessions.session_splits import sessions_of
from sediment_assets.tables.training.leaks import LEAKS, BarredCall, answering, barred

QUOTES, MASKED = "quotes_quarantined_call", "redacted_answer"
UNFIT = {
    QUOTES: "The row's patch, task or feedback holds a line of a quarantined call.",
    MASKED: "The row would teach a model to write a redaction mark.",
    RESULTS_OMITTED: "The agent's transcript does not record what its tools returned, so the prompt lacks it.",
    "sessions_on_both_sides": "The row was made from a train session and an eval session.",
    **LEAKS,
}
UNFIT_PATCH = PATCH_FAULTS | {
    "patch_does_not_apply": "Git refuses the patch on its base, as when a line of its context is redacted."
}
_GRAVEST_FIRST = pl.Enum([*dict.fromkeys([QUOTES, *UNFIT_PATCH, *UNFIT])])
_NO_FAULTS = pl.Schema({"row_id": pl.String(), "reason": pl.String()}).to_frame()


@step(BarredCall, scope="session")
def unfit_calls(
    inference_calls: pl.DataFrame,
    requests: pl.DataFrame,
    messages: Messages,
    redaction_policy: RedactionPolicy | None,
    upstream: Upstream,
) -> pl.DataFrame:
    """The calls whose response holds a redaction mark as exported, or whose prompt lacks results. None under 0.6.1."""
    if upstream:
        return schema_of(BarredCall).to_frame()
    answers = inference_calls.select("session_id", CALL, hash="output_messages").explode("hash")
    found = {
        MASKED: answers.filter(pl.col("hash").is_in(marked(messages, answers["hash"], redaction_policy).implode())),
        RESULTS_OMITTED: requests.filter(pl.col("flags").list.contains(RESULTS_OMITTED)),
    }
    return barred(found).unique().sort(pl.all())


def _lacking_results(rows: pl.DataFrame, calls: pl.DataFrame) -> pl.Series:
    """The places of the rows that would teach a model to act on results that it never saw."""
    if "turns" in rows:  # a rollout, which stands for its session
        return rows["session_id"].is_in(calls["session_id"].implode()).arg_true()
    among = pl.element().is_in(calls[CALL].implode())
    cited = (pl.concat_list(column).list.eval(among).list.any() for column in cs.expand_selector(rows, CITED_CALLS))
    return rows.select(pl.arg_where(pl.any_horizontal(False, *cited))).to_series()


def _masked_answers(rows: pl.DataFrame, calls: pl.DataFrame) -> pl.Series:
    """The places of the rows that would teach a model to write a redaction mark."""
    taught = next(
        (name for name in ("inference_call_ids", "chosen_completion_id", "completion_id") if name in rows), ""
    )
    if not taught or "patch" in rows:
        return pl.Series(dtype=pl.UInt32)
    wanted = rows.with_row_index().filter(pl.col("label") if "label" in rows else True)
    cited = wanted.select("index", inference_call_id=pl.concat_list(taught)).explode(CALL)
    return cited.join(calls, on=CALL, how="semi")["index"]


def unfit_answers(
    rows: pl.DataFrame, call_traits: Blocks, session_sides: pl.DataFrame, unfit_calls: pl.DataFrame
) -> dict[str, pl.Series]:
    """The places of the rows whose calls cannot be taught, by reason."""
    sides = sessions_of(rows, call_traits).join(session_sides.select("session_id", "split"), on="session_id")
    return {
        MASKED: _masked_answers(rows, unfit_calls.filter(reason=MASKED)),
        RESULTS_OMITTED: _lacking_results(rows, unfit_calls.filter(reason=RESULTS_OMITTED)),
        "sessions_on_both_sides": sides.filter(pl.col("split").n_unique().over("index") > 1)["index"],
    }


def screened(
    rows: pl.DataFrame,
    call_traits: Blocks,
    session_sides: pl.DataFrame,
    unfit_calls: pl.DataFrame,
    leaked_calls: pl.DataFrame,
    *,
    text_faults: pl.DataFrame = _NO_FAULTS,
) -> Derived:
    """The rows that are fit to train on. `text_faults` has each `reason` against a row's patch, task or feedback."""
    if rows.is_empty():
        return Derived(rows)
    places = unfit_answers(rows, call_traits, session_sides, unfit_calls)
    places |= {reason: answering(rows, calls[CALL]) for (reason,), calls in leaked_calls.group_by("reason")}
    ids = rows.select("row_id")
    against = pl.concat(
        [
            text_faults.select(_NO_FAULTS.columns),
            *(ids[at].with_columns(reason=pl.lit(why)) for why, at in places.items()),
        ]
    )
    gravest = against.sort(pl.col("reason").cast(_GRAVEST_FIRST)).unique("row_id", keep="first")
    return sift(rows, "row", pl.lit(attach(ids, gravest, "row_id")["reason"]))
