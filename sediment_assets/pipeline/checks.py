"""What must hold of a build. Checks know tables by their columns, so a new table needs no code here.

A check gives its faults in one table, a line each. They hold ids and counts, and never the text of a row.
"""

import json
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import polars as pl
import polars.selectors as cs

from sediment_assets.contracts.conform import conform
from sediment_assets.contracts.text import unescape
from sediment_assets.contracts.validity import invalid_fields
from sediment_assets.derive.citations import CITED_CALLS, facts_in
from sediment_assets.pipeline.build import Build
from sediment_assets.pipeline.ledger import latest_build
from sediment_assets.pipeline.steps import STEPS, TABLES, TRAINING
from sediment_assets.pipeline.threads import Pair
from sediment_resources.mirror.patches import applies

SAMPLED_PATCHES = 2
YIELD_FLOOR, LEAST_FALL = 0.5, 10
"""A fall is sudden if less than this share of a table is left, and at least this many rows are gone."""

_CONTENT = {"prompt": "a prompt", "reference_patch": "a patch", "recovery_diff": "a patch"}


class Table(NamedTuple):
    name: str
    rows: pl.DataFrame
    """As its step gave them."""
    shaped: pl.DataFrame
    """With the columns of its contract."""


def _patches(table: Table) -> Iterator[tuple[str, str, str]]:
    """The repository, base and text of a few patches, spread over the table."""
    texts = table.rows.select(cs.by_dtype(pl.String), cs.by_name("completion", require_all=False) - cs.string())
    for row in texts.gather_every(table.rows.height // SAMPLED_PATCHES + 1).iter_rows(named=True):
        if "reference_patch" in row:
            yield row["repository"], row["base_commit"], unescape(row["reference_patch"])
        elif "recovery_diff" in row:
            yield row["repository"], row["failed_commit_sha"], unescape(row["recovery_diff"])
        elif table.name.startswith("diff_"):
            yield row["repository"], f"{row['commit_sha']}^", json.loads(row["completion"][0])["content"]


class Checks:
    def __init__(self, build: Build) -> None:
        self.build = build

    def no_quarantined_fact(self, table: Table) -> Iterator[str]:
        """No row holds or names a quarantined fact. If one does, the build is not published."""
        if (hidden := self.build.facts.quarantined).height:
            for fact_table, fact_id in facts_in(table.shaped, hidden).iter_rows():
                yield f"holds the quarantined fact {fact_id} of {fact_table}"

    @cached_property
    def _calls(self) -> pl.LazyFrame:
        calls = self.build.facts.visible("inference_calls").select("inference_call_id", "session_id").collect()
        return calls.join(self.build.rows("session_splits").rename({"split": "side"}), on="session_id").lazy()

    def _members(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The sessions behind each row, by its `index` and `split`, with their own `side`."""
        numbered, sessions = rows.lazy().with_row_index(), self._calls.select("session_id", "side").unique()
        own = "session_id" if "session_id" in rows else pl.lit(None, pl.String)
        members = [numbered.select("index", "split", session_id=own).join(sessions, on="session_id")]
        for column in cs.expand_selector(rows, CITED_CALLS):
            cited = numbered.select("index", "split", inference_call_id=pl.concat_list(column)).explode(
                "inference_call_id"
            )
            members.append(cited.join(self._calls, on="inference_call_id"))
        return pl.concat(found.select("index", "split", "session_id", "side") for found in members).unique().collect()

    def no_session_on_both_sides(self, table: Table) -> Iterator[str]:
        """Each session keeps to its side of the split. A row of several sessions is held out if one of them is."""
        if "split" in table.rows:
            wrong = (pl.col("split") == "eval") != (pl.col("side") == "eval").any().over("index")
            misplaced = self._members(table.rows).filter(wrong).select("session_id", "split").unique()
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
        """Git takes a sample of each table's patches. One that changes a binary file cannot apply, and is not tried."""
        history = self.build.history
        for repository, base, patch in _patches(table) if table.name in TRAINING else ():
            textual = patch and "\nBinary files " not in patch
            if textual and history.has(repository) and applies(history.git(repository), base, patch) is False:
                yield f"has a patch that does not apply to {base} of {repository}"

    @cached_property
    def _earlier_rows(self) -> dict[str, int]:
        earlier = latest_build(self.build.store, policy_digest=self.build.snapshot.policy.digest)
        return {table.name: table.rows for table in earlier.tables if table.name in TRAINING} if earlier else {}

    def no_sudden_fall_in_yield(self, table: Table) -> Iterator[str]:
        """No training table has lost more than half its rows since the policy's last build."""
        before, now = self._earlier_rows.get(table.name, 0), table.rows.height
        if now < YIELD_FLOOR * before and before - now >= LEAST_FALL:
            yield f"fell from {before} rows to {now}"


CHECKS = {name: check for name, check in vars(Checks).items() if not name.startswith("_")}
BLOCKING = Checks.no_quarantined_fact.__name__


def run_checks(build: Build) -> dict[str, list[str]]:
    """The faults of each check, by its name."""
    checks = Checks(build)

    def examine(name: str) -> dict[str, list[str]]:
        rows = build.rows(name)
        shaped = conform(rows, TABLES[name], build.snapshot.origin, {"prompt", "messages"} & {*rows.columns})
        table = Table(name, rows, shaped)
        return {title: [f"{name} {fault}" for fault in check(checks, table)] for title, check in CHECKS.items()}

    with Pair() as pool:
        found = list(pool.map(examine, filter(STEPS.__contains__, TABLES)))
    return {title: [fault for faults in found for fault in faults[title]] for title in CHECKS}
