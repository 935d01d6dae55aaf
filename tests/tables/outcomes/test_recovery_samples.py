import polars as pl
import pytest

from sediment_assets.engine.lakehouse.policies import activate, read_policy
from sediment_assets.explain.reports.recovery_yield import recovery_yield, sizes
from sediment_assets.export.upstream_counters import pair_counters
from sediment_assets.frames import tally
from sediment_assets.tables.outcomes.recovery_samples import changed_lines, recovery_samples
from sediment_assets.tables.training.recovery import recovery
from tests.conftest import inputs_of


def run_ci(repository, result, files, workflow="tests"):
    sha = repository.commit(files)
    repository.ci(result, workflow)
    return sha


def test_only_the_last_failure_and_the_first_pass_make_a_pair(org, lake, work):
    activate(lake.store, read_policy(b"schema_version = 1\nsplit = {by = 'hash', eval_fraction = 0.1}", "hash.toml"))
    api = org.repository("api", "1")
    run_ci(api, "failed", {"a.py": "one\r\n"})
    broken = work(api, "s7")  # which is held out
    api.ci("failed")
    fixed = run_ci(api, "passed", {"a.py": "two\r\n"})
    run_ci(api, "passed", {"a.py": "three\r\n"})
    api.push()
    build = lake.build()
    [row] = lake.shown("recovery", build)
    assert (row["failed_commit_sha"], row["fixed_commit_sha"], row["split"]) == (broken, fixed, "eval")
    assert (row["failed_inference_call_ids"], row["fixed_attribution_evidence"]) == (["s7"], [])
    assert row["failed_attribution_evidence"][0]["session_commit_observation_ids"] == ["observation-001"]

    (patch := org.folder / "fix.patch").write_bytes(row["recovery_diff"].encode())
    api.git("checkout", "--quiet", broken)
    api.git("apply", "--index", str(patch))
    assert api.git("write-tree") == api.git("rev-parse", f"{fixed}^{{tree}}")

    # No facts lead to these.
    given = inputs_of(build, recovery)
    bare = given["recovery_samples"].with_columns(failed_attribution_evidence="fixed_attribution_evidence")
    rows, skips = recovery(
        **given | {"recovery_samples": bare, "call_traits": [block.clear() for block in given["call_traits"]]}
    )
    assert (rows["split"].item(), tally(skips)) == (
        "train",
        {"attribution_evidence_absent": 1, "inference_call_not_found": 1},
    )
    streams, *others = inputs_of(build, recovery_samples).values()
    assert tally(recovery_samples(streams.with_columns(commit_sha=pl.lit(fixed)), *others).skips) == {"same_commit": 1}


def test_each_refused_pair_has_its_reason(upstream, org, lake):
    api = org.repository("api")
    for lines in (200, 201):
        run_ci(api, "failed", {}, f"size-{lines}")
        run_ci(api, "passed", {f"{lines}.txt": "x\n" * lines}, f"size-{lines}")
    older = api.commit({}, "Older")
    run_ci(api, "failed", {}, "backwards")
    api.ci("passed", "backwards", commit_sha=older)
    api.ci("failed", "lost", commit_sha="a" * 40)
    run_ci(api, "passed", {}, "lost")
    api.ci("passed", workflow_path=None)
    api.commit({})
    for attempt, result in enumerate(["failed", "passed"], 1):
        api.ci(result, "flaky", run_id="flaky", run_attempt=attempt)
    api.push()
    api.ci("passed", repo="acme/unmirrored")
    report = recovery_yield(build := lake.build())
    once = [
        "ancestry_check_failed",
        "diff_oversized",
        "not_ancestor",
        "unreliable_ci_resolution",
        "workflow_identity_absent",
    ]
    assert pair_counters(build) == dict.fromkeys(once, 1) | {"mirror_absent": 0}
    assert (report.total_failed_ci_runs, report.recovery_pairs, report.recovery_yield_rate) == (5, 1, 0.2)
    assert (report.diff_size_distribution.kept.max, report.diff_size_distribution.dropped.max) == (200, 201)


@pytest.mark.parametrize(
    ("patch", "count"),
    [
        ("--- a\n+++ b\n@@ -1 +1 @@\n--- c\n+a\f-b\n", 3),
        ("@@\n+a\r\ndiff --git\n--- a\n+++ b\n@@\n-b\n c\n", 2),
        ("", 0),
    ],
)
def test_changed_lines_are_those_of_hunks(patch, count):
    assert changed_lines(patch) == count


def test_sizes():
    found = sizes([200, 0, 7, 3])
    assert (found.median, found.p90, found.histogram) == (5.0, 200, {"0": 1, "1-5": 1, "6-10": 1, "101-200": 1})
