"""How much of each edit its file still held, at its commit and later."""

from collections.abc import Iterator
from typing import Annotated

import polars as pl

from sediment_assets.engine.services import Contents
from sediment_assets.engine.table import Otherwise, table
from sediment_assets.frames import COMMIT, FILE, attach
from sediment_assets.shapes.scalars import CallId, Count, Id, OrgId, Repo, SessionId, Sha, Share, Time
from sediment_assets.shapes.shape import Shape, Stamp, about
from sediment_assets.tables.attribution.edited_files import BATCH_BYTES
from sediment_assets.tables.attribution.file_claims import CARRIERS
from sediment_assets.tables.attribution.milestones import PLACED, with_the_rest
from sediment_assets.tables.fields import Identity, Stamped
from sediment_assets.tables.git.diffs import git_text
from sediment_assets.tables.git.repositories import named
from sediment_assets.tables.keys import unique
from sediment_assets.tables.sessions.judged_edits import EDIT
from sediment_assets.tables.sessions.lines import counted_lines, hashed, plain_lines, respelled, share_of, wrapped

FileNumber = Annotated[Count, about("Which of that tool call's files, from 0: a patch may change several.")]
_COMMITS = {"commit": "commit_sha"} | {name: f"{name}_commit_sha" for name in ("session_end", "merge", "day_30")}
_ASKED = [*FILE, "boundary", "text"]
"""A file of a commit, the commit to look for it in, and the hash of the lines to look for."""
_KEPT = pl.Schema(dict.fromkeys(_ASKED[:-1], pl.String()) | {"text": pl.Int64(), "share": pl.Float64()})
_QUESTIONS = 20_000
_PAIR = ["blob", "text"]
_BLOBS = pl.Schema({"places": pl.List(pl.List(pl.String)), "lines": pl.List(pl.String)})


def _blobs(contents: Contents, repository: str, places: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """In batches, so that little text is held. The `lines` are null if the mirror lacks them."""
    rows, size = [], 0
    for holders, content in contents.files(repository, places.unique().rows()):
        lines = None if content is None else plain_lines(holders[0][1], git_text(content).split("\n"))
        rows.append((list(map(list, holders)), lines))
        if (size := size + len(content or b"")) > BATCH_BYTES:
            yield pl.DataFrame(rows, _BLOBS, orient="row")
            rows, size = [], 0
    yield pl.DataFrame(rows, _BLOBS, orient="row")


def _counted(rows: pl.DataFrame, blobs: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """Add the `share` of each row's telling `lines` that its `blob` has."""
    wanted = counted_lines(rows.unique(_PAIR), _PAIR, "in_edit").filter("telling")
    held = counted_lines(blobs, key, "in_file").select(*key, "line", "in_file")
    kept = pl.min_horizontal("in_edit", pl.col("in_file").fill_null(0)).sum()
    shares = attach(wanted, held, [*key, "line"]).group_by(_PAIR).agg(share=share_of(kept, pl.sum("in_edit")))
    return rows.drop("share", strict=False).join(shares, on=_PAIR)


def _shares(asked: pl.DataFrame, repository: str, contents: Contents) -> Iterator[pl.DataFrame]:
    """The `share` of each row whose `boundary` has a file at its `path`."""
    place = pl.col("places").list
    for batch in _blobs(contents, repository, asked.select("boundary", "path")):
        blobs = batch.with_row_index("blob").with_columns(hashed(pl.col("lines")), texts="lines")
        places = blobs.select("blob", "places", read=pl.col("texts").is_not_null()).explode("places")
        rows = asked.join(places.with_columns(boundary=place.first(), path=place.last()), on=["boundary", "path"])
        rows = _counted(rows, blobs, ["blob"])
        # Few edits lack a line, and only those can gain by another wrapping.
        short = rows.filter("read", pl.col("share") < 1)
        blobs = blobs.join(short, on="blob", how="semi")
        runs = pl.Series(list(map(wrapped, blobs["texts"].to_list())), dtype=pl.List(pl.String))
        blobs = blobs.with_columns(unwrapped=runs).with_columns(hashed(pl.col("unwrapped")))
        pairs = blobs.select("blob", "lines", "unwrapped").join(short.select(_PAIR).unique(), on="blob")
        rows = rows.update(_counted(short, respelled(pairs, short, *_PAIR), _PAIR).select(*_ASKED, "share"), on=_ASKED)
        yield rows.select(*_ASKED, pl.when("read").then("share"))


def _followed(asked: pl.DataFrame, contents: Contents) -> Iterator[pl.DataFrame]:
    """Look for each file under its own path, and failing that, under the one that git says it was renamed to."""
    for (repository,), files in asked.group_by("repository"):
        yield (found := pl.concat(_shares(files.with_columns(path="file_path"), repository, contents)))
        gone = files.join(found, on=_ASKED, how="anti")
        renames = dict(contents.renames(repository, gone.select("commit_sha", "boundary").unique().rows()))
        spans = [(renames[sha, end], path) for sha, end, path in gone["commit_sha", "boundary", "file_path"].rows()]
        paths = pl.Series([None if moved is None else moved.get(path, "") for moved, path in spans], dtype=pl.String)
        gone = gone.with_columns(path=paths)
        yield from _shares(gone.filter(pl.col("path") != ""), repository, contents)
        yield gone.filter(path="").select(*_ASKED, share=0.0)


class EditRetention(Shape, schema="derived-artifacts/git-retention/v1", own=True):
    """One applied edit, and the share of its telling lines that its file has in four commits; null if unreadable."""

    org_id: OrgId
    session_id: SessionId
    inference_call_id: CallId
    call_id: Id = about("The tool call that made the edit.")
    file_number: FileNumber
    edited_at: Time = about("When the model wrote it.")
    repo: Repo
    repository_identity: Identity
    file_path: str = about("The file, as commit_sha names it. Later renames are followed.")
    commit_sha: Sha = about("The first commit that carries it, or else its session's next edit of the file.")
    commit_share: Share | None = about("The share there.")
    session_end_commit_sha: Sha = about("The session's last commit that descends from the edit's.")
    session_end_share: Share | None = about("The share there.")
    merge_commit_sha: Sha | None = about("The commit with which the work came to the default branch, if it did.")
    merge_share: Share | None = about("The share there.")
    day_30_commit_sha: Sha | None = about("That branch 30 days later; null until it has a commit after that.")
    day_30_share: Share | None = about("The share there.")
    provenance: Annotated[Stamped, Stamp("1")]


UNCOMMITTED = Otherwise("no_committed_edit", "The call has no edit that went into a commit.")
_ORDER = ["edited_at", *PLACED]


@table(
    EditRetention,
    scope="session",
    via={"commit_merges": CARRIERS},
    order=_ORDER,
    checks=[unique(*PLACED)],
    otherwise=[UNCOMMITTED],
)
def edit_retentions(
    milestones: pl.DataFrame,
    commit_merges: pl.DataFrame,
    judged_edits: pl.DataFrame,
    repositories: pl.DataFrame,
    contents: Contents,
) -> pl.DataFrame:
    """One row per committed edit: how much its commit kept, its session's end, the merge, and 30 days on."""
    edits = judged_edits.select(*EDIT, "lines", "runs").join(milestones, on=EDIT, how="semi")
    edits = edits.with_columns(text=pl.struct("lines", "runs").hash().reinterpret(signed=True))
    rows, texts = (
        with_the_rest(milestones, commit_merges).join(edits.drop("lines", "runs"), on=EDIT),
        edits.select("text", "lines", "runs").unique("text"),
    )
    asked = {name: rows.select(*FILE, pl.col(sha).alias("boundary"), "text") for name, sha in _COMMITS.items()}
    questions = (
        pl.concat(asked.values()).drop_nulls().unique().sort(COMMIT).join(texts, on="text", maintain_order="left")
    )
    answers = (answer for batch in questions.iter_slices(_QUESTIONS) for answer in _followed(batch, contents))
    found = pl.concat([_KEPT.to_frame(), *answers]).drop_nulls().unique(_ASKED)
    shares = {f"{name}_share": attach(keys, found, _ASKED)["share"] for name, keys in asked.items()}
    return named(rows.drop("text").with_columns(**shares), repositories).sort(_ORDER)
