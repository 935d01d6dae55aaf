import pytest

from sediment_assets.chat.strict import Unmappable
from sediment_assets.chat.tools import function_schemas
from sediment_assets.export.profiles import hosts
from sediment_assets.export.profiles.preparation import Preparation

SYSTEM, USER, SAID = ({"role": role, "content": "so"} for role in ("system", "user", "assistant"))
CALLS = {
    "role": "assistant",
    "tool_calls": [{"id": "1", "function": {"name": "Read", "arguments": {"z": 1, "a": "é"}}}],
}
RESULT = {"role": "tool", "name": "Read", "tool_call_id": "1", "content": "text"}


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


def test_a_host_gets_a_later_system_message_as_the_users_and_weighs_the_marked_turns():
    row = {"messages": [SYSTEM, USER, SAID | {"train": False, "reason": "tool_failed"}, SYSTEM, SAID], "metadata": {}}
    [chat] = Preparation(spans_turns=True).rows(row)
    assert hosts.fireworks_sft(chat)["messages"] == [SYSTEM, USER, SAID | {"weight": 0}, USER, SAID | {"weight": 1}]
