"""What the real Codex sends, beside what we read from its rollouts."""

import json
from functools import partial

import pytest

from sediment_assets.chat.tools import function_schemas
from tests.clients.codex import running, say, stand_in, use

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
ACCEPTED, REFUSED = (True, False), (False, True)


@pytest.fixture
def model():
    with stand_in() as server:
        yield server


@pytest.fixture
def codex(client, shop, clean_environment, model, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    (shop.path / "AGENTS.md").write_text("Prices are in cents.\n")
    shop.commit()
    return partial(running, client("codex"), tmp_path / "codex", clean_environment, model)


@pytest.fixture
def imported(shop, model, sediment):
    """Commit the work, import it, check every call against its request, and give a way to read tables."""

    def rows(table):
        return [json.loads(line) for line in sediment("show", table, "--json").out.splitlines()]

    def run(*passed_over):
        shop.commit()
        ran = sediment("import", shop.path, "--json")
        assert (list(ran.json["ignored"]), ran.json["rejected"]) == (list(passed_over), {})
        tools = {row["definitions_id"]: row["raw"]["tools"] for row in rows("tool_definitions")}
        calls = rows("inference_calls")
        requests = {number: each for number, each in enumerate(model.requests, 1) if number not in model.unrecorded}
        assert sorted(call["input_tokens"] or 0 for call in calls) == list(requests)
        for call in calls:
            request, raw = requests[call["input_tokens"]], call["raw"]
            ours, theirs = list(stored(call)), list(sent(request, raw["flags"]))
            if "request_cut" in raw["flags"]:
                assert "COMPACTION" in theirs.pop()[-1]
            if "reconstructed" in raw["flags"]:
                assert (ours.pop(0)[0], theirs.pop(0)[0], raw["exact"]) == ("system", "developer", False)
            else:
                assert tools[raw["definitions_id"]] == offered(request, raw["flags"])
            assert ours == theirs, call["input_tokens"]
        return rows

    return run


def stored(call):
    for message in call["input_messages"]:
        yield from ((message["role"], *part.values()) for part in message["parts"])


def offered(request, flags):
    lists = [item["tools"] for item in request["input"] if item["type"] == "additional_tools"]
    assert len(lists) == 1 or "tools_updated" in flags
    return [tool for listed in (request.get("tools") or [], *lists) for tool in listed]


def words_of(content, flags):
    for block in [{"text": content}] if isinstance(content, str) else content:
        if "text" in block:
            yield block["text"]
        else:
            name = block["type"].removeprefix("input_")
            assert {"image": "images_omitted", "encrypted_content": "history_encrypted"}[name] in flags
            yield f"[{name} omitted]"


def sent(request, flags):
    """The parts of a request. Whatever a call may lack, it must have the flag for."""
    assert not request.get("instructions")
    for item in request["input"]:
        match item["type"]:
            case "message" | "agent_message":
                yield from ((item.get("role", "user"), "text", words) for words in words_of(item["content"], flags))
            case "reasoning":
                assert "encrypted_omitted" in flags
                yield "assistant", "reasoning", "\n".join(words_of(item["summary"], flags))
            case "function_call":
                yield "assistant", "tool_call", item["call_id"], item["name"], json.loads(item["arguments"])
            case "custom_tool_call":
                yield "assistant", "tool_call", item["call_id"], item["name"], {"input": item["input"]}
            case "function_call_output" | "custom_tool_call_output":
                yield "tool", "tool_call_response", item["call_id"], "\n".join(words_of(item["output"], flags))
            case "compaction":
                assert "history_encrypted" in flags
            case other:
                assert other in ("additional_tools", "configuration_update")


def patch(name, total="sum"):
    code = f"+def {name}_total(items):\n+    {name}_sum = {total}(item.price for item in items)\n+    return {name}_sum"
    return f"*** Begin Patch\n*** Add File: {name}.py\n{code}\n*** End Patch"


def write(name, total="sum", before="", **fields):
    return use("exec", f"{before}text(await tools.apply_patch({json.dumps(patch(name, total))}))", **fields)


def verdicts(rows):
    decisions = sorted(rows("developer_decisions"), key=lambda row: row["occurred_at"])
    return [(row["file_path"].rpartition("/")[2][:-3], (row["accepted"], row["explicit"])) for row in decisions]


def flags_of(rows):
    return {flag for call in rows("inference_calls") for flag in call["raw"]["flags"]}


@pytest.mark.parametrize("history", ["paginated", "legacy"])
def test_edit_approve_refuse_subagent_compact_resume_and_fork(history, codex, model, shop, imported):
    helper = use("spawn_agent", {"task_name": "helper", "message": "Write gamma"}, namespace="collaboration")
    with codex() as person:
        thread = person.open(cwd=str(shop.path), historyMode=history)
        person.turn("Write alpha", [say("Writing."), write("alpha")], answers=["accept"])
        person.turn("Write beta", write("beta", "max"), answers=["decline"])
        person.turn("Try again", write("beta", "min"), answers=["cancel"])
        person.turn("Add them up.", write("beta"), answers=["accept"])
        model.others = [write("gamma")]
        person.turn("Delegate", helper, use("wait_agent", {}, namespace="collaboration"), answers=["accept"])
        person.compact()
        person.turn("Write delta", write("delta"), answers=["accept"])
    with codex() as person:
        person.open("resume", threadId=thread)
        person.turn("Write epsilon", write("epsilon"), answers=["accept"])
        for name in ("zeta", "eta"):
            fork = person.open("fork", threadId=model.leader)
            person.turn(f"Write {name}", write(name), answers=["accept"])
    rows = imported()

    later = [(name, ACCEPTED) for name in ("beta", "gamma", "delta", "epsilon", "zeta", "eta")]
    assert verdicts(rows) == [("alpha", ACCEPTED), ("beta", REFUSED), ("beta", REFUSED), *later]
    assert flags_of(rows) == {"compacted", "history_encrypted", "request_cut", "subagent"}
    calls = {call["inference_call_id"]: call for call in rows("inference_calls")}
    last = max(calls.values(), key=lambda call: call["input_tokens"])
    assert (last["session_id"], last["raw"]["exact"], last["raw"]["cache_read_tokens"]) == (fork, True, 1)
    shipped = rows("sft_shipped")
    assert (len(rows("retry_linkages")), len(shipped)) == (2, 7)
    for row in shipped:
        request = model.requests[calls[row["metadata"]["completion_id"]]["input_tokens"] - 1]
        assert row["tools"] == function_schemas(request["input"][0]["tools"]) != []
        assert row["metadata"]["prompt_exact"] == (row["metadata"]["file_paths"] != ["gamma.py"])


def test_a_yielded_script_repeated_ids_long_outputs_a_broken_stream_and_a_revert(codex, shop, imported):
    pause = '// @exec: {"yield_time_ms": 100}\nawait new Promise(done => setTimeout(done, 1500));'
    long = '// @exec: {"max_output_tokens": 100000}\ntext("é ü ".repeat(30001)); text("lost"); text("too")'
    with codex() as person:
        thread = person.open(cwd=str(shop.path), approvalPolicy="never")
        person.turn("Slowly", write("alpha", before=pause), use("wait", {"cell_id": "1", "yield_time_ms": 60000}))
        person.turn("Twice", write("beta", call_id="call_0"), write("gamma", call_id="call_0"))
        person.turn("At once", [write("delta"), use("exec", long)])
        person.turn("Break", [say("Half"), None], say("Whole."))
        for _ in range(2):
            person.ask("thread/revert", threadId=thread, beforeTurnId=person.turn("Never mind"))
            person.turn("Instead")
    rows = imported("codex response cut off before its token count")
    assert flags_of(rows) == set()
    shipped = sorted(path for row in rows("sft_shipped") for path in row["metadata"]["file_paths"])
    assert shipped == ["alpha.py", "beta.py", "delta.py", "gamma.py"]


def test_reasoning_images_reviews_and_a_provider_that_compacts(codex, model, shop, imported):
    thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Cents."}], "encrypted_content": "x"}
    with codex(provider="OpenAI") as person:
        thread = person.open(
            cwd=str(shop.path), approvalPolicy="never", config={"model_auto_compact_token_limit": 90000}
        )
        person.turn([{"type": "image", "url": f"data:image/png;base64,{PIXEL}"}], [thought, write("alpha")])
        person.ask("thread/inject_items", threadId=thread, items=[say("An editor's words.")])
        person.ask("review/start", threadId=thread, target={"type": "custom", "instructions": "Look."})
        person.finish()
        model.others = [say('{"outcome": "deny", "rationale": "No."}')]
        guarded = {"approvalsReviewer": "auto_review", "approvalPolicy": "on-request"}
        person.turn("Write beta", write("beta"), sandboxPolicy={"type": "readOnly"}, **guarded)
        model.output_tokens = 100000
        person.turn("Overflow", use("exec", "text(1)"))
        model.output_tokens = 5
    with codex(provider="OpenAI") as person:
        person.open("resume", threadId=thread, config={"features.view_image": False, "features.sleep_tool": False})
        person.turn("Go on")
    rows = imported("codex reply that was copied in from elsewhere")
    assert verdicts(rows) == [("alpha", ACCEPTED)]
    assert flags_of(rows) >= {"compacted", "encrypted_omitted", "history_encrypted", "images_omitted", "tools_updated"}


def test_an_older_model_is_sent_tools_that_no_rollout_holds(codex, model, shop, imported):
    heredoc = use("exec_command", {"cmd": f"apply_patch <<'EOF'\n{patch('beta')}\nEOF"})
    with codex() as person:
        person.open(cwd=str(shop.path), model="gpt-5.5")
        edits = use("apply_patch", patch("alpha")), heredoc, use("apply_patch", patch("gamma"))
        person.turn("Write all", *edits, answers=["accept", "decline", "cancel"])
        person.turn(
            "Go on", use("apply_patch", patch("delta")), approvalPolicy="never", sandboxPolicy={"type": "readOnly"}
        )
    rows = imported()
    assert verdicts(rows) == [("alpha", ACCEPTED), ("beta", REFUSED), ("gamma", REFUSED)]
    assert all(request["tools"] for request in model.requests) and flags_of(rows) == {"reconstructed"}


def test_its_logs_tell_which_patches_a_person_approved(codex, model, shop, imported, sediment, tmp_path):
    with codex(logs=True) as person:
        person.open(cwd=str(shop.path))
        edits = write("alpha"), write("beta"), write("gamma", "max"), write("gamma")
        person.turn("Write all", *edits, answers=["accept", "decline", "acceptForSession"])
    (tmp_path / "logs.json").write_text(json.dumps(model.logs))
    assert not sediment("ingest", tmp_path / "logs.json", "--json").json["rejected"]
    approved = (True, True)
    assert verdicts(imported()) == [("alpha", approved), ("beta", REFUSED), ("gamma", approved), ("gamma", ACCEPTED)]
