import polars as pl
import pytest

from sediment_assets.engine.publishing.files import generation_table
from sediment_assets.engine.quarantine.citations import FACT, facts_in


def facts(*pairs):
    return pl.DataFrame(list(pairs), FACT, orient="row")


CASES = {
    "a column": ({"inference_call_id": "x"}, "inference_calls"),
    "a completion is a call": ({"metadata": {"chosen_completion_id": "x"}}, "inference_calls"),
    "a list": ({"source_ids": {"ci_outcome_ids": ["w", "x"]}}, "ci_outcomes"),
    "lists of lists": ({"segments": [[{"decision_ids": ["x"]}], []]}, "developer_decisions"),
    "an edit's observation": ({"observation_id": "x"}, "edit_observations"),
    "a commit's observation": ({"rejected_session_commit_observation_ids": ["x"]}, "session_commit_observations"),
    "other ids and text are no citation": ({"session_id": "x", "call_id": "x", "completion": "x"}, None),
}


@pytest.mark.parametrize(("row", "table"), CASES.values(), ids=CASES)
def test_a_column_cites_one_table(row, table):
    asked = facts(*{(table or "pushes", "x") for _, table in CASES.values()})
    assert facts_in(pl.DataFrame([row]), asked).rows() == ([(table, "x")] if table else [])


def test_an_embedded_fact_is_held_but_not_the_push_that_it_names(lake, org, work):
    work()
    build = lake.publish()
    [seen] = org.facts["session_commit_observations"]
    held = ("session_commit_observations", seen["observation_id"])
    rollouts = generation_table(lake.store, build.snapshot.generation, "rollouts").scan()
    asked = facts(held, ("pushes", seen["source_push_id"]), ("edit_observations", seen["observation_id"]))
    assert facts_in(rollouts, asked).rows() == [held]
