"""Find what an id names, and the calls, sessions and commits that belong to it."""

import re
from typing import NamedTuple

import polars as pl

from sediment_assets.engine.build import Build
from sediment_assets.errors import InputError
from sediment_assets.frames import CALL
from sediment_assets.tables.attribution.attributions import attributions
from sediment_assets.tables.attribution.edit_survivals import edit_survivals
from sediment_assets.tables.attribution.noted_sessions import noted_sessions
from sediment_assets.tables.attribution.session_commits import session_commits
from sediment_assets.tables.git.ci_resolutions import ci_resolutions
from sediment_assets.tables.git.commits import commits
from sediment_assets.tables.outcomes.pr_outcomes import pr_outcomes
from sediment_assets.tables.outcomes.session_rewards import session_rewards
from sediment_assets.tables.sessions.replies import replies

_PULL = re.compile(r"(?:(?:https?://[^/]+/)?(?P<repo>[^/#]+/[^/#]+)(?:#|/pull/)|#)?(?P<number>[0-9]{1,18})(?:/.*)?")


class Subject(NamedTuple):
    kind: str
    id: str
    calls: list[str]
    sessions: list[str]
    commits: list[str]
    hidden: list[str]
    """Its quarantined calls."""


def _values(column: str, *frames: pl.DataFrame) -> list[str]:
    return pl.concat(rows[column] for rows in frames).drop_nulls().unique().sort().to_list()


def _only(text: str, names: list[str]) -> str:
    if len(names) > 1:
        raise InputError(f"{text} is ambiguous; give one of {', '.join(names[:5])}{', ...' * (len(names) > 5)}")
    return names[0]


def _links(build: Build, column: str, values: list[str]) -> list[pl.DataFrame]:
    return [build.rows(table).filter(pl.col(column).is_in(values)) for table in (attributions, edit_survivals)]


def _of_calls(build: Build, kind: str, name: str, stored: pl.DataFrame) -> Subject:
    hidden = pl.col(CALL).is_in(build.facts.hidden("inference_calls").implode())
    calls = _values(CALL, stored.filter(~hidden))
    made = _links(build, CALL, calls) + [build.rows(session_commits).filter(session_id=name)] * (kind == "session")
    sessions = [name] if kind == "session" else _values("session_id", stored)
    return Subject(kind, name, calls, sessions, _values("commit_sha", *made), _values(CALL, stored.filter(hidden)))


def _of_commits(build: Build, kind: str, name: str, shas: list[str]) -> Subject:
    links = _links(build, "commit_sha", shas)
    noted = build.rows(session_commits).filter(pl.col("commit_sha").is_in(shas))
    return Subject(kind, name, _values(CALL, *links), _values("session_id", noted, *links), shas, [])


def _pull_request(build: Build, text: str) -> Subject | None:
    if not (named := _PULL.fullmatch(text)):
        return None
    pulls = build.rows(pr_outcomes).filter(pr_number=int(named["number"]))
    pulls = pulls.filter(repo=named["repo"].lower()) if named["repo"] else pulls
    if pulls.is_empty():
        return None
    name = _only(text, [f"{repo}#{int(named['number'])}" for repo in _values("repo", pulls)])
    subject = _of_commits(build, "pull_request", name, _values("commit_shas", pulls.explode("commit_shas")))
    return subject._replace(sessions=sorted({*subject.sessions, *_values("session_ids", pulls.explode("session_ids"))}))


def find_subject(build: Build, text: str) -> Subject:
    """A call, by its id or that of its response or tool call; a session; a pull request; or a commit, by a prefix."""
    stored = build.facts.stored("inference_calls").select(CALL, "session_id")
    if (calls := stored.filter(inference_call_id=text).collect()).height:
        return _of_calls(build, "call", text, calls)
    calls = stored.filter(session_id=text).collect()
    if calls.height or any(text in build.rows(table)["session_id"] for table in (noted_sessions, session_rewards)):
        return _of_calls(build, "session", text, calls)
    if (calls := build.rows(replies).filter(pl.col("call_ids").list.contains(text))).height:
        return _of_calls(build, "call", _only(text, _values(CALL, calls)), calls)
    if pull := _pull_request(build, text):
        return pull
    known = map(build.rows, (commits, ci_resolutions, noted_sessions))
    shas = _values("commit_sha", *(rows.filter(pl.col("commit_sha").str.starts_with(text.lower())) for rows in known))
    if shas and len(text) >= 4:
        return _of_commits(build, "commit", _only(text, shas), shas)
    raise InputError(f"no call, session, commit or pull request (as in owner/name#12) has the id {text}")
