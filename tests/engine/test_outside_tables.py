"""A user's own tables, through the command."""

import json
import shlex
from pathlib import Path

import polars as pl
import pytest

from sediment_assets import load
from sediment_assets.demo.organisation import said, wrote
from sediment_assets.demo.story import plant
from sediment_assets.reference.schemas import generated_files
from tests.engine.outside import Outside, in_guide

SIZES = '''
import polars as pl
from sediment_assets import Shape, table

class SessionSize(Shape):
    """How many calls a session made."""
    session_id: str
    calls: int

@table(SessionSize, scope="session")
def session_sizes(inference_calls: pl.DataFrame) -> pl.DataFrame:
    return inference_calls.group_by("session_id").agg(calls=pl.len())
'''
PROMPTS = """
from __future__ import annotations

import polars as pl
from sediment_assets import Shape, table

class Asked(Shape):
    session_id: str
    prompt: list[str]
    split: str
    calls: int

@table(Asked, scope="session")
def prompts(kto: pl.DataFrame, session_sizes: pl.DataFrame) -> pl.LazyFrame:
    assert "inference_call_id" not in kto, "a working column"
    rows = kto.select("prompt", pl.col("metadata").struct.field("session_id", "split"))
    return rows.lazy().join(session_sizes.lazy(), on="session_id")
"""


@pytest.fixture
def outside(tmp_path):
    return Outside(tmp_path)


def converse(org, lake, **asked):
    for session, words in asked.items():
        org.decide(org.call(session, [said("user", words)], wrote(session, "a.py", "a = 1"), inference_call_id=session))
    lake.ingest()


def holding(lake, words):
    """The tables of builds, and the staged results, that have a file with these words."""
    root = lake.store.objects.path
    files = (file for folder in ("generations", "current", "staging") for file in (root / folder).rglob("*.parquet"))
    return {file.parent.name for file in files if words in repr(pl.read_parquet(file).rows())}


def test_the_guide_works_as_written(outside, lake):
    assert len(in_guide("python").splitlines()) < 40
    plant(lake.store)
    outside.install_guide()
    commands = [shlex.split(line)[1:] for line in in_guide("sh").splitlines() if line.startswith("sediment ")]
    ran = {command[0]: outside(*command) for command in commands}
    assert [done.err for done in ran.values() if done.code] == []
    assert all("clean_calls" in ran[name].out for name in ("build", "show", "why"))

    rows, skips = load("clean_calls").frame(), load("skips").frame().filter(stage="clean_calls")
    assert min(rows.height, skips.height) > 0
    committed = load("edit_survivals").frame()["inference_call_id"].unique()
    assert sorted([*rows["inference_call_id"], *skips["inference_call_id"]]) == sorted(committed)
    assert sorted(pl.read_parquet("clean/data.parquet").rows()) == sorted(rows.rows())

    reworked = outside("why", skips["inference_call_id"][0])
    assert "A line that the call wrote did not reach the default branch." in reworked.out
    [uncommitted, *_] = load("skips").frame().filter(reason="in_no_commit")["inference_call_id"]
    [reason] = outside("why", uncommitted, "--json").json["tables"]["clean_calls"]["reasons"]
    assert (reason["stage"], reason["reason"]) == ("edit_survivals", "in_no_commit")


def test_a_training_set_gets_the_plain_columns(outside, org, lake):
    converse(org, lake, first="One", second="Two")
    outside.declare(
        "sizes", SIZES.replace("Shape, table", "Shape, training_table").replace("@table", "@training_table")
    )
    ran = outside("export", "table", "session_sizes", "--where", "session_id = 'second'", "--out", "out")
    assert ran.code == 0, ran.err
    [row] = pl.read_parquet("out/train.parquet").to_dicts()
    assert (row["session_id"], row["calls"], row["split"]) == ("second", 1, "train")
    assert all(row[name] for name in ("row_id", "content_hash", "agent", "model", "observed_at"))
    assert row in pl.read_delta(lake.store.objects.uri("current/session_sizes")).to_dicts()


def test_a_quarantine_reaches_the_users_tables(outside, org, lake):
    converse(org, lake, kept="Mend the cart in /home/margaret/shop.", leak="The launch is in May.", late="It is June.")
    outside.declare("sizes", SIZES)
    outside.declare("asking.tables", PROMPTS)
    first = outside("build", "--json").json
    assert [first["tables"][name]["rows"] for name in ("session_sizes", "prompts")] == [3, 3]
    assert "prompts" in holding(lake, "in May") - holding(lake, "margaret")
    assert outside("export", "table", "prompts", "--out", "out", "--json").json["rows"] == 3
    assert {file.stem for file in Path("out").glob("*.parquet")} == {*load("prompts").frame()["split"]}

    assert outside("quarantine", "inference_calls", "leak", "--reason", "a leak").code == 0
    assert pl.read_delta(lake.store.objects.uri("current/prompts")).is_empty()
    with pytest.raises(Exception, match="since been quarantined"):
        load("prompts")
    shown = map(json.loads, outside("show", "session_sizes", "--json").out.splitlines())
    assert sorted(row["session_id"] for row in shown) == ["kept", "late"]
    changes = outside("diff", first["build_id"], "thorough", "--json").json["tables"]
    assert changes["prompts"]["lost"]["reasons"] == {"call quarantined": 1}
    assert outside("gc", "--apply", "--margin-hours", 0).code == 0
    assert (holding(lake, "in May"), "prompts" in holding(lake, "is June")) == (set(), True)

    outside.modules.clear()
    for command in (["quarantine", "inference_calls", "late", "--reason", "a leak"], ["build"]):
        assert outside(*command).code == 0
    assert outside("gc", "--apply", "--margin-hours", 0).code == 0
    assert holding(lake, "is June") == set()


def test_gc_removes_a_table_that_is_no_longer_declared(outside, org, lake):
    converse(org, lake, one="Mend the cart.")
    outside.declare("sizes", SIZES)
    folder = lake.store.objects.path / "generations" / outside("build", "--json").json["generation"] / "session_sizes"
    outside.modules.clear()
    assert outside("gc", "--apply", "--margin-hours", 0).code == 0
    assert load("session_sizes").frame().rows() == [("one", 1)]
    assert outside("build").code == outside("gc", "--apply", "--margin-hours", 0).code == 0
    assert [file for file in folder.rglob("*") if file.is_file()] == []


def test_the_generated_files_know_no_table_of_the_users(outside):
    outside.declare("sizes", SIZES.replace("(Shape)", '(Shape, schema="tables/size/v1", own=True)'))
    code = "import json, sediment_assets.reference.schemas as s; print(json.dumps(s.generated_files()))"
    assert outside.python("-c", code).json == generated_files()


CYCLE = SIZES.replace("inference_calls", "other") + SIZES.replace("session_sizes", "other").replace(
    "inference_calls", "session_sizes"
)
MISTAKES = {
    "syntax": (SIZES + "def", "loading the tables of sizes failed: SyntaxError: invalid syntax (sizes.py, line 13)"),
    "import": (SIZES + "import nowhere", "sizes.py:13: ModuleNotFoundError: No module named 'nowhere'"),
    "no table": ("", "sizes declares no table"),
    "parameter": (SIZES.replace("inference_calls", "inference_call"), "a table, such as inference_calls"),
    "private step": (SIZES.replace("inference_calls", "replies"), "parameter replies of the table session_sizes"),
    "annotation": (SIZES.replace(": pl.DataFrame", ': "Frame"'), "session_sizes failed: NameError: name 'Frame'"),
    "name of a table": (SIZES.replace("session_sizes", "kto"), "sizes declares kto, and that name is taken"),
    "name of a fact table": (SIZES.replace("session_sizes", "pushes"), "declares pushes, and that name is taken"),
    "scope": (SIZES.replace('"session"', '"sessions"'), "the scope 'sessions' of the table session_sizes is not"),
    "cycle": (CYCLE, "these tables read one another: "),
    "column of the shape": (SIZES.replace("calls=", "count="), "the table session_sizes gave no column 'calls'"),
    "column of an input": (SIZES.replace('("session_id")', '("user")'), "sizes.py:12: ColumnNotFoundError"),
    "no result": (SIZES.replace("return ", ""), "the table session_sizes gave a NoneType; return a Polars frame"),
    "check": (
        SIZES.replace("@table(", "def big(rows):\n    yield 'is small'\n@table(checks=[big], shape="),
        "session_sizes is small",
    ),
    "error in a check": (
        SIZES.replace("@table(", "def big(rows):\n    yield 1 / 0\n@table(checks=[big], shape="),
        "sizes.py:11: ZeroDivisionError",
    ),
}


@pytest.mark.parametrize(("code", "told"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_one_line_and_nothing_is_published(code, told, outside, org, lake):
    converse(org, lake, one="Mend the cart.")
    outside.declare("sizes", code)
    ran = outside("build")
    *_, last = ran.err.splitlines()
    assert (ran.code, last.startswith("error: "), "Traceback" in ran.err) == (1, True, False), ran.err
    assert told in last
    assert not lake.store.objects.keys("current")
