"""Each table keeps the scope that it declares: computed slice by slice, it gives the rows and skips of the whole."""

import random

import polars as pl
import pytest

from sediment_assets.engine.catalog import STEPS
from sediment_assets.shapes.validity import invalid_fields
from tests.conftest import inputs_of

SCOPED = [name for name, table in STEPS.items() if table.scope != "org"]


def counted(frames):
    """Rows in any order."""
    return sorted(repr(row) for rows in frames for row in rows.iter_rows(named=True))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", SCOPED)
def test_slices_give_the_rows_of_the_whole(name, seed, varied):
    table, chance = STEPS[name], random.Random(seed)
    inputs, column = inputs_of(varied, table), table.scope_column
    cut = [key for key, rows in inputs.items() if isinstance(rows, pl.DataFrame) and column in rows]
    assert set(table.whole) < set(cut), "no input is cut, or `whole` names one that would not be"
    cut = [key for key in cut if key not in table.whole]
    values = pl.concat(inputs[key][column] for key in cut).unique().sort().to_list()
    chance.shuffle(values)
    count = chance.randint(2, 4)
    parts = []
    for start in range(count):
        chosen = pl.Series(values[start::count], dtype=inputs[cut[0]][column].dtype)
        within = pl.col(column).is_in(chosen.implode(), nulls_equal=True)
        parts.append(table(**inputs | {key: inputs[key].filter(within) for key in cut}))
    whole = table(**inputs)
    assert counted(part.rows for part in parts) == counted([whole.rows])
    assert counted(part.skips for part in parts) == counted([whole.skips])


@pytest.mark.parametrize("name", [name for name, table in STEPS.items() if not table.published])
def test_a_private_step_keeps_to_its_shape(name, varied):
    assert invalid_fields(varied.rows(name), STEPS[name].shape) == []
