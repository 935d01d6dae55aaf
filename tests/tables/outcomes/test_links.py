"""Sessions that opened a pull request, or that filed its ticket."""

import json

import pytest

from sediment_assets.demo.transcript import Transcript
from sediment_assets.frames import tally
from sediment_assets.sources.vocabulary import result_of
from sediment_assets.tables.outcomes.opened_pulls import opened_by

URL, UUID = "https://github.com/Acme/Shop/pull/", "fff6dc5b-ca7f-4c9b-8eca-41bd8a97ad5d"
NEW, OPENED, NO, UNCLEAR = f"{URL}7", [("github.com", "acme/shop", 7)], ["not_opened"], ["opening_unclear"]
EXISTS = f'a pull request for branch "a" into branch "main" already exists:\n{NEW}'
MCP = json.dumps({"id": "1", "url": NEW})
CASES = {
    "plain": ("gh pr create --fill", f"Warning: 1 uncommitted change\n{NEW}\r\n", OPENED),
    "after a push": ("git push && GH_TOKEN=x gh pr new 2>&1 | tail -2", f"remote: {URL}new/a\n{NEW}", OPENED),
    "a body that speaks of gh": ("gh pr create -b \"$(cat <<'E'\ngh pr view --web \nE\n)\"", NEW, OPENED),
    "then viewed": ("gh pr create --fill && gh pr view --json url", f"{NEW}\n{MCP}", OPENED),
    "through the API": ("gh api repos/acme/shop/pulls -f head=a --jq .html_url", NEW, OPENED),
    "Codex": ("gh pr create", f"Process exited with code 0\nOutput:\n{NEW}\n", OPENED),
    "MCP": (None, MCP, OPENED),
    "MCP in Codex": (None, json.dumps([{"type": "text", "text": MCP}]), OPENED),
    "MCP fails": (None, f"failed to create pull request: see {NEW}", NO),
    "exists": ("gh pr create 2>&1 | tail -5", EXISTS, NO),
    "exists, cut": ("gh pr create 2>&1 | tail -n 1", NEW, UNCLEAR),
    "exists, searched": ("gh pr create 2>&1 | grep https", NEW, UNCLEAR),
    "or viewed": ("gh pr create 2>/dev/null || gh pr view --json url -q .url", NEW, UNCLEAR),
    "listed first": ("gh pr list --json url -q '.[].url'; gh pr create | cat", NEW, UNCLEAR),
    "failed": ("cat body.md; gh pr create -F body.md", f"Exit code 1\n{NEW}", UNCLEAR),
    "two URLs": ("cat body.md; gh pr create -F body.md", f"{URL}6\n{NEW}", UNCLEAR),
    "only viewed": ("gh pr view --json url -q .url", NEW, []),
    "only said": ("echo gh pr create", NEW, []),
    "dry run": ("gh pr create --dry-run", NEW, []),
    "listed through the API": ("gh api -X GET repos/acme/shop/pulls -f head=a --jq '.[].html_url'", NEW, []),
    "a comment": ("gh api -X POST repos/acme/shop/pulls/7/comments -f body=a", NEW, []),
}


@pytest.mark.parametrize(("command", "output", "expected"), CASES.values(), ids=CASES)
def test_only_a_new_pull_requests_url_counts(command, output, expected):
    assert list(opened_by(command, result_of(output))) == expected


def test_a_clone_under_another_host_needs_the_name_and_a_later_landing(shop):
    shop.add("Earlier (#1)", "a")
    session = Transcript("work", cwd=str(shop.path), now=shop.org.now)
    session.user("Open them.")
    for url in (f"{URL}1", f"{URL}2", "https://github.com/other/shop/pull/3", f"{URL}9"):
        session.run("gh pr create --fill", url)
    session.assistant(tool := session.tool("mcp__github__create_pull_request", owner="acme", repo="shop"))
    session.result(tool, json.dumps({"url": "https://git.example.invalid/acme/shop/pull/4"}))
    session.assistant("Done.")
    for number in (2, 3, 4):
        shop.add(f"Later (#{number})", f"f{number}")

    def links(**options):
        return {pull["pr_number"]: pull["link"] for pull in shop.rewards(**options)["work"]["pull_requests"]}

    assert links(transcript=session) == {2: "opened", 4: "opened"}
    assert tally(shop.built.skips("opened_pulls")) == {"pull_request_unknown": 3}
    shop.report(2)
    shop.report(4)
    assert links() == {4: "opened"}


def test_a_tickets_origin_links_the_pull_requests_that_work_on_it(shop):
    issues, origin = "https://git.example.invalid/acme/shop/issues", f"Origin Session ID: `{UUID}`"
    shop.report(11, merge=shop.add("Fix the cart (#10) (#11)", "a"))
    shop.report(12, "CLOSED", body="Fixes #10.")
    shop.report(13, "OPEN", closingIssuesReferences=[{"number": 10, "url": f"{issues}/10"}])
    shop.report(14, body=f"Resolves {issues}/10")
    shop.report(15, body="Unlike #10, this closes other/shop#10 and fixes #9.")
    shop.report(16, body=f"Closes #10\nOrigin Session ID: {UUID.replace('fff', 'aaa')}")
    versions = [(10, origin, 1), (9, "Withdrawn.", 2), (9, origin, 1)]
    tickets = [
        {"number": number, "url": f"{issues}/{number}", "body": body, "updatedAt": f"2026-01-0{day}T00:00:00Z"}
        for number, body, day in versions
    ]
    shop.lake.store.claim("acme")
    shop.save("tickets.json", json.dumps(tickets))
    pulls = shop.rewards()[UUID]["pull_requests"]
    assert sorted(pull["pr_number"] for pull in pulls) == [11, 12, 13, 14]
    assert {(pull["link"], *pull["tickets"], len(pull["ticket_version_ids"])) for pull in pulls} == {("ticket", 10, 1)}
    assert UUID not in shop.rewards(policy=shop.policy("rewards.ticket_links = false"))
