"""Find the files of a Delta table that are not as they were written, and take them out of one that can be rebuilt."""

import json
import re
from collections.abc import Container, Sequence

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake.exceptions import DeltaError

from sediment_resources.delta import DataFile, Table, checksum_of
from sediment_resources.objects import Folder
from sediment_resources.tidying import LOG


def _is_commit(content: bytes) -> bool:
    try:
        return bool([json.loads(line) for line in content.splitlines()])
    except ValueError:
        return False


def _damaged_log(table: Table, sizes: dict[str, int]) -> list[str]:
    """Commits that are missing, empty or unreadable. Only a table that does not open has them all read."""
    numbers = [int(found[1]) for key in sizes if (found := re.search(rf"{LOG}(\d{{20}})\.json$", key))]
    commits = [f"{table.path}{LOG}{number:020}.json" for number in range(max(numbers, default=0) + 1)]
    if lost := [key for key in commits if not sizes.get(key)]:
        return lost
    try:
        table.files()
    except (DeltaError, OSError):
        if unreadable := [key for key in commits if not _is_commit(table.objects.get(key))]:
            return unreadable
        table.objects.delete(key for key in sizes if LOG in key and "checkpoint" in key.rpartition("/")[2])
        table.files()  # from the commits, which checkpoints only sum up
    return [key for key in commits[-1:] if not _is_commit(table.objects.get(key))]


def _is_whole(table: Table, file: DataFile) -> bool:
    if not isinstance(table.objects, Folder):  # an object store keeps checksums of its own
        return True
    with table.objects.open(f"{table.path}/{file.name}") as stream:
        if file.checksum:
            return checksum_of(stream) == file.checksum
        try:
            return bool(sum(map(len, pq.ParquetFile(stream).iter_batches(1024))) == file.rows)
        except (pa.ArrowException, OSError):
            return False


def damaged_files(table: Table, sound: Container[str] = ()) -> list[str]:
    """The keys of its damaged commits, or else of its damaged and missing data files. The `sound` ones are not read."""

    def listed() -> dict[str, int]:
        return {entry.key: entry.size for entry in table.objects.entries(table.path)}

    sizes = listed()
    if not any(key.endswith((".json", ".parquet")) for key in sizes):
        return []
    if _damaged_log(table, sizes) and (commits := _damaged_log(table, listed())):  # a listing may miss a new commit
        return commits
    files, sizes = {f"{table.path}/{file.name}": file for file in table.files()}, listed()
    return [
        key
        for key, file in files.items()
        if sizes.get(key) != file.size or not (key in sound or _is_whole(table, file))
    ]


def drop_damaged(table: Table, damaged: Sequence[str]) -> None:
    """Leave a table with no label, and at most its sound files, so that it is filled again."""
    if LOG in damaged[0]:
        # Without the log, kept builds still find their files by their manifests.
        table.objects.delete(key for key in table.objects.keys(table.path) if LOG in key)
    else:
        table.replace([file for file in table.files() if f"{table.path}/{file.name}" not in damaged])
        table.objects.delete(damaged)
