import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sediment_assets.shapes.json_text import elements, members
from sediment_assets.sources import resent
from sediment_assets.sources.resent import Resent

MESSAGES = st.lists(st.sampled_from([1, 12, "a", {"said": [1]}, ["b"]]), max_size=4)
RECORDS = st.tuples(MESSAGES, st.none() | MESSAGES, st.sampled_from([(",", ":"), (", ", ": "), (" , ", ":")]))


def split(text):
    return (texts := members(text)) | {"said": elements(texts["said"])}


@pytest.fixture(autouse=True, scope="module")
def any_size():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(resent, "WORTH_BYTES", 0)
        yield


@given(st.lists(RECORDS, max_size=12))
def test_a_record_is_split_as_it_would_be_alone(records):
    in_turn = Resent("said", split)
    for messages, inner, separators in records:
        text = json.dumps({"raw": inner and {"said": inner}, "said": messages}, separators=separators).encode()
        assert in_turn(text) == split(text)


def test_what_was_sent_before_is_not_split_again():
    seen = []
    in_turn = Resent("said", lambda text: seen.append(text) or split(text))
    for messages in (["first"], ["other"], ["first", "second"]):
        fields = in_turn(json.dumps({"said": messages}).encode())
    assert fields["said"] == [b'"first"', b'"second"'] and b"first" not in seen[-1] and len(seen) == 3
