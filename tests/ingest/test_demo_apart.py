"""Real facts never mix with the demo's."""

import os
from types import SimpleNamespace

import pytest

from sediment_assets.demo.organisation import said
from sediment_assets.demo.transcript import Transcript
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.errors import InputError
from sediment_assets.ingest.landing import ingest_landing
from sediment_assets.memory.tags import ingest_summaries

REFUSAL = "holds the demo; set SEDIMENT_LAKEHOUSE"


@pytest.fixture
def transcript(tmp_path):
    (session := Transcript()).user("Hello.")
    session.assistant("Hello.")
    (file := tmp_path / "landing/session.jsonl").parent.mkdir()
    file.write_bytes(session.encode())
    os.utime(file, (0, 0))
    return file


def test_no_transcript_is_ingested(demo_lakehouse, transcript, sediment):
    assert REFUSAL in sediment("ingest", transcript).err


def test_nothing_real_is_kept_as_a_reject(demo_lakehouse, org, sediment, tmp_path):
    (tmp_path / "pushes.jsonl").write_text('{"cut short')
    org.add("quarantine_records", {"fact_table": "pushes", "fact_id": "1", "action": "quarantine", "reason": "a leak"})
    assert REFUSAL in sediment("ingest", "pushes.jsonl").err
    assert REFUSAL in sediment("ingest", org.write()).err


def test_nothing_comes_by_the_landing_folder(demo_lakehouse, transcript, monkeypatch):
    monkeypatch.setenv("SEDIMENT_LANDING", str(transcript.parent))
    with pytest.raises(InputError, match=REFUSAL):
        ingest_landing(Store())


def test_no_summary_is_read(demo_lakehouse):
    documents = [("summary_s", "Added a cart.", {"sessionId": "s"})]
    with pytest.raises(InputError, match=REFUSAL):
        ingest_summaries(Store(), SimpleNamespace(documents=lambda: documents, collection=SimpleNamespace(name="all")))


def test_the_demo_is_not_planted_among_real_facts(org, lake, sediment):
    org.call("s", [], said("assistant", "Hello."))
    lake.ingest()
    before = lake.store.fact_versions()
    assert "holds other facts" in sediment("demo").err and lake.store.fact_versions() == before


def test_nor_where_an_organisations_facts_will_come(sediment, monkeypatch):
    monkeypatch.setenv("SEDIMENT_ORG_ID", "acme")
    assert "serves the organisation acme" in sediment("demo").err and not any(Store().facts().counts().values())
