"""Every kind of secret that is known."""

import re
from collections import defaultdict
from collections.abc import Iterator

from sediment_assets.redaction.connections import connection_passwords
from sediment_assets.redaction.labels import api_keys, basic_logins, passwords, tokens
from sediment_assets.redaction.private_keys import private_keys
from sediment_assets.redaction.spans import Span
from sediment_assets.redaction.values import is_chosen
from sediment_assets.redaction.vendors import vendor_tokens

RULES = (vendor_tokens, private_keys, connection_passwords, api_keys, basic_logins, passwords, tokens)
HEAD = 8
_WORD_START = re.compile(rf"(?<![A-Za-z0-9])(?=(\S{{{HEAD}}}))")


def _repeats(text: str, found: set[str]) -> Iterator[Span]:
    """Wherever one of these starts a word, in one pass."""
    lengths = defaultdict(set)
    for secret in found:
        lengths[secret[:HEAD]].add(len(secret))
    for word in _WORD_START.finditer(text) if found else ():
        spans = ((word.start(), word.start() + length) for length in lengths.get(word[1], ()))
        yield from (span for span in spans if text[slice(*span)] in found)


def secrets(text: str) -> list[Span]:
    """A secret that is known in one place is also found where the text repeats it bare."""
    spans = [span for rule in RULES for span in rule(text)]
    found = {text[start:end] for start, end in spans if end - start >= HEAD}
    return [*spans, *_repeats(text, {secret for secret in found if is_chosen(secret) and secret[0] not in ",:]}"})]
