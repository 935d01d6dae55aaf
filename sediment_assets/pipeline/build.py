"""Run steps on one snapshot. A step whose inputs were met before, in any generation, is not run again."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from threading import Lock
from typing import Any, Literal, NamedTuple

import polars as pl
from pydantic import BaseModel, ValidationError

from sediment_assets.contracts.builds import Snapshot
from sediment_assets.contracts.errors import InputError
from sediment_assets.contracts.facts import FACTS
from sediment_assets.contracts.policy import Section
from sediment_assets.contracts.text import content_hash, fingerprint
from sediment_assets.derive.frames import as_parquet
from sediment_assets.derive.joining import as_frame
from sediment_assets.pipeline.clones import as_one_mirror, refs_of
from sediment_assets.pipeline.services import StagedMemo, StoredMessages
from sediment_assets.pipeline.steps import STEPS
from sediment_assets.pipeline.store import Facts, Store
from sediment_resources.mirror.history import MirrorHistory

MIRRORS = pl.Schema({"repository": pl.String, "mirrored": pl.Boolean, "default_branch": pl.String, "error": pl.String})
VERIFIERS = pl.Schema({"repo": pl.String, "verification_command": pl.String})
KEPT_BYTES = 2**27
"""Frames are kept in memory up to this. The more steps read one, the more of the room it may take."""
log = logging.getLogger("sediment")


class Result(NamedTuple):
    """The content hashes of a step's two frames. An unchanged hash spares every step downstream."""

    rows: str
    skips: str


class Staged(BaseModel):
    """The record of a step's result, with a name for each value that the step read."""

    inputs: dict[str, str]
    frames: Result


def staged_record(store: Store, key: str) -> Staged | None:
    """A damaged record counts as none."""
    try:
        return Staged.model_validate_json(store.objects.get(key))
    except (FileNotFoundError, ValidationError):
        return None


def frame_key(staging: str, digest: str) -> str:
    return f"{staging}/frames/{digest}.parquet"


class Build:
    def __init__(self, store: Store, snapshot: Snapshot) -> None:
        self.store, self.snapshot = store, snapshot
        self.staging = f"staging/{snapshot.code}"
        self._results: dict[str, Result] = {}
        self._running = {name: Lock() for name in STEPS}
        self._kept: dict[str, pl.DataFrame] = {}
        self._room = KEPT_BYTES

    @cached_property
    def facts(self) -> Facts:
        if (facts := self.store.facts_of(self.snapshot)) is None:
            raise InputError("the fact tables no longer hold what the build began with; build again")
        return facts

    @cached_property
    def messages(self) -> StoredMessages:
        return StoredMessages(self.facts)

    @cached_property
    def history(self) -> MirrorHistory:
        return MirrorHistory(
            self.store.mirrors, {key: refs_of(parts) for key, parts in self.snapshot.repositories.items()}
        )

    def value(self, name: str) -> Any:
        """What a step gets for a parameter of this name."""
        if name in STEPS:
            return self._load(name, "rows")
        if name in FACTS:
            return self._frame(name, name, lambda: self._facts(name))
        match name:
            case "recorded_calls":
                return self.facts.recorded_calls(self.facts.hidden("inference_calls"))
            case "messages":
                return self.messages
            case "memo":
                return StagedMemo(self.store.objects, f"{self.staging}/memos")
            case "history":
                return self.history
            case "mirrors":
                rows = [(key, *as_one_mirror(parts)) for key, parts in self.snapshot.repositories.items()]
                return pl.DataFrame(rows, MIRRORS, orient="row")
            case "aliases":
                return as_frame(self.snapshot.aliases)
            case "hidden_observations":
                hidden = pl.col("observation_id").is_in(self.facts.hidden("session_commit_observations").implode())
                edges = self.facts.stored("session_commit_observations").filter(hidden)
                return edges.select("commit_sha", "session_id").sort(pl.all()).collect()
            case "verifiers":
                return pl.DataFrame(sorted(self.snapshot.verifiers.items()), VERIFIERS, orient="row")
        return getattr(self.snapshot.policy, name.removesuffix("_policy"))

    def _withholds(self, table: str) -> bool:
        return table == "inference_calls" and not self.snapshot.policy.upstream and len(self.facts.hidden(table)) > 0

    def _facts(self, table: str) -> pl.DataFrame:
        rows = self.facts.visible(table).collect()
        if self._withholds(table):
            return rows.join(self.rows("withheld_calls"), on="inference_call_id", how="anti", maintain_order="left")
        return rows

    def _state(self, name: str) -> Any:
        """What that value depends on, without reading it."""
        if name in STEPS:
            return self.result(name).rows
        if name in FACTS:
            return self.facts.state(name), self._withholds(name) and self.facts.state("session_origins")
        if name == "recorded_calls":
            return self.facts.state("inference_calls")
        if name in ("messages", "memo"):  # both answer by content
            return None
        if name == "history":
            states = {key: state.model_dump(exclude={"error"}) for key, state in self.snapshot.mirrors.items()}
            return states, self.snapshot.aliases
        value = self.value(name)
        if isinstance(value, pl.DataFrame):
            return value.rows()
        return value.model_dump() if isinstance(value, Section) else value

    def reading(self, name: str) -> str:
        """A name for that value."""
        return fingerprint(self._state(name))

    def staged_key(self, name: str) -> str:
        return f"{self.staging}/steps/{name}/{fingerprint([self.reading(read) for read in STEPS[name].inputs])}.json"

    def result(self, name: str) -> Result:
        """Run a step, and those that it reads, unless its result is staged."""
        with self._running[name]:
            if name not in self._results:
                staged = staged_record(self.store, self.staged_key(name))
                self._results[name] = staged.frames if staged else self._compute(name)
        return self._results[name]

    def _compute(self, name: str) -> Result:
        log.info("computing %s", name)
        step, memo = STEPS[name], self.value("memo")
        frames = step.run(lambda read: memo if read == "memo" else self.value(read))
        memo.flush()
        result = Result(*map(self._save, frames))
        readings = {read: self.reading(read) for read in step.inputs}
        self.store.objects.put_json(self.staged_key(name), Staged(inputs=readings, frames=result).model_dump())
        return result

    def rows(self, name: str) -> pl.DataFrame:
        """The rows of a step or a fact table, or all the skips."""
        return self.skips(*STEPS) if name == "skips" else self.value(name)

    def content(self, table: str) -> str:
        """A name for the rows of a table."""
        return fingerprint([self.result(name).skips for name in STEPS]) if table == "skips" else self.result(table).rows

    def skips(self, *stages: str) -> pl.DataFrame:
        return pl.concat(self._load(name, "skips").with_columns(stage=pl.lit(name)) for name in stages)

    def _save(self, frame: pl.DataFrame) -> str:
        digest = content_hash(content := as_parquet(frame)).hex()
        self.store.objects.put(frame_key(self.staging, digest), content)
        return digest

    def _load(self, name: str, part: Literal["rows", "skips"]) -> pl.DataFrame:
        def read(digest: str) -> pl.DataFrame | None:
            with suppress(FileNotFoundError):
                if content_hash(content := self.store.objects.get(frame_key(self.staging, digest))).hex() == digest:
                    return pl.read_parquet(content)
            return None

        def read_or_compute() -> pl.DataFrame:
            """Staging may be deleted or damaged at any time."""
            if (frame := read(digest)) is None:
                self._results[name] = result = self._compute(name)
                frame = pl.read_parquet(self.store.objects.get(frame_key(self.staging, getattr(result, part))))
            return frame

        digest = getattr(self.result(name), part)
        return self._frame(name, digest, read_or_compute)

    def _frame(self, name: str, key: str, read: Callable[[], pl.DataFrame]) -> pl.DataFrame:
        if key not in self._kept:
            frame, readers = read(), max(1, sum(name in step.inputs for step in STEPS.values()))
            if (size := int(frame.estimated_size())) > self._room * readers // (readers + 3):
                return frame
            self._kept[key], self._room = frame, self._room - size
        return self._kept[key].clone()
