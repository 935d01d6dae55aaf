"""How rewards are spread over repositories, models and months."""

from typing import get_args

import polars as pl

from sediment_assets.tables.outcomes.pr_outcomes import OutcomeName


def _summed(pairs: pl.DataFrame, *by: str) -> pl.DataFrame:
    """Outcomes count pairs of a session and a pull request. In the mean, each session weighs the same."""
    outcomes = get_args(OutcomeName)
    counts = {name: (pl.col("outcome") == name).sum() for name in outcomes}
    sessions = pairs.group_by(*by, "session_id").agg(pl.mean("reward"), **counts)
    totals = [pl.len().alias("sessions"), pl.mean("reward").round(3).alias("mean_reward"), pl.sum(*outcomes)]
    return sessions.group_by(by).agg(totals).sort(by, nulls_last=True) if by else sessions.select(totals)


def distribution(session_rewards: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """A table for each way of grouping. The month is that of the merge or the closing, in UTC; null while open."""
    pairs = session_rewards.select("session_id", "model", "withheld", "pull_requests").explode("pull_requests")
    pairs = pairs.unnest("pull_requests").with_columns(
        pl.when(pl.col("withheld").is_null()).then("reward"), month=pl.col("decided_at").dt.strftime("%Y-%m")
    )
    columns = {"by_repository": "repo", "by_model": "model", "by_month": "month"}
    return {"all": _summed(pairs)} | {name: _summed(pairs, column) for name, column in columns.items()}
