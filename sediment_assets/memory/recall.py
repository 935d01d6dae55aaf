"""Search a memory store, and weigh each hit by what became of its session's work."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, get_args

import numpy as np
import polars as pl

from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.quarantine.traces import trace_of
from sediment_assets.errors import InputError
from sediment_assets.export.loading import load
from sediment_assets.frames import CALL
from sediment_assets.redaction.secrets import secrets
from sediment_assets.redaction.spans import without
from sediment_assets.sources.summaries import session_of
from sediment_assets.tables.outcomes.pr_outcomes import OutcomeName
from sediment_resources.embedders import embed
from sediment_resources.memory import Memory, Neighbour
from sediment_resources.settings import Settings

WEIGHT = 0.5
CANDIDATES, MOST_CANDIDATES = 200, 12_800
OUTCOMES = get_args(OutcomeName)
SAME_MODEL = 0.9  # the cosine between two embeddings of one text
log = logging.getLogger("sediment")


@dataclass(frozen=True)
class Hit:
    """A summary. The last four fields are its session's row of `session_rewards`, or None if it has none."""

    document_id: str
    session_id: str | None
    summary: str
    relevance: float
    score: float
    reward: float | None = None
    outcome: str | None = None
    repo: str | None = None
    pr_number: int | None = None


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


def hidden_sessions(store: Store) -> set[str]:
    """Those with a quarantined summary or call, or one that resends such a call: a summary may tell what it said."""
    facts = store.facts()
    calls = facts.stored("inference_calls").filter(pl.col(CALL).is_in(facts.hidden("inference_calls").implode()))
    told = facts.stored("session_summaries").filter(
        pl.col("summary_id").is_in(facts.hidden("session_summaries").implode())
    )
    found = (calls, told, trace_of(facts, facts.quarantined).withheld.lazy())
    return set(pl.concat(rows.select("session_id") for rows in found).collect()["session_id"])


def search(
    settings: Settings,
    session_rewards: pl.DataFrame,
    query: str,
    limit: int,
    weight: float,
    outcomes: Collection[str],
    hidden: Collection[str] = (),
) -> list[Hit]:
    if not query.strip() or limit < 1 or not 0 <= weight <= 1:
        raise InputError("recall needs a query, a limit of at least 1, and a weight from 0 to 1")
    if unknown := set(outcomes) - set(OUTCOMES):
        raise InputError(f"{min(unknown)} is not an outcome; they are {', '.join(OUTCOMES)}")
    memory, embedder = Memory(settings), settings.embedder
    vector = embed(embedder, query) if embedder else None
    fates = session_rewards.select("session_id", "reward", "outcome", "repo", "pr_number").rows_by_key(
        "session_id", named=True, unique=True
    )

    def weighed(found: Neighbour) -> Hit:
        document, relevance = found.document, _closeness(found.distance) / max(_closeness(nearest[0].distance), 1)
        fate: dict[str, Any] = fates.get(session := session_of(document.id, document.metadata), {})
        return Hit(
            document.id, session, document.text, relevance, relevance * (1 + weight * (fate.get("reward") or 0)), **fate
        )

    count = max(CANDIDATES, 4 * limit)
    while True:  # a rare outcome may lie beyond the nearest
        nearest = memory.nearest(query, vector, count)
        shown = (hit for hit in map(weighed, nearest) if hit.session_id not in hidden)
        hits = [hit for hit in shown if not outcomes or hit.outcome in outcomes]
        if len(hits) >= limit or len(nearest) < count or count >= MOST_CANDIDATES:
            break
        count *= 4
    if embedder and nearest:
        _warn_of_another_model(embedder, nearest[0])
    best = sorted(hits, key=lambda hit: (-hit.score, hit.document_id))[:limit]
    return [replace(hit, summary=without(hit.summary, secrets)) for hit in best]


def recall(
    query: str,
    *,
    limit: int = 5,
    weight: float = WEIGHT,
    outcomes: Collection[str] = (),
    lakehouse: str | PathLike[str] | None = None,
) -> list[Hit]:
    """The summaries that best answer a query, by relevance * (1 + weight * reward), with the newest build's rewards."""
    # The rewards only weigh summaries that are not hidden, so a search need not wait for the build after a quarantine.
    rewards = load("session_rewards", lakehouse=lakehouse, allow_quarantined=True)
    return search(Settings(), rewards.frame(), query, limit, weight, outcomes, hidden_sessions(rewards.store))
