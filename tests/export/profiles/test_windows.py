import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sediment_assets.chat.strict import Unmappable
from sediment_assets.errors import InputError
from sediment_assets.export.profiles import labels
from sediment_assets.export.profiles.preparation import Preparation
from tests.export.profiles.chats import (
    PLAIN,
    SESSION,
    TOOLS,
    edit,
    learnt,
    preparation,
    prepared,
    read,
    tokenizer_with,
    turn,
    user,
)

TOKENIZER = tokenizer_with(PLAIN)
TASK = user("Make the cart add up its lines, in euros and to the cent.")
STEPS = st.lists(st.tuples(st.sampled_from(["ask", "read", "edit"]), st.booleans(), st.integers(0, 400)), max_size=25)


def filler(count):
    return [said for n in range(count) for said in turn(read(f"f{n}", "other.py", "x" * 200), train=False)]


def text_of(row):
    return TOKENIZER.decode(row["input_ids"])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(STEPS, st.integers(300, 3000))
def test_each_marked_turn_is_trained_once_within_the_budget_or_skipped(steps, budget):
    messages, files = [user("Be brief.", "system"), TASK], []
    for n, (kind, train, size) in enumerate(steps):
        if kind == "ask":
            messages.append(user(f"request{n}!" + "x" * size))
        elif kind == "edit" and files:
            old = files[size % len(files)]
            messages += turn(edit(str(n), f"turn{n}!", f"line{old}!", "new"), train=train)
        else:
            messages += turn(read(str(n), f"turn{n}!", f"1\tline{n}!\n" + "x" * size), train=train)
            files.append(n)
    rows = prepared(preparing := preparation(TOKENIZER, budget), messages)
    skipped = [skip["place"] for skip in preparing.skipped_turns]
    wanted = [message for place, message in enumerate(messages) if message.get("train") and place not in skipped]
    assert re.findall(r"turn\d+!", "".join(learnt(TOKENIZER, rows))) == re.findall(r"turn\d+!", json.dumps(wanted))
    assert set(preparing.skipped) <= {"over_budget"}
    assert budget < 2000 or not skipped
    for row in rows:
        text = text_of(row)
        assert len(row["input_ids"]) == row["tokens"] <= budget
        assert text == TOKENIZER.apply_chat_template(row["messages"], tools=TOOLS, tokenize=False)
        assert row["messages"][0] == messages[0]
        assert all(f"1\t{old}" in text for old in re.findall(r"line\d+!", "".join(learnt(TOKENIZER, [row]))))
        first = row["trained_turns"][0]
        assert messages[first - 1] in row["messages"]
        assert [said for said in messages[:first] if said["role"] == "user"][-1] in row["messages"]


def test_a_conversation_that_fits_is_one_window_that_learns_its_marked_turns():
    [row] = prepared(preparation(TOKENIZER, 10_000), SESSION)
    assert (row["dropped_turns"], len(row["messages"])) == (0, len(SESSION))
    assert learnt(TOKENIZER, [row])[2:] == [
        '[Read {"file_path": "good6"}]<|end|>',
        'said2[Edit {"file_path": "good7", "old_string": "good5", "new_string": "good8"}]<|end|>',
        "(thought3)said3<|end|>",
    ]


def test_reasoning_may_be_read_and_not_learnt():
    [row] = prepared(preparation(TOKENIZER, reasoning_loss=False), SESSION)
    assert learnt(TOKENIZER, [row])[-1] == ")said3<|end|>"
    assert "thought" not in "".join(learnt(TOKENIZER, [row]))
    assert "thought3" in text_of(row)


def test_a_yes_keeps_the_request_and_the_proposal_behind_it():
    proposal = turn(content="Shall I round?", train=False)
    messages = [TASK, *filler(9), *proposal, user("yes"), *filler(9), *turn(content="Rounded.")]
    [row] = prepared(preparation(TOKENIZER, 600), messages)
    assert [said["content"] for said in row["messages"][:3]] == [TASK["content"], "Shall I round?", "yes"]
    assert row["dropped_turns"] == 17


SOURCES = {
    "read with line numbers": (read("s", "cart.py", "1→def total():\n2→    return 0"), "def total():\n    return 0"),
    "in JSON": (read("s", "cart.py", json.dumps({"output": 'say("hi")'})), 'say("hi")'),
    "written by an earlier edit": (edit("s", "cart.py", "", "return 1"), "return 1"),
    "overwritten whole": (read("s", "cart.py", "anything"), None),
}


@pytest.mark.parametrize(("source", "old"), SOURCES.values(), ids=SOURCES)
def test_an_edit_keeps_the_text_that_it_replaces(source, old):
    last = edit("e", "cart.py", old, "new") if old else ("e", "Write", {"file_path": "cart.py", "content": "new"}, "")
    messages = [TASK, *turn(source, train=False), *filler(20), *turn(last)]
    [row] = prepared(preparation(TOKENIZER, 900), messages)
    assert (row["messages"][1]["tool_calls"], row["messages"][2]) == (messages[1]["tool_calls"], messages[2])
    assert row["dropped_turns"] > 15


def test_one_of_parallel_readings_is_kept_without_the_others():
    both = turn(read("a", "big.py", "x" * 5000), read("b", "cart.py", "return 0"), train=False)
    [row] = prepared(
        preparation(TOKENIZER, 900), [TASK, *both, *filler(1), *turn(edit("e", "cart.py", "return 0", ""))]
    )
    assert [call["id"] for said in row["messages"] for call in said.get("tool_calls", ())] == ["b", "f0", "e"]


def test_a_prompt_keeps_what_its_response_replaces_and_the_latest_turns():
    prompt = [TASK, *turn(read("s", "cart.py", "return 0")), *filler(20)]
    row = {"prompt": prompt, "completion": turn(edit("e", "cart.py", "return 0", "new"))[:1], "tools": TOOLS}
    [fitted] = preparation(TOKENIZER, 1100, spans_turns=False).rows(row | {"metadata": {}})
    assert [said["tool_call_id"] for said in fitted["prompt"] if said["role"] == "tool"] == ["s", "f18", "f19"]
    assert fitted["dropped_turns"] == 18
    with pytest.raises(Unmappable, match="over_budget"):
        preparation(TOKENIZER, 500, spans_turns=False).rows(row | {"metadata": {}})


SKIPS = {
    "replaced_text_unseen": (PLAIN, turn(edit("e", "cart.py", "never shown", "new"))),
    "over_budget": (PLAIN, turn(content="x" * 1000)),
    "control_token": (PLAIN, turn(content="Print <|end|> last.")),
    "template_drops_tool_calls": (PLAIN.replace("m.tool_calls or ()", "()"), turn(read("r", "cart.py", ""))),
    "template_drops_tools": (PLAIN.replace("if tools", "if false"), turn(read("r", "cart.py", ""))),
    "template_refused": (PLAIN.replace("call.function.name", "1 / 0"), turn(read("r", "cart.py", ""))),
    "reasoning_only_message": (PLAIN.replace("if m.reasoning_content", "if false"), turn(thinking="Hm.")),
}


@pytest.mark.parametrize("reason", SKIPS)
def test_a_turn_that_cannot_be_trained_is_skipped_alone(reason):
    template, bad = SKIPS[reason]
    preparing = preparation(tokenizer := tokenizer_with(template), 900)
    rows = prepared(preparing, [TASK, *turn(content="Fine."), TASK, *bad])
    assert learnt(tokenizer, rows) == ["Fine.<|end|>"]
    assert preparing.skipped_turns == [{"completion_id": None, "place": 3, "reason": reason}]


def refusing(condition):
    return PLAIN.replace("<|{{ m.role }}|>", f"{{{{ raise_exception('no') if {condition} }}}}<|{{{{ m.role }}}}|>")


QUIRKS = {
    "one call a message": refusing("m.tool_calls and m.tool_calls | length > 1"),
    "no text beside a call": PLAIN.replace("{{ m.content }}", "{{ m.content if not m.tool_calls }}"),
    "text or reasoning": refusing("m.tool_calls and m.content and m.reasoning_content"),
    "no developer": refusing("m.role == 'developer'"),
    "no system": refusing("m.role in ('system', 'developer')"),
    "one system message": refusing("m.role == 'system' and not loop.first"),
    "no two requests": refusing(
        "m.role == 'developer' or m.role == 'user' and loop.previtem and loop.previtem.role == 'user'"
    ),
    "another key": PLAIN.replace("reasoning_content", "thinking"),
    "forgets reasoning": PLAIN.replace(
        "if m.reasoning_content",
        "if m.reasoning_content and 'user' not in messages[loop.index:] | map(attribute='role')",
    ),
}


@pytest.mark.parametrize("quirk", QUIRKS)
def test_a_conversation_is_reshaped_and_loses_nothing(quirk):
    rows = prepared(preparing := preparation(tokenizer := tokenizer_with(QUIRKS[quirk])), SESSION)
    words = re.compile(r"(?:good|said|thought|BAD|RESULT|REQUEST|SYSTEM|DEVELOPER)\d")
    marked = json.dumps([message for message in SESSION if message.get("train")])
    assert not preparing.skipped
    assert sorted(words.findall("".join(learnt(tokenizer, rows)))) == sorted(words.findall(marked))
    others = words.findall(json.dumps([message for message in SESSION if message["role"] != "assistant"]))
    assert all(word in tokenizer.decode(rows[-1]["input_ids"]) for word in others)


def test_labels_on_other_text_fail_the_export(monkeypatch):
    monkeypatch.setattr(labels, "bisect_left", lambda starts, start: starts.index(start) - 30)
    with pytest.raises(InputError, match="not the assistant's"):
        prepared(preparation(TOKENIZER), SESSION)


def test_without_a_tokenizer_trl_gets_a_completion_for_each_marked_turn():
    rows = prepared(Preparation(for_trl=True, spans_turns=True), SESSION)
    assert [len(row["prompt"]) for row in rows] == [place for place, said in enumerate(SESSION) if said.get("train")]
    assert rows[-1]["completion"] == [{"role": "assistant", "content": "said3", "reasoning_content": "thought3"}]
