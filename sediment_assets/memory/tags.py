"""Read a memory store's summaries, and write sessions' rewards into them."""

from typing import NamedTuple

import msgspec
import polars as pl

from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.facts.records import Line, Source
from sediment_assets.ingest.intake import Intake, Summary
from sediment_assets.shapes.codec import Row
from sediment_assets.sources import summaries
from sediment_assets.sources.summaries import PULL_KEY, REWARD_KEY, TAGS, session_of
from sediment_resources.memory import Memory


class Change(NamedTuple):
    document_id: str
    before: Row
    after: Row


class Synced(NamedTuple):
    changes: list[Change]
    unchanged: int
    """Summaries whose tags were right."""
    without_summary: int
    """Sessions that have a reward, and nowhere to put it."""


def ingest_summaries(store: Store, memory: Memory) -> Summary:
    items = ({"id": key, "document": text, "metadata": metadata} for key, text, metadata in memory.documents())
    lines = (Line(number, msgspec.json.encode(item)) for number, item in enumerate(items, 1))
    intake, source = Intake(store), Source(f"chroma:{memory.collection.name}", lines)
    intake.add(source.name, summaries.read(source))
    return intake.flush()


def sync_rewards(store: Store, memory: Memory, session_rewards: pl.DataFrame, *, dry_run: bool = False) -> Synced:
    """Tag the summaries of rewarded sessions, and clear those that were tagged from here and have lost their reward.

    A collection may serve several lakehouses, so each keeps a list of the documents whose tags are its own.
    """
    decided = session_rewards.drop_nulls("reward").select("session_id", "reward", "pr_number").iter_rows()
    wanted = {session: {REWARD_KEY: reward, PULL_KEY: number} for session, reward, number in decided}
    key = f"cursors/chroma/{memory.collection.id}.json"
    earlier, ours, seen, changes, unchanged = set(store.objects.get_json(key) or ()), set(), set(), [], 0
    for document in memory.documents():
        seen.add(session := session_of(document.id, document.metadata))
        present = {tag: document.metadata.get(tag) for tag in TAGS}
        if session in wanted:
            ours.add(document.id)
            unchanged += present == wanted[session]
        if (session in wanted or document.id in earlier) and present != (
            tags := wanted.get(session, dict.fromkeys(TAGS))
        ):
            changes.append(Change(document.id, present, tags))
    if not dry_run:
        store.objects.put_json(key, sorted(earlier | ours))  # first, so that no failure leaves a tag without an owner
        memory.update({change.document_id: change.after for change in changes})
        store.objects.put_json(key, sorted(ours))
    return Synced(changes, unchanged, len(wanted.keys() - seen))
