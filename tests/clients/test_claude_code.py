"""What the real Claude Code sends, beside what we read from its transcripts."""

import base64
import json

import pytest

from sediment_assets.chat.tools import function_schemas
from tests.clients.claude_code import Person, StandIn, text, thought, tool

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


@pytest.fixture
def model():
    with StandIn() as server:
        yield server
        server.shutdown()


@pytest.fixture
def person(client, shop, clean_environment, model, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", f"{clean_environment['HOME']}/.claude")
    monkeypatch.setenv("CODEX_HOME", f"{clean_environment['HOME']}/.codex")
    (shop.path / "CLAUDE.md").write_text("Prices are in cents.\n")
    shop.commit()
    return Person(client("claude"), shop.path, clean_environment, model)


@pytest.fixture
def write(shop):
    def call(name, total="sum"):
        code = (
            f"def {name}_total(items):\n    {name}_sum = {total}(item.price for item in items)\n    return {name}_sum\n"
        )
        return tool("Write", file_path=f"{shop.path}/{name}.py", content=code)

    return call


@pytest.fixture
def imported(shop, model, sediment):
    """Commit the work, import it, check every call against its request, and give a way to read tables."""

    def rows(table):
        return [json.loads(line) for line in sediment("show", table, "--json").out.splitlines()]

    def run():
        shop.commit()
        ran = sediment("import", shop.path, "--json")
        assert not (ran.json["ignored"] or ran.json["rejected"] or "warning" in ran.err), ran.err
        tools = {row["definitions_id"]: row["raw"]["tools"] for row in rows("tool_definitions")}
        calls = {call["model_call_id"]: call for call in rows("inference_calls")}
        assert calls.keys() == {key for key, request in model.requests.items() if not asks_for_summary(request)}
        for key, call in calls.items():
            assert list(stored(call)) == list(sent(model.requests[key], call["raw"]["flags"])), key
            assert tools[call["raw"]["definitions_id"]] == model.requests[key]["tools"]
        return rows

    return run


def asks_for_summary(request):
    """The client records no response to these, so they are no calls."""
    return "Respond with TEXT ONLY" in json.dumps(request["messages"][-1])


def stored(call):
    for message in call["input_messages"]:
        yield from ((message["role"], *part.values()) for part in message["parts"])


def blocks_of(content):
    return [text(content)] if isinstance(content, str) else content


def words_of(block, flags):
    if block["type"] == "image":
        assert "images_omitted" in flags
        return "[image omitted]"
    return block["text"] if block["type"] == "text" else json.dumps(block)


def sent(request, flags):
    """The parts of a request. Whatever a call may lack, it must have the flag for."""
    for message in [{"role": "system", "content": request["system"]}, *request["messages"]]:
        for block in blocks_of(message["content"]):
            match block:
                case {"text": str(words)} if words.startswith("x-anthropic-billing-header:"):
                    assert "billing_line_omitted" in flags
                case {"type": "thinking", "thinking": ""}:
                    assert "encrypted_omitted" in flags
                case {"type": "thinking"}:
                    yield message["role"], "reasoning", block["thinking"]
                case {"type": "tool_use"}:
                    yield message["role"], "tool_call", block["id"], block["name"], block["input"]
                case {"type": "tool_result"}:
                    result = "\n".join(words_of(inner, flags) for inner in blocks_of(block["content"]))
                    yield "tool", "tool_call_response", block["tool_use_id"], result
                case _:
                    yield message["role"], "text", words_of(block, flags)


def verdicts(rows):
    decisions = sorted(rows("developer_decisions"), key=lambda row: row["occurred_at"])
    return [(row["file_path"].rpartition("/")[2], row["accepted"], row["explicit"]) for row in decisions]


def test_edit_approve_refuse_subagent_compact_resume_and_fork(person, model, shop, write, imported):
    change = tool("Edit", file_path=f"{shop.path}/alpha.py", old_string="item.price", new_string="item.cents")
    helper = tool("Agent", description="Help", prompt="Write gamma", run_in_background=False)
    model.script = {
        "Write alpha": [
            [thought("Cents."), text("Writing."), write("alpha")],
            [tool("Read", file_path=f"{shop.path}/README.md"), change],
        ],
        "Write beta": [[write("beta", "max")], [write("beta")]],
        "Delegate": [[helper]],
        "Write gamma": [[write("gamma", "max")], [write("gamma")]],
        "Write omega": [[write("omega", "min")]],
        **{f"Write {name}": [[write(name)]] for name in ("delta", "epsilon", "zeta")},
    }
    person.objections = {"max(": {"message": "Add them up."}, "min(": {"message": "", "interrupt": True}}
    session = person.talk("Write alpha", "Write beta", "Delegate", "Write omega", "/compact", "Write delta")
    assert person.talk("Write epsilon", options=["--resume", session], mode="acceptEdits") == session
    fork = person.talk("Write zeta", options=["--resume", session, "--fork-session"])
    rows = imported()

    approved, refused, by_rule = (True, True), (False, True), (True, False)
    assert verdicts(rows) == [
        *[("alpha.py", *approved)] * 2,
        *((f"{name}.py", *verdict) for name in ("beta", "gamma") for verdict in (refused, approved)),
        ("omega.py", *refused),
        ("delta.py", *approved),
        ("epsilon.py", *by_rule),
        ("zeta.py", *approved),
    ]
    calls = rows("inference_calls")
    assert all(call["raw"]["exact"] and call["raw"]["cache_read_tokens"] == 200 for call in calls)
    assert {flag for call in calls for flag in call["raw"]["flags"]} == {
        "billing_line_omitted",
        "compacted",
        "subagent",
    }
    assert [call["session_id"] for call in calls] == [session] * (len(calls) - 2) + [fork] * 2
    assert [pair["metadata"]["feedback"] for pair in rows("dpo_retry")] == ["Add them up."] * 2
    assert rows("sft_curated")
    for table in ("sft_shipped", "kto", "dpo_retry"):
        assert rows(table)
        for row in rows(table):
            call_id = row["metadata"].get("completion_id") or row["metadata"]["rejected_completion_id"]
            assert row["tools"] == function_schemas(model.requests[call_id.removeprefix("claude-code:")]["tools"])
            assert row["metadata"]["prompt_exact"] and "Prices are in cents." in json.dumps(row["prompt"])


def test_two_answers_to_one_request_make_a_human_pair(person, model, write, imported):
    model.script = {"Write alpha": [[write("alpha", "max")], [text("Sorry.")], [write("alpha")]]}
    person.objections = {"max(": {"message": "Add them up."}}
    person.talk("Write alpha")
    person.talk("Write alpha")
    [pair] = imported()("dpo_human")
    assert "sum(" in json.dumps(pair["chosen"]) and "max(" in json.dumps(pair["rejected"])


def test_a_rule_that_a_person_added_is_not_the_person(person, model, write, imported):
    model.script = {"Write both": [[write("alpha")], [write("beta")]]}
    person.rules = [
        {"type": "addRules", "rules": [{"toolName": "Write"}], "behavior": "allow", "destination": "session"}
    ]
    person.talk("Write both")
    assert verdicts(imported()) == [("alpha.py", True, True), ("beta.py", True, False)]


def test_a_provider_that_repeats_tool_ids(person, model, write, imported):
    calls = [write(name) | {"id": "Write:0"} for name in ("alpha", "beta", "gamma", "delta")]
    model.script = {"Write all": [calls[:1], calls[1:2], calls[2:]]}
    person.talk("Write all")
    shipped = [row["metadata"]["file_paths"] for row in imported()("sft_shipped")]
    assert shipped == [["alpha.py"], ["beta.py"], ["delta.py", "gamma.py"]]


@pytest.mark.parametrize("options", [[], ["--model=claude-sonnet-4-5"]], ids=["default model", "older model"])
def test_images_found_tools_large_results_and_odd_arguments(options, person, model, shop, write, imported):
    (shop.path / "logo.png").write_bytes(base64.b64decode(PIXEL))
    (shop.path / "long.txt").write_text("line é\n" * 9000)
    reads = [tool("Read", file_path=f"{shop.path}/{name}") for name in ("logo.png", "long.txt")]
    odd = tool("Unknown", **{"10": 1.5, "9": 0.00001, "é": {"big": 1e21}})
    search = tool("ToolSearch", query="select:NotebookEdit", max_results=1)
    model.script = {"Look around": [[search], [thought(""), *reads, odd], [write("alpha")]]}
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}
    person.talk("Look around", [text("And this?"), image], "See @README.md", options=options)
    assert not imported()("inference_calls")[-1]["raw"]["exact"]
