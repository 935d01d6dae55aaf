"""Write a build's tables, and then make it the one that readers see."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from sediment_assets.engine.blocks import in_blocks, session_blocks
from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import FOR_TRAINERS, SKIP_LOG, STEPS, TABLES, code_of_table
from sediment_assets.engine.code import code_of
from sediment_assets.engine.generations import BuildRecord, Snapshot, TableVersion
from sediment_assets.engine.lakehouse.damage import mend, note_sound
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import Manifest, current_revision, latest_build, manifest_of, record_build
from sediment_assets.engine.publishing.current import publish_current
from sediment_assets.engine.publishing.redacting import redactor_of
from sediment_assets.engine.publishing.render import Renderer
from sediment_assets.engine.publishing.shares import in_shares
from sediment_assets.engine.publishing.withdrawal import mark_quarantined
from sediment_assets.engine.quarantine.citations import facts_in
from sediment_assets.engine.snapshots import save_snapshot
from sediment_assets.engine.threads import side_by_side
from sediment_assets.errors import InputError
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.text import fingerprint
from sediment_resources.delta import DataFile, Table, Version


def generation_table(store: Store, generation: str, name: str) -> Table:
    return Table(store.objects, f"generations/{generation}/{name}", schema_of(TABLES[name].shape))


def finished_build(store: Store, snapshot: Snapshot) -> BuildRecord | None:
    """The generation's newest build, if it is of this snapshot and its tables are still as it left them."""
    record = latest_build(store, generation=snapshot.generation)
    if record is None or record.build_id != snapshot.build_id or (manifest := manifest_of(store, record)) is None:
        return None
    for table in record.tables:
        mend(stored := generation_table(store, record.generation, table.name))
        last = stored.last_commit()
        if last.number != table.version or last.added - {file.name for file in manifest.files[table.name]}:
            return None
    return record


def _table(build: Build, name: str) -> Table:
    return generation_table(build.store, build.snapshot.generation, name)


def _stamped(name: str, rows: str) -> str:
    """A name for what these rows become in a table."""
    return fingerprint(rows, code_of(__name__), code_of_table(TABLES[name]))


def _content(build: Build, name: str) -> str:
    return _stamped(name, build.content(name))


def _counted(name: str, version: Version) -> TableVersion:
    return TableVersion(name=name, version=version.number, rows=sum(file.rows for file in version.files))


def written(build: Build, name: str) -> Version | None:
    """The table of the build's generation, if it holds the build's rows already."""
    table, content = _table(build, name), _content(build, name)
    mend(table)
    return latest if table.last_commit().label == content and (latest := table.latest()).label == content else None


def _renderer(build: Build, name: str) -> Renderer:
    """A derived table loses its secrets and home names too, since whoever trains may read all of `current/`."""
    render, policy = build.renderer(name), build.snapshot.policy.redaction
    return (
        replace(render, messages=redactor_of(build.messages, policy)) if policy and name not in FOR_TRAINERS else render
    )


def write_shard(build: Build, name: str, shard: int, shards: int) -> list[DataFile]:
    """Write the rows of a share of the sessions. No reader sees them until `commit_table`.

    A block of sessions whose rows have not changed keeps its file.
    """
    total = (rows := build.rows(name)).height
    if shards > 1:
        sessions = rows["session_id"].fill_null("") if "session_id" in rows else pl.repeat("", rows.height, eager=True)
        ours = [session for session in sessions.unique() if zlib.crc32(session.encode()) % shards == shard]
        rows = rows.filter(sessions.is_in(ours))
    if rows.is_empty():
        return []
    table, render, files = _table(build, name), _renderer(build, name), []
    blocks = in_blocks(rows, build.rows(session_blocks))
    present = table.files()
    for block in blocks:
        content = _stamped(name, f"{shard}/{shards} {render.name_of(block)}")
        groups = in_shares(render.row_groups(block), total) if name in FOR_TRAINERS else render.row_groups(block)
        files += table.write_again(present, content) or table.write(groups, content)
    return files


def _committed(build: Build, name: str, files: Sequence[DataFile]) -> Version:
    table, label = _table(build, name), _content(build, name)
    number = table.replace(files, label)
    note_sound(table)
    return Version(number, sorted(files), label)


def _filled(build: Build, name: str) -> Version:
    return written(build, name) or _committed(build, name, write_shard(build, name, 0, 1))


def commit_table(build: Build, name: str, files: Sequence[DataFile]) -> TableVersion:
    """Make the files of all the shards the table, in one commit."""
    return _counted(name, _committed(build, name, files))


def write_table(build: Build, name: str) -> TableVersion:
    """Fill a table of the build's generation, unless it holds these rows already."""
    return _counted(name, _filled(build, name))


def refuse_superseded(build: Build) -> None:
    if (revision := current_revision(build.store)) != build.snapshot.quarantine_revision:
        raise InputError(f"the quarantine log reached revision {revision} during the build; build again")


def _refuse_hidden_facts(build: Build, tables: list[TableVersion]) -> None:
    refuse_superseded(build)
    revision = build.snapshot.quarantine_revision

    def search(table: TableVersion) -> None:
        for held in facts_in(_table(build, table.name).scan(table.version), build.facts.quarantined).rows():
            raise InputError(f"{table.name} holds the quarantined {' '.join(held)}, so nothing was published")

    side_by_side(search, [table for table in tables if revision and table.name != SKIP_LOG])


def finish(build: Build) -> BuildRecord:
    """Record the build in `builds`. Until then, readers see the one before it.

    A table that another build of the generation has replaced meanwhile is put back first.
    """
    store, snapshot = build.store, build.snapshot
    versions = dict(zip(TABLES, side_by_side(partial(_filled, build), TABLES), strict=True))
    tables = [_counted(name, version) for name, version in versions.items()]
    files = {name: version.files for name, version in versions.items()}
    _refuse_hidden_facts(build, tables)
    record = BuildRecord(
        sequence=0,
        build_id=save_snapshot(store, snapshot),
        generation=snapshot.generation,
        quarantine_revision=snapshot.quarantine_revision,
        policy_digest=snapshot.policy.digest,
        tables=tables,
    )
    record_build(store, record, Manifest(files=files, staged=[build.staged_key(name) for name in STEPS]))
    mark_quarantined(store)  # a quarantine may have come just before the record
    publish_current(store, record)
    return latest_build(store, build_id=record.build_id) or record
