import json

import pytest

from sediment_assets.facts.records import Ignored, Unreadable
from tests.sources.examples import decided, jsonl, otlp, patch, readings, rows


def decisions(batch, *columns):
    return [tuple(map(row.get, columns)) for row in rows(jsonl([batch]), "developer_decisions")]


@pytest.mark.parametrize(
    ("word", "source", "verdict"),
    [
        ("accept", "user_permanent", (True, True)),
        ("reject", "user_reject", (False, True)),
        ("accept", "new", (True, False)),
    ],
)
def test_only_a_person_makes_a_decision_explicit(word, source, verdict):
    assert decisions(decided("t", word, source), "accepted", "explicit") == [verdict]


def test_codex_names_a_person_in_one_event_and_the_files_in_another():
    values = {"conversation.id": "s", "call_id": "c", "tool_name": "apply_patch"}
    denied = otlp("codex.tool_decision", values | {"decision": "denied", "source": "User"})
    assert decisions(denied, "agent_harness", "call_id", "accepted", "explicit") == [("codex", "c", False, True)]
    result = otlp("codex.tool_result", values | {"success": "true", "arguments": patch({"a.py": "a", "b.py": "b"})})
    assert decisions(result, "file_path", "explicit") == [("a.py", False), ("b.py", False)]


@pytest.mark.parametrize(
    ("word", "verdicts"),
    [
        ("approvedforsession", [True]),
        ("ApprovedForSession", [True]),
        ("approved_execpolicy_amendment", [True]),
        ("denied_with_network_policy_deny", [False]),
        ("abort", [False]),
        ("timed_out", []),
    ],
)
def test_codex_spells_its_verdicts_in_many_ways(word, verdicts):
    values = {"conversation.id": "s", "call_id": "c", "tool_name": "apply_patch", "source": "User"}
    event = otlp("codex.tool_decision", values | {"decision": word})
    assert decisions(event, "accepted", "explicit") == [(verdict, True) for verdict in verdicts]


def test_copilot_gives_gestures_and_survival():
    def event(name, **values):
        return otlp(f"copilot_chat.{name}", values, {"session.id": "s"})

    assert decisions(event("edit.feedback", outcome="rejected", request_id="r"), "call_id", "accepted") == [
        ("r", False)
    ]
    assert decisions(event("edit.feedback", outcome="saved")) == []
    assert decisions(event("inline.done", accepted=True), "interaction_mode", "explicit") == [("inline", True)]
    survival = event("edit.survival", survival_rate_four_gram=0.5, time_delay_ms=5000)
    assert decisions(survival, "edit_retention_score", "explicit") == [(0.5, False)]


def test_a_bad_event_costs_no_other_and_no_email_is_kept():
    batch = decided("t")
    batch["resourceLogs"] += otlp("claude_code.tool_decision", {"tool_name": "Edit", "decision": "accept"})[
        "resourceLogs"
    ]
    content = jsonl([{"resourceMetrics": []}, batch, otlp("claude_code.api_request", {})])
    [good], [bad] = readings(content), readings(content, Unreadable)
    assert (bad.line.number, "no session id" in bad.detail, len(readings(content, Ignored))) == (2, True, 2)
    assert "example.com" not in json.dumps(good.fields, default=str) + bad.line.text.decode()


def test_a_hook_tells_what_became_of_an_edit():
    values = {"session.id": "s", "agent": "codex", "tool_use_id": "t", "file_path": "a.py", "applied_text": "a"}
    event = otlp("sediment.edit_observation", values | {"observed_file_text": "", "external_lines_added": 2})
    [row] = rows(jsonl([event]), "edit_observations")
    wanted = {"agent_harness": "codex", "call_id": "t", "observed_file_text": "", "external_lines_added": 2}
    assert (wanted.items() <= row.items(), "example.com" in repr(row)) == (True, False)
