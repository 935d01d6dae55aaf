"""The sessions whose commits we could not have seen, so that finding none says nothing."""

import polars as pl

from sediment_assets.engine.services import Mirrors
from sediment_assets.engine.table import Blocks, step
from sediment_assets.facts.repositories import CLONE, keyed, located
from sediment_assets.frames import COMMIT, Derived, first_reason
from sediment_assets.policy.policy import AbandonmentPolicy
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.shape import Shape
from sediment_assets.tables.outcomes.session_outcomes import past_horizon
from sediment_assets.tables.sessions.judged_edits import named_files


def _among(sessions: pl.DataFrame) -> pl.Expr:
    return pl.col("session_id").is_in(sessions["session_id"].implode())


def _colleague_in(committed: pl.DataFrame) -> pl.Expr:
    """Whether a session's developer has one among those. Sessions that name no developer count as one's."""
    return pl.col("user_id").is_in(committed["user_id"].implode(), nulls_equal=True)


class BlindSpot(Shape):
    session_id: str
    detail: str


@step(BlindSpot, scope="org")
def blind_spots(
    decided_sessions: pl.DataFrame,
    committed_sessions: pl.DataFrame,
    session_repositories: pl.DataFrame,
    edited_paths: pl.DataFrame,
    edited_files: Blocks,
    pushes: pl.DataFrame,
    commits: pl.DataFrame,
    mirrors: Mirrors,
    repositories: pl.DataFrame,
    repository_evidence: pl.DataFrame,
    repository_renames: pl.DataFrame,
    abandonment_policy: AbandonmentPolicy | None,
) -> Derived:
    """Each session whose commits could have been missed, and why. One that names no repository may be in any."""
    if not abandonment_policy:
        return Derived(schema_of(BlindSpot).to_frame())
    links = keyed(session_repositories, repositories, repository_evidence, repository_renames)
    fresh = mirrors.filter("mirrored", pl.col("error").is_null())
    cuts = commits.filter("truncated").group_by("repository").agg(pl.max("committed_at"))
    shallow = links.join(cuts, on="repository").join(decided_sessions, on="session_id")

    moves = located(pushes, "pushes", repository_evidence).filter(pl.col("after_sha").str.contains("[^0]"))
    unread = moves.join(commits, left_on=["repository", "after_sha"], right_on=COMMIT, how="anti")
    sessions = decided_sessions.sort("began").join_asof(
        unread.select(unread_at="captured_at").sort("unread_at"),
        left_on="began",
        right_on="unread_at",
        strategy="forward",
    )
    empty = pl.concat(files.filter(pl.col("lines").list.len() == 0) for files in edited_files)
    edits = edited_paths.filter("traced")
    lacking = named_files(edits if empty.height else edits.clear()).join(empty, on="file_path", how="semi")
    pushed = committed_sessions.filter(~pl.col("repository").str.starts_with(CLONE))
    cause = first_reason(
        observation_declined=_among(repository_evidence.drop_nulls("session_id")),
        mirror_unreadable=_among(links.join(fresh, on="repository", how="anti")),
        history_truncated=_among(shallow.filter(pl.col("committed_at") >= pl.col("began").dt.epoch("s"))),
        blob_missing=_among(edits.join(lacking, on="path")),
        repository_unknown=~_among(links) & ~_colleague_in(pushed),
        push_unreadable=~_among(links) & ~past_horizon(pl.col("unread_at"), abandonment_policy),
        untraceable=~_among(edits) & ~_colleague_in(committed_sessions.filter("noted")),
    )
    return Derived(
        sessions.filter(~_among(committed_sessions)).select("session_id", detail=cause).drop_nulls().sort("session_id")
    )
