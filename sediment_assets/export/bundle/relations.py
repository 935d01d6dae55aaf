"""Derive again what a bundle's own facts allow, and compare."""

import polars as pl

from sediment_assets.engine.build import Build
from sediment_assets.export.bundle.formats import CALLS, COMPLETIONS, IDENTITIES, ROLLOUTS, Format
from sediment_assets.export.bundle.linking import PLACE, Frames, differing, embedded, refuse
from sediment_assets.frames import CALL, attach, field_of_each
from sediment_assets.tables.attribution.rollouts import Turn
from sediment_assets.tables.git.ci_resolutions import ci_resolutions
from sediment_assets.tables.sessions.call_decisions import attach_decisions
from sediment_assets.tables.sessions.replies import replies
from sediment_assets.tables.sessions.turns import turns

ALWAYS = pl.lit(True)
SCORE = "edit_retention_score"


def _turns(rollouts: pl.DataFrame) -> pl.DataFrame:
    segments = rollouts.select(*PLACE, "session_id", "segments", segment=pl.int_ranges(pl.col("segments").list.len()))
    refuse(rollouts, {"it has no turn": pl.col("segments").list.len() == 0})
    segments = segments.explode("segments", "segment")
    refuse(segments, {"it has an empty segment": pl.col("segments").list.len() == 0})
    return segments.explode("segments").unnest("segments")


def _check_calls(frames: Frames, naming: pl.DataFrame, replies: pl.DataFrame) -> None:
    calls = frames[CALLS].select(*PLACE, CALL, "session_id")
    identity = [CALL, "session_id", "observed_at", "call_ids"]
    strangers = replies.select(identity).join(frames[IDENTITIES], on=identity, how="anti")
    refuse(calls.join(strangers, on=CALL), {f"no row of {IDENTITIES}.jsonl agrees with it": ALWAYS})
    absent = naming.join(calls, on=[CALL, "session_id"], how="anti")
    refuse(absent, {"it names a call that is absent, or of another session": ALWAYS})
    refuse(calls.join(naming, on=CALL, how="anti"), {"no row names this call": ALWAYS})


def _check_decisions(completions: pl.DataFrame, turns: pl.DataFrame, identities: pl.DataFrame) -> None:
    filled, captured = embedded(completions, "decisions"), embedded(turns, "decisions")
    copies = pl.concat([captured, filled])
    refuse(copies, {"one of its decisions is of another session": pl.col("session_id") != pl.col("owner")})
    # A completion's copy may have a score where the captured decision has none.
    for compared in (filled, captured, copies.drop(SCORE)):
        refuse(compared, {"copies of one of its decisions differ": differing("decision_id")})
    scores = filled.join(captured.select("decision_id", stated=SCORE).drop_nulls(), on="decision_id")
    refuse(scores, {"one of its decisions has another score in a rollout": pl.col(SCORE).ne_missing(pl.col("stated"))})
    joined = attach_decisions(filled.unique("decision_id"), identities.drop(PLACE), within_session=False).rows
    ids = field_of_each("decisions", "decision_id")
    stated = completions.select(*PLACE, CALL, ids).explode("decisions")
    strays = stated.join(joined.with_columns(ids).explode("decisions"), on=[CALL, "decisions"], how="anti")
    refuse(strays, {"one of its decisions does not join to its call alone": ALWAYS})


def _check_turns(stated: pl.DataFrame, identities: pl.DataFrame, build: Build, redacted: bool) -> None:
    sessions = stated.group_by(*PLACE, "session_id").agg(pl.col(CALL).sort())
    expected = identities.group_by("session_id").agg(expected=pl.col(CALL).sort())
    refuse(
        sessions.join(expected, on="session_id"),
        {"its turns are not its session's calls, once each": pl.col(CALL) != pl.col("expected")},
    )
    if redacted:  # that can make two histories equal, and can find in a message what it misses in a part of it
        return
    calls = build.rows(replies)
    said = embedded(stated, "decisions").unique("decision_id")
    decisions = attach_decisions(said, calls, within_session=True).rows
    rebuilt = build.rows(turns).join(stated, on=CALL, how="semi", maintain_order="left")
    rebuilt = attach(attach(rebuilt, calls.drop("session_id"), CALL), decisions.drop("session_id"), CALL)
    for name in ("segment", *Turn.model_fields):  # both frames are in the order of their sessions
        refuse(stated, {f"its calls give a turn another {name}": pl.col(name).ne_missing(rebuilt[name])})


def check_relations(frames: Frames, form: Format, build: Build, *, redacted: bool) -> None:
    """`build` runs steps on these frames."""
    stated = _turns(frames[ROLLOUTS])
    naming = [stated, *(frames[name] for name, table in form.tables.items() if table.unit)]
    _check_calls(frames, pl.concat(rows.select(*PLACE, CALL, "session_id") for rows in naming), build.rows(replies))
    _check_decisions(frames[COMPLETIONS], stated, frames[IDENTITIES])
    _check_turns(stated, frames[IDENTITIES], build, redacted)
    conflicts = build.skips(ci_resolutions).filter(reason="conflicting_run_identity")
    refuse(
        frames["ci_outcomes"].join(conflicts, left_on="outcome_id", right_on="fact_id", how="semi"),
        {"the outcomes of one of its CI runs contradict each other": ALWAYS},
    )
    if "edit_survivals" in frames:
        edit = [CALL, "call_id", "file_number", "edited_at", "added_lines"]
        unjudged = frames["edit_survivals"].join(frames["judged_edits"].filter("applied"), on=edit, how="anti")
        refuse(unjudged, {"no applied edit of judged_edits.jsonl agrees with it": ALWAYS})
        share = pl.col("surviving_lines") / pl.col("added_lines")
        refuse(
            frames["edit_survivals"], {"surviving_share is not that of its lines": share != pl.col("surviving_share")}
        )
