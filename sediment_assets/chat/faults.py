"""Values that a fact may hold but strict JSON, and so a trainer, cannot."""

import math
import re
from typing import Any

FAULTS = ["non_finite_number", "unrepresentable_unicode"]
_SURROGATE = re.compile("[\ud800-\udfff]")
_FREE_JSON = ("arguments", "result", "raw")


def first_fault(value: Any, free: bool = False) -> str | None:
    """The reason of the first such value. Captured objects are walked by sorted key, as a bundle holds them."""
    if isinstance(value, str):
        return None if value.isascii() or not _SURROGATE.search(value) else "unrepresentable_unicode"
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
