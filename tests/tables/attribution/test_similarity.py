"""Remembered winners must be those that comparing every file with every call gives."""

import random
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from sediment_assets.engine.memos import StagedMemo
from sediment_assets.tables.attribution.similarity import Search, best_calls
from sediment_resources.objects import Folder

START = datetime(2026, 1, 5, tzinfo=UTC)
SESSIONS = ["s1", "s2", "s3"]


def some_text(chance):
    return " ".join(chance.sample("abcdefg", chance.randint(1, 5)))


def some_call(chance):
    return {
        "inference_call_id": f"{chance.getrandbits(32):08x}",
        "session_id": chance.choice(SESSIONS),
        "observed_at": START + timedelta(minutes=chance.randrange(60)),
        "completion": some_text(chance),
    }


def some_file(chance):
    moment, noted = (
        START + timedelta(minutes=chance.randrange(80)),
        sorted(chance.sample(SESSIONS, chance.randrange(3))),
    )
    return {"added_text": some_text(chance), "pushed_at": moment, "noted": noted}


def by_comparing_all(file, calls, searches):
    for source, search in searches.items():
        scored, ours = [], set(file["added_text"].split())
        for call in calls:
            minutes, theirs = (
                (file["pushed_at"] - call["observed_at"]) / timedelta(minutes=1),
                call["completion"].split(),
            )
            score = len(ours.intersection(theirs)) / len(ours.union(theirs))
            near = -search.grace_minutes <= minutes <= search.lookback_minutes
            if near and score >= search.floor and (not search.noted or call["session_id"] in file["noted"]):
                scored.append((score, source, call["inference_call_id"], call["session_id"]))
        if scored:
            return max(scored, key=lambda found: found[0])
    return None, None, None, None


@pytest.mark.parametrize("seed", range(4))
def test_winners_follow_every_change_of_calls_files_and_rules(seed, tmp_path):
    chance, floor = random.Random(seed), 0.5
    calls, files = [some_call(chance) for _ in range(20)], [some_file(chance) for _ in range(30)]
    for _ in range(25):
        call, file = chance.choice(calls), chance.choice(files)
        match chance.randrange(6):
            case 0:
                calls.append(some_call(chance))
            case 1:
                calls.remove(call)
            case 2 | 3:
                row, other = chance.choice([(call, some_call(chance)), (file, some_file(chance))])
                row.update([chance.choice(list(other.items()))])
            case 4:
                files.append(some_file(chance))
            case 5:
                floor = chance.choice([0.4, 0.5, 0.7])
        calls.sort(key=lambda call: (call["observed_at"], call["inference_call_id"]))
        files.sort(key=lambda file: file["pushed_at"])
        searches = {"git_notes": Search(15, 2, 0.3, noted=True), "jaccard": Search(5, 2, floor, noted=False)}
        memo = StagedMemo(Folder(str(tmp_path)), "memos")
        frame = pl.DataFrame(files, schema_overrides={"noted": pl.List(pl.String)})
        found = best_calls(frame, pl.DataFrame(calls), searches, memo)
        memo.flush()
        assert found.rows() == [by_comparing_all(file, calls, searches) for file in files]


def test_a_later_call_leaves_earlier_files_unasked(tmp_path):
    chance, memo, asked = random.Random(1), StagedMemo(Folder(str(tmp_path)), "memos"), []

    def counting(name, keys, schema, compute):
        return memo(name, keys, schema, lambda new: asked.append(new.height) or compute(new))

    files = pl.DataFrame({"added_text": "a b", "pushed_at": [START, START + timedelta(days=1)], "noted": [["s1"]] * 2})
    calls = [some_call(chance) | {"observed_at": moment} for moment in files["pushed_at"]]
    for known in (calls[:1], calls):
        best_calls(files, pl.DataFrame(known), {"jaccard": Search(5, 2, 0.5, noted=False)}, counting)
    assert asked == [2, 1]
