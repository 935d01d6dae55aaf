"""A result is kept under the code that it ran."""

import shutil
from pathlib import Path

import pytest

import sediment_assets
from sediment_assets.demo.story import plant
from sediment_assets.engine.catalog import STEPS, ancestors
from sediment_assets.engine.code import modules_of
from tests.engine.outside import Outside

TABLE = """
import polars as pl
from sediment_assets import Shape, table
{imports}

class Number(Shape):
    number: int

@table(Number, scope="org")
def {name}({inputs}):
    print("{name}", file=open("ran", "a"))
    return {rows}
"""
MEMO = """
from sediment_assets.engine.services import Memo
from .helper import STEP

def compute(keys):
    print("memo", file=open("ran", "a"))
    return keys.with_columns(number=pl.col("key") + STEP)

SCHEMA = pl.Schema({"key": pl.Int64, "number": pl.Int64})
"""
BUILD = """
import json, logging, sys
from sediment_assets.engine.build import Build
from sediment_assets.engine.lakehouse.policies import active_policy
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.publish import finish
from sediment_assets.engine.snapshots import take_snapshot

logging.basicConfig(stream=sys.stdout, level="INFO", format="%(message)s")
finish(Build(store := Store(), take_snapshot(store, active_policy(store), refresh=True)))
"""


@pytest.fixture
def outside(tmp_path):
    return Outside(tmp_path)


def edit(file, old, new):
    text = file.read_text()
    assert old in text
    file.write_text(text.replace(old, new))


def planned(outside, action):
    steps = outside("plan", "--json").json["steps"]
    return {name: step["inputs"] for name, step in steps.items() if step["action"] in action}


def computed(outside):
    ran = outside.python("-c", BUILD)
    assert ran.code == 0, ran.err
    return {line.removeprefix("computing ") for line in ran.out.splitlines() if line.startswith("computing ")}


def files(lake):
    return {key for key in lake.store.objects.keys("generations") if "/_builds/" not in key}


def test_an_edit_recomputes_a_users_table_and_what_reads_it(outside, org, lake):
    org.repository("api")
    lake.ingest()
    helper = outside.write("acme.helper", "STEP = 1")
    rows = 'memo("numbers", pl.DataFrame({"key": [pushes.height]}), SCHEMA, compute)'
    outside.declare("acme.first", TABLE.format(name="first", imports=MEMO, inputs="pushes, memo: Memo", rows=rows))
    second = outside.declare("acme.second", TABLE.format(name="second", imports="", inputs="first", rows="first * 2"))
    outside.declare("acme.apart", TABLE.format(name="apart", imports="", inputs="", rows="pl.select(number=1)"))

    def ran():
        done = outside("build")
        assert done.code == 0, done.err
        names = sorted(Path("ran").read_text().split())
        Path("ran").unlink()
        return names, sediment_assets.load("second").frame().item()

    assert ran() == (["apart", "first", "memo", "second"], 4)
    edit(second, "* 2", "* 3")
    assert planned(outside, ["recompute"]) == {"second": ["its code"]}
    assert ran() == (["second"], 6)

    before = files(lake)
    edit(helper, "1", "2")
    assert planned(outside, ["recompute", "depends"]) == {
        "first": ["its code"],
        "second": ["first"],
        "skips": ["every_step"],
    }
    assert ran() == (["first", "memo", "second"], 9)
    assert {key.split("/")[2] for key in files(lake) ^ before} == {"first", "second"}

    org.repository("web")
    lake.ingest()
    assert ran() == (["first", "memo", "second"], 12)


def test_an_upgrade_recomputes_the_table_that_it_changes_and_its_dependants(outside, lake):
    plant(lake.store)
    shutil.copytree(sediment_assets.__path__[0], tree := outside.folder / "sediment_assets")
    assert computed(outside) == set(STEPS)
    before = files(lake)

    edit(tree / "tables/training/kto.py", "return derived(rows", "return derived(rows.head(1)")
    edit(tree / "explain/show.py", "import polars", "# No table runs this module.\nimport polars")
    assert list(planned(outside, ["recompute"])) == ["kto_texts", "kto"]
    assert {"kto"} <= computed(outside) <= {name for name in STEPS if "kto_texts" in ancestors(name)}
    assert {key.split("/")[2] for key in files(lake) ^ before} == {"kto"}
    assert sediment_assets.load("kto").frame().height == 1


def test_the_engine_runs_no_table_so_that_a_change_to_one_spares_the_others():
    engine = modules_of("sediment_assets.engine.build") | modules_of("sediment_assets.engine.publishing.publish")
    assert "sediment_assets.frames" in engine
    assert [module for module in engine if module.startswith("sediment_assets.tables")] == []
