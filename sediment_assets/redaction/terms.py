"""Replace known folders and people in a text. A rule runs only on a text that holds all of its words.

The text may be JSON, nested to any depth. Rules search it as it is written, in lower case.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from sediment_assets.redaction.spans import Change

AROUND = 80
_SPACED = bytes(code if chr(code).isascii() and chr(code).isalnum() else 32 for code in range(256))
_ESCAPE = re.compile(rb"\\(?:[nrt]|u[0-9a-f]{4})")
_GOES_ON = re.compile(r"(?<!\\)(?<!\\u[0-9a-f]{3})\w\Z|\\u00[c-f].\Z|\\\Z")


class Text(NamedTuple):
    written: str
    lower: str

    @classmethod
    def of(cls, written: str) -> "Text":
        """Only ASCII is lowered, so that each character keeps its place."""
        return cls(written, written.encode(errors="surrogatepass").lower().decode(errors="surrogatepass"))

    def before(self, place: int) -> str:
        return self.lower[max(0, place - AROUND) : place]

    def after(self, place: int) -> str:
        return self.lower[place : place + AROUND]

    def starts_word(self, place: int) -> bool:
        return not _GOES_ON.search(self.lower[max(0, place - 6) : place])

    def words(self) -> set[bytes]:
        """With a backslash read both as an escape and as it parts a Windows path."""
        lower = self.lower.encode(errors="surrogatepass")
        both = _ESCAPE.sub(b" ", lower) + (b" " + lower if b":\\" in lower or b"users\\" in lower else b"")
        return {*both.translate(_SPACED).split()}


def spelled(term: str) -> str:
    """A pattern for a term in lower case, as it is or as JSON escapes it."""
    lower = Text.of(term).lower
    return "".join(re.escape(each) if each.isascii() else rf"(?:{each}|\\+u{ord(each):04x})" for each in lower)


class Rule(NamedTuple):
    term: str
    """It can only match a text that holds the words of this."""
    pattern: str
    stand_in: Callable[[Text, re.Match[str]], str | None]
    """None spares the match."""


class Rules:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self._by_word: dict[bytes, list[tuple[set[bytes], Rule]]] = defaultdict(list)
        self._compiled: dict[str, re.Pattern[str]] = {}
        for rule in rules:
            words = Text.of(rule.term).lower.encode(errors="surrogatepass").translate(_SPACED).split()
            self._by_word[words[-1] if words else b""].append(({*words}, rule))

    def _matching(self, text: Text) -> Iterator[Rule]:
        words = text.words() | {b""} if self._by_word else set()
        for word in sorted(words & self._by_word.keys()):
            yield from (rule for needed, rule in self._by_word[word] if needed <= words)

    def _pattern(self, rule: Rule) -> re.Pattern[str]:
        if (pattern := self._compiled.get(rule.pattern)) is None:
            pattern = self._compiled[rule.pattern] = re.compile(rule.pattern)
        return pattern

    def met(self, text: Text) -> Iterator[Rule]:
        """No other rule can change the text."""
        return (rule for rule in self._matching(text) if self._pattern(rule).search(text.lower))

    def changes(self, text: Text) -> list[Change]:
        """Of those that start in one place, the longest."""
        changes = []
        for rule in self._matching(text):
            matches = self._pattern(rule).finditer(text.lower)
            changes += [(found.span(), new) for found in matches if (new := rule.stand_in(text, found))]
        return list({span[0]: (span, new) for span, new in sorted(changes)}.values())
