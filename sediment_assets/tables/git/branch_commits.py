"""The commits of a mirror that hold people's work."""

import re

import polars as pl

from sediment_assets.engine.services import History
from sediment_assets.engine.table import step
from sediment_assets.frames import COMMIT, Derived
from sediment_assets.policy.policy import LinksPolicy, SurvivalPolicy
from sediment_assets.tables.git.commits import Commit
from sediment_assets.tables.git.graph import Graphs, branch_tips

CHECKPOINTS = re.compile(r"refs/(?:heads/|remotes/[^/]+/)?entire/")
"""The refs in which Entire keeps transcripts, and snapshots of work that nobody committed."""
PREFIX = 7
"""The fewest characters of a commit's id that git prints."""


class BranchCommit(Commit):
    on_default_branch: bool
    is_merge: bool
    prefix: str


@step(BranchCommit, scope="repository")
def branch_commits(
    commits: pl.DataFrame,
    repositories: pl.DataFrame,
    history: History,
    survival_policy: SurvivalPolicy | None,
    links_policy: LinksPolicy | None,
) -> Derived:
    """Each commit outside checkpoint refs, and whether it is `on_default_branch`, the local one or the forge's."""
    graphs, found = Graphs(commits), []
    for repository, branch in repositories.filter("mirrored").select("repository", "default_branch").rows():
        if survival_policy or links_policy:
            graph = graphs[repository]
            refs = {name: oid for name, oid in history.refs(repository).items() if oid in graph}
            work = graph.between(None, *(oid for name, oid in refs.items() if not CHECKPOINTS.match(name)))
            shipped = graph.between(None, *branch_tips(refs, graph).get(branch, ()))
            found += [(repository, sha, sha in shipped) for sha in work]
    marks = pl.DataFrame(found, dict.fromkeys(COMMIT, pl.String) | {"on_default_branch": pl.Boolean}, orient="row")
    rows = commits.join(marks, on=COMMIT, maintain_order="left")
    return Derived(
        rows.with_columns(is_merge=pl.col("parents").list.len() > 1, prefix=pl.col("commit_sha").str.head(PREFIX))
    )
