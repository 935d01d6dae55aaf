"""Every form of revert, from a clone alone."""

import random

from sediment_assets.frames import tally

CLEAN, REVERTED = "merged_clean", "reverted"


def forms(row):
    return [(revert["form"], revert["undone_share"], revert["in_force"]) for revert in row["reverts"]]


def test_each_way_of_naming_the_target(shop):
    shas = {n: shop.add(f"Add f{n} (#{n})", f"f{n}") for n in range(1, 11)}
    shop.revert(shas[1])
    shop.drop(f"Fix the outage (#20)\n\n* Undo it\n\nThis reverts commit {shas[2][:9]}.", "f2")
    shop.drop("Take it out (#21)\n\nReverts acme/shop#3", "f3")
    shop.drop('fix: revert, "Add f4 (#4)" (#22)', "f4")
    shop.drop('revert: "Add f5" (#23)', "f5")
    shop.drop("Revert two (#6, #7) to fix CI (#24)", "f6", "f7")
    shop.drop("Remove an experiment (#25)", "f8")
    shop.drop(f"Revert more\n\nThis reverts commits:\n * {shas[9]}\n * {shas[10]}", "f9", "f10")
    assert shop.outcomes() == dict.fromkeys(shas, REVERTED) | dict.fromkeys(range(20, 26), CLEAN)
    expected = ["sha", "sha", "pull_request", "title", "title", "title", "title", "inverse_diff", "sha", "sha"]
    assert [forms(shop.rows[n]) for n in shas] == [[(form, 1, True)] for form in expected]
    assert shop.rows[3]["reverts"][0]["pr_number"] == 21
    assert {(row["source"], row["reviews_known"], row["unreviewed"]) for row in shop.rows.values()} == {
        ("history", False, False)
    }


def test_words_alone_undo_nothing(shop):
    first = shop.add("Add the lexer (#1)", "lexer")
    shop.add("fix: revert the lexer to 2.1.0 (#2)", "pin")
    shop.add('Revert "Add the lexer" (#3)', "other")
    shop.add(f"Write the changelog (#4)\n\nThis reverts commit {first}.", "changelog")
    shop.add("Follow upstream (#5)\n\nReverts other/project#1", "upstream")
    shop.add("[Reland] Add a cache (#6)", "cache")
    [trial] = shop.branch("trial", "trial")
    shop.add(f'Add b (#7)\n\n* Revert "Add trial"\n\nThis reverts commit {trial}.', "b")
    shop.org.wait(days=31)
    shop.drop("Remove the old changelog (#8)", "changelog")
    assert set(shop.outcomes().values()) == {CLEAN}
    assert not any(row["reverts"] for row in shop.rows.values())
    assert tally(shop.built.skips("reverts")) == {
        "revert_of_unlanded_work": 1,
        "revert_target_unknown": 2,
        "revert_without_inverse_diff": 1,
    }


def test_prose_counts_with_an_inverse_diff_in_a_file_that_has_moved_on(shop):
    old, new, more = shop.code("old"), shop.code("new"), shop.code("more")
    shop.commit({"a.py": old})
    shop.commit({"a.py": new}, "Use the new way (#1)")
    shop.commit({"a.py": new + more}, "Do more (#2)")
    shop.commit({"a.py": old + more}, "fix: revert to the old way (#3)")
    assert shop.outcomes() == {1: REVERTED, 2: CLEAN, 3: CLEAN}


def test_a_chain_of_reverts_goes_by_parity(shop):
    """Seeded chains, each link of which is a squash or a merge, and names its target by sha or by number."""
    rng, expected, number = random.Random(5), {}, 0
    for length in (1, 2, 3, 4):
        landed = None
        for link in range(length + 1):
            number += 1
            shop.switch(f"b{number}", new=True)
            title = f"Add c{length}" if link == 0 else "Revert the last one"
            said = rng.choice([f"This reverts commit {landed}.", f"Reverts acme/shop#{number - 1}"]) if link else ""
            (shop.drop if link % 2 else shop.add)(f"{title}\n\n{said}", f"c{length}")
            shop.switch("main")
            if squash := rng.random() < 0.5:
                landed = shop.merge(f"b{number}", f"{title} (#{number})\n\n{said}", squash=squash)
            else:
                landed = shop.merge(f"b{number}", f"Merge pull request #{number} from acme/b{number}\n\n{title}")
            expected[number] = REVERTED if (length - link) % 2 else CLEAN
    assert shop.outcomes() == expected
    assert [in_force for *_, in_force in forms(shop.rows[3])] == [False]


def test_a_reland_restores_only_the_same_patch(shop):
    shop.add("Add same (#1)", "same")
    shop.add("Add fixed (#2)", "fixed")
    shop.drop("Revert both (#1, #2) (#3)", "same", "fixed")
    reland = shop.add('Re-land "Add same" (#1) (#4)', "same")
    shop.commit({"fixed.py": shop.code("fixed", 6)}, 'Re-land "Add fixed" (#2) (#5)')
    assert shop.outcomes() == {1: CLEAN, 2: REVERTED, 3: CLEAN, 4: CLEAN, 5: CLEAN}
    shop.revert(reland)
    assert shop.outcomes() == {1: REVERTED, 2: REVERTED, 3: CLEAN, 4: REVERTED, 5: CLEAN}


def test_a_partial_revert_keeps_the_reward_until_the_rest_goes(shop):
    first, second = shop.branch("two", "a", "b")
    shop.merge("two", "Merge pull request #1 from acme/two\n\nAdd two")
    four = shop.add("Add four (#2)", "c", "d", "e", "f")
    shop.revert(first)
    shop.drop(f"Revert some\n\nThis reverts commit {four}.", "c")
    assert shop.outcomes() == {1: CLEAN, 2: CLEAN}
    assert [(row["reward"], row["undone_share"]) for row in shop.rows.values()] == [(1, 0.5), (1, 0.25)]
    shop.revert(second)
    assert shop.outcomes() == {1: REVERTED, 2: CLEAN}


def test_lines_that_had_changed_again_do_not_make_a_revert_partial(shop):
    target = shop.add("Add a (#1)", "a")
    shop.commit({"a.py": shop.code("a", 2) + shop.code("tuned", 2)}, "Tune a")
    shop.drop(f"Revert a\n\nThis reverts commit {target}.", "a")
    assert shop.outcomes() == {1: REVERTED}


def test_a_revert_counts_on_the_branch_where_the_work_landed(shop):
    first, second = shop.add("Add a (#1)", "a"), shop.add("Add b (#2)", "b")
    shop.switch("proposal", new=True)
    shop.revert(first)
    shop.git("switch", "--quiet", "--create", "release-1", "main")
    shop.revert(second)
    shop.revert(shop.add("Backport c (#3)", "c"))
    shop.switch("main")
    assert shop.outcomes() == {1: CLEAN, 2: CLEAN, 3: REVERTED}
    assert shop.rows[3]["base_ref"] == "release-1"


def test_merges_are_undone_whole_and_a_branch_may_undo_its_own_commit(shop):
    _, slip = shop.branch("tidy", "a", "slip")
    shop.switch("tidy")
    shop.revert(slip)
    shop.add("Name a ticket (#90)", "ticket")
    shop.switch("main")
    shop.merge("tidy", "Merge pull request #1 from acme/tidy")
    shop.branch("bad", "b", "c")
    shop.revert(shop.merge("bad", "Merge pull request #2 from acme/bad"), "--mainline=1")
    binary = shop.commit({"logo.png": b"\0\1\2"}, "Add a logo (#3)")
    shop.revert(binary)
    assert shop.outcomes() == {1: CLEAN, 2: REVERTED, 3: REVERTED}
    assert shop.rows[1]["reverts"] == []
