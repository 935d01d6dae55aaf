"""Put an export on record."""

import logging
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl

from sediment_assets.engine.catalog import TABLES, TRAINING
from sediment_assets.engine.publishing.exports import all_exports, exports_table, save_cited, save_order
from sediment_assets.engine.quarantine.citations import cited_facts
from sediment_assets.engine.quarantine.quotes import quoted_texts
from sediment_assets.engine.quarantine.traces import has_conversations
from sediment_assets.export.choosing import Chosen
from sediment_assets.export.earlier import Published
from sediment_assets.shapes.text import canonical, escape

log = logging.getLogger("sediment")


def record_export(
    build: Chosen, out: Path, command: str, options: Mapping[str, Any], hashes: Mapping[str, str]
) -> None:
    """`hashes` has the SHA-256 of each file. A repeat whose files differ from the first one's gets a warning."""
    store, build_id = build.store, build.snapshot.build_id
    same = {"build_id": build_id, "command": command, "options": canonical(options)}
    files = [{"name": name, "sha256": digest} for name, digest in sorted(hashes.items())]
    first = next((each for each in all_exports(store) if same.items() <= vars(each).items()), None)
    if first and first.model_dump()["files"] != files:
        log.warning(
            "these files differ from those of the same export to %s at %s", first.destination, first.exported_at
        )
    if store.objects.read_only:
        log.warning("this export was not recorded, since %s may only be read", store.objects.root)
        return
    shaped = [TABLES[name].in_shape(rows, build.snapshot.origin) for name, rows in build.tables.items()]
    cited = pl.concat(cited_facts(rows).with_columns(in_conversation=has_conversations(rows)) for rows in shaped)
    if not isinstance(build.whole, Published):
        for name in build.tables.keys() & TRAINING:
            save_order(store, build_id, name, build.whole.rows(name))
    record = same | {
        "exported_at": datetime.now(UTC),
        "destination": escape(str(out.resolve())),
        "tables": list(build.tables),
        "rows": sum(map(len, shaped)),
        "files": files,
        "cited": save_cited(store, cited),
        "quotes": any(rows.select(text.count()).item() for rows in shaped for text in quoted_texts(rows.schema)),
    }
    table = exports_table(store)
    table.append(lambda _: pl.DataFrame([record], table.schema))
