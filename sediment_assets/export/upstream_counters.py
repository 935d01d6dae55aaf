"""The counters of Sediment 0.6.1, as views of our skips.

It runs some stages twice and stops others early, so one skip may be counted several times, or not at all.
"""

from collections import Counter

import polars as pl

from sediment_assets.engine.build import Build
from sediment_assets.frames import COMMIT, tally
from sediment_assets.tables.attribution.attributions import attributions
from sediment_assets.tables.attribution.changed_code import changed_code
from sediment_assets.tables.attribution.noted_sessions import noted_sessions
from sediment_assets.tables.attribution.rollouts import rollouts
from sediment_assets.tables.git.ci_resolutions import ci_resolutions
from sediment_assets.tables.git.pushed_commits import pushed_commits
from sediment_assets.tables.git.repositories import repositories, repository_evidence
from sediment_assets.tables.outcomes.recovery_samples import ci_streams, recovery_samples
from sediment_assets.tables.outcomes.session_outcomes import abandoned_calls, session_outcomes
from sediment_assets.tables.sessions.call_decisions import call_decisions
from sediment_assets.tables.sessions.replies import replies
from sediment_assets.tables.sessions.session_splits import session_splits

MINUTE = 60_000_000  # in microseconds, as Python integers: a lookback may reach beyond any date
_DIFF_REASONS = ["commit_diff_unavailable", "no_code_diff", "unsupported_diff_section", "malformed_diff_section"]


def counters(skips: pl.DataFrame) -> Counter[str]:
    return Counter(tally(skips))


def declined(build: Build, unit: str, ids: pl.Series | None = None) -> Counter[str]:
    """Why facts have no repository. `unit` is push, ci_outcome or observation; `ids` narrows it to some facts."""
    skips = build.skips(repository_evidence).filter(unit=unit)
    return counters(skips if ids is None else skips.filter(pl.col("fact_id").is_in(ids.implode())))


def resolved_pushes(build: Build, pushes: pl.DataFrame) -> pl.DataFrame:
    refused = build.skips(repository_evidence).filter(unit="push")
    return pushes.join(refused, left_on="push_id", right_on="fact_id", how="anti")


def has_candidates(build: Build, pushes: pl.DataFrame) -> bool:
    """Whether any call lies in the span of the resolved ones among these pushes. If not, their pass stops."""
    times, policy = resolved_pushes(build, pushes)["captured_at"].dt.epoch("us"), build.snapshot.policy.attribution
    if times.is_empty():
        return False
    lookback = max(policy.git_notes.lookback_window_minutes, policy.jaccard.lookback_window_minutes)
    pushed = times.to_list()
    start, end = min(pushed) - lookback * MINUTE, max(pushed) + policy.post_push_grace_period_minutes * MINUTE
    return any(start <= moment <= end for moment in build.rows(replies)["observed_at"].dt.epoch("us"))


def attribution_counters(build: Build, pushes: pl.DataFrame) -> Counter[str]:
    """The counters of one attribution pass over some rows of `pushes`, which must hold whole repositories."""
    ids = pushes["push_id"]
    refused = declined(build, "push", ids)
    if not has_candidates(build, pushes):
        return refused + Counter(no_inference_call_candidates=resolved_pushes(build, pushes).height)
    unmirrored = build.skips(pushed_commits).filter(pl.col("fact_id").is_in(ids.implode()), reason="mirror_absent")
    owned = build.rows(pushed_commits).filter(pl.col("source_push_id").is_in(ids.implode()))
    lost = build.skips(changed_code, attributions).filter(pl.col("reason").is_in([*_DIFF_REASONS, "no_match"]))
    return refused + counters(unmirrored) + counters(lost.join(owned, on=COMMIT, how="semi"))


def ci_counters(build: Build) -> Counter[str]:
    """Declined outcomes, conflicting runs and ambiguous commits."""
    return declined(build, "ci_outcome") + counters(build.skips(ci_resolutions))


def session_counters(build: Build, sessions: pl.Series | None = None) -> Counter[str]:
    """Why sessions gave no negative completion, and if any has a decision, why observations were declined."""
    committed = build.rows(session_outcomes).filter(status="committed")
    reasons = pl.concat(
        [
            build.skips(session_outcomes, abandoned_calls).select("session_id", "reason"),
            committed.select("session_id", reason=pl.lit("reached_a_commit")),
        ]
    )
    counts = counters(reasons if sessions is None else reasons.filter(pl.col("session_id").is_in(sessions.implode())))
    return counts and declined(build, "observation") + counts


def pair_counters(build: Build) -> dict[str, int]:
    """Why CI outcomes gave no recovery. A workflow without a mirror is named even if it lost no pair."""
    unmirrored = {} if build.rows(ci_streams)["mirrored"].all() else {"mirror_absent": 0}
    counts = ci_counters(build) + declined(build, "observation") + counters(build.skips(ci_streams, recovery_samples))
    return {} if build.rows("ci_outcomes").is_empty() else dict(sorted((unmirrored | counts).items()))


def _completion_counters(build: Build) -> Counter[str]:
    passes = (attribution_counters(build, part) for part in _by_kind(build.rows("pushes")))
    facts = declined(build, "observation") + ci_counters(build) + counters(build.skips(call_decisions))
    return sum(passes, facts)


def _by_kind(pushes: pl.DataFrame) -> list[pl.DataFrame]:
    legacy = pl.col("repository_id").is_null()
    return [pushes.filter(legacy), pushes.filter(~legacy)]


def _rollout_counters(build: Build) -> Counter[str]:
    counts, sessions = declined(build, "observation"), build.rows(session_splits)
    if sessions.is_empty():
        return counts
    mirrors = build.skips(repositories).filter(reason="repository_identity_unresolved")
    counts += counters(mirrors) + counters(build.skips(noted_sessions, rollouts)) + ci_counters(build)
    if sessions.join(build.rows(noted_sessions), on="session_id", how="anti").height:
        counts += attribution_counters(build, build.rows("pushes"))
    return counts


def bundle_counters(build: Build) -> dict[str, int]:
    """The `skipped` of a bundle's manifest."""
    stages = {
        "attributed_completion": _completion_counters(build),
        "attributed_completion.abandonment": session_counters(build),
        "rollout": _rollout_counters(build),
    }
    return {f"{stage}.{reason}": count for stage, counts in stages.items() for reason, count in counts.items()}
