"""`sediment ui`, as an operator uses it in Chromium."""

import json
import re

import dagster as dg
import pytest
from playwright.sync_api import expect, sync_playwright

from sediment_assets.defs.instance import open_instance
from sediment_assets.demo.story import tell
from sediment_assets.engine.publishing.builds import current_build, current_revision, latest_build
from sediment_assets.engine.runs import buildable_generations
from sediment_assets.facts.catalog import STORED
from tests.engine.outside import Outside
from tests.integration.servers import PATIENCE_SECONDS, free_port, program, wait_for

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


@pytest.fixture
def page(org, lake, machines, monkeypatch, tmp_path):
    """The demo with the guide's table. Its active generation is built, so that no sensor builds anything."""
    (outside := Outside(tmp_path)).install_guide()
    monkeypatch.setenv("PYTHONPATH", str(outside.folder))
    monkeypatch.delenv("DAGSTER_HOME")
    tell(org)
    lake.ingest()
    assert machines.run("server", "build").returncode == 0
    machines.start("server", "ui", "--port", port := free_port(), port=port)
    address, elsewhere = f"http://127.0.0.1:{port}", []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page(base_url=address)
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        page.route(lambda url: not url.startswith(address), lambda to: (elsewhere.append(to.request.url), to.abort()))
        yield page
    assert elsewhere == []


def shows(page, address, *texts):
    page.goto(address)
    for text in texts:
        expect(page.locator("body")).to_contain_text(text)


def lineage(page, table):
    """The fact tables among its parents. Their labels are shortened."""
    page.set_viewport_size({"width": 1600, "height": 2400})  # only what is in view is drawn
    page.goto(f"/assets/{table}?view=lineage&lineageScope=upstream")
    expect(page.locator("svg foreignObject").filter(has_text=table).first).to_be_visible()
    labels = [re.escape(label).replace("…", ".*") for label in page.locator("body").inner_text().split()]
    return {name for name in STORED if any(re.fullmatch(label, name) for label in labels)}


def quarantine(page, **order):
    page.goto("/locations/sediment_assets.definitions/jobs/quarantine/playground")
    page.locator(".CodeMirror").get_by_text("record_quarantine").click()
    page.keyboard.press("Control+A")
    page.keyboard.insert_text(json.dumps({"ops": {"record_quarantine": {"config": order | {"reason": "a test"}}}}))
    page.get_by_role("button", name="Launch Run").click()
    page.wait_for_url("**/runs/**")


def test_an_operator_reads_quarantines_and_backfills(page, lake, sediment, tmp_path):
    assert lineage(page, "fates") == {"edit_observations", "developer_decisions", "inference_calls", "messages"}
    assert lineage(page, "ci_resolutions") == {
        *("ci_outcomes", "ci_starts", "pushes", "repository_renames"),
        *("pull_request_merges", "pull_request_revisions", "session_commit_observations"),
    }
    rows = {table.name: table.rows for table in latest_build(lake.store).tables}
    shows(
        page,
        "/assets/sft_verified",
        f"Row count{rows['sft_verified']}",
        "metadata.completion_id",
        "left_out.resolved_ci_failure",
    )
    shows(page, "/assets/clean_calls", f"Row count{rows['clean_calls']}", "did not reach the default branch.")
    shows(page, "/assets/clean_calls?view=checks", "one_row_per_callSucceeded")

    instance = open_instance(lake.store)
    (tmp_path / "half.toml").write_text("schema_version = 1\nsplit.eval_fraction = 0.5\n")
    sediment("policy", "add", "half.toml")
    calls = lake.shown("inference_calls")
    assert sediment("quarantine", "pushes", lake.shown("pushes")[0]["push_id"], "--reason", "a test").code == 0
    revision = current_revision(lake.store)
    quarantine(page, session_id=calls[0]["session_id"])
    wait_for(lambda: current_revision(lake.store) > revision, "the quarantine")
    assert calls[0]["session_id"] not in {call["session_id"] for call in lake.shown("inference_calls")}
    wait_for(lambda: current_build(lake.store), "the sensor's build")
    wait_for(lambda: all(run.is_finished for run in instance.get_runs()), "the runs")
    assert sediment("gc", "--apply", "--margin-hours", 0, "--json").json["generations"]

    active = current_build(lake.store).generation
    [other] = {*buildable_generations(lake.store)} - {active}
    shows(page, "/assets/generations", active, "thorough (active)", other, "thorough with split.eval_fraction = 0.5")
    page.goto("/locations/sediment_assets.definitions/jobs/build")
    page.get_by_role("button", name="Materialize all").click()
    page.get_by_role("button", name="Confirm").click()  # that nothing has been polled yet
    page.get_by_text("Select a partition or create one").click()
    offered = page.get_by_role("menuitem", name=re.compile(r"q\d+-"))
    expect(offered).to_have_count(2)
    for generation in (active, other):
        offered.filter(has_text=generation).click()
    page.get_by_text("Launch runs to materialize").click()  # closes the menu
    page.get_by_text("Backfill only failed and missing partitions").click()
    page.get_by_role("button", name="Launch").click()
    expect(page.get_by_text("Launch runs to materialize")).to_be_hidden()  # requests pass only during a call
    wait_for(lambda: latest_build(lake.store, generation=other), "the missing generation")
    wait_for(lambda: all(run.is_finished for run in instance.get_runs()), "the backfill")
    runs = instance.get_runs(dg.RunsFilter(tags={"dagster/partition": other}))
    assert [run.is_success for run in runs] == [True]
    assert sorted(instance.get_dynamic_partitions("generation")) == sorted([active, other])
    assert "clean_calls" in {table.name for table in latest_build(lake.store, generation=other).tables}
    for backfill in instance.get_backfills():
        wait_for(lambda key=backfill.backfill_id: instance.get_backfill(key).backfill_end_timestamp, "its end")
        assert instance.get_backfill(backfill.backfill_id).status.value == "COMPLETED_SUCCESS"
