"""Each table keeps the scope that it declares: computed slice by slice, it gives the rows and skips of the whole."""

import random

import polars as pl
import pytest

from sediment_assets.engine.catalog import STEPS
from sediment_assets.shapes.validity import invalid_fields
from tests.conftest import inputs_of

SCOPED = [name for name, table in STEPS.items() if table.scope != "org"]
SLICINGS = 3


def counted(frames):
    """Rows in any order."""
    return sorted(repr(row) for rows in frames for row in rows.iter_rows(named=True))


def slices(table, inputs, chance):
    """The inputs of two to four slices, which share out the values of the scope's column."""
    column = table.scope_column
    cut = {key: rows for key, rows in inputs.items() if isinstance(rows, pl.DataFrame) and column in rows}
    assert set(table.whole) < set(cut), "no input is cut, or `whole` names one that would not be"
    cut = {key: rows for key, rows in cut.items() if key not in table.whole}
    values = pl.concat(rows[column] for rows in cut.values()).unique().sort().shuffle(chance.randrange(2**32))
    count = chance.randint(2, 4)
    for start in range(count):
        within = pl.col(column).is_in(values.gather_every(count, start).implode(), nulls_equal=True)
        yield inputs | {key: rows.filter(within) for key, rows in cut.items()}


@pytest.mark.parametrize("name", SCOPED)
def test_slices_give_the_rows_of_the_whole(name, varied):
    table, chance, ours = STEPS[name], random.Random(name), not varied.snapshot.policy.upstream
    whole, spread = table(**(inputs := inputs_of(varied, table))), 0
    for _ in range(SLICINGS if ours else 1):
        parts = [table(**given) for given in slices(table, inputs, chance)]
        assert counted(part.rows for part in parts) == counted([whole.rows])
        assert counted(part.skips for part in parts) == counted([whole.skips])
        spread = max(spread, sum(part.rows.height > 0 for part in parts))
    assert spread > 1 or not ours, f"{name} has rows in one slice at most; add to the story in varied.py"


@pytest.mark.parametrize("name", [name for name, table in STEPS.items() if not table.published])
def test_a_private_step_keeps_to_its_shape(name, varied):
    assert invalid_fields(varied.rows(name), STEPS[name].shape) == []
