"""What is erased is in no byte that the product keeps, and does not come back."""

import json

import polars as pl
import pytest
from chromadb.api.client import SharedSystemClient

from sediment_assets import load
from sediment_assets.engine.build import Build
from sediment_assets.engine.lakehouse.policies import active_policy
from sediment_assets.engine.publishing.publish import finish
from sediment_assets.engine.quarantine.erasures import unless_erased
from sediment_assets.engine.snapshots import take_snapshot
from sediment_assets.errors import InputError
from sediment_assets.redaction.spans import MARKER
from sediment_resources.objects import Folder
from tests.erase.conftest import collection
from tests.erase.scene import FORK, PRIVATE, SESSION, SHARED, TEXT, WORD, fork_of, holding, publish, tables


def places(keys):
    return {"log" if "/_delta_log/" in key else key.partition("/")[0] for key in keys}


def test_a_text_goes_from_everywhere_and_its_facts_live_on(kept, sediment):
    store, asked = kept.restored(), ("erase", *kept.scene.erasing["text"], "--reason", "a leaked key")
    memory, counts = Folder(str(kept.live / "chroma")), store.facts().counts()
    planted = {"facts", "log", "staging", "generations", "current", "bundles", "state", "pins", "builds"}
    assert places(holding(store.objects, WORD)) >= planted and holding(memory, WORD)

    listing = store.objects.entries("facts")
    shown = sediment(*asked).out
    assert store.objects.entries("facts") == listing and not store.objects.keys("erasures")
    for words in (kept.builds.pinned, str(kept.live / "exported"), str(kept.live / "bundle"), "git history", "models"):
        assert words in shown
    assert WORD not in shown

    ran = sediment(*asked, "--apply")
    assert ran.code == 0 and "finds the text nowhere" in ran.out, ran.err
    assert holding(store.objects, WORD) == holding(memory, WORD) == []
    assert store.facts().counts() == counts | {"quarantine_records": 1}
    SharedSystemClient.clear_system_cache()
    found = collection(memory.path).query([[1.0, 1.0]], n_results=1, where_document={"$contains": "given"})
    assert found["documents"] == [[f"It was given {MARKER}."]] and found["metadatas"][0][0]["sessionId"]
    [logged] = map(json.loads, sediment("quarantine-log", "--json").out.splitlines())
    assert (logged["action"], logged["reason"]) == ("erase", "a leaked key")
    with pytest.raises(InputError, match=r"erased .*a leaked key"):
        load("sft_curated", build=kept.builds.pinned)
    assert "a leaked key" in sediment("builds").out
    assert "erased" in sediment("export", "sft", "--from", kept.live / "bundle", "--out", "again").err

    assert not kept.scene.ingest(store).stored
    assert store.facts().counts() == counts | {"quarantine_records": 1}
    assert publish(store).snapshot.generation.startswith("q1-")
    assert MARKER in str(load("rollouts").frame().filter(session_id="session-text").to_dicts())
    assert holding(store.objects, WORD) == []
    assert sediment(*asked, "--apply").code == 0 and store.facts().revision == 1


def test_without_a_session_the_tables_are_those_of_a_lakehouse_that_never_had_it(kept, sediment, tmp_path):
    store, memory = kept.restored(), Folder(str(kept.live / "chroma"))
    served = pl.read_delta(store.objects.uri("current/sft_curated"))["session_id"].to_list()
    earlier = load("sft_curated", build=kept.builds.before).frame()
    [told] = sediment("erase", "--session", SESSION, "--reason", "private", "--apply", "--json").json["erasures"]
    assert (told["partly"], told["pinned"]) == ([FORK], [kept.builds.pinned])
    assert holding(store.objects, PRIVATE) == holding(memory, PRIVATE) == []
    assert collection(memory.path).get()["ids"] == ["summary_session-plain", "summary_session-text"]
    assert load("sft_curated", build=kept.builds.before).frame().equals(earlier)
    assert "another line" in next(store.local_folder.glob("state/dagster/storage/*/*/*.out")).read_text()

    left = pl.read_delta(store.objects.uri("current/sft_curated"))["session_id"].to_list()
    assert SESSION in served and sorted(left) == sorted(session for session in served if session != SESSION)
    assert pl.read_delta(store.objects.uri("changes")).filter(change="withdrawn", table="sft_curated").height

    again = kept.scene.ingest(store)
    assert not again.stored and again.ignored["erased"]
    assert tables(store) == kept.never_had_it
    assert SHARED in "".join(kept.never_had_it["sft_curated"])

    (tmp_path / "later.jsonl").write_bytes(fork_of(kept.scene.private, "session-later-fork").encode())
    assert kept.scene.ingest(store, tmp_path / "later.jsonl").stored.keys() <= {"session_origins"}
    assert sediment("gc", "--apply", "--margin-hours", 0).code == 0
    assert holding(store.objects, PRIVATE) == []


def test_a_build_that_an_erasure_overtakes_leaves_nothing(kept, sediment):
    store = kept.restored()
    build = Build(store, take_snapshot(store, active_policy(store), refresh=False))
    with pytest.raises(InputError, match="began during the build"), unless_erased(store, build.snapshot):
        assert sediment("erase", *kept.scene.erasing["text"], "--reason", "leak", "--apply").code == 0
        store.objects.put("staging/read-before", TEXT.encode())
        store.objects.put(f"generations/{build.snapshot.generation}/sft_curated/read-before", TEXT.encode())
    assert holding(store.objects, WORD) == []
    with pytest.raises(InputError, match="during the build"):
        finish(build)
