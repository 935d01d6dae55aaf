"""What the rows of any training table are named and chosen by."""

from collections.abc import Sequence
from typing import get_args

import polars as pl

from sediment_assets.engine.table import Blocks, step
from sediment_assets.frames import CALL, among, attach, field_of_each
from sediment_assets.shapes.scalars import AgentHarness, SessionId, Time
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.shapes.text import fingerprint

Key = Sequence[str | pl.Expr]


class CallTraits(Shape):
    inference_call_id: str
    session_id: str
    model: str | None
    observed_at: Time


@step(CallTraits, scope="session", order=[CALL])
def call_traits(inference_calls: pl.DataFrame) -> pl.DataFrame:
    """Each call without its messages."""
    return inference_calls.select(*CallTraits.model_fields).sort(CALL)


class SessionTraits(Shape, schema="derived-bundle/session-traits/v1", own=True):
    """What a session's training rows are chosen by."""

    session_id: SessionId
    repo: str | None = about("The repository of its last commit, or else of its import, or else of its pull request.")
    agent: str | None = about("Its coding agent, if known.")
    model: str | None = about("The model of most of its calls, if known.")
    observed_at: Time = about("When its first call was made.")
    reward: float | None = about("Its reward in session_rewards, if it has one.")


def _commonest(column: pl.Expr) -> pl.Expr:
    return column.drop_nulls().mode().min()


@step(SessionTraits, scope="session")
def session_traits(
    call_traits: pl.DataFrame,
    rollouts: pl.DataFrame,
    session_repositories: pl.DataFrame,
    developer_decisions: pl.DataFrame,
    session_rewards: pl.DataFrame,
) -> pl.DataFrame:
    """Each session's repository, agent, model, start and reward.

    A transcript's reader puts the agent's name before the id of each call. Of a gateway's calls, only decisions tell.
    """
    named = (f"^({'|'.join(get_args(AgentHarness))}):", "^atif:([^:]+):")
    reader = pl.coalesce(pl.col(CALL).str.extract(pattern) for pattern in named)
    rows = call_traits.group_by("session_id").agg(
        _commonest(pl.col("model")), pl.min("observed_at"), agent=_commonest(reader)
    )
    for known in (
        rollouts.select("session_id", committed_to=field_of_each("commits", "repo").list.last()),
        session_repositories.group_by("session_id").agg(imported_for=pl.min("repo")),
        developer_decisions.group_by("session_id").agg(_commonest(pl.col("agent_harness"))),
        session_rewards.select("session_id", "repo", "reward"),
    ):
        rows = attach(rows, known, "session_id")
    repo, agent = pl.coalesce("committed_to", "imported_for", "repo"), pl.coalesce("agent", "agent_harness")
    return rows.with_columns(repo=repo, agent=agent).select(*SessionTraits.model_fields).sort("session_id")


def _filled(rows: pl.DataFrame, known: pl.DataFrame, ids: pl.Expr) -> pl.DataFrame:
    """Add what is known of each row's id, which is the first column there. A row's own value stands."""
    on = known.columns[0]
    found = attach(rows.with_columns(ids.cast(pl.String).alias(on)).select(on), known, on).drop(on)
    return rows.with_columns(pl.coalesce(column.name, column) if column.name in rows else column for column in found)


def _row_ids(rows: pl.DataFrame, key: Key) -> pl.Series:
    """Rows that share a key are told apart by their order."""
    keys = rows.select(pl.coalesce(part).cast(pl.String).alias(str(place)) for place, part in enumerate(key))
    numbered = keys.with_columns(nth=pl.int_range(pl.len()).over(keys.columns))
    return pl.Series([fingerprint(*row) for row in numbered.iter_rows()], dtype=pl.String)


def with_traits(
    rows: pl.DataFrame,
    call_traits: Blocks,
    session_traits: pl.DataFrame,
    session_sides: pl.DataFrame,
    *,
    key: Key | None,
    call: pl.Expr | None,
    own_reward: bool,
) -> pl.DataFrame:
    """Add the plain columns. `content_hash` and `chars` stay null until the text is joined in."""
    if call is None:
        call = pl.col(CALL) if CALL in rows else pl.lit(None)
    session = pl.col("session_id")
    calls = pl.concat(among(call_traits, CALL, rows.select(call.cast(pl.String)).to_series()))
    rows = _filled(rows if own_reward else rows.drop("reward", strict=False), calls, call)
    rows = _filled(rows, session_traits.drop("reward") if own_reward else session_traits, session)
    rows = _filled(rows, session_sides.select("session_id", "split"), session)
    return rows.with_columns(
        row_id=_row_ids(rows, key or [pl.coalesce(call, session)]),
        content_hash=pl.lit(None, pl.String),
        chars=pl.lit(None, pl.Int64),
    )
