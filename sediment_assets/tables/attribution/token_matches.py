"""Each session's best call for the changed files that carry no edit, going by likeness of words."""

import polars as pl

from sediment_assets.engine.services import Contents, Upstream
from sediment_assets.engine.table import Via, step
from sediment_assets.frames import CALL, COMMIT, FILE
from sediment_assets.policy.policy import AttributionPolicy
from sediment_assets.shapes.scalars import Time
from sediment_assets.shapes.shape import Shape
from sediment_assets.tables.attribution.changed_code import with_added_text
from sediment_assets.tables.attribution.similarity import Search, best_calls, near_each_other, period_of
from sediment_assets.tables.fields import CommitId

_NEAR = Via("call_periods", ["period"])


class CallPeriod(Shape):
    session_id: str
    period: int


@step(CallPeriod, scope="session")
def call_periods(call_names: pl.DataFrame, attribution_policy: AttributionPolicy) -> pl.DataFrame:
    """The periods in which a push may be near a call of each session."""
    policy, at = attribution_policy, pl.col("observed_at")
    ends = -policy.post_push_grace_period_minutes, policy.jaccard.lookback_window_minutes
    periods = (call_names.select("session_id", period=period_of(at, policy, minutes)) for minutes in ends)
    return pl.concat(periods).unique().sort(pl.all())


class GuessedCall(Shape):
    inference_call_id: str
    session_id: str
    observed_at: Time
    completion: str


@step(GuessedCall, scope="session", order=["observed_at", CALL])
def guessed_calls(
    replies: pl.DataFrame,
    judged_edits: pl.DataFrame,
    developer_decisions: pl.DataFrame,
    rejected_edits: pl.DataFrame,
    upstream: Upstream,
) -> pl.DataFrame:
    """The calls that may be matched by their words: those with no judged edit and, by our rules, no refusal."""
    calls = replies.join(judged_edits, on=CALL, how="anti", maintain_order="left")
    if upstream:
        return calls
    key = ["session_id", "call_id"]
    refusals = pl.concat([developer_decisions.filter(~pl.col("accepted")).select(key), rejected_edits.select(key)])
    aliases = calls.select(CALL, "session_id", call_id="call_ids").explode("call_id")
    return calls.join(aliases.join(refusals, on=key, how="semi"), on=CALL, how="anti", maintain_order="left")


class TokenMatch(CommitId):
    session_id: str
    file_path: str
    period: int
    inference_call_id: str
    observed_at: Time
    similarity_score: float


def _matches(files: pl.DataFrame, calls: pl.DataFrame, search: Search, contents: Contents) -> pl.DataFrame:
    files, calls = near_each_other(files, calls, search)
    return best_calls(with_added_text(files, contents), calls, search).sort("session_id", *FILE)


@step(TokenMatch, scope="session", via={"changed_code": Via("noted_sessions", COMMIT)})
def noted_matches(
    guessed_calls: pl.DataFrame,
    changed_code: pl.DataFrame,
    noted_sessions: pl.DataFrame,
    contents: Contents,
    attribution_policy: AttributionPolicy,
) -> pl.DataFrame:
    """For each file of a commit and each session that is noted on it, the call that is most like it, if like enough."""
    grace, rules = attribution_policy.post_push_grace_period_minutes, attribution_policy.git_notes
    noted = noted_sessions.join(changed_code, on=COMMIT, how="semi").join(guessed_calls, on="session_id", how="semi")
    files = changed_code.join(noted.group_by(COMMIT).agg(noted="session_id"), on=COMMIT)
    calls = guessed_calls.join(noted, on="session_id", how="semi", maintain_order="left")
    return _matches(
        files, calls, Search(rules.lookback_window_minutes, grace, rules.min_similarity, noted=True), contents
    )


@step(TokenMatch, scope="session", via={"changed_code": _NEAR, "noted_matches": _NEAR})
def near_matches(
    guessed_calls: pl.DataFrame,
    changed_code: pl.DataFrame,
    noted_matches: pl.DataFrame,
    contents: Contents,
    attribution_policy: AttributionPolicy,
) -> pl.DataFrame:
    """The same for the files that no noted session matches, and any session that was at work when they were pushed."""
    grace, rules = attribution_policy.post_push_grace_period_minutes, attribution_policy.jaccard
    files = changed_code.join(noted_matches, on=FILE, how="anti").with_columns(noted=pl.lit([], pl.List(pl.String)))
    search = Search(rules.lookback_window_minutes, grace, rules.min_similarity, noted=False)
    return _matches(files, guessed_calls, search, contents)
