"""What a run writes, and what it shows."""

import re
from dataclasses import replace
from functools import wraps

import dagster as dg
import pytest

from sediment_assets.defs import graph, metadata
from sediment_assets.defs.location import definitions
from sediment_assets.defs.partitions import list_generations
from sediment_assets.engine import runs
from sediment_assets.engine.catalog import STEPS, TABLES
from sediment_assets.engine.publishing.builds import latest_build
from sediment_assets.engine.publishing.files import generation_table
from sediment_assets.ingest.quarantine import record_action
from sediment_assets.policy.policy import Policy
from sediment_resources.settings import Settings

THOROUGH = Policy.shipped().digest[:12]
CLUSTER = {"celery_broker": "redis://127.0.0.1:1/0"}


def log_of(instance, result):
    return "".join(map(dg.serialize_value, instance.all_logs(result.run_id)))


def written(result):
    return {e.asset_key.path[0]: e.materialization for e in result.get_asset_materialization_events()}


def failure(result):
    return result.failure_data_for_node("tables").error.message


def test_a_run_shows_counts_and_versions_and_no_text(story, lake, org, launch, instance):
    result = launch("build", lake.build().snapshot.generation)
    assert result.success
    assert len(result.get_step_success_events()) == 1
    shown = {name: event.metadata for name, event in written(result).items()}
    for table in latest_build(lake.store).tables:
        assert shown[table.name]["dagster/row_count"].value == table.rows
        assert shown[table.name]["delta_version"].value == table.version
    assert shown["sft_verified"]["policy"].value == "thorough"
    assert "CI" in shown["sft_verified"]["left_out.resolved_ci_failure"].value
    for name in ("sft_verified", "kto", "rollouts"):
        words = " ".join(entry.value for key, entry in shown[name].items() if key.startswith(("calls", "left_out")))
        held, calls = map(int, re.search(r"holds (\d+) of the build's (\d+) calls", words).groups())
        assert held + sum(map(int, re.findall(r"(\d+): \w", words))) == calls > 0
    assert [verdict.passed for verdict in result.get_asset_check_evaluations()] == [True] * len(graph.checks)
    log = log_of(instance, result)
    prompts = [call["input_messages"][-1]["parts"][0].get("content") for call in org.facts["inference_calls"]]
    assert [prompt for prompt in filter(None, prompts) if prompt in log] == []


def test_a_selection_writes_itself_and_what_it_lacks_each_with_its_event(org, lake, launch):
    def run(asset):
        before = {name: generation_table(lake.store, generation, name).last_commit().label for name in TABLES}
        events = written(launch("build", generation, [asset]))
        changed = {n for n in TABLES if generation_table(lake.store, generation, n).last_commit().label != before[n]}
        assert changed | {asset} == events.keys()
        assert {event.partition for event in events.values()} == {generation}
        return {name: event.tags["dagster/data_version"] for name, event in events.items()}

    shop = org.repository("shop")
    generation = lake.build().snapshot.generation
    first = run("rollouts")
    assert first.keys() == {
        "rollouts",
        "attributions",
        "commit_links",
        "edit_retentions",
        "edit_survivals",
        "ci_resolutions",
    }
    assert run("ci_resolutions") == {"ci_resolutions": first["ci_resolutions"]}
    assert latest_build(lake.store) is None
    assert run("builds").keys() == {"builds", *TABLES} - first.keys()
    shop.ci("passed")
    lake.ingest()
    assert run("ci_resolutions") != {"ci_resolutions": first["ci_resolutions"]}


def test_an_empty_table_says_why(org, lake, launch):
    org.repository("shop")
    shown = written(launch("build", lake.build().snapshot.generation, ["fates"]))["fates"].metadata
    assert re.fullmatch("These inputs are empty too: .*edit_observations.*", shown["empty"].value)


def test_a_run_that_a_quarantine_overtakes_says_so(org, lake, launch, instance, monkeypatch):
    def meanwhile(*_):
        record_action(lake.store, "quarantine", "pushes", ["push-001"], "a test")
        list_generations(instance, lake.store)
        return {}

    org.repository("shop")
    monkeypatch.setattr(metadata, "built", meanwhile)
    assert "reached revision 1 during the build" in failure(
        launch("build", lake.build().snapshot.generation, ["fates"])
    )


def test_batches_give_the_rows_of_one_step(story, lake, instance, monkeypatch):
    monkeypatch.setenv("SEDIMENT_SHARDS", "2")
    monkeypatch.setenv("SEDIMENT_BLOCK_CALLS", "8")
    lake.store.settings.block_calls = 8
    build = lake.build()
    instance.add_dynamic_partitions("generation", [build.snapshot.generation])
    job = definitions(Settings(**CLUSTER)).resolve_job_def("build")

    def batches():
        selection = [dg.AssetKey("sft_curated")]
        result = job.execute_in_process(None, instance, build.snapshot.generation, asset_selection=selection)
        assert "sft_curated" in written(result)
        assert [verdict.asset_key for verdict in result.get_asset_check_evaluations()] == selection
        return {event.step_key.partition("[")[2] for event in result.get_step_success_events()} - {""}

    assert [batches(), batches()] == [{"0]", "1]"}, set()]
    table = generation_table(lake.store, build.snapshot.generation, "sft_curated")
    assert (table.open().version(), len(table.files()) > 1) == (1, True)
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
    result = launch("build", key, ["fates"])
    assert message in failure(result)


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
    result = launch("build", lake.build().snapshot.generation, ["fates"])
    assert "run one release on every machine" in failure(result)
