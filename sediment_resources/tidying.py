"""Merge a Delta table's small files, and find the files that it no longer needs."""

from collections.abc import Sequence
from contextlib import suppress

from deltalake import CommitProperties, WriterProperties
from deltalake.exceptions import CommitFailedError

from sediment_resources.delta import DICTIONARY_BYTES, GROUP_ROWS, Table
from sediment_resources.objects import Entry

LOG = "/_delta_log/"
DRAFT = r"\.[0-9a-f]{16}\.tmp"
TABLE_FILE = (
    r"(part-\w+-[0-9a-f.]{32,}\.parquet|part-[0-9]{5}-[0-9a-f-]{36}-c000\.zstd\.parquet"
    r"|_delta_log/([0-9]{20}\.(json|crc|checkpoint\.parquet)|_last_checkpoint|_commit_[0-9a-f-]{36}\.json\.tmp))(#[0-9]+)?"
)
"""The names that we and deltalake give to a table's files, whole or half-written."""
MERGED_BYTES = 2**25


def small_files(table: Table) -> int:
    """How many files are worth merging."""
    count = sum(file.size < MERGED_BYTES / 2 for file in table.files())
    return count if count > 1 else 0


def compact(table: Table) -> None:
    """Merge small files, unless a writer gets in first. The old files stay, for readers that are under way."""
    properties = WriterProperties(
        compression="ZSTD",
        compression_level=3,
        dictionary_page_size_limit=DICTIONARY_BYTES,
        max_row_group_size=GROUP_ROWS,
    )
    with suppress(CommitFailedError):
        table.open().optimize.compact(
            target_size=MERGED_BYTES,
            max_concurrent_tasks=1,
            writer_properties=properties,
            commit_properties=CommitProperties(max_commit_retries=0),  # so that `Table.fence` stops it too
        )
    table.open().create_checkpoint()


def is_draft(entry: Entry) -> bool:
    """Whether it is a half-written file, of ours or of deltalake's."""
    name = entry.key.rpartition("/")[2]
    return name.endswith(".tmp") or "#" in name


def unused_files(table: Table, entries: Sequence[Entry], cutoff: float) -> list[Entry]:
    """The data files of a listing that are older than the cutoff, and that no version since then has held."""
    latest, times = table.latest(), {entry.key: entry.modified for entry in entries}
    needed = {file.name for file in latest.files}
    for version in range(latest.number, 0, -1):
        if times.get(f"{table.path}{LOG}{version:020}.json", cutoff) < cutoff:
            break
        needed |= {action["path"] for action in table.actions(version, "remove")}
    data = (entry for entry in entries if entry.key.endswith(".parquet") and LOG not in entry.key)
    return [entry for entry in data if entry.modified < cutoff and entry.key.rpartition("/")[2] not in needed]
