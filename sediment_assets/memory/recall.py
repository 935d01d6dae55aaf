"""Search past sessions, or a memory store's summaries of them, and weigh each hit by what became of its work."""

import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from os import PathLike
from typing import get_args

import numpy as np
import polars as pl

from sediment_assets.browse.search import first_requests, index
from sediment_assets.browse.sessions import fates
from sediment_assets.browse.view import View
from sediment_assets.errors import InputError
from sediment_assets.export.loading import load
from sediment_assets.frames import CALL
from sediment_assets.redaction.secrets import secrets
from sediment_assets.redaction.spans import without
from sediment_assets.shapes.text import unescape
from sediment_assets.sources.summaries import session_of
from sediment_assets.tables.outcomes import edit_outcomes
from sediment_assets.tables.outcomes.pr_outcomes import OutcomeName
from sediment_resources.embedders import embed
from sediment_resources.memory import Memory, Neighbour
from sediment_resources.settings import Settings

WEIGHT = 0.5
CANDIDATES, MOST_CANDIDATES = 200, 12_800
OUTCOMES = tuple(dict.fromkeys([*get_args(OutcomeName), *edit_outcomes.OUTCOMES]))
SAME_MODEL = 0.9  # the cosine between two embeddings of one text
log = logging.getLogger("sediment")


@dataclass(frozen=True)
class Hit:
    """A summary, or without a memory store a session. What the build does not know of its session is None."""

    document_id: str
    session_id: str | None
    summary: str
    relevance: float
    score: float
    reward: float | None = None
    outcome: str | None = None
    repo: str | None = None
    pr_number: int | None = None
    fate: str | None = None
    """What became of its edits."""
    standing: float | None = None


Weigh = Callable[[str, str | None, str, float], Hit | None]
"""Takes the first four fields of a hit. Gives None for one that is not wanted."""


def _warn_of_another_model(embedder: str, nearest: Neighbour) -> None:
    """Two models with vectors of one length would otherwise give nonsense in silence."""
    ours, theirs = embed(embedder, nearest.document.text), nearest.embedding
    if nearest.document.text and ours @ theirs < SAME_MODEL * np.linalg.norm(ours) * np.linalg.norm(theirs):
        log.warning(
            "SEDIMENT_EMBEDDER does not give the stored vector of %s; is it the collection's model?",
            nearest.document.id,
        )


def _closeness(distance: float) -> float:
    """An inner product above 1 gives a distance below 0."""
    return 1 / (1 + distance) if distance > 0 else 1 - distance


def hidden_sessions(view: View) -> set[str]:
    """Those with a quarantined summary or call, or one that resends such a call: a summary may tell what it said."""
    facts = view.now
    calls = facts.stored("inference_calls").filter(pl.col(CALL).is_in(facts.hidden("inference_calls").implode()))
    told = facts.stored("session_summaries").filter(
        pl.col("summary_id").is_in(facts.hidden("session_summaries").implode())
    )
    found = (calls, told, view.trace.withheld.lazy())
    return set(pl.concat(rows.select("session_id") for rows in found).collect()["session_id"])


def weigher(
    sessions: pl.DataFrame, weight: float, outcomes: Collection[str] = (), repo: str = "", hidden: Collection[str] = ()
) -> Weigh:
    """`sessions` are as `fates` gives them."""
    if unknown := set(outcomes) - set(OUTCOMES):
        raise InputError(f"{min(unknown)} is not an outcome; they are {', '.join(OUTCOMES)}")
    if repo := repo.strip().lower():
        names = sessions["repos"].explode().drop_nulls().unique().sort()
        if repo not in names:
            raise InputError(f"no session is of the repository {repo}; they are of {', '.join(names) or 'none'}")
        sessions = sessions.filter(pl.col("repos").list.contains(repo))
    columns = "session_id", "reward", "outcome", pl.coalesce("repo", pl.col("repos").list.first()), "pr_number"
    known = sessions.select(*columns, "fate", "standing").rows_by_key("session_id", named=True, unique=True)

    def weigh(document_id: str, session: str | None, summary: str, relevance: float) -> Hit | None:
        fate = known.get(session, {})
        hit = Hit(
            document_id, session, summary, relevance, relevance * (1 + weight * (fate.get("standing") or 0)), **fate
        )
        wanted = (fate or not repo) and (not outcomes or hit.outcome in outcomes or hit.fate in outcomes)
        return hit if wanted and session not in hidden else None

    return weigh


def _best(hits: list[Hit], limit: int) -> list[Hit]:
    return sorted(hits, key=lambda hit: (-hit.score, hit.document_id))[:limit]


def in_store(settings: Settings, query: str, limit: int, weigh: Weigh) -> list[Hit]:
    memory, embedder = Memory(settings), settings.embedder
    vector = embed(embedder, query) if embedder else None

    def weighed(found: Neighbour) -> Hit | None:
        document, relevance = found.document, _closeness(found.distance) / max(_closeness(nearest[0].distance), 1)
        return weigh(document.id, session_of(document.id, document.metadata), document.text, relevance)

    count = max(CANDIDATES, 4 * limit)
    while True:  # a rare outcome may lie beyond the nearest
        nearest = memory.nearest(query, vector, count)
        hits = list(filter(None, map(weighed, nearest)))
        if len(hits) >= limit or len(nearest) < count or count >= MOST_CANDIDATES:
            break
        count *= 4
    if embedder and nearest:
        _warn_of_another_model(embedder, nearest[0])
    return [replace(hit, summary=without(hit.summary, secrets)) for hit in _best(hits, limit)]


def in_sessions(view: View, query: str, limit: int, weigh: Weigh) -> list[Hit]:
    """A session's summary is its first request, and the passage that matches best."""
    found = index(view).matches(query, every_word=False).join(first_requests(view), on="session_id")
    told = pl.concat_list("request", "words").list.unique(maintain_order=True).list.join("\n\n")
    rows = found.select("session_id", told, "relevance").iter_rows()
    hits = (weigh(session, session, unescape(summary), relevance) for session, summary, relevance in rows)
    return _best(list(filter(None, hits)), limit)


def search(view: View, query: str, limit: int, weight: float, outcomes: Collection[str], repo: str | None) -> list[Hit]:
    if not query.strip() or limit < 1 or not 0 <= weight <= 1:
        raise InputError("recall needs a query, a limit of at least 1, and a weight from 0 to 1")
    weigh, settings = weigher(fates(view), weight, outcomes, repo or "", hidden_sessions(view)), view.store.settings
    return in_store(settings, query, limit, weigh) if settings.chroma else in_sessions(view, query, limit, weigh)


def recall(
    query: str,
    *,
    limit: int = 5,
    weight: float = WEIGHT,
    outcomes: Collection[str] = (),
    repo: str | None = None,
    lakehouse: str | PathLike[str] | None = None,
) -> list[Hit]:
    """What best answers a query, by relevance * (1 + weight * standing), with the newest build's standings."""
    # A view leaves out what is hidden, so a search need not wait for the build after a quarantine.
    newest = load("session_rewards", lakehouse=lakehouse, allow_quarantined=True)
    return search(View(newest.store, newest.build_id), query, limit, weight, outcomes, repo)
