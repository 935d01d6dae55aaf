from sediment_assets.demo.organisation import said
from sediment_assets.frames import tally


def test_a_bucket_gives_its_first_three_pairs(upstream, org, lake):
    api, go = org.repository("api"), [said("user", "go")]
    other = [said("user", "go") | {"finish_reason": "stop"}]
    calls = [
        ("a1", "x", go),
        ("a2", "y", go),
        ("r1", "x", go),
        ("r2", "z", go),
        ("undecided", "u", go),
        ("r3", "w", other),
    ]
    for name, answer, prompt in calls:
        session = "s7" if name == "r2" else name  # s7 is held out
        call = org.call(session, prompt, said("assistant", answer), inference_call_id=name)
        if name != "undecided":
            org.decide(call, accepted=name.startswith("a"))
        api.commit({f"{name}.py": answer})
        api.push(session)
    build = lake.build()
    pairs = [
        (row["chosen"][0]["content"], row["rejected"][0]["content"], row["metadata"]["split"])
        for row in lake.shown("dpo_human", build)
    ]
    assert pairs == [("x", "z", "eval"), ("y", "x", "train")]
    assert tally(build.skips("dpo_human")) == {"bucket_capped": 1, "identical_responses": 1, "no_label_source": 1}


def test_outcome_pairs_follow_clean_ci_verdicts_alone(upstream, org, lake):
    api = org.repository("api")
    for name, results in {"green": ["passed"], "red": ["failed"], "flaky": ["failed", "passed"]}.items():
        org.decide(org.call(name, [said("user", "go")], said("assistant", name), inference_call_id=name), name == "red")
        api.commit({"a.py": name})
        api.push(name)
        for attempt, result in enumerate(results, 1):
            api.ci(result, run_id=name, run_attempt=attempt)
    build = lake.build()
    [pair] = (
        build.rows("dpo_outcome").select("chosen_completion_id", "rejected_completion_id", "confidence_margin").rows()
    )
    assert pair == ("green", "red", -0.7)
    assert tally(build.skips("dpo_outcome")) == {"unreliable_ci_resolution": 1}
