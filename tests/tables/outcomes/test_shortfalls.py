"""Work that falls short is a success in no table."""

from pathlib import Path

import pytest

from sediment_assets.demo.organisation import said
from sediment_assets.export.bundle import files as bundles
from sediment_assets.export.bundle.formats import FORMATS
from sediment_assets.export.bundle.shapes import Scope
from sediment_assets.frames import tally
from sediment_assets.tables.attribution.followed_edits import is_outside
from tests.tables.outcomes.team import CALL_TABLES, SESSION_TABLES, code

BUNDLED = [table for table in CALL_TABLES + SESSION_TABLES if table not in ("kto", "sft_trajectories")]
SHORT = {"undone": "reverted", "barely": "mostly_not_shipped"}


@pytest.fixture
def mixed(team):
    team.ship("good")
    undone = team.ship("undone")
    team.write("barely", lines=100)
    team.commit("barely", lines=49)
    team.write("half", lines=100)
    team.commit("half", lines=50)
    team.revert(undone)
    team.build()
    return team


def test_every_table_obeys_the_rule_also_from_a_bundle(mixed, lake):
    mixed.check(["good", "half"], **SHORT)
    bundles.write_bundle(mixed.built, "bundle")
    mixed.built = bundles.open_bundle(lake.store, "bundle")
    mixed.check(["good", "half"], BUNDLED, **SHORT)


def test_a_cohort_knows_what_came_of_the_calls_that_it_leaves_out(team, lake):
    team.revert(team.ship("work"))
    later = team.write("work", "more")
    team.commit("more")
    bundles.write_bundle(team.build(), "bundle", Scope(since=later["observed_at"]))
    team.built = bundles.open_bundle(lake.store, "bundle")
    team.check([], ["nemo_gym_rollouts"], work="reverted")


def test_a_bundle_without_standings_is_held_to_the_rule_too(mixed, lake, monkeypatch):
    direct, rows = mixed.built, mixed.built.rows
    undone = rows("call_standings").filter(shortfall="reverted").rename({"shortfall": "reason"})
    monkeypatch.setattr(direct, "rows", lambda name: undone if name == "undone_calls" else rows(name))
    monkeypatch.setattr(bundles, "OWN", FORMATS["lakehouse-1"])
    bundles.write_bundle(direct, "bundle")
    manifest = Path("bundle/manifest.json")
    manifest.write_text(manifest.read_text().replace("lakehouse-3", "lakehouse-1"))
    mixed.built = bundles.open_bundle(lake.store, "bundle")
    mixed.check(["good", "half"], BUNDLED, **SHORT)


def test_a_revert_counts_on_a_branch_and_for_work_that_only_tokens_or_notes_tie_to_it(team, org):
    org.decide(org.call("alike", [said("user", "Say it.")], said("assistant", code("alike"))))
    team.revert(team.commit("alike"))
    org.call("noted", [said("user", "Use the shell.")], said("assistant", "Done."))
    team.revert(team.commit("by_shell", by=["noted"]))
    team.revert(team.ship("restored"))
    team.revert("HEAD")
    team.api.switch("topic", new=True)
    team.revert(team.ship("unmerged"))
    team.api.switch("main")
    team.build()
    team.check(["restored"], CALL_TABLES[1:], alike="reverted", unmerged="reverted")
    team.check(["restored"], SESSION_TABLES, alike="reverted", unmerged="reverted", noted="reverted")


def test_each_edit_of_a_response_must_ship(team):
    team.write("work", "a", "b", "dropped")
    team.commit("a", "b")
    team.build()
    team.check([], CALL_TABLES, work="mostly_not_shipped")
    team.check(["work"], SESSION_TABLES)


def test_a_response_that_was_refused_in_part_is_taught_only_as_the_patch_that_was_taken(team, org):
    team.write("work", "taken", "refused")
    org.facts["developer_decisions"][-1]["accepted"] = False
    team.commit("taken")
    team.build()
    assert [table for table in CALL_TABLES if team.successes(table)] == ["diff_sft_curated", "diff_sft_verified"]


@pytest.mark.parametrize("squash", [False, True])
def test_what_review_took_out_did_not_ship_and_earns_nothing(team, squash):
    team.api.switch("topic", new=True)
    team.ship("good")
    for session in ("cut", "emptied"):
        team.write(session, lines=20)
        team.commit(session, lines=20)
    team.api.commit({"cut.py": code("cut", 4), "emptied.py": "pass\n", "notes.md": code("notes", 40)})
    team.api.merge_pull_request(1, "topic", squash=squash)
    rewards = team.build().rows("session_rewards").select("session_id", "reward", "withheld").rows()
    team.check(["good"], cut="mostly_not_shipped", emptied="mostly_not_shipped")
    assert rewards == [("cut", None, "mostly_not_shipped"), ("emptied", None, "mostly_not_shipped"), ("good", 1, None)]
    team.check(["good"], ["outcome_rollouts"], cut="mostly_not_shipped")


def test_a_file_that_is_soon_deleted_was_not_kept(team, org):
    for session in ("deleted", "moved", "outlived"):
        team.ship(session)
    team.api.commit({"deleted.py": None, "moved.py": None, "new/moved.py": code("moved")})
    org.wait(days=31)
    team.api.commit({"outlived.py": None})
    team.api.push()
    team.build()
    team.check(["moved", "outlived"], deleted="file_deleted")


def test_a_green_pull_request_that_was_closed_is_no_success(team):
    team.api.switch("topic", new=True)
    team.api.report_pull_request(1, "closed", head_sha=team.ship("closed"))
    team.api.switch("main")
    team.build()
    team.check([], CALL_TABLES[1:] + SESSION_TABLES, closed="closed_unmerged")


def test_pairs_have_a_true_success_on_the_chosen_side(team):
    for name in ("kept", "undone"):
        team.write(f"{name}_refused", ask=name, accepted=False)
        team.write(f"{name}_red", ask=name)
        team.commit(f"{name}_red", tests="failed")
        team.write(name, ask=name)
        sha = team.commit(name)
    team.revert(sha)
    team.build()
    for table, rejected in {"dpo_human": "kept_refused", "dpo_outcome": "kept_red"}.items():
        [pair] = team.lake.shown(table, team.built)
        paths = [
            pair[side][0]["tool_calls"][0]["function"]["arguments"]["file_path"] for side in ("chosen", "rejected")
        ]
        assert paths == ["/src/api/kept.py", f"/src/api/{rejected}.py"]
        assert team.reasons(table, "undone") == {"reverted"}


def test_a_retry_that_was_reverted_is_not_the_better_answer(desk):
    tool = desk.session.tool("Write", file_path=f"{desk.session.cwd}/a.py", content=desk.code("wrong"))
    desk.session.assistant(tool)
    desk.session.refuse(tool, "No.")
    desk.write("a.py", "price")
    assert desk.imported().rows("dpo_retry").height == 1
    desk.git("revert", "--no-edit", "HEAD")
    assert tally(desk.imported().skips("dpo_retry")) == {"reverted": 1}


def test_a_plan_outside_the_clone_is_not_work_that_failed_to_ship(desk):
    session = desk.session
    session.assistant(plan := session.tool("Write", file_path="/home/dev/.claude/plans/p.md", content=code("plan", 50)))
    session.result(plan)
    desk.write("a.py", "price")
    build = desk.imported()
    assert build.rows("sft_trajectories")["surviving_share"].to_list() == [1]
    assert tally(build.skips("followed_edits")) == {"outside_repository": 1}


@pytest.mark.parametrize(
    ("path", "cwd", "outside"),
    [
        ("/home/dev/shop/lost.py", "/home/dev/shop/docs", False),
        ("/home/dev/shop-notes/plan.md", "/home/dev/shop", True),
        ("/home/dev/.claude/plans/p.md", "/home/dev", True),
        ("/home/dev/worktree/lost.py", "/home/dev/worktree", False),
        ("C:/Users/dev/shop/lost.py", "c:\\Users\\dev\\shop", False),
        ("C:/Users/dev/.codex/plan.md", "c:\\Users\\dev\\shop", True),
        ("src/lost.py", None, False),
    ],
)
def test_what_is_outside(path, cwd, outside):
    assert is_outside(path, cwd, {"/home/dev/shop/"}) == outside


def test_a_reward_goes_to_the_model_that_wrote_the_edits(team, org):
    for _ in range(3):
        org.call("work", [said("user", "Look around.")], said("assistant", "Looked."), model="explorer")
    team.api.switch("topic", new=True)
    team.ship("work")
    team.api.merge_pull_request(1, "topic")
    assert team.build().rows("session_rewards").select("model", "reward").rows() == [("model-a", 1)]
