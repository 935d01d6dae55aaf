"""Each session's work as one patch: from before its first commit to the commit that has its verdict."""

from typing import Literal

import polars as pl

from sediment_assets.engine.services import Contents, Upstream
from sediment_assets.engine.table import step
from sediment_assets.frames import COMMIT, attach
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.tables.attribution.links import BY_COMMIT
from sediment_assets.tables.git.diffs import RANGE, whole_patches
from sediment_assets.tables.git.graph import Graphs

_WORK = ["session_id", "repository"]


class Span(Shape):
    session_id: str
    first: str = about("The session's first commit in the verdict's repository.")
    base: str | None = about("Its parent.")
    head: str = about("The commit that has the verdict.")


class SessionSpan(Span):
    repository: str
    own: list[str] = about(
        "The session's commits. Empty if the span is one commit and no merge, and so plainly its own."
    )


@step(SessionSpan, scope="session", via={"commits": BY_COMMIT})
def session_spans(rollout_commits: pl.DataFrame, commits: pl.DataFrame) -> pl.DataFrame:
    """The span of each session whose verdict is that of a commit in a mirror."""
    held = rollout_commits.select("session_id", *COMMIT, "selected").join(commits, on=COMMIT, maintain_order="left")
    firsts = held.unique(_WORK, keep="first").select(*_WORK, "parents", first="commit_sha")
    rows = held.filter("selected").select(*_WORK, head="target").join(firsts, on=_WORK).sort("session_id")
    plain = (pl.col("first") == pl.col("head")) & (pl.col("parents").list.len() <= 1)
    own = held.join(rows.filter(~plain), on="session_id", how="semi", maintain_order="left")
    rows = attach(rows, own.group_by("session_id").agg(own="target"), "session_id")
    return rows.with_columns(base=pl.col("parents").list.first())


class Tangle(Shape):
    session_id: str
    repository: str
    tangle: Literal["not_linear", "shared"]


@step(Tangle, scope="repository", order=["session_id"])
def tangled_spans(session_spans: pl.DataFrame, commits: pl.DataFrame) -> pl.DataFrame:
    """The spans whose head does not descend from the first commit, or that hold commits which are not the session's."""
    graphs, found = Graphs(commits), []
    for session, first, base, head, repository, own in session_spans.filter(pl.col("own").list.len() > 0).iter_rows():
        if not graphs[repository].is_ancestor(first, head):
            found.append((session, repository, "not_linear"))
        elif base and graphs[repository].between(base, head) - {*own}:
            found.append((session, repository, "shared"))
    return pl.DataFrame(found, schema_of(Tangle), orient="row")


class SessionPatch(Span):
    tangle: str | None
    patch: str | None


@step(SessionPatch, scope="session")
def session_patches(
    session_spans: pl.DataFrame, tangled_spans: pl.DataFrame, contents: Contents, upstream: Upstream
) -> pl.DataFrame:
    """Each span with its `patch`, if it can be a task and git gives all of it."""
    spans = attach(session_spans, tangled_spans, _WORK)
    wanted = spans.drop_nulls("base").filter(pl.col("tangle").is_null() | ((pl.col("tangle") == "shared") & upstream))
    patched = wanted.join(whole_patches(wanted, contents), on=RANGE)
    return attach(spans, patched.select("session_id", "patch"), "session_id")
