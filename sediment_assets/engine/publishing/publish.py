"""Write a build's tables, and then make it the one that readers see."""

from functools import partial

from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import SKIP_LOG, TABLES
from sediment_assets.engine.code import code_of
from sediment_assets.engine.generations import BuildRecord, Snapshot, TableVersion
from sediment_assets.engine.lakehouse.damage import mend, note_sound
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import (
    Manifest,
    current_revision,
    latest_build,
    manifest_of,
    record_build,
    scan_files,
)
from sediment_assets.engine.publishing.current import publish_current
from sediment_assets.engine.publishing.files import NO_FILES, Made, files_of, generation_table
from sediment_assets.engine.publishing.withdrawal import mark_quarantined
from sediment_assets.engine.quarantine.citations import facts_in
from sediment_assets.engine.snapshots import save_snapshot
from sediment_assets.engine.threads import side_by_side
from sediment_assets.errors import InputError
from sediment_assets.shapes.text import fingerprint
from sediment_resources.delta import DataFile, Table, Version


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


def _content(build: Build, name: str) -> str:
    return fingerprint(build.content(name), code_of(__name__))


def _counted(name: str, version: Version) -> TableVersion:
    return TableVersion(name=name, version=version.number, rows=sum(file.rows for file in version.files))


def written(build: Build, name: str) -> Version | None:
    """The table of the build's generation, if it holds the build's rows already."""
    table, content = _table(build, name), _content(build, name)
    mend(table)
    return latest if table.last_commit().label == content and (latest := table.latest()).label == content else None


def _filled(build: Build, name: str, made: Made = NO_FILES) -> Version:
    if version := written(build, name):
        return version
    table, label, files = _table(build, name), _content(build, name), files_of(build, name, made)
    number = table.replace(files, label)
    note_sound(table)
    return Version(number, sorted(files), label)


def write_table(build: Build, name: str, made: Made = NO_FILES) -> TableVersion:
    """Fill a table of the build's generation in one commit, unless it holds these rows already."""
    return _counted(name, _filled(build, name, made))


def refuse_superseded(build: Build) -> None:
    if (revision := current_revision(build.store)) != build.snapshot.quarantine_revision:
        raise InputError(f"the quarantine log reached revision {revision} during the build; build again")


def _refuse_hidden_facts(build: Build, files: dict[str, list[DataFile]]) -> None:
    """Those of the generation's last build have been searched."""
    refuse_superseded(build)
    if not build.snapshot.quarantine_revision:
        return
    last = latest_build(build.store, generation=build.snapshot.generation)
    searched = manifest.files if last and (manifest := manifest_of(build.store, last)) else {}

    def search(name: str) -> None:
        new = [f"{_table(build, name).path}/{file.name}" for file in {*files[name]} - {*searched.get(name, ())}]
        for held in facts_in(scan_files(build.store, new), build.facts.quarantined).rows():
            raise InputError(f"{name} holds the quarantined {' '.join(held)}, so nothing was published")

    side_by_side(search, [name for name in files if name != SKIP_LOG])


def finish(build: Build) -> BuildRecord:
    """Record the build in `builds`. Until then, readers see the one before it.

    A table that another build of the generation has replaced meanwhile is put back first.
    """
    store, snapshot = build.store, build.snapshot
    versions = dict(zip(TABLES, side_by_side(partial(_filled, build), TABLES), strict=True))
    tables = [_counted(name, version) for name, version in versions.items()]
    files = {name: version.files for name, version in versions.items()}
    _refuse_hidden_facts(build, files)
    record = BuildRecord(
        sequence=0,
        build_id=save_snapshot(store, snapshot),
        generation=snapshot.generation,
        quarantine_revision=snapshot.quarantine_revision,
        policy_digest=snapshot.policy.digest,
        tables=tables,
    )
    staged = build.staging.records | {work.record_key for work in build.steps.values()}
    record_build(store, record, Manifest(files=files, staged=sorted(staged)))
    mark_quarantined(store)  # a quarantine may have come just before the record
    publish_current(store, record)
    return latest_build(store, build_id=record.build_id) or record
