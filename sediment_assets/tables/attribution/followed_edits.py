"""The edits that are work on a repository, and so are expected in its commits."""

import json
from collections import defaultdict
from pathlib import PurePosixPath, PureWindowsPath

import polars as pl

from sediment_assets.engine.table import step
from sediment_assets.facts.messages import Messages
from sediment_assets.frames import CALL, COMMIT, Derived, attach, sift
from sediment_assets.tables.attribution.links import BY_COMMIT
from sediment_assets.tables.sessions.judged_edits import BATCH, EDIT, EditId, traceable

SKIPS = {"outside_repository": "The file is in no clone, as an agent's own plans and notes are."}


def is_outside(path: str, cwd: str | None, roots: set[str]) -> bool:
    """Whether a file is in no clone. Where a session worked counts as one, unless a known clone lies within that."""
    file, folders = PurePosixPath(path.lower()), [PurePosixPath(root.lower().replace("\\", "/")) for root in roots]
    if cwd:
        worked_in = PurePosixPath(cwd.lower().replace("\\", "/"))
        folders += [] if any(worked_in in folder.parents for folder in folders) else [worked_in]
    absolute = file.is_absolute() or PureWindowsPath(path).is_absolute()
    return absolute and bool(folders) and not any(map(file.is_relative_to, folders))


def _cwds(calls: pl.DataFrame, messages: Messages) -> dict[str, str]:
    texts = (text for batch in calls.iter_slices(BATCH) for text in messages.payloads(batch["raw"]))
    stated = zip(calls[CALL], (json.loads(text).get("cwd") for text in texts), strict=True)
    return {call: cwd for call, cwd in stated if isinstance(cwd, str)}


class FollowedEdit(EditId):
    added_lines: int
    watched: bool


@step(FollowedEdit, scope="session", via={"branch_commits": BY_COMMIT}, order=EDIT, skips=SKIPS)
def followed_edits(
    judged_edits: pl.DataFrame,
    edit_survivals: pl.DataFrame,
    session_commits: pl.DataFrame,
    branch_commits: pl.DataFrame,
    clone_registrations: pl.DataFrame,
    inference_calls: pl.DataFrame,
    messages: Messages,
) -> Derived:
    """Each traceable edit, but for those of an agent's own files, such as its plans.

    It is `watched` if a mirror has a commit of its session, so that finding it in none says something.
    """
    edits = attach(traceable(judged_edits), edit_survivals.group_by(EDIT).agg(pl.min("file_path")), EDIT)
    roots, clones = defaultdict[str, set[str]](set), set(clone_registrations["path"])
    for session, path, file_path in edits.select("session_id", "path", "file_path").drop_nulls().unique().iter_rows():
        roots[session] |= {path.removesuffix(file_path)} - {"", path}  # a renamed file shows no root
    lost = edits.filter(pl.col("file_path").is_null())
    cwds = _cwds(inference_calls.join(lost, on=CALL, how="semi").filter(gateway_provider="unknown"), messages)
    outside = [
        not carried
        and bool(roots[session] or call in cwds)
        and is_outside(path, cwds.get(call), roots[session] | clones)
        for session, call, path, carried in edits.select("session_id", CALL, "path", "file_path").iter_rows()
    ]
    seen = pl.concat(rows["session_id"] for rows in (edit_survivals, session_commits.join(branch_commits, on=COMMIT)))
    rows = edits.with_columns(file_path="path", detail="call_id", watched=pl.col("session_id").is_in(seen.implode()))
    return sift(rows, "edit", outside_repository=pl.lit(pl.Series(outside, dtype=pl.Boolean)))
