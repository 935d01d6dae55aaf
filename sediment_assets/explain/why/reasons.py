"""For calls and a table: the rows that hold each call, or why none does. It all follows from the declarations.

A table sifts its first input. A call that is in none of its skips was stopped earlier, and is traced there.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import polars as pl
import polars.selectors as cs

from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import SKIP_LOG, STEPS, TRAINING
from sediment_assets.engine.quarantine.citations import CITED_CALLS
from sediment_assets.engine.table import Doubt, Table, apply
from sediment_assets.frames import CALL, COMMIT, field_of_each
from sediment_assets.policy.policy import SECTIONS
from sediment_assets.tables.attribution.attributions import attributions
from sediment_assets.tables.sessions.openings import openings

REASON = ["stage", "reason", "meaning", "detail"]
UNDECLARED = "The table does not say what this reason means."
RECIPE_OFF = ("recipe_off", "The policy does not fill this table; thorough does.")
T = TypeVar("T")


def _once_a_build(answer: Callable[[Build, str], T]) -> Callable[[Build, str], T]:
    """Many tables ask the same of a few steps, and by many paths."""
    answers = WeakKeyDictionary[Build, dict[str, T]]()

    def remembered(build: Build, name: str) -> T:
        if name not in (known := answers.setdefault(build, {})):
            known[name] = answer(build, name)
        return known[name]

    return remembered


def _rows(build: Build, name: str) -> pl.LazyFrame:
    return build.rows(name).lazy() if name in STEPS else build.facts.visible(name)


@_once_a_build
def _is_empty(build: Build, name: str) -> bool:
    return not _rows(build, name).select(pl.len()).collect().item()


def frames_read(table: Table) -> list[str]:
    return [name for name, kind in table.inputs.items() if kind is pl.DataFrame]


def _cited(columns: pl.Schema) -> pl.Expr | None:
    """The list of the calls that each row cites."""
    cited = [pl.concat_list(name) for name in cs.expand_selector(columns, CITED_CALLS)]
    if isinstance(turns := columns.get("turns"), pl.List) and isinstance(turns.inner, pl.Struct):
        cited += [field_of_each("turns", CALL)] * (CALL in turns.inner.to_schema())
    return pl.concat_list(cited).alias(CALL) if cited else None


def held_calls(rows: pl.LazyFrame, calls: pl.DataFrame) -> pl.LazyFrame | None:
    """Each of these calls with each `row`, from 1, that cites it. A row that cites none stands for its session.

    None if the rows are about neither calls nor sessions.
    """
    columns, number = rows.collect_schema(), pl.int_range(1, pl.len() + 1).alias("row")
    if (cited := _cited(columns)) is not None:
        return rows.select(number, cited).explode(CALL).join(calls.lazy(), on=CALL, how="semi").unique()
    if columns.get("session_id") == pl.String:
        return rows.select(number, "session_id").join(calls.lazy(), on="session_id").select("row", CALL)
    return None


def all_calls(build: Build) -> pl.DataFrame:
    """Each call's `place`, id and session."""
    return build.rows(openings).select(CALL, "session_id").with_row_index("place")


@_once_a_build
def _holding(build: Build, name: str) -> pl.Series | None:
    """Whether a step or fact table holds the call at each place."""
    columns = (rows := _rows(build, name)).collect_schema()
    if (cited := _cited(columns)) is None and columns.get("session_id") != pl.String:
        return None
    ids = rows.select("session_id" if cited is None else cited.explode()).collect().to_series()
    return all_calls(build)[ids.name].is_in(ids.implode())


def _absent(build: Build, name: str, calls: pl.DataFrame) -> pl.DataFrame | None:
    return None if (held := _holding(build, name)) is None else calls.filter(~held.gather(calls["place"]))


def with_meanings(skips: pl.DataFrame, table: Table) -> pl.DataFrame:
    return skips.with_columns(meaning=pl.col("reason").replace_strict(table.reasons, default=pl.lit(UNDECLARED)))


def _refusals(build: Build, table: Table) -> pl.DataFrame:
    doubts = [reason for reason, meaning in table.reasons.items() if isinstance(meaning, Doubt)]
    return with_meanings(build.skips(table).filter(~pl.col("reason").is_in(doubts)), table)


def _recorded(build: Build, table: Table, calls: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """The skips that name a call, then those about its whole session, then those about a commit of its own."""
    if (skips := _refusals(build, table)).is_empty():
        return
    yield skips.join(calls, on=CALL)
    if table.shared_skips:
        yield apply(table.shared_skips, build.provider(table), skips).join(calls, on=CALL)
    wide = skips.filter(pl.col(CALL).is_null(), pl.col("fact_id").is_null()).drop(CALL)
    of_session = pl.col("commit_sha").is_null() | pl.col("unit").is_in(["session", "segment"])
    if (of_sessions := wide.filter(of_session)).height:
        yield of_sessions.unique(["session_id", *REASON]).join(calls, on="session_id")
    if (of_commits := wide.filter(~of_session)).height:
        made = build.rows(attributions).select(CALL, *COMMIT).join(calls.rename({"session_id": "maker"}), on=CALL)
        yield of_commits.join(made, on=COMMIT).filter(pl.coalesce("session_id", "maker") == pl.col("maker"))


def _because(calls: pl.DataFrame, reason: str, meaning: str) -> pl.DataFrame:
    none = pl.lit(None, pl.String)
    return calls.with_columns(stage=none, reason=pl.lit(reason), meaning=pl.lit(meaning), detail=none)


@_once_a_build
def is_off(build: Build, name: str) -> bool:
    """Whether a step is empty because the policy says so, or lacks a section that it, or what it sifts, asks for."""
    if name not in STEPS:
        return False
    sections = (getattr(build.snapshot.policy, SECTIONS[k]) for k in STEPS[name].inputs.values() if k in SECTIONS)
    lacking = None in sections or any(is_off(build, sifted) for sifted in frames_read(STEPS[name])[:1])
    return name in build.snapshot.policy.tables.unbuilt or (lacking and _is_empty(build, name))


def _stopped_in(build: Build, name: str, calls: pl.DataFrame, *, infer: bool) -> Iterator[pl.DataFrame]:
    """Reasons for those of the calls that an earlier step or a fact table lacks."""
    if (absent := _absent(build, name, calls)) is None:
        yield from _recorded(build, STEPS[name], calls) if name in STEPS else ()
    elif absent.height and name in STEPS:
        yield from _explanations(build, STEPS[name], absent, infer=infer)
    elif infer:
        yield _because(absent, f"no_{name}", f"No row of {name} is about the call or its session.")


def _explanations(build: Build, table: Table, calls: pl.DataFrame, *, infer: bool = True) -> Iterator[pl.DataFrame]:
    """Reasons for calls that a step lacks, the most specific first. Without `infer`, only those in `skips`."""
    yield from _recorded(build, table, calls)
    if infer and is_off(build, table.name):
        yield _because(calls, *RECIPE_OFF)
    sifted, among = frames_read(table)[:1], [case.among for case in table.otherwise]
    for name in dict.fromkeys(filter(None, sifted + among)):
        yield from _stopped_in(build, name, calls, infer=infer and all(among))
    for name in STEPS.keys() & sifted:  # a step may keep a row, and mark it as one that later steps cannot use
        yield _refusals(build, STEPS[name]).join(calls, on=CALL)
    if not infer:
        return
    for reason, meaning, step in table.otherwise:
        held = _holding(build, step) if step else None
        yield _because(calls if held is None else calls.filter(held.gather(calls["place"])), reason, meaning)
    if build.snapshot.policy.upstream and table.name in TRAINING and _is_empty(build, table.name):
        yield _because(calls, *RECIPE_OFF)
    yield _because(calls, "not_selected", f"{table.name} gave no row for the call, and recorded no reason.")


def reasons_for(build: Build, table: Table, calls: pl.DataFrame) -> pl.DataFrame:
    """For those of `all_calls` that a table lacks, each reason why. `stage` is null if it is not in `skips`."""
    reasons = [_because(calls.clear(), "", "").select("place", CALL, *REASON)]
    if (absent := _absent(build, table.name, calls)) is None or absent.is_empty():
        return reasons[0]
    left = absent["place"]
    for found in _explanations(build, table, absent):
        reasons.append(found.select(reasons[0].columns).filter(pl.col("place").is_in(left.implode())))
        if (left := left.filter(~left.is_in(reasons[-1]["place"].implode()))).is_empty():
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


@_once_a_build
def _empty_inputs(build: Build, name: str) -> set[str]:
    empty = {read for read in frames_read(STEPS[name]) if _is_empty(build, read)}
    private = {read for read in empty if read in STEPS and not STEPS[read].published}
    return (empty - private).union(*(_empty_inputs(build, read) for read in private))


def account(build: Build, name: str) -> Account:
    """Account for every call, so that an empty table says why. It reads no text."""
    table, calls, rows = STEPS[name], all_calls(build), build.rows(name)
    if name == SKIP_LOG or (held := _holding(build, name)) is None:
        count, reasons = None, with_meanings(build.skips(table), table)
    else:
        count, reasons = int(held.sum()), reasons_for(build, table, calls)
        first = reasons.filter(pl.col("place").is_duplicated()).sort("reason").unique("place", keep="first")
        reasons = pl.concat([reasons.filter(pl.col("place").is_unique()), first])
    counts = reasons.group_by("reason").agg(pl.col("meaning").unique().sort().str.join(" Or: "), pl.len())
    counts = counts.sort("len", "reason", descending=[True, False])
    empty = sorted(_empty_inputs(build, name)) if rows.is_empty() else []
    return Account(rows.height, calls.height, count, [Reason(*each) for each in counts.rows()], empty)
