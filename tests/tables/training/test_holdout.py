"""Related sessions stay on one side, and the check tells when they do not."""

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from sediment_assets.demo.organisation import said, wrote
from sediment_assets.export.bundle.files import open_bundle, write_bundle
from sediment_assets.export.bundle.shapes import Scope
from sediment_assets.tables.sessions.session_splits import session_groups, session_starts, side_of
from tests.conftest import run_checks

HELD, *OTHERS = "s7", "s1", "s2", "s3", "s4", "s5"


def test_relatives_follow_the_earliest_of_them(org, lake, tmp_path):
    assert [side_of(session, 0.1) for session in (HELD, *OTHERS)] == ["eval"] + ["train"] * 5
    twin, fork, resumed, stranger, forks_twin = OTHERS

    def work(session, *words):
        asked = [said("user", text) for text in words]
        org.decide(org.call(session, asked, wrote(org.new_id("tool"), "a.py", "x = 1")))

    org.call(HELD, [said("user", "Make up a title.")], said("assistant", "Prices"))
    work(HELD, "Fix the prices.")
    work(HELD, "Search the code.")  # a subagent
    work(HELD, "So far: the prices.")  # after a compaction
    since = org.now
    work(twin, "Fix the prices.")
    work(fork, "<command-name>/clear</command-name>", "Try it another way.")
    org.add("session_origins", {"session_id": fork, "origin_id": HELD})
    work(forks_twin, "Try it\r\nanother way. ")
    work(resumed, "So far: the prices.")
    org.call(stranger, [said("user", "Make up a title.")], said("assistant", "Tax"))
    work(stranger, "<command-name>/clear</command-name>", "Add tax.")

    (hashed := tmp_path / "hash.toml").write_text("schema_version = 1\nsplit = {by = 'hash', eval_fraction = 0.1}")
    apart, together = lake.build("sediment-0.6.1"), lake.build(str(hashed))
    assert {*apart.rows("kto").filter(split="eval")["session_id"]} == {HELD}
    leaks = run_checks(apart)["no_leak_into_eval"]
    assert f"kto shares a prompt with train rows in 2 of its eval rows, as in one of the session {HELD}" in leaks
    assert any(leak.startswith("rlvr_rollouts shares a session or its relative") for leak in leaks)
    for table in ("kto", "rlvr_rollouts"):
        assert {*together.rows(table).filter(split="train")["session_id"]} == {stranger}
    assert run_checks(together)["no_leak_into_eval"] == []

    write_bundle(together, "cohort", Scope(since=since))
    rows = open_bundle(lake.store, "cohort").rows("rlvr_rollouts")
    assert {*rows.filter(split="eval")["session_id"]} == {twin, fork, forks_twin, resumed}

    work(stranger, "Search the code.")
    repeated = lake.build(str(hashed))
    assert repeated.skips("kto").select("session_id", "reason").rows() == [(HELD, "also_in_train")]
    assert run_checks(repeated)["no_leak_into_eval"] == []


@given(st.lists(st.sampled_from(["a", "b", "c", None]), min_size=1, max_size=8))
def test_a_group_is_named_after_the_first_session_with_its_task(tasks):
    sessions = [f"s{9 - number}" for number in range(len(tasks))]
    openings = pl.DataFrame({"session_id": sessions, "task": pl.Series(tasks, dtype=pl.String), "used_tool": True})
    openings = openings.with_columns(observed_at=pl.int_range(pl.len()), inference_call_id="session_id")
    starts = session_starts(openings, openings.with_columns(org_id=pl.lit("acme"))).rows
    groups = session_groups(starts, starts.select("session_id", family_id="session_id")).rows["session_id", "group_id"]
    firsts = [sessions[tasks.index(task)] if task else session for session, task in zip(sessions, tasks, strict=True)]
    assert dict(groups.rows()) == dict(zip(sessions, firsts, strict=True))
