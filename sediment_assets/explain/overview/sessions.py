"""What became of the edits: of all, of each session, and of each model."""

from typing import NamedTuple

import polars as pl

from sediment_assets.engine.catalog import SKIP_LOG
from sediment_assets.explain.finished import Finished
from sediment_assets.explain.overview.parts import Part, parts_of
from sediment_assets.explain.reports.proportions import proportion
from sediment_assets.explain.reports.shapes import Proportion
from sediment_assets.frames import attach
from sediment_assets.tables.outcomes.standings import HALF, REVERTED
from sediment_assets.tables.training.sft_trajectories import sft_trajectories

EDITS = {
    "lasted": Part("lasted", "good"),
    "too_early": Part("shipped, too new to tell", "fair"),
    "rewritten": Part("shipped, later rewritten", "mixed"),
    "file_deleted": Part("shipped, file deleted", "bad"),
    "partly_reverted": Part("shipped, reverted in part", "bad"),
    "reverted": Part("shipped, reverted", "bad"),
    "not_shipped": Part("did not ship", "idle"),
    "on_a_branch": Part("still on a branch", "idle", "unknown"),
    "unknown": Part("no commit seen", "idle", "unknown"),
}
_outcome, _shipped, _added = pl.col("outcome"), pl.col("shipped_lines"), pl.col("added_lines")
_LINES = {
    "lines": _added.filter(~_outcome.is_in(["on_a_branch", "unknown"])).sum(),
    "stood": _shipped.filter(~_outcome.is_in(["file_deleted", *REVERTED, "on_a_branch"])).sum(),
    "rewritten": _shipped.filter(_outcome == "rewritten").sum(),
}
"""As in the rule of success, what was rewritten after it shipped has stood. Else old work would seem worse than new."""
_MOSTLY_LOST = pl.col("stood") < HALF * pl.col("lines")
_FAULTS = [*REVERTED, "closed_unmerged", "abandoned", "resolved_ci_failure", "ended_red"]
"""What `sft_trajectories` holds against a session, and its edits do not show."""
LOST = "Most of the session's work was lost."
FEWEST_SESSIONS = 10


def standings(build: Finished) -> pl.DataFrame:
    """Each session, worst first, with the `outcomes` of its edits, and its `fault` in words if it went badly."""
    reason, stood = pl.col("reason"), pl.col("stood")
    authors = pl.col("model").drop_nulls().unique().sort()
    edits = build.scan("edit_outcomes").group_by("session_id").agg(outcomes="outcome", models=authors, **_LINES)
    faults = build.scan(SKIP_LOG).filter(reason.is_in(_FAULTS), stage=sft_trajectories.name, unit="session")
    rows = build.calls.group_by("session_id").agg(began=pl.min("observed_at"))
    for known in (edits, faults.select("session_id", reason)):
        rows = attach(rows, known.collect(), "session_id")
    rows = rows.with_columns(pl.col(*_LINES).fill_null(0)).with_columns(
        fault=reason.replace_strict(sft_trajectories.reasons, default=pl.when(_MOSTLY_LOST).then(pl.lit(LOST))),
        net=stood - pl.col("rewritten") - (pl.col("lines") - stood),
    )
    gravity = [*(reason.ne_missing(revert) for revert in REVERTED), pl.col("fault").is_null()]
    return rows.sort(*gravity, "net", "session_id")


class Model(NamedTuple):
    name: str | None
    edits: list[Part]
    sessions: Proportion
    """Those in which half of its lines stood. The edits of one session are not independent."""

    @property
    def comparable(self) -> bool:
        return self.name is not None and self.sessions.total >= FEWEST_SESSIONS


def models(build: Finished) -> list[Model]:
    """Busiest first. In a session of several models, each answers for its own edits."""
    found = []
    for (name,), edits in build.scan("edit_outcomes").drop("provenance").collect().group_by("model"):
        decided = edits.group_by("session_id").agg(**_LINES).filter(pl.col("lines") > 0)
        went_well = proportion(decided.filter(~_MOSTLY_LOST).height, decided.height)
        found.append(Model(name, parts_of(edits["outcome"], EDITS), went_well))
    return sorted(found, key=lambda model: (-model.sessions.total, model.name or ""))


def leads(compared: list[Model]) -> dict[str | None, list[str | None]]:
    """The models that each one did better than: both have enough sessions, and their intervals do not meet."""
    enough = {model.name: model.sessions for model in compared if model.comparable}
    beaten = {
        name: [other for other, theirs in enough.items() if (own.low or 0) > (theirs.high or 0)]
        for name, own in enough.items()
    }
    return {name: others for name, others in beaten.items() if others}
