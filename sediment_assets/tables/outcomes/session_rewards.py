"""The reward of each session, from its pull requests."""

from typing import Annotated

import polars as pl

from sediment_assets.engine.table import step, table
from sediment_assets.frames import CALL, Derived, attach, derived, field_of_each, packed, skipped
from sediment_assets.shapes.scalars import Count, Id, OrgId, PullNumber, Repo, SessionId, Sha
from sediment_assets.shapes.shape import Shape, Stamp, about
from sediment_assets.tables.fields import Identity, Stamped
from sediment_assets.tables.outcomes.pr_outcomes import DecidedAt, Outcome, Provisional, Reward, UndoneShare
from sediment_assets.tables.outcomes.reported_pulls import PULL, PullId
from sediment_assets.tables.outcomes.session_links import Link
from sediment_assets.tables.outcomes.standings import SESSION_SHORTFALLS, Shortfall

UNLINKED = {"no_pull_request": "No pull request is linked to the session."}


class LinkedPullRequest(Shape, schema="derived-artifacts/linked-pull-request/v1", own=True):
    """A pull request of a session, and what ties them."""

    repo: Repo
    repository_identity: Identity
    pr_number: PullNumber
    outcome: Outcome
    reward: Reward
    undone_share: UndoneShare
    provisional: Provisional
    decided_at: DecidedAt
    link: Link
    commit_shas: list[Sha] = about("The commits behind a link by commit, edit or similarity, sorted.")
    tickets: list[int] = about("The tickets behind a link by ticket, sorted.")
    summary_ids: list[Id] = about("The summaries that name those tickets, sorted.")
    ticket_version_ids: list[Id] = about("The versions of those tickets that name the session, sorted.")


class SessionPull(PullId, LinkedPullRequest):
    session_id: str


@step(SessionPull, scope="repository")
def session_pulls(session_links: pl.DataFrame, pr_outcomes: pl.DataFrame) -> pl.DataFrame:
    """Each session and pull request, with what became of it. It has no `as_of`, so newer facts leave it as it is."""
    return session_links.join(pr_outcomes.drop("commit_shas"), on=PULL, maintain_order="left")


class SessionReward(Shape, schema="derived-artifacts/session-reward/v1", own=True):
    """One session that is linked to a pull request. Its `pr_number` is the one with the lowest reward."""

    org_id: OrgId
    session_id: SessionId
    reward: float | None = about(
        "The mean reward of its decided pull requests; null while all are open, or if it is withheld."
    )
    decided: Count = about("How many of its pull requests have a reward.")
    min_reward: float | None = about("The lowest of those rewards.")
    repo: Repo
    repository_identity: Identity
    pr_number: PullNumber = about("Its pull request with the lowest reward; of equals, the latest.")
    outcome: Outcome
    link: Link
    model: Id | None = about("The model that wrote most of its edits; without any, that of most of its calls.")
    pull_requests: list[LinkedPullRequest] = about("A row for each of its pull requests, lowest reward first.")
    provenance: Annotated[Stamped, Stamp("1")]
    withheld: Shortfall | None = about("How its own work fell short, if that costs it the reward of a merge.")


def _authors(inference_calls: pl.DataFrame, judged_edits: pl.DataFrame, attributions: pl.DataFrame) -> pl.DataFrame:
    """Each session's `model`: the one that wrote most of its lines, else won most files, else made most calls."""
    calls = inference_calls.select(CALL, "session_id", "model")
    calls = attach(
        calls, judged_edits.filter("applied").group_by(CALL).agg(pl.sum("added_lines"), edits=pl.len()), CALL
    )
    calls = attach(calls, attributions.group_by(CALL).agg(files=pl.n_unique("file_path")), CALL)
    work = ["added_lines", "edits", "files", "calls"]
    models = calls.with_columns(calls=1).group_by("session_id", "model").agg(pl.sum(*work))
    ranked = models.sort(pl.col("model").is_not_null(), *work, "model", descending=[False] * 5 + [True])
    return ranked.unique("session_id", keep="last").select("session_id", "model")


@table(SessionReward, scope="session", skips=UNLINKED | SESSION_SHORTFALLS)
def session_rewards(
    session_pulls: pl.DataFrame,
    session_standings: pl.DataFrame,
    inference_calls: pl.DataFrame,
    judged_edits: pl.DataFrame,
    attributions: pl.DataFrame,
) -> Derived:
    """One row per session that is linked to a pull request, with the mean reward of those that are decided.

    A merge earns nothing for a session whose own work was undone, failed CI or was mostly not kept, unless the mean
    already counts that against it.
    """
    pairs = session_pulls.sort(
        "reward", "decided_at", "pr_number", "repository", descending=[False, True, True, False], nulls_last=True
    )
    reward = pl.col("reward")
    rows = pairs.group_by("session_id").agg(
        pl.col(*PULL, "repo", "repository_identity", "outcome", "link").first(),
        reward=reward.mean().round(6),
        decided=reward.count(),
        min_reward=reward.min(),
        pull_requests=packed(LinkedPullRequest),
    )
    shortfall, outcomes = pl.col("shortfall"), field_of_each("pull_requests", "outcome")
    counted = (shortfall == "partly_reverted") | outcomes.list.contains(shortfall)
    rows = attach(rows, session_standings.select("session_id", shortfall), "session_id")
    rows = rows.with_columns(withheld=pl.when((reward > 0) & ~counted).then(shortfall)).drop("shortfall")
    rows = rows.with_columns(pl.when(pl.col("withheld").is_null()).then(pl.col("reward", "min_reward")))
    models = _authors(inference_calls, judged_edits, attributions)
    unlinked = skipped(models.join(rows, on="session_id", how="anti"), "session", "no_pull_request")
    withheld = skipped(rows.rename({"withheld": "reason"}), "session")
    return derived(attach(rows, models, "session_id").sort("session_id"), unlinked, withheld)
