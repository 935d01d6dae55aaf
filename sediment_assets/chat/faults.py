"""Why a call has no chat form, and the values that a fact may hold but strict JSON cannot."""

import math
import re
from typing import Any

FAULTS = {
    "non_finite_number": "It holds NaN or an infinity, which strict JSON cannot.",
    "unrepresentable_unicode": "It holds half of a character (a lone surrogate), which UTF-8 cannot.",
}
BAD_MESSAGE = FAULTS | {"unsupported_message_role": "A message has a role that chat templates do not know."}
BAD_RESPONSE = {
    "completionless": "The response is empty.",
    "unsupported_completion_role": "A message of the response is not the assistant's.",
}
UNMENDED = {
    "empty_message": "A message has no content.",
    "unresolved_tool_call": "A tool's result has no tool call before it.",
    "unsupported_role_part": "A message has content that its role cannot have, such as a tool call from the user.",
    "unrepresentable_part_order": "A chat message cannot keep the order of its parts, as with text after a tool call.",
    "duplicate_tool_call_id": "Two tool calls share an id. Only the policy sediment-0.6.1 refuses that.",
}
"""The strict mapping refuses these, and the lenient one mends them."""
SURROGATE = re.compile("[\ud800-\udfff]")
_FREE_JSON = ("arguments", "result", "raw")


def first_fault(value: Any, free: bool = False) -> str | None:
    """The reason of the first such value. Captured objects are walked by sorted key, as a bundle holds them."""
    if isinstance(value, str):
        return None if value.isascii() or not SURROGATE.search(value) else "unrepresentable_unicode"
    if isinstance(value, float):
        return None if math.isfinite(value) else "non_finite_number"
    if isinstance(value, dict):
        for key in sorted(value) if free else value:
            if fault := first_fault(key) or first_fault(value[key], free or key in _FREE_JSON):
                return fault
    elif isinstance(value, list):
        for item in value:
            if fault := first_fault(item, free):
                return fault
    return None


def may_be_faulty(json_text: str) -> bool:
    """A quick test of ASCII JSON, which spares most values the walk."""
    return "\\ud" in json_text or "NaN" in json_text or "Infinity" in json_text
