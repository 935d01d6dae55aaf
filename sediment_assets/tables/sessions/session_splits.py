"""The holdout. A side belongs to a session and its relatives, so it is the same in every table."""

import hashlib
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated

import polars as pl
import polars.selectors as cs

from sediment_assets.engine.quarantine.citations import CITED_CALLS
from sediment_assets.engine.services import Upstream
from sediment_assets.engine.table import Blocks, step, table
from sediment_assets.facts.families import REPEATED, families_of, first_kin
from sediment_assets.frames import CALL, Derived, among, attach
from sediment_assets.policy.policy import SplitPolicy
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.scalars import Id, OrgId, SessionId, Time
from sediment_assets.shapes.shape import Shape, Stored, about
from sediment_assets.tables.fields import Split


def side_of(session_id: str, eval_fraction: float) -> str:
    score = int.from_bytes(hashlib.sha256(session_id.encode()).digest()[:8]) / 2**64
    return "eval" if score < eval_fraction else "train"


def sides(sessions: pl.Series, policy: SplitPolicy) -> pl.Series:
    return pl.Series("split", [side_of(session, policy.eval_fraction) for session in sessions], pl.String)


class SessionStart(Shape):
    org_id: str
    session_id: str
    observed_at: Time
    inference_call_id: str
    repeated_ids: list[str] = about("Its calls whose provider gave another response the same id.")
    task: str | None = about("That of its first conversation with a tool call.")
    tasks: list[str] = about("Those of all its conversations.")


@step(SessionStart, scope="session")
def session_starts(openings: pl.DataFrame, inference_calls: pl.DataFrame) -> pl.DataFrame:
    """Each session's first call, and all else that can tie it to another.

    Subagents and a client's errands come with stock prompts, which must tie nothing together, so one `task` is its own.
    """
    task = pl.col("task")
    calls = openings.with_columns(pl.col("used_tool").any().over("session_id", "task"))
    rows = calls.group_by("session_id").agg(
        pl.first("observed_at", CALL),
        repeated_ids=pl.col(CALL).filter(pl.col(CALL).str.contains(REPEATED)),
        task=pl.coalesce(task.filter("used_tool").first(ignore_nulls=True), task.first(ignore_nulls=True)),
        tasks=task.drop_nulls().unique(maintain_order=True),
    )
    return attach(rows.sort("session_id"), inference_calls.select("session_id", "org_id").unique(), "session_id")


class SessionFamily(Shape):
    session_id: str
    family_id: str


@step(SessionFamily, scope="org")
def session_families(session_starts: pl.DataFrame, session_origins: pl.DataFrame) -> Derived:
    """The `family_id` of each session that has a call: the earliest of its forks, resumed copies and subagents."""
    calls = session_starts.select("session_id", "observed_at", pl.concat_list(CALL, "repeated_ids")).explode(CALL)
    return Derived(families_of(calls, session_origins))


class SessionGroup(Shape):
    org_id: str
    session_id: str
    group_id: str
    began_at: Time


@step(SessionGroup, scope="org")
def session_groups(session_starts: pl.DataFrame, session_families: pl.DataFrame) -> Derived:
    """The `group_id` of each session: the earliest of those tied to it by a fork, a resume or an identical task.

    `began_at` is when that one began.
    """
    # A session that is resumed after a compaction opens with the words of a later conversation of its origin.
    asked = session_starts.select("session_id", task="tasks").explode("task").join(session_starts, "task", "semi")
    alike = asked.select("session_id", family_id=pl.first("session_id").over("task"))
    ties = pl.concat([alike, session_families]).filter(pl.col("session_id") != pl.col("family_id"))
    sessions = session_starts.sort("observed_at", CALL).select("org_id", "session_id", began_at="observed_at")
    rows = sessions.with_columns(group_id=first_kin(sessions["session_id"], ties.iter_rows()))
    return Derived(rows.with_columns(pl.min("began_at").over("group_id")).sort("session_id"))


class Cut(Shape):
    cut: Time | None


@step(Cut, scope="org")
def holdout_cut(session_groups: pl.DataFrame, split_policy: SplitPolicy) -> pl.DataFrame:
    """One row: the time from which work is held out. Null if the holdout is by hash, or if there are too few sessions.

    It is the earliest that holds out no more than the policy's share.
    """
    if split_policy.by != "time" or split_policy.cut:
        return pl.DataFrame({"cut": [split_policy.cut and datetime.fromisoformat(split_policy.cut)]}, schema_of(Cut))
    share = pl.col("began_at").rank("max", descending=True) / pl.len()
    return session_groups.select(cut=pl.col("began_at").filter(share.round(9) <= split_policy.eval_fraction).min())


def side_at(time: pl.Expr, holdout_cut: pl.DataFrame) -> pl.Expr:
    """The `split` of work that began at a time, such as a commit with no session."""
    return (
        pl.when(time >= pl.lit(holdout_cut["cut"]).first())
        .then(pl.lit("eval"))
        .otherwise(pl.lit("train"))
        .alias("split")
    )


class SessionSide(Shape):
    org_id: OrgId
    session_id: SessionId
    split: Split
    split_by: Id = about("The session that decided the side: itself, or the earliest of its relatives.")


@step(SessionSide, scope="org")
def session_sides(
    session_groups: pl.DataFrame, holdout_cut: pl.DataFrame, split_policy: SplitPolicy, upstream: Upstream
) -> pl.DataFrame:
    """What other steps read of `session_splits`. The cut moves every day, and a side seldom does."""
    rows = session_groups.with_columns(split_by="session_id" if upstream else "group_id")
    by_time = split_policy.by == "time"
    return rows.with_columns(
        side_at(pl.col("began_at"), holdout_cut) if by_time else sides(rows["split_by"], split_policy)
    )


class SessionSplit(SessionSide, schema="derived-artifacts/session-split/v1", own=True):
    """One session's side of the holdout."""

    cut: Annotated[Time, Stored.OMITTED] = about(
        "If the holdout is by time, when it begins.", default=None, exclude_if=lambda cut: cut is None
    )


@table(SessionSplit, scope="org")
def session_splits(session_sides: pl.DataFrame, holdout_cut: pl.DataFrame) -> pl.DataFrame:
    """One row per session that has a call: whether it is for training or held out for evaluation."""
    return session_sides.with_columns(cut=pl.lit(holdout_cut["cut"]).first())


def sessions_of(rows: pl.DataFrame, call_traits: Blocks) -> pl.DataFrame:
    """The `session_id` of each session behind each row, by the row's `index`."""
    numbered = rows.with_row_index()
    members = [numbered.select("index", session_id="session_id" if "session_id" in rows else pl.lit(None, pl.String))]
    if rows.height and (columns := cs.expand_selector(rows, CITED_CALLS)):
        cited = pl.concat(numbered.select("index", pl.concat_list(name).alias(CALL)).explode(CALL) for name in columns)
        members.append(
            cited.join(pl.concat(among(call_traits, CALL, cited[CALL])), on=CALL).select("index", "session_id")
        )
    return pl.concat(members).drop_nulls().unique()


def no_session_on_both_sides(rows: pl.DataFrame, call_traits: Blocks, session_sides: pl.DataFrame) -> Iterator[str]:
    """Each session keeps to its side of the split."""
    members = sessions_of(rows, call_traits).join(rows.select("split").with_row_index(), on="index")
    misplaced = members.join(session_sides, on="session_id").filter(pl.col("split") != pl.col("split_right"))
    for session, split in misplaced.select("session_id", "split").unique().sort(pl.all()).iter_rows():
        yield f"has the session {session} on the wrong side, in {split}"
