import polars as pl
import pytest
from deltalake import DeltaTable

from sediment_resources.delta import ADDED_IN, Table
from sediment_resources.objects import Folder

pytestmark = pytest.mark.filterwarnings("ignore:The pyarrow engine")

OLD = pl.DataFrame({"x": [1], "inner": [[{"a": 1}]]})
NEW = pl.DataFrame({"x": [2], "inner": [[{"a": 2, "b": "deep"}]], "y": ["new"]})
OLD_WIDENED = {"x": 1, "inner": [{"a": 1, "b": None}], "y": None}


@pytest.fixture
def table(tmp_path):
    return lambda rows, **options: Table(Folder(str(tmp_path)), "table", rows.schema, **options)


def by_every_reader(table):
    frames = table.scan().collect(), pl.read_delta(table.uri), pl.DataFrame(DeltaTable(table.uri).to_pyarrow_table())
    first, *others = (frame.drop(ADDED_IN, strict=False).sort("x").to_dicts() for frame in frames)
    assert others == [first, first]
    return first


def test_an_append_that_loses_a_race_chooses_again(table):
    log, seen = table(OLD, append_only=True), []

    def choose(stored):
        seen.append(stored.collect().height)
        if len(seen) == 1:
            log.append(lambda _: OLD)
        return OLD.with_columns(x=seen[-1] + 1)

    log.append(choose)
    assert seen == [0, 1]
    assert [row["x"] for row in by_every_reader(log)] == [1, 2]


def test_a_replacement_that_loses_a_race_chooses_again(table):
    rows, seen = table(OLD), []

    def choose(present):
        seen.append(present.label)
        if len(seen) == 1:
            rows.replace([], "rival")
        return rows.write([OLD.to_arrow()]), "ours"

    assert rows.replace_by(choose) == 2
    assert seen == [None, "rival"]
    assert rows.latest().label == "ours"


def test_the_same_files_can_be_committed_again(table):
    files = (rows := table(OLD)).write([OLD.to_arrow()])
    assert [rows.replace(files), rows.replace(files)] == [1, 2]
    assert rows.actions(2, "remove") == []
    assert by_every_reader(rows) == OLD.to_dicts()


def test_a_later_release_appends_with_more_columns_and_an_earlier_one_goes_on(table):
    earlier, later = table(OLD, append_only=True), table(NEW, append_only=True)
    earlier.append(lambda _: OLD)
    assert later.scan().collect().to_dicts() == [OLD_WIDENED]
    later.append(lambda _: NEW)
    earlier.append(lambda _: OLD)
    assert by_every_reader(later) == [OLD_WIDENED, OLD_WIDENED, *NEW.to_dicts()]
    assert earlier.scan().collect().schema == OLD.schema


def test_a_later_release_overwrites_with_more_columns(table):
    for rows in (OLD, NEW):
        table(rows).replace(table(rows).write([rows.to_arrow()]))
    assert by_every_reader(table(NEW)) == NEW.to_dicts()
    assert pl.read_delta(table(OLD).uri, version=1).equals(OLD)
