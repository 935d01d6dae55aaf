"""A tokenizer's chat template: what it takes, which is found by trying, and what it makes of a conversation."""

import json
import math
import os
import re
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

from sediment_assets.chat.strict import Unmappable
from sediment_assets.errors import InputError
from sediment_assets.export.profiles import reshaping
from sediment_assets.export.profiles.tracing import Marks, shared, span_of, unmarked
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.text import content_hash
from sediment_resources.extras import optional

REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
_SYSTEM, _DEVELOPER, _ASK = ({"role": role, "content": "Go on."} for role in ("system", "developer", "user"))
_SAID: Row = {"role": "assistant", "content": "Done.", "train": True}
_CALLS = [{"id": key * 9, "type": "function", "function": {"name": "look", "arguments": {"at": key}}} for key in "ab"]
_RESULTS = [{"role": "tool", "name": "look", "tool_call_id": call["id"], "content": "Seen."} for call in _CALLS]
_CALL = _SAID | {"content": "", "tool_calls": _CALLS[:1]}
_TOOLS = [{"type": "function", "function": {"name": "look_up", "parameters": {"type": "object", "properties": {}}}}]
_BEFORE: dict[str, list[Row]] = {"assistant": [_ASK], "tool": [_ASK, _CALL]}


class Turn(NamedTuple):
    """A trained message of a rendered conversation."""

    answer: str
    """What the model would write, had this been the only message after a request."""
    start: int
    reasoned: int
    """Where its reasoning ends, or `start`."""
    end: int


class Rendered(NamedTuple):
    text: str
    turns: list[Turn]


def load_tokenizer(tokenizer: Any) -> Any:
    """`tokenizer` is one of `transformers`, or its name on the Hugging Face Hub, or its folder."""
    if isinstance(tokenizer, str | os.PathLike):
        os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")  # such as that PyTorch is missing
        try:
            tokenizer = optional("transformers", "tokens").AutoTokenizer.from_pretrained(
                tokenizer, trust_remote_code=False
            )
        except (OSError, ValueError) as error:
            raise InputError(f"the tokenizer {tokenizer} cannot be loaded: {error}") from None
    if not tokenizer.chat_template:
        raise InputError(f"the tokenizer {tokenizer.name_or_path} has no chat template; name that of a chat model")
    return tokenizer


class Template:
    """Messages come with `content`, with their reasoning under `reasoning_key`, and with `train` if they carry loss."""

    def __init__(self, tokenizer: Any, reasoning_key: str | None = None) -> None:
        self.tokenizer = tokenizer
        controls = (token.content for token in tokenizer.added_tokens_decoder.values() if token.special)
        self._control = re.compile("|".join(map(re.escape, controls)) or "(?!)")
        self._costs: dict[bytes, float] = {}
        self._reshapes: list[Callable[[list[Row]], list[Row]]] = []
        try:
            self._asked = self._text([_ASK], [], add_generation_prompt=True)
        except Unmappable as error:
            raise InputError(f"the chat template of {tokenizer.name_or_path} fails: {error.__context__}") from None
        keys = [reasoning_key] if reasoning_key else REASONING_KEYS
        shown = next((key for key in keys if self._has("Ponder", [_ASK, _SAID | {key: "Ponder"}], [])), None)
        self.reasoning_key, self.reasons = shown or keys[0], shown is not None
        self._describes = not self._has("look_up", [_ASK], _TOOLS)
        self._shows_tools = self._has("look_up", [_ASK], self.tools(_TOOLS))
        self._adapt()

    def _adapt(self) -> None:
        key, told = self.reasoning_key, _CALL | {"content": "Looking."}
        remedies: list[tuple[list[Row], Callable[[list[Row]], list[Row]]]] = [
            ([_DEVELOPER, _ASK, _SAID, _DEVELOPER, _ASK], partial(reshaping.recast, "developer", "system")),
            ([_SYSTEM, _ASK], partial(reshaping.recast, "system", "user")),
            ([_SYSTEM, _ASK, _SAID, _SYSTEM, _ASK], reshaping.one_system_message),
            ([_ASK, _ASK], reshaping.joined_requests),
            ([_ASK, _CALL | {"tool_calls": _CALLS}, *_RESULTS], partial(reshaping.one_call_each, key)),
            ([_ASK, told, _RESULTS[0]], partial(reshaping.text_before_calls, key)),
            ([_ASK, told | {key: "Ponder"}, _RESULTS[0]], partial(reshaping.reasoning_in_text, key)),
        ]
        for example, remedy in remedies:
            try:
                self.render(example, [])
            except Unmappable:
                self._reshapes.append(remedy)

    def _text(self, messages: list[Row], tools: list[Row], **options: bool) -> str:
        try:
            return str(self.tokenizer.apply_chat_template(messages, tools=tools or None, tokenize=False, **options))
        except Exception:  # a template is a program, and refuses a conversation with any error
            raise Unmappable("template_refused") from None

    def _has(self, word: str, messages: list[Row], tools: list[Row]) -> bool:
        try:
            return word in self._text(messages, tools)
        except Unmappable:
            return False

    def _answer(self, message: Row) -> str:
        text = self._text([_ASK, message], [])
        start = shared(self._asked, text)
        if start < len(self._asked):  # they may part inside a token
            tokens = self.tokenizer(text[: start + 64], add_special_tokens=False, return_offsets_mapping=True)
            start = max((first for first, _ in tokens["offset_mapping"] if first <= start), default=start)
        return text[start:].rstrip()

    def messages(self, messages: list[Row]) -> list[Row]:
        """In a form that the template takes."""
        for reshape in self._reshapes:
            messages = reshape(messages)
        return messages

    def tools(self, tools: list[Row]) -> list[Row]:
        return reshaping.described(tools) if self._describes else tools

    def render(self, messages: list[Row], tools: list[Row]) -> Rendered:
        """Fails unless the text has each trained turn whole, every tool call, and all that others said."""
        if self._control.search(json.dumps(messages, ensure_ascii=False)):
            raise Unmappable("control_token")  # the text would be read as that token, and end or forge a turn
        marks = Marks(self.reasoning_key if self.reasons else None)
        marked, offered = self.messages(list(map(marks.on, messages))), self.tools(tools)
        text, at = unmarked(self._text(marked, offered))
        marks.check(at)
        if text != self._text(self.messages(messages), offered):
            raise Unmappable("template_refused")
        if tools and not self._shows_tools and any("tool_calls" in message for message in messages):
            raise Unmappable("template_drops_tools")
        turns = []
        for message, following in pairwise([*marked, _ASK]):
            if message.get("train"):
                answer, inside = unmarked(self._answer(message))
                if following["role"] == "assistant" and "tool_calls" not in message:
                    answer = answer[: max(inside.values(), default=0)]  # the model must not learn to stop here
                start, end = span_of(answer, inside, text, at)
                reasoned = max((at[mark] for mark in marks.reasoning & inside.keys()), default=start)
                turns.append(Turn(answer, start, reasoned, end))
        return Rendered(text, turns)

    def count(self, text: str) -> int:
        return len(self.tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def _once(self, value: Any, compute: Callable[[], float]) -> float:
        if (key := content_hash(json.dumps(value).encode())) not in self._costs:
            try:
                self._costs[key] = compute()
            except Unmappable:
                self._costs[key] = math.inf
        return self._costs[key]

    def cost(self, message: Row) -> float:
        """About the tokens that a message adds to a conversation. Infinite if it can be in none."""

        def added() -> float:
            before = _BEFORE.get(message["role"], [_ASK, _SAID])
            alone = message | {"tool_call_id": _CALLS[0]["id"]} if message["role"] == "tool" else message
            text = self.render([*before, alone], []).text
            return self.count(text[shared(self._text(before, []), text) :])

        return self._once(message, added)

    def fixed_cost(self, opening: list[Row], tools: list[Row]) -> float:
        return self._once([opening, tools], lambda: self.count(self.render([*opening, _ASK], tools).text))
