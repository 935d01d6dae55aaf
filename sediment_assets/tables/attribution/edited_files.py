"""What commits add to the files that edits name."""

from collections.abc import Iterator

import polars as pl

from sediment_assets.engine.services import History, Memo
from sediment_assets.engine.table import step
from sediment_assets.frames import COMMIT, FILE, Derived, derived, skipped
from sediment_assets.policy.policy import SurvivalPolicy
from sediment_assets.tables.fields import CommitId
from sediment_assets.tables.git.diffs import (
    SECTION_SKIPS,
    Section,
    first_parent_ranges,
    git_text,
    renamed_from,
    split_sections,
)
from sediment_assets.tables.sessions.judged_edits import named_files, traceable, under_each_path
from sediment_assets.tables.sessions.lines import LINES, Line, hashed, plain_lines, wrapped

_NAMES, _TEXTS = ["file_path", "renamed_from", "reason"], ["lines", "unwrapped"]
_FILE = pl.Struct(dict.fromkeys(_NAMES, pl.String()) | dict.fromkeys(_TEXTS, LINES))
_ADDED = pl.Schema(dict.fromkeys(COMMIT, pl.String()) | {"files": pl.List(_FILE)})
_SECTIONS = pl.Schema(dict.fromkeys([*COMMIT, *_NAMES], pl.String()) | dict.fromkeys(_TEXTS, pl.List(pl.String)))
BATCH_BYTES = 2**24
_ALL_TIME_DAYS = 2**22  # longer than the calendar, and short enough for 64-bit microseconds


def in_reach(committed_at: pl.Expr, first_edit: pl.Expr, last_edit: pl.Expr, policy: SurvivalPolicy) -> pl.Expr:
    """Whether a commit's time lets it carry an edit made between those times."""
    skew, lookback = min(policy.clock_skew_minutes, _ALL_TIME_DAYS) * 60, min(policy.lookback_days, _ALL_TIME_DAYS)
    return committed_at.is_between(first_edit.dt.epoch("s") - skew, last_edit.dt.epoch("s") + lookback * 86_400)


def _sections(ranges: pl.DataFrame, names: set[str], history: History) -> Iterator[pl.DataFrame]:
    """In batches, so that little text is held. A commit that changes no named file has one row, without a file."""
    rows, size = [], 0
    for (repository,), spans in ranges.group_by("repository"):
        for (_, sha), patch, missing in history.diffs(
            repository, spans.select("base", "head").rows(), names.__contains__
        ):
            if patch is None:
                continue
            lacking = [Section(path.encode(errors="replace").decode(), reason="blob_missing") for path in missing]
            for path, added, text, reason in [*split_sections(git_text(patch)), *lacking] or [Section("")]:
                lines = plain_lines(path, (added or "").split("\n"))
                rows.append((repository, sha, path, renamed_from(text or ""), reason, lines, wrapped(lines)))
            if (size := size + len(patch)) > BATCH_BYTES:
                yield pl.DataFrame(rows, _SECTIONS, orient="row")
                rows, size = [], 0
    yield pl.DataFrame(rows, _SECTIONS, orient="row")


class EditedFile(CommitId):
    file_path: str
    renamed_from: str | None
    lines: list[Line]
    unwrapped: list[Line]


@step(EditedFile, scope="repository", skips=SECTION_SKIPS)
def edited_files(
    judged_edits: pl.DataFrame,
    branch_commits: pl.DataFrame,
    history: History,
    memo: Memo,
    survival_policy: SurvivalPolicy | None,
) -> Derived:
    """The `lines` that commits add to files that an edit names, from the time of the first edit on."""
    edits = pl.concat([traceable(judged_edits), judged_edits.filter(~pl.col("applied"))])  # a person may type those in
    names = named_files(under_each_path(edits))["file_path"].unique()

    def compute(new: pl.DataFrame) -> pl.DataFrame:
        batches = _sections(first_parent_ranges(new, branch_commits), set(names), history)
        files = pl.concat(batch.with_columns(hashed(pl.col(name)) for name in _TEXTS) for batch in batches)
        # A later edit may name a file of a commit that was passed over, and a later copy may bring a missing one.
        unread = (pl.col("file_path") == "") | pl.col("reason").eq_missing("blob_missing")
        return files.group_by(COMMIT).agg(files=pl.struct(*_NAMES, *_TEXTS), provisional=unread.any())

    wanted = branch_commits.clear()
    if survival_policy and edits.height:
        first, last = pl.lit(edits["edited_at"].min()), pl.lit(edits["edited_at"].max())
        wanted = branch_commits.filter(
            ~pl.col("truncated"), in_reach(pl.col("committed_at"), first, last, survival_policy)
        )
    found = memo("added_lines", wanted.select(COMMIT), _ADDED, compute)
    files = found.explode("files").unnest("files")
    files = files.filter(pl.any_horizontal(pl.col("file_path", "renamed_from").is_in(names.implode())))
    # A file that could not be read stays, without lines: an edit of it is not known to be lost.
    rows = files.filter((pl.col("lines").list.len() > 0) | (pl.col("reason") == "blob_missing")).drop("reason")
    unavailable = skipped(wanted.join(found, on=COMMIT, how="anti"), "commit", "commit_diff_unavailable")
    return derived(rows.sort(FILE), unavailable, skipped(files, "file"))
