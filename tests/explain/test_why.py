"""`sediment why`."""

import json

from sediment_assets.demo.organisation import said, wrote
from sediment_assets.demo.story import plant
from sediment_assets.engine.catalog import TABLES, TRAINING
from sediment_assets.engine.table import Doubt
from sediment_assets.explain.show import table_lines
from sediment_assets.explain.why.reasons import UNDECLARED, account, all_calls, held_calls, reasons_for
from sediment_assets.frames import CALL


def check_every_call(build):
    """Held against the rows as they are exported, and against `skips`."""
    calls = all_calls(build)
    assert sorted(calls[CALL]) == sorted(build.rows("inference_calls")[CALL])
    for table in TRAINING:
        held = held_calls(build.rows(table).lazy(), calls).collect()
        reasons = reasons_for(build, TABLES[table], calls)
        doubts = [reason for reason, meaning in TABLES[table].skips.items() if isinstance(meaning, Doubt)]
        assert sorted({*held[CALL]}.symmetric_difference(reasons[CALL])) == sorted(calls[CALL]), table
        lines = list(table_lines(build.store, table, lambda: build, None)[1])
        skips = build.skips(table)
        for call, session in calls.select(CALL, "session_id").rows():
            name = f"-{session}-" if table in ("rlvr_tasks", "swe_bench_tasks") else json.dumps(call)
            rows = [number for number, line in enumerate(lines, 1) if name in line]
            assert sorted(held.filter(inference_call_id=call)["row"]) == rows, (table, call)
            recorded = {*skips.filter(inference_call_id=call)["reason"]}.difference(doubts)
            if recorded and not rows:
                assert {*reasons.filter(inference_call_id=call)["reason"]} == recorded, (table, call)
    for table in TABLES:
        if (made := account(build, table)).held is not None:
            assert made.held + sum(reason.count for reason in made.left_out) == calls.height, table
            assert not [each for each in made.left_out if each.reason == "not_selected" or each.meaning == UNDECLARED]


def test_the_demo_is_explained(lake, sediment):
    plant(lake.store)
    lake.ingest = lambda: None
    build = lake.publish()
    check_every_call(build)
    check_every_call(lake.build("sediment-0.6.1"))

    call = build.rows("sft_verified").filter(session_id="cart-total").row(0, named=True)
    told = sediment("why", call[CALL], "--json").json
    assert (told["kind"], list(told["tables"])) == ("call", TRAINING)
    assert len(told["tables"]["dpo_human"]["rows"]) == 1
    assert told["tables"]["dpo_outcome"]["reasons"][0]["reason"] == "no_rival"
    [holder] = told["builds"]
    assert (holder["build_id"], "sft_verified" in holder["tables"]) == (build.snapshot.build_id, True)
    arithmetic = "1 (explicit_accept) x 1.1 (CI passed) x 1 (reliability) x 1 (attribution) = 1 (the limit)"
    assert arithmetic in sediment("why", "tool-002").out

    commit, pull = (sediment("why", name, "--json").json for name in (call["commit_sha"][:8], "Demo/shop#1"))
    assert [(each["kind"], each["id"]) for each in (commit, pull)] == [
        ("commit", call["commit_sha"]),
        ("pull_request", "demo/shop#1"),
    ]
    assert [row["pr_number"] for row in commit["evidence"]["pr_outcomes"]] == [1]
    assert pull["tables"]["sft_verified"] == commit["tables"]["sft_verified"] == told["tables"]["sft_verified"]

    hidden = sediment("why", "paste", "--json").json
    assert list(hidden["evidence"]) == ["quarantine_records"]
    assert {reason["reason"] for table in hidden["tables"].values() for reason in table["reasons"]} == {"quarantined"}
    assert "no call, session, commit or pull request" in sediment("why", "nothing").err


def told(made):
    return {reason: count for reason, _, count in made.left_out}


def test_an_empty_table_says_why(org, lake):
    org.decide(org.call("s", [said("user", "Add it.")], wrote("t1", "a.py", "total = price * count")))
    org.call("s", [said("user", "Explain it.")], said("assistant", "It multiplies."))
    build = lake.build()
    made = account(build, "sft_shipped")
    assert (made.rows, made.held, told(made)) == (0, 0, {"in_no_commit": 1, "no_judged_edit": 1})
    assert told(account(build, "fates")) == {"not_measured": 2}
    made = account(build, "ci_resolutions")
    assert (made.held, "ci_outcomes" in made.empty_inputs) == (None, True)
    assert told(account(lake.build("sediment-0.6.1"), "sft_shipped")) == {"recipe_off": 2}


def test_the_skip_of_a_pair_explains_both_its_calls(org, lake):
    api = org.repository("api")
    for session, accepted in {"one": True, "two": False}.items():
        org.decide(org.call(session, [said("user", "Add it.")], said("assistant", "x")), accepted=accepted)
        api.commit({f"{session}.py": "x"})
        api.push(session)
    assert told(account(lake.build("sediment-0.6.1"), "dpo_human")) == {"identical_responses": 2}
