"""Winners must be those that comparing every file with every call gives."""

import random
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from sediment_assets.policy.policy import AttributionPolicy
from sediment_assets.tables.attribution.similarity import Search, best_calls, near_each_other, period_of
from sediment_assets.tables.attribution.token_matches import call_periods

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


def by_comparing_all(file, calls, search):
    """Each session's first call among its best."""
    best, ours = {}, set(file["added_text"].split())
    for call in calls:
        minutes, theirs = (file["pushed_at"] - call["observed_at"]) / timedelta(minutes=1), call["completion"].split()
        score, session = len(ours.intersection(theirs)) / len(ours.union(theirs)), call["session_id"]
        near = -search.grace_minutes <= minutes <= search.lookback_minutes
        fits = near and score >= search.floor and (not search.noted or session in file["noted"])
        if fits and score > best.get(session, (0,))[0]:
            best[session] = score, call["inference_call_id"]
    return best.values()


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("search", [Search(15, 2, 0.3, noted=True), Search(5, 2, 0.5, noted=False)])
def test_each_session_has_its_best_call(seed, search):
    chance = random.Random(seed)
    calls, files = [some_call(chance) for _ in range(30)], [some_file(chance) for _ in range(chance.choice([5, 300]))]
    calls.sort(key=lambda call: (call["observed_at"], call["inference_call_id"]))
    frame = pl.DataFrame(files, schema_overrides={"noted": pl.List(pl.String)}).with_row_index()
    found = best_calls(*near_each_other(frame, pl.DataFrame(calls), search), search)
    expected = [(at, *best) for at, file in enumerate(files) for best in by_comparing_all(file, calls, search)]
    assert sorted(found.select("index", "similarity_score", "inference_call_id").rows()) == sorted(expected)


@pytest.mark.parametrize(("lookback", "grace"), [(60, 10), (1, 0), (1440, 10), (5000, 3000), (10**15, 10**15)])
def test_a_push_near_a_call_is_in_one_of_its_periods(lookback, grace):
    chance = random.Random(lookback)
    policy = AttributionPolicy(post_push_grace_period_minutes=grace, jaccard={"lookback_window_minutes": lookback})
    before, after = min(grace, 10**6), min(lookback, 10**6)
    moments = [START + timedelta(days=chance.randrange(9), seconds=chance.randint(-4000, 4000)) for _ in range(200)]
    calls = pl.DataFrame({"session_id": list(map(str, range(200))), "observed_at": moments})
    waits = pl.DataFrame({"minutes": [-before, after, *(chance.randint(-before, after) for _ in range(9))]})
    pushed_at = pl.col("observed_at") + pl.duration(minutes="minutes")
    pushes = calls.join(waits, how="cross").select("session_id", period=period_of(pushed_at, policy))
    assert pushes.join(call_periods(calls, policy).rows, on=pushes.columns, how="anti").is_empty()
