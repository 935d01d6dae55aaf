"""Conversations with a mark on each answer."""

import json

import polars as pl

from sediment_assets.demo.transcript import Transcript
from sediment_assets.engine.publishing.files import generation_table
from sediment_assets.engine.publishing.publish import write_table
from tests.tables.training.test_sft_trajectories import look


def answers(row):
    return [message for message in row["messages"] if message["role"] == "assistant"]


def reasons(row):
    return [message["reason"] for message in answers(row)]


def test_each_turn_says_whether_it_is_trained_and_why(desk, refuse, made):
    session = desk.session
    look(session, "notes.md")
    look(session, f"{session.cwd}/a.py")
    session.assistant("Shall I go on?")
    session.user("Yes.")
    session.run("git log --oneline | head -3", "a1b2c3d Start")
    session.run("rm -rf build")
    session.run("cat missing.py", "No such file", 1)
    refuse("a.py", "", desk.code("wrong"))
    session.edit("b.py", "", desk.code("lost", 5))
    session.assistant("The key is [REDACTED_CREDENTIAL].")
    desk.write("a.py", "price")
    look(session, "later.py")
    [row], skips = made("sft_turns", build := desk.imported())
    assert [(message["train"], message["reason"]) for message in answers(row)] == [
        (False, "no_evidence"),
        (True, "led_to_edit"),
        (False, "no_evidence"),
        (True, "led_to_edit"),
        (False, "no_evidence"),
        (False, "tool_failed"),
        (False, "edit_refused"),
        (False, "mostly_not_shipped"),
        (False, "redacted_answer"),
        (True, "shipped"),
        (False, "no_evidence"),
    ]
    assert sum(skips.values()) == 8
    assert row["marks"] == [{key: message[key] for key in row["marks"][0]} for message in answers(row)]
    write_table(build, "sft_turns")
    stored = pl.read_delta(generation_table(build.store, build.snapshot.generation, "sft_turns").uri)
    assert list(map(json.loads, stored["messages"][0])) == row["messages"]


def test_a_repair_is_trained_and_an_edit_says_what_it_replaces(desk, made):
    session = desk.session
    session.run("pytest", "rate.py:1: NameError\n1 failed in 0.02s", 1)
    session.edit("rate.py", "rate = tax", "rate = 20")
    session.run("pytest", "1 passed in 0.02s")
    session.assistant("It is mended.")
    [row], _ = made("sft_turns", desk.imported())
    assert reasons(row) == ["led_to_edit", "repair", "repair", "no_evidence"]
    assert [message["replaces"] for message in answers(row)] == [[], ["rate = tax"], [], []]


def test_no_call_is_trained_twice_and_every_shipped_one_is(desk, made):
    session = desk.session
    desk.write("a.py", "first")
    fork_at, copied = session.head, list(session.lines)
    desk.write("b.py", "rewound")
    session.head = fork_at
    session.user("Another way.")
    desk.write("c.py", "kept")
    session.compact("So far: three files.")
    desk.write("d.py", "compacted")
    desk.session = Transcript(agent_id="side", cwd=session.cwd, now=session.now)
    desk.session.user("Write e.py.")
    desk.write("e.py", "delegated")
    session.lines, session.now = session.lines + desk.session.lines, desk.session.now
    desk.session = session
    desk.imported()
    desk.session = fork = Transcript("tangent", session.cwd, desk.session.now, head=fork_at)
    fork.lines = [line | {"sessionId": fork.session_id} for line in copied]
    fork.user("Now f.py.")
    desk.write("f.py", "forked")
    rows, _ = made("sft_turns", build := desk.imported())
    trained = [message["inference_call_id"] for row in rows for message in answers(row) if message["train"]]
    assert sorted(trained) == sorted(build.rows("sft_shipped")["inference_call_id"])
    assert sorted(map(reasons, rows)) == [*[["inherited", "shipped"]] * 2, *[["shipped"]] * 2, ["shipped", "shipped"]]
