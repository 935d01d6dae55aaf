"""What the forge's facts say, with and without a mirror."""

import pytest

from sediment_assets.engine.lakehouse.policies import find_policy
from sediment_assets.errors import InputError
from sediment_assets.policy.policy import Policy

CHANGES, CLEAN, WITH_CHANGES = "CHANGES_REQUESTED", "merged_clean", "merged_with_changes"
REVIEWS = {
    "approved": ([("ana", "APPROVED")], CLEAN),
    "approved later": ([("ana", CHANGES), ("ana", "APPROVED")], WITH_CHANGES),
    "by the author": ([("Author", CHANGES)], CLEAN),
    "by a marked bot": ([("lint[bot]", CHANGES)], CLEAN),
    "by a listed bot": ([("coderabbitai", CHANGES)], CLEAN),
    "by a deleted account": ([(None, CHANGES)], WITH_CHANGES),
    "after the merge": ([("ana", CHANGES, "2027-01-01T00:00:00Z")], CLEAN),
    "dismissed": ([("ana", "DISMISSED")], CLEAN),
    "comments": ([("ana", "COMMENTED"), ("bo", "PENDING")], CLEAN),
    "none": ([], CLEAN),
}


def test_only_another_persons_request_before_the_merge_counts(shop):
    for number, (reviews, _) in enumerate(REVIEWS.values(), 1):
        shop.report(number, reviews=reviews)
    found = shop.outcomes(clone=False)
    rows = dict(zip(REVIEWS, shop.rows.values(), strict=True))
    assert dict(zip(REVIEWS, found.values(), strict=True)) == {name: case[1] for name, case in REVIEWS.items()}
    assert (rows["approved later"]["reward"], rows["approved later"]["changes_requested_by"]) == (0.7, ["ana"])
    assert (rows["comments"]["comment_reviews"], rows["comments"]["pending_reviews"]) == (1, 1)
    assert [rows[name]["unreviewed"] for name in ("approved", "none", "by a marked bot")] == [False, True, True]
    assert shop.outcomes(clone=False, policy=shop.policy("rewards.count_bot_reviews = true"))[4] == WITH_CHANGES


def test_the_table_and_its_policy_keys_without_a_mirror(shop):
    shop.report(1)
    shop.report(2)
    shop.org.wait(days=31)
    shop.report(3, "CLOSED", body="Reverts acme/shop#1")
    shop.report(4, title='Revert "Add b"', body="Reverts acme/shop#2")
    shop.report(5, "OPEN", body="Reverts acme/shop#1")
    shop.report(6, reviews=[("ana", CHANGES)])
    outcomes = [CLEAN, "reverted", "closed_unmerged", CLEAN, "open", WITH_CHANGES]
    assert list(shop.outcomes(clone=False).values()) == outcomes
    assert [row["reward"] for row in shop.rows.values()] == [1, -1, 0, 1, None, 0.7]
    assert [number for number, row in shop.rows.items() if row["provisional"]] == [4, 6]
    values = "merged_clean = 2\nmerged_with_changes = 0.5\nclosed_unmerged = -0.25\nreverted = -3"
    shop.report(3, "OPEN")
    shop.report(7, "CLOSED")
    shop.outcomes(clone=False, policy=shop.policy(f"[rewards]\n{values}"))
    assert [row["reward"] for row in shop.rows.values()] == [2, -3, None, 2, None, 0.5, -0.25]


def test_the_default_values_leave_the_digest_alone(shop, lake):
    def digest(text):
        return find_policy(lake.store, shop.policy(f"[rewards]\n{text}")).digest

    defaults = "merged_clean = 1\nmerged_with_changes = 0.7\nclosed_unmerged = 0.0\nreverted = -1.0"
    assert digest(defaults) == Policy.shipped().digest != digest("reverted = -2")
    with pytest.raises(InputError, match="reverted"):
        digest("reverted = nan")


def test_work_that_landed_though_its_pull_request_was_closed(shop):
    for name in ("ancestor", "named", "picked", "squashed", "dropped"):
        shop.branch(name, f"{name}_a", f"{name}_b")
    shop.git("merge", "--quiet", "--ff-only", "ancestor")
    shop.add("Land it\n\nPull Request resolved: https://git.example.invalid/acme/shop/pull/2", "reworked")
    shop.git("cherry-pick", "picked~1", "picked")
    replacement = shop.merge("squashed", "The same work again (#6)", squash=True)
    for number, name in enumerate(("ancestor", "named", "picked", "squashed", "dropped"), 1):
        shop.report(number, "CLOSED", head=name)
    shop.report(6, merge=replacement)
    assert list(shop.outcomes().values()) == [CLEAN] * 4 + ["closed_unmerged", CLEAN]
    assert [row["landed_by"] for row in shop.rows.values()] == ["ancestry", "message", "patch", "patch", None, "merge"]
    shop.revert(replacement)
    assert [number for number, outcome in shop.outcomes().items() if outcome == "reverted"] == [4, 6]


@pytest.mark.parametrize("squash", [False, True])
def test_a_stacked_pull_request_follows_the_branch_under_it(shop, squash):
    shop.branch("lower", "a")
    shop.branch("upper", "b", start="lower")
    shop.switch("lower")
    shop.report(2, merge=shop.merge("upper", "Add b (#2)", squash=squash), head="upper", base="lower")
    shop.switch("main")
    shop.report(1, "OPEN", head="lower")
    assert shop.outcomes() == {1: "open", 2: "open"}
    shop.report(1, merge=(landed := shop.merge("lower", "Add a and b (#1)", squash=squash)), head="lower")
    assert shop.outcomes() == {1: CLEAN, 2: CLEAN}
    shop.revert(landed, *([] if squash else ["--mainline=1"]))
    assert shop.outcomes() == {1: "reverted", 2: "reverted"}


def test_the_commits_of_a_rebase_merge_are_found_by_their_patches(shop):
    shop.branch("work", "a", "b")
    shop.add("Meanwhile", "other")
    first, last = shop.add("Reworded a", "a"), shop.add("Reworded b", "b")
    shop.report(1, merge=last, head="work")
    shop.revert(last)
    assert (shop.outcomes(), shop.rows[1]["undone_share"]) == ({1: CLEAN}, 0.5)
    shop.revert(first)
    assert shop.outcomes() == {1: "reverted"}


def test_history_adds_only_what_the_forge_would_not_have_listed(shop):
    shop.add("Long ago (#1)", "a")
    shop.report(10, merge=shop.add("Add b (#10)", "b"))
    shop.add("A fix for a ticket (#11)", "c")
    shop.report(12, merge=shop.add("Add d (#12)", "d"))
    shop.add("Since the export (#13)", "e")
    shop.outcomes()
    sources = {number: row["source"] for number, row in shop.rows.items()}
    assert sources == {1: "history", 10: "forge", 12: "forge", 13: "history"}
