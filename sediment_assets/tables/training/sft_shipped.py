"""Responses to imitate because their edits reached the default branch."""

from typing import Annotated, Literal

import polars as pl

from sediment_assets.chat.faults import BAD_MESSAGE, BAD_RESPONSE
from sediment_assets.chat.lenient import LenientMapper
from sediment_assets.chat.shapes import Exact, Flags, Prompt, Reconstructed, Response, Tools
from sediment_assets.facts.messages import Messages
from sediment_assets.frames import BY_TIME, CALL, COMMIT, Derived, attach, derived, sift
from sediment_assets.shapes.scalars import CallId, CommitSha, Count, Id, OrgId, Repo, SessionId, Share, Time
from sediment_assets.shapes.shape import Shape, Stamp, about
from sediment_assets.tables.attribution.edit_survivals import SURVIVING_SHARE, CommittedAt
from sediment_assets.tables.fields import Identity, Split, Stamped
from sediment_assets.tables.outcomes.standings import CALL_SHORTFALLS, with_shortfall
from sediment_assets.tables.sessions.requests import described
from sediment_assets.tables.training.conversations import PROMPTLESS, map_calls
from sediment_assets.tables.training.declaration import training_table
from sediment_assets.tables.training.fields import METADATA, RECIPE, RECIPE_VERSION, SCHEMA_ID, SCHEMA_VERSION

SKIPS = {
    **CALL_SHORTFALLS,
    **BAD_MESSAGE,
    **BAD_RESPONSE,
    **PROMPTLESS,
    "not_on_default_branch": "Commits carry the call's edits, but none of them is on the default branch.",
}


class ShippedMetadata(Shape, schema="training-rows/sft-shipped-metadata/v1", own=True):
    """Where a response's edits shipped, and how faithful its prompt is."""

    org_id: OrgId
    session_id: SessionId
    completion_id: CallId
    source_model: Id | None = about("The model that wrote the response, if known.")
    observed_at: Time = about("When it did.")
    repo: Repo
    repository_identity: Identity
    commit_sha: CommitSha = about("The first commit of the default branch to carry the most of its lines.")
    committed_at: CommittedAt
    file_paths: list[str] = about("The files in which its edits shipped, sorted.")
    added_lines: Count = about("The lines that all its applied edits added, without blank ones.")
    surviving_lines: Count = about("Those that reached the default branch, each edit counted in its best commit.")
    surviving_share: Share = about("surviving_lines over added_lines.")
    prompt_exact: Exact
    prompt_reconstructed: Reconstructed
    flags: Flags
    recipe_id: Annotated[Literal["sft_shipped"], RECIPE]
    recipe_version: Annotated[Literal[1], RECIPE_VERSION]
    split: Split
    provenance: Annotated[Stamped, Stamp("1")]
    schema_id: Annotated[Literal["urn:sediment-lakehouse:schemas/training-rows/sft-shipped-sample/v1.json"], SCHEMA_ID]
    schema_version: Annotated[Literal[1], SCHEMA_VERSION]


class ShippedSample(Shape, schema="training-rows/sft-shipped-sample/v1", own=True):
    """One call whose edits reached the default branch: its request and its response."""

    prompt: Prompt
    completion: Response = about("The response to learn.")
    tools: Tools
    metadata: Annotated[ShippedMetadata, METADATA]


def _landings(survivals: pl.DataFrame) -> pl.DataFrame:
    """Each call's best commit, and the files that shipped. A merge of a commit does not ship its lines again."""
    where = ["repo", "repository_identity", "committed_at", "place"]
    commits = survivals.group_by(CALL, *COMMIT).agg(pl.col(where).first(), pl.sum("surviving_lines"))
    best = commits.sort(-pl.col("surviving_lines"), "place", "repository").unique(CALL, keep="first")
    files = survivals.group_by(CALL).agg(file_paths=pl.col("file_path").unique().sort())
    return best.drop("surviving_lines", "place").join(files, on=CALL)


@training_table(ShippedSample, scope="session", order=BY_TIME, skips=SKIPS, mapper=LenientMapper)
def sft_shipped(
    edit_survivals: pl.DataFrame,
    judged_edits: pl.DataFrame,
    call_standings: pl.DataFrame,
    inference_calls: pl.DataFrame,
    requests: pl.DataFrame,
    session_tools: pl.DataFrame,
    session_sides: pl.DataFrame,
    messages: Messages,
) -> Derived:
    """Supervised examples: the prompt and response of each call whose edits reached the default branch and stood."""
    edited = judged_edits.group_by(CALL, "session_id").agg(
        observed_at=pl.first("edited_at"), refused=~pl.col("applied").all()
    )
    committed = edited.join(edit_survivals, on=CALL, how="semi")
    landed = _landings(edit_survivals.filter("on_default_branch"))
    calls = inference_calls.join(landed, on=CALL, how="semi")
    candidates = committed.join(landed, on=CALL).join(map_calls(calls, messages), on=CALL)
    candidates = candidates.with_columns(pl.col("failure").fill_null(pl.when("refused").then(pl.lit("edit_refused"))))
    candidates = attach(candidates, call_standings.drop("session_id"), CALL)
    rows, unusable = sift(
        candidates, "completion", pl.col("shortfall"), pl.col("failure"), promptless=pl.col("prompt").list.len() == 0
    )
    rows = described(rows, requests, session_tools, session_sides).with_columns(SURVIVING_SHARE)
    elsewhere = with_shortfall(committed.join(landed, on=CALL, how="anti"), call_standings)
    _, unshipped = sift(elsewhere, "completion", pl.col("shortfall"), not_on_default_branch=pl.lit(True))
    return derived(rows.sort(BY_TIME), unshipped, unusable)
