"""Move in from a database that has the tables of Sediment 0.6.1."""

from datetime import datetime

import pytest
import sqlalchemy as sa

from sediment_assets.demo.organisation import said
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.ingest import batches
from sediment_assets.ingest import upstream_database as moving
from sediment_resources.settings import Settings
from tests.conftest import Lake
from tests.ingest.table_rows import everything, one_of_each, order, table_rows
from tests.integration.servers import PASSWORD

TYPES = {bool: sa.Boolean, int: sa.BigInteger, float: sa.Double, datetime: sa.DateTime(timezone=True)}


@pytest.fixture
def database(postgres, org, monkeypatch):
    """Its URL, and a function that brings it up to date with the organisation. Its defaults do not suit a reader."""
    monkeypatch.delenv("SEDIMENT_POSTGRES_URL")
    monkeypatch.setattr(moving, "KEYS_AT_ONCE", 2)
    one_of_each(org)

    def fill():
        with postgres.begin() as connection:
            for name, rows in table_rows(org).items():
                columns = (sa.Column(column, TYPES.get(type(value), sa.Text)) for column, value in rows[0].items())
                (table := sa.Table(name, sa.MetaData(), *columns)).create(connection, checkfirst=True)
                connection.execute(table.delete())
                connection.execute(table.insert(), rows[::-1] if name == "fact_quarantine" else rows)

    fill()
    with postgres.begin() as connection:
        for setting in ("timezone = 'Asia/Kolkata'", "extra_float_digits = 0", "datestyle = German"):
            connection.exec_driver_sql(f"ALTER DATABASE {postgres.url.database} SET {setting}")
    return postgres.url.render_as_string(hide_password=False), fill


def test_the_facts_and_the_log_are_copied_and_then_what_is_new(database, org, lake, sediment):
    (url, fill), canonical = database, Lake(org, Store(Settings(lakehouse="canonical")))
    first = sediment("ingest", url, "--json").json
    assert (first["stored"], first["rejected"]) == (canonical.ingest().stored, {})
    assert everything(lake) == everything(canonical)

    org.wait(days=-30)
    org.call("late", [], said("assistant", "It arrives after newer calls."))
    order(org, org.facts["inference_calls"][1], "release")
    canonical.ingest()
    org.call("s", [], said("assistant", "Of another team."), org_id="other")
    fill()
    ran = sediment("ingest", url, "--json")
    assert ran.json["stored"] == {"inference_calls": 1, "quarantine_records": 1}
    assert (ran.json["redelivered"], ran.json["rejected"]) == (first["stored"], {"other_organisation": 1})
    assert everything(lake) == everything(canonical) and len(lake.shown("inference_calls")) == 3
    assert "/inference_calls, line 4" in ran.err and PASSWORD not in ran.err + str(lake.shown("rejects"))


def test_one_snapshot_is_read_and_nothing_can_be_written(database, postgres, lake, sediment, monkeypatch):
    new_rows = moving._new_rows

    def meanwhile(intake, source, table):
        assert source.rows("SHOW transaction_read_only") == [("on",)]
        with postgres.begin() as connection:
            connection.exec_driver_sql("DELETE FROM ci_outcomes")
        return new_rows(intake, source, table)

    monkeypatch.setattr(moving, "_new_rows", meanwhile)
    assert sediment("ingest", database[0], "--json").json["stored"]["ci_outcomes"] == 1


def test_a_copy_that_breaks_off_shows_no_hidden_fact(database, lake, sediment, monkeypatch):
    append = batches.Batch._append

    def until_calls_are_stored(batch, table, arrivals):
        if lake.store.table("inference_calls").version():
            raise OSError("the disk is full")
        return append(batch, table, arrivals)

    monkeypatch.setattr(batches.Batch, "_append", until_calls_are_stored)
    assert sediment("ingest", database[0]).code == 1
    assert len(lake.shown("inference_calls")) == 1


def test_a_wrong_password_or_another_schema_is_refused(database, postgres, lake, sediment):
    url, _ = database
    ran = sediment("ingest", url.replace(PASSWORD, "hunter2"))
    assert ran.code == 1 and "authentication failed" in ran.err and "hunter2" not in ran.err
    for change, cause in {
        "CREATE TABLE alembic_version AS SELECT '0002' AS version_num": "has the schema 0002",
        "DROP TABLE fact_quarantine": "it lacks fact_quarantine",
    }.items():
        with postgres.begin() as connection:
            connection.exec_driver_sql(change)
        assert cause in sediment("ingest", url).err
    assert not any(lake.store.facts().counts().values())


def test_nothing_is_copied_into_the_demo(demo_lakehouse, database, sediment):
    assert "holds the demo" in sediment("ingest", database[0]).err
