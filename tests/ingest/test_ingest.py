import bz2
import gzip
import json
import lzma
import weakref
from datetime import datetime

import polars as pl
import pyarrow as pa
import pytest
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError
from hypothesis import given
from hypothesis import strategies as st

from sediment_assets.demo.organisation import said, wrote
from sediment_assets.facts.shared_text import SharedText
from sediment_assets.ingest.batches import Batch
from sediment_assets.redaction.spans import MARKER
from sediment_assets.sources import lines

SECRET = "sk-" + "a" * 20
AWKWARD = {"z": [float("nan"), float("-inf"), -0.0, 1, 1.0, True, None, 10**30], "a\ud800": "\0\r\udfff\ud7ff", "e": {}}


def text_of(*facts):
    return "".join(json.dumps(fact, default=datetime.isoformat) + "\n" for fact in facts)


def ingest(sediment, path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return sediment("ingest", path, "--json")


def stored_text(lake):
    tables = (lake.store.objects.path / "facts").iterdir()
    return "".join(str(pl.read_delta(str(table)).rows()) for table in tables)


def test_values_come_back_unchanged(org, lake):
    result = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "t", "result": AWKWARD}]}
    call = org.call("s", [result], said("assistant", "\ud800"), raw={"history": [AWKWARD] * 40, "z": AWKWARD})
    org.about_edit("rejected_edits", call, proposed="\0\ud800\ud7ffd800", raw=AWKWARD)
    lake.ingest()
    [stored], [edit] = lake.shown("inference_calls"), lake.shown("rejected_edits")
    assert repr(stored["raw"]) == repr(call["raw"])
    assert repr(stored["input_messages"][0]["parts"]) == repr(result["parts"])
    assert (edit["proposed"], repr(edit["raw"])) == ("\0\ud800\ud7ffd800", repr(AWKWARD))


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "é\n", "\ud800", "x" * 3000]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text('ab"é', max_size=2), inner, max_size=4),
)


@given(st.dictionaries(st.text("abc", max_size=2), JSON), st.sampled_from([None, 1]))
def test_the_fragments_of_a_payload_join_to_its_json(raw, indent):
    shared = SharedText()
    *_, hashes = shared.of_call([], [], json.dumps(raw, indent=indent).encode())
    assert "".join(row["text"] for row in shared.select("raw_fragments", hashes)) == json.dumps(raw)


def test_a_resent_history_is_stored_once(org, lake):
    history = []
    for turn in range(10):
        history.append(said("user", f"{turn} " * 2000))
        history.append(reply := said("assistant", str(turn)))
        org.call("s", history[:-1], reply, raw={"request": {"messages": history[:-1]}})
    lake.ingest()
    assert len(lake.shown("messages")) == 20
    assert sum("0 0 0" in fragment["text"] for fragment in lake.shown("raw_fragments")) == 1


def test_reading_twice_stores_nothing_even_without_ids_or_times(org, lake, sediment, tmp_path):
    calls = [org.call("s", [], said("assistant", text), model_call_id=None) for text in "ab"]
    content = text_of(
        *({k: v for k, v in call.items() if k not in ("inference_call_id", "observed_at")} for call in calls)
    )
    first, second = (ingest(sediment, tmp_path / "inference_calls.jsonl", content + "{\n").json for _ in range(2))
    assert (first["stored"], second["stored"]) == ({"inference_calls": 2}, {})
    assert second["redelivered"] == {"inference_calls": 2}
    assert len(lake.shown("rejects")) == 1


def test_bad_lines_are_kept_aside_redacted_and_the_others_land(org, lake, sediment, tmp_path):
    good, *others = (org.call("s", [said("user", f"{n} {SECRET}")], said("assistant", "a")) for n in range(6))
    deep = json.loads("[" * 300 + "]" * 300)
    bad = [
        others[0] | {"session_id": " "},
        others[1] | {"org_id": "other"},
        others[2] | {"raw": {"deep": deep}},
        others[3] | {"output_messages": [{"role": "assistant", "parts": [{"type": "image"}]}]},
        others[4] | {"inference_call_id": good["inference_call_id"]},
    ]
    torn = json.dumps({"text": f'x\n{SECRET} {{"api_key": "hunter2"}}'})[:-2]
    ran = ingest(
        sediment, tmp_path / "inference_calls.jsonl", (text_of(good, *bad) + f"\n{torn}\n7\n").encode() + b'"\xff"'
    )
    assert ran.json["stored"] == {"inference_calls": 1}
    assert "inference_calls.jsonl, line 2: session_id: must not be blank" in ran.err
    assert sorted((reject["line"], reject["reason"]) for reject in lake.shown("rejects")) == [
        (2, "invalid_record"),
        (3, "other_organisation"),
        (4, "too_deep"),
        (5, "invalid_record"),
        (6, "conflict"),
        (8, "invalid_json"),
        (9, "invalid_record"),
        (10, "invalid_json"),
    ]
    assert len(lake.shown("messages")) == 2
    assert SECRET not in (everything := stored_text(lake)) and "hunter2" not in everything


def test_a_line_over_the_limit_costs_only_itself(org, lake, sediment, tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "MAX_RECORD_BYTES", 1000)
    calls = [org.call("s", [], said("assistant", "a" * size)) for size in (1, 5000, 2)]
    summary = ingest(sediment, tmp_path / "inference_calls.jsonl", text_of(*calls)).json
    assert (summary["stored"], summary["rejected"]) == ({"inference_calls": 2}, {"too_large": 1})


def test_a_secret_given_to_a_tool_is_removed_from_its_whole_call_and_no_other(org, lake):
    echo, keyed = said("user", "key:\nhunter2"), wrote("t", "a.py", "x")
    keyed["parts"][0]["arguments"]["api_key"] = "hunter2"
    org.call("s", [echo], keyed, raw={"log": "hunter2"})
    lake.ingest()
    assert "hunter2" not in stored_text(lake)
    org.call("s", [echo], said("assistant", "a"))
    lake.ingest()
    said_first = [call["input_messages"][0]["parts"][0]["content"] for call in lake.shown("inference_calls")]
    assert said_first == [f"key:\n{MARKER}", "key:\nhunter2"]


def test_credentials_in_a_clone_url_are_not_stored(org, lake):
    org.repository("api").push(clone_url="https://me:hunter2@git.example.invalid/a/b.git", forced=True)
    lake.ingest()
    assert lake.shown("pushes")[-1]["clone_url"] == "https://git.example.invalid/a/b.git"


SAVED_AS = {
    "Inference-Calls.JSONL": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n\r\n").encode(),
    "inference_calls.txt": lambda text: text.encode("utf-16"),
    "inference_calls.json": lambda text: json.dumps(list(map(json.loads, text.splitlines())), indent=2).encode(),
    "inference_calls.2.jsonl": lambda text: text.rstrip().encode(),
    "inference_calls.jsonl.gz": lambda text: gzip.compress(text.encode()),
    "inference_calls.jsonl.bz2": lambda text: bz2.compress(text.encode()),
    "inference_calls.jsonl.xz": lambda text: lzma.compress(text.encode()),
    "inference_calls.jsonl.zst": lambda text: pa.compress(text.encode(), "zstd", asbytes=True),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_files_as_people_save_them(name, org, lake, sediment, tmp_path):
    calls = [org.call("s", [], said("assistant", text)) for text in ("é", "b")]
    assert ingest(sediment, tmp_path / name, SAVED_AS[name](text_of(*calls))).json["rejected"] == {}
    assert [call["output_messages"][0]["parts"][0]["content"] for call in lake.shown("inference_calls")] == ["é", "b"]


def test_a_cut_archive_lands_as_far_as_it_can_be_read(org, lake, sediment, tmp_path):
    calls = [org.call("s", [], said("assistant", f"{n} " * 20_000)) for n in range(60)]
    summary = ingest(
        sediment, tmp_path / "inference_calls.jsonl.gz", gzip.compress(text_of(*calls).encode())[:-500]
    ).json
    [reject] = lake.shown("rejects")
    assert (reject["reason"], reject["line"]) == ("unreadable_file", summary["stored"]["inference_calls"] + 1)


def test_exit_status(org, sediment, tmp_path):
    good = text_of(org.call("s", [], said("assistant", "a")))
    assert ingest(sediment, path := tmp_path / "inference_calls.jsonl", "{}\n").code == 1
    assert ingest(sediment, path, good + "{}\n").code == 0
    assert sediment("ingest", path, "--strict").code == 1
    assert "named after its table" in (unknown := ingest(sediment, tmp_path / "calls.jsonl", good)).err
    assert unknown.code == 1
    assert sediment("ingest", "nowhere").err == "error: nowhere does not exist\n"


def test_the_first_facts_fix_the_organisation(org, lake, sediment, monkeypatch):
    assert sediment("facts", "--json").json["pushes"] == 0
    org.repository("api")
    lake.ingest()
    monkeypatch.setenv("SEDIMENT_ORG_ID", "other")
    assert "serves the organisation acme" in sediment("facts").err


def test_facts_cannot_be_deleted_and_a_newer_format_is_refused(org, lake, sediment):
    org.repository("api")
    lake.ingest()
    with pytest.raises(DeltaError, match=r"(?i)append"):
        DeltaTable(lake.store.table("pushes").uri).delete()
    lake.store.objects.put_json("lakehouse.json", {"format_version": 99})
    assert "format version 99" in sediment("facts").err


def test_a_batch_is_freed_without_a_collection(lake):
    batch = weakref.ref(Batch(lake.store))
    assert batch() is None
