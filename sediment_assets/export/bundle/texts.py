"""A bundle's messages and payloads, each distinct one checked and held once."""

import json
from collections.abc import Iterator

import polars as pl

from sediment_assets.errors import InputError
from sediment_assets.export.bundle.decoding import Decoder, strict_json, strict_members
from sediment_assets.facts.messages import InferenceMessage
from sediment_assets.facts.redaction import Redaction
from sediment_assets.facts.shared_text import SPLIT_BYTES, SharedText, likeness
from sediment_assets.shapes.codec import Row


class BundleTexts(SharedText):
    """Shares text as ingest does, but strictly, and without redacting it again. It serves as a build's `messages`."""

    def keep_message(self, message: Row) -> bytes:
        return self._keep("messages", json.dumps(message), likeness=likeness(message))

    def _message(self, text: bytes, redaction: Redaction) -> bytes:
        try:
            digest: bytes = Decoder(message=self.keep_message).plain(InferenceMessage, strict_json(text))
        except InputError as error:
            raise InputError(f"in a message, {error}") from None
        return digest

    def _split(self, lead: str, text: bytes, key: str, redaction: Redaction, depth: int) -> Iterator[bytes]:
        if len(text) > SPLIT_BYTES and text.startswith(b"{"):
            strict_members(text)
        return super()._split(lead, text, key, redaction, depth)

    def _fragment(self, lead: str, text: bytes, key: str, redaction: Redaction) -> bytes:
        if (digest := self._fragments.get(known := (lead, text, key, redaction))) is None:
            digest = self._fragments[known] = self._keep("raw_fragments", lead + json.dumps(strict_json(text)))
        return digest

    def texts(self, hashes: pl.Series) -> dict[bytes, str]:
        return {row["hash"]: row["text"] for row in self.select("messages", hashes.drop_nulls().unique())}

    def payloads(self, raws: pl.Series) -> list[str]:
        return ["".join(row["text"] for row in self.select("raw_fragments", hashes)) for hashes in raws.to_list()]

    def likeness(self, hashes: pl.Series) -> pl.DataFrame:
        rows = [(row["hash"], row["likeness"]) for row in self.select("messages", hashes.drop_nulls().unique())]
        return pl.DataFrame(rows, {"hash": pl.Binary, "likeness": pl.Int64}, orient="row")
