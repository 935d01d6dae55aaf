"""A request begins with an earlier one, byte for byte. Comparing those bytes is quicker than splitting them again."""

import os
import re
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

RECENT_REQUESTS, WORTH_BYTES = 32, 2**13

Fields = dict[str, Any]


class Resent:
    """Splits the records of one file."""

    def __init__(self, member: str, split: Callable[[bytes], Fields]) -> None:
        """`split` gives the array of that name as the texts of its elements, or raises ValueError."""
        self._member, self._split = member, split
        self._opening = re.compile(rb'"%b":( ?)\[' % member.encode())
        self._stand_in = b'"%b"' % os.urandom(16).hex().encode()
        self._recent: deque[tuple[bytes, list[bytes]]] = deque(maxlen=RECENT_REQUESTS)

    def __call__(self, text: bytes) -> Fields:
        if len(text) < WORTH_BYTES or not (opening := self._opening.search(text)):
            return self._split(text)
        fields = self._continued(text, opening.end()) or self._split(text)
        if messages := fields[self._member]:
            self._recent.append(((b"," + opening[1]).join(messages), messages))
        return fields

    def _continued(self, text: bytes, start: int) -> Fields | None:
        for earlier in reversed(self._recent):
            if text.startswith(earlier[0], start):
                self._recent.remove(earlier)
                with suppress(ValueError):
                    fields = self._split(text[:start] + self._stand_in + text[start + len(earlier[0]) :])
                    if fields[self._member][:1] == [self._stand_in]:  # else that name was of some inner member
                        return fields | {self._member: earlier[1] + fields[self._member][1:]}
                break
        return None
