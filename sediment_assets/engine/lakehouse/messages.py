"""The stored text of messages and payloads, by hash."""

from functools import cache

import polars as pl

from sediment_assets.engine.lakehouse.store import Facts
from sediment_resources.spool import Spool


class StoredMessages:
    def __init__(self, facts: Facts) -> None:
        self._lookup = facts.lookup
        self._spool = cache(lambda table: Spool(facts.lookup(table)))

    def texts(self, hashes: pl.Series) -> dict[bytes, str]:
        return self._spool("messages").texts(hashes) if len(hashes) else {}

    def payloads(self, raws: pl.Series) -> list[str]:
        fragments = self._spool("raw_fragments").texts(raws.explode())
        return ["".join(map(fragments.__getitem__, hashes)) for hashes in raws.to_list()]

    def likeness(self, hashes: pl.Series) -> pl.DataFrame:
        return self._lookup("messages").find("hash", hashes.drop_nulls()).select("hash", "likeness").collect()
