import json
from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sediment_assets.demo.organisation import said
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.facts.records import Line
from sediment_assets.sources.dumps import without_copy_escapes
from sediment_resources.settings import Settings
from tests.conftest import Lake
from tests.ingest.table_rows import RAW, everything, one_of_each, order, table_rows

REMEDY = "sediment ingest postgresql://"


def save(name, rows, spell=str):
    (file := Path("dump", name)).parent.mkdir(exist_ok=True)
    file.write_text("".join(spell(json.dumps(row, default=datetime.isoformat)) + "\n" for row in rows))
    return file


def copied(text):
    return text.replace("\\", "\\\\")


@pytest.mark.parametrize("spell", [str, copied])
def test_rows_of_sediments_tables_give_the_facts_that_they_hold(spell, org, lake, sediment):
    one_of_each(org)
    (canonical := Lake(org, Store(Settings(lakehouse="canonical")))).ingest()
    for name, rows in table_rows(org).items():
        save(f"public.{name}.json", reversed(rows), spell)
    save("sessions.json", [{"org_id": "acme", "session_id": "s", "user_id_conflict": False}])
    ran = sediment("ingest", "dump", "--json")
    assert ran.json["rejected"] == {} and "is not needed" in ran.err
    assert everything(lake) == everything(canonical)
    [call] = lake.shown("inference_calls")
    assert repr(call["raw"]) == repr(RAW)


@pytest.fixture
def hidden_call(org):
    call = org.call("s", [], said("assistant", "customer data"))
    for action in ("quarantine", "release", "quarantine"):
        order(org, call, action)
    tables = table_rows(org)
    save("inference_calls.jsonl", tables["inference_calls"])
    return tables["fact_quarantine"]


def test_the_log_is_followed_by_revision_under_any_name_and_in_any_pieces(hidden_call, lake, sediment):
    save("a.jsonl", hidden_call[2:])
    save("b.jsonl", hidden_call[:1])
    assert sediment("ingest", "dump", "--json").json["stored"]["quarantine_records"] == 2
    assert sediment("ingest", save("c.jsonl", hidden_call), "--json").json["rejected"] == {"conflict": 1}
    assert lake.shown("inference_calls") == []


def test_a_dump_without_its_whole_log_says_so(hidden_call, sediment):
    assert "the dump has no fact_quarantine" in sediment("ingest", "dump").err
    log = save("fact_quarantine.jsonl", hidden_call)
    log.write_text(log.read_text()[:-30] + "\n")
    ran = sediment("ingest", "dump")
    assert ran.code == 1 and "may be visible" in ran.err


REFUSED = {
    "fact_quarantine.csv": ("1,q1,acme,pushes,p1,quarantine,why,2026-01-02 03:04:05+00\n", "CSV"),
    "log.csv": ('"quarantine_id";"org_id"\r\nq1;acme\r\n', "CSV"),
    "pushes.tsv": ("p1\tacme\tgithub\tacme/shop\turl\tmain\t\\N\n", "COPY"),
    "pushes.jsonl": ('"{""org_id"":""acme""}"\n', "JSON inside CSV"),
    "backup.sql": ("--\n-- PostgreSQL database dump\n--\n", "pg_dump"),
    "backup.dump": ("PGDMP\x01\x10\x00\x04\x08", "pg_dump"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_other_dumps_are_refused_with_the_remedy(name, hidden_call, lake, sediment):
    content, form = REFUSED[name]
    Path("dump", name).write_text(content)
    ran = sediment("ingest", "dump")
    assert ran.code == 1 and REMEDY in ran.err.splitlines()[-1]
    [reject] = lake.shown("rejects")
    assert form in reject["detail"]


@given(st.lists(st.text('\\\n"nsé', max_size=5), max_size=4), st.booleans())
def test_text_is_read_right_or_refused_whether_or_not_copy_wrote_it(texts, by_copy):
    lines = [(copied if by_copy else str)(json.dumps({"text": text}, ensure_ascii=False)) for text in texts]
    read = list(without_copy_escapes(Line(place, line.encode()) for place, line in enumerate(lines)))
    assert all(json.loads(line.text)["text"] == texts[line.number] for line in read if isinstance(line, Line))
    assert len(read) == len(texts)
    if '"' in "".join(texts):
        assert all(isinstance(line, Line) for line in read)


def test_backslashes_that_nothing_decides_are_refused_but_windows_paths_are_not(org, lake, sediment):
    call = org.call("s", [], said("assistant", "x = 1\n"))
    ran = sediment("ingest", save("inference_calls.jsonl", [call], copied))
    assert ran.code == 1 and "COPY" in ran.err and lake.shown("inference_calls") == []
    sediment("ingest", save("developer_decisions.jsonl", [org.decide(call, file_path="src\\new.py")]))
    assert lake.shown("developer_decisions")[0]["file_path"] == "src\\new.py"


def test_old_mac_line_ends_are_named(sediment):
    Path("pushes.jsonl").write_bytes(b'{"org_id": "acme"}\r' * 2)
    assert "carriage return alone" in sediment("ingest", "pushes.jsonl").err


def test_times_as_postgresql_spells_them(org, lake, sediment):
    times = ["2026-01-02 03:04:05.6+00", "2026-01-01 22:04:05.6-05", "2026-01-02 08:34:05.6+05:30", "2026-01-02"]
    calls = [org.call("s", [], said("assistant", "a"), observed_at=time) for time in times]
    assert sediment("ingest", save("inference_calls.jsonl", calls), "--json").json["rejected"] == {"invalid_record": 1}
    assert [call["observed_at"] for call in lake.shown("inference_calls")] == ["2026-01-02T03:04:05.600000Z"] * 3


def test_webhook_bodies_are_read_though_their_file_has_a_tables_name(lake, sediment):
    repository = {"id": 1, "full_name": "acme/shop", "html_url": "https://git.example.test/acme/shop"}
    body = {"ref": "refs/heads/main", "before": "1" * 40, "after": "2" * 40}
    body["repository"] = repository | {"clone_url": f"{repository['html_url']}.git"}
    assert sediment("ingest", save("pushes.jsonl", [body]), "--json").json["stored"] == {"pushes": 1}


URLS = [
    "postgresql://me:hun@ter2@/db?host=/nowhere",
    "postgresql://me:hun%ter2@/db?host=/nowhere",
    "postgres://me:hun/ter2@/db?host=/nowhere",
    "postgresql+psycopg://me@/db?host=/nowhere&password=hunter2",
    "postgresql://:5/db?host=/nowhere&password=hun@ter2",
    "postgresql://me:hunter2/db",
    "host=/nowhere password=hunter2",
]


@pytest.mark.parametrize("url", URLS)
def test_a_database_that_cannot_be_reached_is_named_without_its_password(url, sediment):
    ran = sediment("ingest", url)
    assert ran.code == 1 and ran.err.startswith("error: ")
    assert "hun" not in ran.err and "ter2" not in ran.err
