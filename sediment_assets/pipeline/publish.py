"""Write a build's tables, and then make it the one that readers see."""

import zlib
from collections.abc import Sequence

import polars as pl

from sediment_assets.contracts.builds import BuildRecord, Snapshot, TableVersion
from sediment_assets.contracts.errors import InputError
from sediment_assets.contracts.kinds import schema_of
from sediment_assets.contracts.text import fingerprint
from sediment_assets.exports.render import Renderer
from sediment_assets.pipeline.build import Build
from sediment_assets.pipeline.policies import active_policy
from sediment_assets.pipeline.steps import STEPS, TABLES, TRAINING
from sediment_assets.pipeline.store import Store
from sediment_resources.delta import DataFile, Table

CURRENT = "current/_build.json"


def builds_table(store: Store) -> Table:
    return Table(store.objects, "builds", schema_of(BuildRecord), append_only=True)


def generation_table(store: Store, generation: str, name: str) -> Table:
    return Table(store.objects, f"generations/{generation}/{name}", schema_of(TABLES[name]))


def latest_build(store: Store, **columns: str) -> BuildRecord | None:
    """The newest row of `builds` with these values."""
    rows = builds_table(store).scan().filter(**columns).top_k(1, by="sequence").collect()
    return BuildRecord(**rows.row(0, named=True)) if rows.height else None


def finished_build(store: Store, snapshot: Snapshot) -> BuildRecord | None:
    """The generation's newest build, if it is of this snapshot and its tables are still as it left them."""
    record = latest_build(store, generation=snapshot.generation)
    if record is None or record.build_id != snapshot.build_id:
        return None
    receipts = ((table, store.objects.get_json(_receipt_key(record.generation, table.name))) for table in record.tables)
    return record if all(receipt and receipt["version"] == table.version for table, receipt in receipts) else None


def _receipt_key(generation: str, name: str) -> str:
    return f"generations/{generation}/{name}/_written.json"


def renderer(build: Build, name: str) -> Renderer:
    mapper = STEPS[name].mapper if name in STEPS else None
    return Renderer(TABLES[name], build.snapshot.origin, build.messages, mapper)


def _content(build: Build, name: str) -> str:
    return fingerprint(build.content(name), build.snapshot.org_id, build.snapshot.code)


def written(build: Build, name: str) -> TableVersion | None:
    """The table of the build's generation, if it holds the build's rows already."""
    table = generation_table(build.store, build.snapshot.generation, name)
    receipt = table.objects.get_json(_receipt_key(build.snapshot.generation, name))
    if not receipt or receipt["content"] != _content(build, name) or receipt["version"] != table.open().version():
        return None
    return TableVersion(name=name, version=receipt["version"], rows=receipt["rows"])


def write_shard(build: Build, name: str, shard: int, shards: int) -> list[DataFile]:
    """Write the rows of a share of the sessions. No reader sees them until `commit_table`."""
    rows = build.rows(name)
    if shards > 1:
        sessions = rows["session_id"].fill_null("") if "session_id" in rows else pl.repeat("", rows.height, eager=True)
        ours = [session for session in sessions.unique() if zlib.crc32(session.encode()) % shards == shard]
        rows = rows.filter(sessions.is_in(ours))
    return generation_table(build.store, build.snapshot.generation, name).write(renderer(build, name).row_groups(rows))


def commit_table(build: Build, name: str, files: Sequence[DataFile]) -> TableVersion:
    """Make the files of all the shards the table, in one commit."""
    table = generation_table(build.store, build.snapshot.generation, name)
    receipt = {"content": _content(build, name), "version": table.replace(files), "rows": sum(f.rows for f in files)}
    table.objects.put_json(_receipt_key(build.snapshot.generation, name), receipt)
    return TableVersion(name=name, version=receipt["version"], rows=receipt["rows"])


def write_table(build: Build, name: str) -> TableVersion:
    """Fill a table of the build's generation, unless it holds these rows already."""
    return written(build, name) or commit_table(build, name, write_shard(build, name, 0, 1))


def finish(build: Build) -> BuildRecord:
    """Record the build in `builds`. Until then, readers see the one before it."""
    store, snapshot = build.store, build.snapshot
    record = BuildRecord(
        sequence=0,
        build_id=snapshot.build_id,
        generation=snapshot.generation,
        quarantine_revision=snapshot.quarantine_revision,
        policy_digest=snapshot.policy.digest,
        tables=[write_table(build, name) for name in TABLES],
    )
    if (revision := store.facts().revision) != snapshot.quarantine_revision:
        raise InputError(f"the quarantine log reached revision {revision} during the build; build again")
    latest = latest_build(store, generation=snapshot.generation)
    if latest is None or (latest.build_id, latest.tables) != (record.build_id, record.tables):
        table, row = builds_table(store), record.model_dump()
        added = table.append(
            lambda stored: pl.DataFrame(
                [row | {"sequence": stored.select(pl.len()).collect().item() + 1}], table.schema
            )
        )
        latest = BuildRecord(**added.row(0, named=True))
    publish_current(store, latest)
    return latest


def publish_current(store: Store, record: BuildRecord) -> None:
    """If the build is of the active policy, link its training tables' files into `current/`."""
    if record.policy_digest != active_policy(store).digest or store.objects.get_json(CURRENT) == record.model_dump():
        return
    for written in record.tables:
        if written.name in TRAINING:
            source = generation_table(store, record.generation, written.name)
            target = Table(store.objects, f"current/{written.name}", source.schema)
            files = source.files(written.version)
            if target.files() != files:
                for file in files:
                    store.objects.copy(f"{source.path}/{file.name}", f"{target.path}/{file.name}")
                target.replace(files)
    store.objects.put_json(CURRENT, record.model_dump())
