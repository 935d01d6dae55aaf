"""How sessions fall into blocks, and rows into slices."""

import random
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from sediment_assets.engine.blocks import REST, SQUARE_FROM, places_in_blocks, session_blocks

START, CAPACITY = datetime(2026, 1, 5, tzinfo=UTC), 200


def sessions(chance, names, days=40):
    rows = [(name, chance.randint(1, 30), START + timedelta(chance.uniform(0, days))) for name in map(str, names)]
    return pl.DataFrame(rows, ["session_id", "rows", "started_at"], orient="row")


def grouped(sessions):
    blocks = session_blocks(sessions, CAPACITY).group_by("block").agg("session_id")
    return {(block, frozenset(members)) for block, members in blocks.rows()}


@pytest.mark.parametrize("days", [1, 40])
@pytest.mark.parametrize("seed", range(5))
def test_a_late_session_changes_one_block_and_none_is_too_heavy(seed, days):
    known = sessions(chance := random.Random(seed), range(300), days)
    before, after = grouped(known), grouped(pl.concat([sessions(chance, ["late"], days), known]))
    assert len(before) > 10 and len(before - after) <= 1
    weights = dict(known.select("session_id", pl.col("rows") * (1 + pl.col("rows") / SQUARE_FROM)).rows())
    assert sorted(name for _, members in before for name in members) == sorted(weights)
    assert max(sum(map(weights.get, members)) for _, members in before) <= CAPACITY


def test_a_session_that_is_heavier_than_a_block_has_one_to_itself():
    known = sessions(random.Random(0), "ab").with_columns(rows=pl.Series([5000, 1]))
    assert sorted(sorted(members) for _, members in grouped(known)) == [["a"], ["b"]]
    assert grouped(known.clear()) == set()


def test_a_row_is_in_the_block_of_its_session_or_of_each_link_to_it():
    blocks = pl.DataFrame({"session_id": ["a", "b"], "block": ["1", "2"]})
    rows = pl.DataFrame({"session_id": ["b", None, "a", "c", "b"], "sha": ["x", "y", None, "x", "z"]})
    links = pl.DataFrame({"session_id": ["a", "b", "b", "b"], "made": ["x", "x", "x", None]})

    def places(*links):
        return {block: found.to_list() for block, found in places_in_blocks(rows, blocks, *links).items()}

    assert places() == {"1": [2], "2": [0, 4], REST: [1, 3]}
    assert places((links, {"sha": "made"})) == {"1": [0, 3], "2": [0, 2, 3]}
