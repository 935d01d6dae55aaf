"""What git notes say about which sessions made which commits."""

import json
import re
from typing import Any

import polars as pl

from sediment_assets.engine.services import History
from sediment_assets.engine.table import step
from sediment_assets.facts.forge import SessionCommitObservation
from sediment_assets.facts.repositories import IDENTIFIED, LEGACY, located
from sediment_assets.frames import COMMIT, EDGE, Derived, derived, field_of_each, packed, skipped
from sediment_assets.policy.policy import LinksPolicy
from sediment_assets.tables.fields import CommitId
from sediment_assets.tables.git.diffs import git_text

NOTES_REF = "refs/notes/sediment"
MAX_NOTE_BYTES = 65_536
SKIPS = {"attribution_note_unreadable": "The commit's git note is not in a form that can be read."}
_SURROGATE = re.compile("[\ud800-\udfff]")


class Edge(CommitId):
    session_id: str


class ObservedEdge(Edge):
    session_commit_observations: list[SessionCommitObservation]


@step(ObservedEdge, scope="session", order=EDGE)
def observed_edges(session_commit_observations: pl.DataFrame, repository_evidence: pl.DataFrame) -> Derived:
    """Each commit and session that an observation ties together, with those observations."""
    facts = located(session_commit_observations, "session_commit_observations", repository_evidence)
    ordered = facts.drop_nulls("repository").sort("captured_at", "observation_id")
    return Derived(ordered.group_by(EDGE).agg(session_commit_observations=packed(SessionCommitObservation)).sort(EDGE))


class ObservedCommit(Edge):
    session_commit_observation_ids: list[str]


@step(ObservedCommit, scope="session", order=EDGE)
def observed_commits(observed_edges: pl.DataFrame) -> pl.DataFrame:
    """The same, with only the sorted ids of the observations."""
    ids = field_of_each("session_commit_observations", "observation_id").list.sort()
    return observed_edges.select(*EDGE, session_commit_observation_ids=ids)


def _is_stamp(entry: Any) -> bool:
    keys = {"tool", "session_id", "stamped_at"}
    return isinstance(entry, dict) and entry.keys() == keys and all(isinstance(value, str) for value in entry.values())


def note_sessions(note: str) -> set[str] | None:
    """The sessions that a note names, or None if any of it is unreadable. Git joins notes, so it may hold several."""
    if len(note.encode()) > MAX_NOTE_BYTES or not (note := note.strip()):
        return None
    sessions = set()
    while note:
        try:
            document, end = json.JSONDecoder().raw_decode(note)
        except (ValueError, RecursionError):
            return None
        match document:
            case {"v": 1 as version, "sessions": list(stamps), **others} if type(version) is int and not others:
                if not all(map(_is_stamp, stamps)):
                    return None
                sessions |= {stamp["session_id"] for stamp in stamps}
            case _:
                return None
        note = note[end:].lstrip()
    return {session for session in sessions if not _SURROGATE.search(session)}  # no call can have such a session


@step(Edge, scope="repository", skips=SKIPS)
def noted_sessions(
    observed_commits: pl.DataFrame,
    commit_links: pl.DataFrame,
    repositories: pl.DataFrame,
    history: History,
    links_policy: LinksPolicy | None,
) -> Derived:
    """Each commit and noted session: from observations if the repository is identified, else from its mirror.

    With the `links` section, from both, and from every kind of record that it names.
    """
    if links_policy:
        return Derived(pl.concat([observed_commits.select(EDGE), commit_links.select(EDGE)]).unique().sort(EDGE))
    key = pl.col("repository")
    notes = [
        (repository, sha, None if (sessions := note_sessions(git_text(body))) is None else sorted(sessions))
        for repository in repositories.filter("mirrored", key.str.starts_with(LEGACY))["repository"]
        for sha, body in history.notes(repository, NOTES_REF)
    ]
    read = pl.DataFrame(notes, dict.fromkeys(COMMIT, pl.String) | {"session_id": pl.List(pl.String)}, orient="row")
    observed = observed_commits.filter(key.str.starts_with(IDENTIFIED)).select(EDGE)
    unreadable = read.filter(pl.col("session_id").is_null()).select(COMMIT)
    return derived(
        pl.concat([observed, read.drop_nulls().explode("session_id")]).sort(EDGE),
        skipped(unreadable, "note", "attribution_note_unreadable"),
    )
