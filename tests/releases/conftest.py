"""The release, installed from the project's history, and lakehouses that it has filled. Both are kept between runs."""

import hashlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

RELEASE = "e9ac949"
CACHE = Path(tempfile.gettempdir()) / "sediment-releases"
FILLING = Path(__file__).with_name("filling.py")


def installed():
    if not ((root := CACHE / RELEASE) / ".venv/installed").exists():
        shutil.rmtree(root, ignore_errors=True)
        subprocess.run(["git", "clone", "-q", Path(__file__).parents[2], root], check=True)
        subprocess.run(["git", "-C", root, "checkout", "-q", RELEASE], check=True)
        subprocess.run(["make", "-s", "-C", root, "install"], check=True)
    return root


def filled(case):
    folder = CACHE / f"{RELEASE}-{hashlib.sha256(FILLING.read_bytes()).hexdigest()[:12]}" / case
    if not (folder / "noted.json").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        kept = {name: value for name, value in os.environ.items() if not name.startswith(("SEDIMENT_", "DAGSTER_"))}
        command = [installed() / ".venv/bin/python", "-I", FILLING, case]
        subprocess.run(command, cwd=folder, env=kept | {"SEDIMENT_ALLOWED_CLONE_HOSTS": "[]"}, umask=0o022, check=True)
    return folder


@pytest.fixture(params=["ingest", "import", "default", "own"])
def old(request, tmp_path, monkeypatch, isolated):
    """The test's lakehouse is a copy of the release's, Dagster and all. `folder` has what the release gave."""
    folder = filled(request.param)
    shutil.copytree(folder / "lakehouse", lakehouse := tmp_path / "lakehouse")
    monkeypatch.delenv("DAGSTER_HOME")
    noted = json.loads((folder / "noted.json").read_text())
    return SimpleNamespace(case=request.param, folder=folder, lakehouse=lakehouse, **noted)
