"""A text is found however JSON spells it, by its fingerprint alone."""

import json

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from sediment_assets.redaction.fingerprints import Hasher, Texts
from sediment_assets.redaction.spans import MARKER
from sediment_assets.redaction.spelling import folded

ODD = st.text('ab"\\/\n\t é😀<\x1b', max_size=8)


def sought(text, hasher=Hasher("salt")):  # noqa: B008
    return Texts(sought=[(hasher, hasher.fingerprint(folded(text)))])


@given(ODD, ODD, ODD, st.lists(st.booleans(), min_size=1, max_size=4))
def test_json_of_any_depth_loses_the_text_and_nothing_else(before, inside, after, levels):
    text = f"key{inside}end"
    assume(not before.endswith("\\"))

    def nested(value):
        for ascii_only in levels:
            value = json.dumps({"value": value}, ensure_ascii=ascii_only)
        return value

    assert Texts([folded(text)]).masked_json(nested(before + text + after)) == nested(before + MARKER + after)


@pytest.mark.parametrize(
    ("text", "written", "masked"),
    [
        ("line one\nline two", "a line one\r\nline two b", f"a {MARKER} b"),
        ("line one\r\nline two", r"a line one\\r\\nline two b", f"a {MARKER} b"),
        ("a/b<café>", r"x a\/b\u003Ccaf\u00E9\u003e y", f"x {MARKER} y"),
        ("secret-folder", r"C:\secret-folder\x", f"C:\\{MARKER}\\x"),
        ("token-folder", r"C:\token-folder\x", f"C:{MARKER}\\x"),
        ("秘密の言葉です", "別の言葉ですよ 秘密の言葉です", f"別の言葉ですよ {MARKER}"),
    ],
)
def test_other_spellings(text, written, masked):
    assert sought(text).masked(written) == masked


def test_a_text_across_json_values_takes_those_values():
    document = '{"a": 1, "card": 4111111111111111, "pin": "12", "b": "stays"}'
    masked = Texts([folded('4111111111111111, "pin": "12')]).masked_json(document)
    assert json.loads(masked) == {"a": 1, "card": MARKER, MARKER: MARKER, "b": "stays"}


@pytest.mark.parametrize("place", [0, 2**18 - 5, 2**18, 2**19 + 3])
def test_a_fingerprint_finds_its_text_anywhere_in_a_long_one(place):
    assert sought("a planted text").masked("x" * place + "a planted text") == "x" * place + MARKER


def test_without_the_key_a_fingerprint_confirms_no_guess():
    mark = Hasher("salt", "the key").fingerprint(b"123456")
    assert Texts(sought=[(Hasher("salt", "the key"), mark)]).found_in("pin 123456") == [b"123456"]
    assert Texts(sought=[(Hasher("salt"), mark)]).found_in("pin 123456") == []
    assert mark.sieve != Hasher("salt").fingerprint(b"123456").sieve
