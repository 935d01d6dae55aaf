"""Sensors, the schedule and the jobs with a form."""

import gzip
import os
import threading
import time
from datetime import UTC, datetime

import dagster as dg
import pytest

from sediment_assets.defs import automation, resources
from sediment_assets.defs.location import definitions
from sediment_assets.demo.organisation import said
from sediment_assets.engine.lakehouse.policies import activate
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing import publish
from sediment_assets.export.bundle.files import open_bundle
from sediment_assets.facts.records import Line
from sediment_assets.policy.policy import Policy
from sediment_assets.sources.requests import origin
from sediment_assets.sync.deliveries import Parcel
from sediment_resources.settings import Settings

DEFAULT, OTHER = (Policy.shipped(name).digest[:12] for name in ("thorough", "sediment-0.6.1"))


@pytest.fixture
def tick(instance):
    def evaluate(name, cursor=None):
        defs = definitions(Settings())
        options = {"sensor_name": name, "definitions": defs, "cursor": cursor, "resources": {"lakehouse": Store()}}
        with dg.build_sensor_context(instance, **options) as context, dg.partition_loading_context(None, instance):
            return defs.resolve_sensor_def(name).evaluate_tick(context)

    return evaluate


@pytest.fixture
def landing(org, monkeypatch):
    """Writes the organisation's facts into the landing folder, as of a minute ago."""
    monkeypatch.setenv("SEDIMENT_LANDING", str(org.folder / "facts"))

    def drop():
        for file in org.write().iterdir():
            os.utime(file, (time.time() - 60,) * 2)
        return org.folder / "facts"

    return drop


def wanted(evaluation):
    return [request.partition_key for request in evaluation.run_requests]


def test_automation_is_on_where_its_settings_make_sense():
    def running(**settings):
        defs = definitions(Settings(**settings))
        return {each.name for each in [*defs.sensors, *defs.schedules] if each.default_status.value == "RUNNING"}

    assert running() == {"landing", "active_generation", "fact_tables", "every_night"}
    assert running(alert_command="true") - running() == {"alerts"}


def test_a_file_is_ingested_when_it_is_new_or_has_grown(org, lake, landing, tick, launch):
    shop = org.repository("shop")
    org.write()
    assert wanted(tick("landing")) == []  # it may still be being copied
    for pushes in (1, 2):
        landing()
        assert wanted(tick("landing")) == [None]
        assert launch("ingest").success
        assert lake.store.facts().counts()["pushes"] == pushes
        assert wanted(tick("landing")) == []
        shop.commit({"more.txt": str(pushes)})
        shop.push()


def test_a_delivery_is_taken_in_without_a_landing_folder(lake, tick, launch):
    (parcel := Parcel("session.jsonl")).add(origin("fork", "parent", datetime(2026, 1, 5, tzinfo=UTC), Line(1, b"")))
    lake.store.objects.put("inbox/ada/first.jsonl.gz", parcel.sealed()[0])
    assert wanted(tick("landing")) == [None]
    assert launch("ingest").success
    assert lake.store.facts().counts()["session_origins"] == 1
    assert wanted(tick("landing")) == []


def test_a_file_that_breaks_off_is_tried_again_and_the_others_land(org, lake, landing, tick, launch):
    org.repository("shop")
    (org.write() / "ci_outcomes.jsonl.gz").write_bytes(gzip.compress(b"")[:-4])
    landing()
    result = launch("ingest")
    assert "ci_outcomes.jsonl.gz" in result.failure_data_for_node("read_landing").error.message
    assert lake.store.facts().counts()["pushes"] == 1
    assert wanted(tick("landing")) == [None]


def test_new_facts_a_quarantine_a_release_and_a_policy_each_ask_for_a_build(org, lake, tick, launch, instance):
    assert wanted(tick("active_generation")) == []
    shop = org.repository("shop")
    first = lake.publish().snapshot.build_id
    assert wanted(tick("active_generation")) == []
    shop.ci("passed")
    lake.ingest()
    assert wanted(tick("active_generation")) == [f"q0-{DEFAULT}"]
    order = {"config": {"table": "pushes", "fact_ids": ["push-001"], "reason": "a test"}}
    for revision, (job, visible) in enumerate([("quarantine", 0), ("release", 1)], 1):
        [said] = [e for e in launch(job, config={"ops": {f"record_{job}": order}}).all_events if e.is_successful_output]
        assert [held["build_id"] for held in said.step_output_data.metadata["held_by"].value["builds"]] == [first]
        assert lake.store.facts().counts()["pushes"] == visible
        assert wanted(tick("active_generation")) == [f"q{revision}-{DEFAULT}"]
    assert f"q2-{OTHER}" not in instance.get_dynamic_partitions("generation")
    activate(lake.store, Policy.shipped("sediment-0.6.1"))
    assert wanted(tick("active_generation")) == [f"q2-{OTHER}"]


def test_a_run_that_died_before_it_filled_current_is_repeated(org, lake, tick, monkeypatch):
    org.repository("shop")
    monkeypatch.setattr(publish, "publish_current", lambda *_: None)
    lake.publish()
    assert wanted(tick("active_generation")) == [f"q0-{DEFAULT}"]


def test_the_partitions_are_those_that_can_be_built_and_each_shows_its_policy(
    org, lake, tick, sediment, instance, tmp_path
):
    def shown():
        tick("active_generation")
        event = instance.get_latest_materialization_event(dg.AssetKey("generations")).asset_materialization
        assert sorted(instance.get_dynamic_partitions("generation")) == sorted(event.metadata)
        return {key: name.value for key, name in event.metadata.items()}

    org.repository("shop")
    lake.ingest()
    (file := tmp_path / "half.toml").write_text("schema_version = 1\nsplit.eval_fraction = 0.5\n")
    half, name = (
        sediment("policy", "add", file).out.strip().removeprefix("q0-"),
        "thorough with split.eval_fraction = 0.5",
    )
    assert shown() == {f"q0-{DEFAULT}": "thorough (active)", f"q0-{half}": name}
    sediment("quarantine", "pushes", "push-001", "--reason", "a test")
    sediment("policy", "use", file)
    assert shown() == {f"q1-{DEFAULT}": "thorough", f"q1-{half}": f"{name} (active)"}


def test_the_form_takes_a_session(org, lake, launch):
    def order(job, **config):
        result = launch(job, config={"ops": {f"record_{job}": {"config": config | {"reason": "a test"}}}})
        return result.success, sorted(call["session_id"] for call in lake.shown("inference_calls"))

    for session in ("private", "private", "open"):
        org.call(session, [said("user", org.new_id("question"))], said("assistant", org.new_id("answer")))
    lake.ingest()
    everything = ["open", "private", "private"]
    for wrong in ({}, {"session_id": "mistyped"}, {"session_id": "private", "table": "pushes"}):
        assert order("quarantine", **wrong) == (False, everything)
    assert order("quarantine", session_id="private") == (True, ["open"])
    assert order("release", session_id="open") == (False, ["open"])
    assert order("release", session_id="private") == (True, everything)


def test_a_quiet_step_has_a_heartbeat_until_its_run_ends(lake, instance, monkeypatch):
    def beats(run_id):
        return sum(event.user_message == "still working" for event in instance.all_logs(run_id))

    @dg.op(required_resource_keys={"lakehouse"})
    def quiet(context):
        deadline = time.monotonic() + 120
        while beats(context.run.run_id) < 2:
            assert time.monotonic() < deadline
            time.sleep(0.05)

    @dg.job(resource_defs={"lakehouse": resources.LakehouseResource()})
    def job():
        quiet()

    monkeypatch.setattr(resources, "HEARTBEAT_SECONDS", 0.05)
    before = set(threading.enumerate())
    assert job.execute_in_process(instance=instance).success
    for thread in set(threading.enumerate()) - before:
        thread.join(60)
        assert not thread.is_alive()


@pytest.mark.parametrize("status", ["STARTED", "FAILURE"])
def test_a_sensor_waits_for_a_run_that_is_going_or_failed_but_not_for_good(
    org, lake, tick, instance, monkeypatch, status
):
    shop = org.repository("shop")
    lake.ingest()
    [request] = tick("active_generation").run_requests
    tags = {**request.tags, "dagster/sensor_name": "active_generation"}
    run = instance.add_run(dg.DagsterRun("build", tags=tags, status=dg.DagsterRunStatus[status]))
    instance.report_engine_event("a sign of life", run)
    assert wanted(tick("active_generation")) == []
    with monkeypatch.context() as later:
        later.setattr(automation, "PATIENCE_SECONDS", 0)
        assert len(wanted(tick("active_generation"))) == 1
    shop.ci("passed")
    lake.ingest()
    assert len(wanted(tick("active_generation"))) == (status == "FAILURE")


def test_fact_tables_show_their_rows_when_they_change(org, lake, tick):
    cursor = tick("fact_tables").cursor
    org.repository("shop")
    lake.ingest()
    [event] = tick("fact_tables", cursor).asset_events
    assert (event.asset_key.path, event.metadata["dagster/row_count"].value) == (["pushes"], 1)


def test_a_bundle_is_published_and_the_newest_are_kept(org, lake, launch, instance, monkeypatch, tmp_path):
    monkeypatch.setenv("SEDIMENT_BUNDLES", str(shelf := tmp_path / "shelf"))
    monkeypatch.setenv("SEDIMENT_BUNDLES_KEPT", "2")
    shop, generation = org.repository("shop"), lake.build().snapshot.generation
    assert (
        "materialise `builds` first"
        in launch("publish", generation, ["bundle"]).failure_data_for_node("bundle").error.message
    )
    others = [f"00000001-q0-{OTHER}", "notes"]
    for name in others:
        (shelf / name).mkdir(parents=True)
        (shelf / name / "manifest.json").touch()
    for nights in (1, 2, 1):
        shop.ci("passed")
        lake.publish()
        for _ in range(nights):
            [event] = launch("publish", generation, ["bundle"]).asset_materializations_for_node("bundle")
    kept = [f"0000000{sequence}-{generation}" for sequence in (2, 3)]
    assert sorted(path.name for path in shelf.iterdir()) == sorted(others + kept)
    assert event.metadata["path"].value == str(shelf / kept[-1])
    assert open_bundle(lake.store, shelf / kept[-1]).snapshot.generation == generation
