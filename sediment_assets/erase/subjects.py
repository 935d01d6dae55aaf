"""What a user asks to erase, and the record that stands for it."""

import secrets
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.quarantine.erasures import all_erasures, key_of
from sediment_assets.errors import InputError
from sediment_assets.facts.erasures import Erasure, person_hash
from sediment_assets.redaction.fingerprints import LONGEST, Hasher, Texts
from sediment_assets.redaction.spans import MARKER

SHORTEST, SHORTEST_WITHOUT_KEY = 6, 12


class Subject(NamedTuple):
    kind: Literal["call", "session", "user", "text"]
    name: str = ""
    texts: tuple[bytes, ...] = ()
    """Folded."""


def fault_of(text: bytes, *, keyed: bool) -> str | None:
    """Why a text cannot be erased."""
    characters = text.decode(errors="replace")
    if len(characters) < SHORTEST or text in MARKER.encode():
        return f"it has under {SHORTEST} characters or is a part of {MARKER}, so it would match all over"
    if len(text) > LONGEST:
        return f"it has over {LONGEST} bytes; erase its call or its session"
    if not keyed and (len(characters) < SHORTEST_WITHOUT_KEY or not any(map(str.isalpha, characters))):
        return (
            f"it has under {SHORTEST_WITHOUT_KEY} characters or no letter, so it could be guessed from the record of "
            "its erasure; set SEDIMENT_ERASURE_KEY, or erase its call"
        )
    return None


def record_for(store: Store, subject: Subject, reason: str) -> Erasure:
    """A new one, which is not stored yet."""
    key, earlier = key_of(store), all_erasures(store)
    for fault in filter(None, (fault_of(text, keyed=bool(key)) for text in subject.texts)):
        raise InputError(f"the text cannot be erased: {fault}")
    if not reason.strip():
        raise InputError("the reason is blank; say why, for the log")
    if Texts(subject.texts).found_in(reason) or (
        subject.kind == "user" and subject.name.lower() in reason.lower().split()
    ):
        raise InputError("the reason holds what is to be erased, and would be kept; give another")
    for erasure in earlier:
        erasure.hasher(key)  # a lakehouse has one key
    hasher = Hasher(earlier[0].salt if earlier else secrets.token_hex(16), key or "")
    return Erasure(
        number=earlier[-1].number + 1 if earlier else 1,
        kind=subject.kind,
        subject=person_hash(hasher, subject.name) if subject.kind == "user" else subject.name or None,
        texts=sorted(map(hasher.fingerprint, {*subject.texts})),
        salt=hasher.salt,
        key_proof=hasher.proof(b"") if key and subject.kind in ("user", "text") else None,
        reason=reason.encode(errors="replace").decode(),
        recorded_at=datetime.now(UTC),
    )


def earlier_one(store: Store, new: Erasure) -> Erasure | None:
    """The last erasure that covers the same."""
    same = (old for old in reversed(all_erasures(store)) if (old.kind, old.subject) == (new.kind, new.subject))
    return next((old for old in same if {*old.texts} >= {*new.texts}), None)
