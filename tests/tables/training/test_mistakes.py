"""From transcripts to the negatives that need no refusal."""

from datetime import timedelta

import pytest

from sediment_assets.demo.transcript import Transcript
from sediment_assets.ingest.files import ingest
from tests.sources.examples import Rollout

NOT_FOUND = "<tool_use_error>String to replace not found in file.\nString: x</tool_use_error>"
RED, GREEN = "a.py:1: NameError\n1 failed in 0.1s", "1 passed in 0.1s"
OLD, NEW, BAD = "rate = 19", "rate = tax_of(country)", "rate = tax_off(country)"


def attempt(session, *edits):
    """One response with an edit for each (path, old, new, error)."""
    tools = [
        session.tool("Edit", file_path=f"{session.cwd}/{path}", old_string=old, new_string=new)
        for path, old, new, _ in edits
    ]
    session.assistant(*tools)
    for tool, (*_, error) in zip(tools, edits, strict=True):
        session.result(tool, error or "Updated.", error=bool(error))


def edit(old, new, error=None, path="a.py"):
    return lambda session: attempt(session, (path, old, new, error))


def run(command, output=""):
    return lambda session: session.run(command, output, int("failed" in output))


def say(text):
    return lambda session: (session.assistant("Done."), session.user(text))


read, green, red = run("cat -n a.py", f"  1\timport os\n  2\t{OLD}"), run("pytest", GREEN), run("pytest", RED)
misquoted, stale = edit("rate = 20", NEW, NOT_FOUND), edit(OLD, NEW, NOT_FOUND)
bad, mend = edit(OLD, BAD), edit(BAD, NEW)
CASES = {
    "misquoted": ([read, misquoted, edit(f"import os\n{OLD}", NEW)], "did_not_apply", None),
    "ambiguous": ([read, edit(OLD, NEW, "<tool_use_error>Found 2 matches of the string")], "did_not_apply", "no_retry"),
    "read_later": ([misquoted, read, edit(OLD, NEW)], "did_not_apply", "retry_knew_more"),
    "new_name": ([read, misquoted, edit(OLD, f"{NEW}\nlog(rate)")], "did_not_apply", "retry_knew_more"),
    "other_change": ([read, misquoted, edit("import os", "import re")], "did_not_apply", "retry_elsewhere"),
    "invented": ([read, say("Go on."), misquoted], "did_not_apply", "no_retry"),
    "unread": ([edit(OLD, NEW, "<tool_use_error>File has not been read yet.")], None, "text_not_at_fault"),
    "modified": ([edit(OLD, NEW, "<tool_use_error>File has been modified since read")], None, "text_not_at_fault"),
    "formatted": ([read, run("uv run ruff format"), stale], None, "file_may_have_changed"),
    "person_between": ([read, say("Go on."), stale], None, "file_may_have_changed"),
    "mixed": ([lambda s: attempt(s, ("b.py", OLD, NEW, None), ("a.py", "x", "", NOT_FOUND))], None, "mixed_verdicts"),
    "broke": ([green, edit(OLD, NEW, path="b.py"), bad, red, mend, green], "broke_check", None),
    "broke_a_part": ([green, bad, run("pytest a.py", RED), mend, run("pytest a.py", GREEN)], "broke_check", None),
    "another_had_passed": (
        [run("pytest b.py", GREEN), bad, run("pytest", "a.py\n1 failed in 1s"), mend, green],
        None,
        None,
    ),
    "pointed_to": ([bad, red, mend, run("pytest -k rate", GREEN)], "broke_check", None),
    "pointed_on": ([bad, red, mend, run("pytest", RED.replace("a.py", "data.py"))], "broke_check", None),
    "pointed_elsewhere": ([bad, run("pytest", RED.replace("a.py", "data.py")), mend, green], None, None),
    "passed_since": ([bad, run("pytest -k rate", GREEN), red, mend, green], None, None),
    "like_was_red": ([run("pytest -k rate", RED), bad, red, mend, green], None, None),
    "two_suspects": ([bad, edit("x", "import re"), red, edit(f"import re\n{BAD}", NEW), green], None, None),
    "silenced": ([bad, red, edit(BAD, f"{BAD}  # noqa"), green], None, None),
    "went_on": ([bad, red, run("ruff check", "All checks passed!"), mend, green], None, None),
    "never_rerun": ([bad, red, mend], None, None),
    "was_red": ([green, red, bad, red, mend, green], None, None),
    "stayed_red": ([green, bad, red, mend, red], None, None),
    "only_added_to": ([green, bad, red, edit("import os", "import os, tax_off"), green], None, None),
    "unnamed": ([green, bad, run("pytest", "1 failed in 1s"), mend, edit("a", "b"), green], None, "blame_unclear"),
    "grew": ([green, bad, mend, green], None, None),
    "corrected": ([bad, say("No, use the table."), mend], "discarded", None),
    "rewritten": ([bad, say("That is wrong."), lambda s: s.edit("a.py", "", NEW)], "discarded", None),
    "asked_for_more": ([bad, say("Now rename it."), mend], None, None),
    "corrected_elsewhere": ([bad, say("No, use the table."), say("Now rename it."), mend], None, None),
    "moved": ([bad, say("No, not there."), edit(BAD, ""), edit("", BAD, path="b.py")], None, None),
}


def test_what_makes_an_edit_a_negative(lake, tmp_path):
    (folder := tmp_path / "transcripts").mkdir()
    for name, (steps, *_) in CASES.items():
        (session := Transcript(name, cwd=f"/work/{name}")).user(f"Do {name}.")
        for step in steps:
            step(session)
        session.assistant("Done.")
        (folder / f"{name}.jsonl").write_bytes(session.encode())
    ingest(lake.store, [str(folder)])
    negatives = (build := lake.build()).rows("kto").filter(label=False)
    sources = dict(negatives.select("session_id", "label_source").rows())
    skips = [*build.skips("misfits", "breaks", "dpo_retry").rows(named=True)]
    skips += build.skips("kto").filter(reason="mixed_verdicts").rows(named=True)
    reasons = {skip["session_id"]: skip["reason"] for skip in skips}
    assert {name: (sources.get(name), reasons.get(name)) for name in CASES} == {
        name: tuple(case[1:]) for name, case in CASES.items()
    }
    assert negatives.height == len(sources)
    assert negatives.filter(session_id="corrected")["feedback"].item() == "No, use the table."
    [pair] = lake.shown("dpo_retry", build)
    assert (pair["metadata"]["session_id"], pair["metadata"]["label_source"]) == ("misquoted", "did_not_apply")
    assert "rate = 20" in str(pair["rejected"])
    assert OLD in str(pair["chosen"])


def test_a_mistaken_call_is_no_positive_though_most_of_it_shipped(desk, made):
    session, kept = desk.session, "".join(f"price_{number} = cost({number})\n" for number in range(9))
    green(session)
    session.edit("a.py", "", kept + BAD)
    for step in (red, mend, green):
        step(session)
    session.assistant("Done.")
    desk.commit({"a.py": kept + NEW})
    rows, _ = made("kto", build := desk.imported())
    assert [row["metadata"]["label_source"] for row in rows] == ["broke_check", "shipped"]
    assert made("sft_shipped", build)[1] == {"edit_mistaken": 1}
    assert list(made("sft_trajectories", build)[1]) == ["edit_mistaken"]
    assert build.rows("sft_repairs").height == 1
    assert desk.imported(policy="sediment-0.6.1").rows("mistakes").is_empty()


def test_a_codex_patch_that_did_not_fit_is_paired_with_its_retry(lake, tmp_path):
    def swap(old):
        return f"*** Begin Patch\n*** Update File: a.py\n@@\n import os\n-{old}\n+{NEW}\n*** End Patch"

    (thread := Rollout()).user("go")
    thread.call("exec_command", {"cmd": "cat a.py"}, f"Exit code: 0\nOutput:\nimport os\n{OLD}")
    thread.call("apply_patch", swap("rate = 20"), "apply_patch verification failed: Failed to find expected lines in a")
    thread.call("apply_patch", swap(OLD), "apply_patch verification failed: Failed to read file to update a.py")
    thread.call("apply_patch", swap(OLD))
    thread.user("No, that is wrong.")
    thread.call(
        "apply_patch", "*** Begin Patch\n*** Update File: a.py\n@@\n import os\n*** End Patch"
    )  # changes nothing
    thread.say("done")
    (file := tmp_path / "rollout.jsonl").write_bytes(thread.encode())
    ingest(lake.store, [str(file)])
    build = lake.build()
    assert build.rows("kto").select("label", "label_source").rows() == [(False, "did_not_apply")]
    [pair] = lake.shown("dpo_retry", build)
    assert (pair["metadata"]["file_path"], pair["metadata"]["hidden_messages"]) == ("a.py", 4)


@pytest.mark.parametrize(("hours", "negatives"), [(-1, 1), (0, 0), (1, 1)], ids=["before", "meanwhile", "after"])
def test_another_session_may_have_changed_the_file(lake, tmp_path, hours, negatives):
    ours, theirs = Transcript("ours"), Transcript("theirs")
    ours.user("Set the rate.")
    read(ours)
    theirs.now = ours.now + timedelta(hours=hours)
    theirs.user("Mend the rate.")
    bad(theirs)
    theirs.assistant("Done.")
    ours.now += timedelta(minutes=10)
    for step in (edit("import os", "import re"), stale):
        step(ours)
    ours.assistant("Done.")
    for name, session in (("ours", ours), ("theirs", theirs)):
        (file := tmp_path / f"{name}.jsonl").write_bytes(session.encode())
        ingest(lake.store, [str(file)])
    assert lake.build().rows("mistakes").height == negatives
