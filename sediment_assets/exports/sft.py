"""Responses and patches to imitate."""

import json

import polars as pl

from sediment_assets.contracts.services import History, Memo
from sediment_assets.contracts.sft_rows import SftRecipe
from sediment_assets.contracts.text import unescape
from sediment_assets.derive.diffs import commit_sections, patch_fault
from sediment_assets.derive.frames import COMMIT, Derived, derived, first_reason, sift
from sediment_assets.exports.labels import ambiguities, consistent

MIN_CONFIDENCE = 0.6
PATCH = ["inference_call_id", *COMMIT]

_abandoned, _rejected = pl.col("branch") == "abandoned", pl.col("branch") == "explicit_reject"


def _eligibility(labels: pl.DataFrame, recipe: SftRecipe) -> pl.DataFrame:
    """Add the `eligibility_source` that admits each completion, and what CI or the recipe holds against it."""
    if recipe == "sft_curated":
        source = first_reason(explicit_accept=pl.col("branch") == "explicit_accept", edit_retention=pl.col("retained"))
    else:
        source = first_reason(resolved_ci_pass=pl.col("verdict") == "passed")
    objection = first_reason(
        pl.col("shortfall"),
        resolved_ci_failure=pl.col("any_failed"),
        ci_unfinished=source.is_null() & pl.col("unfinished") & (recipe == "sft_verified"),
        no_eligibility_source=source.is_null(),
        unreliable_ci_resolution=pl.col("suspected_flake") & (recipe == "sft_verified"),
    )
    return labels.with_columns(
        eligibility_source=source, objection=objection, recipe_id=pl.lit(recipe), label_confidence="confidence"
    )


def _objections(mapping_failure: str) -> list[pl.Expr]:
    doubts = first_reason(
        no_reward_signal=pl.col("label_confidence").is_null(),
        below_confidence_floor=pl.col("label_confidence") < MIN_CONFIDENCE,
        inference_call_not_found=pl.col("prompt").is_null(),
        model_absent=pl.col("source_model").is_null(),
    )
    return [pl.col("objection"), doubts, pl.col(mapping_failure)]


def sft(labels: pl.DataFrame, conversations: pl.DataFrame, *, recipe: SftRecipe) -> Derived:
    """One row per call that the recipe admits, with the evidence of its most trusted attribution."""
    labels, conflicts = consistent(labels)
    candidates = _eligibility(labels, recipe).join(conversations, on="inference_call_id", how="left")
    refused = _rejected | pl.col("partly_refused")
    standing, vetoed = sift(candidates, "completion", abandoned=_abandoned, explicit_reject=refused)
    eligible, ineligible = sift(standing, "completion", *_objections("failure"))
    ranked = eligible.sort("inference_call_id", "confidence", "rank")
    rows, repeats = sift(ranked, "completion", duplicate_completion=~pl.col("inference_call_id").is_last_distinct())
    return derived(rows, conflicts, vetoed, ambiguities(standing, "completion"), ineligible, repeats)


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
            pl.col(shared).first(),
            pl.col(united).explode().unique().sort(),
            pl.col("ambiguous").any(),
            pl.col("label_confidence").min(),
            rejected=_rejected.any(),
            objection=pl.coalesce(pl.col("objection").drop_nulls().first(), mixed),
            attribution_sources=pl.col("attribution_source").unique().sort(),
            paths=pl.col("file_path").unique(),
        )
    )


def _patches(groups: pl.DataFrame, sections: pl.DataFrame) -> pl.DataFrame:
    """Each group with its files' `patch`, and the number of them that have a section."""
    files = groups.select(*PATCH, file_path="paths").explode("file_path")
    chosen = sections.drop_nulls("patch").join(files, on=[*COMMIT, "file_path"], maintain_order="left")
    patches = chosen.group_by(PATCH).agg(pl.col("patch").str.join(), found=pl.col("file_path").n_unique())
    changes = sections.group_by(COMMIT).agg(changes=pl.col("file_path").count())
    return groups.join(patches, on=PATCH, how="left").join(changes, on=COMMIT, how="left")


def _once(rows: pl.DataFrame, commits: pl.DataFrame) -> Derived:
    """Of the patches that hold one call's work on a file, keep the one with most files, and then the earliest."""
    times = commits.select(*COMMIT, place=pl.int_range(pl.len()))
    ranked = rows.select(*PATCH, "paths").join(times, on=COMMIT)
    files = ranked.sort(pl.col("paths").list.len(), "place", descending=[True, False])
    repeated = ~pl.struct("inference_call_id", "paths").is_first_distinct()
    marks = files.explode("paths").with_columns(repeats=repeated).group_by(PATCH).agg(pl.col("repeats").any())
    return sift(rows.join(marks, on=PATCH), "patch", repeated_work=pl.col("repeats"))


def diff_sft(
    labels: pl.DataFrame,
    conversations: pl.DataFrame,
    repositories: pl.DataFrame,
    commits: pl.DataFrame,
    history: History,
    memo: Memo,
    upstream: bool,
    *,
    recipe: SftRecipe,
) -> Derived:
    """One row per call and commit that the recipe admits: the commit's patch of the files that the call wrote."""
    labels, conflicts = consistent(labels)
    labels = labels.with_columns(pl.col("shortfall").replace("edit_refused", None))  # a patch has only what was taken
    members, abandoned = sift(_eligibility(labels, recipe), "completion", abandoned=_abandoned)
    groups = _groups(members).join(conversations, on="inference_call_id", how="left")
    standing, rejected = sift(groups, "patch", explicit_reject=pl.col("rejected"))
    mirrored = pl.col("repository").is_in(repositories.filter("mirrored")["repository"].implode())
    eligible, ineligible = sift(standing, "patch", *_objections("prompt_failure"), mirror_absent=~mirrored)
    sections, declined = commit_sections(eligible, commits, history, memo)
    rows, unreadable = sift(
        _patches(eligible, sections),
        "patch",
        commit_diff_unavailable=pl.col("changes").is_null(),
        empty_patch=pl.col("changes") == 0,
        file_diff_unavailable=pl.col("found").fill_null(0) < pl.col("paths").list.len(),
    )
    rows, faulty = sift(rows, "patch", patch_fault(pl.col("patch"), upstream))
    rows, repeats = Derived(rows) if upstream else _once(rows, commits)
    answers = [[json.dumps({"role": "assistant", "content": unescape(patch)})] for patch in rows["patch"]]
    rows = rows.with_columns(completion=pl.Series(answers, dtype=pl.List(pl.String))).drop("paths")
    return derived(
        rows.sort("inference_call_id", "commit_sha", "repository"),
        *(abandoned, rejected, ambiguities(standing, "patch"), ineligible, declined.filter(unit="file"), unreadable),
        *(conflicts, faulty, repeats),
    )
