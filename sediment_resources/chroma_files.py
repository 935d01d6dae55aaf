"""What an embedded ChromaDB leaves in its folder, and gives no way to remove."""

import sqlite3
import struct
from contextlib import closing
from pathlib import Path

from sediment_resources.run_history import BUSY_SECONDS, vacuum

DATABASE = "chroma.sqlite3"
_HEADER = struct.Struct("<i16xQQ")
"""Of a vector index: the version of its format, how many slots are in use, and the bytes of one."""


def forget_past(folder: Path, collection: str, ids: list[str]) -> None:
    """Drop what the queue and the search index still have of these documents' earlier texts."""
    with closing(sqlite3.connect(folder / DATABASE, BUSY_SECONDS, isolation_level=None)) as database:
        applied = "UPDATE embeddings_queue SET metadata = NULL WHERE id = ? AND topic LIKE '%/' || ?"
        database.executemany(applied, [(key, collection) for key in ids])
        database.execute("INSERT INTO embedding_fulltext_search(embedding_fulltext_search) VALUES ('optimize')")
        vacuum(database, folder / DATABASE)


def blank_unused_slots(folder: Path, collection: str) -> None:
    """Opening a small collection fills those of its vector index with freed memory, which may hold any secret."""
    with closing(sqlite3.connect(folder / DATABASE, BUSY_SECONDS)) as database:
        segments = database.execute("SELECT id FROM segments WHERE collection = ?", [collection]).fetchall()
    for header in (file for (segment,) in segments for file in folder.glob(f"{segment}/header.bin")):
        files = header.with_name("data_level0.bin"), header.with_name("length.bin")
        ends = [file.stat().st_size for file in files]  # before the header: a writer counts a slot, and then fills it
        version, used, slot_bytes = _HEADER.unpack_from(header.read_bytes())
        for file, start, end in zip(files, (used * slot_bytes, used * 4), ends, strict=True):
            if version == 1 and start < end:
                with file.open("r+b") as slots:
                    slots.seek(start)
                    slots.write(bytes(end - start))
