"""Links to sessions, their rewards, and what those do to training rows."""

import json

from sediment_assets.demo.organisation import said, wrote
from sediment_assets.demo.transcript import Transcript
from sediment_assets.frames import tally

UUID = "fff6dc5b-ca7f-4c9b-8eca-41bd8a97ad5d"


def summarise(shop, **summaries):
    items = ({"id": f"summary_{session}", **fields} for session, fields in summaries.items())
    shop.save("summaries.jsonl", "\n".join(map(json.dumps, items)))


def test_three_reverted_pull_requests_score_minus_one_and_late_reverts_count(shop):
    shas = [shop.add(f"Add f{n} (#{n})", f"f{n}") for n in (1, 2, 3)]
    for number, sha in enumerate(shas, 1):
        shop.report(number, merge=sha, body=f"**Origin Session ID:**\r\n`{UUID.upper()}`")
    shop.report(4, "OPEN", body=f"Origin Session ID: {UUID}")
    shop.report(5, body="Origin Session ID: unknown")

    def seen():
        [row] = shop.rewards().values()
        assert (row["session_id"], row["link"], len(row["pull_requests"])) == (UUID, "origin_session_id", 4)
        return row["reward"], row["min_reward"], row["decided"], row["pr_number"]

    assert seen() == (1, 1, 3, 3)
    shop.org.wait(days=200)
    shop.revert(shas[0])
    assert seen() == (0.333333, -1, 3, 1)
    shop.revert(shas[2])
    shop.revert(shas[1])
    assert seen() == (-1, -1, 3, 3)


def test_a_ticket_links_only_where_nothing_else_does(shop):
    shop.report(11, merge=(fix := shop.add("Fix the cart (#10) (#11)", "a")))
    shop.report(12, merge=shop.add("No ticket (#12)", "b"))
    shop.report(14, merge=shop.add("Authored (#13) (#14)", "c"), body=f"Origin Session ID: {UUID}")
    shop.report(16, "CLOSED", commits=[{"oid": "a" * 40, "messageHeadline": "Try it (#15)"}])
    shop.report(17, merge=shop.revert(fix))
    summarise(
        shop,
        text={"document": "Worked on #10."},
        metadata={"document": "Worked.", "metadata": {"ticketId": 15}},
        own_number={"document": "Reviewed (#11) and (#12)."},
        filer={"document": "Filed #13."},
        elsewhere={"document": "Worked on other/project#10."},
    )
    found = {session: (row["reward"], row["pr_number"], row["link"]) for session, row in shop.rewards().items()}
    assert found == {"text": (-1, 11, "ticket"), "metadata": (0, 16, "ticket"), UUID: (1, 14, "origin_session_id")}
    assert list(shop.rewards(policy=shop.policy("rewards.ticket_links = false"))) == [UUID]


def test_a_ticket_works_from_a_clone_alone_but_not_across_two_repositories(shop):
    shop.add("Fix the cart (#10) (#11)", "a")
    shop.add("No ticket (#12)", "b")
    shop.lake.store.claim("acme")
    summarise(shop, fixer={"document": "Fixed #10."}, own_number={"document": "Saw #12."})
    [row] = shop.rewards().values()
    assert (row["session_id"], row["reward"], row["pull_requests"][0]["tickets"]) == ("fixer", 1, [10])
    shop.report(30, title="Other work (#10)", url="https://git.example.invalid/acme/other/pull/30")
    assert shop.rewards() == {}
    assert tally(shop.built.skips("session_tickets")) == {"ambiguous_ticket": 2}


def test_reverted_work_leaves_sft_shipped_and_returns_with_it(shop):
    session = Transcript("work", cwd=str(shop.path), now=shop.org.now)
    session.user("Please do the work.")
    for name in "abcd":
        session.edit(f"{name}.py", "", shop.code(name))
    kept, undone, _ = shop.add("Add a (#1)", "a"), shop.add("Add b", "b"), shop.add("Add two (#2)", "c", "d")
    revert = shop.revert(undone)
    shop.drop("Revert half of #2", "d")
    [row] = shop.rewards(policy="thorough", transcript=session).values()
    assert [(pull["pr_number"], pull["link"]) for pull in row["pull_requests"]] == [(2, "edit"), (1, "edit")]
    assert shop.built.rows("sft_shipped")["commit_sha"].to_list() == [kept]
    assert tally(shop.built.skips("sft_shipped")) == {"partly_reverted": 2, "reverted": 1}
    assert tally(shop.built.skips("outcome_rollouts")) == {"reverted": 1}
    shop.revert(revert)
    assert shop.build("thorough").rows("sft_shipped")["commit_sha"].to_list() == [kept, undone]


def test_observed_commits_reward_rollouts_and_the_command_sums_them(org, lake, sediment):
    api = org.repository("api", repository_id="7")
    for number, (session, model) in enumerate({"kept": "a", "undone": "b", "waiting": "b", "idle": "b"}.items(), 1):
        code = f"{session}_value = compute_{session}(2)\n"
        org.call(session, [said("user", "Write it.")], wrote(f"tool-{number}", f"{session}.py", code), model=model)
        if session != "idle":
            api.git("switch", "--quiet", "--create", session, "main")
            api.commit({f"{session}.py": code})
            api.push(session)
            api.ci("passed")
        if session == "waiting":
            api.report_pull_request(number, "open", head_sha=api.head)
        elif session != "idle":
            api.merge_pull_request(number, session, squash=True)
    api.switch("main")
    api.git("revert", "--no-edit", "HEAD")
    build = lake.publish("thorough")
    rows = lake.shown("outcome_rollouts", build)
    found = [(row["session_id"], row["outcome_reward"], row["ci_reward"], len(row["turns"])) for row in rows]
    assert found == [("kept", 1, 1, 1), ("undone", -1, None, 1)]
    assert {pull["link"] for row in rows for pull in row["pull_requests"]} == {"commit"}
    assert tally(build.skips("outcome_rollouts")) == {"no_pull_request": 1, "pull_request_open": 1}
    assert lake.build("sediment-0.6.1").rows("outcome_rollouts").is_empty()

    shown = sediment("rewards", "--policy", "thorough", "--json").json
    assert (shown["sessions"], shown["mean_reward"], shown["with_unknown_reviews"]) == (3, 0, 2)
    assert [(row["model"], row["mean_reward"], row["open"]) for row in shown["by_model"]] == [("a", 1, 0), ("b", -1, 1)]
    assert [(row["month"], row["sessions"]) for row in shown["by_month"]] == [("2026-01", 2), (None, 1)]
    assert "acme/api" in sediment("rewards", "--policy", "thorough").out
