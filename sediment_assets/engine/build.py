"""Run steps on one snapshot. A step whose code and inputs were met before, in any generation, is not run again."""

import logging
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import astuple
from functools import cached_property
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any, Literal, NamedTuple

import polars as pl
from pydantic import BaseModel, ValidationError

from sediment_assets.chat.lenient import mapper_for
from sediment_assets.engine import services
from sediment_assets.engine.catalog import CLEANED, STEPS, TRAINING, code_of_table, is_ours
from sediment_assets.engine.code import code_of
from sediment_assets.engine.generations import Snapshot
from sediment_assets.engine.lakehouse.messages import StoredMessages
from sediment_assets.engine.lakehouse.store import Facts, Store
from sediment_assets.engine.memos import StagedMemo
from sediment_assets.engine.mirrors.clones import refs_of
from sediment_assets.engine.providers import provided
from sediment_assets.engine.publishing.cleaning import Cleaner
from sediment_assets.engine.publishing.render import Renderer
from sediment_assets.engine.publishing.terms import private_terms
from sediment_assets.engine.quarantine.withheld import withheld_calls
from sediment_assets.engine.table import Provider, Table
from sediment_assets.errors import InputError
from sediment_assets.facts.messages import Messages
from sediment_assets.frames import as_parquet
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.text import content_hash, fingerprint
from sediment_resources.mirror.history import MirrorHistory
from sediment_resources.objects import Folder, Objects

KEPT_BYTES = 2**27
"""Frames are kept in memory up to this. The more steps read one, the more of the room it may take."""
log = logging.getLogger("sediment")


class Result(NamedTuple):
    """The content hashes of a step's two frames. An unchanged hash spares every step downstream."""

    rows: str
    skips: str


class Staged(BaseModel):
    """The record of a step's result, with a name for its code and for each value that it read."""

    inputs: dict[str, str]
    frames: Result


class Given(NamedTuple):
    """Stands in for the lakehouse's facts: the rows of some fact tables and steps, and their messages."""

    rows: Mapping[str, pl.DataFrame]
    messages: Messages


def staged_record(objects: Objects, key: str) -> Staged | None:
    """A damaged record counts as none."""
    try:
        return Staged.model_validate_json(objects.get(key))
    except (FileNotFoundError, ValidationError):
        return None


def staging_folder() -> str:
    """Named after the engine's own code, which reads the facts and the mirrors for every step."""
    return f"staging/{code_of(__name__)}"


def frame_key(digest: str) -> str:
    return f"{staging_folder()}/frames/{digest}.parquet"


def _name(table: Table | str) -> str:
    return table if isinstance(table, str) else table.name


class Build:
    def __init__(self, store: Store, snapshot: Snapshot, given: Given | None = None) -> None:
        """With `given`, results are staged in a temporary folder, and the lakehouse is left as it is."""
        self.store, self.snapshot, self.objects = store, snapshot, store.objects
        self._given = given.rows if given else {}
        if given:
            weakref.finalize(self, (scratch := TemporaryDirectory(prefix="sediment-")).cleanup)
            self.objects, self.messages = Folder(scratch.name), given.messages
        self._results: dict[str, Result] = {}
        self._running = {name: Lock() for name in STEPS}
        self._provided: dict[Any, str] = {}
        self._kept: dict[str, pl.DataFrame] = {}
        self._room = KEPT_BYTES

    @cached_property
    def facts(self) -> Facts:
        if (facts := self.store.facts_of(self.snapshot)) is None:
            raise InputError("the fact tables no longer hold what the build began with; build again")
        return facts

    @cached_property
    def messages(self) -> Messages:
        return StoredMessages(self.facts)

    @cached_property
    def history(self) -> MirrorHistory:
        return MirrorHistory(
            self.store.mirrors, {key: refs_of(parts) for key, parts in self.snapshot.repositories.items()}
        )

    def memo(self) -> StagedMemo:
        return StagedMemo(self.objects, f"{staging_folder()}/memos")

    def rows(self, table: Table | str) -> pl.DataFrame:
        """Those of a step, with hashes in the place of messages, or the visible ones of a fact table."""
        rows = self._all_rows(name := _name(table))
        return rows.clear() if name in self.snapshot.policy.tables.unbuilt else rows

    def _all_rows(self, name: str) -> pl.DataFrame:
        """What our steps read, even of a table that the policy leaves unbuilt."""
        if name in self._given:
            return self._given[name]
        return self._load(name, "rows") if name in STEPS else self._frame(name, name, lambda: self._facts(name))

    def skips(self, *steps: Table | str) -> pl.DataFrame:
        return pl.concat(self._load(name, "skips").with_columns(stage=pl.lit(name)) for name in map(_name, steps))

    @cached_property
    def cleaner(self) -> Cleaner | None:
        policy = self.snapshot.policy.redaction
        return Cleaner(self.messages, policy, self.rows(private_terms)) if policy else None

    def for_export(self, *, chat: bool = False) -> Messages:
        """The messages as they leave: for a mapper to `chat` form, or as they were captured."""
        return self.messages if self.cleaner is None else self.cleaner if chat else self.cleaner.captured

    def renderer(self, name: str) -> Renderer:
        table = STEPS[name]
        messages = self.for_export(chat=bool(table.mapper)) if name in CLEANED else self.messages
        mapper = table.mapper and mapper_for(table.mapper, self.snapshot.policy.upstream)
        return Renderer(table.shape, self.snapshot.origin, messages, mapper, measures=name in TRAINING)

    def published(self, name: str) -> pl.DataFrame:
        """A table's rows as its Delta table holds them."""
        schema, groups = schema_of(STEPS[name].shape), self.renderer(name).row_groups(self.rows(name))
        return pl.concat([schema.to_frame(), *(pl.DataFrame(group).cast(schema) for group in groups)])

    def provider(self, reader: Table, memo: StagedMemo | None = None) -> Provider:
        """What gives a step its parameters. A user's table gets ours as published: further columns may change."""

        def provide(name: str, kind: Any) -> Any:
            if kind is not pl.DataFrame:
                return memo if memo and kind is services.Memo else provided(self, kind).value()
            return self._all_rows(name) if is_ours(reader) or name not in STEPS else self.published(name)

        return provide

    def _withholds(self, table: str) -> bool:
        return table == "inference_calls" and not self.snapshot.policy.upstream and len(self.facts.hidden(table)) > 0

    def _facts(self, table: str) -> pl.DataFrame:
        if self._given:
            raise InputError(f"a bundle does not carry {table}; make this export from the lakehouse")
        rows = self.facts.visible(table).collect()
        if self._withholds(table):
            return rows.join(self.rows(withheld_calls), on="inference_call_id", how="anti", maintain_order="left")
        return rows

    def content(self, name: str) -> str:
        """A name for the rows of a table as they are published."""
        terms = self.cleaner.state if name in CLEANED and self.cleaner else None
        return fingerprint(self.result(name).rows, code_of_table(STEPS[name]), astuple(self.snapshot.origin), terms)

    def reading(self, reader: Table, name: str) -> str:
        """A name for the value of one of a step's parameters, without reading it."""
        if (kind := reader.inputs[name]) is not pl.DataFrame:
            if kind not in self._provided:
                self._provided[kind] = fingerprint(provided(self, kind).state())
            return self._provided[kind]
        if name in self._given or (self._given and name not in STEPS):
            return name
        if name in STEPS:
            return self.result(name).rows if is_ours(reader) else self.content(name)
        return fingerprint(self.facts.state(name), self._withholds(name) and self.facts.state("session_origins"))

    def circumstances(self, table: Table) -> dict[str, str]:
        """What a step's result depends on beside its parameters."""
        rules = {"the rules": self.snapshot.policy.extends} if table.published else {}
        return {"its code": code_of_table(table), "the organisation": self.snapshot.org_id} | rules

    def _readings(self, table: Table) -> dict[str, str]:
        return self.circumstances(table) | {name: self.reading(table, name) for name in table.inputs}

    def staged_key(self, name: str) -> str:
        return f"{staging_folder()}/steps/{name}/{fingerprint(self._readings(STEPS[name]))}.json"

    def result(self, name: str) -> Result:
        """Run a step, and those that it reads, unless its result is staged."""
        with self._running[name]:
            if name not in self._results:
                staged = staged_record(self.objects, self.staged_key(name))
                self._results[name] = staged.frames if staged else self._compute(STEPS[name])
        return self._results[name]

    def _compute(self, table: Table) -> Result:
        log.info("computing %s", table.name)
        memo = self.memo()
        frames = table.run(self.provider(table, memo), self.snapshot.org_id, upstream=self.snapshot.policy.upstream)
        memo.flush()
        staged = Staged(inputs=self._readings(table), frames=Result(*map(self._save, frames)))
        self.objects.put_json(self.staged_key(table.name), staged.model_dump())
        return staged.frames

    def _save(self, frame: pl.DataFrame) -> str:
        digest = content_hash(content := as_parquet(frame)).hex()
        self.objects.put(frame_key(digest), content)
        return digest

    def _load(self, name: str, part: Literal["rows", "skips"]) -> pl.DataFrame:
        def read_or_compute() -> pl.DataFrame:
            """Staging may be deleted or damaged at any time."""
            with suppress(FileNotFoundError):
                if content_hash(content := self.objects.get(frame_key(digest))).hex() == digest:
                    return pl.read_parquet(content)
            self._results[name] = result = self._compute(STEPS[name])
            return pl.read_parquet(self.objects.get(frame_key(getattr(result, part))))

        digest = getattr(self.result(name), part)
        return self._frame(name, digest, read_or_compute)

    def _frame(self, name: str, key: str, read: Callable[[], pl.DataFrame]) -> pl.DataFrame:
        if key not in self._kept:
            frame, readers = read(), max(1, sum(name in step.inputs for step in STEPS.values()))
            if (size := int(frame.estimated_size())) > self._room * readers // (readers + 3):
                return frame
            self._kept[key], self._room = frame, self._room - size
        return self._kept[key].clone()
