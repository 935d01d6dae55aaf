"""Take rows out of an append-only table, and then out of its earlier versions and its log."""

import json
from collections.abc import Callable

import polars as pl

from sediment_resources.delta import DataFile, Table
from sediment_resources.objects import Entry
from sediment_resources.tidying import LOG, is_draft


def revise(table: Table, change: Callable[[pl.LazyFrame], pl.DataFrame | None]) -> None:
    """Replace each file for which `change` gives rows. The others are not touched."""
    seen = set[str]()
    while unseen := [file for file in table.files() if file.name not in seen]:
        changes = ((file, change(table.read([file]))) for file in unseen)
        new = {file: table.write_grouped(rows) for file, rows in changes if rows is not None}
        seen |= {file.name for file in unseen} | {file.name for files in new.values() for file in files}
        table.swap(new)


def former_files(table: Table) -> list[DataFile]:
    """Those that commits have taken out, and that are still there."""
    present = {*table.objects.keys(table.path)}
    removed = (file for version in range(table.version() + 1) for file in table.actions(version, "remove"))
    return [DataFile(file["path"], 0, 0) for file in removed if f"{table.path}/{file['path']}" in present]


def _bare(line: bytes) -> bytes:
    action = json.loads(line)
    file = action.get("add") or action.get("remove") or {}
    if (stats := json.loads(file.get("stats") or "{}")).keys() <= {"numRecords"}:
        return line
    file["stats"] = json.dumps({"numRecords": stats["numRecords"]})
    return json.dumps(action).encode() + b"\n"


def _forget_statistics(table: Table, log: list[Entry]) -> None:
    """The commit of a merge quotes each column's least and greatest value, and checkpoints repeat them."""
    objects = table.objects
    for key in (entry.key for entry in log if entry.key.endswith(".json") and not is_draft(entry)):
        if b"Values" in (commit := objects.get(key)):
            objects.put(key, b"".join(map(_bare, commit.splitlines(keepends=True))))
    if summaries := [entry.key for entry in log if "checkpoint" in entry.key.rpartition("/")[2]]:
        objects.delete(key for key in summaries if key.endswith("_last_checkpoint"))
        objects.delete(summaries)
        table.open().create_checkpoint()


def purge(table: Table) -> None:
    """Leave nothing but the latest version's files. A write that is under way starts again."""
    entries = table.objects.entries(table.path, drafts=True)
    log = [entry for entry in entries if LOG in entry.key]

    def unused() -> list[str]:
        present = {f"{table.path}/{file.name}" for file in table.files()}
        data = (entry for entry in entries if entry.key.endswith(".parquet") and LOG not in entry.key)
        return [entry.key for entry in (*data, *filter(is_draft, entries)) if entry.key not in present]

    if log and unused():
        table.fence() if table.append_only else table.replace_by(lambda latest: (latest.files, latest.label))
        table.objects.delete(unused())
    _forget_statistics(table, log)
