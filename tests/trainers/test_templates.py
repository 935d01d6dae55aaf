"""The real chat templates that TRL ships."""

import re
from importlib.resources import files

import pytest

from tests.export.profiles.chats import SESSION, learnt, preparation, prepared, tokenizer_with

READS = ('{"file_path": "good1"}', '{"file_path": "good2"}', '{"file_path": "good6"}')
EDITS = (
    '{"file_path": "good4", "old_string": "good3", "new_string": "good5 é"}',
    '{"file_path": "good7", "old_string": "good5", "new_string": "good8"}',
)


def qwen(tool, arguments):
    return f'<tool_call>\n{{"name": "{tool}", "arguments": {arguments}}}\n</tool_call>'


def llama(tool, arguments):
    return f'{{"name": "{tool}", "parameters": {arguments}}}<|eot_id|>'


def harmony(tool, arguments, analysis=None):
    before = f"<|channel|>analysis<|message|>{analysis}<|end|><|start|>assistant" if analysis else ""
    return f"{before} to=functions.{tool}<|channel|>commentary json<|message|>{arguments}<|call|>"


MARKED = {
    "qwen3": [
        f"<think>\nthought1\n</think>\n\nsaid1\n{qwen('Read', READS[0])}\n{qwen('Read', READS[1])}<|im_end|>",
        f"<think>\nthought2\n</think>\n\n{qwen('Edit', EDITS[0])}<|im_end|>",
        f"{qwen('Read', READS[2])}<|im_end|>",
        f"said2\n{qwen('Edit', EDITS[1])}<|im_end|>",
        "<think>\nthought3\n</think>\n\nsaid3<|im_end|>",
    ],
    "llama3_1": [
        "said1",
        llama("Read", READS[0]),
        llama("Read", READS[1]),
        llama("Edit", EDITS[0]),
        llama("Read", READS[2]),
        "said2",
        llama("Edit", EDITS[1]),
        "said3<|eot_id|>",
    ],
    "gptoss": [
        harmony("Read", READS[0], "thought1\n\nsaid1"),
        harmony("Read", READS[1]),
        harmony("Edit", EDITS[0], "thought2"),
        harmony("Read", READS[2]),
        harmony("Edit", EDITS[1], "said2"),
        "<|channel|>analysis<|message|>thought3<|end|><|start|>assistant<|channel|>final<|message|>said3<|return|>",
    ],
}
TEMPLATES = {
    file.name.removesuffix(".jinja"): file.read_text("utf-8")
    for file in (files("trl") / "chat_templates").iterdir()
    if file.name.endswith(".jinja")
}


@pytest.mark.parametrize("family", MARKED)
def test_the_labelled_tokens_decode_to_exactly_the_marked_turns(family):
    tokenizer = tokenizer_with(TEMPLATES[family])
    assert learnt(tokenizer, prepared(preparation(tokenizer), SESSION)) == MARKED[family]
    unreasoned = "".join(learnt(tokenizer, prepared(preparation(tokenizer, reasoning_loss=False), SESSION)))
    assert re.findall(r"(?:said|thought)\d", unreasoned) == ["said1", "said2", "said3"]


@pytest.mark.parametrize("name", sorted(name for name in TEMPLATES if not re.search(r"_training|_v\d+$", name)))
def test_under_any_template_each_turn_is_learnt_or_skipped_and_no_other_text_is(name):
    tokenizer = tokenizer_with(TEMPLATES[name])
    rows = prepared(preparing := preparation(tokenizer), SESSION)
    text, turns = "".join(learnt(tokenizer, rows)), [place for row in rows for place in row["trained_turns"]]
    assert not re.search("SYSTEM|DEVELOPER|REQUEST|RESULT|BAD", text)
    assert len(turns) + preparing.skipped.total() == 5
    assert sorted(re.findall(r"(?:good|said)\d", text)) == sorted(
        re.findall(r"(?:good|said)\d", str([SESSION[place] for place in turns]))
    )
