import random

import polars as pl
import pytest

from sediment_resources import index, spool
from sediment_resources.delta import ADDED_IN, Table
from sediment_resources.errors import ResourceError
from sediment_resources.lookup import Lookup
from sediment_resources.objects import Folder
from sediment_resources.spool import Spool
from sediment_resources.tidying import compact

pytestmark = pytest.mark.usefixtures("small_pieces")
SCHEMA = pl.Schema({"hash": pl.Binary, "text": pl.String, "group": pl.String, "marks": pl.List(pl.Int64)})


def rows_of(numbers):
    rows = [(b"%04d" % n, f"text {n} é", None if n % 17 == 0 else f"g{n // 5}", [n, -n][: n % 3]) for n in numbers]
    return pl.DataFrame(rows, SCHEMA, orient="row")


@pytest.fixture
def table(tmp_path):
    return Table(Folder(str(tmp_path / "lake")), "facts/texts", SCHEMA, append_only=True)


@pytest.fixture
def opened(monkeypatch):
    """The names of the data files that are read."""
    names, read = [], Table.read
    monkeypatch.setattr(Table, "read", lambda self, files: names.extend(f.name for f in files) or read(self, files))
    return names


def fill(table, count, size=20):
    for start in range(0, count * size, size):
        table.append(lambda _, start=start: rows_of(range(start, start + size)))


def texts(lookup, *numbers):
    return sorted(lookup.find("hash", rows_of(numbers)["hash"]).collect()["text"])


def segments(table):
    return sorted((table.objects.path / index.INDEXES).rglob("*.index"))


@pytest.mark.parametrize("row_bits", [24, 61], ids=["as it is", "hashes that collide"])
def test_finding_equals_filtering_through_appends_and_compactions(table, tmp_path, monkeypatch, row_bits):
    monkeypatch.setattr(index, "_ROW", index.np.uint64(2**row_bits - 1))
    monkeypatch.setattr(index, "SEGMENT_ROWS", 64)
    monkeypatch.setattr(spool, "SCRATCH_BYTES", 200)
    chance, count = random.Random(1), 0
    for turn in range(8):
        rows = rows_of(range(count, count := count + chance.randint(1, 30)))
        table.append(lambda _, rows=rows: rows)
        if turn % 5 == 4:
            compact(table)
        lookup = Lookup(table, Folder(str(tmp_path / chance.choice(["lake", "another machine"]))))
        wanted, until = rows_of(chance.sample(range(count + 9), 6)), chance.randint(0, lookup.version)
        for key, values, matches in (
            ("hash", wanted["hash"], pl.col("hash").is_in(wanted["hash"].implode())),
            ("group", pl.Series([None, "g1"]), pl.col("group").is_null() | (pl.col("group") == "g1")),
            ("marks", pl.Series([-5, 7]), pl.col("marks").list.contains(-5) | pl.col("marks").list.contains(7)),
        ):
            for version in (until, None):
                expected = table.scan(version).filter(matches).sort("hash").collect()
                assert lookup.find(key, values, version).sort("hash").collect().equals(expected)
        stored = table.scan().select("hash", "text").collect()
        assert Spool(lookup).texts(rows_of(range(count + 9))["hash"]) == dict(stored.rows())


def test_only_new_files_are_indexed_and_only_those_with_the_key_are_opened(table, opened):
    fill(table, 4)
    assert texts(Lookup(table, table.objects), 1000) == [] and len(set(opened)) == 4
    before = {*table.files()}
    table.append(lambda _: rows_of(range(80, 100)))
    opened.clear()
    assert texts(Lookup(table, table.objects), 1000) == []
    assert opened == [file.name for file in {*table.files()} - before]
    opened.clear()
    assert Spool(Lookup(table, table.objects)).texts(rows_of([3, 1000])["hash"]) == {b"0003": "text 3 é"}
    assert len(opened) == 1


def test_many_appends_leave_few_segments(table):
    for start in range(0, 160, 8):
        table.append(lambda _, start=start: rows_of(range(start, start + 8)))
        assert texts(Lookup(table, table.objects), start) == [f"text {start} é"]
    assert 1 <= len(segments(table)) <= 4


@pytest.mark.parametrize("harm", [lambda c: c[:-8], lambda c: c[:-64] + bytes(64), lambda c: b""])
def test_a_damaged_segment_is_made_again(table, harm):
    fill(table, 2)
    for _ in range(2):
        found = texts(Lookup(table, table.objects), *range(40))
    (segment,) = segments(table)
    segment.write_bytes(harm(sound := segment.read_bytes()))
    assert texts(Lookup(table, table.objects), *range(40)) == found and len(found) == 40
    assert [each.read_bytes() for each in segments(table)] == [sound]


def test_a_full_disk_costs_only_the_index(table, monkeypatch):
    def refuse(*_):
        raise ResourceError("no space is left")

    fill(table, 2)
    monkeypatch.setattr(Folder, "put", refuse)
    assert texts(Lookup(table, table.objects), 39) == ["text 39 é"]


def test_a_file_of_an_earlier_release_is_one_piece(table):
    rows = rows_of(range(20)).with_columns(pl.lit(1, pl.Int64).alias(ADDED_IN))
    assert table._commit(table.open(), table.write([rows.to_arrow()]), "append")
    assert (lookup := Lookup(table, table.objects)).pieces.tolist() == [0, 20]
    assert Spool(lookup).texts(rows["hash"][-1:]) == {b"0019": "text 19 é"}


def test_reading_alone_writes_no_index(table):
    fill(table, 2)
    table.objects.read_only = True
    assert texts(Lookup(table, table.objects), 39) == ["text 39 é"]
    assert table.objects.keys("staging") == []
