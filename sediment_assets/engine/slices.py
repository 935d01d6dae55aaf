"""What each block reads of a table that was not computed by the same blocks."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from sediment_assets.engine.blocks import REST, WHOLE, places_in_blocks, session_blocks
from sediment_assets.engine.staging import Piece, Staged, Work
from sediment_assets.engine.table import Via
from sediment_assets.facts.ties import CALLS
from sediment_assets.frames import Derived
from sediment_assets.shapes.text import content_hash, fingerprint

if TYPE_CHECKING:
    from sediment_assets.engine.build import Build


class _Placed(NamedTuple):
    rows: pl.DataFrame
    hashes: pl.Series
    places: dict[str, pl.Series]


class Cut(Work):
    """Rows, staged as one slice for each block. It has no piece at all if they lack the scope's column."""

    def __init__(
        self, scope: "Scope", name: str, state: str, rows: Callable[[], pl.DataFrame], via: Via | None
    ) -> None:
        self._scope, self._state, self._rows, self._via = scope, state, rows, via
        self._held: _Placed | None = None
        if via:
            name += f"-via-{via.links}-{fingerprint(via.columns)[:8]}"
        super().__init__(scope.build.staging, f"{name}-by-{scope.column}", self._readings, self._slice, self._blocks)

    def _links(self) -> tuple[pl.DataFrame, dict[str, str]] | None:
        if via := self._via:
            return self._scope.build.columns(via.links, [*{self._scope.column, *via.columns.values()}]), via.columns
        return None

    def _placed(self) -> _Placed:
        if (held := self._held) is None:
            is_cut = (rows := self._rows()).height and (self._via or self._scope.column in rows)
            places = places_in_blocks(rows, self._scope.members(), self._links()) if is_cut else {}
            held = self._held = _Placed(rows, rows.hash_rows() if places else pl.Series(dtype=pl.UInt64), places)
        return held

    def _blocks(self) -> list[str]:
        return self._scope.blocks if self._via or self._scope.column in self._placed().rows else []

    def _readings(self, block: str) -> dict[str, str]:
        if block == WHOLE:
            links = {"links": self._scope.build.state(self._via.links)} if self._via else {}
            return {"rows": self._state, "the blocks": self._scope.state} | links
        rows, hashes, places = self._placed()
        own = hashes.gather(places.get(block, [])).to_numpy().tobytes()
        return {"rows": content_hash(own).hex(), "columns": str(rows.schema)}

    def _slice(self, block: str) -> Derived:
        rows, _, places = self._placed()
        return Derived(rows[places[block]] if block in places else rows.clear())

    def result(self) -> Staged:
        staged, self._held = super().result(), None
        return staged

    def piece(self, block: str) -> Piece:
        return self.result().pieces[block]


class Scope:
    """The blocks of sessions, or of repositories, in one build."""

    def __init__(self, build: "Build", column: str, state: Callable[[], object], members: Callable[[], pl.DataFrame]):
        """`members` gives each value of the column and its `block`, and `state` names what they depend on."""
        self.build, self.column = build, column
        self.work = Work(
            build.staging, f"{column}-blocks", lambda _: {"": fingerprint(state())}, lambda _: Derived(members())
        )
        self._cuts: dict[tuple[str, str], Cut] = {}

    def members(self) -> pl.DataFrame:
        return self.work.frame()

    @property
    def state(self) -> str:
        return self.work.result().rows

    @cached_property
    def blocks(self) -> list[str]:
        return [*self.members()["block"].unique().sort(), REST]

    def _cut(
        self, name: str, state: Callable[[], str], rows: Callable[[], pl.DataFrame], via: Via | None = None
    ) -> Cut:
        if (key := (name, repr(via))) not in self._cuts:
            self._cuts.setdefault(key, Cut(self, name, state(), rows, via))
        return self._cuts[key]

    def cut(self, name: str, via: Via | None = None) -> Cut | None:
        """Of a step or a fact table. None if every block reads it whole."""
        cut = self._cut(name, lambda: self.build.state(name), lambda: self.build.all_rows(name), via)
        return cut if cut.result().pieces else None

    def sessions_of(self, table: str) -> Cut:
        """Each session's digest in a fact table. It stands for the facts, which are read only when they are needed."""
        facts = self.build.facts
        return self._cut(
            f"sessions-of-{table}",
            lambda: fingerprint(facts.state(table)),
            lambda: facts.by_session(table).sort("session_id"),
        )

    def holds(self, block: str, rows: pl.DataFrame) -> bool:
        """Whether the rows are all of this block."""
        if self.column not in rows or (values := rows[self.column].cast(pl.String).unique()).is_empty():
            return True
        if block == REST:
            return not self.members()[self.column].is_in(values.implode()).any()
        own = self.sessions_of(CALLS).frame(block)[self.column] if self.column == "session_id" else pl.Series([block])
        return values.is_in(own.implode(), nulls_equal=True).all()


def scopes_of(build: "Build") -> dict[str, Scope]:
    """By the name that a table declares. A small lakehouse has none, and computes everything whole."""
    if (capacity := build.snapshot.block_calls) is None:
        return {}
    keys = pl.Series(sorted(build.snapshot.repositories), dtype=pl.String)
    return {
        "session": Scope(
            build,
            "session_id",
            lambda: (build.facts.state(CALLS), capacity),
            lambda: session_blocks(build.facts.by_session(CALLS), capacity),
        ),
        "repository": Scope(
            build, "repository", keys.to_list, lambda: pl.DataFrame({"repository": keys, "block": keys})
        ),
    }
