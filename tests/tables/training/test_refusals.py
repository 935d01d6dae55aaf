"""Pairs from a refusal and its retry, and unpaired verdicts."""

import pytest

from sediment_assets.demo.organisation import said, wrote


def test_a_pair_holds_the_two_edits_alone_and_discloses_the_feedback(desk, refuse, made):
    first = refuse("a.py", "limit = 1", "limit = 2", "Make it <b>three</b>.")
    second = desk.session.edit("a.py", "limit = 1", "limit = 3", say="You are right.")
    refuse("b.py", "", "size = 1", feedback=None)
    desk.session.user("[Request interrupted by user for tool use]")
    desk.session.user("Call it length.")
    desk.session.edit("b.py", "", "length = 1")
    (pair, other), skips = made("dpo_retry", desk.imported(policy="sediment-0.6.1"))
    assert pair["prompt"] == [{"role": "user", "content": "Please do the work."}]
    for side, tool in {"rejected": first, "chosen": second}.items():
        function = {"name": "Edit", "arguments": tool["input"]}
        assert pair[side] == [
            {"role": "assistant", "tool_calls": [{"id": tool["id"], "type": "function", "function": function}]}
        ]
    disclosed = [(row["metadata"]["feedback"], row["metadata"]["hidden_messages"]) for row in (pair, other)]
    assert (disclosed, skips) == ([("Make it <b>three</b>.", 2), ("Call it length.", 4)], {})


def test_refusals_that_show_no_preference_give_no_pair(desk, refuse, made):
    session, code = desk.session, desk.code
    session.edit("later.py", "", code("price"))  # written before its refusal, which therefore stands
    refuse("later.py", "", code("price"))
    refuse("question.py", "drop()", "")
    session.edit("question.py", "drop()", "")
    refuse("in_parts.py", "", code("one") + code("two"))
    session.edit("in_parts.py", "", code("one"))
    session.edit("in_parts.py", "# end", code("two"))
    refuse("by_hand.py", "", code("typed"))
    session.edit("by_hand.py", "", code("other"))
    refuse("only_by_hand.py", "", code("alone"))
    desk.commit({"by_hand.py": code("typed"), "only_by_hand.py": code("alone")})
    refuse("import_first.py", "def total():", "def total():\n    log.info('adding')")
    session.edit("import_first.py", "import os", "import os\nimport log")
    build = desk.imported()
    overturned = {"refused_text_applied": 2, "refused_text_shipped": 2}
    assert made("dpo_retry", build) == ([], overturned | {"no_retry": 1, "retry_elsewhere": 1})
    rows, skips = made("kto", build)
    assert [row["metadata"]["feedback"] for row in rows if not row["label"]] == ["No.", "No."]
    assert skips.items() >= overturned.items()


@pytest.mark.parametrize(("policy", "shipped"), [("sediment-0.6.1", []), ("thorough", [(True, "shipped")])])
def test_an_accept_counts_if_a_person_chose_it_or_it_shipped(policy, shipped, desk, refuse, made):
    desk.write("a.py", "price")
    desk.session.edit("b.py", "", desk.code("lost"))
    refuse("c.py", "", desk.code("wrong"))
    rows, skips = made("kto", desk.imported(policy=policy))
    assert [(row["label"], row["metadata"]["label_source"]) for row in rows] == [*shipped, (False, "explicit_reject")]
    assert skips == ({"mostly_not_shipped": 1} if shipped else {"no_label_source": 2})


def test_verdicts_from_a_gateway_need_no_commit(org, lake, made):
    asked = [said("user", "Write it.")]
    good, bad, mixed, unasked = (org.call("s", asked, wrote(f"t{n}", "a.py", f"version = {n}")) for n in range(4))
    org.decide(good)
    org.decide(bad, accepted=False, call_id=bad["model_call_id"])
    org.decide(mixed)
    org.decide(mixed, accepted=False)
    org.decide(unasked, accepted=False, explicit=False)
    org.decide(good, accepted=False, call_id="unknown")
    rows, skips = made("kto", build := lake.build())
    labels = {row["metadata"]["completion_id"]: row["label"] for row in rows}
    assert labels == {good["inference_call_id"]: True, bad["inference_call_id"]: False}
    assert skips == {"mixed_verdicts": 1, "no_label_source": 1}
    assert build.skips("refusals").select("reason", "detail").rows() == [("unmatched_decision_call_id", "unknown")]
