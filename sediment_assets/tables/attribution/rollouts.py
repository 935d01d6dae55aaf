"""Whole sessions: their turns, the commits that they made, and what CI said of those."""

from typing import Annotated

import polars as pl

from sediment_assets.engine.table import table
from sediment_assets.facts.forge import CIOutcome
from sediment_assets.facts.messages import MessageRef, ToolCallPart
from sediment_assets.frames import CALL, COMMIT, EDGE, Derived, attach, packed
from sediment_assets.shapes.scalars import CallId, CommitSha, Content, OrgId, Repo, SessionId
from sediment_assets.shapes.shape import Shape, Stamp, about
from sediment_assets.tables.attribution.links import BY_COMMIT
from sediment_assets.tables.fields import Decisions, Identity, LinkSource, Observations, Split, Stamped
from sediment_assets.tables.git.repositories import named
from sediment_assets.tables.sessions.call_decisions import UNATTACHED, attach_decisions
from sediment_assets.tables.sessions.session_splits import no_session_on_both_sides


class CommitRef(Shape, schema="derived-artifacts/commit-ref/v2"):
    """A commit in a repository."""

    repo: Repo
    commit_sha: CommitSha
    repository_identity: Identity


class Turn(Shape, schema="derived-artifacts/turn/v3"):
    """One call of a session, without the history that earlier turns hold."""

    new_messages: list[MessageRef] = about("What the request adds to the request before it.")
    completion: Content = about("The response's text and the strings of its tool arguments, a line each.")
    decisions: Decisions
    inference_call_id: CallId
    tool_calls: list[ToolCallPart] = about("The response's tool calls.")


class Rollout(Shape, schema="derived-artifacts/rollout/v4"):
    """One session from its first call to its commits."""

    org_id: OrgId
    session_id: SessionId
    segments: list[list[Turn]] = about("Its turns, in runs in which each request continues the one before.")
    commits: list[CommitRef] = about("Its commits, oldest first.")
    attribution_source: LinkSource
    terminal_outcomes: list[CIOutcome] = about("The CI outcomes of those commits.")
    provenance: Annotated[Stamped, Stamp("4")]
    split: Split
    session_commit_observations: Observations


@table(Rollout, scope="session", via={"ci_resolutions": BY_COMMIT}, skips=UNATTACHED, checks=[no_session_on_both_sides])
def rollouts(
    turns: pl.DataFrame,
    replies: pl.DataFrame,
    developer_decisions: pl.DataFrame,
    session_commits: pl.DataFrame,
    ci_resolutions: pl.DataFrame,
    observed_edges: pl.DataFrame,
    repositories: pl.DataFrame,
    session_sides: pl.DataFrame,
) -> Derived:
    """One row per session that has a call: its turns, the commits that it made, and what CI said of those."""
    decisions, unattached = attach_decisions(
        developer_decisions.join(session_sides, on="session_id", how="semi"), replies, within_session=True
    )
    rows = attach(turns, replies.select(CALL, "completion", "tool_calls"), CALL)
    segments = (
        attach(rows, decisions, [CALL, "session_id"])
        .group_by("session_id", "segment", maintain_order=True)
        .agg(segments=packed(Turn))
        .group_by("session_id")
        .agg("segments")
    )
    made = attach(named(session_commits, repositories), ci_resolutions.select(*COMMIT, "ci_outcomes"), COMMIT)
    observations = pl.col("session_commit_observations").sort_by(COMMIT).explode()
    ends = (
        attach(made, observed_edges, EDGE)
        .group_by("session_id")
        .agg(
            observations,
            noted=pl.col("noted").any(),
            commits=pl.struct(*CommitRef.model_fields, "repository"),
            terminal_outcomes=pl.col("ci_outcomes").explode(),
        )
    )
    source = pl.when("noted").then(pl.lit("git_notes")).otherwise(pl.lit("jaccard"))
    rows = attach(attach(session_sides, segments, "session_id"), ends, "session_id")
    return Derived(rows.with_columns(attribution_source=source).drop("noted"), unattached)
