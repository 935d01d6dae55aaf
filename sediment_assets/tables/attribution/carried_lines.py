"""Which commits carry each edit, going by file, content and time."""

import polars as pl

from sediment_assets.engine.services import Aliases
from sediment_assets.engine.table import Via, step
from sediment_assets.facts.repositories import CLONE, clone_key
from sediment_assets.frames import COMMIT, FILE, Derived, attach, field_of_each
from sediment_assets.policy.policy import SurvivalPolicy
from sediment_assets.shapes.scalars import Time
from sediment_assets.tables.attribution.edited_files import ALL_LINES, FILE_NAMES, TOUCHED, in_reach
from sediment_assets.tables.attribution.links import SessionDay, days_spanned
from sediment_assets.tables.fields import CommitId
from sediment_assets.tables.git.graph import Graphs
from sediment_assets.tables.sessions.judged_edits import BATCH, EDIT, EditId, named_files, traceable, under_each_path
from sediment_assets.tables.sessions.lines import counted_lines

CARRIER = [*EDIT, *FILE]
TOUCHED_DAYS = Via("touched_days", ["repository", "day"])
ENOUGH_LINES = 3
HALF, NEARLY_ALL = 0.5, 0.9


def _commit_lines(edited_files: pl.DataFrame) -> pl.DataFrame:
    """A file that a commit renames has its lines under each `name`."""
    file_length = field_of_each("lines", "length").list.sum()
    files = edited_files.with_columns(ALL_LINES, file_length=file_length, name=FILE_NAMES).explode("name")
    lines = counted_lines(files, [*FILE, "name", "file_length", "committed_at", "parent"], "in_commit")
    idioms = edited_files.select("repository", line="idioms", rare=False).explode("line").unique()
    lines = attach(lines.drop("length", "telling"), idioms, ["repository", "line"])
    return lines.with_columns(pl.col("rare").fill_null(True))


def _scopes(
    edits: pl.DataFrame, links: pl.DataFrame, repositories: pl.DataFrame, aliases: pl.DataFrame
) -> pl.DataFrame:
    """Where each session may have worked: in those that it was imported for, by any key, or else anywhere."""
    mirrored = repositories.filter("mirrored").select("repository", "repo")
    own = (pl.col("repository") == clone_key) | ~pl.col("repository").str.starts_with(CLONE)
    linked = links.join(mirrored, on="repo").filter(own)
    joined = links.join(aliases, left_on=clone_key, right_on="alias")  # the forge may know it by another name
    free = edits.select("session_id").unique().join(links, on="session_id", how="anti").join(mirrored, how="cross")
    return pl.concat(pairs.select("session_id", "repository") for pairs in (linked, joined, free)).unique()


def _shared(edits: pl.DataFrame, lines: pl.DataFrame, scopes: pl.DataFrame, policy: SurvivalPolicy) -> pl.DataFrame:
    """Each line that an edit and a commit both add to a file."""
    edits, edited_at = under_each_path(edits), pl.col("edited_at")
    files = named_files(edits).rename({"file_path": "name"}).join(lines, on="name", how="semi")
    return (
        counted_lines(edits, [*EDIT, "session_id", "edited_at", "path"], "in_edit")
        .lazy()
        .with_columns(telling_lines=pl.col("telling").sum().over(*EDIT, "path"))
        .join(files.lazy(), on="path")
        .join(lines.lazy(), on=["name", "line"])
        .filter(in_reach(pl.col("committed_at"), edited_at, edited_at, policy))
        .join(scopes.lazy(), on=["session_id", "repository"], how="semi")
        .with_columns(carried=pl.min_horizontal("in_edit", "in_commit"))
        .collect(engine="streaming")
        .sort("path", "name")
        .unique([*CARRIER, "line"], keep="first")
    )


def _enough(counts: pl.Expr, share: float) -> tuple[pl.Expr, pl.Expr]:
    """Whether the lines that count are that share of the edit's telling lines; and whether a few are no idioms."""
    telling = counts & pl.col("telling")
    rare = (telling & pl.col("rare")).sum().over(CARRIER)
    return telling.sum().over(CARRIER) >= share * pl.col("telling_lines"), rare >= ENOUGH_LINES


def _in_one_file(shared: pl.DataFrame) -> pl.DataFrame:
    """docs/README.md also ends in README.md, but a path names one file, and an edit is in one file of a commit."""
    carriers = shared.group_by(*CARRIER, "path", "name").agg(pl.sum("carried"))
    carriers = carriers.sort("carried", pl.col("name").str.len_bytes(), "name", "file_path")
    named = carriers.filter(pl.col("name") == pl.last("name").over(*EDIT, "repository", "path"))
    return shared.join(named.unique([*EDIT, *COMMIT], keep="last"), on=CARRIER, how="semi")


def _repeats(shared: pl.DataFrame, graphs: Graphs) -> pl.DataFrame:
    """The lines that a commit's first parent had from the same edit already, through an earlier carrier."""
    carriers = shared.select(*EDIT, *COMMIT, "parent").unique()
    others = carriers.select(*EDIT, "repository", earlier="commit_sha")
    pairs = (
        carriers.drop_nulls().join(others, on=[*EDIT, "repository"]).filter(pl.col("earlier") != pl.col("commit_sha"))
    )
    asked = pairs.group_by(*COMMIT, "parent").agg(pl.col("earlier").unique())
    ancestors = [
        list(set(shas) - graphs[key].between(parent, *shas)) if parent in graphs[key] else []  # it is older than all
        for key, _, parent, shas in asked.iter_rows()
    ]
    descents = asked.select(*COMMIT, earlier=pl.Series(ancestors, dtype=pl.List(pl.String))).explode("earlier")
    delivered = shared.select(*EDIT, "repository", "line", earlier="commit_sha")
    repeats = pairs.join(descents, on=[*COMMIT, "earlier"]).join(delivered, on=[*EDIT, "repository", "earlier"])
    return repeats.select(*EDIT, *COMMIT, "line", repeat=pl.lit(True)).unique()


def _carried(shared: pl.DataFrame, graphs: Graphs) -> pl.DataFrame:
    shared = _in_one_file(shared.filter(pl.any_horizontal(_enough(pl.lit(True), HALF))))
    shared = shared.join(_repeats(shared, graphs), on=[*EDIT, *COMMIT, "line"], how="left")
    # Later work in a file repeats some of its lines. Only a revert that is undone repeats them all.
    brings = pl.any_horizontal(_enough(pl.col("repeat").is_null(), HALF))
    restores = pl.all_horizontal(_enough(pl.lit(True), NEARLY_ALL))
    columns = ["session_id", "edited_at", "line", "length", "carried", "in_commit", "file_length"]
    return shared.filter(brings | restores).select(*CARRIER, *columns)


@step(SessionDay, scope="session")
def touched_days(touched_files: pl.DataFrame, printed_commits: pl.DataFrame) -> pl.DataFrame:
    """The days that are spanned by the commits that may carry a session's edits, and those that git printed in it."""
    commits = (rows.select(*SessionDay.model_fields) for rows in (touched_files, printed_commits))
    return days_spanned(pl.concat(commits).drop_nulls())


class CarriedLine(CommitId, EditId):
    file_path: str
    edited_at: Time
    line: int
    length: int
    carried: int
    in_commit: int
    file_length: int


@step(CarriedLine, scope="session", via={"edited_files": TOUCHED, "commits": TOUCHED_DAYS}, order=CARRIER)
def carried_lines(
    judged_edits: pl.DataFrame,
    edited_files: pl.DataFrame,
    commits: pl.DataFrame,
    session_repositories: pl.DataFrame,
    repositories: pl.DataFrame,
    aliases: Aliases,
    survival_policy: SurvivalPolicy | None,
) -> Derived:
    """Each line that an edit shares with a commit that carries it, and how many times it is `carried`.

    A commit carries an edit if it adds half of the edit's telling lines to its file, or a few that are no idioms.
    Lines that its history has from that edit already do not count.
    """
    edits = traceable(judged_edits)
    lines = _commit_lines(edited_files)
    scopes, policy = _scopes(edits, session_repositories, repositories, aliases), survival_policy or SurvivalPolicy()
    graphs, batches = Graphs(commits), [*edits.iter_slices(BATCH)] or [edits]
    rows = pl.concat(_carried(_shared(batch, lines, scopes, policy), graphs) for batch in batches)
    return Derived(rows.sort(*CARRIER, "line"))
