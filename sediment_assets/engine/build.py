"""Run steps on one snapshot. A block whose code and inputs were met before, in any generation, is not run again."""

import logging
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import astuple
from functools import cached_property, partial
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import polars as pl

from sediment_assets.chat.lenient import mapper_for
from sediment_assets.engine import services
from sediment_assets.engine.blocks import WHOLE
from sediment_assets.engine.catalog import (
    CLEANED,
    SKIP_LOG,
    STEPS,
    TRAINING,
    by_same_blocks,
    code_of_table,
    is_cut,
    is_ours,
    reads_whole,
)
from sediment_assets.engine.generations import Snapshot
from sediment_assets.engine.lakehouse.messages import StoredMessages
from sediment_assets.engine.lakehouse.store import Facts, Store
from sediment_assets.engine.memos import StagedMemo
from sediment_assets.engine.mirrors.clones import refs_of
from sediment_assets.engine.providers import BY_BLOCK, provided
from sediment_assets.engine.publishing.cleaning import Cleaner
from sediment_assets.engine.publishing.mentions import Mentions
from sediment_assets.engine.publishing.render import Renderer
from sediment_assets.engine.publishing.terms import private_terms
from sediment_assets.engine.quarantine.erasures import MaskedHistory, erased_texts
from sediment_assets.engine.quarantine.withheld import withheld_calls
from sediment_assets.engine.slices import scopes_of
from sediment_assets.engine.staging import Staged, Staging, Work
from sediment_assets.engine.table import Provider, Table, Via
from sediment_assets.errors import InputError
from sediment_assets.facts.catalog import FACTS
from sediment_assets.facts.messages import Messages
from sediment_assets.facts.ties import CALLS
from sediment_assets.frames import CALL, Derived
from sediment_assets.policy.policy import RedactionPolicy
from sediment_assets.redaction.fingerprints import Texts
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.text import fingerprint
from sediment_resources.objects import Folder

log = logging.getLogger("sediment")


class Given(NamedTuple):
    """Stands in for the lakehouse's facts: the rows of some fact tables and steps, and their messages."""

    rows: Mapping[str, pl.DataFrame]
    messages: Messages


class Slice(NamedTuple):
    """Which rows of a table a block reads."""

    scope: str = "org"
    block: str = WHOLE
    via: Via | None = None


ALL = Slice()


def slice_read(reader: Table, name: str, block: str) -> Slice:
    return ALL if block == WHOLE or reads_whole(reader, name) else Slice(reader.scope, block, reader.via.get(name))


def _name(table: Table | str) -> str:
    return table if isinstance(table, str) else table.name


class Build:
    def __init__(self, store: Store, snapshot: Snapshot, given: Given | None = None, *, scratch: bool = False) -> None:
        """With `given` or `scratch`, results are staged in a temporary folder, and the lakehouse is left as it is."""
        self.store, self.snapshot, self.objects = store, snapshot, store.objects
        self._given = given.rows if given else {}
        if given:
            self.messages = given.messages
        if given or scratch:
            weakref.finalize(self, (folder := TemporaryDirectory(prefix="sediment-")).cleanup)
            self.objects = Folder(folder.name)
        self.staging = Staging(self.objects)
        self.scopes = {} if given else scopes_of(self)
        self.steps = {name: self._work(table) for name, table in STEPS.items()}
        self.further: dict[str, Work] = {}
        """The work that goes with a table, beside its step."""
        self._states: dict[Any, str] = {}
        self._announced: set[str] = set()

    def _work(self, table: Table) -> Work:
        readings, compute = partial(self._readings, table), partial(self._compute, table)
        return Work(self.staging, table.name, readings, compute, partial(self.blocks, table))

    @cached_property
    def facts(self) -> Facts:
        if (facts := self.store.facts_of(self.snapshot)) is None:
            raise InputError("the fact tables no longer hold what the build began with; build again")
        return facts

    @cached_property
    def messages(self) -> Messages:
        return StoredMessages(self.facts)

    @cached_property
    def erased(self) -> Texts:
        return erased_texts(self.store)

    @cached_property
    def history(self) -> MaskedHistory:
        refs = {key: refs_of(parts) for key, parts in self.snapshot.repositories.items()}
        return MaskedHistory(self.store.mirrors, refs, self.erased)

    def memo(self, block: str = WHOLE) -> StagedMemo:
        return StagedMemo(self.objects, block)

    def is_cut(self, table: Table) -> bool:
        return bool(self.scopes) and is_cut(table)

    def blocks(self, table: Table) -> list[str]:
        return self.scopes[table.scope].blocks if self.is_cut(table) else [WHOLE]

    def result(self, name: str) -> Staged:
        """Run a step, and those that it reads, as far as they are not staged."""
        return self.steps[name].result()

    def is_unbuilt(self, name: str) -> bool:
        return name in self.snapshot.policy.tables.unbuilt

    def rows(self, table: Table | str) -> pl.DataFrame:
        """Those of a step, with hashes in the place of messages, or the visible ones of a fact table."""
        rows = self.all_rows(name := _name(table))
        return rows.clear() if self.is_unbuilt(name) else rows

    def rows_in(self, name: str, part: Slice) -> pl.DataFrame:
        if part == ALL:
            return self.rows(name)
        return self.all_rows(name, part).clear() if self.is_unbuilt(name) else self.all_rows(name, part)

    def height(self, name: str) -> int:
        rows = self._given[name] if name in self._given else self.result(name)
        return 0 if self.is_unbuilt(name) else rows.height

    def _by_session(self, name: str, part: Slice) -> bool:
        return part.scope == "session" and not part.via and name in FACTS and "session_id" in FACTS[name].model_fields

    def _source(self, name: str, part: Slice) -> Work | None:
        """What has a piece of a table for each block of the slice's scope."""
        if part.block == WHOLE:
            return None
        if not part.via and by_same_blocks(name, part.scope):
            return self.steps[name]
        return self.scopes[part.scope].cut(name, part.via)

    def all_rows(self, name: str, part: Slice = ALL) -> pl.DataFrame:
        """What our steps read, even of a table that the policy leaves unbuilt."""
        if name in self._given:
            return self._given[name]
        if self._by_session(name, part):
            return self.staging.kept(self.state(name, part), lambda: self._facts(name, part), always=True)
        if source := self._source(name, part):
            return source.frame(part.block)
        if name not in STEPS:
            return self.staging.kept(name, lambda: self._facts(name, ALL), always=not self.scopes)
        if not self.is_cut(table := STEPS[name]):
            return self.steps[name].frame()
        return self.staging.kept(name, lambda: table.in_order(self.steps[name].joined()))

    def columns(self, name: str, columns: Sequence[str]) -> pl.DataFrame:
        """Some columns of a step or a fact table, in any order. The others are never held whole."""
        return (
            self.steps[name].joined(columns=columns)
            if name in STEPS
            else self.facts.visible(name).select(columns).collect()
        )

    def state(self, name: str, part: Slice = ALL) -> str:
        """A name for `all_rows`, without reading them."""
        if name in self._given or (self._given and name not in STEPS):
            return name
        if self._by_session(name, part):
            sessions = self.scopes[part.scope].sessions_of(name).piece(part.block)
            return fingerprint(name, sessions.rows, self._withheld_in(name, part))
        if source := self._source(name, part):
            return source.piece(part.block).rows
        if name in STEPS:
            return self.result(name).rows
        if name not in self._states:
            origins = self._withholds(name) and self.facts.state("session_origins")
            self._states[name] = fingerprint(self.facts.state(name), origins)
        return self._states[name]

    def skips(self, *steps: Table | str) -> pl.DataFrame:
        def of(name: str) -> pl.DataFrame:
            skips = self.steps[name].joined("skips")
            return (skips.sort(pl.all()) if self.is_cut(STEPS[name]) else skips).with_columns(stage=pl.lit(name))

        return pl.concat(map(of, map(_name, steps)))

    def _withholds(self, table: str) -> bool:
        return table == CALLS and not self.snapshot.policy.upstream and len(self.facts.hidden(table)) > 0

    def _withheld_in(self, table: str, part: Slice) -> str | None:
        """None for a block that has no withheld call, so that the first quarantine leaves it as it was."""
        source = self._withholds(table) and self._source(withheld_calls.name, part)
        return piece.rows if source and (piece := source.piece(part.block)).height else None

    def _facts(self, table: str, part: Slice) -> pl.DataFrame:
        if self._given:
            raise InputError(f"a bundle does not carry {table}; make this export from the lakehouse")
        sessions = None if part == ALL else self.scopes[part.scope].sessions_of(table).frame(part.block)["session_id"]
        rows = self.facts.visible(table, sessions).collect()
        if self._withholds(table):
            return rows.join(self.all_rows(withheld_calls.name, part), on=CALL, how="anti", maintain_order="left")
        return rows

    @cached_property
    def cleaner(self) -> Cleaner | None:
        policy = self.snapshot.policy.redaction
        return Cleaner(self.messages, policy, self.rows(private_terms)) if policy else None

    @cached_property
    def mentions(self) -> Mentions:
        return Mentions(self.messages, self.snapshot.policy.redaction or RedactionPolicy(), self.rows(private_terms))

    def for_export(self, *, chat: bool = False) -> Messages:
        """The messages as they leave: for a mapper to `chat` form, or as they were captured."""
        return self.messages if self.cleaner is None else self.cleaner if chat else self.cleaner.captured

    def renderer(self, name: str) -> Renderer:
        table = STEPS[name]
        messages = self.for_export(chat=bool(table.mapper)) if name in CLEANED else self.messages
        mapper = table.mapper and mapper_for(table.mapper, self.snapshot.policy.upstream)
        return Renderer(table.shape, self.snapshot.origin, messages, mapper, measures=name in TRAINING)

    def published(self, name: str, part: Slice = ALL) -> pl.DataFrame:
        """A table's rows as its Delta table holds them."""
        schema, groups = schema_of(STEPS[name].shape), self.renderer(name).row_groups(self.rows_in(name, part))
        return pl.concat([schema.to_frame(), *(pl.DataFrame(group).cast(schema) for group in groups)])

    def rendering(self, name: str) -> str:
        """A name for how a table's rows become published ones, apart from their provenance and the private terms."""
        policy = self.snapshot.policy
        rules = policy.upstream, policy.redaction and policy.redaction.model_dump(), self.is_unbuilt(name)
        return fingerprint(code_of_table(STEPS[name]), self.snapshot.org_id, rules)

    def terms(self, name: str) -> str | None:
        """A name for the private terms that are replaced in a table."""
        return self.state(private_terms.name) if name in CLEANED and self.snapshot.policy.redaction else None

    def content(self, name: str, part: Slice = ALL) -> str:
        """A name for the rows of a table as they are published."""
        return fingerprint(
            self.state(name, part), self.rendering(name), self.terms(name), astuple(self.snapshot.origin)
        )

    def provider(self, reader: Table, block: str = WHOLE, memo: StagedMemo | None = None) -> Provider:
        """What gives a step its parameters. A user's table gets ours as published: further columns may change."""

        def provide(name: str, kind: Any) -> Any:
            part = slice_read(reader, name, block)
            if kind is not pl.DataFrame:
                return memo if memo and kind is services.Memo else provided(self, kind, part).value()
            if name in reader.streamed:
                return self.steps[name] if part == ALL and name not in self._given else [self.all_rows(name, part)]
            return self.all_rows(name, part) if is_ours(reader) or name not in STEPS else self.published(name, part)

        return provide

    def reading(self, reader: Table, name: str, kind: Any, block: str = WHOLE) -> str:
        """A name for the value of one of a step's parameters, without reading it."""
        part = slice_read(reader, name, block)
        if kind is pl.DataFrame:
            return self.state(name, part) if is_ours(reader) or name not in STEPS else self.content(name, part)
        if (key := (kind, part if kind in BY_BLOCK else ALL)) not in self._states:
            self._states[key] = fingerprint(provided(self, *key).state())
        return self._states[key]

    def circumstances(self, table: Table) -> dict[str, str]:
        """What a step's result depends on beside its parameters."""
        rules = {"the rules": self.snapshot.policy.extends} if table.published else {}
        return {"its code": code_of_table(table), "the organisation": self.snapshot.org_id} | rules

    def slicing(self, table: Table, block: str) -> dict[str, str]:
        """What decides the slices of a step. No one block's result depends on it."""
        if block != WHOLE or not self.is_cut(table):
            return {}
        links = {via.links: self.state(via.links) for via in table.via.values()}
        return {"the blocks": self.scopes[table.scope].state} | links

    def _readings(self, table: Table, block: str) -> dict[str, str]:
        read = {name: self.reading(table, name, kind, block) for name, kind in table.inputs.items()}
        return self.circumstances(table) | self.slicing(table, block) | read

    def _compute(self, table: Table, block: str) -> Derived:
        if table.name not in self._announced:
            self._announced.add(table.name)
            log.info("computing %s", table.name)
        memo, snapshot = self.memo(block), self.snapshot
        made = table.run(self.provider(table, block, memo), snapshot.org_id, upstream=snapshot.policy.upstream)
        memo.flush()
        if block != WHOLE and table.name != SKIP_LOG and not self.scopes[table.scope].holds(block, made.rows):
            raise InputError(
                f"the table {table.name} gave a row of a {table.scope} that it was not given; declare scope='org'"
            )
        return made
