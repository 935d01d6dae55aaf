"""A quarantine holds: in later calls, in `current/`, in old builds and in bundles."""

import json
import os
import random
import re
from copy import deepcopy
from datetime import timedelta

import polars as pl
import pytest

from sediment_assets import load
from sediment_assets.demo.organisation import said, wrote
from sediment_assets.demo.repository import Repository
from sediment_assets.demo.transcript import Transcript
from sediment_assets.engine.catalog import TRAINING
from sediment_assets.engine.publishing.builds import whole_builds
from sediment_assets.engine.publishing.gc import collect
from sediment_assets.engine.quarantine.lineage import holders
from sediment_assets.errors import InputError
from sediment_assets.export.bundle.files import open_bundle, write_bundle
from sediment_assets.ingest.importing import import_clone, registration_of
from sediment_assets.ingest.quarantine import record_action
from sediment_resources.inputs import find_files
from sediment_resources.mirror.clone import Clone

SYSTEM = said("system", "You are a careful engineer.")
SEEDS = int(os.environ.get("SEEDS", 1))
MARKS = re.compile(r"(?:asked|wrote)_(\d+)_end")


def hide(lake, *calls):
    return record_action(lake.store, "quarantine", "inference_calls", calls, "a test")


def talk(org, session, history, *turns):
    """Calls that each answer a user's words. Gives their ids, and leaves the conversation in `history`."""
    calls = []
    for question, answer in turns:
        history.append(said("user", question))
        calls.append(org.call(session, history, said("assistant", answer))["inference_call_id"])
        history.append(said("assistant", answer))
    return calls


def left(lake, policy=None):
    return set(lake.build(policy).rows("inference_calls")["inference_call_id"])


def marks_in(files):
    return {int(mark) for file in files for mark in MARKS.findall(pl.read_parquet(file).write_ndjson())}


@pytest.mark.parametrize("at_once", [1, 100])
def test_later_calls_forks_retries_and_summaries_go_but_earlier_and_unrelated_calls_stay(
    org, lake, monkeypatch, at_once
):
    monkeypatch.setattr("sediment_assets.engine.quarantine.narrowing.SESSIONS_AT_ONCE", at_once)
    history = [SYSTEM]
    before = talk(org, "a", history, ("Tidy up", "Done."), ("go on", "Done."))
    retry = list(history)
    [hidden] = talk(org, "a", history, ("Fix the invoice of CUSTOMER-4711\ngo on", "Done."))
    resent = talk(org, "fork", list(history), ("Now test it", "Tested."))
    resent += talk(org, "a", history, ("Thanks", "Welcome."))
    resent += talk(org, "resumed", retry, ("Fix the invoice of CUSTOMER-4711\ngo on", "Another try."))
    resent += talk(org, "a", [SYSTEM], ('Summary. They said "Fix the invoice of CUSTOMER-4711".', "I see."))
    unrelated = talk(org, "b", [SYSTEM], ("go on", "Done."), ("Thanks", "Welcome."))
    lake.ingest()
    hide(lake, hidden)
    assert left(lake) == {*before, *unrelated}
    assert set(lake.build().skips("withheld_calls")["inference_call_id"]) == set(resent)
    assert left(lake, "sediment-0.6.1") == {*before, *unrelated, *resent}
    record_action(lake.store, "release", "inference_calls", [hidden], "a test")
    assert len(left(lake)) == 9


def test_an_answer_is_found_without_its_reasoning_and_under_other_ids(org, lake):
    answer = wrote("tool-1", "a.py", "price = 4711\n")
    answer["parts"].insert(0, {"type": "reasoning", "content": "Hm."})
    hidden = org.call("a", [said("user", "go")], answer)["inference_call_id"]
    org.call("copy", [said("user", "go"), wrote("other", "a.py", "price = 4711\n")], said("assistant", "x"))
    kept = org.call("b", [said("user", "go")], wrote("tool-1", "a.py", "price = 1\n"))["inference_call_id"]
    lake.ingest()
    hide(lake, hidden)
    assert left(lake) == {kept}


def test_current_loses_the_rows_at_once_and_gc_its_old_versions(lake, work, current):
    hidden, kept = work(), work()
    first = lake.publish().snapshot.build_id
    assert hide(lake, hidden).withdrawn["sft_curated"] == 1
    assert current() == [kept]
    assert holders(lake.store, "inference_calls", [hidden]).current == []
    with pytest.raises(InputError, match="since been quarantined"):
        load("sft_curated")
    assert collect(lake.store, timedelta(hours=24), apply=True).builds == [first]
    files = lake.store.local_folder.glob("[cg]*/**/part-*.parquet")
    stored = [repr(pl.read_parquet(file).rows()) for file in files if file.parent.name != "skips"]  # which has only ids
    assert any(kept in rows for rows in stored) and not any(hidden in rows for rows in stored)
    lake.publish()
    assert current() == [kept]


def test_a_build_that_holds_nothing_hidden_keeps_its_margin(lake, work):
    work()
    clean = lake.publish().snapshot.build_id
    late = work()
    lake.publish()
    hide(lake, late)
    newest = lake.publish().snapshot.build_id
    reader = load("sft_curated", build=clean)
    collect(lake.store, timedelta(hours=24), apply=True)
    assert [record.build_id for record, _ in whole_builds(lake.store)] == [clean, newest]
    assert reader.frame().height == 1
    collect(lake.store, timedelta(0), apply=True)
    assert [record.build_id for record, _ in whole_builds(lake.store)] == [newest]


def test_a_bundle_that_holds_a_quarantined_call_is_refused(lake, work):
    hidden, _ = work(), work()
    write_bundle(lake.build(), "before")
    hide(lake, hidden)
    write_bundle(lake.build(), "after")
    with pytest.raises(InputError, match="hold what is quarantined"):
        open_bundle(lake.store, "before")
    assert open_bundle(lake.store, "after").rows("sft_curated").height == 1


@pytest.mark.parametrize("seed", range(1, 1 + SEEDS))
def test_no_marked_text_of_a_hidden_call_is_in_any_training_table(lake, org, tmp_path, seed):
    chance, store, sessions, responses, hidden = random.Random(seed), lake.store, [], {}, set()
    shop = Repository(tmp_path / "shop", lambda: org.now)
    shop.commit({"README.md": "# shop\n"})
    store.claim(org.org_id)

    def turn(session):
        """The user's words and the answer bear the call's mark. The edit is committed, and passes CI."""
        mark, session.now = len(responses), org.now
        session.user(f"Please go on.\nasked_{mark}_end")
        code = "".join(f"wrote_{mark}_end_{line} = compute({line})\n" for line in "abcd")
        session.edit(f"file{mark}.py", "", code)
        responses[mark] = next(line["message"]["id"] for line in session.lines[::-1] if line["type"] == "assistant")
        org.wait(minutes=1)
        run = {"provider": "github_actions", "run_id": str(mark), "result": "passed", "branch": "main"}
        org.add("ci_outcomes", run | {"repo": "local/shop", "commit_sha": shop.commit({f"file{mark}.py": code})})

    def call_of(mark):
        calls = store.facts().stored("inference_calls").filter(model_call_id=responses[mark])
        return calls.collect()["inference_call_id"].item()

    def served():
        tables = {name: pl.read_delta(store.objects.uri(f"current/{name}")) for name in TRAINING}
        return {name: {int(mark) for mark in MARKS.findall(rows.write_ndjson())} for name, rows in tables.items()}

    for _ in range(2 if SEEDS == 1 else 4):
        for _ in range(4):
            kind, name = chance.choice(["new", "resume", "resume", "fork"]) if sessions else "new", org.new_id("s")
            if kind == "new":
                sessions.append(Transcript(name, cwd=str(shop.path)))
            elif kind == "fork":
                sessions.append(fork := deepcopy(chance.choice(sessions)))
                fork.session_id, fork.lines = name, [line | {"sessionId": name} for line in fork.lines]
            turn(chance.choice(sessions) if kind == "resume" else sessions[-1])
        (tmp_path / "sessions").mkdir(exist_ok=True)
        for session in sessions:
            (tmp_path / "sessions" / f"{session.session_id}.jsonl").write_bytes(session.encode())
        import_clone(store, registration_of(Clone.at(shop.path)), find_files(str(tmp_path / "sessions")))
        lake.publish()

        tables = served()
        assert not hidden & set().union(*tables.values())
        histories = [list(dict.fromkeys(map(int, MARKS.findall(json.dumps(s.lines))))) for s in sessions]
        untouched = {mark for marks in histories for at, mark in enumerate(marks, 1) if not hidden & {*marks[:at]}}
        assert tables["sft_shipped"] == untouched

        mark = chance.choice(sorted(responses))
        found = holders(store, "inference_calls", [call_of(mark)])
        assert {*found.current} & {*TRAINING} == {name for name, marks in tables.items() if mark in marks}
        listed = {build.build_id: build.tables for build in found.builds}
        for record, manifest in whole_builds(store):
            for name in TRAINING:
                files = (
                    store.objects.uri(f"generations/{record.generation}/{name}/{f.name}") for f in manifest.files[name]
                )
                assert (name in listed.get(record.build_id, ())) == (mark in marks_in(files)), name
        hide(lake, call_of(mark))
        hidden.add(mark)
        assert not hidden & set().union(*served().values())

    collect(store, timedelta(hours=24), apply=True)
    files = (file for name in TRAINING for file in store.local_folder.glob(f"[cg]*/**/{name}/part-*.parquet"))
    assert not hidden & marks_in(files)
