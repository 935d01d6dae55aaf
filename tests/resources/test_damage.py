import polars as pl
import pytest

from sediment_resources.damage import damaged_files, drop_damaged
from sediment_resources.delta import Table
from sediment_resources.objects import Folder

ROWS = pl.DataFrame({"x": [1, 2]})
HARMS = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:30]),
    "one byte changed": lambda path: path.write_bytes(b"\xff" + path.read_bytes()[1:]),
}


def appended(folder, *batches):
    table = Table(Folder(str(folder)), "table", ROWS.schema, append_only=True)
    for rows in batches:
        table.append(lambda _, rows=rows: rows)
    return table


def test_a_digest_names_what_was_appended_and_not_how_often(tmp_path):
    first, same = (appended(tmp_path / name, ROWS, ROWS) for name in "ab")
    other_end, other_start = appended(tmp_path / "c", ROWS, ROWS * 2), appended(tmp_path / "d", ROWS * 2, ROWS)
    assert first.digest(2) == same.digest(2)
    assert len({table.digest(2) for table in (first, other_end, other_start)}) == 3
    assert (first.digest(1), first.digest(3)) == (other_end.digest(1), None)


@pytest.mark.parametrize("harm", HARMS.values(), ids=HARMS)
@pytest.mark.parametrize("pattern", ["*.parquet", "_delta_log/*1.json"])
def test_the_damaged_file_is_named_and_can_be_dropped(tmp_path, harm, pattern):
    table = Table(Folder(str(tmp_path)), "table", ROWS.schema)
    table.replace(files := table.write([ROWS.to_arrow()]), "built")
    table.replace(files, "built again")
    assert damaged_files(table) == []
    harm(file := min((tmp_path / "table").glob(pattern)))
    damaged = damaged_files(table)
    assert damaged == [file.relative_to(tmp_path).as_posix()]
    drop_damaged(table, damaged)
    assert table.scan().collect().is_empty()


def test_a_damaged_checkpoint_costs_no_row(tmp_path):
    table = appended(tmp_path, ROWS)
    table.open().create_checkpoint()
    HARMS["cut short"](next((tmp_path / "table/_delta_log").glob("*.checkpoint.parquet")))
    assert damaged_files(table) == []
    assert table.scan().collect().equals(ROWS)
