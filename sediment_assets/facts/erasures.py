"""The record of an erasure. It holds ids and hashes, and none of what was erased."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Literal

from sediment_assets.errors import InputError
from sediment_assets.redaction.fingerprints import Fingerprint, Hasher, Texts
from sediment_assets.shapes.scalars import Time
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.shapes.text import content_hash

EDITS = {
    "developer_decisions": ("call_id",),
    "edit_observations": ("call_id",),
    "rejected_edits": ("call_id",),
    "retry_linkages": ("rejected_call_id", "accepted_call_id"),
}
"""The columns by which a fact names a tool call or a response."""
NAMED_TOOLS = r'"definitions_id": "([^"]+)"'
"""How a call's `raw` names its list of tools."""
RANDOM_ID = "[A-Za-z0-9]{16}"
"""An id without this, such as `Write:0`, means something only within its session."""


class Reach(Shape):
    """What an erasure stands for."""

    sessions: list[str] = about("Those that go whole.", default=[])
    cuts: dict[str, Time] = about("For each other session that loses calls, the time of the first.", default={})
    touched: list[str] = about("Every session that loses anything.", default=[])
    relatives: list[str] = about("Those that open as an erased one does, and lose nothing.", default=[])
    facts: dict[str, list[str]] = about("By table, the ids of those that go, or that lose a text.", default={})
    tool_calls: list[str] = about("The ids by which edits name the calls that go.", default=[])
    exchanges: list[int] = about("Hashes of pairs of messages that only those calls had.", default=[])
    documents: list[str] = about("The summaries in the memory store.", default=[])
    builds: list[str] = about("The builds that held it.", default=[])
    spared: list[str] = about("The whole builds that did not.", default=[])
    bundles: list[str] = about("The bundles that held it, wherever they are.", default=[])
    exports: list[str] = about("The folders of the exports that held it.", default=[])


class Erasure(Shape):
    """An order to remove something for good."""

    number: int = about("Its place among the erasures, from 1.")
    kind: Literal["call", "session", "user", "text"]
    subject: str | None = about("A call's or a session's id, or a slow hash of a person's.", default=None)
    texts: list[Fingerprint] = []
    salt: str
    key_proof: str | None = about("Recognises SEDIMENT_ERASURE_KEY, if the hashes depend on it.", default=None)
    reason: str
    recorded_at: Time
    stage: Literal["recorded", "planned", "done"] = "recorded"
    revision: int | None = about("The quarantine revision that it began.", default=None)
    reach: Reach = Reach()

    @property
    def name(self) -> str:
        return f"{self.number} ({self.kind}{f' {self.subject}' if self.kind in ('call', 'session') else ''})"

    def hasher(self, key: str | None) -> Hasher:
        hasher = Hasher(self.salt, key or "" if self.key_proof else "")
        if self.key_proof and hasher.proof(b"") != self.key_proof:
            raise InputError(f"erasure {self.name} needs the SEDIMENT_ERASURE_KEY that it was made with; set that")
        return hasher


def person_hash(hasher: Hasher, user_id: str) -> str:
    return hasher.proof(user_id.strip().lower().encode(errors="replace"))


def texts_of(erasures: Iterable[Erasure], key: str | None) -> Texts:
    return Texts(sought=[(erasure.hasher(key), mark) for erasure in erasures for mark in erasure.texts])


def pairs_in(calls: Iterable[Mapping[str, Sequence[bytes]]]) -> Iterator[tuple[bytes, bytes]]:
    """Each message of the calls with the one after it."""
    return (pair for call in calls for pair in pairwise([*call["input_messages"], *call["output_messages"]]))


def exchange_hash(asked: int, answered: int) -> int:
    """Of two messages' likenesses."""
    return int.from_bytes(content_hash(f"{asked} {answered}")[:8])


def is_random(call_id: str) -> bool:
    return re.search(RANDOM_ID, call_id) is not None
