"""The commits that a call may have written, and the text that they add to code files."""

import polars as pl

from sediment_assets.engine.services import History, Memo, Upstream
from sediment_assets.engine.table import step
from sediment_assets.frames import COMMIT, FILE, Derived, derived, sift, skipped
from sediment_assets.policy.policy import AttributionPolicy, SurvivalPolicy
from sediment_assets.shapes.scalars import Time
from sediment_assets.tables.attribution.similarity import ALL_MINUTES
from sediment_assets.tables.fields import CommitId
from sediment_assets.tables.git.diffs import SECTION_SKIPS, commit_sections

_CODE = r"\.(?:py|ts|js|tsx|jsx|go|rs|java|kt|scala|rb|php|cs|cpp|c|h|tf|hcl|sql|sh|bash)$"
_LOCKS = r"(?:[.-]lock(?:\.(?:json|yaml|hcl))?|\.sum|\.map)$"
GENERATED = ["package-lock.json", "yarn.lock", "poetry.lock", "uv.lock", ".min.js", ".min.css"]
UNSCORED = SECTION_SKIPS | {
    "no_code_diff": "The commit adds no text to a code file.",
    "ambiguous_file_path": "The file's name is not UTF-8, and reads the same as another's in the commit.",
}


class CandidateCommit(CommitId):
    source_push_id: str | None
    pushed_at: Time


@step(CandidateCommit, scope="repository")
def candidate_commits(
    pushed_commits: pl.DataFrame,
    branch_commits: pl.DataFrame,
    call_names: pl.DataFrame,
    attribution_policy: AttributionPolicy,
    survival_policy: SurvivalPolicy | None,
) -> Derived:
    """The pushed commits; and, under our rules, those that only a mirror has, if a call can match them."""
    if not survival_policy or call_names.is_empty():
        return Derived(pushed_commits)
    rules, made, calls = attribution_policy, pl.col("committed_at"), call_names["observed_at"].dt.epoch("s")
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


class ChangedFile(CandidateCommit):
    file_path: str
    added_text: str


@step(ChangedFile, scope="repository", skips=UNSCORED)
def changed_code(
    candidate_commits: pl.DataFrame, commits: pl.DataFrame, history: History, memo: Memo, upstream: Upstream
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
