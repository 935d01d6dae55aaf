"""From five agents' own folders, and from a checkpoint, to a commit."""

import json

import polars as pl

from sediment_assets.ingest.discovery import agent_files, agent_folders, transcripts_of
from sediment_assets.ingest.importing import import_clone, registration_of
from sediment_assets.ingest.unread import in_agent_folders
from sediment_resources.mirror.checkpoints import Checkpoints
from sediment_resources.mirror.clone import Clone
from tests.sources.agents import AGENTS, KEPT, OLD, SESSION, WRITTEN, cursor, opencode, save_in_database
from tests.sources.examples import jsonl

FILES = {
    "gemini-cli": ".gemini/tmp/shop/chats/session-1.jsonl",
    "pi": ".pi/agent/sessions/--shop--/1.jsonl",
    "copilot": ".copilot/session-state/1/events.jsonl",
    "cursor": f".cursor/projects/shop/agent-transcripts/{SESSION}004/{SESSION}004.jsonl",
}
DATABASE = ".local/share/opencode/opencode.db"


def test_each_agents_edit_is_followed_to_its_commit(desk, tmp_path):
    commits = {}
    for agent, make in AGENTS.items():
        text = json.dumps(make(str(desk.path), start=desk.session.now))
        lines = json.loads(text.replace("cart.py", f"{agent}.py").replace("prices", f"{agent[:2]}_{len(agent)}_prices"))
        if agent == "opencode":
            save_in_database(tmp_path / "home" / DATABASE, lines)
        else:
            (file := tmp_path / "home" / FILES[agent]).parent.mkdir(parents=True)
            file.write_bytes(jsonl(lines))
        desk.wait(minutes=5)
        code = WRITTEN.replace(OLD, KEPT).replace("prices", f"{agent[:2]}_{len(agent)}_prices")
        commits[agent] = desk.commit({f"{agent}.py": code})
    clone = Clone.at(desk.path)
    import_clone(desk.lake.store, registration_of(clone), transcripts_of(clone).files)
    build, agent = desk.lake.build("thorough"), pl.col("inference_call_id").str.extract("^([^:]+)")
    assert set(build.rows("edit_survivals").select(agent, "commit_sha").drop_nulls().rows()) == set(commits.items())
    told = sorted(set(AGENTS) - {"cursor"})
    assert sorted(build.rows("check_runs").select(agent, "verdict").rows()) == [(name, "failed") for name in told]
    shipped = build.rows("sft_shipped")
    assert set(shipped["agent"]) == set(AGENTS) and shipped.filter(agent="cursor").height == 1  # its first response
    assert [sorted(build.rows(table)["agent"]) for table in ("rlvr_rollouts", "nemo_gym_rollouts")] == [told] * 2
    assert "results_omitted" in build.rows("skips")["reason"]


def test_a_database_is_read_by_the_session_and_only_where_it_changed(desk, tmp_path, caplog):
    def add(name, folder):
        header, *messages = opencode(str(folder))
        save_in_database(database, [{"info": header["info"] | {"id": name}}, *messages])

    def look(marks):
        unread = in_agent_folders(Clone.at(desk.path), agent_folders(), marks)
        return [file.name for file in unread.files], unread.marks

    database = tmp_path / "home" / DATABASE
    add("ours", desk.path)
    add("other", tmp_path)
    names, marks = look({})
    add("later", desk.path)
    assert (names, look(marks)[0]) == ([f"{database}#ours"], [f"{database}#later"])
    database.write_text("no database")
    assert agent_files(agent_folders()) == [] and f"{database} cannot be read" in caplog.text


def test_a_checkpoint_names_the_session_that_its_transcript_does_not(desk):
    named = {"checkpoint_id": "abcdef", "session_id": "named", "created_at": "2026-01-05T09:30:00.123456789Z"}
    files = {"ab/cdef/0/metadata.json": json.dumps(named), "ab/cdef/0/full.jsonl": jsonl(cursor(str(desk.path)))}
    desk.keep("refs/heads/entire/checkpoints/v1", files)
    clone = Clone.at(desk.path)
    import_clone(desk.lake.store, registration_of(clone), [], Checkpoints(clone.git, clone.refs()))
    assert desk.lake.store.facts().visible("inference_calls").collect()["session_id"].to_list() == ["named"] * 5
