"""Which answers hold a redaction mark."""

import json

import polars as pl
import pytest

from sediment_assets.engine.publishing.redacting import marked
from sediment_assets.policy.policy import RedactionPolicy

CASES = {
    "key = [REDACTED_CREDENTIAL]": True,
    "postgres://app:Xk29vLq8@db/shop": True,  # marked only on its way out
    "func REDACTED(t *testing.T) {": True,
    "files:\nREDACTED.md": True,
    "    12→REDACTED": True,
    "write to [REDACTED_EMAIL]": True,
    "REDACTED_KEYS = ['password']; hide(key in REDACTED_KEYS, IS_REDACTED, table[REDACTED_KEY])": False,
    "the value is redacted in /Users/ada/shop": False,
}


class Stored:
    def __init__(self, part):
        self.text = json.dumps({"role": "assistant", "parts": [part]})

    def texts(self, hashes):
        return dict.fromkeys(hashes, self.text)


@pytest.mark.parametrize(("text", "expected"), CASES.items())
def test_a_mark_counts_in_text_and_arguments_but_not_in_an_id(text, expected):
    call = {"type": "tool_call", "id": "REDACTED", "name": "Write", "arguments": {"content": text}}
    for part in ({"type": "text", "content": text}, call):
        found = marked(Stored(part), pl.Series([b"a", None, b"a"]), RedactionPolicy())
        assert found.to_list() == [b"a"] * expected
