"""The job that runs a repository's tests."""

from tests.verify.conftest import checks, verdicts


def test_the_job_deals_out_each_round_of_runs(org, launch, tmp_path, monkeypatch):
    monkeypatch.setenv("SEDIMENT_VERIFY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("SEDIMENT_SHARDS", "2")
    repo = org.repository("shop")
    repo.commit({"other": ""})
    commit = repo.commit({"feature": "", "tests/new": ""})
    choice = {"repo": str(repo.path), "commits": "2", "test": checks(new="test -e feature", old="true"), "repeats": 1}
    result = launch("verify", config={"ops": {"choose_commits": {"config": choice}}})
    steps = {event.step_key for event in result.get_step_success_events()}
    assert result.success
    assert steps >= {"run_commits[0]", "run_commits[1]", "run_parents[0]", "run_repeats[1]", "judge"}
    assert verdicts()[commit]["fail_to_pass"] == ["new"]
