import json
import subprocess

import pytest

from sediment_assets.demo.organisation import said
from sediment_assets.frames import tally

ACCEPT, REJECT, AUTO = {}, {"accepted": False}, {"explicit": False}
PASS, FAIL, FLAKE = [("a", 1, "passed")], [("a", 1, "failed")], [("a", 1, "failed"), ("a", 2, "passed")]
ROW, INELIGIBLE, FLOOR = None, "no_eligibility_source", "below_confidence_floor"


def retained(score, **more):
    return AUTO | {"edit_retention_score": score} | more


# Decisions and CI attempts; then the confidence, and why sft_curated and sft_verified give no row.
EVIDENCE = {
    "accepted": ([ACCEPT], [], 1.0, ROW, INELIGIBLE),
    "accepted, failed": ([ACCEPT], FAIL, 0.7, "resolved_ci_failure", "resolved_ci_failure"),
    "accepted, flaky": ([ACCEPT], FLAKE, 0.0, FLOOR, "unreliable_ci_resolution"),
    "accepted and refused": ([ACCEPT, REJECT], PASS, 0.0, "explicit_reject", "explicit_reject"),
    "passed": ([], PASS, 0.66, INELIGIBLE, ROW),
    "applied, passed": ([AUTO], PASS, 0.7260000000000001, INELIGIBLE, ROW),
    "retained": ([retained(0.8)], [], 0.636, ROW, INELIGIBLE),
    "partly retained": ([retained(0.9), retained(0.2)], [], 0.5640000000000001, FLOOR, INELIGIBLE),
    "retained by codex": ([retained(0.9, agent_harness="codex")], [], 0.6, ROW, INELIGIBLE),
    "dismissed, passed": ([AUTO | REJECT], PASS, 0.5940000000000001, INELIGIBLE, FLOOR),
    "nothing": ([], [], None, INELIGIBLE, INELIGIBLE),
}


def test_evidence(upstream, org, lake):
    api = org.repository("api", "1")
    for number, (name, (decisions, attempts, *_)) in enumerate(EVIDENCE.items()):
        call = org.call(name, [said("user", "go")], said("assistant", f"code{number}"), inference_call_id=name)
        for decision in decisions:
            org.decide(call, **decision)
        api.commit({"a.py": f"code{number}"})
        api.push(name)
        for run, attempt, result in attempts:
            api.ci(result, run_id=f"{name}{run}", run_attempt=attempt)
    build = lake.build()
    confidences = dict(build.rows("labels").select("inference_call_id", "confidence").rows())
    assert confidences == {name: case[2] for name, case in EVIDENCE.items()}
    for place, recipe in enumerate(["sft_curated", "sft_verified"], 3):
        for table in (recipe, f"diff_{recipe}"):
            reasons = dict(build.skips(table).select("inference_call_id", "reason").rows())
            reasons |= dict.fromkeys(build.rows(table)["completion_id"], ROW)
            assert reasons == {name: case[place] for name, case in EVIDENCE.items()}, table


@pytest.fixture
def crlf_commit(org):
    """An accepted call that wrote two CRLF files of a commit, which passed CI. Gives the repository."""
    api = org.repository("api")
    api.commit({"a.py": "first\r\nlast\r\n"})
    api.push()
    org.decide(org.call("s", [said("user", "go")], said("assistant", "alpha beta")))
    api.commit({"a.py": "first\r\nalpha beta\r\nlast\r\n", "b.py": "beta alpha\r\n"})
    api.push("s")
    api.ci("passed")
    return api


def test_a_call_is_one_row_however_many_files_it_won(crlf_commit, lake):
    build = lake.build()
    assert (build.rows("sft_curated").height, tally(build.skips("sft_curated"))) == (1, {"duplicate_completion": 1})


def test_patches_of_crlf_files_apply_and_reproduce_the_commit(crlf_commit, lake, sediment, tmp_path):
    lake.publish()
    sediment("export", "diff-sft", "--out", "out")
    sediment("export", "rlvr", "--target", "sediment", "--out", "out")
    diff, task = (json.loads(next(tmp_path.glob(f"out/{stem}.*")).read_text()) for stem in ("diff_sft", "tasks"))
    head, tree = crlf_commit.head, crlf_commit.git("rev-parse", "HEAD^{tree}")
    for patch in (diff["completion"][0]["content"], task["reference_patch"]):
        crlf_commit.git("reset", "--hard", f"{head}~")
        subprocess.run(["git", "apply", "--index"], input=patch.encode(), cwd=crlf_commit.path, check=True)
        assert crlf_commit.git("write-tree") == tree
