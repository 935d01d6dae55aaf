import json
import random
from datetime import timedelta

import pytest

from sediment_assets.facts.records import Ignored, Unreadable
from tests.sources.examples import APPLIED, Rollout, brief, jsonl, patch, readings, rows

PATCH = """*** Begin Patch
*** Update File: src/old.py
*** Move to: src/new.py
@@ def price():
-    kept = 1
+    kept = 1
+    say("a\\n")
*** Add File: /elsewhere/b.py
+b = 2
*** End Patch"""


@pytest.fixture
def t():
    thread = Rollout()
    thread.user("go")
    return thread


def context(thread):
    thread.say("probe")
    return brief(rows(thread.encode())[-1]["input_messages"])[1:]


def edits(thread):
    return {row["file_path"]: row["raw"]["added_lines"] for row in rows(thread.encode(), "developer_decisions")}


def test_a_run_of_items_is_one_call_and_echoes_add_nothing(t):
    t.item("reasoning", summary=[{"type": "summary_text", "text": "hm"}], encrypted_content="x")
    t.call("shell", {"command": ["ls"]}, "a.py")
    t.count(0)
    t.event("token_count", info=None)
    t.say("done")
    first, second = rows(t.encode())
    assert (first["session_id"], first["model"], first["input_tokens"]) == (t.id, "synthetic-model", 20)
    assert brief(second["input_messages"]) == ["system: Be exact.", "user: go", "assistant: hm, shell", "tool: a.py"]
    assert brief(second["output_messages"]) == ["assistant: done"]


@pytest.mark.parametrize(
    ("tool", "given"),
    [
        ("apply_patch", PATCH),
        ("shell", {"command": ["bash", "-lc", f"apply_patch <<'EOF'\n{PATCH}\nEOF"]}),
        ("exec", f"await tools.apply_patch({json.dumps(PATCH)})"),
    ],
    ids=["direct", "heredoc", "script"],
)
def test_a_patch_gives_a_decision_for_each_file(t, tool, given):
    t.call(tool, given, json.dumps({"output": APPLIED, "metadata": {"exit_code": 0}}))
    assert edits(t) == {"/repo/src/new.py": ['    say("a\\n")'], "/elsewhere/b.py": ["b = 2"]}


def test_the_clients_account_of_a_patch_is_preferred_and_belongs_to_the_running_script(t):
    call_id = t.call("exec", "run(built)", "{}", {"/repo/a.py": {"type": "add", "content": "a = 1\n"}}, "exec-1")
    [decision] = rows(t.encode(), "developer_decisions")
    assert (decision["call_id"], decision["explicit"], edits(t)) == (call_id, False, {"/repo/a.py": ["a = 1"]})


def test_a_failure_is_no_verdict_and_a_refusal_is_one(t):
    t.call("apply_patch", PATCH, "apply_patch verification failed")
    t.call("shell", {"command": ["cat", "log"]}, APPLIED)
    assert not edits(t)
    refused = t.call("apply_patch", patch({"a.py": "a = 1"}), "patch rejected by user")
    [decision], [rejected] = rows(t.encode(), "developer_decisions"), rows(t.encode(), "rejected_edits")
    assert (decision["accepted"], decision["explicit"], rejected["call_id"]) == (False, True, refused)
    assert "+a = 1" in rejected["proposed"]


def test_a_retry_needs_a_correction_and_the_same_file(t):
    refused = t.call("apply_patch", patch({"a.py": "a = 1"}), "patch rejected by user")
    t.call("apply_patch", patch({"a.py": "a = 2"}))
    t.user("Use three.")
    t.call("apply_patch", patch({"b.py": "b = 3"}))
    retried = t.call("apply_patch", patch({"a.py": "a = 3"}))
    t.call("apply_patch", patch({"a.py": "a = 4"}))
    [link] = rows(t.encode(), "retry_linkages")
    assert (link["rejected_call_id"], link["accepted_call_id"], link["raw"]["same_text"]) == (refused, retried, False)


def test_a_rollback_and_a_compaction_change_what_later_calls_saw(t):
    t.say("one")
    t.user("wrong")
    t.say("two")
    t.event("thread_rolled_back", num_turns=1)
    t.user("right")
    assert context(t) == ["user: go", "assistant: one", "user: right"]
    t.add("compacted", replacement_history=[{"type": "message", "role": "user", "content": "summary"}])
    assert context(t) == ["user: summary"]
    assert json.loads(rows(t.encode())[-1]["raw"])["flags"] == ["compacted", "reconstructed"]


def test_the_findings_of_a_review_are_context_and_no_call(t):
    t.event("exited_review_mode")
    t.item("message", role="assistant", content="findings")
    t.event("task_complete")
    t.user("mend them")
    assert context(t) == ["user: go", "assistant: findings", "user: mend them"]
    assert len(rows(t.encode())) == 1


def test_the_oldest_files_have_no_envelopes():
    header = {"id": "old", "timestamp": "2025-05-01T09:00:00Z", "instructions": None}
    items = [{"type": "message", "role": role, "content": role} for role in ("user", "assistant")]
    [call] = rows(jsonl([header, {"record_type": "state"}, *items]))
    assert (call["session_id"], brief(call["input_messages"])) == ("old", ["user: user"])


def test_what_is_unknown_cut_off_or_damaged_costs_nothing_else(t):
    t.add("novelty")
    t.item("novel_item")
    t.lines.append({"timestamp": "soon", "type": "turn_context", "payload": {}})
    t.say("done")
    t.item("message", role="assistant", content="And")
    assert len(rows(t.encode())) == 1
    assert [each.what.removeprefix("codex ") for each in readings(t.encode(), Ignored)] == [
        "record type novelty",
        "item type novel_item",
        "response cut off before its token count",
    ]
    [bad] = readings(t.encode(), Unreadable)
    assert (bad.line.number, "timestamp" in bad.detail) == (8, True)


@pytest.mark.parametrize("seed", range(4))
def test_a_prefix_and_a_fork_give_the_ids_of_the_whole(t, seed):
    rng = random.Random(seed)
    for number in range(12):
        rng.choice([t.user, t.say, lambda name: t.call("apply_patch", patch({name: "x"}))])(f"step{number}")
    t.say("done")
    whole = rows(t.encode())
    for end in rng.sample(range(400, len(t.encode())), 20):
        part = rows(t.encode()[:end], settled=False)
        assert part == whole[: len(part)]
    fork = Rollout(now=t.now + timedelta(hours=1), parent=t)
    assert [(row["inference_call_id"], row["session_id"]) for row in rows(fork.encode())] == [
        (row["inference_call_id"], t.id) for row in whole
    ]


def script(name):
    return f"text(await tools.apply_patch({json.dumps(patch({name: 'a = 1'}))}))"


def file_change(thread, name, status="completed", stderr=""):
    changes = {f"/repo/{name}": {"type": "add", "content": "a = 1\n"}}
    item = {"type": "FileChange", "id": "exec-1", "changes": changes, "status": status, "stderr": stderr}
    thread.event("item_completed", item=item)


def verdicts(thread):
    return [(row["accepted"], row["explicit"]) for row in rows(thread.encode(), "developer_decisions")]


def test_a_script_that_yielded_keeps_its_patches(t):
    slow, other = (
        t.call("exec", script(name), f"Script running with cell ID {cell}\n") for cell, name in enumerate("ab")
    )
    t.item("function_call", call_id="w", name="wait", arguments='{"cell_id": "0"}')
    file_change(t, "a")
    t.item("function_call_output", call_id="w", output="Script completed\n")
    file_change(t, "b")
    decisions = rows(t.encode(), "developer_decisions")
    assert [(row["call_id"], row["file_path"]) for row in decisions] == [(slow, "/repo/a"), (other, "/repo/b")]


HEREDOC = {"cmd": f"apply_patch <<'EOF'\n{patch({'a.py': 'a = 1'})}\nEOF"}
OUTPUTS = [
    ("exec", script("a.py"), "Script failed\nOutput:\nScript error:\npatch rejected by user", True),
    ("exec", script("a.py"), "Script failed\nOutput:\nScript error:\nexec command rejected by user", False),
    ("exec", script("a.py"), "Script completed\nOutput:\npatch rejected by user", False),
    ("exec_command", HEREDOC, "exec command rejected by user", True),
    (
        "exec_command",
        HEREDOC,
        'exec_command failed: CreateProcess { message: "Rejected(\\"rejected by user\\")" }',
        True,
    ),
    ("apply_patch", PATCH, '{"output": "patch rejected by user"}', True),
    ("apply_patch", PATCH, "patch rejected: writing is blocked; rejected by user approval settings", False),
    ("apply_patch", PATCH, "aborted by user after 3.0s", False),
]


@pytest.mark.parametrize(("tool", "given", "output", "refused"), OUTPUTS)
def test_a_refusal_counts_in_any_wording_but_only_a_persons(t, tool, given, output, refused):
    t.call(tool, given, output)
    assert set(verdicts(t)) == ({(False, True)} if refused else set())


@pytest.mark.parametrize(("why", "refused"), [("patch rejected by user", True), ("rejected due to risk", False)])
def test_a_declined_patch_counts_whatever_its_script_prints(t, why, refused):
    t.item("custom_tool_call", call_id="c", name="exec", input="try { await run(built) } catch {}")
    file_change(t, "a.py", "declined", why)
    t.item("custom_tool_call_output", call_id="c", output="Script completed\n")
    assert verdicts(t) == [(False, True)] * refused
    assert [row["proposed"] for row in rows(t.encode(), "rejected_edits")] == ["a = 1"] * refused


@pytest.mark.parametrize(
    ("given", "reviewer", "refused"),
    [
        (script("a.py"), "user", True),
        (script("a.py"), "auto_review", False),
        (f"await tools.exec_command({{}}); {script('a.py')}", "user", False),
    ],
)
def test_an_interrupt_is_a_refusal_only_where_the_patch_was_waiting_for_a_person(t, given, reviewer, refused):
    t.add("turn_context", approval_policy="untrusted", approvals_reviewer=reviewer)
    t.call("exec", given, "aborted by user after 3.0s")
    assert verdicts(t) == [(False, True)] * refused
