"""Scoring a policy against a truth file."""

import json

import polars as pl
import pytest

from sediment_assets.explain.reports.precision import precision

A, B, C, D = (letter * 40 for letter in "abcd")


def test_only_the_commits_of_the_truth_are_scored():
    columns = ["commit_sha", "file_path", "inference_call_id"]
    found = [(A, "right", "k1"), (A, "wrong", "k1"), (B, "by hand", "k2"), (D, "unknown", "k3")]
    true = [(A, "right", "k1"), (A, "wrong", "k2"), (A, "missed", "k2"), (B, "by hand", None), (C, "missed", "k3")]
    assert precision(*(pl.DataFrame(rows, columns, orient="row") for rows in (found, true))) == {
        "unit": "file",
        "true_links": 4,
        "scored_links": 3,
        "right_links": 1,
        "unscored_links": 1,
        "precision": 1 / 3,
        "recall": 1 / 4,
        "commit_recall": 1 / 2,
    }


def test_the_command_scores_sessions_from_a_file_saved_on_windows(desk, lake, sediment, tmp_path):
    links = [(desk.write("a.py", "price"), "session"), (desk.write("b.py", "tax").upper(), "other")]
    lines = (json.dumps({"commit_sha": sha, "session_id": session}) for sha, session in links)
    (truth := tmp_path / "truth.jsonl").write_bytes("\r\n\r\n".join(lines).encode("utf-16"))
    desk.imported()
    lake.publish("thorough")
    scores = sediment("report", "precision", truth, "--policy", "thorough", "--json").json
    assert (scores["unit"], scores["precision"], scores["recall"]) == ("session", 0.5, 0.5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("{oops}", "line 1: Invalid JSON"),
        ('{"commit_sha": "abc", "session_id": "s"}', "line 1: commit_sha"),
        (f'{{"commit_sha": "{A}", "session_id": "s"}}\n{{"commit_sha": "{A}"}}', "line 2: it lacks session_id"),
    ],
)
def test_a_bad_truth_file_names_the_line_and_the_cause(text, cause, sediment, tmp_path):
    (truth := tmp_path / "truth.jsonl").write_text(text)
    ran = sediment("report", "precision", truth)
    assert ran.code == 1
    assert cause in ran.err
