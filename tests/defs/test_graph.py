"""The asset graph. After a change that is meant, run this with `UPDATE_GRAPH=1` and read the diff of graph.txt."""

import os
from pathlib import Path

import dagster as dg
import pytest

from sediment_assets.defs.location import definitions
from sediment_assets.engine.catalog import TABLES
from sediment_assets.facts.catalog import STORED
from sediment_resources.settings import Settings

SNAPSHOT = Path(__file__).with_name("graph.txt")


@pytest.fixture(params=[{}, {"celery_broker": "redis://:hunter2@127.0.0.1:1/0"}], ids=["in process", "on workers"])
def defs(request):
    dg.Definitions.validate_loadable(defs := definitions(Settings(**request.param)))
    return defs


def test_the_graph_is_the_recorded_one(defs):
    specs = sorted(defs.resolve_all_asset_specs(), key=lambda spec: spec.key)
    parents = {spec.key.path[0]: sorted(dep.asset_key.path[0] for dep in spec.deps) for spec in specs}
    text = "".join(f"{name}: {' '.join(read)}\n" for name, read in parents.items() if read)
    if os.environ.get("UPDATE_GRAPH"):
        SNAPSHOT.write_text(text)
    assert text == SNAPSHOT.read_text()
    assert "edit_observations" in {*parents["fates"]} - {*parents["ci_resolutions"]}


def test_each_table_has_its_own_description_columns_and_code_version(defs):
    specs = {spec.key.path[0]: spec for spec in defs.resolve_all_asset_specs()}
    assert len({specs[name].description for name in [*STORED, *TABLES]} - {None, ""}) == len(STORED) + len(TABLES)
    for name in [*STORED, *TABLES]:
        assert all(column.description for column in specs[name].metadata["dagster/column_schema"].columns), name
    assert specs["fates"].code_version != specs["ci_resolutions"].code_version


def test_no_password_is_in_what_dagster_stores(defs):
    assert "hunter2" not in dg.serialize_value(defs.resolve_job_def("build").get_job_snapshot())
