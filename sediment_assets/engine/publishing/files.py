"""A table's data files: one for each block, named by its content. A block that has not changed keeps its file."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from types import MappingProxyType
from weakref import WeakKeyDictionary

import polars as pl

from sediment_assets.engine.blocks import WHOLE
from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import FOR_TRAINERS, TABLES
from sediment_assets.engine.code import code_of
from sediment_assets.engine.generations import BuildRecord
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import builds_table, manifest_of
from sediment_assets.engine.publishing.redacting import redactor_of
from sediment_assets.engine.publishing.restamping import restamped
from sediment_assets.engine.publishing.shares import in_shares
from sediment_assets.engine.staging import Work
from sediment_assets.frames import Derived
from sediment_assets.shapes.kinds import kind_of, schema_of
from sediment_assets.shapes.text import fingerprint
from sediment_resources.delta import DataFile, Table, checksum_of

Made = Mapping[str, DataFile]
"""Files that workers have written and no commit holds yet, by their content."""
NO_FILES: Made = MappingProxyType({})
RECALLED_GENERATIONS = 4
_ELSEWHERE = WeakKeyDictionary[Build, dict[str, tuple[str, DataFile]]]()


def generation_table(store: Store, generation: str, name: str) -> Table:
    return Table(store.objects, f"generations/{generation}/{name}", schema_of(TABLES[name].shape))


def _laid_out(build: Build, name: str) -> Work:
    """By session where rows have one, since a repository changes every day and an old block of sessions does not."""
    table, sessions = TABLES[name], build.scopes.get("session")
    by_session = build.is_cut(table) and table.scope == "session"
    return (sessions and not by_session and sessions.cut(name)) or build.steps[name]


def mentioning(build: Build, name: str) -> Work | None:
    """The private terms in each file of a table, if it has any and there are blocks."""
    if not (build.scopes and (terms := build.terms(name)) and build.height(name)):
        return None
    table, files = TABLES[name], _laid_out(build, name)
    fixed = {"the terms": terms, "its rendering": build.rendering(name)}

    def readings(block: str) -> dict[str, str]:
        if block != WHOLE:
            return fixed | {"its rows": files.piece(block).rows}
        return fixed | {"its rows": fingerprint([*files.result().pieces], files.result().rows)}

    def found(block: str) -> Derived:
        rows = files.frame(block)
        return Derived(build.mentions(table.in_shape(rows, build.snapshot.origin) if rows.height else rows))

    work = Work(build.staging, f"{name}-mentions", readings, found, lambda: [*files.result().pieces])
    return build.further.setdefault(work.name, work)


def _namer(build: Build, name: str) -> Callable[[str], str]:
    """What gives the content of a block's file."""
    files, mentions, fixed = _laid_out(build, name), mentioning(build, name), (build.rendering(name), code_of(__name__))
    terms = mentions.result().pieces if mentions else {}
    return lambda at: fingerprint(name, at, files.piece(at).rows, terms[at].rows if terms else build.terms(name), fixed)


def _contents(build: Build, name: str) -> dict[str, str]:
    """Of each block that has rows."""
    if not build.height(name):
        return {}
    content = _namer(build, name)
    return {block: content(block) for block, piece in _laid_out(build, name).result().pieces.items() if piece.height}


def _elsewhere(build: Build) -> dict[str, tuple[str, DataFile]]:
    """The files of the last generations, and their keys, by content."""
    if build not in _ELSEWHERE:
        others = builds_table(build.store).scan().filter(pl.col("generation") != build.snapshot.generation)
        newest = others.sort("sequence").unique("generation", keep="last", maintain_order=True)
        records = [BuildRecord(**row) for row in newest.tail(RECALLED_GENERATIONS).collect().iter_rows(named=True)]
        _ELSEWHERE[build] = {
            file.content: (f"generations/{record.generation}/{name}/{file.name}", file)
            for record in records
            if (manifest := manifest_of(build.store, record))
            for name, files in manifest.files.items()
            for file in files
        }
    return _ELSEWHERE[build]


def _taken_over(build: Build, name: str, table: Table, content: str) -> list[DataFile]:
    """The file of another generation, if it is still whole, with this one's provenance."""
    with suppress(KeyError, FileNotFoundError):
        key, file = _elsewhere(build)[content]
        if checksum_of(stream := BytesIO(build.store.objects.get(key))) == file.checksum:
            if (kind := kind_of(TABLES[name].shape)).holds_stamp:
                return table.write(restamped(stream, kind, build.snapshot.origin), content)
            build.store.objects.copy(key, f"{table.path}/{file.name}")
            return [file]
    return []


def _rendered(build: Build, name: str, block: str, table: Table, content: str) -> list[DataFile]:
    """A derived table loses its secrets and home names too, since whoever trains may read all of `current/`."""
    render, policy = build.renderer(name), build.snapshot.policy.redaction
    if policy and name not in FOR_TRAINERS:
        render = replace(render, messages=redactor_of(build.messages, policy))
    groups = render.row_groups(_laid_out(build, name).frame(block))
    return table.write(in_shares(groups, build.height(name)) if name in FOR_TRAINERS else groups, content)


def write_block(build: Build, name: str, block: str) -> DataFile:
    """No reader sees the file until it is committed."""
    table = generation_table(build.store, build.snapshot.generation, name)
    content = _namer(build, name)(block)
    [file] = _taken_over(build, name, table, content) or _rendered(build, name, block, table, content)
    return file


def _present(build: Build, name: str) -> Made:
    return {file.content: file for file in generation_table(build.store, build.snapshot.generation, name).files()}


def unwritten_blocks(build: Build, name: str) -> list[str]:
    present = _present(build, name)
    return [block for block, content in _contents(build, name).items() if content not in present]


def files_of(build: Build, name: str, made: Made) -> list[DataFile]:
    """All those of the build's table. What is neither in the table nor made is written now."""
    known = {**made, **_present(build, name)} if (contents := _contents(build, name)) else {}
    return [known.get(content) or write_block(build, name, block) for block, content in contents.items()]
