"""Conversations leave as ATIF, and come back the same."""

import json
from datetime import timedelta

from sediment_assets.demo.transcript import Transcript
from sediment_assets.engine.publishing.exports import all_exports
from sediment_assets.ingest.files import ingest
from tests.sources.examples import Rollout, patch
from tests.sync.laptops import TOKEN


def conversations(folder):
    documents = (json.loads(file.read_bytes()) for file in folder.rglob("*.json"))
    return sorted(([each["session_id"], each["agent"], each["steps"]] for each in documents), key=json.dumps)


def test_an_export_reads_back_as_the_same_conversations(org, lake, sediment, tmp_path, monkeypatch):
    (session := Transcript(cwd="/home/ada/shop")).user(f"Use {TOKEN}.")
    tools = [session.tool("Read", file_path=f"{session.cwd}/{name}") for name in "ab"]
    session.assistant({"type": "thinking", "thinking": "Both."}, "Reading.", *tools)
    for tool in reversed(tools):
        session.result(tool, f"café {tool['id']}")
    session.edit("a.py", "", "a = 1")
    fork = Transcript("fork", session.cwd, session.now + timedelta(hours=1), head=session.head, lines=session.lines[:])
    session.assistant("Done.")
    session.compact("So far.")
    session.assistant("Again.")
    fork.assistant("Forked.")
    (thread := Rollout(tools=[{"type": "custom", "name": "apply_patch"}])).user("go")
    thread.call("apply_patch", patch({"b.py": "b = 1"}))
    thread.say("Patched.")
    for number, each in enumerate((session, fork, thread)):
        (tmp_path / f"{number}.jsonl").write_bytes(each.encode())
    stored = ingest(lake.store, list(map(str, tmp_path.glob("*.jsonl")))).stored["inference_calls"]
    build_id = lake.publish().snapshot.build_id

    assert sediment("export", "atif", "--out", "all", "--json").json["rows"] == 4
    first = conversations(tmp_path / "all")
    answers = [step for _, _, steps in first for step in steps if step["source"] == "agent"]
    assert [sum(key in step for step in answers) for key in ("timestamp", "is_copied_context")] == [stored, 2]
    assert [word in json.dumps(first) for word in (TOKEN, "/home/ada", "Both.", "apply_patch")] == [0, 0, 1, 1]
    chosen = sediment("export", "atif", "--out", "codex", "--where", "agent = 'codex'", "--build", build_id, "--json")
    assert (chosen.json["rows"], conversations(tmp_path / "codex")[0][0]) == (1, thread.id)
    assert [(each.command, len(each.files)) for each in all_exports(lake.store)] == [("atif", 4), ("atif", 1)]
    assert "is not empty" in sediment("export", "atif", "--out", "all").err
    again = ingest(lake.store, [str(tmp_path / "all")])
    assert (again.stored["inference_calls"], again.redelivered["inference_calls"], again.rejected) == (0, stored, {})

    monkeypatch.setenv("SEDIMENT_LAKEHOUSE", str(tmp_path / "second"))
    lake.store = type(lake.store)()
    ingest(lake.store, [str(tmp_path / "all")])
    lake.publish()
    assert sediment("export", "atif", "--out", "back").code == 0
    assert conversations(tmp_path / "back") == first
