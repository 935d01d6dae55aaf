"""A session learns from `shared_names` all that it needs of the others' calls."""

from datetime import UTC, datetime

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from sediment_assets.facts.agent import DeveloperDecision
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.tables.sessions.call_decisions import (
    attach_decisions,
    call_decisions,
    session_names,
    shared_names,
)
from sediment_assets.tables.sessions.edit_scores import EditScore
from sediment_assets.tables.sessions.replies import CallName

_NAMES = st.tuples(st.sampled_from("abc"), st.sampled_from("xyz"), st.integers(1, 3))


def at(day):
    return datetime(2026, 1, day, tzinfo=UTC)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(_NAMES, max_size=8), st.lists(st.tuples(_NAMES, st.sampled_from(["hook", "otlp:"])), max_size=6))
def test_decisions_find_the_calls_that_they_would_among_all(made, decided):
    calls = [(f"call-{number}", session, at(day), [name]) for number, (session, name, day) in enumerate(made)]
    calls = pl.DataFrame(calls, schema_of(CallName), orient="row")
    decisions = [
        {"decision_id": f"{maker}{number}", "session_id": session, "call_id": name, "occurred_at": at(day)}
        | {"agent_harness": "claude-code", "file_path": "a.py", "raw": "{}"}
        for number, ((session, name, day), maker) in enumerate(decided)
    ]
    decisions = pl.DataFrame(decisions, schema_of(DeveloperDecision))
    shared = shared_names(session_names(calls, decisions).rows).rows
    found = call_decisions(decisions, schema_of(EditScore).to_frame(), calls, shared)
    expected = attach_decisions(decisions, calls, within_session=False)
    assert (found.rows.rows(), found.skips.rows()) == (expected.rows.rows(), expected.skips.rows())
