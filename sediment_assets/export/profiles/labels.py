"""A rendered conversation as tokens, with loss on its trained turns alone."""

from bisect import bisect_left, bisect_right
from itertools import groupby
from typing import Any

from sediment_assets.errors import InputError
from sediment_assets.export.profiles.templates import Rendered
from sediment_assets.shapes.codec import Row

IGNORED = -100
TOKENS = ("input_ids", "labels")


def _decoded(tokenizer: Any, ids: list[int]) -> str:
    """Without white space, which some tokenizers add or drop at the ends."""
    return "".join(tokenizer.decode(ids, clean_up_tokenization_spaces=False).split())


def check_labels(tokenizer: Any, labels: list[int], answers: list[str]) -> None:
    """Each run of labels must decode to a part of what the model would write, in order."""
    ours = (tokenizer.encode(answer, add_special_tokens=False, verbose=False) for answer in answers)
    expected, place = "".join(_decoded(tokenizer, ids) for ids in ours), 0
    for run in (list(run) for ignored, run in groupby(labels, IGNORED.__eq__) if not ignored):
        if (found := expected.find(text := _decoded(tokenizer, run), place)) < 0:
            raise InputError(
                f"with the tokenizer {tokenizer.name_or_path}, loss would fall on text that is not the assistant's: "
                f"{tokenizer.decode(run)[:200]!r}; use another tokenizer or chat template"
            )
        place = found + len(text)


def labelled(tokenizer: Any, rendered: Rendered, reasoning_loss: bool) -> Row:
    """A token carries loss only if all of it lies in a turn."""
    tokens = tokenizer(rendered.text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    ids, (starts, ends) = tokens["input_ids"], zip(*tokens["offset_mapping"], strict=True)
    labels = [IGNORED] * len(ids)
    for turn in rendered.turns:
        inside = slice(
            bisect_left(starts, turn.start if reasoning_loss else turn.reasoned), bisect_right(ends, turn.end)
        )
        labels[inside] = ids[inside]
    check_labels(tokenizer, labels, [turn.answer for turn in rendered.turns])
    return {"input_ids": ids, "labels": labels}
