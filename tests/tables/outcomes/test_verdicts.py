"""What counts as a pass: of a commit, of a session and of a fix."""

import json

from sediment_assets.demo.organisation import said
from sediment_assets.frames import tally
from sediment_assets.ingest.files import ingest

# How the runs of the tests end, beside a green linter, and the commit's verdict.
RUNS = {
    ("passed",): "passed",
    ("failed",): "failed",
    ("timed_out",): None,
    ("cancelled",): None,
    ("error",): None,
    ("unknown",): None,
    ("skipped",): "passed",
    ("cancelled", "passed"): "passed",
    ("timed_out", "passed"): "passed",
    ("passed", "cancelled"): "passed",
    ("passed", "timed_out"): None,
    ("failed", "timed_out"): "failed",
    ("cancelled", "skipped"): None,
}


def verdicts(build):
    return dict(build.rows("rollout_commits").filter("selected").select("session_id", "verdict").rows())


def test_a_green_linter_is_no_pass_by_itself(team):
    for number, results in enumerate(RUNS):
        team.api.ci("passed", "lint", commit_sha=f"{number + 1:040}")
        for result in results:
            team.api.ci(result, commit_sha=f"{number + 1:040}")
    assert dict(zip(RUNS, team.build().rows("ci_resolutions")["verdict"], strict=True)) == RUNS
    assert tally(team.built.skips("ci_resolutions")) == {"ci_unfinished": 6}
    assert team.build("sediment-0.6.1").rows("ci_resolutions")["verdict"].to_list()[:3] == ["passed", None, "passed"]


def test_tests_that_still_wait_are_no_pass_until_they_end(lake, tmp_path):
    def verdict(*runs):
        (file := tmp_path / "runs.json").write_text(json.dumps(runs))
        ingest(lake.store, [str(file)])
        return lake.build().rows("ci_resolutions")["verdict"].item()

    def run(number, conclusion, event="push"):
        url = f"https://git.example.invalid/acme/api/actions/runs/{number}"
        named = {"databaseId": number, "workflowDatabaseId": number, "url": url, "event": event}
        return named | {"headSha": "a" * 40, "conclusion": conclusion}

    lake.store.claim("acme")
    assert verdict(run(1, "success"), run(2, "")) is None
    assert verdict(run(2, "success"), run(3, "", "schedule"), run(4, "failure", "repository_dispatch")) == "passed"


def test_a_session_is_judged_by_its_last_commit_alone(team):
    for session, result in {"red": "failed", "hung": "timed_out", "untested": None, "green": "passed"}.items():
        team.ship(session)
        team.write(session, f"{session}_more")
        team.commit(f"{session}_more", tests=result, lint=result and "passed")
    assert verdicts(team.build()) == {"red": "failed", "green": "passed"}
    team.check(["green"], ["rlvr_tasks", "swe_bench_tasks", "rlvr_rollouts", "nemo_gym_rollouts"])
    assert set(team.built.rows("nemo_gym_rollouts").filter(reward=0)["session_id"]) == {"red"}
    for table in ("sft_shipped", "kto", "sft_curated", "sft_verified", "sft_trajectories"):
        assert team.reasons(table, "red") == {"resolved_ci_failure"}
    assert team.reasons("sft_verified", "hung") == {"ci_unfinished"}


def test_a_pass_does_not_cover_for_another_repository_or_branch(team, org):
    web = org.repository("web", "2")
    web.commit({"page.py": "x"})
    web.push("two_repositories")
    web.ci("failed")
    team.ship("two_repositories")
    team.api.switch("left", new=True)
    team.ship("two_branches", tests="failed")
    team.api.switch("main")
    team.write("two_branches", "other")
    team.commit("other")
    assert verdicts(team.build()) == {"two_repositories": "failed", "two_branches": "passed"}
    team.check([], ["nemo_gym_rollouts", "sft_trajectories"], two_branches="resolved_ci_failure")


def test_commits_go_by_ancestry_whatever_their_clocks_say(team, org):
    names = [f"step{number}" for number in range(6)]
    for name in names:
        team.write("work", name)
    moment, shas = org.now, []
    for number, name in enumerate(names):
        team.api.clock = lambda number=number: moment.replace(minute=0 if number == 5 else 1)
        shas.append(team.commit(name, tests=None))
    for sha in reversed(shas):  # the last run to end is that of the first commit
        team.api.ci("passed" if sha == shas[-1] else "failed", commit_sha=sha)
    assert team.build().rows("rollout_commits")["commit_sha"].to_list() == shas
    assert team.built.rows("swe_bench_tasks")["patch"].item().count("diff --git") == 6
    assert team.built.rows("recovery").select("failed_commit_sha", "fixed_commit_sha").rows() == [tuple(shas[-2:])]


def test_a_task_holds_nobody_elses_commits(team):
    team.ship("work")
    team.ship("between")
    team.write("work", "more")
    team.commit("more")
    team.build()
    team.check(["between"], ["rlvr_tasks", "swe_bench_tasks"], work="others_commits_in_range")


def test_a_recovery_ends_in_a_pass_that_stands(team):
    for name, others in {"red": {"lint": "failed"}, "hung": {"e2e": "timed_out"}, "undone": {}, "true": {}}.items():
        team.commit(f"{name}_bug", tests="failed")
        fix = team.commit(f"{name}_fix", **others)
        if name == "undone":
            team.revert(fix)
    assert team.build().rows("recovery")["fixed_commit_sha"].to_list() == [fix]
    assert tally(team.built.skips("recovery")) == {"resolved_ci_failure": 1, "ci_unfinished": 1, "reverted": 1}


def test_a_task_is_what_the_person_asked_and_not_what_the_client_added(team, org):
    added = said("user", "<environment_context>bash</environment_context>")
    asked = {"role": "user", "parts": added["parts"] + said("user", "Fix the cart.")["parts"]}
    for session, history in {"asked": [added, asked], "unasked": [added]}.items():
        org.call(session, history, said("assistant", "Done."))
        team.commit(session, by=[session])
    assert team.build().rows("swe_bench_tasks")["problem_statement"].to_list() == ["Fix the cart."]
    assert team.reasons("swe_bench_tasks", "unasked") == {"promptless"}
