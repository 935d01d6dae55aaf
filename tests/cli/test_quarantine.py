import json

from sediment_assets.demo.organisation import said
from sediment_assets.ingest.files import ingest


def visible_calls(sediment):
    return sediment("facts", "--json").json["inference_calls"]


def test_the_latest_record_holds_and_every_record_counts(org, lake, sediment, monkeypatch):
    call_id = org.call("s", [], said("assistant", "a"))["inference_call_id"]
    early = ("quarantine", "inference_calls", call_id, "--reason", "early", "--ahead")
    assert "holds no facts yet" in sediment(*early).err
    monkeypatch.setenv("SEDIMENT_ORG_ID", org.org_id)
    assert sediment(*early).code == 0
    lake.ingest()
    assert visible_calls(sediment) == 0
    assert "revision is now 2" in sediment("release", "inference_calls", call_id, "--reason", "fine").out
    assert visible_calls(sediment) == 1
    log = [json.loads(line) for line in sediment("quarantine-log", "--json").out.splitlines()]
    assert [(record["action"], record["reason"]) for record in log] == [("quarantine", "early"), ("release", "fine")]
    assert "early" not in sediment("quarantine-log", "--tail", 1).out


def test_a_log_without_ids_keeps_its_repeats_and_is_read_only_once(lake, tmp_path):
    order = {"org_id": "acme", "fact_table": "pushes", "fact_id": "p", "reason": "r"}
    path = tmp_path / "quarantine_records.jsonl"
    path.write_text("\n".join(json.dumps(order | {"action": act}) for act in ("quarantine", "release", "quarantine")))
    ingest(lake.store, [str(path)])
    ingest(lake.store, [str(path)])
    assert (lake.store.facts().revision, lake.store.facts().hidden("pushes").to_list()) == (3, ["p"])


def test_bulk_quarantine_is_a_dry_run_with_inclusive_bounds(org, lake, sediment):
    times = [org.call(session, [], said("assistant", "a"))["observed_at"].isoformat() for session in "sstss"]
    lake.ingest()
    command = ["quarantine-inference-calls", "--reason", "r", "--session-id", "s", "--between", times[1], times[3]]
    assert sediment(*command).out.startswith("2 calls match")
    assert visible_calls(sediment) == 5
    sediment(*command, "--apply")
    assert visible_calls(sediment) == 3
    assert sediment(*command[:-2], times[3], times[1]).code == 1
    assert sediment(*command[:-2], "2026-01-01", times[1]).code == 2
    assert sediment(*command[:3]).code == 2


def test_ten_thousand_calls_are_quarantined_in_one_commit(org, lake, sediment):
    for _ in range(10_000):
        org.call("s", [], said("assistant", "a"))
    lake.ingest()
    sediment("quarantine-inference-calls", "--reason", "r", "--all", "--apply")
    assert (visible_calls(sediment), lake.store.fact_versions()["quarantine_records"]) == (0, 1)


def test_a_blank_reason_or_an_unknown_table_is_refused(sediment, monkeypatch):
    monkeypatch.setenv("SEDIMENT_ORG_ID", "acme")
    assert sediment("quarantine", "pushes", "p", "--ahead", "--reason", " ").err == "error: reason: must not be blank\n"
    assert sediment("quarantine", "nothing", "p", "--reason", "r").code == 2


def test_an_id_that_matches_nothing_fails_and_records_nothing(org, lake, sediment):
    call_id = org.call("s", [], said("assistant", "a"))["inference_call_id"]
    lake.ingest()
    for *command, cause in [
        ("quarantine", "inference_calls", "typo", "--ahead"),
        ("quarantine", "pushes", call_id, "holds no fact"),
        ("release", "inference_calls", call_id, "is not quarantined"),
        ("quarantine", "--user", "typo", "no fact is of the user"),
        ("release", "--session", "s", "is not quarantined"),
        ("quarantine-inference-calls", "--session-id", "typo", "--apply", "no call passes"),
    ]:
        ran = sediment(*command, "--reason", "r")
        assert (ran.code, cause in ran.err) == (1, True)
    assert lake.store.facts().revision == 0


def sessions_left(lake):
    facts = lake.store.facts()
    tables = ("inference_calls", "developer_decisions")
    [left, *others] = [set(facts.visible(table).collect()["session_id"]) for table in tables]
    assert others == [left]
    return left


def test_a_whole_session_person_or_repository_goes_with_what_arrives_later(org, lake, sediment):
    def work(session, repository=None, user_id=None):
        org.decide(org.call(session, [], said("assistant", org.new_id("answer"))), user_id=user_id)
        if repository:
            repository.commit({f"{session}.py": "pass\n"})
            repository.push(session)

    shop, till = org.repository("shop", "1"), org.repository("till", "2")
    work("a"), work("b", user_id="Ada@example.test"), work("c", shop), work("d", till)
    lake.ingest()
    orders = [("--session", "a"), ("--user", "ada@Example.test"), ("--repo", "Acme/Shop")]
    for order in orders:
        assert "yet to arrive" in sediment("quarantine", *order, "--reason", "r").out
    assert sessions_left(lake) == {"d"}
    assert set(lake.store.facts().visible("pushes").collect()["repo"]) == {"acme/till"}

    work("a"), work("e", user_id="ada@example.test"), work("f", shop), work("g", user_id="bo")
    lake.ingest()
    assert (sessions_left(lake), lake.store.facts().revision) == ({"d", "g"}, 3)

    call_id = org.facts["inference_calls"][0]["inference_call_id"]
    assert "with its group" in sediment("release", "inference_calls", call_id, "--reason", "r").err
    sediment("quarantine", "inference_calls", call_id, "--reason", "a secret")
    for flag, name in orders:
        assert sediment("release", flag, name.lower(), "--reason", "r").code == 0
    assert sessions_left(lake) == set("abcdefg")
    assert lake.store.facts().quarantined.rows() == [("inference_calls", call_id)]


def test_a_repository_goes_under_each_of_its_names(org, lake, sediment):
    shop = org.repository("shop", "1")
    shop.commit({"a.py": "pass\n"})
    identity = {key: value for key, value in shop.push().items() if key.startswith("repository_")}
    org.add("repository_renames", identity | {"old_repo": "acme/shop", "new_repo": "acme/store"})
    lake.ingest()
    assert sediment("quarantine", "--repo", "acme/store", "--reason", "r").code == 0
    assert sediment("facts", "--json").json["pushes"] == 0


def test_an_order_names_one_thing(sediment):
    for words in (
        [],
        ["pushes"],
        ["pushes", "--session", "a"],
        ["pushes", "p", "--user", "a"],
        ["--user=a", "--repo=b"],
    ):
        assert sediment("quarantine", *words, "--reason", "r").code == 2
