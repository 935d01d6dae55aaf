"""Edits are followed through formatters, renames and the shell, and into subagents."""

import pytest

from sediment_assets.demo.transcript import Transcript
from sediment_assets.tables.sessions.shell_changes import changes_of

WRITES = {
    "cat > a.py <<'EOF'\nx = $y\nEOF": {"/r/a.py": "x = $y"},
    "cat <<EOF >> a.py\nx = 1\nEOF\npytest": {"/r/a.py": "x = 1"},
    "cd src && cat <<'EOF' | tee -a a.py >/dev/null\nx = 1\nEOF": {"/r/src/a.py": "x = 1"},
    "tee /tmp/a.py <<'EOF'\nx = 1\nEOF": {"/tmp/a.py": "x = 1"},
    "echo 'one' > a; printf 'two\\nthree' >> a": {"/r/a": "one\ntwo\nthree"},
    "make && printf '%s\\n' one two > a": {"/r/a": "one\ntwo"},
    "cat > a.py <<EOF\nx = $y\nEOF": {},
    "cat b.py > a.py": {},
    "echo one 2> a; echo two >&2; echo three > $OUT": {},
    "echo one | sed s/o/x/ > a": {},
    "test -f a || echo one > a": {},
    "make && echo one > a; ls": {},
    "for n in 1 2; do echo one > a; done": {},
    "cd $DIR && echo one > a": {},
    "git commit -m \"$(cat <<'EOF'\\nx > y\\nEOF\\n)\"": {},
}


@pytest.mark.parametrize(("script", "files"), WRITES.items())
def test_a_command_wrote_a_file_only_if_it_holds_the_text_and_must_have_run(script, files):
    assert {each["path"]: each["text"].strip() for each in changes_of(script, "/r")["written"]} == files


def test_formatters_renames_and_the_shell(desk):
    session, long = desk.session, "total = add('first', second)\n"
    split = 'total = add(\n    "first",\n    second,\n);\n'
    desk.commit({"old.py": desk.code("old", 20)})
    session.edit("split.py", "", long)
    session.edit("joined.py", "", split)
    session.edit("changed.py", "", long)
    session.edit("old.py", "x", desk.code("renamed"))
    session.edit("lib/draft.py", "", desk.code("moved"))
    session.run("mv lib src && git mv src/draft.py src/final.py")
    session.run(f"cat > shell.py <<'EOF'\n{desk.code('shell')}EOF")
    session.run(f"cat > failed.py <<'EOF'\n{desk.code('failed')}EOF", "Permission denied", 1)
    session.assistant("Done.")
    files = {"split.py": split, "joined.py": long, "src/final.py": desk.code("moved"), "shell.py": desk.code("shell")}
    files["new.py"] = desk.code("old", 20) + desk.code("renamed")
    desk.commit(files | {"old.py": None, "failed.py": desk.code("failed"), "changed.py": split.replace("second", "b")})
    build, whole = desk.imported(), [(path, 1.0) for path in sorted(files)]
    assert sorted(build.rows("edit_survivals").select("file_path", "surviving_share").rows()) == whole
    assert sorted(build.rows("edit_retentions").select("file_path", "commit_share").rows()) == whole
    assert build.rows("sft_curated").height == len(files)


def test_a_subagents_own_file_replaces_the_copies_of_its_turns(desk):
    agent = Transcript(cwd=desk.session.cwd, now=desk.session.now, agent_id="x")
    agent.user("Write it.")
    agent.edit("a.py", "x", desk.code("price"))
    for line in agent.lines:
        copy = {key: line[key] for key in ("type", "message", "uuid", "timestamp")}
        desk.session.add("progress", data={"type": "agent_progress", "agentId": "x", "message": copy})
    desk.commit({"a.py": desk.code("price")})
    build = desk.imported()
    assert build.rows("sft_shipped")["flags"].to_list() == [
        ["reconstructed", "subagent", "text_omitted", "tools_inferred"]
    ]
    assert build.skips("sft_trajectories")["reason"].to_list() == ["text_omitted"]

    agent.assistant("It is written.")
    desk.session = agent
    build = desk.imported()
    assert build.rows("sft_shipped")["flags"].to_list() == [["reconstructed", "subagent", "tools_inferred"]]
    assert "added_lines" in build.rows("developer_decisions")["raw"].item()
    assert build.rows("sft_trajectories").height == 1
