"""Which facts go and which stay, with no build."""

import io
import json
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from sediment_assets.demo.organisation import said, wrote
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.erase import rewriting
from sediment_assets.ingest.files import ingest
from sediment_assets.redaction.spans import MARKER
from sediment_assets.tables.git.commit_log import commit_log
from sediment_resources.delta import Table
from tests.erase.scene import PERSON, PRIVATE, SHARED, TEXT, WORD, holding, run

TOKEN = "AKIA" + "Q3ZP7MW2XK5RT9LB"


@pytest.fixture
def erase(sediment, tmp_path):
    def erased(*subject, text=None):
        (tmp_path / "text").write_text(text or "")
        return sediment("erase", *(subject or ("--text-file", tmp_path / "text")), "--reason", "private", "--apply")

    return erased


def talk(org, session, *asks, **fields):
    """A call for each request, with the history before it."""
    history, calls = [], []
    for ask in asks:
        history.append(said("user", ask))
        answer = wrote(org.new_id("tool"), "a.py", f"an answer to: {ask}")
        calls.append(call := org.call(session, history, answer, **fields))
        org.about_edit("rejected_edits", call, proposed=f"an answer to: {ask}")
        history.append(answer)
    return [call["inference_call_id"] for call in calls]


def calls_in(lake):
    """Whole, so that a missing message would fail."""
    return sorted(row["inference_call_id"] for row in lake.shown("inference_calls"))


def test_a_call_goes_with_its_edits_and_the_calls_that_resend_it(org, lake, erase, sediment):
    first, second, third = talk(org, "one", "Start here.", f"{SHARED}\n{PRIVATE}", "Go on.")
    other = talk(org, "other", SHARED, "Go on.")
    lake.ingest()
    sediment("quarantine", "inference_calls", third, "--reason", "hidden copies go too")
    assert erase("--call", second).code == 0
    assert calls_in(lake) == [first, *other] and len(lake.shown("rejected_edits")) == 3
    org.call("one", [said("user", f"In short: they spoke of {PRIVATE}.")], said("assistant", "Yes."))
    assert not lake.ingest().stored
    assert holding(lake.store.objects, PRIVATE) == []


def test_a_person_goes_with_their_name_and_their_later_sessions(org, lake, erase, sediment):
    talk(org, "one", f"First {PRIVATE}", user_id=PERSON)
    talk(org, "two", f"Then {PRIVATE}", user_id=PERSON.lower())
    other = talk(org, "other", "Something else.", user_id="sam")
    lake.ingest()
    sediment("quarantine", "--user", PERSON, "--reason", "asked to")
    assert erase("--user", PERSON.upper()).code == 0
    talk(org, "three", f"Later {PRIVATE}", user_id=PERSON)
    assert not lake.ingest().stored and calls_in(lake) == other
    assert holding(lake.store.objects, PRIVATE) == holding(lake.store.objects, PERSON[1:]) == []


def test_only_the_files_that_held_a_session_are_rewritten(org, lake, erase):
    files = []
    for session in ("one", "two", "three"):
        talk(org, session, f"What {session} asks.")
        lake.ingest()
        files.append({key for key in lake.store.objects.keys("facts") if key.endswith(".parquet")})
    erase("--session", "two")
    assert files[2] - {*lake.store.objects.keys("facts")} == files[1] - files[0]


def test_a_text_is_masked_in_new_sessions_and_in_what_git_gives(org, lake, sediment, monkeypatch):
    talk(org, "one", f"Use {TEXT}.")
    (shop := org.repository("shop")).commit({"key.py": f"KEY = '{TEXT}'\n"}, f"Add {TEXT}")
    shop.push("one")
    lake.ingest()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(f"\ufeff{TEXT}\r\n".encode())))
    assert sediment("erase", "--text-file", "-", "--reason", "leak", "--apply").code == 0
    talk(org, "new", json.dumps({"again": TEXT}))
    build = lake.build()
    [repository] = build.snapshot.repositories
    assert f"KEY = '{MARKER}'".encode() in next(build.history.diffs(repository, [(None, shop.head)]))[1]
    assert build.rows(commit_log).height and len(calls_in(lake)) == 2
    assert holding(lake.store.objects, WORD) == []


@pytest.mark.parametrize(
    ("subject", "text", "cause"),
    [
        (("--session", "mistyped"), None, "nothing that is stored holds it"),
        ((), "hunter2", "set SEDIMENT_ERASURE_KEY"),
        ((), "4111 1111 1111 1111", "set SEDIMENT_ERASURE_KEY"),
        ((), "a", "would match all over"),
        ((), "a-session-with-a-name", "session_id"),
    ],
)
def test_a_refusal_names_its_cause_and_records_nothing(org, lake, erase, subject, text, cause):
    talk(org, "a-session-with-a-name", "hunter2 4111 1111 1111 1111")
    lake.ingest()
    ran = erase(*subject, text=text)
    assert ran.code == 1 and cause in ran.err
    assert not lake.store.objects.keys("erasures") and lake.store.facts().revision == 0


def test_a_short_text_is_erased_under_a_key_that_ingest_then_needs(org, lake, erase, sediment, monkeypatch):
    talk(org, "one", "It is hunter2.")
    lake.ingest()
    monkeypatch.setenv("SEDIMENT_ERASURE_KEY", key := "k" * 20)
    assert erase(text="hunter2").code == 0
    talk(org, "two", "Still hunter2.")
    assert sediment("ingest", org.write(), "--json").json["stored"]["inference_calls"] == 1
    monkeypatch.delenv("SEDIMENT_ERASURE_KEY")
    talk(org, "three", "And hunter2.")
    assert "needs the SEDIMENT_ERASURE_KEY" in sediment("ingest", org.write()).err
    assert holding(lake.store.objects, "hunter2") == holding(lake.store.objects, key) == []


def test_scan_masks_its_finds_and_hands_them_over(org, lake, sediment):
    talk(org, "one", f"The key is {TOKEN}.", "Open postgres://app:Xk29vmQp7zLw4@db/shop")
    lake.ingest()
    ran = sediment("scan", "--json")
    finds = {find["rule"]: find for find in ran.json}
    assert finds["vendor_tokens"]["masked"] == "AKIA**** (20 characters)" and len(finds) == 2
    assert finds["vendor_tokens"]["sessions"] == ["one"]
    assert not any(secret in ran.out + sediment("scan").out for secret in (TOKEN[4:], "Xk29"))
    handing = "scan", "--erase", "--only", finds["vendor_tokens"]["id"], "--reason", "found"
    assert sediment(*handing).code == 0 and holding(lake.store.objects, TOKEN)
    assert sediment(*handing, "--apply").code == 0 and not holding(lake.store.objects, TOKEN)
    assert [find["rule"] for find in sediment("scan", "--json").json] == ["connection_passwords"]


def test_a_message_that_a_writer_counted_on_is_put_back(org, lake, erase, monkeypatch):
    """The writer finds the message stored, and lands its call just after the erasure has found it unused."""
    talk(org, "one", "Go on.")
    lake.ingest()
    wanted, late = rewriting._wanted, []

    def overtaken(store, name):
        found = wanted(store, name)
        if not late:
            late.extend(talk(org, "other", "Go on."))
            lake.ingest()
        return found

    monkeypatch.setattr(rewriting, "_wanted", overtaken)
    assert erase("--session", "one").code == 0
    assert calls_in(lake) == late


def test_a_batch_that_was_checked_before_the_erasure_lands_without_the_text(org, lake, erase, monkeypatch):
    early = talk(org, "one", f"Use {TEXT}.")
    lake.ingest()
    late, write = talk(org, "two", f"Again {TEXT}."), Table.write

    def overtaken(table, *arguments):
        monkeypatch.setattr(Table, "write", write)
        assert erase(text=TEXT).code == 0
        return write(table, *arguments)

    monkeypatch.setattr(Table, "write", overtaken)
    lake.ingest()
    assert calls_in(lake) == early + late and holding(lake.store.objects, WORD) == []


def test_a_writer_that_races_it_loses_no_other_fact(org, lake, tmp_path):
    talk(org, "gone", f"{SHARED} {PRIVATE}", SHARED)
    lake.ingest()
    others = []
    with ThreadPoolExecutor(1) as pool:
        erasing = pool.submit(run, "erase", "--session", "gone", "--reason", "private", "--apply")
        while not erasing.done():
            others += talk(org, org.new_id("other"), SHARED)
            talk(org, "gone", f"More {PRIVATE} {len(others)}")
            ingest(Store(), [str(org.write())])
        erasing.result()
    assert calls_in(lake) == sorted(others) and holding(lake.store.objects, PRIVATE) == []
    assert pl.read_delta(lake.store.table("rejected_edits").uri).height == len(others)
