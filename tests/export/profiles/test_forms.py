import pytest
from hypothesis import given
from hypothesis import strategies as st

from sediment_assets.chat.strict import Unmappable
from sediment_assets.chat.tools import function_schemas
from sediment_assets.export.profiles import hosts
from sediment_assets.export.profiles.fitting import Budget
from sediment_assets.export.profiles.preparation import Preparation

SYSTEM, USER, SAID = ({"role": role, "content": "so"} for role in ("system", "user", "assistant"))
CALLS = {
    "role": "assistant",
    "tool_calls": [{"id": "1", "function": {"name": "Read", "arguments": {"z": 1, "a": "é"}}}],
}
RESULT = {"role": "tool", "name": "Read", "tool_call_id": "1", "content": "text"}


class ByMessage:
    """A token for each message, so that the best fit can be worked out by hand."""

    def apply_chat_template(self, messages, **options):
        return "x" * len(messages)

    def encode(self, text, **options):
        return text


@given(st.lists(st.integers(-1, 3), max_size=12), st.integers(1, 30))
def test_fitting_drops_whole_turns_and_no_more_than_it_must(turns, max_tokens):
    prompt = [SYSTEM, USER]
    for place, calls in enumerate(turns):
        ids = [f"{place}-{number}" for number in range(calls)]
        prompt += [USER | {"content": place}] if calls < 0 else [SAID | {"tool_calls": [{"id": key} for key in ids]}]
        prompt += [RESULT | {"tool_call_id": key} for key in ids]
    last_turn = 1 + max(turns[-1], 0) if turns else 1
    if max_tokens < 2 + last_turn + (prompt[-1]["role"] != "user"):
        with pytest.raises(Unmappable, match="over_budget"):
            Budget(ByMessage(), max_tokens).fit(prompt, [[SAID]], [])
        return
    kept, tokens, dropped = Budget(ByMessage(), max_tokens).fit(prompt, [[SAID]], [])
    assert tokens == len(kept) + 1 <= max_tokens
    assert (kept[0], kept[1]["role"], kept[-last_turn:]) == (SYSTEM, "user", prompt[-last_turn:])
    called = [call["id"] for message in kept for call in message.get("tool_calls", ())]
    assert called == [message["tool_call_id"] for message in kept if message["role"] == "tool"]
    assert dropped == sum(m["role"] != "tool" for m in prompt) - sum(m["role"] != "tool" for m in kept)
    assert kept == prompt or (len(prompt) >= max_tokens and tokens > max_tokens - 5)


def test_hosts_get_arguments_as_text_and_weights():
    chat = {"prompt": [USER, CALLS, RESULT], "completion": [SAID | {"reasoning_content": "hm"}], "tools": []}
    _, calls, result, said = hosts.openai_chat(chat)["messages"]
    assert (calls["weight"], calls["tool_calls"][0]["function"]["arguments"]) == (0, '{"a":"é","z":1}')
    assert ("name" in result, said) == (False, SAID | {"weight": 1})
    assert hosts.fireworks_sft(chat)["messages"][-1]["reasoning_content"] == "hm"


UNSUITABLE = {
    "unsupported_system_message": (hosts.fireworks_sft, {"messages": [USER, SYSTEM]}),
    "unsupported_developer_message": (hosts.fireworks_sft, {"messages": [USER | {"role": "developer"}]}),
    "not_plain_text": (hosts.fireworks_dpo, {"prompt": [USER], "chosen": [CALLS], "rejected": [SAID]}),
    "several_output_messages": (hosts.fireworks_dpo, {"prompt": [USER], "chosen": [SAID, SAID], "rejected": [SAID]}),
    "identical_responses": (
        hosts.openai_chat,
        {"prompt": [], "chosen": [SAID | {"thinking": "a"}], "rejected": [SAID]},
    ),
    "reasoning_only_message": (hosts.openai_chat, {"messages": [{"role": "assistant", "thinking": "hm"}]}),
}


@pytest.mark.parametrize("reason", UNSUITABLE)
def test_a_row_that_a_host_would_refuse_has_a_reason(reason):
    form, chat = UNSUITABLE[reason]
    with pytest.raises(Unmappable, match=reason):
        form(chat | {"tools": []})


def test_each_clients_tools_become_function_schemas():
    function = {"name": "Read", "description": "Reads.", "parameters": {"type": "object"}}
    given = [
        {"type": "function", "function": function},
        {"type": "function"} | function,
        {"name": "Read", "description": "Reads.", "input_schema": {"type": "object"}},
        {"type": "custom", "name": "apply_patch"},
        {"type": "web_search"},
        "nonsense",
    ]
    *same, patch = (tool["function"] for each in given for tool in function_schemas([each]))
    assert (same, patch["parameters"]["required"]) == ([function] * 3, ["input"])


class OneSystemMessage:
    def apply_chat_template(self, messages, **_):
        if any(message["role"] == "system" for message in messages[1:]):
            raise ValueError("a system message must come first")
        return "text"

    def encode(self, text, **_):
        return list(text)


def test_a_later_system_message_is_the_users_only_where_it_is_refused():
    row = {"prompt": [SYSTEM, USER, SYSTEM], "completion": [SAID], "metadata": {}}
    plain, fitted = (Preparation({}, budget).row(row) for budget in (None, Budget(OneSystemMessage())))
    assert plain["prompt"] == row["prompt"]
    assert fitted["prompt"] == hosts.fireworks_sft(plain)["messages"][:3] == [SYSTEM, USER, SYSTEM | {"role": "user"}]
