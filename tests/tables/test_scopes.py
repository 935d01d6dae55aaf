"""Each table keeps the scope that it declares: computed block by block, it gives the rows and skips of the whole."""

import random

import polars as pl
import pytest

from sediment_assets.engine import services
from sediment_assets.engine.blocks import REST, places_in_blocks
from sediment_assets.engine.catalog import SKIP_LOG, STEPS, by_same_blocks, is_cut, steps_read
from sediment_assets.shapes.validity import invalid_fields

SCOPED = [name for name, table in STEPS.items() if table.scope != "org" and name != SKIP_LOG]
SLICINGS = 2


def counted(frames):
    """Rows in any order."""
    return sorted(repr(row) for rows in frames for row in rows.iter_rows(named=True))


def is_put_together(name):
    """Whether anything sees the order of all its rows."""
    readers = (table for table in STEPS.values() if name in steps_read(table.name))
    return STEPS[name].published or any(
        not by_same_blocks(name, table.scope) or name in (*table.whole, *table.via) for table in readers
    )


def drawn_blocks(table, frames, own, chance):
    """The values of the scope's column, dealt out to two to four blocks: first those of the step's `own` rows."""
    column = table.scope_column
    values = pl.concat(rows[column].cast(pl.String) for rows in frames if column in rows).drop_nulls().unique().sort()
    others = ~pl.col(column).is_in(own[column].cast(pl.String).implode()) if column in own else pl.col(column).is_null()
    dealt = values.shuffle(chance.randrange(2**32)).to_frame().sort(others, maintain_order=True)
    return dealt.with_columns(block=(pl.int_range(pl.len()) % chance.randint(2, 4)).cast(pl.String))


def run_in_block(build, table, blocks, block):
    def cut(name, rows):
        if name in table.whole or (name not in table.via and table.scope_column not in rows):
            return rows
        via = table.via.get(name)
        places = places_in_blocks(rows, blocks, via and (build.all_rows(via.links), via.columns))
        return rows[places[block]] if block in places else rows.clear()

    def provide(name, kind):
        value = build.provider(table)(name, kind)
        if kind == services.TrainingSets:
            return {each: lambda read=read: cut(name, read()) for each, read in value.items()}
        return cut(name, value) if isinstance(value, pl.DataFrame) and kind is pl.DataFrame else value

    return table.run(provide, build.snapshot.org_id, upstream=build.snapshot.policy.upstream)


@pytest.mark.parametrize("name", SCOPED)
def test_blocks_give_the_rows_of_the_whole(name, varied):
    table, chance, ours = STEPS[name], random.Random(name), not varied.snapshot.policy.upstream
    whole, column, spread = varied.all_rows(name), table.scope_column, 0
    read = [
        *(name for name, kind in table.inputs.items() if kind is pl.DataFrame),
        *(v.links for v in table.via.values()),
    ]
    for _ in range(SLICINGS if ours else 1):
        blocks = drawn_blocks(table, map(varied.all_rows, read), whole, chance)
        parts = {block: run_in_block(varied, table, blocks, block) for block in (*sorted({*blocks["block"]}), REST)}
        filled = {block: part.rows for block, part in parts.items() if part.rows.height}
        assert counted(filled.values()) == counted([whole])
        assert counted(part.skips for part in parts.values()) == counted([varied.skips(name).drop("stage")])
        if is_cut(table):
            assert all(column in rows and [*places_in_blocks(rows, blocks)] == [at] for at, rows in filled.items())
            assert not (filled and is_put_together(name)) or table.in_order(pl.concat(filled.values())).equals(whole)
        spread = max(spread, len(filled))
    filling = ours != (name == "eval_leaks")  # only Sediment 0.6.1's rules leak
    assert spread > 1 or not filling, f"{name} has rows in one block at most; add to the story in varied.py"


@pytest.mark.parametrize("name", [name for name, table in STEPS.items() if not table.published])
def test_a_private_step_keeps_to_its_shape(name, varied):
    assert invalid_fields(varied.rows(name), STEPS[name].shape) == []
