import json

import pytest

URL = "https://github.com/Acme/Shop"
THEN, LATER = "2026-01-05T09:00:00Z", "2026-01-06T09:00:00Z"
PULL = {
    "number": 7,
    "url": f"{URL}/pull/7",
    "title": "Add a café",
    "body": "Closes #3",
    "state": "MERGED",
    "author": {"login": "app/agent", "is_bot": True},
    "closedAt": LATER,
    "mergedAt": LATER,
    "mergeCommit": {"oid": "c" * 40},
    "baseRefName": "main",
    "reviews": [{"author": {"login": "reviewer"}, "state": "CHANGES_REQUESTED", "submittedAt": THEN}],
    "commits": [{"oid": "a" * 40, "messageHeadline": "Add a ca…", "messageBody": "…fé (#3)"}],
    "closingIssuesReferences": [{"number": 3, "url": f"{URL}/issues/3"}],
}
RUN = {"databaseId": 9, "attempt": 1, "url": f"{URL}/actions/runs/9", "headSha": "a" * 40, "event": "push"}
REPOSITORY = {"id": 77, "full_name": "Acme/Shop", "html_url": URL, "clone_url": f"{URL}.git"}
ENDS = {end: {"ref": end, "sha": end[0].replace("h", "a") * 40, "repo": REPOSITORY} for end in ("head", "base")}
HOOKED = ENDS | {"number": 7, "state": "open", "merge_commit_sha": "c" * 40, "updated_at": THEN}
HOOKED |= {"merged_at": None, "closed_at": None}


@pytest.fixture
def ingest(sediment, tmp_path):
    def run(content, encoding="utf-8"):
        (file := tmp_path / "saved.json").write_text(
            content if isinstance(content, str) else json.dumps(content), encoding, newline=""
        )
        return sediment("ingest", file, "--json")

    return run


def rows(lake, table):
    return lake.store.facts().visible(table).collect().to_dicts()


def test_a_ticket_export_is_redacted_and_needs_its_body(ingest, lake):
    key = "sk-ant-api03-" + "Zk3vQ9xLm2Tb7Rw1" * 4
    ticket = {"number": 3, "url": f"{URL}/issues/3", "title": "Carts"}
    ran = ingest([ticket | {"body": f"ANTHROPIC_API_KEY={key}"}, ticket])
    assert (ran.json["stored"], ran.json["rejected"]) == ({"ticket_versions": 1}, {"invalid_record": 1})
    [row] = rows(lake, "ticket_versions")
    assert (row["repo"], row["number"], key in row["body"]) == ("acme/shop", 3, False)
    assert "gh issue list" in lake.store.facts().stored("rejects").collect()["detail"].item()


def test_a_pull_request_export(ingest, lake):
    ingest([PULL])
    [state], [review] = rows(lake, "pull_request_states"), rows(lake, "pull_request_reviews")
    assert (state["repo"], state["state"], state["merge_commit_sha"]) == ("acme/shop", "merged", "c" * 40)
    assert (state["author"], state["author_is_bot"], state["reviews_supplied"]) == ("agent", True, True)
    assert state["commits"] == [{"sha": "a" * 40, "message": "Add a café (#3)"}]
    assert state["closing_issues"] == [{"repo": "acme/shop", "number": 3}]
    assert (review["reviewer"], review["state"]) == ("reviewer", "changes_requested")


def test_every_way_of_saving_gives_the_same_facts(ingest):
    ingest([PULL])
    indented = json.dumps([PULL], indent=2, ensure_ascii=False).replace("\n", "\r\n")
    for saved in [(indented, "utf-16"), (indented, "utf-8-sig"), (f"\n{json.dumps(PULL)}\n\n",)]:
        summary = ingest(*saved).json
        assert summary["stored"] == {}
        assert summary["redelivered"] == {"pull_request_states": 1, "pull_request_reviews": 1}


LACKING = {
    "no repository": (
        [{"number": 7, "mergedAt": THEN, "closedAt": THEN}],
        1,
        "lacks url; export again with `gh pr list",
    ),
    "no state": ([{"number": 7, "url": PULL["url"], "title": "x"}], 1, "lacks state; export again with `gh pr list"),
    "no commit": (
        [{"databaseId": 9, "url": RUN["url"], "conclusion": ""}],
        1,
        "lacks headSha; export again with `gh run",
    ),
    "no reviews": ([{key: value for key, value in PULL.items() if key != "reviews"}], 0, "lacks reviews, so outcomes"),
    "cut off": ([PULL | {"number": number} for number in range(1, 31)], 0, "30 rows, where `gh` stops by default"),
    "one bad row": ([PULL | {"author": 5}, PULL], 0, "a field has the wrong type"),
}


@pytest.mark.parametrize(("content", "code", "said"), LACKING.values(), ids=LACKING)
def test_an_export_is_told_what_it_lacks(ingest, content, code, said):
    ran = ingest(content)
    assert (ran.code, said in ran.err) == (code, True)


def test_a_run_export(ingest, lake):
    ends = ["success", "failure", "action_required", "skipped", "startup_failure", ""]
    runs = [RUN | {"databaseId": number, "conclusion": end} for number, end in enumerate(ends)]
    summary = ingest([*runs, RUN | {"conclusion": "failure", "event": "issue_comment"}]).json
    results = {run["run_id"]: run["result"] for run in rows(lake, "ci_outcomes")}
    assert results == {"0": "passed", "1": "failed", "2": "unknown", "3": "skipped", "4": "error"}
    assert [run["run_id"] for run in rows(lake, "ci_starts")] == ["5"]
    assert summary["ignored"] == {"GitHub run started by issue_comment": 1}


PUSH = {"ref": "refs/heads/main", "before": "0" * 40, "after": "a" * 40}
HOOKED_RUN = {"id": 9, "head_sha": "a" * 40, "head_branch": "main", "workflow_id": 5, "html_url": RUN["url"]}
HOOKED_RUN |= {"event": "push", "updated_at": THEN}
BODIES = {
    "new branch": (PUSH, ["pushes"]),
    "tag": (PUSH | {"ref": "refs/tags/v1"}, []),
    "deleted branch": (PUSH | {"after": "0" * 40}, []),
    "opened": (
        {"action": "opened", "number": 7, "pull_request": HOOKED},
        ["pull_request_revisions", "pull_request_states"],
    ),
    "closed with a trial merge": (
        {"action": "closed", "number": 7, "pull_request": HOOKED | {"state": "closed"}},
        ["pull_request_states"],
    ),
    "merged": (
        {"action": "closed", "number": 7, "pull_request": HOOKED | {"merged_at": LATER}},
        ["pull_request_merges", "pull_request_states"],
    ),
    "review": ({"review": {"state": "approved"}, "pull_request": HOOKED}, ["pull_request_reviews"]),
    "finished run": ({"workflow_run": HOOKED_RUN | {"conclusion": "success"}}, ["ci_outcomes"]),
    "requested run": ({"workflow_run": HOOKED_RUN | {"conclusion": None}}, ["ci_starts"]),
    "renamed": ({"action": "renamed", "changes": {"repository": {"name": {"from": "Old"}}}}, ["repository_renames"]),
    "transferred": (
        {"action": "transferred", "changes": {"owner": {"from": {"user": {"login": "old"}}}}},
        ["repository_renames"],
    ),
    "ticket": ({"action": "opened", "issue": {"number": 3, "body": None}}, ["ticket_versions"]),
    "comment": ({"action": "created", "issue": {"number": 3, "body": ""}, "comment": {}}, []),
    "starred": ({"action": "created"}, []),
}


@pytest.mark.parametrize(("body", "tables"), BODIES.values(), ids=BODIES)
def test_a_webhook_body_is_known_by_its_shape_and_stored_once(ingest, body, tables):
    summary = ingest(2 * (json.dumps(body | {"repository": REPOSITORY, "sender": {}}) + "\n")).json
    assert (sorted(summary["stored"]), summary["redelivered"], summary["rejected"]) == (tables, summary["stored"], {})


def test_summaries_in_chromas_form_and_flat(ingest, lake):
    nested = {"id": "summary_s1", "document": "Fixed it", "metadata": {"ticketId": "#12, 13", "outcomeReward": 1.0}}
    flat = {"sessionId": "s2", "summary": "Broke it", "repo": "Acme/Shop"}
    assert ingest([nested, flat, {"id": "x", "document": "Whose?"}]).json["rejected"] == {"invalid_record": 1}
    assert {row["session_id"]: (row["tickets"], row["repo"]) for row in rows(lake, "session_summaries")} == {
        "s1": ([12, 13], None),
        "s2": ([], "acme/shop"),
    }
    nested["metadata"]["outcomeReward"] = -1.0
    assert ingest([nested]).json["stored"] == {}
