"""The stored facts that an erasure stands for."""

import json
from collections.abc import Callable, Iterable
from functools import cache

import polars as pl

from sediment_assets.engine.lakehouse.messages import StoredMessages
from sediment_assets.engine.lakehouse.store import Facts
from sediment_assets.engine.quarantine.citations import FACT
from sediment_assets.engine.quarantine.withheld import RECORDED, lines_in, withheld_calls
from sediment_assets.erase.search import holding, strings_of
from sediment_assets.facts.admission import MESSAGE_LISTS
from sediment_assets.facts.barrier import ids_in, users_in
from sediment_assets.facts.catalog import FACTS, LATER_READINGS, LOGGED, STORED
from sediment_assets.facts.erasures import EDITS, NAMED_TOOLS, RANDOM_ID, Reach, exchange_hash, pairs_in
from sediment_assets.facts.masking import REFERENCES, is_free
from sediment_assets.facts.twins import FROM_TRANSCRIPT
from sediment_assets.frames import CALL
from sediment_assets.redaction.fingerprints import Texts
from sediment_assets.shapes.kinds import kind_of
from sediment_assets.sources.canonical import CALL_TABLES

Stored = Callable[[str], pl.LazyFrame]
TELLING_CHARACTERS = 24
"""An exchange with less text of its own could be met again by chance."""
ID_FIELDS = {table: shape.id_field for table, shape in LOGGED.items()} | {"rejects": "reject_id"}
OF_SESSIONS = [table for table, shape in FACTS.items() if "session_id" in shape.model_fields]


def among(column: str, values: Iterable[object]) -> pl.Expr:
    return pl.col(column).is_in(list(values))


def _distinct(rows: pl.LazyFrame, column: str) -> list[str]:
    return rows.select(pl.col(column).drop_nulls().unique().sort()).collect().to_series().to_list()


def readings(stored: Stored) -> pl.LazyFrame:
    """Every reading of every call."""
    columns = [*RECORDED, "raw", "gateway_provider", "model_call_id"]
    return pl.concat(stored(table).select(columns) for table in CALL_TABLES)


def referred_to(calls: pl.LazyFrame, columns: Iterable[str]) -> pl.Series:
    hashes = (calls.select(hash=column).explode("hash") for column in columns)
    return pl.concat(hashes).drop_nulls().unique().collect(engine="streaming")["hash"]


def tools_named(stored: Stored, calls: pl.LazyFrame) -> set[str]:
    """The lists of tools that these calls were offered."""
    used = stored("raw_fragments").filter(pl.col("hash").is_in(referred_to(calls, ["raw"]).implode()))
    named = used.select(definitions_id=pl.col("text").str.extract(NAMED_TOOLS))
    offers = stored("tool_offers").join(calls, on=["gateway_provider", "model_call_id"], how="semi")
    return {*_distinct(named, "definitions_id"), *_distinct(offers, "definitions_id")}


def sessions_of(facts: Facts, is_person: Callable[[str], bool]) -> list[str]:
    tables = (facts.stored(table) for table in OF_SESSIONS if "user_id" in FACTS[table].model_fields)
    named = pl.concat(rows.select("session_id", "user_id") for rows in tables).drop_nulls().unique().collect()
    theirs = among("user_id", (user_id for user_id in named["user_id"].unique() if is_person(user_id)))
    return _distinct(named.lazy().filter(theirs), "session_id")


def _held_by_forks(stored: Stored, sessions: list[str]) -> list[str]:
    """The first calls of those sessions that have none, since a fork was read first and took them all for its own."""
    with_calls = stored("inference_calls").filter(FROM_TRANSCRIPT).select("session_id")
    origins = stored("session_origins").filter(among("session_id", sessions))
    return _distinct(origins.join(with_calls, on="session_id", how="anti"), "origin_id")


def _relatives(stored: Stored, sessions: list[str]) -> list[str]:
    origins = stored("session_origins").select("session_id", "origin_id")
    ties = origins.filter(among("session_id", sessions))
    return _distinct(
        origins.join(ties, on="origin_id", how="semi").filter(~among("session_id", sessions)), "session_id"
    )


def _with_copies(facts: Facts, calls: pl.LazyFrame, ids: list[str]) -> list[str]:
    """These calls, and those that send their words again, quarantined or not."""

    def with_twins(ids: Iterable[str]) -> list[str]:
        named = pl.DataFrame([("inference_calls", key) for key in ids], FACT, orient="row")
        return facts.with_twins(named)["fact_id"].to_list()

    recorded = calls.select(*RECORDED, hidden=among(CALL, ids := with_twins(ids)))
    copies = withheld_calls(recorded, facts.stored("session_origins").collect(), StoredMessages(facts), False).rows
    return with_twins([*ids, *copies[CALL]])


def _exchanges(gone: pl.DataFrame, said: pl.DataFrame, kept: pl.Series) -> list[int]:
    """`said` are the messages of the calls that go, and `kept` the likenesses of those that stay."""
    own = lines_in(said.filter(~pl.col("likeness").is_in(kept.implode())).select("hash", "text"))
    sizes = dict(own.group_by("hash").agg(pl.col("text").str.len_bytes().sum()).iter_rows())
    answers = {*said.filter(pl.col("text").str.starts_with('{"role": "assistant"'))["hash"]}
    likeness = dict(said.select("hash", "likeness").iter_rows())
    pairs = (pair for pair in {*pairs_in(gone.iter_rows(named=True))} if pair[1] in answers)
    telling = (pair for pair in pairs if sum(sizes.get(digest, 0) for digest in pair) >= TELLING_CHARACTERS)
    return sorted({exchange_hash(*map(likeness.__getitem__, pair)) for pair in telling})


def _tool_calls(gone: pl.DataFrame, said: pl.DataFrame) -> list[str]:
    answers = said.filter(pl.col("hash").is_in(gone["output_messages"].explode().implode()))["text"]
    parts = (part for answer in answers for part in json.loads(answer)["parts"])
    return sorted({*(part["id"] for part in parts if part["type"] == "tool_call"), *gone["model_call_id"].drop_nulls()})


def _about(table: str, reach: Reach) -> pl.Expr:
    """Whether a fact is of a session that goes, or tells of a call that does."""
    cut = among("session_id", reach.cuts)
    reasons = [among("session_id", reach.sessions)]
    for column in EDITS.get(table, ()):
        reasons.append(among(column, reach.tool_calls) & (cut | pl.col(column).str.contains(RANDOM_ID)))
    if table == "edit_observations":  # it holds the whole file, with what later calls wrote
        reasons += [(pl.col("session_id") == key) & (pl.col("occurred_at") >= at) for key, at in reach.cuts.items()]
    return pl.any_horizontal(*reasons, cut if table == "session_summaries" else False)


def whole_reach(facts: Facts, sessions: list[str], calls: list[str], is_person: Callable[[str], bool]) -> Reach:
    """Of some sessions and calls, with their copies and the facts about those."""
    stored = cache(facts.stored)
    every, calls = readings(stored), calls + _held_by_forks(stored, sessions)
    ids = _with_copies(facts, every, _distinct(every.filter(among("session_id", sessions) | among(CALL, calls)), CALL))
    gone, others = every.filter(among(CALL, ids)).collect(), every.filter(~among(CALL, ids))
    said, kept = (
        stored("messages").filter(pl.col("hash").is_in(referred_to(rows, MESSAGE_LISTS).implode()))
        for rows in (gone.lazy(), others)
    )
    cuts = gone.filter(~among("session_id", sessions)).group_by("session_id").agg(pl.min("observed_at"))
    reach = Reach(
        sessions=sessions,
        cuts=dict(sorted(cuts.iter_rows())),
        touched=sorted({*sessions, *cuts["session_id"]}),
        relatives=[key for key in _relatives(stored, sessions) if key not in cuts["session_id"]],
        tool_calls=_tool_calls(gone, texts := said.collect()),
        exchanges=_exchanges(gone, texts, kept.select("likeness").collect()["likeness"]),
    )
    rows = {table: stored(table).filter(_about(table, reach)) for table in OF_SESSIONS}
    rows |= {table: stored(table).filter(among(CALL, ids)) for table in CALL_TABLES}
    rows["tool_offers"] = stored("tool_offers").join(gone.lazy(), ["gateway_provider", "model_call_id"], "semi")
    found = {table: _distinct(each, ID_FIELDS[table]) for table, each in rows.items()}
    read_again = (key for table, later in LATER_READINGS.items() if later == "edit_rereadings" for key in found[table])
    found["edit_rereadings"] = _distinct(stored("edit_rereadings").filter(among("fact_id", read_again)), "rereading_id")
    offered = tools_named(stored, gone.lazy())
    found["tool_definitions"] = sorted(offered and offered - tools_named(stored, others))
    names = {*reach.touched, *ids}
    found["rejects"] = [
        row["reject_id"]
        for batch in stored("rejects").collect_batches()
        for row in batch.iter_rows(named=True)
        if not names.isdisjoint(ids_in(row)) or any(map(is_person, users_in(row)))
    ]
    return reach.model_copy(update={"facts": {table: keys for table, keys in found.items() if keys}})


def fault_in_names(facts: Facts, texts: Iterable[bytes]) -> dict[bytes, str]:
    """For each of the texts that stands in an id or a name, why it cannot be erased."""
    faults, sought = dict[bytes, str](), Texts(texts)
    for table, shape in LOGGED.items():
        names = [
            name for name, kind in kind_of(shape).fields.items() if not is_free(name, kind) and kind.dtype == pl.String
        ]
        for column in facts.stored(table).select(names).collect():
            fault = f"it is a part of {table}.{column.name}, by which facts are joined; erase a session or a person"
            faults |= dict.fromkeys(sought.found_in("\0".join(strings_of(column))), fault)
    return faults


def text_reach(facts: Facts, texts: Texts) -> Reach:
    """Of the facts that hold any of the texts, in a column or in a message."""
    rows = {table: holding(facts.stored(table), texts) for table in STORED}
    shared = {table: rows.pop(table)["hash"].implode() for table in REFERENCES}
    refers = pl.any_horizontal(
        pl.col(column).list.eval(pl.element().is_in(shared[table])).list.any()
        for table, columns in REFERENCES.items()
        for column in columns
    )
    for table in CALL_TABLES:
        names = [*{ID_FIELDS[table], CALL, "session_id"}]
        rows[table] = pl.concat([rows[table].select(names), facts.stored(table).filter(refers).select(names).collect()])
    ids = {table: {*found[ID_FIELDS[table]]} for table, found in rows.items()}
    ids["inference_calls"] |= {*rows["call_continuations"][CALL]}
    for table, key in rows["edit_rereadings"].select("fact_table", "fact_id").iter_rows():
        ids[table].add(key)
    touched = {session for table in OF_SESSIONS for session in rows[table]["session_id"]}
    return Reach(touched=sorted(touched), facts={table: sorted(keys) for table, keys in ids.items() if keys})
