"""Check and redact each distinct message, and each distinct piece of a raw payload, only once."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from sediment_assets.errors import InputError
from sediment_assets.facts.messages import InferenceMessage
from sediment_assets.facts.redaction import NO_SECRETS, Redaction, Secrets
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.json_text import elements, members, parse
from sediment_assets.shapes.text import canonical, content_hash

SPLIT_BYTES = 2048
SPLIT_DEPTH = 4
FREE_JSON = ("arguments", "result")


def _whole_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _whole_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_whole_numbers, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def likeness(message: Row) -> int:
    """Equal for messages that say the same: finish_reason and key order do not count, and 1 is 1.0."""
    values = [message["role"], *(value for part in message["parts"] for value in part.values())]
    pieces = (f"{len(v)}:{v}" if isinstance(v, str) else f"={canonical(_whole_numbers(v))};" for v in values)
    return int.from_bytes(content_hash("".join(pieces).encode(errors="surrogatepass"))[:8], signed=True)


def _redact_message(message: Row, redaction: Redaction) -> Secrets:
    found = NO_SECRETS
    for part in message["parts"]:
        if "content" in part:
            part["content"] = redaction.text(part["content"])
        for name in part.keys() & FREE_JSON:
            part[name], secrets = redaction.json(part[name])
            found |= secrets
    return found


class SharedText:
    """The messages and fragments of one batch of calls, by hash."""

    def __init__(self) -> None:
        self.rows: dict[str, dict[bytes, Row]] = {"messages": {}, "raw_fragments": {}}
        self.size = 0
        self._messages: defaultdict[Redaction, dict[bytes, bytes]] = defaultdict(dict)
        self._secrets: defaultdict[Redaction, dict[bytes, Secrets]] = defaultdict(dict)
        self._fragments: dict[tuple[str, bytes, str, Redaction], bytes] = {}

    def of_call(
        self, inputs: list[bytes], outputs: list[bytes], raw: bytes, basic: bool = False
    ) -> tuple[list[bytes], ...]:
        """The hashes of a call's input messages, output messages and raw fragments."""
        redaction, texts = Redaction(basic), [*inputs, *outputs]
        hashes = self._hashes(texts, redaction)
        # A secret in one message is hunted through the whole call, so such a call has messages of its own.
        held = self._secrets[redaction]
        if held and (secrets := NO_SECRETS.union(*filter(None, map(held.get, texts)))):
            redaction = Redaction(basic, secrets)
            hashes = self._hashes(texts, redaction)
        if not raw.lstrip().startswith(b"{"):
            raise InputError("raw: must be an object")
        return hashes[: len(inputs)], hashes[len(inputs) :], list(self._split("", raw, "", redaction, 0))

    def select(self, table: str, hashes: Iterable[bytes]) -> list[Row]:
        return [self.rows[table][digest] for digest in hashes]

    def _hashes(self, texts: list[bytes], redaction: Redaction) -> list[bytes]:
        known = self._messages[redaction]
        return [known.get(text) or known.setdefault(text, self._message(text, redaction)) for text in texts]

    def _message(self, text: bytes, redaction: Redaction) -> bytes:
        valid = InferenceMessage.model_validate(parse(text))
        message = vars(valid) | {"parts": [vars(part) for part in valid.parts]}
        if secrets := _redact_message(message, redaction):
            self._secrets[redaction][text] = secrets
        self.size += len(text)
        return self._keep("messages", json.dumps(message), likeness=likeness(message))

    def _split(self, lead: str, text: bytes, key: str, redaction: Redaction, depth: int) -> Iterator[bytes]:
        """Cut a payload at its large members and their elements, where a resent history repeats itself."""
        splittable = len(text) > SPLIT_BYTES and depth < SPLIT_DEPTH
        if splittable and text.startswith(b"{") and (named := members(text)):
            for index, (name, member) in enumerate(named.items()):
                opening = f"{', ' if index else lead + '{'}{json.dumps(name)}: "
                yield from self._split(opening, member, name, redaction, depth + 1)
            yield self._keep("raw_fragments", "}")
        elif splittable and text.startswith(b"[") and (listed := elements(text)):
            for index, element in enumerate(listed):
                yield self._fragment(", " if index else f"{lead}[", element, "", redaction)
            yield self._keep("raw_fragments", "]")
        else:
            yield self._fragment(lead, text, key, redaction)

    def _fragment(self, lead: str, text: bytes, key: str, redaction: Redaction) -> bytes:
        if (digest := self._fragments.get((lead, text, key, redaction))) is None:
            value = redaction.json(parse(text), key)[0]
            digest = self._fragments[lead, text, key, redaction] = self._keep("raw_fragments", lead + json.dumps(value))
            self.size += len(text)
        return digest

    def _keep(self, table: str, text: str, **columns: Any) -> bytes:
        digest = content_hash(text)
        self.rows[table][digest] = {"hash": digest, "text": text, **columns}
        return digest
