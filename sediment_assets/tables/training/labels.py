"""What people and CI made of each attributed completion, and how far that can be trusted."""

import polars as pl

from sediment_assets.engine.services import Upstream
from sediment_assets.engine.table import step
from sediment_assets.frames import CALL, COMMIT, EDGE, FILE, Derived, attach, field_of_each, first_reason, skipped
from sediment_assets.shapes.shape import Shape
from sediment_assets.tables.attribution.attributed_completions import EVIDENCE_ORDER
from sediment_assets.tables.attribution.links import BY_COMMIT
from sediment_assets.tables.fields import AttributionSource, RepositoryIdentity, Split, Verdict
from sediment_assets.tables.outcomes.rollout_commits import AMBIGUOUS
from sediment_assets.tables.outcomes.standings import CALL_SHORTFALLS, HALF, Shortfall, with_shortfall
from sediment_assets.tables.sessions.edit_scores import RetentionBasis

BASELINE = 0.6
IMPLICIT_REJECT, IMPLICIT_ACCEPT = 0.9, 1.1
CI_FACTORS = {"passed": 1.1, "failed": 0.7}
RETAINED = 0.8
BAD_LABEL = {
    **CALL_SHORTFALLS,
    **AMBIGUOUS,
    "conflicting_evidence": "Two copies of one of the call's attributions differ.",
    "inference_call_not_found": "The attribution names a call that is not stored.",
    "model_absent": "The call does not name its model.",
    "unreliable_ci_resolution": "The commit both passed and failed one workflow, so its verdict may be a flake.",
}
"""The reasons of every table that is made from labels."""
_EMBEDDED = ["decisions", "ci_outcomes", "session_commit_observations"]

_accepted, _explicit, _harness, _score = (
    pl.element().struct[name] for name in ("accepted", "explicit", "agent_harness", "edit_retention_score")
)


def _any_decision(condition: pl.Expr) -> pl.Expr:
    return pl.col("decisions").list.eval(condition).list.any()


def _decision_factor(least_retained: pl.Expr) -> pl.Expr:
    branch = pl.col("branch")
    graded = BASELINE * (IMPLICIT_REJECT + (IMPLICIT_ACCEPT - IMPLICIT_REJECT) * least_retained)
    fixed = {
        "abandoned": 0.0,
        "no_decision": BASELINE,
        "explicit_reject": 0.0,
        "explicit_accept": 1.0,
        "implicit_reject": BASELINE * IMPLICIT_REJECT,
        "implicit_accept_codex_neutral": BASELINE,
    }
    return pl.coalesce(branch.replace_strict(fixed, default=None), graded, BASELINE * IMPLICIT_ACCEPT)


def _confidence() -> pl.Expr:
    product = pl.col("decision_factor") * pl.col("ci_factor") * pl.col("ci_reliability").fill_null(1.0)
    has_signal = (pl.col("branch") != "no_decision") | (pl.col("ci_outcome_ids").list.len() > 0)
    return pl.when(has_signal).then((product * pl.col("similarity_factor")).clip(0.0, 1.0)).alias("confidence")


def _kept(edit_survivals: pl.DataFrame) -> pl.DataFrame:
    """The share that each commit `kept` of the least of a call's edits of a file."""
    return edit_survivals.group_by(CALL, "session_id", *FILE).agg(kept=pl.min("surviving_share"))


def _conflicting(completions: pl.DataFrame) -> pl.Expr:
    """Whether a call has two copies of one completion that differ. Which is true cannot be told."""
    repeated = pl.struct(CALL, *COMMIT, "file_path").is_duplicated()
    calls = completions.filter(repeated).unique().filter(repeated)[CALL]
    return pl.col(CALL).is_in(calls.implode())


def _with_shortfall(rows: pl.DataFrame, call_standings: pl.DataFrame, undone_commits: pl.DataFrame) -> pl.DataFrame:
    rows = attach(with_shortfall(rows, call_standings), undone_commits.select(*COMMIT, "reason"), COMMIT)
    return rows.with_columns(shortfall=pl.coalesce("reason", "shortfall")).drop("reason")


def _with_standings(
    completions: pl.DataFrame, call_standings: pl.DataFrame, undone_commits: pl.DataFrame, session_sides: pl.DataFrame
) -> pl.DataFrame:
    """Add each `shortfall`, and the refused calls: they are in no commit, but are the worse side of a pair."""
    refused = call_standings.filter(shortfall="edit_refused").join(completions, on=CALL, how="anti")
    refused = refused.select(CALL, "session_id").join(session_sides.select("session_id", "split"), on="session_id")
    rows = pl.concat(
        [completions, refused.with_columns(pl.lit([]).alias(name) for name in _EMBEDDED)], how="diagonal_relaxed"
    )
    return _with_shortfall(rows, call_standings, undone_commits)


class Label(Shape):
    """A completion of `attributed_completions`, or a refused call. One with no commit has no repository or file."""

    session_id: str
    inference_call_id: str
    split: Split
    repository: str | None
    repo: str | None
    repository_identity: RepositoryIdentity | None
    commit_sha: str | None
    file_path: str | None
    attribution_source: AttributionSource | None
    shortfall: Shortfall | None
    verdict: Verdict
    verdict_source: str | None
    suspected_flake: bool
    ambiguous: bool
    any_failed: bool
    unfinished: bool
    branch: str
    rank: int
    conflicting: bool
    partly_refused: bool
    retained: bool
    retention_basis: RetentionBasis | None
    decision_factor: float
    ci_factor: float
    ci_reliability: float | None
    similarity_factor: float
    confidence: float | None
    decision_ids: list[str]
    ci_outcome_ids: list[str]
    session_commit_observation_ids: list[str]


@step(Label, scope="session", order=EVIDENCE_ORDER, via={"ci_resolutions": BY_COMMIT, "undone_commits": BY_COMMIT})
def labels(
    attributed_completions: pl.DataFrame,
    ci_resolutions: pl.DataFrame,
    judged_edits: pl.DataFrame,
    edit_survivals: pl.DataFrame,
    call_standings: pl.DataFrame,
    undone_commits: pl.DataFrame,
    session_sides: pl.DataFrame,
    upstream: Upstream,
) -> Derived:
    """Each completion's `confidence` and its factors, its `branch` of the decision rules and its `rank` in its call."""
    if upstream:
        call_standings, undone_commits = call_standings.clear(), undone_commits.clear()
    only_refused = (pl.col("shortfall") == "edit_refused") & pl.col("commit_sha").is_null()
    branch = first_reason(
        first_reason(explicit_reject=only_refused & pl.col("abandonment").is_null()),
        abandoned=pl.col("abandonment").is_not_null(),
        no_decision=pl.col("decisions").list.len() == 0,
        explicit_reject=_any_decision(_explicit & ~_accepted),
        explicit_accept=_any_decision(_explicit),
        implicit_reject=_any_decision(~_accepted),
        implicit_accept_codex_neutral=~_any_decision(_harness != "codex"),
        implicit_accept=pl.lit(True),
    )
    refused = judged_edits.filter("refused_by_person")[CALL]
    flags = ["suspected_flake", "ambiguous", "any_failed", "unfinished"]
    ci = ci_resolutions.select(*COMMIT, *flags, "verdict", "verdict_source", ci_reliability="reliability")
    rows = _with_standings(attributed_completions, call_standings, undone_commits, session_sides)
    rows = attach(rows, _kept(edit_survivals), [CALL, "session_id", *FILE])
    rows = rows.join(ci, on=COMMIT, how="left").sort(EVIDENCE_ORDER)
    observed = field_of_each("decisions", "edit_retention_score").list.min()
    # A label may teach the file's whole patch, so git speaks for it only if the call wrote most of that.
    kept = pl.when(observed.is_null(), pl.col("similarity_score") >= HALF).then("kept")
    rows = rows.with_columns(pl.col(flags).fill_null(False), branch=branch).with_columns(
        pl.col("shortfall").fill_null(
            first_reason(resolved_ci_failure=(pl.col("verdict") == "failed") & (not upstream))
        ),
        rank=pl.int_range(pl.len()).over(CALL),
        conflicting=_conflicting(attributed_completions),
        # The decisions may be those of one file, but some rows teach the whole response.
        partly_refused=pl.col(CALL).is_in(refused.implode()),
        retained=_any_decision(_accepted & (_score >= RETAINED)) | (kept >= RETAINED).fill_null(False),
        retention_basis=first_reason(observation=observed.is_not_null(), git=kept.is_not_null()),
        decision_factor=_decision_factor(pl.coalesce(observed, kept)),
        ci_factor=pl.col("verdict").replace_strict(CI_FACTORS, default=1.0),
        similarity_factor=pl.when(attribution_source="jaccard").then("similarity_score").otherwise(1.0),
        decision_ids=field_of_each("decisions", "decision_id").list.sort(),
        ci_outcome_ids=field_of_each("ci_outcomes", "outcome_id").list.sort(),
        session_commit_observation_ids=field_of_each("session_commit_observations", "observation_id").list.sort(),
    )
    return Derived(rows.with_columns(_confidence()))


@step(Label, scope="session", order=EVIDENCE_ORDER, via={"undone_commits": BY_COMMIT})
def kept_labels(
    edit_survivals: pl.DataFrame,
    labels: pl.DataFrame,
    judged_edits: pl.DataFrame,
    call_standings: pl.DataFrame,
    undone_commits: pl.DataFrame,
) -> pl.DataFrame:
    """A label for each call and file whose edits git shows were kept, where no hook or person has judged the call.

    Many calls write a file and one wins it. The others take what is known of the commit from a label of their session.
    Their lines were found there, so the similarity is no doubt.
    """
    branch = pl.col("branch")
    approved = (branch == "explicit_accept") & (pl.col("confidence") >= BASELINE)
    judged = labels.filter(approved | pl.col("conflicting") | (pl.col("retention_basis") == "observation"))
    kept = _kept(edit_survivals).filter(pl.col("kept") >= RETAINED).join(judged, on=CALL, how="anti")
    of_commits = labels.unique(EDGE, keep="first", maintain_order=True).drop(CALL, "file_path", "shortfall")
    rows = _with_shortfall(kept.join(of_commits, on=EDGE), call_standings, undone_commits).sort(EVIDENCE_ORDER)
    rows = rows.with_columns(
        branch=pl.when(branch == "implicit_accept_codex_neutral").then(branch).otherwise(pl.lit("implicit_accept")),
        rank=pl.int_range(pl.len()).over(CALL),
        conflicting=False,
        partly_refused=pl.col(CALL).is_in(judged_edits.filter("refused_by_person")[CALL].implode()),
        retained=True,
        retention_basis=pl.lit("git"),
        similarity_factor=1.0,
        decision_ids=pl.lit([], pl.List(pl.String)),
    )
    return rows.with_columns(decision_factor=_decision_factor(pl.col("kept"))).with_columns(_confidence())


def consistent(labels: pl.DataFrame) -> Derived:
    """The labels of the calls whose evidence agrees with itself. Each other call is declined whole, and once."""
    declined = labels.filter("conflicting").select(CALL).unique()
    return Derived(labels.filter(~pl.col("conflicting")), skipped(declined, "call", "conflicting_evidence"))


def ambiguities(rows: pl.DataFrame, unit: str) -> pl.DataFrame:
    """A tally of the rows whose commit has both a passed and a failed workflow. It drops nothing by itself."""
    return skipped(rows.filter("ambiguous"), unit, "ambiguous_workflow_verdicts")
