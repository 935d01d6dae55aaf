"""The patches that calls are answered by in `diff_sft_curated` and `diff_sft_verified`. Git is asked once for both."""

from typing import get_args

import polars as pl

from sediment_assets.engine.services import Contents
from sediment_assets.engine.table import Via, step
from sediment_assets.frames import CALL, COMMIT, EDGE, Derived, attach, derived, first_reason, sift, skipped
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.tables.attribution.links import BY_COMMIT
from sediment_assets.tables.fields import CommitId
from sediment_assets.tables.git.diffs import commit_sections
from sediment_assets.tables.training.labels import ambiguities, consistent
from sediment_assets.tables.training.sft import ABANDONED, REJECTED, SftRecipe, eligibility, objections

PATCH = [CALL, *COMMIT]
SHARERS = Via("unread_commits", COMMIT)


def _groups(members: pl.DataFrame) -> pl.DataFrame:
    """The files that one call wrote in one commit."""
    united = ["decision_ids", "ci_outcome_ids", "session_commit_observation_ids"]
    shared = ["session_id", "repo", "repository_identity", "split", "recipe_id", "eligibility_source", "ci_reliability"]
    agreed = ("repo", "split", "eligibility_source")
    mixed = first_reason(**{f"{name}_mismatch": pl.col(name).n_unique() > 1 for name in agreed})
    return (
        members.sort("file_path")
        .group_by(PATCH)
        .agg(
            pl.col(*shared, "verdict_source").first(),
            pl.col(united).explode().unique().sort(),
            pl.col("ambiguous").any(),
            pl.col("label_confidence", "retention_basis").min(),
            rejected=REJECTED.any(),
            objection=pl.coalesce(pl.col("objection").drop_nulls().first(), mixed),
            attribution_sources=pl.col("attribution_source").unique().sort(),
            paths=pl.col("file_path").unique(),
        )
    )


def eligible_patches(
    labels: pl.DataFrame, conversations: pl.DataFrame, repositories: pl.DataFrame, recipe: SftRecipe
) -> Derived:
    """Each call and commit that the recipe admits, with the `paths` of its patch."""
    labels, conflicts = consistent(labels)
    labels = labels.with_columns(pl.col("shortfall").replace("edit_refused", None))  # a patch has only what was taken
    members, abandoned = sift(eligibility(labels, recipe), "completion", abandoned=ABANDONED)
    groups = _groups(members).join(conversations.drop("session_id"), on=CALL, how="left")
    standing, rejected = sift(groups, "patch", explicit_reject=pl.col("rejected"))
    mirrored = pl.col("repository").is_in(repositories.filter("mirrored")["repository"].implode())
    eligible, ineligible = sift(standing, "patch", *objections("prompt_failure"), mirror_absent=~mirrored)
    return derived(eligible, conflicts, abandoned, rejected, ambiguities(standing, "patch"), ineligible)


class UnreadFile(Shape):
    file_path: str
    reason: str


class UnreadCommit(CommitId):
    session_id: str
    recipes: list[str] = about("Those that admit the session's work in it.")
    unread: list[UnreadFile] = about("Its files that give no patch.")


class CallPatch(UnreadCommit):
    inference_call_id: str
    place: int | None
    changes: int | None = about("How many files the commit changes. Null if git cannot read it.")
    found: int | None = about("How many of the call's files have a patch.")
    patch: str | None


@step(CallPatch, scope="session", via={"commits": BY_COMMIT})
def call_patches(
    labels: pl.DataFrame,
    conversations: pl.DataFrame,
    repositories: pl.DataFrame,
    commits: pl.DataFrame,
    contents: Contents,
) -> pl.DataFrame:
    """For each call and commit that a recipe admits, the commit's `patch` of the files that the call wrote."""
    admitted = pl.concat(
        eligible_patches(labels, conversations, repositories, each).rows for each in get_args(SftRecipe)
    )
    rows = admitted.group_by(PATCH).agg(pl.first("session_id", "paths"), recipes="recipe_id").sort("session_id", *PATCH)
    sections = commit_sections(rows, commits, contents).rows
    files = rows.select(*PATCH, file_path="paths").explode("file_path")
    chosen = sections.drop_nulls("patch").join(files, on=[*COMMIT, "file_path"], maintain_order="left")
    patches = chosen.group_by(PATCH).agg(pl.col("patch").str.join(), found=pl.col("file_path").n_unique())
    unread = pl.struct(*UnreadFile.model_fields).filter(pl.col("reason").is_not_null())
    read = sections.group_by(COMMIT).agg(changes=pl.col("file_path").count(), unread=unread)
    return attach(attach(attach(rows, patches, PATCH), read, COMMIT), commits.select(*COMMIT, "place"), COMMIT)


@step(UnreadCommit, scope="session")
def unread_commits(call_patches: pl.DataFrame) -> pl.DataFrame:
    """Each session's commits in `call_patches` that have a file which gives no patch."""
    each = call_patches.filter(pl.col("unread").list.len() > 0).group_by(EDGE)
    return each.agg(pl.col("recipes").explode().unique().sort(), pl.first("unread")).sort("session_id", *COMMIT)


def unread_files(unread_commits: pl.DataFrame, eligible: pl.DataFrame, recipe: SftRecipe) -> pl.DataFrame:
    """Such a file is one skip, however many sessions share its commit, so only the first of them gives it."""
    firsts = unread_commits.filter(pl.col("recipes").list.contains(recipe)).unique(COMMIT, keep="first")
    files = firsts.join(eligible, on=EDGE, how="semi").select(*COMMIT, "unread").explode("unread").unnest("unread")
    return skipped(files, "file")
