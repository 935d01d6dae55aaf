"""What commits add to the files that edits name, and which sessions may have written it."""

from collections.abc import Iterator

import polars as pl

from sediment_assets.engine.services import History, Memo
from sediment_assets.engine.table import Via, step
from sediment_assets.frames import COMMIT, FILE, Derived, attach, derived, field_of_each, skipped
from sediment_assets.policy.policy import SurvivalPolicy
from sediment_assets.tables.attribution.edit_index import line_key
from sediment_assets.tables.fields import CommitId
from sediment_assets.tables.git.diffs import (
    SECTION_SKIPS,
    Section,
    first_parent_ranges,
    git_text,
    renamed_from,
    split_sections,
)
from sediment_assets.tables.sessions.lines import LINES, Line, hashed, plain_lines, respelled, wrapped

_NAMES, _TEXTS = ["file_path", "renamed_from", "reason"], ["lines", "unwrapped"]
_FILE = pl.Struct(dict.fromkeys(_NAMES, pl.String()) | dict.fromkeys(_TEXTS, LINES))
_ADDED = pl.Schema(dict.fromkeys(COMMIT, pl.String()) | {"files": pl.List(_FILE)})
_SECTIONS = pl.Schema(dict.fromkeys([*COMMIT, *_NAMES], pl.String()) | dict.fromkeys(_TEXTS, pl.List(pl.String)))
BATCH_BYTES = 2**24
IDIOM_FILES = 4
"""A line that is added to this many files is an idiom of the repository, and says little about who wrote it."""
FILE_NAMES = pl.concat_list("file_path", "renamed_from").list.drop_nulls()
ALL_LINES = pl.concat_list("lines", "respellings")
TOUCHED = Via("touched_files", FILE)
"""The rows of `edited_files` that may hold an edit of the sessions."""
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


def _with_respellings(files: pl.DataFrame, edit_runs: pl.DataFrame) -> pl.DataFrame:
    added = files.select(line=field_of_each("lines", "line")).explode("line")
    runs = edit_runs.join(added, on="line", how="semi").select(runs=pl.concat_list(pl.struct("line", "lines")))
    rows = respelled(files.with_columns(own="lines"), runs)
    return rows.with_columns(lines="own", respellings=pl.col("lines").list.slice(pl.col("own").list.len())).drop("own")


def _with_idioms(files: pl.DataFrame) -> pl.DataFrame:
    each = files.select(*FILE, ALL_LINES).select(*FILE, line=field_of_each("lines", "line")).explode("line")
    idioms = each.filter(pl.col("file_path").n_unique().over("repository", "line") >= IDIOM_FILES)
    return attach(files, idioms.group_by(FILE).agg(idioms=pl.col("line").unique().sort()), FILE)


class FileId(CommitId):
    file_path: str


class EditedFile(FileId):
    renamed_from: str | None
    committed_at: int
    day: int
    parent: str | None
    lines: list[Line]
    respellings: list[Line]
    idioms: list[int]


@step(EditedFile, scope="repository", skips=SECTION_SKIPS)
def edited_files(
    edited_names: pl.DataFrame,
    edit_runs: pl.DataFrame,
    branch_commits: pl.DataFrame,
    history: History,
    memo: Memo,
    survival_policy: SurvivalPolicy | None,
) -> Derived:
    """The `lines` that commits add to files that an edit names, from the time of the first edit on.

    `respellings` are those lines as they may have been before a formatter, and `idioms` the ones that say little.
    """
    names = edited_names["file_path"]

    def compute(new: pl.DataFrame) -> pl.DataFrame:
        batches = _sections(first_parent_ranges(new, branch_commits), set(names), history)
        files = pl.concat(batch.with_columns(hashed(pl.col(name)) for name in _TEXTS) for batch in batches)
        # A later edit may name a file of a commit that was passed over, and a later copy may bring a missing one.
        unread = (pl.col("file_path") == "") | pl.col("reason").eq_missing("blob_missing")
        return files.group_by(COMMIT).agg(files=pl.struct(*_NAMES, *_TEXTS), provisional=unread.any())

    wanted = branch_commits.clear()
    if survival_policy and edited_names.height:
        first, last = pl.lit(edited_names["first_at"].min()), pl.lit(edited_names["last_at"].max())
        wanted = branch_commits.filter(
            ~pl.col("truncated"), in_reach(pl.col("committed_at"), first, last, survival_policy)
        )
    found = memo("added_lines", wanted.select(COMMIT), _ADDED, compute)
    files = found.explode("files").unnest("files")
    files = files.filter(pl.any_horizontal(pl.col("file_path", "renamed_from").is_in(names.implode())))
    # A file that could not be read stays, without lines: an edit of it is not known to be lost.
    rows = files.filter((pl.col("lines").list.len() > 0) | (pl.col("reason") == "blob_missing")).drop("reason")
    unavailable = skipped(wanted.join(found, on=COMMIT, how="anti"), "commit", "commit_diff_unavailable")
    commits = wanted.select(*COMMIT, "committed_at", "day", parent=pl.col("parents").list.first())
    rows = attach(_with_idioms(_with_respellings(rows.sort(FILE, maintain_order=True), edit_runs)), commits, COMMIT)
    return derived(rows, unavailable, skipped(files, "file"))


class TouchedFile(FileId):
    session_id: str
    day: int


@step(TouchedFile, scope="repository")
def touched_files(
    edited_files: pl.DataFrame, edit_keys: pl.DataFrame, survival_policy: SurvivalPolicy | None
) -> pl.DataFrame:
    """Each file of a commit, and each session that lately added one of its telling lines to a file of that name."""
    files = edited_files.lazy().select(*FILE, "committed_at", "day", ALL_LINES, name=FILE_NAMES).explode("name")
    keys = files.with_columns(line=field_of_each("lines", "line")).drop("lines").explode("line")
    at, policy = pl.col("edited_at"), survival_policy or SurvivalPolicy()
    pairs = keys.with_columns(key=line_key("name")).join(edit_keys.lazy(), on="key")
    near = pairs.filter(in_reach(pl.col("committed_at"), at, at, policy)).select(*TouchedFile.model_fields)
    return near.unique().collect(engine="streaming").sort(pl.all())
