"""For calls and a table: the rows that hold each call, or why none does. It all follows from the declarations.

A table sifts its first input. A call that is in none of its skips was stopped earlier, and is traced there.
"""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl
import polars.selectors as cs

from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import SKIP_LOG, STEPS
from sediment_assets.engine.quarantine.citations import CITED_CALLS
from sediment_assets.engine.table import Doubt, Table, apply
from sediment_assets.frames import CALL, COMMIT, field_of_each
from sediment_assets.policy.policy import SECTIONS
from sediment_assets.tables.attribution.attributions import attributions
from sediment_assets.tables.sessions.openings import openings

REASON = ["stage", "reason", "meaning", "detail"]
UNDECLARED = "The table does not say what this reason means."
RECIPE_OFF = ("recipe_off", "The policy does not fill this table; thorough does.")


def _rows(build: Build, name: str) -> pl.LazyFrame:
    return build.rows(name).lazy() if name in STEPS else build.facts.visible(name)


def _is_empty(build: Build, name: str) -> bool:
    return not _rows(build, name).select(pl.len()).collect().item()


def _frames_read(table: Table) -> list[str]:
    return [name for name, kind in table.inputs.items() if kind is pl.DataFrame]


def held_calls(rows: pl.LazyFrame, calls: pl.DataFrame) -> pl.LazyFrame | None:
    """Each of these calls with each `row`, from 1, that cites it. A row that cites none stands for its session.

    None if the rows are about neither calls nor sessions.
    """
    columns, number = rows.collect_schema(), pl.int_range(1, pl.len() + 1).alias("row")
    cited = [pl.concat_list(name) for name in cs.expand_selector(columns, CITED_CALLS)]
    if isinstance(columns.get("turns"), pl.List):
        cited.append(field_of_each("turns", CALL))
    if cited:
        each = rows.select(number, pl.concat_list(cited).alias(CALL)).explode(CALL)
        return each.join(calls.lazy(), on=CALL, how="semi").unique()
    if "session_id" in columns:
        return rows.select(number, "session_id").join(calls.lazy(), on="session_id").select("row", CALL)
    return None


def _absent(build: Build, name: str, calls: pl.DataFrame) -> pl.DataFrame | None:
    held = held_calls(_rows(build, name), calls)
    return None if held is None else calls.lazy().join(held, on=CALL, how="anti").collect()


def with_meanings(skips: pl.DataFrame, table: Table) -> pl.DataFrame:
    return skips.with_columns(meaning=pl.col("reason").replace_strict(table.reasons, default=pl.lit(UNDECLARED)))


def _recorded(build: Build, table: Table, calls: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """The skips that name a call, then those about its whole session, then those about a commit of its own."""
    doubts = [reason for reason, meaning in table.reasons.items() if isinstance(meaning, Doubt)]
    if (skips := build.skips(table).filter(~pl.col("reason").is_in(doubts))).is_empty():
        return
    skips, ids = with_meanings(skips, table), calls.select(CALL)
    yield skips.join(ids, on=CALL)
    if table.shared_skips:
        yield apply(table.shared_skips, build.provider(table), skips).join(ids, on=CALL)
    wide = skips.filter(pl.col(CALL).is_null(), pl.col("fact_id").is_null()).drop(CALL)
    of_session = pl.col("commit_sha").is_null() | pl.col("unit").is_in(["session", "segment"])
    yield wide.filter(of_session).unique(["session_id", *REASON]).join(calls, on="session_id")
    if (of_commits := wide.filter(~of_session)).height:
        made = build.rows(attributions).select(CALL, *COMMIT, maker="session_id").join(ids, on=CALL)
        yield of_commits.join(made, on=COMMIT).filter(pl.coalesce("session_id", "maker") == pl.col("maker"))


def _because(calls: pl.DataFrame, reason: str, meaning: str) -> pl.DataFrame:
    none = pl.lit(None, pl.String)
    return calls.with_columns(stage=none, reason=pl.lit(reason), meaning=pl.lit(meaning), detail=none)


def _is_off(build: Build, name: str) -> bool:
    """Whether a step is empty because the policy lacks a section that it, or what it sifts, asks for."""
    if name not in STEPS or not _is_empty(build, name):
        return False
    sections = (getattr(build.snapshot.policy, SECTIONS[k]) for k in STEPS[name].inputs.values() if k in SECTIONS)
    return None in sections or any(_is_off(build, sifted) for sifted in _frames_read(STEPS[name])[:1])


def _explanations(build: Build, table: Table, calls: pl.DataFrame, *, infer: bool = True) -> Iterator[pl.DataFrame]:
    """Reasons for calls that a step lacks, the most specific first. Without `infer`, only those in `skips`."""
    yield from _recorded(build, table, calls)
    if infer and _is_off(build, table.name):
        yield _because(calls, *RECIPE_OFF)
    deeper = infer and all(case.among for case in table.otherwise)
    for name in dict.fromkeys([*_frames_read(table)[:1], *(case.among for case in table.otherwise if case.among)]):
        absent = _absent(build, name, calls)
        if name in STEPS and absent is None:
            yield from _recorded(build, STEPS[name], calls)
        elif absent is not None and absent.height:
            if name in STEPS:
                yield from _explanations(build, STEPS[name], absent, infer=deeper)
            elif deeper:
                yield _because(absent, f"no_{name}", f"No row of {name} is about the call or its session.")
    if not infer:
        return
    for case in table.otherwise:
        absent = _absent(build, case.among, calls) if case.among else None
        yield _because(calls if absent is None else calls.join(absent, on=CALL, how="anti"), case.reason, case.meaning)
    if build.snapshot.policy.upstream and table.group == "training" and _is_empty(build, table.name):
        yield _because(calls, *RECIPE_OFF)
    yield _because(calls, "not_selected", f"{table.name} gave no row for the call, and recorded no reason.")


def reasons_for(build: Build, table: Table, calls: pl.DataFrame) -> pl.DataFrame:
    """Why a table holds none of these calls. A call may have several. `stage` is null if one is not in `skips`."""
    left = calls.select(CALL, "session_id")
    reasons = [_because(left.clear(), "", "").select(CALL, *REASON)]
    for found in _explanations(build, table, left) if left.height else ():
        if found.height:
            reasons.append(found.select(CALL, *REASON).join(left, on=CALL, how="semi"))
            if (left := left.join(found, on=CALL, how="anti")).is_empty():
                break
    return pl.concat(reasons)


class Reason(NamedTuple):
    reason: str
    meaning: str
    count: int  # type: ignore[assignment]


class Account(NamedTuple):
    """What a table made of the build's calls."""

    rows: int
    calls: int
    """All that the build has."""
    held: int | None
    """Those that a row cites, or whose session has a row. None if the table is about neither calls nor sessions."""
    left_out: list[Reason]
    """Each other call once, the commonest reason first. If `held` is None, the table's skips instead."""
    empty_inputs: list[str]
    """If the table is empty: the fact tables and tables that it reads, and that are empty too."""


def _empty_inputs(build: Build, table: Table) -> set[str]:
    empty = {name for name in _frames_read(table) if _is_empty(build, name)}
    private = {name for name in empty if name in STEPS and not STEPS[name].published}
    return (empty - private).union(*(_empty_inputs(build, STEPS[name]) for name in private))


def account(build: Build, name: str) -> Account:
    """Account for every call, so that an empty table says why. It reads no text."""
    table, calls, rows = STEPS[name], build.rows(openings).select(CALL, "session_id"), build.rows(name)
    held = None if name == SKIP_LOG else held_calls(rows.lazy(), calls)
    if held is None:
        count, reasons = None, with_meanings(build.skips(table), table)
    else:
        left = calls.lazy().join(held, on=CALL, how="anti").collect()
        count, reasons = calls.height - left.height, reasons_for(build, table, left)
        reasons = reasons.sort("reason").unique(CALL, keep="first")
    counts = reasons.group_by("reason", "meaning").len().sort(-pl.col("len").cast(pl.Int64), "reason", "meaning")
    empty = sorted(_empty_inputs(build, table)) if rows.is_empty() else []
    return Account(rows.height, calls.height, count, [Reason(*each) for each in counts.rows()], empty)
