import json

import pytest

from sediment_assets.demo.organisation import said
from sediment_assets.explain.reports.diagnostics import dataset_diagnostics
from sediment_assets.explain.reports.lifecycle import lifecycle
from sediment_assets.explain.reports.model import model_report
from sediment_assets.explain.reports.proportions import proportion, with_tests
from sediment_assets.explain.reports.shapes import Comparison

REPORTS = ["lifecycle", "merge-retention", "abandonment", "recovery-yield", "model", "dataset-diagnostics"]
REPORTS += ["attribution-share", "label-confidence-inspection"]


def test_the_lifecycle_counts_each_accepted_call_as_far_as_it_got(upstream, org, lake, edit, work):
    api = org.repository("api", "1")
    edit("uncommitted", model=None)
    work(api, "unmerged")
    api.switch("feature", new=True)
    results = {"untested": [], "cancelled": ["cancelled"], "red": ["failed"], "green": ["passed"]}
    for session, runs in (results | {"torn": ["passed", "failed"]}).items():
        work(api, session)
        for number, result in enumerate(runs):
            api.ci(result, f"w{number}", workflow_name="CI \ud800")
    api.merge_pull_request(1, "feature", squash=True)
    report = lifecycle(lake.build())
    funnel = report.accepted_work
    stages = [funnel.attributed, funnel.pull_request_membership, funnel.ci_linked, funnel.ci_verdict]
    assert [(stage.count, stage.denominator) for stage in stages] == [(6, 7), (5, 6), (4, 5), (2, 4)]
    assert (funnel.coverage.ambiguous, funnel.examples[-1].session_ids) == ({"ambiguous_ci_verdict": 1}, ["red"])
    assert report.stratum_skips == {
        "missing_model": 1,
        "missing_repository": 1,
        "missing_workflow": 3,
        "multiple_workflows": 1,
    }
    assert (report.strata[-1].value[-5:], report.strata[-1].accepted_calls) == ("|CI \ud800", 3)


def test_the_commands_print_tables_and_json(org, lake, sediment, edit, work, tmp_path):
    api = org.repository("api", "1")
    api.switch("feature", new=True)
    work(api, "merged", model="[red]\x1b", model_provider="p", input_tokens=2, output_tokens=1)
    api.merge_pull_request(1, "feature")
    edit("dropped")
    org.wait(days=5)
    api.commit({})
    api.push()
    lake.publish("thorough")

    def report(*args):
        return sediment("report", *args, "--policy", "thorough")

    for name in REPORTS:
        ran = report(name)
        assert (ran.code, "─" in ran.out, "\x1b" in ran.out, ran.err) == (0, True, False, "")
    assert report("merge-retention", "--json", "--rows-out", "out/rows.jsonl", "--org", "acme").json["scored_rows"] == 1
    assert json.loads((tmp_path / "out/rows.jsonl").read_text())["session_id"] == "merged"
    for options in (["--sensitivity", "--knob", "baseline_confidence", "--values", "0.5"], ["--latency-buckets", 9]):
        assert "─" in report("label-confidence-inspection", *options).out
    for options in (
        ["--knob", "baseline_confidence"],
        ["--sensitivity", "--knob", "x"],
        ["--sensitivity", "--values", 1],
    ):
        assert report("label-confidence-inspection", *options).code == 2
    assert "serves the organisation acme" in report("lifecycle", "--org", "other").err
    assert report("abandonment", "--json").json["abandoned_sessions"] == []
    [session] = report("abandonment", "--json", "--grace-horizon-days", 4).json["abandoned_sessions"]
    assert session["session_id"] == "dropped"

    price = {"model_provider": "p", "model": "[red]\x1b", "currency": "USD", "effective_from": None}
    price |= {"effective_until": None, "input_per_million_tokens": "0.1", "output_per_million_tokens": "0.1"}
    (tmp_path / "prices.json").write_text(json.dumps({"version": 1, "manifest_id": "list", "prices": [price]}))
    ran = report("model", "--prices", "prices.json", "--compare", "model-a", "absent")
    assert ("0.0000003" in ran.out, "too little data" in ran.out, "absent" in ran.err) == (True, True, True)
    assert len(report("model", "--compare-all", "--json").json["comparisons"]) == 3
    assert [report("model", *args).code for args in (["--compare", "a", "a"], ["a", "b"], ["--prices", "no"])] == [
        2,
        2,
        1,
    ]


def test_an_empty_lakehouse_has_empty_reports(lake, sediment):
    lake.publish()
    found = {name: sediment("report", name, "--json").json for name in REPORTS}
    assert (found["abandonment"]["as_of"], found["lifecycle"]["strata"], found["model"]["models"]) == (None, [], [])
    assert sediment("report", "model", "--since-days", 1, "--compare-all").code == 0


def test_a_model_is_judged_by_calls_commits_and_decisions(org, lake, edit, work, code):
    api = org.repository("api", "1")
    work(api, "old", model="a")
    api.ci("failed", "lint")
    org.wait(days=3)
    for session in ("one", "two"):
        call = edit(session, model="a")
    org.about_edit("edit_observations", call, applied_text=code("two"), observed_file_text="")
    api.commit({"one.py": code("one"), "two.py": code("two")})
    api.push("one", "two")
    api.ci("passed")
    org.decide(org.call("refused", [said("user", "Go.")], said("assistant", "No."), model="a"), accepted=False)
    org.call("nameless", [said("user", "Go.")], said("assistant", "No."), model=None)
    build = lake.build()

    def rates(row):
        return [(share.count, share.total) for share in (row.attribution_rate, row.ci_pass_rate, row.acceptance_rate)]

    named, nameless = model_report(build).models
    assert (rates(named), rates(nameless), nameless.model) == ([(3, 4), (1, 2), (3, 4)], [(0, 1), (0, 0), (0, 0)], None)
    assert (named.fates, named.failures_by_workflow) == ({"deleted": 1, "unmodified": 2}, {"lint": 1})
    recent = model_report(build, since_days=2)
    assert rates(recent.models[0]) == [(2, 3), (1, 1), (2, 3)]
    assert recent.abandonment.derivation_skipped == {"reached_a_commit": 2, "no_accepted_decision": 1}


def test_the_statistics_agree_with_sums_by_hand():
    def pair(first, second):
        names = {"metric": "ci_pass_rate", "first_model": "a", "second_model": "b"}
        return Comparison(first=proportion(*first), second=proportion(*second), **names)

    apart, empty, alike = with_tests([pair((5, 5), (0, 5)), pair((1, 1), (0, 0)), pair((1, 2), (1, 2))])
    low = 5 / (5 + 1.959964**2)
    assert (apart.first.low, apart.low, apart.high) == pytest.approx((low, 1 - 2**0.5 * (1 - low), 1))
    assert (apart.p_value, apart.adjusted_p_value) == pytest.approx((2 / 252, 4 / 252))
    assert [test.significant for test in (apart, empty, alike)] == [True, None, False]


def test_diagnostics_find_leaks_and_near_duplicates(upstream, org, lake):
    api = org.repository("api")
    task = "please add a test for the parser of dates and times"
    for session, words in {"s1": task, "s7": task, "s2": f"{task} now", "s3": "something else"}.items():
        for accepted in (True, False):
            name = f"{session}_{accepted}"
            prompt = [said("system", " ".join(f"rule{number}" for number in range(99))), said("user", words)]
            org.decide(org.call(session, prompt, said("assistant", name), inference_call_id=name), accepted)
            api.commit({f"{name}.py": name})
        api.push(session)
    build = lake.build()
    report = dataset_diagnostics(build, build.messages)
    assert (report.sft.by_split, report.sft.leak_examples) == ({"train": 3, "eval": 1}, [["s7_True", "s1_True"]])
    buckets = report.dpo_buckets
    assert (report.dpo.rows, buckets.sizes.count, buckets.capped, buckets.near_duplicates) == (5, 3, 1, 2)
    [pair] = buckets.near_duplicate_examples
    assert (pair.inference_call_ids, pair.similarity) == (["s1_True", "s2_True"], 11 / 12)


def test_reports_follow_the_policy_and_the_time_of_the_facts(org, lake, sediment, edit, work):
    """The facts are of January 2026, so by the clock this edit was abandoned long ago."""
    work(org.repository("api", "1"), "kept")
    edit("waiting")
    lake.publish()
    lake.publish("thorough")
    found = [
        sediment("report", "abandonment", "--json", "--policy", policy).json
        for policy in ("sediment-0.6.1", "thorough")
    ]
    assert found[0] != found[1]
    assert found[1]["abandoned_sessions"] == []
    assert lake.build("thorough").rows("session_outcomes").filter(session_id="waiting")["status"].item() == "in_flight"
