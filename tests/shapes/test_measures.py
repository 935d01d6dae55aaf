import hashlib
from datetime import UTC, datetime

import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sediment_assets.shapes.measures import measured

ROW = {
    "prompt": ["ab", "é"],
    "metadata": {"note": "long", "provenance": {"policy_digest": "a"}},
    "split": "train",
    "reward": 0.5,
    "observed_at": datetime(2026, 1, 1, tzinfo=UTC),
    "row_id": "r",
}


def measures(*rows):
    return measured(pl.DataFrame(rows).to_arrow()).select(["content_hash", "chars"]).to_pylist()


def test_the_hash_is_that_of_a_fixed_spelling_which_no_library_chooses():
    def h(text):
        return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()

    spelled = (
        f"metadata:{{note:{h('long')},}},observed_at:{h('1767225600000000')},"
        f"prompt:[{h('ab')},{h('é')}],reward:{h('0.5')},split:{h('train')},"
    )
    assert measures(ROW) == [{"content_hash": h(spelled), "chars": 3}]


@pytest.mark.parametrize("change", [{"split": "eval"}, {"reward": None}, {"prompt": ["a", "bé"]}, {"prompt": []}])
def test_what_a_trainer_sees_changes_the_hash(change):
    first, second = measures(ROW, ROW | change)
    assert first["content_hash"] != second["content_hash"]


def test_provenance_and_a_new_empty_column_do_not():
    later = ROW | {"metadata": {"note": "long", "provenance": {"policy_digest": "b"}}, "new": None}
    assert measures(later) == measures(ROW)


TEXTS = st.none() | st.lists(st.none() | st.text(max_size=3), max_size=3)


@given(
    st.lists(st.fixed_dictionaries({"turns": st.none() | st.lists(st.fixed_dictionaries({"said": TEXTS}))}), min_size=1)
)
def test_a_row_is_measured_alike_alone_and_among_others(rows):
    table = pa.Table.from_pylist(rows, pa.schema({"turns": pa.list_(pa.struct({"said": pa.list_(pa.string())}))}))
    together = measured(table).to_pylist()
    assert together == [measured(table.slice(place, 1)).to_pylist()[0] for place in range(len(rows))]
    for row in together:
        assert row["chars"] == sum(len(text or "") for turn in row["turns"] or () for text in turn["said"] or ())
