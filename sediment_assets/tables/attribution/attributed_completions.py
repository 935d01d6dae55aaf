"""Attributions, joined with everything that is known about them."""

from typing import Annotated

import polars as pl

from sediment_assets.engine.services import Upstream
from sediment_assets.engine.table import table
from sediment_assets.facts.forge import CIOutcome
from sediment_assets.frames import CALL, COMMIT, EDGE, Derived, attach
from sediment_assets.shapes.scalars import CallId, Id, OrgId, SessionId, Sha, Share, Slug
from sediment_assets.shapes.shape import Shape, Stamp, about
from sediment_assets.tables.attribution.links import BY_COMMIT
from sediment_assets.tables.fields import AttributionSource, Decisions, Identity, Observations, Split, Stamped
from sediment_assets.tables.outcomes.session_outcomes import SessionAbandonment
from sediment_assets.tables.sessions.session_splits import no_session_on_both_sides

_decision = pl.col("decisions").struct
_identity = pl.col("repository_identity").struct
EVIDENCE_ORDER = [
    pl.col("commit_sha").is_null(),  # abandoned work comes last, by session
    *(_identity[name].fill_null("") for name in ("provider", "host", "repository_id")),
    *(pl.col(name) for name in ("repo", "commit_sha", "file_path")),
    pl.when(pl.col("commit_sha").is_null()).then("session_id"),
    pl.col(CALL),
]


def _on_own_file(rows: pl.DataFrame, judged_edits: pl.DataFrame) -> pl.DataFrame:
    """Drop the decisions on other files. A refusal may not say its file, but the edit that it names does."""
    tool_call, file = [CALL, "call_id"], pl.col("file_path")
    each = rows.select(CALL, "file_path", "decisions", row=pl.int_range(pl.len())).explode("decisions")
    each = each.with_columns(call_id=_decision["call_id"], stated=_decision["file_path"], place=pl.int_range(pl.len()))
    paths = each.drop("decisions").join(judged_edits.select(*tool_call, "path"), on=tool_call, how="left")
    path = pl.coalesce(pl.col("stated").replace("", None).str.replace_all("\\", "/", literal=True), "path")
    own = paths.filter(file.is_null() | path.is_null() | ("/" + path).str.ends_with("/" + file))
    kept = each.join(own, on="place", how="semi", maintain_order="left").group_by("row").agg("decisions")
    return attach(rows.drop("decisions").with_columns(row=pl.int_range(pl.len())), kept, "row").drop("row")


class AttributedCompletion(Shape, schema="derived-artifacts/attributed-completion/v4"):
    """An attribution with all its evidence; or, with `abandonment`, a call whose accepted edit was never committed."""

    org_id: OrgId
    session_id: SessionId
    inference_call_id: CallId
    repo: Slug | None = about("The repository's name; null if abandoned.")
    commit_sha: Sha | None = about("The commit; null if abandoned.")
    file_path: str | None = about("The file; null if abandoned.")
    similarity_score: Share | None = about("The attribution's score; null if abandoned.")
    attribution_source: AttributionSource | None = about("The attribution's source; null if abandoned.")
    decisions: Decisions
    ci_outcomes: list[CIOutcome] = about("The commit's CI outcomes, by id.")
    provenance: Annotated[Stamped, Stamp("5")]
    split: Split
    abandonment: SessionAbandonment | None = about("Why the call counts as abandoned; null for an attribution.")
    session_commit_observations: Observations
    repository_identity: Identity
    source_push_id: Id | None = about("The first push that brought the commit.")


@table(
    AttributedCompletion,
    scope="session",
    via={"ci_resolutions": BY_COMMIT},
    order=EVIDENCE_ORDER,
    checks=[no_session_on_both_sides],
)
def attributed_completions(
    attributions: pl.DataFrame,
    abandoned_calls: pl.DataFrame,
    call_decisions: pl.DataFrame,
    ci_resolutions: pl.DataFrame,
    observed_edges: pl.DataFrame,
    session_sides: pl.DataFrame,
    judged_edits: pl.DataFrame,
    upstream: Upstream,
) -> Derived:
    """One row per file that a call wrote, or per call whose work was abandoned, with its decisions and CI outcomes."""
    rows = attach(pl.concat([attributions, abandoned_calls], how="diagonal"), call_decisions, [CALL, "session_id"])
    if not upstream:
        rows = _on_own_file(rows, judged_edits)
    rows = attach(rows, ci_resolutions.select(*COMMIT, "ci_outcomes"), COMMIT)
    rows = attach(attach(rows, observed_edges, EDGE), session_sides, "session_id")
    return Derived(rows.sort(EVIDENCE_ORDER))
