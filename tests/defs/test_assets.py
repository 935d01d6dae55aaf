"""The asset graph, and what its runs show."""

from dataclasses import replace
from functools import wraps

import dagster as dg
import pytest

from sediment_assets.defs.location import definitions
from sediment_assets.engine import runs
from sediment_assets.engine.catalog import STEPS, TABLES
from sediment_assets.engine.checks import CHECKS
from sediment_assets.engine.publishing.builds import latest_build
from sediment_assets.engine.publishing.publish import generation_table
from sediment_assets.facts.catalog import STORED
from sediment_assets.ingest.quarantine import record_action
from sediment_assets.policy.policy import Policy
from sediment_resources.settings import Settings

THOROUGH = Policy.shipped().digest[:12]
CLUSTER = {"celery_broker": "redis://:hunter2@127.0.0.1:1/0", "shards": 3}


def log_of(instance, result):
    return "".join(map(dg.serialize_value, instance.all_logs(result.run_id)))


@pytest.mark.parametrize("settings", [{}, CLUSTER], ids=["in process", "on workers"])
def test_every_table_is_a_described_asset_between_the_snapshot_and_the_build(settings):
    defs = definitions(Settings(**settings))
    dg.Definitions.validate_loadable(defs)
    graph = defs.resolve_asset_graph()
    for name in [*STORED, *TABLES]:
        node = graph.get(dg.AssetKey(name))
        assert node.description
        assert all(column.description for column in node.metadata["dagster/column_schema"].columns), name
    between = dg.AssetSelection.assets("snapshot").downstream() & dg.AssetSelection.assets("builds").upstream()
    assert {key.to_user_string() for key in between.resolve(graph)} == {"snapshot", *TABLES, "builds"}
    assert "hunter2" not in dg.serialize_value(defs.resolve_job_def("build").get_job_snapshot())


def test_a_run_shows_counts_and_versions_and_no_text(story, lake, org, launch, instance):
    result = launch("build", lake.build().snapshot.generation)
    assert result.success
    shown = {
        event.asset_key.path[0]: event.materialization.metadata for event in result.get_asset_materialization_events()
    }
    for table in latest_build(lake.store).tables:
        assert (shown[table.name]["dagster/row_count"].value, shown[table.name]["delta_version"].value) == (
            table.rows,
            table.version,
        )
    assert shown["sft_verified"]["skip_reasons"].value["resolved_ci_failure"] > 0
    assert [verdict.passed for verdict in result.get_asset_check_evaluations()] == [True] * len(CHECKS)
    log = log_of(instance, result)
    prompts = [call["input_messages"][-1]["parts"][0].get("content") for call in org.facts["inference_calls"]]
    assert [prompt for prompt in filter(None, prompts) if prompt in log] == []


def test_shards_give_the_rows_of_one_step(story, lake, instance):
    build = lake.build()
    instance.add_dynamic_partitions("generation", [build.snapshot.generation])
    job = definitions(Settings(**CLUSTER)).resolve_job_def("build")

    def shards():
        result = job.execute_in_process(
            None, instance, build.snapshot.generation, asset_selection=[dg.AssetKey("sft_curated")]
        )
        return result.get_asset_materialization_events()[0].materialization.metadata["shards"].value

    assert [shards(), shards()] == [3, 0]
    table = generation_table(lake.store, build.snapshot.generation, "sft_curated")
    assert table.open().version() == 1
    assert (
        sorted(table.scan().collect()["metadata"].struct["completion_id"])
        == build.rows("sft_curated")["inference_call_id"].sort().to_list()
    )


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("yesterday", "is not a generation"),
        ("q1-0123456789ab", "names no stored policy"),
        (f"q0-{THOROUGH}", f"not of the current quarantine revision; build q1-{THOROUGH} instead"),
        (f"q2-{THOROUGH}", "not of the current quarantine revision"),
    ],
)
def test_a_key_that_cannot_be_built_says_why(lake, launch, key, message):
    lake.store.claim("acme")
    record_action(lake.store, "quarantine", "pushes", ["push-1"], "a test", ahead=True)
    result = launch("build", key, ["snapshot"])
    assert message in result.failure_data_for_node("snapshot").error.message


def test_an_error_that_quotes_a_row_stays_out_of_the_log(lake, launch, instance, sediment, monkeypatch):
    private = "the customer list".upper()

    @wraps(STEPS["replies"].function)
    def quoting(*_):
        raise ValueError(f"cannot read {private}")

    monkeypatch.setitem(STEPS, "replies", replace(STEPS["replies"], function=quoting))
    log = log_of(instance, launch("build", lake.build().snapshot.generation, ["rollouts"]))
    assert "ValueError" in log
    assert private not in log
    with pytest.raises(ValueError, match=private):
        sediment("build")


def test_a_worker_of_another_release_refuses_the_run(lake, launch, monkeypatch):
    monkeypatch.setattr(runs, "code_version", lambda: "another")
    result = launch("build", lake.build().snapshot.generation, ["snapshot"])
    assert "run one release on every machine" in result.failure_data_for_node("snapshot").error.message
