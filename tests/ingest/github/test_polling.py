import logging
import time
from collections import Counter

import pytest


@pytest.fixture
def poll(sediment, hub):
    def run(*args):
        hub.requests.clear()
        return sediment("poll", *(args or ["acme/shop"]), "--json")

    return run


def column(lake, table, *names):
    return sorted(lake.store.facts().visible(table).select(names).collect().rows(), key=str)


def test_pull_requests_become_facts(hub, poll, lake):
    hub.open(1)
    hub.review(1, "CHANGES_REQUESTED", dismissed=True)
    hub.review(1, "APPROVED")
    hub.merge(1)
    hub.open(2, state="closed", closed_at=hub.tick())
    hub.open(3, draft=True)
    hub.pulls[3]["head"]["repo"] = None

    assert poll().json["ignored"] == {"pull_request_revisions of a deleted fork": 1}
    assert column(lake, "pull_request_states", "pr_number", "state", "merge_commit_sha", "reviews_supplied") == [
        (1, "merged", "c" * 40, True),
        (2, "closed", None, True),
        (3, "open", None, True),
    ]
    assert column(lake, "pull_request_reviews", "state") == [("approved",), ("changes_requested",), ("dismissed",)]
    assert column(lake, "pull_request_merges", "pr_number", "repository_host", "repository_id") == [
        (1, "git.example.invalid", "77")
    ]
    assert column(lake, "pull_request_revisions", "pr_number") == [(1,), (2,)]


def test_tickets_wait_for_a_token_that_may_read_them(hub, poll, lake):
    hub.open(1)
    hub.lists["/issues"] = [
        {"number": 2, "title": "Carts", "body": "We need them.", "updated_at": hub.tick()},
        hub.pulls[1] | {"pull_request": {}},
    ]
    hub.tick(days=1)
    hub.interfere = lambda path: "/issues?" in path and (403, {}, {"message": "Resource not accessible"})
    ran = poll()
    assert (ran.code, ran.json["stored"]["pull_request_states"], "tickets are left out" in ran.err) == (0, 1, True)
    hub.interfere = lambda path: None
    assert poll().json["stored"] == {"ticket_versions": 1}
    assert column(lake, "ticket_versions", "number", "body", "repository_id") == [(2, "We need them.", "77")]


def test_a_later_poll_asks_only_for_what_changed(hub, poll):
    for number in range(1, 106):
        hub.open(number)
    hub.tick(days=1)
    assert poll().json["stored"]["pull_request_states"] == 105
    assert poll().json["stored"] == {}
    assert len(hub.requests) == 4
    hub.merge(2)
    assert poll().json["stored"] == {"pull_request_states": 1, "pull_request_merges": 1}
    assert len(hub.requests) == 6


def test_a_change_during_paging_hides_nothing(hub, poll, lake):
    for number in range(1, 103):
        hub.open(number)
    hub.interfere = lambda path: hub.merge(1) if "/pulls?" in path and "&page=2" in path.replace("?", "&") else None
    poll()
    assert hub.pulls[1]["merged_at"]
    hub.interfere = lambda path: None
    poll()
    assert column(lake, "pull_request_merges", "pr_number") == [(1,)]
    assert len(set(column(lake, "pull_request_states", "pr_number"))) == 102


def test_since_bounds_the_first_poll(hub, poll, lake):
    hub.open(1)
    since = hub.tick(days=1)
    hub.open(2)
    poll("acme/shop", "--since", since)
    assert column(lake, "pull_request_states", "pr_number") == [(2,)]


def test_what_a_later_since_passes_over_comes_with_the_next_poll(hub, poll, lake):
    poll()
    hub.open(1)
    since = hub.tick(days=1)
    hub.open(2)
    poll("acme/shop", "--since", since)
    assert column(lake, "pull_request_states", "pr_number") == [(2,)]
    poll()
    assert column(lake, "pull_request_states", "pr_number") == [(1,), (2,)]


def test_runs_past_the_cap_of_a_list_late_ends_and_repeats(hub, poll, lake):
    for run_id in range(1, 1051):
        hub.run(run_id, "failure")
    hub.run(2000, None)
    hub.run(2001, "success", event="schedule")
    hub.tick(days=1)
    first = poll().json
    assert first["stored"]["ci_outcomes"] == 1050
    assert first["ignored"] == {"GitHub run started by schedule": 1}
    assert first["stored"]["ci_starts"] == 1

    hub.tick(days=20)
    for run_id, conclusion in [(2000, "cancelled"), (1, "timed_out"), (1, "success")]:
        hub.run(run_id, conclusion)
    assert poll().json["stored"] == {"ci_outcomes": 3}
    assert Counter(column(lake, "ci_outcomes", "run_attempt", "result")) == {
        (1, "failed"): 1050,
        (1, "cancelled"): 1,
        (2, "timed_out"): 1,
        (3, "passed"): 1,
    }


PRIMARY, SECONDARY = "API rate limit exceeded for user ID 1.", "You have exceeded a secondary rate limit."
SETBACKS = {
    "hourly limit, 403": (403, "reset", PRIMARY, 600),
    "hourly limit, 429": (429, "reset", PRIMARY, 600),
    "told when, 403": (403, "after", SECONDARY, 90),
    "told when, 429": (429, "after", SECONDARY, 90),
    "not told when": (403, None, SECONDARY, 60),
}


@pytest.mark.parametrize(("status", "told", "message", "seconds"), SETBACKS.values(), ids=SETBACKS)
def test_a_rate_limit_is_waited_for(hub, poll, status, told, message, seconds):
    hub.open(1)
    reset = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + seconds)}
    headers = {"reset": reset, "after": {"Retry-After": str(seconds)}, None: {}}[told]
    hub.interfere = lambda path: "/reviews" in path and not hub.waits and (status, headers, {"message": message})
    ran = poll()
    assert ran.json["stored"]["pull_request_states"] == 1
    assert hub.waits == [pytest.approx(seconds, abs=30)]
    assert "rate limit" in ran.err


def test_passing_faults_are_retried(hub, poll):
    hub.open(1)
    faults = [(502, {}, "<html>"), "hang up", (503, {}, {})]
    hub.interfere = lambda path: "/commits" in path and faults and faults.pop()
    assert poll().json["stored"]["pull_request_states"] == 1
    assert not faults


def test_a_poll_that_breaks_off_keeps_its_facts_and_resumes(hub, poll, lake):
    for number in (1, 2, 3):
        hub.open(number)
        hub.tick(days=1)
    hub.interfere = lambda path: "/pulls/3/reviews" in path and (500, {}, {})
    assert poll().code == 1
    assert column(lake, "pull_request_states", "pr_number") == [(1,), (2,)]
    hub.interfere = lambda path: None
    assert poll().json["stored"]["pull_request_states"] == 1
    assert not any("/pulls/1/" in path for path in hub.requests)


def test_a_repository_that_fails_does_not_stop_the_next(hub, sediment, lake, monkeypatch):
    hub.open(1)
    monkeypatch.setenv("SEDIMENT_GITHUB_REPOSITORIES", "acme/gone, Acme/Shop, acme/..")
    ran = sediment("poll")
    assert ran.code == 1
    assert "acme/gone: GitHub answered 404" in ran.err
    assert "acme/..: a repository is named as OWNER/NAME" in ran.err
    assert len(column(lake, "pull_request_states", "pr_number")) == 1


def test_a_renamed_repository_is_followed(hub, poll, lake):
    poll()
    hub.names.append("acme/store")
    hub.open(1)
    poll()
    assert poll().json["stored"] == {}
    assert column(lake, "repository_renames", "old_repo", "new_repo") == [("acme/shop", "acme/store")]
    assert column(lake, "repository_registrations", "repo") == [("acme/shop",), ("acme/store",)]


def test_an_object_of_another_form_is_kept_aside(hub, poll):
    hub.open(1)
    hub.open(2)
    del hub.pulls[1]["merged_at"]
    summary = poll().json
    assert (summary["rejected"], summary["stored"]["pull_request_states"]) == ({"invalid_record": 1}, 1)


REFUSALS = {
    "wrong token": ("{}x", None, "valid token"),
    "token with a line break": ("{}\nx", None, "no token has"),
    "no permission": ("{}", (403, {}, {"message": "Resource not accessible"}), "must be allowed to read"),
    "a proxy repeats the token": ("{}", "echo", "***"),
    "a web page": ("{}", (200, {}, "<html>"), "https://HOST/api/v3"),
    "half an answer": ("{}", (200, {}, '{"id": '), "no usable answer"),
}


@pytest.mark.parametrize(("token", "answer", "said"), REFUSALS.values(), ids=REFUSALS)
def test_a_refusal_says_why_and_never_shows_the_token(hub, poll, monkeypatch, caplog, token, answer, said):
    caplog.set_level(logging.DEBUG if answer != "echo" else logging.INFO)
    monkeypatch.setenv("SEDIMENT_GITHUB_TOKEN", token.format(hub.token))
    hub.interfere = lambda path: (400, {}, {"message": f"token {hub.token}"}) if answer == "echo" else answer
    ran = poll()
    assert ran.code == 1
    assert said in ran.err
    assert hub.token not in ran.out + ran.err + caplog.text


@pytest.mark.parametrize("lost", ["/pulls/1/commits", "/pulls/1/reviews", "/issues/1/events"])
def test_what_github_has_lost_stops_nothing_else(hub, poll, lake, lost):
    hub.open(1)
    hub.review(1, "APPROVED", dismissed=True)
    hub.open(2)
    for run_id, conclusion in [(1, "failure"), (1, "success"), (2, "success")]:
        hub.run(run_id, conclusion)
    hub.interfere = lambda path: (lost in path or "/attempts/" in path) and (404, {}, {"message": "Not Found"})
    ran = poll()
    assert ran.code == 0 and "pull request 1 is stored without" in ran.err and "TOKEN" not in ran.err
    assert column(lake, "pull_request_states", "pr_number", "reviews_supplied") == [(1, False), (2, True)]
    assert column(lake, "ci_outcomes", "run_id") == [("2",)]


def test_runs_are_read_though_pull_requests_cannot_be(hub, poll, lake):
    hub.run(1, "success")
    hub.interfere = lambda path: "/pulls" in path and (404, {}, {"message": "Not Found"})
    assert poll().code == 1
    assert column(lake, "ci_outcomes", "run_id") == [("1",)]


def test_nothing_is_polled_into_the_demo(demo_lakehouse, hub, sediment):
    hub.open(1)
    assert "holds the demo" in sediment("poll", "acme/shop").err
