import json
import random

import pytest

from sediment_assets.chat.lenient import LenientMapper
from sediment_assets.chat.strict import Mapper, Unmappable
from sediment_assets.demo.organisation import said


def message(role, *parts):
    return {"role": role, "parts": [{"type": "text", "content": p} if isinstance(p, str) else p for p in parts]}


def thought(text):
    return {"type": "reasoning", "content": text}


def call(tool_id="1", name="f", **arguments):
    return {"type": "tool_call", "id": tool_id, "name": name, "arguments": arguments}


def result(value, tool_id="1"):
    return {"type": "tool_call_response", "id": tool_id, "result": value}


def mapper_of(*messages):
    return Mapper({bytes([n]): json.dumps(each) for n, each in enumerate(messages)})


def hashes(*numbers):
    return [bytes([n]) for n in numbers]


def test_parts_are_joined_and_results_are_named():
    asked = message("assistant", thought("a"), thought("b"), "", call(z=1, a=2))
    answered = message("user", "x", result({"b": [1.0, None], "a": "é"}), "y", "z")
    function = {"name": "f", "arguments": {"z": 1, "a": 2}}
    assert mapper_of(asked, answered).prompt(hashes(0, 1)).texts == [
        json.dumps(expected)
        for expected in (
            {
                "role": "assistant",
                "thinking": "ab",
                "content": "",
                "tool_calls": [{"id": "1", "type": "function", "function": function}],
            },
            {"role": "user", "content": "x"},
            {"role": "tool", "name": "f", "tool_call_id": "1", "content": '{"a":"é","b":[1.0,null]}'},
            {"role": "user", "content": "yz"},
        )
    ]


def test_one_result_takes_the_name_that_each_conversation_gave_its_call():
    mapper = mapper_of(
        message("assistant", call(name="f")), message("assistant", call(name="g")), message("tool", result(""))
    )
    assert [json.loads(mapper.prompt(hashes(first, 2)).texts[1])["name"] for first in (0, 1, 0)] == ["f", "g", "f"]


FAILURES = {
    "empty_message": [message("user"), said("assistant", "a")],
    "unsupported_completion_role": [said("user", "a")],
    "unsupported_message_role": [said("tool", "a"), said("assistant", "a")],
    "unsupported_role_part": [message("user", thought("a")), said("assistant", "a")],
    "unrepresentable_part_order": [message("assistant", call(), "after")],
    "unresolved_tool_call": [message("tool", result(""), "text"), said("assistant", "a")],
    "duplicate_tool_call_id": [message("assistant", call())] * 2,
    "non_finite_number": [message("assistant", call()), message("tool", result(float("inf"))), said("assistant", "a")],
}


@pytest.mark.parametrize("reason", FAILURES)
def test_failures(reason):
    *inputs, output = range(len(FAILURES[reason]))
    mapper = mapper_of(*FAILURES[reason])
    mapper.unique_ids = True
    with pytest.raises(Unmappable, match=reason):
        mapper.completion(hashes(output), mapper.prompt(hashes(*inputs)))


def test_the_first_fault_is_found_in_sorted_key_order():
    mapper = mapper_of(message("assistant", call(z=float("nan"), a="\ud800")))
    assert mapper.prompt(hashes(0)).fault == "unrepresentable_unicode"


def test_a_prompt_that_continues_or_forks_another_is_mapped_as_if_it_were_the_first():
    noise = message("user", "<system-reminder>\nThe todo list is empty.\n</system-reminder>")
    calls = [message("assistant", call(name=name)) for name in "fg"]
    messages = [noise, message("user", "Go."), message("assistant", "Done."), *calls, message("tool", result(1))]
    texts = {bytes([n]): json.dumps(each) for n, each in enumerate(messages)}
    draw, mapper, prompts = random.Random(1), LenientMapper(texts), [[]]
    for _ in range(300):
        prompts.append(prompt := draw.choice(prompts[-4:]) + draw.choices(list(texts), k=draw.randrange(3)))
        chat = mapper.prompt(prompt)
        assert chat == LenientMapper(texts).prompt(prompt)
        mapper.completion(hashes(draw.choice([3, 4])), chat)
