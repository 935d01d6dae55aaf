"""Which commits carry an edit, and which call a file goes to."""

import json

from sediment_assets.demo.organisation import said, wrote
from sediment_assets.frames import tally


def test_own_commit_merge_and_squash_all_carry_an_edit(desk):
    desk.switch("topic", new=True)
    own = desk.write("a.py", "price")
    desk.git("switch", "--quiet", "--create", "release", "main")
    desk.wait(days=1)
    merge = desk.merge("topic")
    desk.switch("main")
    desk.wait(days=1)
    squash = desk.merge("topic", squash=True)
    assert desk.survivals("commit_sha", "is_merge", "on_default_branch") == [
        (own, False, False),
        (merge, True, False),
        (squash, False, True),
    ]


def test_the_share_counts_lines_and_ignores_spacing(desk):
    desk.session.edit("a.py", "", desk.code("price") + "\n\n")
    reformatted = desk.code("price", 3).replace(" = ", "\t=  ").replace("\n", "\r\n")
    sha = desk.commit({"a.py": reformatted + "mine = 7\n"})
    assert desk.survivals() == [(sha, 0.75)]


def test_another_file_another_time_boilerplate_and_checkpoints_carry_nothing(desk):
    desk.commit({"early.py": desk.code("early")})
    desk.wait(hours=1)
    for name in ("early", "late", "moved", "snapshot"):
        desk.session.edit(f"{name}.py", "", desk.code(name))
    desk.session.edit("a.go", "", "\treturn nil\n}\n")
    desk.session.edit("b.go", "", "total := sum(items)\n\treturn nil\n}\n")
    desk.commit({"unmoved.py": desk.code("moved"), "a.go": "\treturn nil\n}\n", "b.go": "\treturn nil\n}\n"})
    desk.switch("entire/checkpoints/v1", new=True)
    desk.commit({"snapshot.py": desk.code("snapshot")})
    desk.switch("main")
    desk.wait(days=61)
    desk.commit({"late.py": desk.code("late")})
    build = desk.imported()
    assert build.rows("edit_survivals").is_empty()
    assert tally(build.skips("judged_edits", "edit_survivals")) == {"in_no_commit": 5, "only_boilerplate": 1}


def test_a_deleted_snapshot_branch_leaves_no_carrier(desk):
    desk.switch("entire/0a1b2c3-e3b0c4", new=True)
    desk.write("a.py", "price")
    desk.switch("main")
    desk.imported()
    desk.git("branch", "-D", "entire/0a1b2c3-e3b0c4")
    assert desk.survivals() == []


def test_later_work_that_repeats_lines_is_no_carrier_but_the_rest_and_a_restored_revert_are(desk):
    lines = desk.code("price", 10).splitlines(keepends=True)
    desk.session.edit("a.py", "", "".join(lines))
    first, rest = desk.commit({"a.py": "".join(lines[:6])}), desk.commit({"a.py": "".join(lines)})
    desk.commit({"a.py": "".join(lines + lines[:5])})
    desk.commit({"a.py": None})
    restored = desk.commit({"a.py": "".join(lines)})
    assert desk.survivals() == [(first, 0.6), (rest, 0.4), (restored, 1.0)]


def test_every_edit_tool_and_path_spelling(desk):
    session, notebook = desk.session, {"cells": [{"source": ['title = "größe"\n', "plot(title)"]}]}
    pieces = [{"old_string": "keep = 5", "new_string": "keep = 5\nfirst = 2"}, {"new_string": "second = 3"}]
    tools = [
        session.tool("Write", file_path="C:\\Users\\dev\\shop\\docs\\notes.md", content="Run the tests.\r\n"),
        session.tool("MultiEdit", file_path="multi.py", edits=pieces),
        session.tool("NotebookEdit", notebook_path="/srv/shop/plot.ipynb", new_source='title = "größe"\nplot(title)'),
        session.tool("Edit", file_path="/srv/shop/part.py", old_string="old", new_string="new"),
    ]
    session.assistant(*tools)
    for tool in tools[:3]:
        session.result(tool)
    session.result(tools[3], toolUseResult={"structuredPatch": [{"lines": ["-  call(old)", "+  call(new)"]}]})
    files = {"docs/notes.md": "Run the tests.\n", "multi.py": "first = 2\nsecond = 3\n", "part.py": "\tcall(new)\n"}
    files["plot.ipynb"] = json.dumps(notebook, indent=1)
    desk.commit(files | {"notes.md": "Run the tests.\n"})
    assert sorted(desk.survivals("file_path", "surviving_share")) == [(path, 1.0) for path in sorted(files)]


def test_refused_and_failed_edits_never_count(desk):
    for name, answer in (("refused", desk.session.refuse), ("failed", lambda t: desk.session.result(t, error=True))):
        desk.session.assistant(tool := desk.session.tool("Write", file_path=f"{name}.py", content=desk.code(name)))
        answer(tool)
        desk.commit({f"{name}.py": desk.code(name)})
    assert desk.survivals() == []


def test_an_imported_session_stays_in_its_repository(desk, org):
    org.now, other = desk.session.now, org.repository("other")
    own = desk.write("a.py", "price")
    org.wait(hours=1)
    other.commit({"a.py": desk.code("price")})
    other.push()
    assert desk.survivals("commit_sha") == [(own,)]


def test_a_file_goes_to_the_call_that_wrote_most_unless_a_person_did(desk):
    parts = {name: desk.code(name, lines) for name, lines in (("most", 6), ("some", 3), ("draft", 3), ("hand", 9))}
    calls = {}
    for path, name in (("a.md", "most"), ("a.md", "some"), ("b.py", "draft")):
        desk.session.edit(path, "", parts[name])
        calls[name] = f"claude-code:{desk.session.lines[-2]['message']['id']}"
    desk.commit({"a.md": parts["most"] + parts["some"], "b.py": parts["draft"] + parts["hand"]})
    build = desk.imported()
    columns = ["file_path", "inference_call_id", "matched_by", "attribution_source", "source_push_id"]
    assert build.rows("attributions").select(columns).rows() == [("a.md", calls["most"], "edit", "jaccard", None)]
    assert tally(build.skips("attributions")) == {"mostly_not_from_edits": 1}


def test_gateway_calls_match_by_edit_if_judged_and_by_tokens_if_not(desk, org, lake):
    repository = org.repository("api")
    for name, accepted in (("accepted", True), ("refused", False), ("unjudged", None)):
        call = org.call(name, [said("user", "Go")], wrote(name, f"/src/api/{name}.py", desk.code(name, 20)))
        if accepted is not None:
            org.decide(call, accepted)
    repository.commit({f"{name}.py": desk.code(name, 20) for name in ("accepted", "refused", "unjudged")})
    push = repository.push("accepted")["push_id"]
    rows = lake.build("thorough").rows("attributions")
    assert rows.select("session_id", "matched_by", "attribution_source", "source_push_id").rows() == [
        ("accepted", "edit", "git_notes", push),
        ("unjudged", "tokens", "jaccard", push),
    ]


def test_the_default_policy_follows_no_edit(desk):
    desk.write("a.py", "price")
    build = desk.imported(policy="sediment-0.6.1")
    assert [build.rows(name).height for name in ("edited_files", "edit_survivals", "sft_shipped")] == [0, 0, 0]
