"""Conditions and caps, on small frames."""

from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sediment_assets.errors import InputError
from sediment_assets.export.choosing import spread
from sediment_assets.export.conditions import places_where

ROWS = pl.LazyFrame(
    {
        "repo": ["a/b", "it's -- select"],
        "reward": [1.0, None],
        "observed_at": [datetime(2026, 1, 1, tzinfo=UTC), datetime(2026, 3, 1, 1, tzinfo=UTC)],
        "metadata": [{"flags": ["compacted"]}, {"flags": []}],
    }
)
MET = {
    "reward > 0": [0],
    "not reward > 0": [],
    "reward IS NULL or \"repo\" like 'a/%'": [0, 1],
    "repo = 'it''s -- select'": [1],
    "observed_at >= '2026-03-01'": [1],
    "observed_at >= TIMESTAMP '2026-03-01 00:00:00'": [1],
    "observed_at > '2026-03-01T02:00:00+02:00'": [1],
    "extract(month from observed_at) = 1": [0],
    "array_contains(metadata.flags, 'compacted')": [0],
    "true": [0, 1],
}
REFUSED = [
    "",
    "rewrd > 0",
    "reward",
    "reward > 0 repo",
    "repo = a/b",
    "repo = 'a/b",
    "reward > avg(reward)",
    "true) union all (select 0",
    "true) or (true",
    "true; drop table self",
    "repo in (select repo from read_csv('repos.csv'))",
    "repo in (from read_csv('repos.csv'))",
    "/* ' */ repo in (select repo from read_csv($$repos.csv$$)) /* ' */",
    "repo = E'\\'' or repo in (select repo from read_csv('repos.csv')) or repo = E'\\''",
    "(" * 150 + "true" + ")" * 150,
    " or ".join(["reward = 1"] * 3000),
]


@pytest.mark.parametrize(("condition", "places"), MET.items())
def test_a_condition_gives_the_rows_that_meet_it(condition, places):
    assert places_where(ROWS, condition, "t").to_list() == places


@pytest.mark.parametrize("condition", REFUSED, ids=range(len(REFUSED)))
def test_anything_else_is_refused_with_the_columns(condition, tmp_path):
    (tmp_path / "repos.csv").write_text("repo\na/b\n")
    with pytest.raises(InputError, match=r"does not suit t: .*Columns: repo, reward, observed_at, metadata\.flags$"):
        places_where(ROWS, condition, "t")


@given(st.integers(1, 60), st.integers(1, 70), st.randoms())
def test_a_cap_takes_even_steps_through_each_session_in_any_order(count, most, chance):
    rows = [(session, time) for session in ("a", "b", None) for time in range(count)]
    chance.shuffle(rows)
    kept = spread(pl.DataFrame(rows, {"session_id": pl.String, "observed_at": pl.Int64}, orient="row"), most)
    first, second, unowned = (kept.filter(pl.col("session_id").eq_missing(s))["observed_at"] for s in ("a", "b", None))
    assert (len(first), len(unowned)) == (min(count, most), count) and first.equals(second)
    assert all(abs(time + 0.5 - (step + 0.5) * count / len(first)) <= 1 for step, time in enumerate(first))
