"""What keeps a row out of any training table. Columns say what a row holds, so no table needs code of its own."""

import re

import polars as pl
import polars.selectors as cs

from sediment_assets.engine.publishing.cleaning import exported
from sediment_assets.engine.publishing.redacting import MARK, marked
from sediment_assets.engine.quarantine.citations import CITED_CALLS
from sediment_assets.engine.quarantine.quotes import quoting
from sediment_assets.engine.services import History, Memo
from sediment_assets.facts.messages import Messages
from sediment_assets.facts.records import RESULTS_OMITTED
from sediment_assets.frames import CALL, Derived, attach, derived, first_reason, sift
from sediment_assets.policy.policy import RedactionPolicy
from sediment_assets.shapes.text import unescape
from sediment_assets.tables.git.diffs import PATCH_FAULTS, patch_fault
from sediment_assets.tables.sessions.session_splits import sessions_of
from sediment_assets.tables.training.leaks import LEAKS, leaks_in

PATCH = pl.Schema(dict.fromkeys(["repository", "base", "patch"], pl.String()))
_TRIED = pl.Schema(PATCH | {"applies": pl.Boolean()})
_UNUSUAL = r"(?m)^(?:rename |copy |old mode |(?:new|deleted) file mode 1[26]|index \S+ 1[26])|\r"
"""Git's own diff of plain files applies to the commit that it was made from. Any other is tried."""
_ADDED = re.compile(r"(?m)^\+.*")
UNFIT = {
    "quotes_quarantined_call": "The row's patch, task or feedback holds a line of a quarantined call.",
    "redacted_answer": "The row would teach a model to write a redaction mark.",
    RESULTS_OMITTED: "The agent's transcript does not record what its tools returned, so the prompt lacks it.",
    "sessions_on_both_sides": "The row was made from a train session and an eval session.",
    **LEAKS,
}
UNFIT_PATCH = PATCH_FAULTS | {
    "patch_does_not_apply": "Git refuses the patch on its base, as when a line of its context is redacted."
}


def _among(places: pl.Series) -> pl.Expr:
    return pl.int_range(pl.len()).is_in(places.cast(pl.Int64).implode())


def patches_of(rows: pl.DataFrame) -> pl.DataFrame:
    """The `repository`, `base` and `patch` of each row of a step, or nothing if its rows hold no patch."""
    for patch, base in (("reference_patch", "base_commit"), ("recovery_diff", "failed_commit_sha")):
        if patch in rows:
            return rows.select("repository", base=base, patch=patch)
    if "patch" in rows:
        return rows.select("repository", base=pl.col("commit_sha") + "^", patch="patch")
    return PATCH.to_frame()


def _patch_faults(
    rows: pl.DataFrame,
    messages: Messages,
    history: History,
    memo: Memo,
    redaction: RedactionPolicy,
    terms: pl.DataFrame,
) -> pl.Expr:
    if (patches := patches_of(rows)).is_empty():
        return pl.lit(None, pl.String)

    def tried(new: pl.DataFrame) -> pl.DataFrame:
        verdicts = [history.applies(repository, base, unescape(patch)) for repository, base, patch in new.iter_rows()]
        return new.with_columns(applies=pl.Series(verdicts, dtype=pl.Boolean)).drop_nulls()

    shown = exported(patches["patch"], messages, redaction, terms)
    patches = patches.with_columns(patch=shown, changed=pl.col("patch") != shown)
    doubtful = patches.filter(pl.col("changed") | pl.col("patch").str.contains(_UNUSUAL)).select(*PATCH)
    masked = pl.Series([any(map(MARK.search, _ADDED.findall(patch))) for patch in shown])
    judged = attach(patches, memo("patches_that_apply", doubtful, _TRIED, tried), list(PATCH))
    faults = first_reason(
        patch_fault(pl.col("patch"), upstream=False),
        redacted_answer=pl.lit(masked),
        patch_does_not_apply=~pl.col("applies"),
    )
    return pl.lit(judged.select(faults).to_series())


def _masked_answers(rows: pl.DataFrame, calls: pl.DataFrame, messages: Messages, policy: RedactionPolicy) -> pl.Series:
    """The places of the rows that would teach a model to write a redaction mark."""
    taught = next(
        (name for name in ("inference_call_ids", "chosen_completion_id", "completion_id") if name in rows), ""
    )
    if not taught or "patch" in rows:
        return pl.Series(dtype=pl.UInt32)
    wanted = rows.with_row_index().filter(pl.col("label") if "label" in rows else True)
    cited = wanted.select("index", inference_call_id=pl.concat_list(taught)).explode(CALL)
    answers = cited.join(calls.select(CALL, hash="output_messages"), on=CALL).explode("hash")
    return answers.filter(pl.col("hash").is_in(marked(messages, answers["hash"], policy).implode()))["index"]


def _lacking_results(rows: pl.DataFrame, requests: pl.DataFrame) -> pl.Expr:
    """Whether a row's conversation would teach a model to act on results that it never saw."""
    lacking = requests.filter(pl.col("flags").list.contains(RESULTS_OMITTED))
    if "turns" in rows:  # a rollout, which stands for its session
        return pl.col("session_id").is_in(lacking["session_id"].implode())
    calls = lacking[CALL].implode()
    cited = (pl.concat_list(column) for column in cs.expand_selector(rows, CITED_CALLS))
    return pl.any_horizontal(False, *(each.list.eval(pl.element().is_in(calls)).list.any() for each in cited))


def screened(
    rows: pl.DataFrame,
    inference_calls: pl.DataFrame,
    session_sides: pl.DataFrame,
    requests: pl.DataFrame,
    withheld_calls: pl.DataFrame,
    leaked_calls: pl.DataFrame,
    unseen_answers: pl.DataFrame,
    train_lines: pl.DataFrame,
    evaluation_passages: pl.DataFrame,
    private_terms: pl.DataFrame,
    messages: Messages,
    history: History,
    memo: Memo,
    redaction_policy: RedactionPolicy,
) -> Derived:
    """The rows that are fit to train on."""
    if rows.is_empty():
        return Derived(rows)
    sides = sessions_of(rows, inference_calls).join(session_sides.select("session_id", "split"), on="session_id")
    rows, unfit = sift(
        rows,
        "row",
        first_reason(quotes_quarantined_call=_among(quoting(rows, withheld_calls["lines"].explode().drop_nulls()))),
        _patch_faults(rows, messages, history, memo, redaction_policy, private_terms),
        redacted_answer=_among(_masked_answers(rows, inference_calls, messages, redaction_policy)),
        results_omitted=_lacking_results(rows, requests),
        sessions_on_both_sides=_among(sides.filter(pl.col("split").n_unique().over("index") > 1)["index"]),
    )
    leaks = leaks_in(rows, leaked_calls, unseen_answers, train_lines, evaluation_passages)
    rows, leaking = sift(rows, "row", *(first_reason(**{reason: _among(places)}) for reason, places in leaks.items()))
    return derived(rows, unfit, leaking)
