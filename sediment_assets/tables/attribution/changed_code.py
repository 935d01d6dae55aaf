"""The commits that a call may have written, and the code files to which they add text."""

import polars as pl

from sediment_assets.engine.services import Contents, History, Memo, Upstream
from sediment_assets.engine.table import step
from sediment_assets.frames import COMMIT, FILE, Derived, attach, derived, field_of_each, sift, skipped
from sediment_assets.policy.policy import AttributionPolicy, SurvivalPolicy
from sediment_assets.shapes.scalars import Time
from sediment_assets.tables.attribution.similarity import ALL_MINUTES, period_of
from sediment_assets.tables.fields import CommitId
from sediment_assets.tables.git.diffs import SECTION_SKIPS, each_section, first_parent_ranges, read_sections

_CODE = r"\.(?:py|ts|js|tsx|jsx|go|rs|java|kt|scala|rb|php|cs|cpp|c|h|tf|hcl|sql|sh|bash)$"
_LOCKS = r"(?:[.-]lock(?:\.(?:json|yaml|hcl))?|\.sum|\.map)$"
GENERATED = ["package-lock.json", "yarn.lock", "poetry.lock", "uv.lock", ".min.js", ".min.css"]
UNSCORED = SECTION_SKIPS | {
    "no_code_diff": "The commit adds no text to a code file.",
    "ambiguous_file_path": "The file's name is not UTF-8, and reads the same as another's in the commit.",
}
_OUTLINE = pl.Struct({"file_path": pl.String, "reason": pl.String, "has_text": pl.Boolean})
_OUTLINES = pl.Schema(dict.fromkeys(COMMIT, pl.String()) | {"sections": pl.List(_OUTLINE)})
_TEXT = r"[^\s\x1c-\x1f]"
_COMMITS_AT_ONCE = 1000


class CandidateCommit(CommitId):
    source_push_id: str | None
    pushed_at: Time


@step(CandidateCommit, scope="repository")
def candidate_commits(
    pushed_commits: pl.DataFrame,
    branch_commits: pl.DataFrame,
    call_span: pl.DataFrame,
    attribution_policy: AttributionPolicy,
    survival_policy: SurvivalPolicy | None,
) -> Derived:
    """The pushed commits; and, under our rules, those that only a mirror has, if a call can match them."""
    if not survival_policy or call_span.is_empty():
        return Derived(pushed_commits)
    rules, made = attribution_policy, pl.col("committed_at")
    first, last = call_span.select(pl.all().dt.epoch("s")).row(0)
    lookback = min(max(rules.git_notes.lookback_window_minutes, rules.jaccard.lookback_window_minutes), ALL_MINUTES)
    near = branch_commits.filter(~pl.col("truncated"), made.is_between(first, last + 60 * lookback))
    # A call may follow a push by the grace period, but it cannot follow the commit that holds its text.
    seconds = made - 60 * min(rules.post_push_grace_period_minutes, ALL_MINUTES)
    unpushed = near.join(pushed_commits, on=COMMIT, how="anti").select(
        *COMMIT, pushed_at=pl.from_epoch(seconds).dt.replace_time_zone("UTC")
    )
    return Derived(pl.concat([pushed_commits, unpushed], how="diagonal").sort(COMMIT))


def _outlines(ranges: pl.DataFrame, contents: Contents) -> pl.DataFrame:
    """The `sections` of each commit, without their text. A later copy may bring a missing blob."""
    section = pl.element().struct
    outline = pl.struct(section["file_path"], section["reason"], has_text=section["added_text"].str.contains(_TEXT))
    batches = (read_sections(batch, contents) for batch in ranges.iter_slices(_COMMITS_AT_ONCE))
    found = pl.concat(
        [_OUTLINES.to_frame(), *(rows.with_columns(pl.col("sections").list.eval(outline)) for rows in batches)]
    )
    return found.with_columns(provisional=field_of_each("sections", "reason").list.contains("blob_missing"))


class ChangedFile(CandidateCommit):
    file_path: str
    base: str | None
    head: str
    period: int


@step(ChangedFile, scope="repository", skips=UNSCORED)
def changed_code(
    candidate_commits: pl.DataFrame,
    commits: pl.DataFrame,
    file_claims: pl.DataFrame,
    history: History,
    memo: Memo,
    attribution_policy: AttributionPolicy,
    upstream: Upstream,
) -> Derived:
    """Each code file to which a candidate commit adds text that carries no edit, and the `period` of its push."""
    ranges = first_parent_ranges(candidate_commits, commits)
    found = memo(
        "code_files", ranges.select(COMMIT), _OUTLINES, lambda new: _outlines(ranges.join(new, on=COMMIT), history)
    )
    sections, unreadable = each_section(found, candidate_commits)
    path = pl.col("file_path")
    written = path.str.contains(_CODE) if upstream else ~path.str.contains(_LOCKS)
    scorable = written & ~path.str.contains_any(GENERATED) & pl.col("has_text")
    idle = sections.group_by(COMMIT).agg(busy=(scorable | pl.col("reason").is_not_null()).any()).filter(~pl.col("busy"))
    # Paths that differ only in bytes that are not UTF-8 read the same.
    files, twins = sift(sections.filter(scorable), "file", ambiguous_file_path=~pl.struct(FILE).is_first_distinct())
    rows = files.select(FILE).join(file_claims, on=FILE, how="anti").join(candidate_commits, on=COMMIT)
    rows = rows.join(ranges, on=COMMIT).with_columns(period=period_of(pl.col("pushed_at"), attribution_policy))
    return derived(rows.sort(FILE), unreadable, twins, skipped(idle, "commit", "no_code_diff"))


def with_added_text(files: pl.DataFrame, contents: Contents) -> pl.DataFrame:
    """Add the `added_text` of some rows of `changed_code`."""
    sections = each_section(read_sections(files, contents), files).rows.filter(pl.col("added_text").str.contains(_TEXT))
    return attach(files, sections.unique(FILE, keep="first").select(*FILE, "added_text"), FILE).drop_nulls("added_text")
