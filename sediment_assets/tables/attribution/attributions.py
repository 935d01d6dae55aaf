"""Which call wrote each changed file of each commit."""

from typing import Annotated

import polars as pl

from sediment_assets.engine.services import History, Memo, Upstream
from sediment_assets.engine.table import step, table
from sediment_assets.frames import COMMIT, EDGE, Derived, attach, derived, sift, skipped
from sediment_assets.policy.policy import AttributionPolicy, SurvivalPolicy
from sediment_assets.shapes.scalars import (
    CallId,
    CommitSha,
    Id,
    OrgId,
    Repo,
    SessionId,
    Share,
    Time,
)
from sediment_assets.shapes.shape import Shape, Stamp, Stored, about
from sediment_assets.tables.attribution.carried_lines import FILE
from sediment_assets.tables.attribution.similarity import ALL_MINUTES, Search, best_calls
from sediment_assets.tables.fields import Identity, LinkSource, Stamped
from sediment_assets.tables.git.diffs import commit_sections
from sediment_assets.tables.git.repositories import named
from sediment_assets.tables.sessions.lines import share_of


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


_CODE = r"\.(?:py|ts|js|tsx|jsx|go|rs|java|kt|scala|rb|php|cs|cpp|c|h|tf|hcl|sql|sh|bash)$"
_LOCKS = r"(?:[.-]lock(?:\.(?:json|yaml|hcl))?|\.sum|\.map)$"
GENERATED = ["package-lock.json", "yarn.lock", "poetry.lock", "uv.lock", ".min.js", ".min.css"]


class CandidateCommit(Shape):
    repository: str
    source_push_id: str
    pushed_at: Time
    commit_sha: str


@step(CandidateCommit, scope="org")
def candidate_commits(
    pushed_commits: pl.DataFrame,
    branch_commits: pl.DataFrame,
    replies: pl.DataFrame,
    attribution_policy: AttributionPolicy,
    survival_policy: SurvivalPolicy | None,
) -> Derived:
    """The pushed commits; and, under our rules, those that only a mirror has, if a call can match them."""
    if not survival_policy or replies.is_empty():
        return Derived(pushed_commits)
    rules, made, calls = attribution_policy, pl.col("committed_at"), replies["observed_at"].dt.epoch("s")
    lookback = min(max(rules.git_notes.lookback_window_minutes, rules.jaccard.lookback_window_minutes), ALL_MINUTES)
    near = branch_commits.filter(
        ~pl.col("truncated"), made.is_between(calls.min(), pl.lit(calls.max()) + 60 * lookback)
    )
    # A call may follow a push by the grace period, but it cannot follow the commit that holds its text.
    seconds = made - 60 * min(rules.post_push_grace_period_minutes, ALL_MINUTES)
    unpushed = near.join(pushed_commits, on=COMMIT, how="anti").select(
        *COMMIT, pushed_at=pl.from_epoch(seconds).dt.replace_time_zone("UTC")
    )
    return Derived(pl.concat([pushed_commits, unpushed], how="diagonal").sort(COMMIT))


class ChangedFile(Shape):
    repository: str
    commit_sha: str
    file_path: str
    added_text: str
    source_push_id: str
    pushed_at: Time


@step(ChangedFile, scope="org")
def changed_code(
    candidate_commits: pl.DataFrame,
    commits: pl.DataFrame,
    history: History,
    memo: Memo,
    upstream: Upstream,
) -> Derived:
    """The text that each candidate commit adds to each code file."""
    sections, unreadable = commit_sections(candidate_commits, commits, history, memo)
    path = pl.col("file_path")
    written = path.str.contains(_CODE) if upstream else ~path.str.contains(_LOCKS)
    is_code = written & ~path.str.contains_any(GENERATED)
    scorable = is_code & pl.col("added_text").str.contains(r"[^\s\x1c-\x1f]")
    idle = sections.group_by(COMMIT).agg(busy=(scorable | pl.col("reason").is_not_null()).any()).filter(~pl.col("busy"))
    # Paths that differ only in bytes that are not UTF-8 read the same.
    files, twins = sift(sections.filter(scorable), "file", ambiguous_file_path=~pl.struct(FILE).is_first_distinct())
    rows = files.select(*FILE, "added_text").join(candidate_commits, on=COMMIT).sort("pushed_at", *FILE)
    return derived(rows, unreadable, twins, skipped(idle, "commit", "no_code_diff"))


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
    rows, unmatched = sift(judged, "file", no_match=pl.col("inference_call_id").is_null())
    return Derived(rows.with_columns(matched_by=pl.lit("tokens")), unmatched)


def _by_edit(carried_lines: pl.DataFrame, noted_sessions: pl.DataFrame, pushed_commits: pl.DataFrame) -> Derived:
    """Lines weigh by their length. Of calls that wrote as much, the last one wins."""
    call = ["inference_call_id", "session_id", "edited_at"]
    lines = carried_lines.group_by(*FILE, *call, "line", "length", "in_commit", "file_length").agg(pl.sum("carried"))
    length = (pl.min_horizontal("carried", "in_commit") * pl.col("length")).sum()
    share = share_of(length, pl.first("file_length"))
    calls = lines.group_by(*FILE, *call).agg(similarity_score=share)
    winners = calls.sort("similarity_score", "edited_at", "inference_call_id").unique(FILE, keep="last")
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
    aliases = replies.select("inference_call_id", "session_id", call_id="call_ids").explode("call_id")
    return aliases.join(refusals, on=key, how="semi")


@table(Attribution, scope="org")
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
    """One row per changed file that a call wrote: by the lines of its edits, or else by being like enough.

    Likeness is a guess, so it is left to the files that carry no edit and the calls with no edit that was judged.
    """
    by_edit, by_people = _by_edit(carried_lines, noted_sessions, pushed_commits)
    files = changed_code.join(carried_lines, on=FILE, how="anti", maintain_order="left")
    calls = replies.join(judged_edits, on="inference_call_id", how="anti", maintain_order="left")
    if not upstream:
        refused = _refused(calls, developer_decisions, rejected_edits)
        calls = calls.join(refused, on="inference_call_id", how="anti", maintain_order="left")
    by_tokens, unmatched = _by_tokens(files, calls, noted_sessions, memo, attribution_policy)
    rows = pl.concat([by_tokens, by_edit.select(by_tokens.columns)])
    return derived(named(rows, repositories).sort(FILE), unmatched, by_people)
