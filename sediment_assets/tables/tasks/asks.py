"""What people asked of the sessions that made a commit."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

import polars as pl

from sediment_assets.engine.table import step
from sediment_assets.facts.messages import Messages
from sediment_assets.frames import CALL, COMMIT, EDGE, attach
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.scalars import Time
from sediment_assets.shapes.text import escape
from sediment_assets.sources.speech import spoken
from sediment_assets.tables.attribution.links import BY_COMMIT
from sediment_assets.tables.fields import CommitId
from sediment_assets.tables.git.roles import role_of


class Said(NamedTuple):
    at: datetime
    call: str
    text: str


class TaskAsk(CommitId):
    session_id: str
    began_at: Time
    source_lines: int | None
    texts: list[str]
    inference_call_ids: list[str]
    session_commit_observation_ids: list[str]


def _said(calls: pl.DataFrame, messages: Messages) -> Iterator[Said]:
    """Each of the person's texts in one session, with the first call that was sent it."""
    texts = messages.texts(calls["new_messages"].explode().drop_nulls())
    seen = set[bytes]()
    for call, at, hashes, opens in calls.select(CALL, "observed_at", "new_messages", "opens").iter_rows():
        new = [digest for digest in hashes if not (opens and digest in seen)]  # a new segment repeats its history
        seen.update(new)
        yield from (Said(at, call, escape(text)) for text in spoken(json.loads(texts[digest]) for digest in new))


def _stretch(said: list[Said], since: datetime | None, first: datetime, last: datetime) -> list[Said]:
    """What was said after the session's earlier work and up to `last`; at least the words that `first` answered.

    If no words came before the work, as when the request was an attachment, later ones do not state it.
    """
    if (answered := max((each.at for each in said if each.at <= first), default=None)) is None:
        return []
    return [each for each in said if each.at <= last and (not since or each.at > since or each.at >= answered)]


def _work(edit_survivals: pl.DataFrame, session_commits: pl.DataFrame, commits: pl.DataFrame) -> pl.DataFrame:
    """When each session worked on each commit. Where none of its edits is known, the commit's time stands in."""
    is_source = pl.col("file_path").map_elements(lambda path: role_of(path) == "source", pl.Boolean)
    edited = (
        edit_survivals.with_columns(source_lines=pl.col("surviving_lines") * is_source)
        .group_by(EDGE)
        .agg(pl.sum("source_lines"), first=pl.min("edited_at"), last=pl.max("edited_at"))
    )
    moment = pl.from_epoch("committed_at").dt.replace_time_zone("UTC")
    linked = session_commits.join(edited, on=EDGE, how="anti").join(commits, on=COMMIT)
    return pl.concat([edited, linked.select(*EDGE, first=moment, last=moment)], how="diagonal_relaxed")


_ORDER = [*COMMIT, "began_at", "session_id"]


@step(TaskAsk, scope="session", via={"task_candidates": BY_COMMIT, "commits": BY_COMMIT}, order=_ORDER)
def task_asks(
    task_candidates: pl.DataFrame,
    edit_survivals: pl.DataFrame,
    session_commits: pl.DataFrame,
    rollout_commits: pl.DataFrame,
    commits: pl.DataFrame,
    turns: pl.DataFrame,
    call_names: pl.DataFrame,
    requests: pl.DataFrame,
    messages: Messages,
) -> pl.DataFrame:
    """For each candidate and session of it: the person's `texts` that led to it, and the `source_lines` it wrote."""
    if task_candidates.is_empty():
        return schema_of(TaskAsk).to_frame()
    edges = pl.concat(rows.select(EDGE) for rows in (edit_survivals, session_commits))
    sessions = edges.join(task_candidates, on=COMMIT, how="semi").select("session_id").unique()
    edits, links = (rows.join(sessions, on="session_id") for rows in (edit_survivals, session_commits))
    work = _work(edits, links, commits)
    calls = attach(turns.join(sessions, on="session_id"), call_names.select(CALL, "observed_at"), CALL)
    calls = calls.join(requests.filter(pl.col("flags").list.contains("subagent")), on=CALL, how="anti")
    calls = calls.sort("observed_at", CALL).with_columns(opens=pl.struct("session_id", "segment").is_first_distinct())
    rows = []
    for (session,), own in calls.group_by("session_id"):
        said, made = list(_said(own, messages)), work.filter(session_id=session)
        wanted = made.join(task_candidates, on=COMMIT, how="semi").select(*EDGE, "source_lines", "first", "last")
        for *edge, lines, first, last in wanted.iter_rows():
            since = made.filter(pl.col("last") < first).select(pl.max("last")).item()
            asked = _stretch(said, since, first, last)
            cited = sorted({each.call for each in asked}) or [own[CALL][0]]
            rows.append((*edge, first, lines, [each.text for each in asked], cited))
    *told, observations = schema_of(TaskAsk).items()
    observed = rollout_commits.select(*EDGE, observations[0])
    return attach(pl.DataFrame(rows, told, orient="row"), observed, EDGE).sort(_ORDER)
