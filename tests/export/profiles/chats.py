"""Conversations to fit, and a way to read their labels."""

import re
from itertools import groupby

from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from sediment_assets.export.profiles.fitting import Budget
from sediment_assets.export.profiles.preparation import Preparation
from sediment_assets.export.profiles.templates import Template

TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": {"type": "object", "properties": {}}}}
    for name in ("Read", "Edit")
]
PLAIN = """{{ tools | tojson if tools }}{% for m in messages %}<|{{ m.role }}|>
{%- if m.reasoning_content %}({{ m.reasoning_content }}){% endif %}{{ m.content }}
{%- for call in m.tool_calls or () -%}
[{{ call.function.name }} {{ call.function.arguments | tojson }}]{% endfor %}<|end|>
{% endfor %}{{ '<|assistant|>' if add_generation_prompt }}"""


def tokenizer_with(template):
    """A token for each byte, and one for each control token that the template spells."""
    vocabulary = {letter: place for place, letter in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    core = Tokenizer(models.BPE(vocabulary, []))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    core.add_special_tokens(sorted(set(re.findall(r"<\|\w+\|?>|<\w+\|>", template))))
    return PreTrainedTokenizerFast(tokenizer_object=core, chat_template=template, bos_token="<s>", eos_token="</s>")


def user(text, role="user"):
    return {"role": role, "content": text}


def turn(*calls, train=True, **said):
    """An assistant message and its results. A call is its id, its tool, its arguments and its result."""
    made = [{"id": key, "type": "function", "function": {"name": tool, "arguments": a}} for key, tool, a, _ in calls]
    results = [{"role": "tool", "name": tool, "tool_call_id": key, "content": text} for key, tool, _, text in calls]
    return [{"role": "assistant", "train": train, **said} | ({"tool_calls": made} if made else {}), *results]


def read(key, path, text):
    return key, "Read", {"file_path": path}, text


def edit(key, path, old, new):
    return key, "Edit", {"file_path": path, "old_string": old, "new_string": new}, "edited"


def preparation(tokenizer, max_tokens=None, reasoning_loss=True, spans_turns=True):
    template = Template(tokenizer)
    return Preparation(
        {}, Budget(template, max_tokens, reasoning_loss), template.reasoning_key, spans_turns=spans_turns
    )


def prepared(preparing, messages):
    return list(preparing.rows({"messages": messages, "tools": TOOLS, "metadata": {}}))


def learnt(tokenizer, rows):
    """The text of each run of tokens that carry loss."""
    runs = (groupby(row["labels"], lambda label: label != -100) for row in rows)
    return [tokenizer.decode(list(run)) for each in runs for kept, run in each if kept]


SESSION = [
    user("SYSTEM1", "system"),
    user("DEVELOPER1", "developer"),
    user("REQUEST1: make the cart add up, in euros (€) and to the cent"),
    *turn(read("a", "good1", "RESULT1 good3"), read("b", "good2", "RESULT2"), content="said1", thinking="thought1"),
    *turn(edit("c", "BAD1", "BAD2", "BAD3"), train=False, content="BAD4", thinking="BAD5"),
    *turn(edit("d", "good4", "good3", "good5 é"), thinking="thought2"),
    *turn(train=False, content="BAD6. Shall I go on?"),
    user("REQUEST2"),
    user("SYSTEM2", "system"),
    *turn(read("e", "good6", "RESULT3")),
    *turn(edit("f", "good7", "good5", "good8"), content="said2"),
    *turn(content="said3", thinking="thought3"),
]
"""Words in capitals must carry no loss."""
