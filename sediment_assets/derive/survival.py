"""Which commits carry each edit, going by file, content and time."""

import polars as pl

from sediment_assets.contracts.policy import SurvivalPolicy
from sediment_assets.derive.branches import in_reach
from sediment_assets.derive.edits import BATCH, EDIT, named_files, traceable
from sediment_assets.derive.frames import COMMIT, Derived, derived, skipped
from sediment_assets.derive.lines import counted_lines
from sediment_assets.derive.repositories import CLONE, clone_key, named

FILE = [*COMMIT, "file_path"]
CARRIER = [*EDIT, *FILE]
IDIOM_FILES = 4
"""A line that is added to this many files is an idiom of the repository, and says little about who wrote it."""
ENOUGH_LINES = 3


def _commit_lines(edited_files: pl.DataFrame, branch_commits: pl.DataFrame) -> pl.DataFrame:
    lines = counted_lines(edited_files, FILE, "in_commit").with_columns(
        file_length=(pl.col("length") * pl.col("in_commit")).sum().over(FILE),
        rare=pl.col("file_path").n_unique().over("repository", "line") < IDIOM_FILES,
    )
    return lines.drop("length", "telling").join(branch_commits.select(*COMMIT, "committed_at"), on=COMMIT)


def _scopes(edits: pl.DataFrame, links: pl.DataFrame, repositories: pl.DataFrame) -> pl.DataFrame:
    """Where each session may have worked: in those that it was imported for, by any key, or else anywhere."""
    mirrored = repositories.filter("mirrored").select("repository", "repo")
    own = (pl.col("repository") == clone_key) | ~pl.col("repository").str.starts_with(CLONE)
    linked = links.join(mirrored, on="repo").filter(own)
    free = edits.select("session_id").unique().join(links, on="session_id", how="anti").join(mirrored, how="cross")
    return pl.concat(pairs.select("session_id", "repository") for pairs in (linked, free)).unique()


def _carried(edits: pl.DataFrame, lines: pl.DataFrame, scopes: pl.DataFrame, policy: SurvivalPolicy) -> pl.DataFrame:
    telling, edited_at = pl.col("telling"), pl.col("edited_at")
    files = named_files(edits).join(lines, on="file_path", how="semi")
    written = counted_lines(edits, [*EDIT, "session_id", "edited_at", "path"], "in_edit")
    shared = (
        written.lazy()
        .with_columns(telling_lines=telling.sum().over(EDIT))
        .join(files.lazy(), on="path")
        .join(lines.lazy(), on=["file_path", "line"])
        .filter(in_reach(pl.col("committed_at"), edited_at, edited_at, policy))
        .join(scopes.lazy(), on=["session_id", "repository"], how="semi")
        .with_columns(carried=pl.min_horizontal("in_edit", "in_commit"))
        .collect(engine="streaming")
    )
    evidence = shared.group_by(CARRIER).agg(
        pl.sum("carried"), most=telling.sum() * 2 >= pl.first("telling_lines"), rare=(telling & pl.col("rare")).sum()
    )
    carriers = evidence.filter(pl.col("most") | (pl.col("rare") >= ENOUGH_LINES))
    # docs/README.md also ends in README.md, but an edit changes one file.
    ranked = carriers.sort("carried", pl.col("file_path").str.len_bytes()).unique([*EDIT, "repository"], keep="last")
    carriers = carriers.join(ranked, on=[*EDIT, "repository", "file_path"], how="semi")
    columns = ["session_id", "edited_at", "line", "length", "carried", "in_commit", "file_length"]
    return shared.join(carriers, on=CARRIER, how="semi").select(*CARRIER, *columns)


def carried_lines(
    judged_edits: pl.DataFrame,
    edited_files: pl.DataFrame,
    branch_commits: pl.DataFrame,
    session_repositories: pl.DataFrame,
    repositories: pl.DataFrame,
    survival_policy: SurvivalPolicy | None,
) -> Derived:
    """Each line that an edit shares with a commit that carries it, and how many times it is `carried`.

    A commit carries an edit if it adds half of the edit's telling lines to its file, or a few that are no idioms.
    """
    edits, lines = traceable(judged_edits), _commit_lines(edited_files, branch_commits)
    scopes, policy = _scopes(edits, session_repositories, repositories), survival_policy or SurvivalPolicy()
    batches = [*edits.iter_slices(BATCH)] or [edits]
    return Derived(pl.concat(_carried(batch, lines, scopes, policy) for batch in batches).sort(*CARRIER, "line"))


def edit_survivals(
    carried_lines: pl.DataFrame, judged_edits: pl.DataFrame, branch_commits: pl.DataFrame, repositories: pl.DataFrame
) -> Derived:
    """One row per applied edit and commit that carries it, with the share of its added lines that got there."""
    edits = traceable(judged_edits).drop("lines", "applied", "reason")
    commits = branch_commits.select(
        *COMMIT,
        "is_merge",
        "on_default_branch",
        "place",
        committed_at=pl.from_epoch("committed_at").dt.replace_time_zone("UTC"),
    )
    rows = carried_lines.group_by(CARRIER).agg(surviving_lines=pl.sum("carried")).join(edits, on=EDIT)
    rows = rows.join(commits, on=COMMIT).with_columns(surviving_share=pl.col("surviving_lines") / pl.col("added_lines"))
    lost = skipped(edits.join(rows, on=EDIT, how="anti"), "edit", "in_no_commit", file_path="path", detail="call_id")
    return derived(named(rows.drop("path"), repositories).sort("edited_at", *EDIT, "committed_at", "place"), lost)
