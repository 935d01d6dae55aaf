"""Erasures in a lakehouse that the release wrote."""

import json
import os
import subprocess

import pytest

from sediment_assets import load
from sediment_assets.engine.lakehouse.store import LOCAL_REMOTES, Store
from sediment_assets.errors import InputError
from sediment_resources.objects import Folder
from sediment_resources.settings import Settings
from tests.erase.scene import PRIVATE, WORD, Scene, holding, run, tables
from tests.releases.conftest import installed


@pytest.mark.parametrize(("kind", "word"), [("text", WORD), ("session", PRIVATE)])
def test_it_goes_from_all_that_the_release_wrote(tmp_path, monkeypatch, kind, word):
    monkeypatch.delenv("DAGSTER_HOME")
    scene, folder = Scene(tmp_path), Folder(str(tmp_path / "lakehouse"))

    def release(*args, lakehouse="lakehouse"):
        command = [installed() / ".venv/bin/python", "-I", "-c", "from sediment_assets.cli import main; main()", *args]
        environment = os.environ | {"SEDIMENT_LAKEHOUSE": lakehouse}
        return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout

    release("ingest", scene.without)
    release("ingest", scene.files)
    folder.put_json(LOCAL_REMOTES, scene.org.local_remotes)
    release("gc", "--apply")
    release("build", "--policy", "thorough")
    pinned = json.loads(release("build", "--json"))["build_id"]
    release("pin")
    (folder.path / "bundles").mkdir(exist_ok=True)
    release("derive", "--out", "lakehouse/bundles/first")
    assert {key.partition("/")[0] for key in holding(folder, word)} >= {"facts", "current", "staging", "bundles"}

    run("erase", *scene.erasing[kind], "--reason", "private", "--apply")
    assert holding(folder, word) == []
    with pytest.raises(InputError, match=r"erased .*private"):
        load("sft_curated", build=pinned)
    scene.ingest(store := Store())
    if kind == "session":
        release("ingest", scene.without, lakehouse="never")
        scene.ingest(never := Store(Settings(lakehouse="never")), scene.without)
        assert tables(store) == tables(never)
    assert holding(folder, word) == []
