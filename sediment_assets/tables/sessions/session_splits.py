"""The holdout. A side follows from a session's id, so it is the same in every table and every build."""

import hashlib
from collections.abc import Iterator

import polars as pl

from sediment_assets.engine.services import Upstream
from sediment_assets.engine.table import step, table
from sediment_assets.facts.families import families_of, first_kin
from sediment_assets.frames import Derived
from sediment_assets.policy.policy import SplitPolicy
from sediment_assets.shapes.scalars import Id, OrgId, SessionId
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.tables.fields import Split


def side_of(session_id: str, eval_fraction: float) -> str:
    score = int.from_bytes(hashlib.sha256(session_id.encode()).digest()[:8]) / 2**64
    return "eval" if score < eval_fraction else "train"


def sides(sessions: pl.Series, policy: SplitPolicy) -> pl.Series:
    return pl.Series("split", [side_of(session, policy.eval_fraction) for session in sessions], pl.String)


class SessionFamily(Shape):
    session_id: str
    family_id: str


@step(SessionFamily, scope="org")
def session_families(inference_calls: pl.DataFrame, session_origins: pl.DataFrame) -> Derived:
    """The `family_id` of each session that has a call: the earliest of its forks, resumed copies and subagents."""
    return Derived(families_of(inference_calls, session_origins))


class SessionGroup(Shape):
    session_id: str
    group_id: str


@step(SessionGroup, scope="org")
def session_groups(openings: pl.DataFrame, session_families: pl.DataFrame) -> Derived:
    """The `group_id` of each session: the earliest of those tied to it by a fork, a resume or an identical task.

    A session's task is that of its first conversation with a tool call. Subagents and a client's errands come with
    stock prompts, which must tie nothing together.
    """
    asked = (
        openings.drop_nulls("task").group_by("session_id", "task", maintain_order=True).agg(pl.col("used_tool").any())
    )
    tasks = asked.sort(~pl.col("used_tool"), maintain_order=True).unique("session_id", keep="first")
    # A session that is resumed after a compaction opens with the words of a later conversation of its origin.
    ties = asked.join(tasks, on="task", how="semi").select(
        "session_id", pl.first("session_id").over("task").alias("kin")
    )
    sessions = openings.select("session_id").unique(maintain_order=True)
    pairs = (*ties.rows(), *session_families.select("session_id", "family_id").rows())
    return Derived(sessions.with_columns(group_id=first_kin(sessions["session_id"], pairs)).sort("session_id"))


class SessionSplit(Shape, schema="derived-artifacts/session-split/v1", own=True):
    """One session's side of the holdout."""

    org_id: OrgId
    session_id: SessionId
    split: Split
    split_by: Id = about("The session whose id chose the side: itself, or the earliest of its relatives.")


@table(SessionSplit, scope="session")
def session_splits(
    inference_calls: pl.DataFrame, session_groups: pl.DataFrame, split_policy: SplitPolicy, upstream: Upstream
) -> Derived:
    """One row per session that has a call: whether it is for training or held out for evaluation."""
    sessions = session_groups.join(inference_calls.select("session_id", "org_id").unique(), on="session_id")
    rows = sessions.with_columns(split_by="session_id" if upstream else "group_id").drop("group_id")
    return Derived(rows.with_columns(sides(rows["split_by"], split_policy)).sort("session_id"))


def no_session_on_both_sides(rows: pl.DataFrame, session_splits: pl.DataFrame) -> Iterator[str]:
    """Each session keeps to its side of the split."""
    stated = rows.select("session_id", "split").unique().join(session_splits, on="session_id")
    for session, split, *_ in stated.filter(pl.col("split") != pl.col("split_right")).sort("session_id").iter_rows():
        yield f"has the session {session} on the wrong side, in {split}"
