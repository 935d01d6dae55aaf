"""Lakehouses of format 1, from its documents. `make upgrade` opens ones that the release itself wrote."""

import hashlib
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import polars as pl
import pytest

from sediment_assets.demo.organisation import said
from sediment_assets.engine.lakehouse import migrations
from sediment_assets.engine.lakehouse.policies import active_policy, find_policy, stored_policies
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.facts.catalog import stored_schema
from sediment_assets.policy.policy import UPSTREAM, Policy
from sediment_resources.delta import Table
from sediment_resources.lakehouse import FORMAT_VERSION
from sediment_resources.objects import Folder
from sediment_resources.settings import Settings
from sediment_resources.tidying import compact

DEFAULT = {
    "schema_version": 1,
    "attribution": {
        "post_push_grace_period_minutes": 10,
        "max_commits_per_push": 20,
        "git_notes": {"min_similarity": 0.3, "lookback_window_minutes": 10080},
        "jaccard": {"min_similarity": 0.7, "lookback_window_minutes": 60},
    },
    "split": {"eval_fraction": 0.1},
}
THOROUGH = DEFAULT | {
    "attribution": DEFAULT["attribution"] | {"whole_pushes": True, "all_languages": True, "skip_refused": True},
    "split": {"eval_fraction": 0.1, "keep_related": True},
    "abandonment": {"grace_horizon_days": 14},
    "survival": {"lookback_days": 60, "clock_skew_minutes": 2, "decisions_by_file": True},
    "links": {"kinds": ["sediment_note", "git_ai_note", "entire_trailer", "printed_sha"]},
    "ci": {"by_workflow": True},
    "rollouts": {"follow_threads": True, "matched_commits": True},
    "training": {"count_once": True, "applicable_patches": True},
    "rewards": {"matched_links": True, "skip_reverted": True, "rollouts": True},
    "repositories": {"join_clones": True},
    "redaction": {"secrets": True, "home_names": True},
}
HOLDOUT, REWARDS = {"split": {"eval_fraction": 0.25}}, {"rewards": {"reverted": -0.5}}
OWN = DEFAULT | HOLDOUT | REWARDS | {"ci": {"by_workflow": True}}
PRIVATE = ["203.0.113.9", "jo@corp.example.org", "hunter2swordfish"]
RECORDS = [
    *(json.dumps({"note": text}) for text in (*PRIVATE[:2], f"redis://:{PRIVATE[2]}@queue/0")),
    f'{{"cut short": "postgres://app:{PRIVATE[2]}@db/shop \\xff',
    json.dumps({"note": "nothing private in café"}),
]


def digest(document):
    return hashlib.sha256(json.dumps(document, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def on_thorough(values):
    return Policy.model_validate({"schema_version": 1, "extends": "thorough"} | values).resolved()


def format_1(path, active=None, records=()):
    path.mkdir(0o755)
    (objects := Folder(str(path))).put_json("lakehouse.json", {"format_version": 1})
    objects.put_json(f"policies/{digest(active or DEFAULT)}.json", active or DEFAULT)
    if active:
        objects.put_json("active-policy.json", active)
    rejects = Table(objects, "facts/rejects", stored_schema("rejects"), append_only=True)
    for line, record in enumerate(records, 1):
        place = {"reject_id": str(line), "file": "in.jsonl", "line": line, "table": None, "reason": "invalid"}
        row = place | {"detail": f"no fact is like {record}", "record": record}
        rejects.append(lambda _, row=row: pl.DataFrame([row], rejects.schema))
    if records:
        compact(rejects)
    return path


def opened(path):
    return Store(Settings(lakehouse=str(path)))


def all_text(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return " ".join(str(pl.read_parquet(f).rows() if f.suffix == ".parquet" else f.read_bytes()) for f in files)


def outcome(store):
    keys = [key for key in store.objects.keys("") if not key.startswith("facts/rejects/")]
    rejects = store.table("rejects").scan().sort("line").collect().rows()
    return {key: store.objects.get(key) for key in keys}, rejects, store.objects.path.stat().st_mode


@pytest.mark.parametrize(
    ("chosen", "active", "says"),
    [
        (None, Policy.shipped(), "is now `thorough`;"),
        (THOROUGH, Policy.shipped(), "is now `thorough`;"),
        (DEFAULT, Policy.shipped(UPSTREAM), "`default` is now called `sediment-0.6.1`"),
        (OWN, on_thorough(HOLDOUT | REWARDS), "`thorough` with your own values"),
        (DEFAULT | HOLDOUT, on_thorough(HOLDOUT), "`thorough` with your own values"),
    ],
    ids=["ingest", "import", "default", "own file", "own thresholds alone"],
)
def test_the_first_command_moves_to_the_right_policy_and_says_so(tmp_path, sediment, chosen, active, says):
    format_1(tmp_path / "lakehouse", chosen)
    ran = sediment("policy", "show", "--json")
    assert ran.json == active.model_dump() and says in ran.err and "is now private" in ran.err
    assert sediment("policy", "show").err == ""
    store, stored = Store(), chosen or DEFAULT
    assert store.format_version == FORMAT_VERSION and active_policy(store) == active
    assert stored_policies(store)[digest(stored)[:12]].model_dump() == stored


def test_an_old_digest_is_built_on_thorough_with_a_word(tmp_path, caplog):
    store = opened(format_1(tmp_path / "old", OWN))
    assert find_policy(store, digest(OWN)) == on_thorough(HOLDOUT | REWARDS)
    assert f"policy {digest(OWN)[:12]} has switches that are gone" in caplog.text


def test_reading_alone_changes_nothing(tmp_path):
    path = format_1(tmp_path / "lakehouse", THOROUGH)
    before = sorted(path.rglob("*"))
    store = Store(read_only=True)
    assert active_policy(store).digest == digest(THOROUGH) and not any(store.facts().counts().values())
    assert (store.format_version, sorted(path.rglob("*"))) == (1, before)


def test_stored_rejects_lose_what_is_private_in_every_file(tmp_path):
    path = format_1(tmp_path / "old", records=RECORDS)
    assert all(text in all_text(path) for text in PRIVATE)
    assert PRIVATE[2] in all_text(path / "facts/rejects/_delta_log")
    rejects = pl.read_delta(opened(path).table("rejects").uri).sort("line")
    assert not any(text in all_text(path) for text in PRIVATE)
    assert rejects["line"].to_list() == [1, 2, 3, 4, 5] and rejects["record"][-1] == RECORDS[-1]


class Killed(BaseException):
    pass


def test_a_kill_at_any_write_changes_nothing_in_the_end(tmp_path, monkeypatch):
    monkeypatch.setattr(migrations, "BYTES_AT_ONCE", 1)
    original = format_1(tmp_path / "old", OWN, RECORDS[2:4])
    wanted, delete = outcome(opened(shutil.copytree(original, tmp_path / "unkilled"))), Folder.delete

    for fatal in count():
        path, writes = shutil.copytree(original, tmp_path / str(fatal)), count()

        def mortal(write, writes=writes, fatal=fatal):
            def wrapped(*args, **options):
                if next(writes) == fatal:
                    raise Killed
                return write(*args, **options)

            return wrapped

        with monkeypatch.context() as patch:
            patch.setattr(Folder, "delete", lambda self, keys: [mortal(delete)(self, [key]) for key in keys])
            patch.setattr(Folder, "create", mortal(Folder.create))
            patch.setattr(Table, "_commit", mortal(Table._commit))
            try:
                opened(path)
                break
            except Killed:
                assert json.loads((path / "lakehouse.json").read_text())["format_version"] < FORMAT_VERSION
        assert outcome(opened(path)) == wanted, fatal
        assert PRIVATE[2] not in all_text(path)
    assert fatal > 15


def test_commands_that_start_together_migrate_once(tmp_path, caplog):
    path = format_1(tmp_path / "old", records=RECORDS)
    with ThreadPoolExecutor(3) as pool:
        stores = list(pool.map(opened, [path] * 3))
    assert [store.facts().counts()["rejects"] for store in stores] == [len(RECORDS)] * 3
    assert caplog.text.count("the active policy is now") == 1


def test_a_newer_format_is_refused_and_left_alone(tmp_path, sediment):
    Folder(str(path := tmp_path / "lakehouse")).put_json("lakehouse.json", {"format_version": FORMAT_VERSION + 1})
    ran = sediment("build")
    assert ran.code == 1 and "upgrade sediment-lakehouse" in ran.err
    assert [file.name for file in path.iterdir()] == ["lakehouse.json"]


def test_a_fact_table_gains_a_column(org, lake, sediment, tmp_path):
    """The quarantine log of format 1 lacks `source_revision`."""
    calls = [org.call("s", [], said("assistant", word))["inference_call_id"] for word in ("One.", "Two.")]
    order = {"fact_table": "inference_calls", "action": "quarantine", "reason": "private"}
    org.add("quarantine_records", order | {"fact_id": calls[0]})
    lake.ingest()
    log = lake.store.table("quarantine_records")
    rows = log.scan().drop("source_revision").collect()
    lake.store.objects.delete(lake.store.objects.keys(log.path))
    Table(lake.store.objects, log.path, rows.schema, append_only=True).append(lambda _: rows)
    lake.store.stamp(1)

    def by_every_reader():
        plain = pl.read_delta(log.uri).sort("revision").select("fact_id", "source_revision").rows()
        shown = sediment("show", "quarantine_records", "--json").out.splitlines()
        assert [json.loads(line)["fact_id"] for line in shown] == [fact_id for fact_id, _ in plain]
        return plain

    assert sediment("facts", "--json").json["inference_calls"] == 1
    assert "source_revision" not in pl.read_delta(log.uri).columns
    org.add("quarantine_records", order | {"fact_id": calls[1], "quarantine_revision": 7})
    assert sediment("ingest", org.write(), "--json").json["stored"] == {"quarantine_records": 1}
    assert by_every_reader() == [(calls[0], None), (calls[1], 7)]
    for _ in range(2):  # the second drops the files that the first merged
        assert sediment("gc", "--apply", "--margin-hours", 0).code == 0
    assert len(list((tmp_path / "lakehouse" / log.path).glob("*.parquet"))) == 1
    assert by_every_reader() == [(calls[0], None), (calls[1], 7)]
