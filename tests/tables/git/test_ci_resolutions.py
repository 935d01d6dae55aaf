from sediment_assets.frames import tally

# The attempts on one commit as (run, attempt, result), and its verdict, reliability and flakiness.
CASES = {
    "a retry is a flake": ([("a", 2, "passed"), ("a", 1, "failed")], ("passed", 0.0, True)),
    "a cancellation keeps the pass": ([("a", 1, "passed"), ("a", 2, "cancelled")], ("passed", 1.0, False)),
    "a timeout is no verdict": ([("a", 1, "timed_out")], (None, None, False)),
    "runs that disagree": ([("a", 1, "failed"), ("b", 1, "passed")], (None, None, False)),
    "no attempt comes first": ([("a", 1, "failed"), ("a", None, "passed"), ("b", 1, "failed")], ("failed", 0.0, True)),
}


def test_verdicts(upstream, org, lake):
    api = org.repository("api")
    for place, (attempts, _) in enumerate(CASES.values()):
        for run, attempt, result in attempts:
            api.ci(result, commit_sha=str(place) * 40, run_id=f"{place}{run}", run_attempt=attempt)
    for attempt, branch in enumerate("ab", 1):
        api.ci("passed", run_id="torn", run_attempt=attempt, branch=branch)
    build = lake.build()
    resolved = build.rows("ci_resolutions").select("verdict", "reliability", "suspected_flake").rows()
    assert dict(zip(CASES, resolved, strict=True)) == {name: expected for name, (_, expected) in CASES.items()}
    assert tally(build.skips("ci_resolutions")) == {"ambiguous_workflow_verdicts": 1, "conflicting_run_identity": 1}
