"""A user's reader, as the guide writes it."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from sediment_assets.ingest.discovery import transcripts_of
from sediment_assets.ingest.readers import outside_readers
from sediment_resources.mirror.clone import Clone

GUIDE = (Path(__file__).parents[2] / "docs/guides/add-a-source.md").read_text()
BLOCKS = dict(re.findall(r"(?s)```(\w+)\n(.*?)```", GUIDE))
ENTRY = json.loads(BLOCKS["json"])


@pytest.fixture
def install(tmp_path, monkeypatch):
    def save(code=BLOCKS["python"]):
        (tmp_path / "quill_reader.py").write_text(code)
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setenv("SEDIMENT_READERS", "quill_reader")

    outside_readers.cache_clear()
    yield save
    outside_readers.cache_clear()
    sys.modules.pop("quill_reader", None)


def log(path, *entries, encoding="utf-8"):
    path.write_text("".join(json.dumps(entry) + "\r\n" for entry in entries), encoding)
    return path


def test_the_guides_reader(install, sediment, tmp_path):
    install()
    assert sediment("ingest", log(tmp_path / "log.jsonl", ENTRY)).out.split() == BLOCKS["text"].split()
    secret = "sk-" + "a1B2c3D4e5F6" * 3
    more = log(tmp_path / "more.jsonl", ENTRY, {"quill": 1}, ENTRY | {"id": "a2", "ask": secret}, encoding="utf-16")
    ran = sediment("ingest", more, "--json")
    assert ran.json["stored"] == ran.json["redelivered"] == {"inference_calls": 1}
    assert "more.jsonl, line 2: not a valid Quill record: it lacks id" in ran.err
    shown = sediment("show", "inference_calls", "--json").out
    assert ENTRY["answer"] in shown and "quill:a2" in shown and secret not in shown


def test_a_package_names_its_reader(install, sediment, tmp_path, monkeypatch):
    install()
    monkeypatch.delenv("SEDIMENT_READERS")
    (package := tmp_path / "quill-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: quill\nVersion: 1\n")
    (package / "entry_points.txt").write_text(BLOCKS["toml"].replace("project.entry-points.", "").replace('"', ""))
    assert sediment("ingest", log(tmp_path / "log.jsonl", ENTRY), "--json").json["stored"] == {"inference_calls": 1}


def test_an_import_finds_the_sessions_that_worked_in_the_clone(install, tmp_path, monkeypatch):
    install()
    monkeypatch.setenv("HOME", str(tmp_path))
    subprocess.run(["git", "init", "-q", repo := tmp_path / "shop"], check=True)
    (folder := tmp_path / ".quill").mkdir()
    log(folder / "ours.jsonl", ENTRY | {"cwd": str(repo)}, {"quill": 1})
    log(folder / "other.jsonl", ENTRY | {"chat": "c8", "cwd": str(folder)})
    found = transcripts_of(Clone.at(repo))
    assert ([file.key for file in found.files], found.left_out["elsewhere"]) == (["ours.jsonl"], {str(folder): 1})


MISTAKES = {
    "no module": ("from pathlib", "from nowhere", "the readers of quill_reader cannot be loaded"),
    "no reader": ("QUILL = Reader", "QUILL = lambda: Reader", "quill_reader declares no reader"),
    "recognises fails": ('"quill" in entry', 'entry["nothing"]', "the reader quill failed on"),
    "read fails": ("    yield Record", "    assert False\n    yield Record", "the reader quill failed: Assert"),
    "unknown table": ('"inference_calls"', '"calls"', "calls, which is no fact table"),
    "an organisation": ("call, line)", 'call | {"org_id": "acme"}, line)', "must leave org_id out"),
    "bad message": ('"type": "text"', '"type": "prose"', "in a message"),
}


@pytest.mark.parametrize(("old", "new", "said"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_named(install, sediment, tmp_path, old, new, said):
    install(BLOCKS["python"].replace(old, new))
    ran = sediment("ingest", log(tmp_path / "log.jsonl", ENTRY))
    assert ran.code == 1 and said in ran.err
