"""All that a build knows of one call, session, commit or pull request."""

from typing import Any

import polars as pl
import polars.selectors as cs

from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import STEPS, TRAINING
from sediment_assets.engine.quarantine.citations import CITED_CALLS
from sediment_assets.engine.quarantine.lineage import holders
from sediment_assets.explain.why.reasons import CALL, REASON, whereabouts
from sediment_assets.explain.why.subjects import Subject
from sediment_assets.shapes.codec import Row

EVIDENCE = {
    "inference_calls": [CALL, "session_id", "model", "observed_at", "input_tokens", "output_tokens"],
    "session_splits": ["session_id", "split", "split_by"],
    "call_decisions": [CALL, "decision_id", "accepted", "explicit", "edit_retention_score", "file_path"],
    "refusals": [CALL, "call_id", "overturned", "feedback"],
    "edit_survivals": [CALL, "commit_sha", "file_path", "surviving_lines", "added_lines", "on_default_branch"],
    "attributions": [CALL, "commit_sha", "file_path", "similarity_score", "attribution_source", "matched_by"],
    "ci_resolutions": ["repo", "commit_sha", "verdict", "suspected_flake", "ambiguous", "unfinished"],
    "call_standings": [CALL, "surviving_lines", "added_lines", "shortfall"],
    "session_standings": ["session_id", "surviving_share", "shortfall"],
    "merge_retentions": [CALL, "pr_number", "source_file_path", "merge_retention_score"],
    "pr_outcomes": ["repo", "pr_number", "outcome", "reward", "landed_by", "changes_requested_by", "undone_share"],
    "session_outcomes": ["session_id", "status", "accepted_decisions", "explicit_accepted_decisions"],
    "session_rewards": ["session_id", "reward", "pr_number", "outcome", "link", "withheld"],
}
FACTORS = ["branch", "decision_factor", "verdict", "ci_factor", "ci_reliability", "similarity_factor", "confidence"]
_COMMITS = cs.ends_with("commit_sha")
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
    found = {}
    for name, columns in EVIDENCE.items():
        if name in STEPS:
            rows = _about(build.rows(name), subject)
        else:
            rows = build.facts.visible(name).select(columns).filter(pl.col(CALL).is_in(subject.calls)).collect()
        rows = rows.explode("decisions").unnest("decisions") if name == "call_decisions" else rows
        found[name] = rows.select(columns).to_dicts()
    log = build.facts.log.filter(pl.col("fact_id").is_in(subject.hidden), fact_table="inference_calls")
    found["quarantine_records"] = log.select("fact_id", "action", "reason").to_dicts()
    return {name: rows for name, rows in found.items() if rows}


def _callless(build: Build, subject: Subject) -> list[Row]:
    """Why calls are missing altogether."""
    resent = build.skips("withheld_calls").filter(pl.col(CALL).is_in(subject.calls)).group_by(REASON).len("calls")
    if subject.hidden:
        return [
            {"stage": None, "reason": "quarantined", "detail": None, "calls": len(subject.hidden)},
            *resent.to_dicts(),
        ]
    if subject.calls:
        return resent.to_dicts()
    skips = build.skips("changed_code", "attributions").filter(pl.col("commit_sha").is_in(subject.commits))
    reason = "no_call_captured" if subject.kind == "session" else "no_attributed_call"
    found = skips.select(REASON).unique().sort(pl.all()).rows() or [(None, reason, None)]
    return [dict(zip(REASON, each, strict=True)) | {"calls": 0} for each in found]


def _table(build: Build, name: str, subject: Subject, calls: pl.DataFrame, missing: list[Row]) -> Row:
    held, reasons = whereabouts(build, name, calls)
    rows, wanted = build.rows(name).with_row_index("row", 1), pl.col("row").is_in(held["row"].implode())
    if subject.kind in ("commit", "pull_request"):
        wanted |= pl.any_horizontal(False, _COMMITS.as_expr().is_in(subject.commits))
    keys = cs.by_name(_ROW_KEYS, require_all=False) | CITED_CALLS & cs.string() - cs.by_name(CALL, require_all=False)
    shown = rows.filter(wanted).select("row", keys | _COMMITS)
    counts = reasons.group_by("stage", "reason").agg(
        detail=pl.when(pl.col("detail").n_unique() == 1).then(pl.first("detail")), calls=pl.col(CALL).n_unique()
    )
    counted = counts.sort("calls", "reason", descending=[True, False]).to_dicts()
    return {
        "rows": shown.to_dicts(),
        "reasons": counted + (missing if subject.hidden or subject.calls or shown.is_empty() else []),
    }


def explain(build: Build, subject: Subject) -> dict[str, Any]:
    """A row's number is its line in `sediment show TABLE --json`."""
    calls = build.rows("openings").filter(pl.col(CALL).is_in(subject.calls))
    labels = _about(build.rows("labels"), subject).select(CALL, "commit_sha", "file_path", *FACTORS)
    missing, held = _callless(build, subject), holders(build.store, "inference_calls", subject.calls + subject.hidden)
    return {
        "kind": subject.kind,
        "id": subject.id,
        "build_id": build.snapshot.build_id,
        "generation": build.snapshot.generation,
        "evidence": _evidence(build, subject),
        "confidence": labels.to_dicts(),
        "tables": {name: _table(build, name, subject, calls, missing) for name in TRAINING},
        "builds": [holder._asdict() for holder in held.builds],
        "bundles": held.bundles,
    }
