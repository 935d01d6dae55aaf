"""Sessions as tasks: what was asked, the patch that was committed, and CI's verdict on it."""

import json
from collections.abc import Iterable

import polars as pl

from sediment_assets.contracts.rlvr_rows import SedimentTaskRow
from sediment_assets.contracts.services import History, Memo, Messages
from sediment_assets.contracts.text import escape
from sediment_assets.derive.commits import Graphs
from sediment_assets.derive.diffs import RANGE, patch_fault, range_patches
from sediment_assets.derive.frames import COMMIT, Derived, attach, derived, sift
from sediment_assets.exports.representation import row_faults
from sediment_assets.exports.verdicts import ambiguous_commits, with_verdict, with_verification

FIRST_MESSAGES = 3


def _problem(texts: Iterable[str]) -> str:
    asked = (message["parts"] for message in map(json.loads, texts) if message["role"] == "user")
    parts: list[dict[str, str]] = next(asked, [])
    return escape(
        "\n".join(part["content"] if part["type"] == "text" else "[non-text content omitted]" for part in parts)
    )


def _problems(sessions: pl.DataFrame, messages: Messages) -> pl.Series:
    """The user nearly always speaks among the first messages, so later ones are read only on demand."""
    first = messages.texts(sessions["said"].list.head(FIRST_MESSAGES).explode())

    def text(digest: bytes) -> str:
        return first.get(digest) or messages.texts(pl.Series([digest]))[digest]

    return pl.Series([_problem(map(text, hashes)) for hashes in sessions["said"].to_list()], dtype=pl.String)


def _spans(sessions: pl.DataFrame, rollout_commits: pl.DataFrame, commits: pl.DataFrame) -> pl.DataFrame:
    """Add the session's `first` commit in the verdict's repository, its parent `base`, and the verdict's `head`."""
    held = rollout_commits.join(commits, on=COMMIT, maintain_order="left")
    firsts = held.unique(["session_id", "repository"], keep="first")
    starts = firsts.select("session_id", "repository", first="commit_sha", base=pl.col("parents").list.first())
    rows = attach(
        attach(sessions, starts, ["session_id", "repository"]), commits.select(*COMMIT, head="target"), COMMIT
    )
    graphs, ends = Graphs(commits), rows.select("repository", "first", "head").iter_rows()
    linear = [bool(head) and graphs[repository].is_ancestor(first, head) for repository, first, head in ends]
    return rows.with_columns(linear=pl.Series(linear, dtype=pl.Boolean))


def tasks(
    rollouts: pl.DataFrame,
    rollout_commits: pl.DataFrame,
    repositories: pl.DataFrame,
    commits: pl.DataFrame,
    verifiers: pl.DataFrame,
    messages: Messages,
    history: History,
    memo: Memo,
    upstream: bool,
    *,
    passing_only: bool,
) -> Derived:
    """One task per session that has a CI verdict, with the patch from before its first commit to the judged one."""
    turns = pl.col("segments").list.eval(pl.element().explode())
    said = turns.list.eval(pl.element().struct["new_messages"].explode())
    sessions = rollouts.select(
        "org_id", "session_id", "attribution_source", "split", made=pl.col("commits").list.len(), said=said
    )
    spans, unfit = sift(
        _spans(with_verdict(sessions, rollout_commits), rollout_commits, commits),
        "session",
        no_attributed_commit=pl.col("made") == 0,
        missing_verifier_evidence=pl.col("verdict").is_null(),
        failed_reference_patch=(pl.col("verdict") == "failed") & passing_only,
        mirror_absent=~pl.col("repository").is_in(repositories.filter("mirrored")["repository"].implode()),
        no_commit_in_verifier_repo=pl.col("head").is_null(),
        degenerate_commit_range=~pl.col("linear"),
        root_commit_no_base=pl.col("base").is_null(),
    )
    patched = attach(spans, range_patches(spans, history, memo), RANGE)
    fault = patch_fault(pl.col("patch"), upstream)
    rows, unreadable = sift(patched, "session", fault, reference_patch_unavailable=pl.col("patch").is_null())
    rows = with_verification(rows, verifiers).with_columns(
        instance_id=pl.concat_str("org_id", "session_id", pl.col("first").str.head(7), separator="-"),
        problem_statement=_problems(rows, messages),
        base_commit="base",
        reference_patch="patch",
    )
    rows, faulty = sift(rows.drop("said"), "session", row_faults(rows, SedimentTaskRow, messages, memo))
    return derived(rows.sort("session_id"), unfit, ambiguous_commits(rollout_commits), unreadable, faulty)
