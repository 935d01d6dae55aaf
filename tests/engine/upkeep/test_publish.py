import shutil

import polars as pl
import pytest
from deltalake import DeltaTable

from sediment_assets.engine.build import Build
from sediment_assets.engine.lakehouse.store import Facts
from sediment_assets.engine.publishing import current as serving
from sediment_assets.engine.publishing import publish
from sediment_assets.engine.publishing.builds import current_build, latest_build
from sediment_assets.engine.publishing.publish import finish
from sediment_assets.engine.staging import staging_folder
from sediment_assets.errors import InputError
from sediment_assets.ingest.quarantine import record_action


@pytest.mark.filterwarnings("ignore:The pyarrow engine")
def test_plain_delta_clients_read_every_table(lake, work):
    work()
    lake.publish()
    folders = [log.parent for log in lake.store.local_folder.rglob("_delta_log")]
    assert {"facts", "generations", "current", "builds"} <= {part for path in folders for part in path.parts}
    for folder in map(str, folders):
        rows = pl.read_delta(folder)
        assert rows.equals(pl.DataFrame(DeltaTable(folder).to_pyarrow_table())), folder


def test_what_is_not_a_fact_can_be_deleted_and_the_next_build_repairs_it(lake, work, current):
    call = work()
    build = lake.publish()
    table = f"generations/{build.snapshot.generation}/sft_curated"
    for folders in (["current"], ["current/sft_curated", table], ["staging", "generations", "current"]):
        for folder in folders:
            shutil.rmtree(lake.store.local_folder / folder)
        if record := publish.finished_build(lake.store, build.snapshot):
            publish.publish_current(lake.store, record)
        else:
            finish(Build(lake.store, build.snapshot))
        assert (record is not None) == (folders == ["current"])
        assert current() == [call]
        assert pl.read_delta(lake.store.objects.uri(table)).height == 1


def test_a_staged_frame_that_goes_missing_is_computed_again(lake, work):
    work()
    rows = (build := lake.build()).rows("sft_curated")
    shutil.rmtree(lake.store.local_folder / staging_folder() / "frames")
    assert build.rows("sft_curated").equals(rows)


def test_a_build_that_was_overtaken_does_not_become_the_newest(lake, work, current):
    calls = [work()]
    slow = lake.build()
    calls.append(work())
    fast = lake.publish()
    assert {table.name: table.rows for table in finish(slow).tables}["sft_curated"] == 1
    assert current_build(lake.store).build_id == fast.snapshot.build_id
    assert current() == calls


def test_a_publisher_that_stalls_cannot_bring_a_quarantined_fact_back(lake, work, current, monkeypatch):
    call, link = work(), serving._link

    def stall(store, name, present):
        chosen = link(store, name, present)
        if name == "sft_curated":
            monkeypatch.setattr(serving, "_link", link)
            if not store.facts().revision:
                record_action(store, "quarantine", "inference_calls", [call], "a secret")
                lake.publish()
        return chosen

    monkeypatch.setattr(serving, "_link", stall)
    lake.publish()
    assert current() == []


def test_a_quarantine_during_a_build_stops_it(lake, work):
    call = work()
    build = lake.build()
    record_action(lake.store, "quarantine", "inference_calls", [call], "a secret")
    with pytest.raises(InputError, match="revision 1 during the build"):
        finish(build)
    assert latest_build(lake.store, build_id=build.snapshot.build_id) is None


def test_a_build_that_holds_a_quarantined_fact_is_not_published(lake, work, monkeypatch):
    call = work()
    lake.ingest()
    record_action(lake.store, "quarantine", "inference_calls", [call], "a secret")
    monkeypatch.setattr(Facts, "hidden", lambda *_: pl.Series([], dtype=pl.String))
    with pytest.raises(InputError, match=f"holds the quarantined inference_calls {call}"):
        lake.publish()
    assert current_build(lake.store) is None
