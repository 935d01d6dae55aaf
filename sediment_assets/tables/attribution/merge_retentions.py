"""How much of an attributed file's added text was left at its pull request's head, and in the merge."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Annotated

import polars as pl

from sediment_assets.engine.services import Contents, Upstream
from sediment_assets.engine.table import Otherwise, step, table
from sediment_assets.frames import CALL, COMMIT, EDGE, FILE, Derived, attach, derived, first_reason, sift
from sediment_assets.shapes.scalars import CallId, Id, OrgId, PullNumber, Repo, SessionId, Sha, Share
from sediment_assets.shapes.shape import Shape, Stored, about
from sediment_assets.shapes.text import unescape
from sediment_assets.tables.attribution.links import BY_COMMIT
from sediment_assets.tables.attribution.merge_memberships import (
    MERGE,
    MergeBasis,
    Similarity,
    SourceCommit,
    SourcePath,
)
from sediment_assets.tables.attribution.noted_sessions import Edge
from sediment_assets.tables.fields import Identity, LinkSource, ObservationIds, Stamped
from sediment_assets.tables.git.diffs import UNREAD_FILES, commit_sections, git_text
from sediment_assets.tables.outcomes.reported_pulls import PULL
from sediment_assets.tables.sessions.edit_scores import containment

MAX_FILE_BYTES = 1_000_000
SKIPS = UNREAD_FILES | {
    "only_the_merge": "The attributed commit is the squash itself, so it cannot show what review changed.",
    "mirror_absent": "The repository, or the fork that the pull request came from, has no mirror.",
    "merge_commit_absent": "The mirror lacks the commit that the merge made.",
    "head_commit_absent": "The mirror lacks the pull request's last commit.",
    "source_diff_unavailable": "The mirror lacks what is needed to read the attributed commit's change.",
    "source_file_diff_absent": "The attributed commit has no readable change of the file.",
    "source_text_empty": "The attributed commit adds only blank lines to the file.",
    "head_path_unresolved": "The file is not in the pull request's last commit, and no new name for it is known.",
    "merge_path_unresolved": "The file is not in the merge's commit, and no new name for it is known.",
    "file_read_failed": "The mirror lacks the file's content after review or after the merge.",
    "file_oversized": f"The file has grown past {MAX_FILE_BYTES:,} bytes.",
    "binary_file": "The file has become binary.",
}
_ASKED = [*FILE, "holder", "boundary"]
"""A file of a commit, and the later commit to look for it in, with the repository that holds that."""
_ORDER = [*PULL, "commit_sha", "file_path", CALL]


def _measured(
    contents: Contents, holder: str, files: pl.DataFrame, paths: list[str | None]
) -> Iterator[tuple[int, str, str | None, float | None]]:
    """The `index`, `path`, `fault` and `score` of each file that its boundary has under the path given."""
    asking = defaultdict(list)
    for (index, boundary, added), path in zip(
        files.select("index", "boundary", "added_text").rows(), paths, strict=True
    ):
        if path:
            asking[boundary, path].append((index, added))
    for places, content in contents.files(holder, list(asking)):
        if content is None:
            fault = "file_read_failed"
        else:
            fault = "file_oversized" if len(content) > MAX_FILE_BYTES else "binary_file" if b"\0" in content else ""
        text = "" if fault else git_text(content or b"")
        score = cache(lambda added, text=text: containment(unescape(added), text))
        yield from (
            (index, place[1], fault or None, score(added)) for place in places for index, added in asking[place]
        )


def _follow(files: pl.DataFrame, contents: Contents) -> pl.DataFrame:
    """Look for each file under its own path, and failing that, under the one that git says it was renamed to."""
    files, found, undiffed = files.with_row_index(), [], []
    for (holder,), held in files.group_by("holder"):
        found += (kept := list(_measured(contents, holder, held, held["file_path"].to_list())))
        gone = held.filter(~pl.col("index").is_in([index for index, *_ in kept]))
        renames = dict(contents.renames(holder, gone.select("commit_sha", "boundary").unique().rows()))
        asked = gone.select("index", "commit_sha", "boundary", "file_path").rows()
        found += _measured(contents, holder, gone, [(renames[sha, end] or {}).get(path) for _, sha, end, path in asked])
        undiffed += [index for index, sha, end, _ in asked if renames[sha, end] is None]
    schema = {"index": pl.UInt32, "path": pl.String, "fault": pl.String, "score": pl.Float64}
    rows = files.join(pl.DataFrame(found, schema, orient="row"), on="index", how="left")
    return rows.with_columns(gone=pl.col("path").is_null() & ~pl.col("index").is_in(undiffed))


def _at_boundaries(files: pl.DataFrame, contents: Contents, upstream: bool) -> pl.DataFrame:
    """Add the `file_path`, `fault` and `retention_score` of each file at the `head` and at the `merge`."""
    holders = {"head": "source", "merge": "repository"}
    ends = {end: files.select(*FILE, holder=key, boundary=f"{end}_commit_sha") for end, key in holders.items()}
    questions = pl.concat(ends.values()).unique().sort(FILE)
    found = _follow(attach(questions, files.select(*FILE, "added_text"), FILE), contents)
    for end, asked in ends.items():
        gone = pl.col("gone") & (not upstream)  # Sediment 0.6.1 leaves such a file out, which flatters the rest
        answers = attach(asked, found, _ASKED).select(
            "fault",
            file_path=pl.when(gone).then("file_path").otherwise("path"),
            retention_score=pl.when(gone).then(0.0).otherwise("score"),
        )
        files = files.hstack(answers.select(pl.all().name.prefix(f"{end}_")))
    return files


class MergeRetention(Shape, schema="derived-artifacts/merge-retention/v3"):
    """How much of what a commit added to an attributed file was left after review, and after the merge."""

    org_id: OrgId
    repo: Repo
    pr_number: PullNumber
    merge_id: Id = about("Its merge, or `history:` and its number.")
    inference_call_id: CallId
    session_id: SessionId
    source_commit_sha: SourceCommit
    source_file_path: SourcePath
    head_commit_sha: Sha = about("The pull request's last commit; or its squash, if history knows no other.")
    head_file_path: str = about("The file's name there.")
    merge_commit_sha: Sha = about("The commit that the merge made.")
    merge_file_path: str = about("The file's name there.")
    head_retention_score: Share = about("The share of the added text's runs of four characters left at the head.")
    merge_retention_score: Share = about("The share left in the merge commit.")
    attribution_source: LinkSource
    attribution_similarity_score: Similarity
    provenance: Annotated[Stamped, MERGE]
    session_commit_observation_ids: ObservationIds
    repository_identity: Identity
    basis: Annotated[MergeBasis, Stored.EXTRA]


def _merged(merge_memberships: pl.DataFrame) -> Derived:
    """The files that one merge holds, and whose commits the mirrors have."""
    is_squash = (pl.col("basis") == "history") & (pl.col("commit_sha") == pl.col("merge_commit_sha"))
    rows = merge_memberships.drop_nulls("ends").unnest("ends")
    return sift(rows, "attribution", first_reason(only_the_merge=is_squash), pl.col("lack"))


@step(Edge, scope="session")
def measured_commits(merge_memberships: pl.DataFrame) -> pl.DataFrame:
    """Each session and commit of which `merge_retentions` reads the change."""
    return _merged(merge_memberships).rows.select("session_id", *COMMIT).unique().sort(pl.all())


UNMERGED = Otherwise("not_merged", "No one merged pull request holds the call's commit.", "merge_memberships")


@table(
    MergeRetention,
    scope="session",
    via={"measured_commits": BY_COMMIT, "commits": BY_COMMIT},
    order=_ORDER,
    skips=SKIPS,
    otherwise=[UNMERGED],
)
def merge_retentions(
    merge_memberships: pl.DataFrame,
    measured_commits: pl.DataFrame,
    commits: pl.DataFrame,
    contents: Contents,
    upstream: Upstream,
) -> Derived:
    """One row per attributed file of a merged pull request, with the share of its added text that was kept."""
    present, absent = _merged(merge_memberships)
    sections, declined = commit_sections(present, commits, contents)
    texts = sections.drop_nulls("added_text").select(*FILE, "added_text").unique(FILE, keep="none")
    diffed = sections.select(COMMIT).unique().with_columns(diffed=True)
    files, textless = sift(
        attach(attach(present, diffed, COMMIT), texts, FILE),
        "attribution",
        source_diff_unavailable=pl.col("diffed").is_null(),
        source_file_diff_absent=pl.col("added_text").is_null(),
        source_text_empty=pl.col("added_text").str.strip_chars() == "",
    )
    faults = pl.col("head_fault"), pl.col("merge_fault")
    unread = first_reason(
        head_path_unresolved=pl.col("head_file_path").is_null(),
        merge_path_unresolved=pl.col("merge_file_path").is_null(),
        file_read_failed=pl.any_horizontal(fault == "file_read_failed" for fault in faults),
    )
    rows, unscored = sift(_at_boundaries(files, contents, upstream).drop("added_text"), "attribution", unread, *faults)
    # Several sessions may share a commit. The first of them tells of its unreadable files.
    own = measured_commits.group_by(COMMIT).agg(pl.min("session_id")).join(present, on=EDGE, how="semi")
    unreadable = declined.filter(unit="file").join(own, on=COMMIT, how="semi")
    return derived(rows.drop("lack").sort(_ORDER), absent, unreadable, textless, unscored)
