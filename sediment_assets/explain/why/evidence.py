"""All that a build knows of one call, session, commit or pull request."""

from typing import Any

import polars as pl
import polars.selectors as cs

from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import FOR_TRAINERS, TABLES
from sediment_assets.engine.quarantine.citations import CITED_CALLS
from sediment_assets.engine.quarantine.lineage import holders
from sediment_assets.engine.quarantine.withheld import withheld_calls
from sediment_assets.engine.table import Table
from sediment_assets.explain.why.reasons import REASON, all_calls, held_calls, reasons_for, with_meanings
from sediment_assets.explain.why.subjects import Subject
from sediment_assets.frames import CALL
from sediment_assets.shapes.codec import Row
from sediment_assets.tables.attribution.attributions import attributions
from sediment_assets.tables.attribution.changed_code import changed_code
from sediment_assets.tables.attribution.edit_survivals import edit_survivals
from sediment_assets.tables.attribution.merge_retentions import merge_retentions
from sediment_assets.tables.git.ci_resolutions import ci_resolutions
from sediment_assets.tables.outcomes.pr_outcomes import pr_outcomes
from sediment_assets.tables.outcomes.session_outcomes import session_outcomes
from sediment_assets.tables.outcomes.session_rewards import session_rewards
from sediment_assets.tables.outcomes.standings import call_standings, session_standings
from sediment_assets.tables.sessions.call_decisions import call_decisions
from sediment_assets.tables.sessions.mistakes import mistakes
from sediment_assets.tables.sessions.refusals import refusals
from sediment_assets.tables.sessions.session_splits import session_splits
from sediment_assets.tables.training.labels import labels

OF_CALLS = [CALL, "session_id", "model", "observed_at", "input_tokens", "output_tokens"]
EVIDENCE = {
    session_splits: ["session_id", "split", "split_by"],
    call_decisions: [CALL, "decision_id", "accepted", "explicit", "edit_retention_score", "file_path"],
    refusals: [CALL, "call_id", "overturned", "feedback"],
    mistakes: [CALL, "mistake", "mixed", "feedback"],
    edit_survivals: [CALL, "commit_sha", "file_path", "surviving_lines", "added_lines", "on_default_branch"],
    attributions: [CALL, "commit_sha", "file_path", "similarity_score", "attribution_source", "matched_by"],
    ci_resolutions: ["repo", "commit_sha", "verdict", "suspected_flake", "ambiguous", "unfinished"],
    call_standings: [CALL, "surviving_lines", "added_lines", "shortfall"],
    session_standings: ["session_id", "surviving_share", "shortfall"],
    merge_retentions: [CALL, "pr_number", "source_file_path", "merge_retention_score"],
    pr_outcomes: ["repo", "pr_number", "outcome", "reward", "landed_by", "changes_requested_by", "undone_share"],
    session_outcomes: ["session_id", "status", "accepted_decisions", "explicit_accepted_decisions"],
    session_rewards: ["session_id", "reward", "pr_number", "outcome", "link", "withheld"],
}
FACTORS = ["branch", "decision_factor", "verdict", "ci_factor", "ci_reliability", "similarity_factor", "confidence"]
CALLLESS = {
    "quarantined": "The call is quarantined.",
    "no_call_captured": "No call of the session is stored.",
    "no_attributed_call": "No call is attributed to it.",
}
_COMMITS = cs.ends_with("commit_sha") & cs.string()
_ROW_KEYS = ["instance_id", "session_id", "split", "label", "reward", "label_confidence"]


def _about(rows: pl.DataFrame, subject: Subject) -> pl.DataFrame:
    """By the narrowest id that the rows have."""
    ids = {CALL: subject.calls, "commit_sha": subject.commits, "session_id": subject.sessions}
    if "commit_shas" in rows:
        if subject.kind == "pull_request":
            return rows.filter(pl.format("{}#{}", "repo", "pr_number") == subject.id)
        return rows.filter(pl.col("commit_shas").list.eval(pl.element().is_in(subject.commits)).list.any())
    order = ["commit_sha", CALL, "session_id"] if subject.kind in ("commit", "pull_request") else ids
    column = next(name for name in order if name in rows)
    return rows.filter(pl.col(column).is_in(ids[column]))


def _evidence(build: Build, subject: Subject) -> dict[str, list[Row]]:
    calls = build.facts.visible("inference_calls").select(OF_CALLS).filter(pl.col(CALL).is_in(subject.calls))
    found = {"inference_calls": calls.collect().to_dicts()}
    for table, columns in EVIDENCE.items():
        rows = _about(build.rows(table), subject)
        rows = rows.drop("session_id").explode("decisions").unnest("decisions") if table is call_decisions else rows
        found[table.name] = rows.select(columns).to_dicts()
    named = pl.col("fact_id").is_in(subject.hidden + subject.sessions)
    log = build.facts.log.filter(named, pl.col("fact_table").is_in(["inference_calls", "session"]))
    found["quarantine_records"] = log.select("fact_id", "action", "reason").to_dicts()
    return {name: rows for name, rows in found.items() if rows}


def _callless(build: Build, subject: Subject) -> list[Row]:
    """Why calls are missing altogether."""

    def skips(table: Table, column: str, values: list[str]) -> pl.DataFrame:
        return with_meanings(build.skips(table).filter(pl.col(column).is_in(values)), table).select(REASON)

    def unrecorded(reason: str, calls: int) -> list[Row]:
        return [{"stage": None, "reason": reason, "meaning": CALLLESS[reason], "detail": None, "calls": calls}]

    if subject.hidden or subject.calls:
        resent = skips(withheld_calls, CALL, subject.calls).group_by(REASON).len("calls").to_dicts()
        return (unrecorded("quarantined", len(subject.hidden)) if subject.hidden else []) + resent
    found = pl.concat(skips(table, "commit_sha", subject.commits) for table in (changed_code, attributions))
    recorded = found.unique().sort(pl.all()).with_columns(calls=0).to_dicts()
    return recorded or unrecorded("no_call_captured" if subject.kind == "session" else "no_attributed_call", 0)


def _table(build: Build, table: Table, subject: Subject, calls: pl.DataFrame, missing: list[Row]) -> Row:
    rows, reasons = build.rows(table), reasons_for(build, table, calls)
    counts = reasons.group_by("stage", "reason", "meaning").agg(
        detail=pl.when(pl.col("detail").n_unique() == 1).then(pl.first("detail")), calls=pl.col(CALL).n_unique()
    )
    counted = counts.sort("calls", "reason", descending=[True, False]).to_dicts()
    held = held_calls(rows.lazy(), calls)
    wanted = pl.lit(False) if held is None else pl.col("row").is_in(held.collect()["row"].implode())
    if subject.kind in ("commit", "pull_request") or held is None:
        wanted |= pl.any_horizontal(False, _COMMITS.as_expr().is_in(subject.commits))
    keys = cs.by_name(_ROW_KEYS, require_all=False) | CITED_CALLS & cs.string() - cs.by_name(CALL, require_all=False)
    shown = rows.with_columns(row=pl.int_range(1, pl.len() + 1)).filter(wanted).select("row", keys | _COMMITS)
    return {
        "rows": shown.to_dicts(),
        "reasons": counted + (missing if subject.hidden or subject.calls or shown.is_empty() else []),
    }


def explain(build: Build, subject: Subject) -> dict[str, Any]:
    """A row's number is its line in `sediment show TABLE --json`."""
    calls = all_calls(build).filter(pl.col(CALL).is_in(subject.calls))
    factors = _about(build.rows(labels), subject).select(CALL, "commit_sha", "file_path", *FACTORS)
    missing, held = _callless(build, subject), holders(build.store, "inference_calls", subject.calls + subject.hidden)
    return {
        "kind": subject.kind,
        "id": subject.id,
        "build_id": build.snapshot.build_id,
        "generation": build.snapshot.generation,
        "evidence": _evidence(build, subject),
        "confidence": factors.to_dicts(),
        "tables": {name: _table(build, TABLES[name], subject, calls, missing) for name in FOR_TRAINERS},
        "builds": [holder._asdict() for holder in held.builds],
        "bundles": held.bundles,
    }
