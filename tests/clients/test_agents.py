"""What the real Gemini CLI, OpenCode, Copilot CLI and Pi send, beside what we read from their folders."""

import json

import pytest

from tests.clients import agents
from tests.clients.stand_in import stand_in

WRITTEN, KEPT = "def total_of_cart(prices):\n    return 0\n", "return sum(price for price in prices)"
ALLOW, REFUSE = "allow_once", "reject_once"


def tools_of(name, path):
    """How it writes a file, edits it, runs a command and starts a subagent."""
    task = {"description": "Look", "prompt": "Look around."}
    return {
        "gemini": (
            lambda text: ("write_file", {"file_path": "cart.py", "content": text}),
            lambda old, new: ("replace", {"file_path": path, "old_string": old, "new_string": new, "instruction": "."}),
            lambda command: ("run_shell_command", {"command": command}),
            [
                ("invoke_agent", {"agent_name": "generalist", "prompt": task["prompt"]}),
                ("complete_task", {"result": {"response": "Looked."}}),
            ],
        ),
        "opencode": (
            lambda text: ("write", {"filePath": path, "content": text}),
            lambda old, new: ("edit", {"filePath": path, "oldString": old, "newString": new}),
            lambda command: ("bash", {"command": command, "description": "Run"}),
            [("task", task | {"subagent_type": "general"}), "Looked."],
        ),
        "copilot": (
            lambda text: ("create", {"path": path, "file_text": text}),
            lambda old, new: ("edit", {"path": path, "old_str": old, "new_str": new}),
            lambda command: ("bash", {"command": command, "description": "Run"}),
            [("task", task | {"agent_type": "general-purpose", "name": "look", "mode": "sync"}), "Looked."],
        ),
        "pi": (
            lambda text: ("write", {"path": "cart.py", "content": text}),
            lambda old, new: ("edit", {"path": "cart.py", "edits": [{"oldText": old, "newText": new}]}),
            lambda command: ("bash", {"command": command}),
            [],
        ),
    }[name]


def stored(call):
    for message in call["input_messages"]:
        for part in message["parts"]:
            yield message["role"], part.get("content") or part.get("result") or (part["name"], part["arguments"])


def sent(request):
    for message in request.get("messages", ()):
        content = message["content"] or []
        yield from (
            (message["role"], block["text"]) for block in ([{"text": content}] if isinstance(content, str) else content)
        )
        calls = (call["function"] for call in message.get("tool_calls", ()))
        yield from (("assistant", (call["name"], json.loads(call["arguments"]))) for call in calls)
    for message in request.get("contents", ()):
        for part in message["parts"]:
            if call := part.get("functionCall"):
                yield "assistant", (call["name"], call["args"])
            elif result := part.get("functionResponse"):
                yield "tool", *result["response"].values()
            else:
                yield "user" if message["role"] == "user" else "assistant", part["text"]


@pytest.mark.parametrize("name", ["gemini", "opencode", "copilot", "pi"])
def test_a_session(name, client, shop, clean_environment, sediment, monkeypatch):
    def rows(table):
        return [json.loads(line) for line in sediment("show", table, "--json").out.splitlines()]

    monkeypatch.setenv("HOME", clean_environment["HOME"])
    (shop.path / "Makefile").write_text("test:\n\tgrep -q sum cart.py\n")
    shop.commit()
    (write, edit, run, subagent), asks = tools_of(name, str(shop.path / "cart.py")), name != "pi"
    with (
        stand_in() as model,
        agents.running(client(name), getattr(agents, name), shop.path, clean_environment, model) as agent,
    ):
        agent.turn("Write a cart.", ["Writing.", write(WRITTEN)], [run("make test"), run("ls")], answers=[ALLOW] * asks)
        if asks:
            agent.turn("Fix it.", edit("return 0", "return max(prices, default=0)"), answers=[REFUSE])
        retry = [edit("return None", KEPT), edit("return 0", KEPT), run("make test")]
        agent.turn("No, sum them.", *retry, answers=[ALLOW] * asks)
        agent.turn("Look around.", *subagent)
        if name == "pi":
            agent.ask("compact")
            agent.turn("Go on.")
            agent.ask("fork", entryId=agent.ask("get_fork_messages")["messages"][1]["entryId"])
        elif name != "gemini":
            agent.turn("/compact")
        agent.turn("Thanks.")
    shop.commit()
    assert sediment("import", shop.path, "--json").json["rejected"] == {}

    calls = sorted(rows("inference_calls"), key=lambda call: call["input_tokens"])
    assert [call["input_tokens"] for call in calls] == list(range(1, len(model.requests) + 1))
    assert sum("subagent" in call["raw"]["flags"] for call in calls) == bool(subagent)
    for call, request in zip(calls, model.requests, strict=True):
        ours, theirs = list(stored(call)), list(sent(request))
        if name == "opencode":
            assert theirs.pop(0)[0] == "system"
        if name == "copilot":  # it records only the start of what a failed tool told the model
            theirs = [(role, text.partition(":")[0] if "No match found" in text else text) for role, text in theirs]
        assert ours == theirs, call["input_tokens"]
    if name == "pi":
        assert [row["raw"]["tools"] for row in rows("tool_definitions")] == [[t["function"] for t in request["tools"]]]

    decisions = sorted(rows("developer_decisions"), key=lambda row: row["occurred_at"])
    applied = (True, name == "copilot")
    assert [(row["accepted"], row["explicit"]) for row in decisions] == [applied, *[(False, True)] * asks, applied]
    assert len(rows("retry_linkages")) == asks
    assert [row["verdict"] for row in sorted(rows("check_runs"), key=lambda row: row["observed_at"])] == [
        "failed",
        "passed",
    ]
    assert len(rows("repairs")) == 1
    assert decisions[-1]["call_id"] in [row["call_id"] for row in rows("edit_survivals") if row["commit_sha"]]
