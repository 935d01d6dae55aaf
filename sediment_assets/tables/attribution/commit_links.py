"""The records, in git and in transcripts, that say which session made a commit."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Annotated

import polars as pl

from sediment_assets.engine.services import HiddenObservations, History
from sediment_assets.engine.table import step, table
from sediment_assets.facts.messages import Messages
from sediment_assets.frames import COMMIT, EDGE, Derived, derived, skipped
from sediment_assets.policy.policy import LinkKind, LinksPolicy
from sediment_assets.shapes.scalars import CommitSha, OrgId, Repo, Time
from sediment_assets.shapes.shape import Shape, Stamp, about
from sediment_assets.tables.attribution.noted_sessions import NOTES_REF, note_sessions
from sediment_assets.tables.fields import Identity, Stamped
from sediment_assets.tables.git.diffs import git_text
from sediment_assets.tables.git.repositories import named


class CommitLink(Shape, schema="derived-artifacts/commit-link/v1", own=True):
    """One record, in git or in a transcript, that says that a session made a commit."""

    org_id: OrgId
    repo: Repo
    repository_identity: Identity
    commit_sha: CommitSha
    session_id: str = about("The session, whose calls need not be stored.")
    kind: LinkKind = about("The kind of record.")
    provenance: Annotated[Stamped, Stamp("1")]


BATCH = 2000
DAY = 86_400
_FOUND = pl.Schema(dict.fromkeys([*EDGE, "kind", "reason", "detail"], pl.String()))
# A squash moves trailers into the body, where git does not look for them.
_TRAILER = re.compile(r"(?m)^[ \t*]*Entire-Checkpoint: *(\w+)")
_DATE_PREFIX = re.compile(r"^\d{4}-\d\d-\d\d-")
_COMMITS = r"(?s)\bgit\b.*(?:commit|cherry-pick|revert|rebase)"
_PRINTED = re.compile(r"\[(?:detached HEAD|[^\s\]]+)(?: \(root-commit\))? ([0-9a-f]{7,64})\] ")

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


def _printed(tool_id: str, texts: Iterator[str]) -> list[str]:
    parts = (part for text in texts if _PRINTED.search(text) for part in json.loads(text)["parts"])
    results = (part["result"] for part in parts if part["type"] == "tool_call_response" and part["id"] == tool_id)
    return [sha for result in results for sha in _PRINTED.findall(str(result))]


class PrintedSha(Shape):
    inference_call_id: str
    session_id: str
    observed_at: Time
    detail: str


@step(PrintedSha, scope="org")
def printed_shas(
    replies: pl.DataFrame, turns: pl.DataFrame, messages: Messages, links_policy: LinksPolicy | None
) -> Derived:
    """What git printed when a call made a commit. The next turn's request holds that result."""
    calls = replies if links_policy and "printed_sha" in links_policy.kinds else replies.clear()
    tools = calls.select("inference_call_id", "session_id", "observed_at", "tool_calls").explode("tool_calls")
    tools = tools.unnest("tool_calls").filter(pl.col("arguments").str.contains(_COMMITS)).drop("name", "arguments")
    answers = turns.select("inference_call_id", answer=pl.col("new_messages").shift(-1)).drop_nulls()
    tools, shas = tools.join(answers, on="inference_call_id", maintain_order="left"), []
    for batch in tools.select("id", "answer").iter_slices(BATCH):
        texts = messages.texts(batch["answer"].explode())
        shas += [_printed(tool_id, map(texts.__getitem__, hashes)) for tool_id, hashes in batch.iter_rows()]
    rows = tools.select("inference_call_id", "session_id", "observed_at")
    return Derived(
        rows.with_columns(detail=pl.Series(shas, dtype=pl.List(pl.String)))
        .explode("detail")
        .unique(maintain_order=True)
    )


def _resolved(printed_shas: pl.DataFrame, commits: pl.DataFrame) -> Derived:
    """A short sha could begin another commit's too, but hardly one of the same day."""
    short, sha = pl.col("detail"), pl.col("commit_sha")
    pairs = printed_shas.with_columns(start=short.str.head(7)).join(
        commits.select(*COMMIT, "committed_at", start=sha.str.head(7)), on="start"
    )
    rows = pairs.filter(
        sha.str.starts_with(short), (pl.col("committed_at") - pl.col("observed_at").dt.epoch("s")).abs() <= DAY
    )
    lost = printed_shas.join(rows, on=printed_shas.columns, how="anti")
    return Derived(rows.select(*EDGE, kind=pl.lit("printed_sha")), skipped(lost, "link", "commit_not_found"))


@table(CommitLink, scope="org")
def commit_links(
    branch_commits: pl.DataFrame,
    printed_shas: pl.DataFrame,
    hidden_observations: HiddenObservations,
    repositories: pl.DataFrame,
    history: History,
    links_policy: LinksPolicy | None,
) -> Derived:
    """One row per commit, session and kind of record that ties them, unless an observation of that is quarantined."""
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
    printed, lost = _resolved(printed_shas, branch_commits)
    links = pl.concat([in_git.drop_nulls("session_id").select(printed.columns), printed]).unique()
    rows = links.join(hidden_observations, on=["commit_sha", "session_id"], how="anti")
    return derived(named(rows, repositories).sort(*EDGE, "kind"), skipped(in_git, "link"), lost)
