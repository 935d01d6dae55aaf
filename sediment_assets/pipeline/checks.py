"""What must hold of a build. Checks know tables by their columns, so a new table needs no code here.

A check gives its faults in one table, a line each. They hold ids and counts, and never the text of a row.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import polars as pl

from sediment_assets.contracts.policy import Policy
from sediment_assets.contracts.text import unescape
from sediment_assets.contracts.validity import invalid_fields
from sediment_assets.derive.citations import facts_in
from sediment_assets.exports.redacting import exported
from sediment_assets.exports.screening import patches_of, sessions_of
from sediment_assets.pipeline.build import Build
from sediment_assets.pipeline.current import fall_of, rows_to_keep
from sediment_assets.pipeline.step import in_shape
from sediment_assets.pipeline.steps import STEPS, TABLES, TRAINING
from sediment_assets.pipeline.threads import Pair

SAMPLED_PATCHES = 2
_CONTENT = {"prompt": "a prompt", "reference_patch": "a patch", "recovery_diff": "a patch"}


class Table(NamedTuple):
    name: str
    rows: pl.DataFrame
    """As its step gave them."""
    shaped: pl.DataFrame
    """With the columns of its contract."""


class Checks:
    def __init__(self, build: Build) -> None:
        self.build = build

    def no_quarantined_fact(self, table: Table) -> Iterator[str]:
        """No row holds or names a quarantined fact. If one does, the build is not published."""
        if (hidden := self.build.facts.quarantined).height:
            for fact_table, fact_id in facts_in(table.shaped, hidden).iter_rows():
                yield f"holds the quarantined fact {fact_id} of {fact_table}"

    def _members(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The sessions behind each row, by its `index` and `split`."""
        return sessions_of(rows, self._calls).join(rows.select("split").with_row_index(), on="index")

    @cached_property
    def _calls(self) -> pl.DataFrame:
        return self.build.rows("openings")

    def no_session_on_both_sides(self, table: Table) -> Iterator[str]:
        """Each session keeps to its side of the split."""
        if "split" in table.rows:
            members = self._members(table.rows).join(self.build.rows("session_splits"), on="session_id")
            misplaced = members.filter(pl.col("split") != pl.col("split_right")).select("session_id", "split").unique()
            for session, split in misplaced.sort(pl.all()).iter_rows():
                yield f"has the session {session} on the wrong side, in {split}"

    def _marks(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Hashes of what each row must not have in common with one of the other side."""
        members = self._members(rows).join(self.build.rows("session_groups"), on="session_id")
        marks = [
            members.select(
                "index", "session_id", what=pl.lit("a session or its relative"), mark=pl.col("group_id").hash()
            )
        ]
        for name in _CONTENT.keys() & rows.columns:
            content = rows.select(what=pl.lit(_CONTENT[name]), mark=pl.col(name).hash()).with_row_index()
            marks.append(members.select("index", "session_id").join(content, on="index"))
        return pl.concat(marks)

    @cached_property
    def _trained_on(self) -> pl.DataFrame:
        marks = (self._marks(self.build.rows(name).filter(split="train")) for name in TRAINING)
        return pl.concat(found.select("what", "mark").unique() for found in marks)

    def no_leak_into_eval(self, table: Table) -> Iterator[str]:
        """No eval row shares a prompt, a patch, or a session or its relative with a train row of any table."""
        if table.name in TRAINING:
            leaks = self._marks(table.rows.filter(split="eval")).join(self._trained_on, on=["what", "mark"], how="semi")
            counts = leaks.group_by("what").agg(pl.col("index").n_unique(), pl.min("session_id")).sort("what")
            for what, count, session in counts.iter_rows():
                yield f"shares {what} with train rows in {count} of its eval rows, as in one of the session {session}"

    def rows_match_their_schemas(self, table: Table) -> Iterator[str]:
        """Every row has the fields of its schema, with values that the schema allows."""
        for fault in invalid_fields(table.shaped, TABLES[table.name]):
            yield f"breaks its schema in {fault}"

    def sampled_patches_apply(self, table: Table) -> Iterator[str]:
        """Git takes a sample of each table's patches, as they are published."""
        patches = patches_of(table.rows if table.name in TRAINING else pl.DataFrame())
        sample = patches.gather_every(patches.height // SAMPLED_PATCHES + 1)
        if policy := self.build.snapshot.policy.redaction:
            sample = sample.with_columns(exported(sample["patch"], self.build.messages, policy))
        for repository, base, patch in sample.iter_rows():
            if self.build.history.applies(repository, base, unescape(patch)) is False:
                yield f"has a patch that does not apply to {base} of {repository}"

    @cached_property
    def _served_rows(self) -> dict[str, int]:
        return rows_to_keep(self.build.store, self.build.snapshot)

    def no_sudden_fall_in_yield(self, table: Table) -> Iterator[str]:
        """No training table has lost more than half its rows in `current/`. If one has, `current/` stays as it is."""
        if table.name in TRAINING and (fall := fall_of(table.name, self._served_rows, table.rows.height)):
            yield fall


CHECKS = {name: check for name, check in vars(Checks).items() if not name.startswith("_")}
BLOCKING = ["no_quarantined_fact", "no_session_on_both_sides", "rows_match_their_schemas", "sampled_patches_apply"]


def blocking(policy: Policy) -> list[str]:
    """The checks that keep a build from being published. Sediment 0.6.1's rules can meet only the first."""
    return BLOCKING[:1] if policy.upstream else BLOCKING


def run_checks(build: Build) -> dict[str, list[str]]:
    """The faults of each check, by its name."""
    checks = Checks(build)

    def examine(name: str) -> dict[str, list[str]]:
        rows = build.rows(name)
        table = Table(name, rows, in_shape(rows, TABLES[name], build.snapshot.origin))
        return {title: [f"{name} {fault}" for fault in check(checks, table)] for title, check in CHECKS.items()}

    with Pair() as pool:
        found = list(pool.map(examine, filter(STEPS.__contains__, TABLES)))
    return {title: [fault for faults in found for fault in faults[title]] for title in CHECKS}
