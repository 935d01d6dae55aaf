"""The index of a lakehouse on S3 is shared, and spares every machine the files that do not hold a key."""

import boto3
import polars as pl

from sediment_assets.demo.organisation import said
from sediment_assets.engine.lakehouse.messages import StoredMessages
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.ingest.files import ingest
from tests.integration.counting import counting

CALLS = "inference_calls"


def test_a_new_machine_opens_only_the_files_of_a_session(s3, org, small_pieces, monkeypatch, tmp_path):
    def read(session):
        calls = (facts := Store().facts()).visible(CALLS, pl.Series([session])).collect()
        assert facts.by_session(CALLS)["rows"].to_list() == [8] * 3
        return list(StoredMessages(facts).texts(calls["output_messages"].explode()).values())

    with counting(s3.port) as (url, requests):
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        for day in range(3):
            org.facts.clear()
            for turn in range(8):
                org.call(f"day{day}", [], said("assistant", f"Day {day}, turn {turn}."))
            ingest(Store(), [str(org.write())])
        read("day0")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another machine"))
        made = len(requests)
        texts = read("day1")
    opened = {path for _, path in requests[made:] if path.endswith(".parquet") and "_delta_log" not in path}
    assert len(texts) == 8 and all("Day 1" in text for text in texts)
    assert sorted(path.split("/")[-2] for path in opened) == [CALLS, "messages"]
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.url)
    monkeypatch.setattr(boto3, "DEFAULT_SESSION", None)
    store = Store()
    assert list(store.local_folder.rglob("*.index"))
    store.forget_indexes()
    assert not store.objects.keys("staging") and not list(store.local_folder.rglob("*.index"))
