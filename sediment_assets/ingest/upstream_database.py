"""Copy the facts and the quarantine log of a Sediment 0.6.1 database. Only the rows that are new are fetched."""

import logging
from collections.abc import Iterator

import polars as pl

from sediment_assets.errors import InputError
from sediment_assets.facts.catalog import LOGGED, SEED_FACTS, stored_schema
from sediment_assets.facts.records import MAX_RECORD_BYTES, Line, Reading
from sediment_assets.ingest.intake import Intake
from sediment_assets.sources.lines import too_large
from sediment_assets.sources.table_rows import LOG, REVISION, TABLES, as_fact
from sediment_resources.postgres import Database, snapshot

SCHEMA_VERSION = "0011_inference_call_aliases"
KEYS_AT_ONCE = 100_000
ROWS_AT_ONCE, CALLS_AT_ONCE = 200, 10  # a call may be of 25 MiB
log = logging.getLogger("sediment")


def _check(database: Database) -> None:
    if missing := [name for name in TABLES.values() if database.rows("SELECT to_regclass(%s)", name) == [(None,)]]:
        raise InputError(f"{database.name} is not a database of Sediment 0.6.1: it lacks {', '.join(missing)}")
    if database.rows("SELECT has_table_privilege(to_regclass('alembic_version'), 'SELECT')") == [(True,)]:
        for (version,) in database.rows("SELECT version_num FROM alembic_version"):
            if version != SCHEMA_VERSION:
                raise InputError(
                    f"{database.name} has the schema {version}, and only that of Sediment 0.6.1, {SCHEMA_VERSION}, "
                    "is read; upgrade an older one with that release's `sediment db upgrade`"
                )


def _new_rows(intake: Intake, database: Database, table: str) -> Iterator[Reading]:
    """No column says when a row arrived, so every key is compared. A row's line is its place in its table."""
    name, id_field = TABLES[table], LOGGED[table].id_field
    key = {column: stored_schema(table)[column] for column in (id_field, "org_id", LOGGED[table].clock_field)}
    listing = f"SELECT {', '.join(key)} FROM {name}" + (f" ORDER BY {REVISION}" if table == LOG else "")
    fetching = f"SELECT {id_field}, row_to_json(t)::text FROM {name} t WHERE {id_field} = ANY(%s)"
    for number, batch in enumerate(database.batches(listing, KEYS_AT_ONCE)):
        keys = pl.DataFrame(batch, key, orient="row").with_row_index("line", number * KEYS_AT_ONCE + 1)
        stored = intake.store.lookup(table).find(id_field, keys[id_field]).select(*key)
        new = keys.join(stored.collect(), on=list(key), how="anti", maintain_order="left").select("line", id_field)
        if known := keys.height - new.height:
            intake.summary.redelivered[table] += known
        for wanted in new.iter_slices(CALLS_AT_ONCE if table == "inference_calls" else ROWS_AT_ONCE):
            log.info("%s: row %d", name, wanted["line"][0])
            texts = dict(database.rows(fetching, wanted[id_field].to_list()))
            for place, fact_id in wanted.iter_rows():
                line = Line(place, texts[fact_id].encode())
                yield too_large(*line) if len(line.text) > MAX_RECORD_BYTES else as_fact(table, line)


def move_in(intake: Intake, url: str) -> None:
    with snapshot(url) as database:
        _check(database)
        firsts = (row for table in SEED_FACTS for row in database.rows(f"SELECT org_id FROM {table} LIMIT 1"))
        if first := next(firsts, None):
            intake.store.claim(first[0])
        for table, name in TABLES.items():
            intake.add(f"{database.name}/{name}", _new_rows(intake, database, table))
            if table == LOG:  # it lands first, so that a copy that breaks off shows no fact that Sediment hides
                intake.flush()
