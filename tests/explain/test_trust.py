"""The reports that say how far attribution and labels can be trusted."""

import pytest

from sediment_assets.explain.reports.attribution_share import attribution_share
from sediment_assets.explain.reports.confidence import KNOBS, latencies, sample, sensitivity, weighed


def test_links_that_stop_or_thin_out_raise_an_alert(upstream, org, lake, edit, code):
    plans = {"steady": ("NN", "NJ"), "stopped": ("N", "JU"), "thinning": ("NNNNNNNN", "NJJJJJJJ")}
    repositories = {name: org.repository(name, str(number)) for number, name in enumerate(plans, 1)}
    for window in (0, 1):
        org.wait(days=10)
        for name, repository in repositories.items():
            for number, kind in enumerate(plans[name][window]):
                edit(session := f"{name}{window}{number}")
                repository.commit({f"{session}.py": "pass\n" if kind == "U" else code(session)})
                repository.push(*[session] * (kind == "N"))
    report = attribution_share(build := lake.build(), margin=0.35)
    counts = [(row.git_notes_attributed, row.jaccard_attributed, row.unattributed) for row in report.current]
    assert counts == [(1, 1, 0), (0, 1, 1), (1, 7, 0)]
    assert [row.agent_plausible_commits for row in report.baseline] == [2, 1, 8]
    alerts = [(alert.repo, alert.kind) for alert in report.alerts]
    assert alerts == [("acme/stopped", "zero_share_nonzero_activity"), ("acme/thinning", "sustained_decline")]
    cautious = attribution_share(build, margin=0.1, baseline_days=10**7)
    assert (cautious.min_cases_for_decline_verdict, len(cautious.alerts)) == (97, 1)


def test_confidence_is_sampled_by_evidence_and_tried_with_other_weights(upstream, org, lake, work):
    api = org.repository("api", "1")
    for number, (explicit, runs) in enumerate(
        [(True, "p")] * 3 + [(True, "f"), (True, "fp"), (False, "p"), (False, "")]
    ):
        work(api, f"s{number}", explicit=explicit)
        for attempt, run in enumerate(runs, 1):
            api.ci("passed" if run == "p" else "failed", run_id=str(number), run_attempt=attempt)
    for seconds, decision in enumerate(org.facts["developer_decisions"]):
        decision["occurred_at"] += (decision["captured_at"] - decision["occurred_at"]) * seconds
    build = lake.build()
    labels, usual = build.rows("labels"), {knob: value for knob, (value, _) in KNOBS.items()}
    assert labels.select(weighed(usual)).to_series().to_list() == pytest.approx(labels["confidence"].to_list())

    drawn = sample(build, "sft_curated", 4)
    assert len({(row.decision_branch, row.ci_bucket) for row in drawn.rows}) == len(drawn.strata) == 4
    assert all(f"{row.session_id}_0 = " in row.completion_snippet for row in drawn.rows)

    grids = {"explicit_accept_confidence": [0.5], "ci_resolution.suspected_flake_reliability": [1.0]}
    trials = sensitivity(build, "sft_curated", grids, 0.6).trials
    assert [(each.affected_labels, each.sft_eligible_count, each.sft_eligible_delta) for each in trials] == [
        (4, 0, -3),
        (1, 4, 1),
    ]
    buckets = latencies(build, 2).buckets
    assert [(each.decisions, each.min_latency_ms, each.max_latency_ms) for each in buckets] == [
        (3, 0, 2000),
        (4, 3000, 6000),
    ]
