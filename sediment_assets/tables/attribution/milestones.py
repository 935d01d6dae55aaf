"""The commits at which an edit is looked for again: its own, its session's last, its merge, and 30 days on."""

from bisect import bisect_right
from collections.abc import Iterator

import polars as pl

from sediment_assets.engine.table import step
from sediment_assets.frames import COMMIT, EDGE, FILE, attach
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.scalars import Time
from sediment_assets.tables.attribution.carried_lines import TOUCHED_DAYS
from sediment_assets.tables.attribution.file_claims import CARRIERS
from sediment_assets.tables.fields import CommitId
from sediment_assets.tables.git.graph import Graph, Graphs
from sediment_assets.tables.sessions.judged_edits import EDIT, EditId, traceable

PLACED = [*EDIT, "repository"]
"""An edit in one repository."""
HORIZON_SECONDS = 30 * 86_400
_WORK = ["repository", "session_id"]
_ENDS = pl.Schema(dict.fromkeys([*EDGE, "session_end_commit_sha"], pl.String()) | {"end_place": pl.Int64()})
_LATER = ["turn", "merge_commit_sha", "day_30_commit_sha"]


def _with_drafts(carriers: pl.DataFrame, edits: pl.DataFrame) -> pl.DataFrame:
    """An edit that no commit carries went into those of its session's next edit of the file, or was gone by then."""
    edits = edits.sort("edited_at", *EDIT).select(*EDIT, "session_id", "path", "edited_at").with_row_index("order")
    carried, file = edits.join(carriers.select(PLACED).unique(), on=EDIT), ["session_id", "path", "repository"]
    drafts = edits.join(carried.select(file).unique(), on=file[:2]).sort("order")
    followed = drafts.join_asof(
        carried.select(*file, "order", next="order").sort("order"),
        on="order",
        by=file,
        strategy="forward",
        check_sortedness=False,
    )
    commits = carriers.join(edits.select(*EDIT, next="order"), on=EDIT).drop(EDIT)
    return followed.join(commits, on=["next", "repository"]).drop("order", "next", "path")


def _session_ends(carriers: pl.DataFrame, made: pl.DataFrame, graphs: Graphs) -> Iterator[tuple[object, ...]]:
    """For each carrier, the last of the commits that its session made that descends from it."""
    ends = made.unique().sort("place", descending=True).group_by(_WORK).agg(ends="commit_sha", end_places="place")
    asked = carriers.select(*EDGE, "place").unique().group_by(_WORK).agg("commit_sha", "place")
    for repository, session, shas, places, *last_first in asked.join(ends, on=_WORK).iter_rows():
        waiting = dict(zip(shas, places, strict=True))
        for end, place in zip(*last_first, strict=True):
            earlier = {sha for sha in waiting if waiting[sha] <= place}
            for sha in earlier - graphs[repository].between(end, *earlier):
                del waiting[sha]
                yield repository, sha, session, end, place


def _merges(landed: pl.DataFrame, graph: Graph) -> Iterator[tuple[object, ...]]:
    """For each commit of a default branch, the first-parent commit that brought it, and the one of 30 days later."""
    parents, line = dict(landed.select("commit_sha", "parents").iter_rows()), []
    first = [landed.sort("place")["commit_sha"][-1]]
    while first:
        line.append(first[0])
        first = parents[first[0]]
    mainline = landed.filter(pl.col("commit_sha").is_in(line)).sort("place")
    line, times = mainline["commit_sha"].to_list(), mainline["committed_at"].cum_max().to_list()
    for turn, (repository, merge) in enumerate(mainline.select(COMMIT).iter_rows()):
        after = bisect_right(times, times[turn] + HORIZON_SECONDS)
        for sha in graph.between(parents[merge][0], merge) if len(parents[merge]) > 1 else [merge]:
            yield repository, sha, turn, merge, line[after - 1] if after < len(line) else None


class Arrival(CommitId):
    turn: int | None
    merge_commit_sha: str | None
    day_30_commit_sha: str | None


@step(Arrival, scope="repository")
def arrivals(branch_commits: pl.DataFrame) -> pl.DataFrame:
    """Each commit of a default branch, with the merge that brought it, its `turn`, and the branch 30 days on."""
    graphs, landed = Graphs(branch_commits), branch_commits.filter("on_default_branch")
    found = [row for (key,), commits in landed.group_by("repository") for row in _merges(commits, graphs[key])]
    return pl.DataFrame(found, schema_of(Arrival), orient="row").sort(COMMIT)


class Milestones(EditId, Arrival):
    edited_at: Time
    file_path: str
    session_end_commit_sha: str


@step(Milestones, scope="session", via={"commits": TOUCHED_DAYS, "arrivals": CARRIERS}, order=PLACED)
def milestones(
    carried_lines: pl.DataFrame,
    judged_edits: pl.DataFrame,
    commits: pl.DataFrame,
    arrivals: pl.DataFrame,
    commit_links: pl.DataFrame,
) -> pl.DataFrame:
    """Each committed edit, with its first commit and the later ones that show what became of it.

    A session made the commits that are the first to carry one of its edits, and those that git printed in it.
    """
    places = commits.select(*COMMIT, "place", is_merge=pl.col("parents").list.len() > 1)
    carriers = _with_drafts(carried_lines.select(*EDIT, *FILE).unique(), traceable(judged_edits))
    carriers = carriers.join(places, on=COMMIT).sort("is_merge", "place")
    firsts = carriers.unique(PLACED, keep="first")
    printed = commit_links.filter(kind="printed_sha").join(places.filter(~pl.col("is_merge")), on=COMMIT)
    made = pl.concat(rows.select(*EDGE, "place") for rows in (firsts, printed))
    ends = pl.DataFrame(list(_session_ends(carriers, made, Graphs(commits))), _ENDS, orient="row")
    last = carriers.join(ends, on=EDGE).sort("end_place").unique(PLACED, keep="last")
    merged = carriers.join(arrivals, on=COMMIT).sort("turn").unique(PLACED, keep="first")
    rows = attach(firsts, last.select(*PLACED, "session_end_commit_sha"), PLACED)
    return attach(rows, merged.select(*PLACED, *_LATER), PLACED).sort(PLACED)


class CommitMerge(Arrival):
    session_id: str


@step(CommitMerge, scope="session")
def commit_merges(milestones: pl.DataFrame) -> pl.DataFrame:
    """The merges that brought the edits which a session first put into each commit."""
    return milestones.drop_nulls("turn").select("session_id", *COMMIT, *_LATER).unique().sort(pl.all())


def with_the_rest(milestones: pl.DataFrame, commit_merges: pl.DataFrame) -> pl.DataFrame:
    """A squash does not carry what review took out, but it does carry the rest of that commit, whoever wrote it."""
    first = commit_merges.sort("turn").unique(COMMIT, keep="first").drop("session_id")
    unmerged = attach(milestones.filter(pl.col("turn").is_null()).drop(_LATER), first, COMMIT)
    return pl.concat([milestones.drop_nulls("turn"), unmerged], how="diagonal").drop("turn")
