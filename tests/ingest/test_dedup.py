from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sediment_assets.demo.organisation import said
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.facts.dedup import judge
from sediment_assets.ingest.files import read_file
from sediment_assets.ingest.intake import Intake
from sediment_resources.inputs import HeldFile

SHA = "a" * 40


def a_call(org):
    return "inference_calls", org.call("s", [], said("assistant", "a"))


def a_run(org):
    return "ci_outcomes", org.repository("api", "1").ci("passed")


def a_decision(org):
    return "developer_decisions", org.decide(a_call(org)[1])


def an_observation(org):
    org.repository("api", "1").push("s")
    org.facts["session_commit_observations"][0]["source_push_id"] = "push-001"
    del org.facts["pushes"][1:]
    return "session_commit_observations", org.facts["session_commit_observations"][0]


SECOND_DELIVERIES = {
    "a response id from another session": (a_call, {"inference_call_id": "x", "session_id": "t"}, "redelivered"),
    "a call id with another response id": (a_call, {"model_call_id": "x"}, "rejected"),
    "another gateway": (a_call, {"inference_call_id": "x", "gateway_provider": "portkey"}, "stored"),
    "an attempt with another result": (a_run, {"outcome_id": "x", "result": "failed"}, "redelivered"),
    "an attempt on another commit": (a_run, {"outcome_id": "x", "commit_sha": SHA}, "rejected"),
    "no attempt is not attempt 1": (a_run, {"outcome_id": "x", "run_attempt": None}, "stored"),
    "a decision again, with its file": (a_decision, {"decision_id": "x", "file_path": "a.py"}, "redelivered"),
    "a decision id with other content": (a_decision, {"accepted": False}, "redelivered"),
    "an observation of an unknown push": (an_observation, {"observation_id": "x", "source_push_id": "x"}, "rejected"),
}


@pytest.mark.parametrize(("first", "change", "outcome"), SECOND_DELIVERIES.values(), ids=SECOND_DELIVERIES)
def test_second_delivery(first, change, outcome, org, lake):
    table, fact = first(org)
    org.facts[table].append(fact | change)
    summary = lake.ingest()
    counts = {
        "stored": summary.stored[table] - 1,
        "redelivered": summary.redelivered[table],
        "rejected": summary.rejected["conflict"],
    }
    assert {name: count for name, count in counts.items() if count} == {outcome: 1}


KEYS = st.tuples(st.sampled_from("abcd"), st.sampled_from([None, b"1", b"2", b"3"]), st.sampled_from([b"x", b"y"]))


def finder(rows):
    return lambda column, wanted: rows.lazy().filter(pl.col(column).is_in(wanted.implode()))


@given(st.lists(KEYS, min_size=1, max_size=8), st.data())
def test_where_a_batch_ends_changes_no_verdict(rows, data):
    frame = pl.DataFrame(rows, {"id": pl.String, "natural_key": pl.Binary, "agreement": pl.Binary}, orient="row")
    cut, nothing = data.draw(st.integers(1, len(rows))), finder(frame.clear())
    early = judge(frame[:cut], nothing, "id", None)
    stored = finder(frame[:cut].filter(pl.Series(early) == "stored"))
    assert early + judge(frame[cut:], stored, "id", None) == judge(frame, nothing, "id", None)


def test_racing_writers_that_share_an_index_neither_duplicate_nor_lose_a_fact(org, lake, small_pieces):
    for number in range(90):
        org.call(f"s{number // 3}", [said("user", f"Ask {number // 2}")], said("assistant", f"Answer {number}"))
    lines = (org.write() / "inference_calls.jsonl").read_bytes().splitlines(keepends=True)

    def write(start):
        intake = Intake(Store(), batch_bytes=30_000)
        read_file(intake, HeldFile("inference_calls.jsonl", b"".join(lines[start : start + 60])))
        return intake.flush().stored["inference_calls"]

    with ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(write, (0, 15, 30))) == 90
    assert lake.store.facts().stored("inference_calls").collect()["inference_call_id"].is_unique().sum() == 90
    assert lake.store.facts().counts()["messages"] == 45 + 90
    assert any(key.endswith(".index") for key in lake.store.objects.keys("staging"))
