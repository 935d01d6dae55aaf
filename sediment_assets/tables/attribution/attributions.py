"""Which call wrote each changed file of each commit."""

from typing import Annotated

import polars as pl

from sediment_assets.engine.table import Otherwise, table
from sediment_assets.frames import CALL, COMMIT, EDGE, FILE, Derived, attach, derived, sift
from sediment_assets.shapes.scalars import CallId, CommitSha, Id, OrgId, Repo, SessionId, Share
from sediment_assets.shapes.shape import Shape, Stamp, Stored, about
from sediment_assets.tables.attribution.file_claims import winning_claims
from sediment_assets.tables.fields import Identity, LinkSource, Stamped
from sediment_assets.tables.git.repositories import named
from sediment_assets.tables.keys import unique

SKIPS = {
    "no_match": "No call of that time wrote text that is enough like what the commit adds to the file.",
    "mostly_not_from_edits": "Agents' edits account for less than half of what the commit adds to the file.",
}


def _by_tokens(changed_code: pl.DataFrame, noted_matches: pl.DataFrame, near_matches: pl.DataFrame) -> Derived:
    """Among equal scores the first call wins. No file has matches of both kinds."""
    sources = {"git_notes": noted_matches, "jaccard": near_matches}
    matches = pl.concat(rows.with_columns(attribution_source=pl.lit(source)) for source, rows in sources.items())
    winners = matches.sort(-pl.col("similarity_score"), "observed_at", CALL).unique(FILE, keep="first")
    judged = attach(changed_code.select(*FILE, "source_push_id"), winners.drop("observed_at", "period"), FILE)
    rows, unmatched = sift(judged, "file", no_match=pl.col(CALL).is_null())
    return Derived(rows.with_columns(matched_by=pl.lit("tokens")), unmatched)


def _by_edit(file_claims: pl.DataFrame, noted_sessions: pl.DataFrame, pushed_commits: pl.DataFrame) -> Derived:
    rows, by_people = sift(winning_claims(file_claims), "file", mostly_not_from_edits=~pl.col("explained"))
    rows = attach(rows, noted_sessions.with_columns(attribution_source=pl.lit("git_notes")), EDGE)
    rows = attach(rows, pushed_commits.drop("pushed_at"), COMMIT)
    return Derived(
        rows.with_columns(pl.col("attribution_source").fill_null("jaccard"), matched_by=pl.lit("edit")), by_people
    )


class Attribution(Shape, schema="derived-artifacts/attribution/v2"):
    """One changed file of one commit, and the call that wrote it."""

    org_id: OrgId
    repo: Repo
    commit_sha: CommitSha
    file_path: str = about("The file.")
    inference_call_id: CallId
    session_id: SessionId
    similarity_score: Share = about("How alike the call's text and the file's added text are.")
    attribution_source: LinkSource
    provenance: Annotated[Stamped, Stamp("3")]
    repository_identity: Identity
    source_push_id: Id | None = about("The first push that brought the commit.")
    matched_by: Annotated[str, Stored.EXTRA] = about("What was compared: tokens, or the lines of an edit.")


UNATTRIBUTED = [
    Otherwise(
        "another_author", "Commits carry the call's edits, but others wrote more of each file.", "edit_survivals"
    ),
    Otherwise("not_attributed", "No changed file of a commit is attributed to the call."),
]


@table(Attribution, scope="repository", skips=SKIPS, checks=[unique(*FILE)], otherwise=UNATTRIBUTED)
def attributions(
    changed_code: pl.DataFrame,
    noted_matches: pl.DataFrame,
    near_matches: pl.DataFrame,
    file_claims: pl.DataFrame,
    noted_sessions: pl.DataFrame,
    pushed_commits: pl.DataFrame,
    repositories: pl.DataFrame,
) -> Derived:
    """One row per changed file of a commit that a model wrote, with the call that wrote it.

    A file is matched to a call by the lines of its edits. Likeness of words is a guess, so it is left to the files that
    carry no edit and the calls with no edit that was judged.
    """
    by_edit, by_people = _by_edit(file_claims, noted_sessions, pushed_commits)
    by_tokens, unmatched = _by_tokens(changed_code, noted_matches, near_matches)
    rows = pl.concat([by_tokens, by_edit.select(by_tokens.columns)])
    return derived(named(rows, repositories).sort(FILE), unmatched, by_people)
