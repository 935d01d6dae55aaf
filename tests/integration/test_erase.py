"""Erasures on S3, and from Dagster's PostgreSQL."""

import os

import dagster as dg
import pytest
import sqlalchemy
from chromadb.api.client import SharedSystemClient

from sediment_assets.defs.instance import open_instance
from sediment_assets.engine.lakehouse.store import Store
from sediment_resources.objects import Folder
from tests.erase.conftest import fill
from tests.erase.scene import PRIVATE, TEXT, WORD, Scene, holding, run


def test_the_events_in_postgres_lose_a_text(postgres, lake, tmp_path):
    def found():
        with postgres.connect() as connection:
            names = sqlalchemy.inspect(connection).get_table_names()
            return [name for name in names if WORD in str([*map(tuple, connection.exec_driver_sql(f"TABLE {name}"))])]

    lake.store.claim("acme")
    (tmp_path / "text").write_text(TEXT)
    with open_instance(lake.store) as instance:
        instance.report_runless_asset_event(dg.AssetMaterialization("own_asset", metadata={"row": TEXT}))
        assert "event_logs" in found()
        run("erase", "--text-file", tmp_path / "text", "--reason", "leak", "--ahead", "--apply")
        assert found() == []
        assert instance.get_latest_materialization_event(dg.AssetKey("own_asset"))


def erase_both(scene, store):
    def found(word):
        return [holding(store.objects, word), holding(Folder(str(store.local_folder)), word)]

    for kind, word in (("text", WORD), ("session", PRIVATE)):
        assert all(found(word))
        run("erase", *scene.erasing[kind], "--reason", "private", "--apply")
        assert found(word) == [[], []]
        assert not scene.ingest(store).stored
        assert found(word) == [[], []]


@pytest.mark.skipif(not os.environ.get("BUILDS"), reason="its builds take minutes; `make erase-s3` runs it")
def test_nothing_is_left_in_the_bucket_or_the_cache(s3, tmp_path, monkeypatch):
    monkeypatch.delenv("DAGSTER_HOME")
    monkeypatch.setenv("SEDIMENT_CHROMA", str(tmp_path / "chroma"))
    fill(scene := Scene(tmp_path), store := Store(), tmp_path)
    erase_both(scene, store)
    SharedSystemClient.clear_system_cache()
