"""Which call wrote each changed file of each commit."""

from typing import Annotated

import polars as pl

from sediment_assets.engine.services import Memo, Upstream
from sediment_assets.engine.table import Otherwise, table
from sediment_assets.frames import CALL, COMMIT, EDGE, FILE, Derived, attach, derived, sift
from sediment_assets.policy.policy import AttributionPolicy
from sediment_assets.shapes.scalars import CallId, CommitSha, Id, OrgId, Repo, SessionId, Share
from sediment_assets.shapes.shape import Shape, Stamp, Stored, about
from sediment_assets.tables.attribution.similarity import Search, best_calls
from sediment_assets.tables.fields import Identity, LinkSource, Stamped
from sediment_assets.tables.git.repositories import named
from sediment_assets.tables.keys import unique
from sediment_assets.tables.sessions.lines import share_of

SKIPS = {
    "no_match": "No call of that time wrote text that is enough like what the commit adds to the file.",
    "mostly_not_from_edits": "Agents' edits account for less than half of what the commit adds to the file.",
}


def _searches(policy: AttributionPolicy) -> dict[str, Search]:
    grace, notes, jaccard = policy.post_push_grace_period_minutes, policy.git_notes, policy.jaccard
    return {
        "git_notes": Search(notes.lookback_window_minutes, grace, notes.min_similarity, noted=True),
        "jaccard": Search(jaccard.lookback_window_minutes, grace, jaccard.min_similarity, noted=False),
    }


def _by_tokens(
    files: pl.DataFrame, replies: pl.DataFrame, noted_sessions: pl.DataFrame, memo: Memo, policy: AttributionPolicy
) -> Derived:
    files = attach(files, noted_sessions.group_by(COMMIT).agg(noted=pl.col("session_id").sort()), COMMIT)
    winners = best_calls(files, replies, _searches(policy), memo)
    judged = files.select(*FILE, "source_push_id").hstack(winners)
    rows, unmatched = sift(judged, "file", no_match=pl.col(CALL).is_null())
    return Derived(rows.with_columns(matched_by=pl.lit("tokens")), unmatched)


def _by_edit(carried_lines: pl.DataFrame, noted_sessions: pl.DataFrame, pushed_commits: pl.DataFrame) -> Derived:
    """Lines weigh by their length. Of calls that wrote as much, the last one wins."""
    call = [CALL, "session_id", "edited_at"]
    lines = carried_lines.group_by(*FILE, *call, "line", "length", "in_commit", "file_length").agg(pl.sum("carried"))
    length = (pl.min_horizontal("carried", "in_commit") * pl.col("length")).sum()
    share = share_of(length, pl.first("file_length")).clip(0, 1)  # two edits may wrap one line differently
    calls = lines.group_by(*FILE, *call).agg(similarity_score=share)
    winners = calls.sort("similarity_score", "edited_at", CALL).unique(FILE, keep="last")
    together = lines.group_by(*FILE, "line", "length", "in_commit", "file_length").agg(pl.sum("carried"))
    judged = winners.join(together.group_by(FILE).agg(explained=share), on=FILE)
    rows, by_people = sift(judged, "file", mostly_not_from_edits=pl.col("explained") < 0.5)
    rows = attach(rows, noted_sessions.with_columns(attribution_source=pl.lit("git_notes")), EDGE)
    rows = attach(rows, pushed_commits.drop("pushed_at"), COMMIT).drop("edited_at", "explained")
    return Derived(
        rows.with_columns(pl.col("attribution_source").fill_null("jaccard"), matched_by=pl.lit("edit")), by_people
    )


def _refused(replies: pl.DataFrame, decisions: pl.DataFrame, rejected_edits: pl.DataFrame) -> pl.DataFrame:
    key = ["session_id", "call_id"]
    refusals = pl.concat([decisions.filter(~pl.col("accepted")).select(key), rejected_edits.select(key)])
    aliases = replies.select(CALL, "session_id", call_id="call_ids").explode("call_id")
    return aliases.join(refusals, on=key, how="semi")


class Attribution(Shape, schema="derived-artifacts/attribution/v2"):
    """One changed file of one commit, and the call that wrote it."""

    org_id: OrgId
    repo: Repo
    commit_sha: CommitSha
    file_path: str = about("The file.")
    inference_call_id: CallId
    session_id: SessionId
    similarity_score: Share = about("How alike the call's text and the file's added text are.")
    attribution_source: LinkSource
    provenance: Annotated[Stamped, Stamp("3")]
    repository_identity: Identity
    source_push_id: Id | None = about("The first push that brought the commit.")
    matched_by: Annotated[str, Stored.EXTRA] = about("What was compared: tokens, or the lines of an edit.")


UNATTRIBUTED = [
    Otherwise(
        "another_author", "Commits carry the call's edits, but others wrote more of each file.", "edit_survivals"
    ),
    Otherwise("not_attributed", "No changed file of a commit is attributed to the call."),
]


@table(Attribution, scope="repository", skips=SKIPS, checks=[unique(*FILE)], otherwise=UNATTRIBUTED)
def attributions(
    changed_code: pl.DataFrame,
    replies: pl.DataFrame,
    developer_decisions: pl.DataFrame,
    rejected_edits: pl.DataFrame,
    judged_edits: pl.DataFrame,
    carried_lines: pl.DataFrame,
    noted_sessions: pl.DataFrame,
    pushed_commits: pl.DataFrame,
    repositories: pl.DataFrame,
    memo: Memo,
    attribution_policy: AttributionPolicy,
    upstream: Upstream,
) -> Derived:
    """One row per changed file of a commit that a model wrote, with the call that wrote it.

    A file is matched to a call by the lines of its edits. Likeness of words is a guess, so it is left to the files that
    carry no edit and the calls with no edit that was judged.
    """
    by_edit, by_people = _by_edit(carried_lines, noted_sessions, pushed_commits)
    files = changed_code.join(carried_lines, on=FILE, how="anti", maintain_order="left")
    calls = replies.join(judged_edits, on=CALL, how="anti", maintain_order="left")
    if not upstream:
        refused = _refused(calls, developer_decisions, rejected_edits)
        calls = calls.join(refused, on=CALL, how="anti", maintain_order="left")
    by_tokens, unmatched = _by_tokens(files, calls, noted_sessions, memo, attribution_policy)
    rows = pl.concat([by_tokens, by_edit.select(by_tokens.columns)])
    return derived(named(rows, repositories).sort(FILE), unmatched, by_people)
