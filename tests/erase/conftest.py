"""One lakehouse with all that the product keeps, made once. Records name its paths, so it is put back in its place."""

import os
import shutil
from datetime import timedelta
from functools import cached_property
from types import SimpleNamespace

import chromadb
import pytest
from chromadb.api.client import SharedSystemClient

from sediment_assets.engine.build import Build
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import current_build, snapshot_of
from sediment_assets.engine.publishing.gc import collect
from sediment_assets.export.bundle.nightly import publish_bundle
from sediment_resources.settings import Settings
from tests.erase.scene import PRIVATE, SESSION, TEXT, Scene, publish, run, tables

MEMORIES = {"session-plain": "Nothing much.", "session-text": f"It was given {TEXT}.", SESSION: f"About {PRIVATE}."}


def collection(folder):
    client = chromadb.PersistentClient(str(folder), settings=chromadb.Settings(anonymized_telemetry=False))
    return client.get_or_create_collection("sessions", embedding_function=None)


def fill(scene, store, folder):
    """Ingest, merge files, build under two policies, pin, bundle, export and tag memories."""
    scene.ingest(store, scene.without)
    before = publish(store).snapshot.build_id
    run("pin", "--note", "before the private session")
    scene.ingest(store)
    collect(store, timedelta(hours=1), apply=True)  # a merge writes statistics into the log, and a checkpoint
    publish(store, "sediment-0.6.1")
    run("build")
    run("pin", "--note", f"with {TEXT}")
    record = current_build(store)
    publish_bundle(Build(store, snapshot_of(store, record.build_id)), record)
    run("derive", "--out", folder / "bundle")
    run("export", "sft", "--out", folder / "exported")
    for place, (session, summary) in enumerate(MEMORIES.items()):
        metadata = {"sessionId": session, "note": summary}
        collection(folder / "chroma").add(f"summary_{session}", [[1.0, place]], metadata, summary)
    run("rewards", "sync")
    for log in store.local_folder.glob("state/dagster/storage/*/compute_logs/*.out"):  # as a user's asset might
        log.write_text(f"row: {TEXT}\nrow of {SESSION}: {PRIVATE}\nanother line\n")
    return SimpleNamespace(before=before, pinned=record.build_id)


class Kept:
    def __init__(self, root):
        self.root, self.live, self.scene = root, root / "live", Scene(root)
        self.live.mkdir()
        self.settings = {
            "SEDIMENT_LAKEHOUSE": str(self.live / "lakehouse"),
            "SEDIMENT_CHROMA": str(self.live / "chroma"),
            "SEDIMENT_ALLOWED_CLONE_HOSTS": "[]",
        }

    def fill(self):
        self.builds = fill(self.scene, Store(), self.live)
        SharedSystemClient.clear_system_cache()
        shutil.copytree(self.live, self.root / "copy")

    def restored(self):
        SharedSystemClient.clear_system_cache()
        shutil.rmtree(self.live)
        shutil.copytree(self.root / "copy", self.live)
        return Store()

    @cached_property
    def never_had_it(self):
        self.scene.ingest(store := Store(Settings(lakehouse=str(self.root / "never"))), self.scene.without)
        return tables(store)


@pytest.fixture(scope="session")
def _kept(tmp_path_factory):
    kept = Kept(tmp_path_factory.mktemp("erase"))
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("SEDIMENT_", "DAGSTER_HOME"))]:
            patch.delenv(name)
        for name, value in kept.settings.items():
            patch.setenv(name, value)
        kept.fill()
    return kept


@pytest.fixture
def kept(_kept, isolated, monkeypatch):
    monkeypatch.delenv("DAGSTER_HOME")
    for name, value in _kept.settings.items():
        monkeypatch.setenv(name, value)
    yield _kept
    SharedSystemClient.clear_system_cache()
