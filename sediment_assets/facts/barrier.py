"""Which arriving facts the erasures keep out."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from sediment_assets.facts.catalog import LOGGED
from sediment_assets.facts.erasures import EDITS, Erasure, exchange_hash, is_random, pairs_in, person_hash, texts_of
from sediment_assets.shapes.codec import Row

_DEFINITIONS = "tool_definitions"
_NAMED = re.compile(r'"(?:user_id|user|end_user)\\*": ?\\*"([^"\\]+)')
_SENDER = re.compile("/inbox/([^/]+)/")
_WORD = re.compile(r"[^\s\"'\\/]+")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def ids_in(reject: Row) -> set[str]:
    """What a rejected record may be called: its quoted strings, and the parts of its file's path."""
    parts = _WORD.findall(reject["file"])
    quoted = (piece.rstrip("\\") for piece in reject["record"].split('"'))
    return {*quoted, *parts, *(part.partition(".")[0] for part in parts), *_UUID.findall(reject["file"])}


def users_in(reject: Row) -> list[str]:
    """The people that it names, or who delivered it."""
    return [*_NAMED.findall(reject["record"]), *_SENDER.findall(reject["file"])]


class Barrier:
    """It learns from what it is shown: a person's further sessions, and forks that send an erased exchange again."""

    def __init__(self, erasures: Sequence[Erasure], key: str | None) -> None:
        self.texts = texts_of(erasures, key)
        whole = [erasure for erasure in erasures if erasure.kind != "text"]
        self._people = [(each.hasher(key), each.subject) for each in whole if each.kind == "user"]
        self._sessions = {session for each in whole for session in each.reach.sessions}
        self._tool_calls = {call for each in whole for call in each.reach.tool_calls}
        self._exchanges = {exchange for each in whole for exchange in each.reach.exchanges}
        self._facts = {(table, key) for each in whole for table, ids in each.reach.facts.items() for key in ids}
        self.tools = {key for table, key in self._facts if table == _DEFINITIONS}
        self._cuts: dict[str, datetime] = {}
        for session, time in (cut for each in whole for cut in each.reach.cuts.items()):
            self._cut(session, time)

    def _cut(self, session: str, time: datetime) -> None:
        self._cuts[session] = min(time, self._cuts.get(session, time))

    def is_erased_person(self, user_id: str | None) -> bool:
        return bool(user_id) and any(person_hash(hasher, str(user_id)) == known for hasher, known in self._people)

    def learn(self, rows: Iterable[Row], messages: Mapping[bytes, Row]) -> None:
        for row in rows:
            if self.is_erased_person(row.get("user_id")):
                self._sessions.add(row["session_id"])
            elif self._exchanges and "input_messages" in row and not self._is_past_cut(row):
                pairs = ((messages[first]["likeness"], messages[then]["likeness"]) for first, then in pairs_in([row]))
                if not self._exchanges.isdisjoint(exchange_hash(*pair) for pair in pairs):
                    self._cut(row["session_id"], row["observed_at"])

    def _is_past_cut(self, row: Row) -> bool:
        """What a session says after an erased call resends it or sums it up, as a rule."""
        cut, time = self._cuts.get(row.get("session_id", "")), row.get("observed_at") or row.get("occurred_at")
        return cut is not None and (time >= cut if time else "summary" in row)

    def keeps_out(self, table: str, row: Row) -> bool:
        if "session_id" not in row:
            erased = {(table, row[LOGGED[table].id_field]), (row.get("fact_table"), row.get("fact_id"))} & self._facts
            return bool(erased) and table not in (_DEFINITIONS, "quarantine_records")
        named = self._tool_calls.intersection(row[column] for column in EDITS.get(table, ()))
        edits = any(row["session_id"] in self._cuts or is_random(call) for call in named)
        return row["session_id"] in self._sessions or edits or self._is_past_cut(row)

    def keeps_out_reject(self, reject: Row) -> bool:
        if not (self._sessions or self._cuts or self._people):
            return False
        if any(key in self._sessions or key in self._cuts for key in ids_in(reject)):
            return True
        return any(map(self.is_erased_person, users_in(reject)))
