"""The conversations of a session, told apart by what each was asked to do."""

import json
from collections.abc import Iterable, Iterator, Mapping

import polars as pl

from sediment_assets.engine.table import step
from sediment_assets.facts.messages import Messages
from sediment_assets.frames import BY_TIME, CALL, Derived, attach
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.scalars import Time
from sediment_assets.shapes.shape import Shape
from sediment_assets.shapes.text import fingerprint
from sediment_assets.sources.vocabulary import own_words

OPENING_MESSAGES = 12
_TASKS = pl.Schema({"key": pl.UInt64(), "task": pl.String()})


def typed(messages: Iterable[Row]) -> Iterator[str]:
    """What the user said in these messages, without what clients add in the user's name."""
    for message in messages:
        for part in message["parts"] if message["role"] == "user" else ():
            if part["type"] == "text" and (words := own_words(part["content"])):
                yield words


def _task(hashes: list[bytes], texts: Mapping[bytes, str]) -> str | None:
    """Replies before the first words, such as those to a client's own command, do not end the opening."""
    words: list[str] = []
    for message in (json.loads(texts[digest]) for digest in hashes):
        if words and message["role"] == "assistant":
            break
        words += " ".join(typed([message])).split()
    return fingerprint(words) if words else None


class Opening(Shape):
    inference_call_id: str
    session_id: str
    observed_at: Time
    used_tool: bool
    task: str | None


@step(Opening, scope="session", order=BY_TIME)
def openings(inference_calls: pl.DataFrame, replies: pl.DataFrame, messages: Messages) -> Derived:
    """Each call's `task`: a hash of the words that open its conversation, spacing aside. Null if there are none.

    The calls of one session and task are one conversation. A subagent starts a new one, and so does a compaction.
    """
    calls = inference_calls.select(CALL, opening=pl.col("input_messages").list.head(OPENING_MESSAGES))
    calls = calls.with_columns(key=pl.col("opening").hash())
    asked = calls.unique("key").select("key", "opening")
    texts = messages.texts(asked["opening"].explode())
    tasks = pl.DataFrame([(key, _task(hashes, texts)) for key, hashes in asked.iter_rows()], _TASKS, orient="row")
    calls = calls.join(tasks, on="key").drop("opening", "key")
    rows = replies.select(CALL, "session_id", "observed_at", used_tool=pl.col("tool_calls").list.len() > 0)
    return Derived(attach(rows, calls, CALL))
