"""Records that tie a session to a commit."""

import json

import pytest

from sediment_assets.demo.organisation import said
from sediment_assets.frames import tally
from sediment_assets.tables.attribution.commit_links import git_ai_links


def git_ai_note(credits, **agents):
    described = {
        table: {key: {"agent_id": {"tool": "claude", "id": session}} for key, session in sessions.items()}
        for table, sessions in agents.items()
    }
    return f"{credits}---\n{json.dumps({'schema_version': 'authorship/3.0.0'} | described)}"


def bash(desk, command, output):
    desk.session.assistant(tool := desk.session.tool("Bash", command=command))
    desk.session.result(tool, output)
    desk.session.assistant("Done.")


@pytest.fixture
def linked(desk):
    """A commit of each kind, none of which carries an edit."""
    shas = {"sediment_note": desk.commit({"a": "1"})}
    stamp = {"tool": "claude-code", "session_id": "session", "stamped_at": ""}
    desk.git("notes", "--ref=sediment", "add", "--message", json.dumps({"v": 1, "sessions": [stamp]}))
    desk.git("notes", "--ref=ai", "add", "--message", "garbage")
    shas["git_ai_note"] = desk.commit({"a": "2"})
    desk.git("notes", "--ref=ai", "add", "--message", git_ai_note("a\n  s_1::t_2 1\n", sessions={"s_1": "session"}))
    squashed = "Squash\n\n* One\n\nEntire-Checkpoint: 0123456789ab\n\n* Two\n\nEntire-Checkpoint: ffffffffffff\n\nEnd"
    shas["entire_trailer"] = desk.commit({"a": "3"}, squashed)
    shas["printed_sha"] = desk.commit({"a": "4"})
    bash(desk, "git commit -am Four", f"[main {shas['printed_sha'][:7]}] Four\n 1 file changed")
    bash(desk, "git -C /scratch commit -m Try", "[main (root-commit) 1234567] Try")
    bash(desk, "cat old.log", f"[main {shas['git_ai_note'][:7]}] Two")
    desk.checkpoint("0123456789ab", "2026-01-05-session")
    return shas


def test_each_kind_reaches_the_rollout(linked, desk, lake):
    build = desk.imported()
    links = lake.shown("commit_links", build)
    assert sorted((link["kind"], link["commit_sha"], link["session_id"]) for link in links) == sorted(
        (kind, sha, "session") for kind, sha in linked.items()
    )
    assert tally(build.skips("commit_links")) == {
        "checkpoint_not_found": 1,
        "commit_not_found": 1,
        "note_unreadable": 1,
    }
    [rollout] = lake.shown("rollouts", build)
    assert {commit["commit_sha"] for commit in rollout["commits"]} == set(linked.values())
    assert rollout["attribution_source"] == "git_notes"


def test_a_policy_chooses_the_kinds(linked, desk, lake, tmp_path):
    (policy := tmp_path / "p.toml").write_text('schema_version = 1\nlinks.kinds = ["git_ai_note"]')
    assert desk.imported(policy=str(policy)).rows("noted_sessions")["commit_sha"].to_list() == [linked["git_ai_note"]]
    assert lake.build("sediment-0.6.1").rows("commit_links").is_empty()


@pytest.mark.parametrize(
    ("note", "sessions"),
    [
        (git_ai_note('"a b.py"\n  d997 1-4,9\n  h_31 5\n', prompts={"d997": "old", "e000": "idle"}), {"old"}),
        (git_ai_note("", prompts={}), set()),
        (git_ai_note("a\n  s_1::t_1 1\n", sessions={"s_1": 7}), {"note_unreadable"}),
        ("a\n  s_1 1\n---\n[]", {"note_unreadable"}),
    ],
)
def test_git_ai_credits_only_sessions_with_lines(note, sessions):
    assert {session or reason for _, session, reason, _ in git_ai_links([("c", note.encode())])} == sessions


def test_git_ai_looks_a_key_up_in_the_other_notes():
    notes = {
        "crediting": git_ai_note("a\n  d997 1\n  s_1::t_1 2\n  ffff 3\n  e000 4\n"),
        "one": git_ai_note("", prompts={"d997": "old", "e000": "this"}, sessions={"s_1": "new"}),
        "other": git_ai_note("a\n  e000 1\n", prompts={"e000": "that"}),
    }
    assert set(git_ai_links((sha, note.encode()) for sha, note in notes.items())) == {
        ("crediting", "old", None, None),
        ("crediting", "new", None, None),
        ("crediting", None, "note_key_unresolved", "ffff"),
        ("crediting", None, "note_key_unresolved", "e000"),
        ("other", "that", None, None),
    }


def test_a_late_note_counts_and_a_quarantined_observation_does_not_come_back(org, lake):
    api = org.repository("api", "1")
    org.call("s", [], said("assistant", "ok"))
    hidden = api.commit({"a": "1"})
    api.push("s")
    late = api.commit({"a": "2"})
    api.push()
    api.git("notes", "--ref=sediment", "copy", hidden, late)
    api.git("fetch", ".", "refs/notes/sediment:refs/notes/ai")
    [observation] = org.facts["session_commit_observations"]
    order = {"fact_table": "session_commit_observations", "fact_id": observation["observation_id"]}
    org.add("quarantine_records", order | {"action": "quarantine", "reason": "wrong"})
    build = lake.build("thorough")
    assert build.rows("noted_sessions")["commit_sha"].to_list() == [late]
    assert tally(build.skips("commit_links")) == {"note_unreadable": 2}
