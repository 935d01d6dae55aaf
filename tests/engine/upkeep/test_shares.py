import io
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sediment_assets.engine.publishing.shares import in_shares


def group_of(rows, first=0):
    """Row n holds the texts n and n + 1, once as they are and once inside a struct. Every fifth list is null."""
    texts = pa.array([f"text {first + row + more}" for row in range(rows) for more in (0, 1)]).dictionary_encode()
    nulls = pa.array([row % 5 == 4 for row in range(rows)])
    offsets = pa.array(range(0, 2 * rows + 1, 2), pa.int32())
    turns = pa.LargeListArray.from_arrays(offsets, pa.StructArray.from_arrays([texts], ["text"]), mask=nulls)
    return pa.table({"prompt": pa.ListArray.from_arrays(offsets, texts), "turns": turns})


@pytest.mark.parametrize("seed", range(5))
def test_ranks_that_take_groups_in_turn_get_even_shares_of_all_the_rows(seed):
    chance = random.Random(seed)
    groups = [group_of(chance.choice([3, chance.randint(8, 300)]), 1000 * place) for place in range(15)]
    parts = list(in_shares(groups, sum(map(len, groups))))
    assert pa.concat_tables(parts).to_pylist() == pa.concat_tables(groups).to_pylist()
    shares = [sum(map(len, parts[rank::8])) for rank in range(8)]
    assert max(shares) <= 1.2 * min(shares)


def test_a_part_is_written_without_the_texts_of_the_others():
    part = list(in_shares([group_of(16)], 16))[3]
    pq.write_table(part, file := io.BytesIO(), compression="none")
    assert [n for n in range(2, 17) if f"text {n}".encode() in file.getvalue()] == [6, 7, 8]


def test_the_groups_of_a_large_table_stay_whole():
    assert [len(part) for part in in_shares([group_of(100)], 10**6)] == [100]
