"""The rules of verified_tasks, on synthetic verifications."""

import polars as pl

from sediment_assets.demo.organisation import said, wrote
from sediment_assets.facts.repositories import LEGACY
from sediment_assets.frames import tally


def code(name):
    return "".join(f"{name}_{number} = compute_{name}({number + 2})\n" for number in range(4))


def change(shop, name, message="Change it", test="assert True\n", files=None, **found):
    shop.org.wait(minutes=10)
    sha = shop.commit({f"{name}.py": code(name), f"test_{name}.py": test} | (files or {}), message)
    shop.push()
    shop.org.verified(shop, LEGACY + shop.fields["repo"], [f"test_{name}.py::test_it"], **found)
    return sha


class Talk:
    def __init__(self, org, session):
        self.org, self.session, self.history = org, session, []

    def turn(self, words, writes=None):
        self.org.wait(minutes=1)
        reply = wrote(self.org.new_id("tool"), f"{writes}.py", code(writes)) if writes else said("assistant", "Well.")
        self.history.append(said("user", words))
        call = self.org.call(self.session, self.history, reply)
        self.history.append(reply)
        if writes:
            self.org.decide(call)
        return call


def test_statements_and_skips(org, lake):
    shop, talk = org.repository("shop"), Talk(org, "chat")
    talk.turn("<system_instruction>You are in an app.</system_instruction>\nWhy is the cart's total wrong?")
    talk.turn("yes, do it", writes="cart")
    cart = change(shop, "cart", files={"pyproject.toml": "[project]\n", "NEWS.md": "Totals.\n"})
    talk.turn("commit and push")
    talk.turn("Now give the till a drawer.", writes="till")
    till = change(shop, "till")
    talk.turn("ok, go ahead", writes="bare")
    bare = change(shop, "bare")
    talk.turn("Something for later.")

    (late := Talk(org, "late")).turn("<system_instruction>A file is attached.</system_instruction>", writes="bags")
    late.turn("Mention it in the guide too.", writes="guide")
    bags = change(shop, "bags", "Sell paper bags", files={"guide.py": code("guide")})
    alone = change(shop, "alone", "Charge for bags\n\nEach costs a coin.\n\nSigned-off-by: A <a@example.test>")
    shop.switch("topic", new=True)
    pulled = change(shop, "pulled")
    shop.merge_pull_request(1, "topic")
    shop.report_pull_request(1, "merged", title="Offer gift wrap", body="<!-- Say why -->\r\nPeople ask for it.")

    change(shop, "mute", "Merge branch 'stable'")
    change(shop, "secret", test='HOME = "/home/margaret/.shop.toml"\n')
    change(shop, "picture", files={"tests/logo.png": b"\0\1"})
    change(shop, "breaking", result="failed")
    change(shop, "untested", fail_to_pass=[], no_task="no_fail_to_pass")
    change(shop, "undone")
    shop.git("revert", "--no-edit", "HEAD")
    shop.commit({"alone.py": None, "test_alone.py": None, "other.py": code("other")})
    change(shop, "alone", "Charge for bags once more")

    build = lake.build()
    tasks = {task["commit"]: task for task in build.published("verified_tasks").to_dicts()}
    assert {sha: (task["statement_source"], task["statement"]) for sha, task in tasks.items()} == {
        cart: ("user", "Why is the cart's total wrong?"),
        till: ("user", "Now give the till a drawer."),
        bare: ("user", "ok, go ahead"),
        bags: ("commit", "Sell paper bags"),
        alone: ("commit", "Charge for bags\n\nEach costs a coin."),
        pulled: ("pull_request", "Offer gift wrap\n\nPeople ask for it."),
    }
    assert [sha for sha, task in tasks.items() if task["flags"]] == [bare]
    assert [tasks[sha]["session_id"] for sha in (cart, alone)] == ["chat", None]
    assert [tasks[cart][part].count("diff --git") for part in ("patch", "test_patch")] == [2, 2]
    assert "pyproject.toml" in tasks[cart]["test_patch"]
    reasons = ["no_statement", "changed_by_redaction", "unsupported_diff_section", "breaks_tests", "no_fail_to_pass"]
    skips = tally(build.skips("task_candidates", "verified_tasks"))
    assert skips == dict.fromkeys([*reasons, "reverted", "repeated_task"], 1)


def test_the_holdout_and_a_quarantine(org, lake):
    shop = org.repository("shop")
    for number in range(5):
        change(shop, f"part{number}", f"Add part {number}")
    sides = ["train"] * 4 + ["eval"]
    assert lake.build().rows("verified_tasks")["split"].to_list() == sides

    for name in "abcde":
        call = Talk(org, name).turn(f"Give the shop a section {name}, behind the till.", writes=name)
        change(shop, name)
    change(shop, "late", "Add a late part")
    assert lake.build().rows("verified_tasks")["split"].to_list() == ["train"] * 5 + sides + ["eval"]

    hidden = {"fact_table": "inference_calls", "fact_id": call["inference_call_id"], "action": "quarantine"}
    org.add("quarantine_records", hidden | {"reason": "private"})
    rows = lake.build().rows("verified_tasks")
    assert rows.filter(
        pl.col("statement").str.contains("section e") | pl.col("patch").str.contains("compute_e")
    ).is_empty()


def test_swe_bench_has_a_session_once_and_under_an_id_fit_for_a_container(org, lake):
    shop = org.repository("shop")
    for session, verified in (("team/cart", False), ("till", True)):
        Talk(org, session).turn(f"Do {session}.", writes=(name := session[-4:]))
        sha = change(shop, name, **{} if verified else {"fail_to_pass": [], "no_task": "no_fail_to_pass"})
        shop.push(session)
        shop.ci("passed")
    rows = lake.build().published("swe_bench_tasks").sort("instance_id")
    assert [name.rpartition("-")[0] for name in rows["instance_id"]] == ["acme-team-cart", "acme__shop"]
    assert rows["FAIL_TO_PASS"].to_list() == [None, ["test_till.py::test_it"]]
    assert rows["verdict_source"].to_list() == ["ci", "ci"]
    upstream = lake.build("sediment-0.6.1").rows("swe_bench_tasks")["instance_id"].to_list()
    assert (upstream[0].startswith("acme-team/cart-"), upstream[1:]) == (True, [f"acme-till-{sha[:7]}"])
