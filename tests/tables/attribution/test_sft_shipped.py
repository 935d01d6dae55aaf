"""Rows for the calls whose edits reached the default branch."""

from sediment_assets.chat.lenient import ORPHAN
from sediment_assets.frames import tally
from sediment_assets.tables.training.sft_shipped import ShippedSample


def test_a_call_gives_one_row_however_many_commits_carry_it(desk):
    desk.switch("topic", new=True)
    own = desk.write("a.py", "price")
    desk.switch("main")
    desk.merge("topic")
    desk.switch("unmerged", new=True)
    desk.write("b.py", "tax")
    build = desk.imported()
    [row] = desk.lake.shown("sft_shipped", build)
    expected = {"repo": "local/shop", "commit_sha": own, "surviving_share": 1.0, "prompt_reconstructed": True}
    assert row["metadata"].items() >= expected.items()
    assert row["metadata"]["schema_id"] == ShippedSample.schema_uri
    assert row["prompt"] == [{"role": "user", "content": "Please do the work."}]
    assert tally(build.skips("sft_shipped")) == {"not_on_default_branch": 1}


def test_an_untidy_conversation_keeps_its_row(desk):
    session = desk.session
    session.compact("So far: nothing.")
    session.assistant({"type": "thinking", "thinking": ""})
    session.user([{"type": "text", "text": "Cut short \ud83d"}, {"type": "image", "source": {}}])
    session.result({"id": "forgotten"}, "Late.")
    tools = [session.tool("Write", file_path=f"{name}.py", content=desk.code(name)) for name in ("kept", "cut")]
    session.assistant("Before.", tools[0], "After.", tools[1])
    for tool in tools:
        session.result(tool)
    desk.commit({"kept.py": desk.code("kept"), "cut.py": desk.code("cut", 2)})
    desk.write("next.py", "next")
    first, second = desk.shipped()
    assert first["prompt"] == [
        {"role": "user", "content": content}
        for content in ("So far: nothing.", "Cut short \ufffd\n\n[image omitted]", f"{ORPHAN}Late.")
    ]
    [response] = first["completion"]
    assert (response["content"], len(response["tool_calls"])) == ("Before.\n\nAfter.", 2)
    assert first["metadata"]["flags"] == [
        "compacted",
        "encrypted_omitted",
        "images_omitted",
        "reconstructed",
        "tools_inferred",
    ]
    assert (first["metadata"]["surviving_share"], first["metadata"]["file_paths"]) == (0.75, ["cut.py", "kept.py"])
    assert [message["role"] for message in second["prompt"][3:]] == ["assistant", "tool", "tool"]


def test_a_response_with_a_refused_edit_is_not_taught(desk):
    tools = [desk.session.tool("Write", file_path=f"{name}.py", content=desk.code(name)) for name in ("yes", "no")]
    desk.session.assistant(*tools)
    desk.session.result(tools[0])
    desk.session.refuse(tools[1])
    desk.commit({"yes.py": desk.code("yes")})
    assert tally(desk.imported().skips("sft_shipped")) == {"edit_refused": 1}


def test_a_growing_transcript_gives_the_rows_of_the_whole(desk, lake):
    session = desk.session
    tools = [session.tool("Write", file_path=f"{name}.py", content=desk.code(name)) for name in ("a", "b")]
    session.assistant("Two files.", *tools)
    for tool in tools:
        session.result(tool)
    desk.commit({f"{name}.py": desk.code(name) for name in ("a", "b")})
    whole = session.lines
    for length in (2, 3):
        session.lines = whole[:length]
        desk.imported()
    session.lines = whole
    [row] = desk.shipped()
    assert lake.store.facts().counts()["call_continuations"] == 2
    assert [tool["id"] for tool in row["completion"][0]["tool_calls"]] == [tool["id"] for tool in tools]
    assert row["metadata"]["file_paths"] == ["a.py", "b.py"]
