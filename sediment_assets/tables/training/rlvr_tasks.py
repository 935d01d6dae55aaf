"""Sessions as tasks: what was asked, the patch that was committed, and CI's verdict on it."""

import json
from collections.abc import Iterable
from typing import Annotated, Literal

import polars as pl

from sediment_assets.engine.services import Upstream, Verifiers
from sediment_assets.facts.messages import Messages
from sediment_assets.frames import Derived, attach, derived, sift
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.scalars import Content, Repo, Sha
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.shapes.text import escape
from sediment_assets.sources.vocabulary import own_words
from sediment_assets.tables.fields import Identity, LinkSource, ObservationIds, Split, VerdictSource
from sediment_assets.tables.git.diffs import patch_fault
from sediment_assets.tables.outcomes.rollout_commits import ambiguous_commits, with_verdict, with_verification
from sediment_assets.tables.outcomes.standings import without_false_passes
from sediment_assets.tables.sessions.openings import typed
from sediment_assets.tables.training.declaration import training_table
from sediment_assets.tables.training.fields import SCHEMA_ID, SCHEMA_VERSION
from sediment_assets.tables.training.needs import ci_results
from sediment_assets.tables.training.representation import row_faults
from sediment_assets.tables.training.rlvr import (
    UNREWARDED,
    InstanceId,
    Recipe,
    RecipeVersion,
    Resolution,
    RewardSource,
    RolloutStamp,
    Verifier,
    VerifierResults,
)

FIRST_MESSAGES = 3
SKIPS = UNREWARDED | {
    "no_attributed_commit": "No commit is tied to the session.",
    "missing_verifier_evidence": "CI gave no verdict on the session's last commit.",
    "mirror_absent": "The repository has no mirror to read the patch from.",
    "no_commit_in_verifier_repo": "The mirror lacks the commit that has the verdict.",
    "degenerate_commit_range": "The commit that has the verdict does not descend from the session's first.",
    "root_commit_no_base": "The session's first commit has no parent to start the task from.",
    "others_commits_in_range": "The patch would hold commits that are not the session's.",
    "reference_patch_unavailable": "Git cannot give the whole patch.",
    "promptless": "The person wrote nothing that could state the task.",
}

BaseCommit = Annotated[Sha, about("The commit before the session's first.")]
Problem = Annotated[Content, about("The session's first user message.")]
Patch = Annotated[Content, about("The diff from the base to the commit that has the verdict.")]


class SedimentTaskRow(Shape, schema="training-rows/sediment-rlvr-task/v3"):
    """A session as a task: what was asked, what was committed, and whether that passed."""

    instance_id: InstanceId
    recipe_id: Recipe
    recipe_version: RecipeVersion
    reward_source: RewardSource
    repo: Repo
    base_commit: BaseCommit
    problem_statement: Problem
    reference_patch: Patch
    verification: Verifier
    verifier_results: VerifierResults
    ci_resolution: Resolution
    attribution_source: LinkSource
    split: Split
    provenance: RolloutStamp
    session_commit_observation_ids: ObservationIds
    repository_identity: Identity
    schema_id: Annotated[Literal["https://sediment.so/schemas/training-rows/sediment-rlvr-task/v3.json"], SCHEMA_ID]
    schema_version: Annotated[Literal[3], SCHEMA_VERSION]
    verdict_source: VerdictSource


def _own_parts(message: Row) -> list[Row]:
    """Without what clients add in the user's name, and nothing if the user wrote nothing."""
    parts = (
        part | {"content": own_words(part["content"])} if part["type"] == "text" else part for part in message["parts"]
    )
    return [part for part in parts if part.get("content") != ""] if any(typed([message])) else []


def _problem(texts: Iterable[str], upstream: bool) -> str:
    asked = (message for message in map(json.loads, texts) if message["role"] == "user")
    parts: list[Row] = next(
        (message["parts"] for message in asked) if upstream else filter(None, map(_own_parts, asked)), []
    )
    return escape(
        "\n".join(part["content"] if part["type"] == "text" else "[non-text content omitted]" for part in parts)
    )


def _problems(sessions: pl.DataFrame, messages: Messages, upstream: bool) -> pl.Series:
    """The user nearly always speaks among the first messages, so later ones are read only on demand."""
    first = messages.texts(sessions["said"].list.head(FIRST_MESSAGES).explode())

    def text(digest: bytes) -> str:
        return first.get(digest) or messages.texts(pl.Series([digest]))[digest]

    return pl.Series([_problem(map(text, hashes), upstream) for hashes in sessions["said"].to_list()], dtype=pl.String)


@training_table(SedimentTaskRow, scope="session", key=["session_id"], skips=SKIPS, patches=True, needs=[ci_results])
def rlvr_tasks(
    rollouts: pl.DataFrame,
    rollout_commits: pl.DataFrame,
    session_standings: pl.DataFrame,
    repositories: pl.DataFrame,
    session_patches: pl.DataFrame,
    verifiers: Verifiers,
    messages: Messages,
    upstream: Upstream,
    *,
    passing_only: bool = False,
) -> Derived:
    """One task per session that CI judged: what the person asked, the base commit, the patch and the verdict."""
    turns = pl.col("segments").list.eval(pl.element().explode())
    said = turns.list.eval(pl.element().struct["new_messages"].explode())
    sessions = rollouts.select(
        "org_id", "session_id", "attribution_source", "split", made=pl.col("commits").list.len(), said=said
    )
    sessions, short = without_false_passes(
        with_verdict(sessions, rollout_commits), "session", session_standings, upstream
    )
    spans, unfit = sift(
        attach(sessions, session_patches, "session_id"),
        "session",
        no_attributed_commit=pl.col("made") == 0,
        missing_verifier_evidence=pl.col("verdict").is_null(),
        failed_reference_patch=(pl.col("verdict") == "failed") & passing_only,
        mirror_absent=~pl.col("repository").is_in(repositories.filter("mirrored")["repository"].implode()),
        no_commit_in_verifier_repo=pl.col("head").is_null(),
        degenerate_commit_range=pl.col("tangle") == "not_linear",
        root_commit_no_base=pl.col("base").is_null(),
        others_commits_in_range=(pl.col("tangle") == "shared") & (not upstream),
    )
    fault = patch_fault(pl.col("patch"), upstream)
    rows, unreadable = sift(spans, "session", fault, reference_patch_unavailable=pl.col("patch").is_null())
    rows = with_verification(rows, verifiers).with_columns(
        instance_id=pl.concat_str("org_id", "session_id", pl.col("first").str.head(7), separator="-"),
        problem_statement=_problems(rows, messages, upstream),
        base_commit="base",
        reference_patch="patch",
    )
    unasked = (pl.col("problem_statement") == "") & (not upstream)
    rows, faulty = sift(rows.drop("said"), "session", row_faults(rows, SedimentTaskRow, messages), promptless=unasked)
    return derived(rows.sort("session_id"), short, unfit, ambiguous_commits(rollout_commits), unreadable, faulty)
