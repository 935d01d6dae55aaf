"""`sediment ui`, as an operator uses it in Chromium."""

import json

import pytest
from playwright.sync_api import expect, sync_playwright

from sediment_assets.defs.instance import open_instance
from sediment_assets.demo.story import tell
from sediment_assets.engine.publishing.builds import current_revision, latest_build
from tests.integration.servers import PATIENCE_SECONDS, free_port, program, wait_for

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


@pytest.fixture
def generations(org, lake, sediment, tmp_path):
    """Three that are not built. The active one is, so that no sensor builds anything."""
    tell(org)
    lake.publish()
    for tenths in (2, 5):
        (tmp_path / f"{tenths}.toml").write_text(f"schema_version = 1\nsplit.eval_fraction = 0.{tenths}\n")
    return [sediment("policy", "add", policy).out.strip() for policy in ("thorough", "2.toml", "5.toml")]


@pytest.fixture
def page(generations, machines, monkeypatch):
    monkeypatch.delenv("DAGSTER_HOME")
    machines.start("server", "ui", "--port", port := free_port(), port=port)
    address, elsewhere = f"http://127.0.0.1:{port}", []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page(base_url=address)
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        page.route(lambda url: not url.startswith(address), lambda to: (elsewhere.append(to.request.url), to.abort()))
        yield page
    assert elsewhere == []


def materialise(page, generations):
    page.goto("/asset-groups")
    page.get_by_role("button", name="Materialize all").click()
    page.get_by_text("Select a partition or create one").click()
    for generation in generations:
        page.get_by_role("menuitem", name=generation).click()
    (title := page.get_by_text("Launch runs to materialize")).click()  # closes the menu
    page.get_by_role("button", name="Launch").click()
    expect(title).to_be_hidden()


def test_an_operator_materialises_backfills_reads_and_quarantines(page, generations, lake):
    instance = open_instance(lake.store)
    materialise(page, generations[:1])
    [run] = wait_for(lambda: [run for run in instance.get_runs() if run.is_finished], "the run")
    assert run.is_success
    assert latest_build(lake.store).generation == generations[0]

    materialise(page, generations[1:])
    [backfill] = wait_for(lambda: [b for b in instance.get_backfills() if b.backfill_end_timestamp], "the backfill")
    assert backfill.status.value == "COMPLETED_SUCCESS"
    records = [latest_build(lake.store, generation=generation) for generation in generations[1:]]
    [rows] = {table.rows for record in records for table in record.tables if table.name == "sft_verified"}

    page.goto("/assets/sft_verified")
    for shown in (f"Row count{rows}", "metadata.completion_id", "delta_version", "resolved_ci_failure", "training"):
        expect(page.locator("body")).to_contain_text(shown)
    page.goto("/assets/builds?view=checks")
    expect(page.locator("body")).to_contain_text("no_quarantined_factSucceeded")

    revision, call = current_revision(lake.store), lake.shown("inference_calls")[0]["inference_call_id"]
    page.goto("/locations/sediment_assets.definitions/jobs/quarantine/playground")
    page.locator(".CodeMirror").get_by_text("fact_ids").click()
    page.keyboard.press("Control+A")
    order = {"table": "inference_calls", "fact_ids": [call], "reason": "a test"}
    page.keyboard.insert_text(json.dumps({"ops": {"record_quarantine": {"config": order}}}))
    page.get_by_role("button", name="Launch Run").click()
    wait_for(lambda: current_revision(lake.store) > revision, "the quarantine")
    assert call in lake.store.facts().hidden("inference_calls")
