"""A session's commits, and each one's message and diff from its mirror."""

import re
from typing import NamedTuple

import polars as pl

from sediment_assets.browse.view import NotFound, View, once
from sediment_assets.engine.build import Build
from sediment_assets.engine.quarantine.quotes import quoting
from sediment_assets.facts.repositories import IDENTIFIED, name_in
from sediment_assets.redaction.secrets import secrets
from sediment_assets.redaction.spans import without
from sediment_assets.shapes.text import escape
from sediment_resources.mirror.history import MirrorHistory

SHOWN_BYTES = 2**20
QUOTES = "This commit holds lines of a quarantined call, so it is not shown."
_LINKS = ("commit_links", "edit_survivals", "attributions")
_NAMED = ["repo", "repository_identity", "commit_sha"]


class Commit(NamedTuple):
    message: str
    files: list[tuple[str, str]]
    """Each file's name and its hunks."""
    remark: str | None = None
    """Why not all of it is there."""


@once
def links(view: View) -> pl.DataFrame:
    """Each commit with each `session_id` that made it or whose edits it carries, and its `committed_at` if known."""
    columns = pl.selectors.by_name(*_NAMED, "session_id", "committed_at", require_all=False)
    made = [view.scan(name).select(columns).unique() for name in _LINKS]
    tasks = view.scan("verified_tasks").select("repo", "session_id", commit_sha="commit")
    rows = pl.concat([*made, tasks], how="diagonal").group_by("repo", "commit_sha", "session_id")
    found = rows.agg(pl.max("committed_at"), pl.col("repository_identity").drop_nulls().first()).collect()
    return found.sort("committed_at", "commit_sha", nulls_last=True)


@once
def _history(view: View) -> MirrorHistory:
    return Build(view.store, view.snapshot).history


@once
def _mirror_of(view: View, repo: str) -> list[str]:
    """The keys of the mirrored repositories that go by this name."""
    identities = links(view).filter(repo=repo)["repository_identity"].drop_nulls().unique()
    keys = [IDENTIFIED + " ".join(identity.values()) for identity in identities]
    mirrors = pl.DataFrame({"key": list(view.snapshot.mirrors)}, {"key": pl.String})
    keys += mirrors.filter(name_in(pl.col("key")) == repo)["key"].to_list()
    aliases = view.snapshot.aliases
    return [key for key in dict.fromkeys(aliases.get(key, key) for key in keys) if _history(view).has(key)]


def _quotes(view: View, text: str) -> bool:
    lines = view.trace.withheld["lines"].explode().drop_nulls()
    return len(quoting(pl.DataFrame({"patch": [escape(text)]}), lines)) > 0


def messages(view: View, repo: str, shas: list[str]) -> dict[str, tuple[str, str]]:
    """The mirror that has each commit, and the commit's message."""
    found = {}
    for key in _mirror_of(view, repo):
        for sha, message in _history(view).messages(key, shas):
            if text := message.decode(errors="replace").strip():
                found[sha] = key, QUOTES if _quotes(view, text) else without(text, secrets)
    return found


def files_of(patch: str) -> list[tuple[str, str]]:
    files = []
    for section in re.split(r"(?m)^diff --git ", patch)[1:]:
        head, at, hunks = section.partition("\n@@")
        names, _, changes = head.partition("\n")
        name = re.sub(r'^"?a/.* "?b/(.*?)"?$', r"\1", names)
        files.append((name, (at + hunks if at else changes).strip("\n")))
    return files


def commit(view: View, repo: str, sha: str) -> Commit:
    """Only a commit that a visible row names is looked up, so git is given nothing that a request spelled."""
    if links(view).filter(repo=repo, commit_sha=sha).is_empty():
        raise NotFound(f"no session of this build is linked to the commit {sha} of {repo}")
    if not (found := messages(view, repo, [sha])):
        return Commit("", [], "No mirror on this machine holds this commit.")
    (key, message), history = found[sha], _history(view)
    parents = history.git(key).lines("rev-parse", f"{sha}^@")
    [(_, patch, absent)] = history.diffs(key, [(parents[0] if parents else None, sha)])
    if patch is None:
        return Commit(message, [], "The mirror lacks objects that the diff needs.")
    text = (patch if len(patch) <= SHOWN_BYTES else patch[:SHOWN_BYTES].rpartition(b"\n")[0]).decode(errors="replace")
    if _quotes(view, text):
        return Commit(message, [], QUOTES)
    remark = f"The mirror lacks the text of {', '.join(absent)}." if absent else None
    if len(patch) > SHOWN_BYTES:
        remark = f"The diff has {len(patch):,} bytes, and is cut at {SHOWN_BYTES:,}; `git show` has all."
    return Commit(message, files_of(without(text, secrets)), remark)
