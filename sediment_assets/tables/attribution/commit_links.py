"""The records, in git and in transcripts, that say which session made a commit."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Annotated

import polars as pl

from sediment_assets.engine.services import HiddenObservations, History
from sediment_assets.engine.table import Otherwise, table
from sediment_assets.frames import COMMIT, EDGE, Derived, derived, skipped
from sediment_assets.policy.policy import LinkKind, LinksPolicy
from sediment_assets.shapes.scalars import CommitSha, OrgId, Repo
from sediment_assets.shapes.shape import Shape, Stamp, about
from sediment_assets.tables.attribution.noted_sessions import NOTES_REF, note_sessions
from sediment_assets.tables.fields import Identity, Stamped
from sediment_assets.tables.git.diffs import git_text
from sediment_assets.tables.git.repositories import named

SKIPS = {
    "note_unreadable": "The commit's git note is not in a form that can be read.",
    "note_key_unresolved": "The commit's git-ai note credits lines to a key that names no session, or several.",
    "checkpoint_not_found": "The commit names a checkpoint of Entire that the mirror lacks.",
    "commit_not_found": "No mirror has the commit that git printed in the session, within a day of that call.",
}
_FOUND = pl.Schema(dict.fromkeys([*EDGE, "kind", "reason", "detail"], pl.String()))
# A squash moves trailers into the body, where git does not look for them.
_TRAILER = re.compile(r"(?m)^[ \t*]*Entire-Checkpoint: *(\w+)")
_DATE_PREFIX = re.compile(r"^\d{4}-\d\d-\d\d-")

Found = tuple[str, str | None, str | None, str | None]
"""A commit and its session; or else a commit, no session, a reason and a detail."""


def _git_ai_note(note: str) -> tuple[set[str], dict[str, str]] | None:
    """The agents' keys to which a note credits lines, and the session of each key that it describes."""
    credits, _, described = f"\n{note}".partition("\n---\n")
    with suppress(ValueError, RecursionError, AttributeError, KeyError, TypeError):
        body = json.loads(described)
        agents = (body.get("prompts") or {}) | (body.get("sessions") or {})
        sessions = {key: agent["agent_id"]["id"].encode().decode() for key, agent in agents.items()}
        return set(re.findall(r"\n  (?!h_)(\w+)", credits)), sessions
    return None


def git_ai_links(notes: Iterable[tuple[str, bytes]]) -> Iterator[Found]:
    """A note may credit lines to a key that only the notes of other commits describe."""
    read, described = [(sha, _git_ai_note(git_text(body))) for sha, body in notes], defaultdict(set)
    for key, session in (pair for _, note in read if note for pair in note[1].items()):
        described[key].add(session)
    for sha, note in read:
        if note is None:
            yield sha, None, "note_unreadable", None
            continue
        keys, own = note
        for key in keys:
            match [own[key]] if key in own else list(described[key]):
                case [session] if session:
                    yield sha, session, None, None
                case _:
                    yield sha, None, "note_key_unresolved", key


def _sediment_notes(notes: Iterator[tuple[str, bytes]]) -> Iterator[Found]:
    for sha, body in notes:
        if (sessions := note_sessions(git_text(body))) is None:
            yield sha, None, "note_unreadable", None
        yield from ((sha, session, None, None) for session in sessions or ())


def _trailers(repository: str, shas: list[str], history: History) -> Iterator[Found]:
    sessions: dict[str, set[str]] = {}
    for metadata in history.checkpoints(repository):
        with suppress(ValueError, RecursionError, KeyError, TypeError):  # that of a whole checkpoint names no session
            fields = json.loads(metadata)
            session = _DATE_PREFIX.sub("", fields["session_id"]).encode().decode()
            sessions.setdefault(fields["checkpoint_id"], set()).add(session)
    for sha, message in history.messages(repository, shas):
        for checkpoint in _TRAILER.findall(git_text(message)):
            if checkpoint not in sessions:
                yield sha, None, "checkpoint_not_found", checkpoint
            yield from ((sha, session, None, None) for session in sessions.get(checkpoint, ()) if session)


class CommitLink(Shape, schema="derived-artifacts/commit-link/v1", own=True):
    """One record, in git or in a transcript, that says that a session made a commit."""

    org_id: OrgId
    repo: Repo
    repository_identity: Identity
    commit_sha: CommitSha
    session_id: str = about("The session, whose calls need not be stored.")
    kind: LinkKind = about("The kind of record.")
    provenance: Annotated[Stamped, Stamp("1")]


NOT_LINKED = Otherwise("not_linked", "No record of a kind that the policy reads ties a commit to the call's session.")


@table(CommitLink, scope="repository", skips=SKIPS, otherwise=[NOT_LINKED])
def commit_links(
    branch_commits: pl.DataFrame,
    printed_commits: pl.DataFrame,
    hidden_observations: HiddenObservations,
    repositories: pl.DataFrame,
    history: History,
    links_policy: LinksPolicy | None,
) -> Derived:
    """One row per record that says a session made a commit: a git note, a trailer, or what git printed in the session.

    A link is left out if an observation of it is quarantined.
    """
    found, kinds = [], links_policy.kinds if links_policy else []
    for (repository,), shas in branch_commits.select(COMMIT).group_by("repository") if kinds else ():
        readers = {
            "sediment_note": _sediment_notes(history.notes(repository, NOTES_REF)),
            "git_ai_note": git_ai_links(history.notes(repository, "refs/notes/ai")),
            "entire_trailer": _trailers(repository, shas["commit_sha"].to_list(), history),
        }
        for kind in readers.keys() & kinds:
            found += [(repository, sha, session, kind, *fault) for sha, session, *fault in readers[kind]]
    in_git = pl.DataFrame(found, _FOUND, orient="row").unique().join(branch_commits, on=COMMIT, how="semi")
    printed = printed_commits.drop_nulls("commit_sha").select(*EDGE, kind=pl.lit("printed_sha"))
    lost = skipped(printed_commits.filter(pl.col("commit_sha").is_null()), "link", "commit_not_found")
    links = pl.concat([in_git.drop_nulls("session_id").select(printed.columns), printed]).unique()
    rows = links.join(hidden_observations, on=["commit_sha", "session_id"], how="anti")
    return derived(named(rows, repositories).sort(*EDGE, "kind"), skipped(in_git, "link"), lost)
