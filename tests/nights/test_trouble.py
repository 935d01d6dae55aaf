"""The job `nightly`, and how its trouble is heard."""

import json
import shutil
import time
from datetime import timedelta

import dagster as dg
import pytest
from dagster._core.definitions.freshness import FreshnessState, FreshnessStateChange

from sediment_assets.defs import alerts, night
from sediment_assets.defs.instance import open_instance
from sediment_assets.defs.location import definitions
from sediment_assets.ingest import news
from sediment_assets.ingest.silence import silent
from sediment_resources.settings import Settings, without_credentials


@pytest.fixture
def instance(team, monkeypatch):
    monkeypatch.delenv("DAGSTER_HOME")
    with open_instance(team.store) as instance:
        yield instance


@pytest.fixture
def nightly(instance):
    return lambda: definitions(Settings()).resolve_job_def("nightly").execute_in_process(None, instance, None, False)


@pytest.fixture
def tick(instance):
    cursors = [None]

    def evaluate():
        with dg.build_sensor_context(instance, cursor=cursors[-1]) as context:
            evaluation = alerts.alerts_sensor(Settings()).evaluate_tick(context)
        cursors.append(evaluation.cursor)
        return evaluation.skip_message

    return evaluate


def subjects(webhook):
    return [[incident["subject"] for incident in alert["incidents"]] for alert in webhook.alerts]


def test_a_night_builds_what_it_can_and_each_incident_is_told_once(
    team, quickly, nightly, tick, webhook, sediment, monkeypatch
):
    def doctor():
        ran = sediment("doctor", "--json")
        return ran.code, {finding["part"]: finding["detail"] for finding in json.loads(ran.out)}

    quickly(clone := team.clone())
    team.checkpoint(team.work("alpha", clone))
    team.take()
    team.save(team.work("beta", clone))
    team.origin.git("-C", str(clone), "pull", "--quiet", str(team.origin.path), "main")
    team.origin.path.rename(away := team.folder / "away")
    assert not nightly().success
    assert len(sediment("show", "sft_shipped", "--json").out.splitlines()) == 2
    code, details = doctor()
    assert (code, "acme/shop, origin" in details["sources"], "up to date" in details["build"]) == (1, True, False)

    monkeypatch.setattr(night, "run_job", lambda *_, **__: "built")
    tick(), nightly(), tick()
    assert subjects(webhook) == [["acme/shop, origin cannot be read"]]
    away.rename(team.origin.path)
    code, details = doctor()
    assert (code, "is up to date" in details["build"]) == (0, True)
    team.save(team.work("gamma", clone))
    assert "1 new or changed transcripts" in doctor()[1]["build"]
    assert nightly().success
    tick()
    shutil.rmtree(team.origin.path)
    nightly(), tick()
    assert len(webhook.alerts) == 2
    assert "hunter2" not in json.dumps(webhook.alerts)


def test_no_prompt_is_in_an_alert_and_one_that_is_refused_is_sent_again(
    team, quickly, nightly, tick, webhook, monkeypatch
):
    def fail(*_, **__):
        raise ValueError("A private request")

    quickly(clone := team.clone())
    team.save(team.work("alpha", clone))
    monkeypatch.setattr(news, "read_transcripts", fail)
    monkeypatch.setattr(night, "take_snapshot", fail)
    monkeypatch.setenv("SEDIMENT_ALERT_COMMAND", "cat >> told.jsonl")
    monkeypatch.setenv("SEDIMENT_SILENT_DAYS", "1e-9")
    assert not nightly().success
    webhook.status = 503
    assert "status 503" in tick()
    webhook.status = 200
    tick(), tick()
    assert subjects(webhook) == [["acme/shop, agents' folders cannot be read", "acme/shop is silent", "the night"]]
    assert json.loads(told := (team.folder / "told.jsonl").read_text()) == webhook.alerts[0]
    assert ("ValueError" in told, "private" in told) == (True, False)


def test_a_missed_night_is_told_also_if_it_is_the_first(instance, tick, webhook, monkeypatch):
    tick()
    assert webhook.alerts == []
    with monkeypatch.context() as later:
        later.setattr(alerts, "longest_wait", lambda _: timedelta())
        tick(), tick()
    assert subjects(webhook) == [["the night"]]
    instance.report_runless_asset_event(dg.AssetMaterialization(night.NIGHT))
    assert tick() == "open incidents: 0"
    stale = FreshnessStateChange(
        key=night.NIGHT,
        new_state=FreshnessState.FAIL,
        previous_state=FreshnessState.PASS,
        state_change_timestamp=time.time(),
    )
    instance._report_runless_asset_event(stale)  # as Dagster's daemon does
    tick(), tick()
    assert "it was missed" in webhook.alerts[1]["text"]
    assert len(webhook.alerts) == 2


@pytest.mark.parametrize(("cron", "hours"), [("0 2 * * *", 30), ("0 2 * * 1-5", 78), ("@weekly", 174)])
def test_a_night_is_missed_after_the_longest_pause_and_the_grace(cron, hours):
    assert night.longest_wait(Settings(nightly_cron=cron)) == timedelta(hours=hours)


def test_commits_do_not_hide_that_transcripts_have_stopped(team, quickly, sediment, monkeypatch):
    team.save(team.work("alpha", clone := team.clone()))
    quickly(clone)
    assert silent(team.store, "repositories") == {}
    team.now += timedelta(days=7300)
    team.origin.commit({"later.txt": "later"})
    team.take()
    monkeypatch.setenv("SEDIMENT_SILENT_DAYS", "1e-9")
    ran = sediment("doctor")
    assert (ran.code, "acme/shop: no new transcript since" in ran.out) == (1, True)


def test_a_test_alert_arrives_and_a_failure_does_not_quote_the_webhook(webhook, sediment, monkeypatch):
    assert (sediment("test-alert").code, subjects(webhook)) == (0, [["a test"]])
    webhook.status = 302
    ran = sediment("test-alert")
    assert (ran.code, "hook-secret" in ran.err) == (1, False)
    monkeypatch.delenv("SEDIMENT_ALERT_WEBHOOK")
    assert "nowhere to send it" in sediment("test-alert").err


def test_a_message_loses_its_colours_and_the_queries_of_its_urls():
    message = "\x1b[31mError\x1b[0m at 'https://host/a.git?token=hunter2/': 403"
    assert without_credentials(message) == "Error at 'https://host/a.git': 403"
