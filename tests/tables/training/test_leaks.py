"""The newest sessions are held out, and no answer of theirs stands in a train row."""

import json
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sediment_assets.demo.organisation import said, wrote
from sediment_assets.engine.build import Build, Given
from sediment_assets.engine.catalog import STEPS
from sediment_assets.engine.checks import faults_in
from sediment_assets.engine.lakehouse.policies import find_policy
from sediment_assets.errors import InputError
from sediment_assets.export.bundle.files import open_bundle, write_bundle
from sediment_assets.export.bundle.shapes import Scope
from sediment_assets.policy.policy import Policy, SplitPolicy
from sediment_assets.tables.sessions.session_splits import holdout_cut, side_at
from sediment_assets.tables.training.eval_leaks import eval_leaks, no_leak_into_eval
from sediment_assets.tables.training.leaks import LEAKS
from sediment_assets.tables.training.passages import answers_in, hashed_lines, held, passages
from tests.conftest import LAST_CHECK

START = datetime(2026, 1, 1, tzinfo=UTC)


def code(name, lines=4):
    return "".join(f'\t{name}_{number} = compute("{name}", {number + 2})\n' for number in range(lines))


def sides(days, policy):
    groups = pl.DataFrame(
        {"began_at": [START + timedelta(day) for day in days]}, {"began_at": pl.Datetime("us", "UTC")}
    )
    return groups.select(side_at(pl.col("began_at"), holdout_cut(groups, policy).rows))["split"].to_list()


@pytest.mark.parametrize(("sessions", "held_out"), [(0, 0), (1, 0), (4, 0), (5, 1), (9, 1), (15, 3)])
def test_the_newest_fifth_is_held_out(sessions, held_out):
    assert sides(range(sessions), Policy.shipped().split) == ["train"] * (sessions - held_out) + ["eval"] * held_out


def test_relatives_that_exceed_the_share_stay_in_train():
    assert sides([0, 1, 2, 3, 3], Policy.shipped().split) == ["train"] * 5


def test_a_policy_fixes_the_cut():
    assert sides(range(3), SplitPolicy(by="time", cut="2026-01-02")) == ["train", "eval", "eval"]


def stands(arguments, seen):
    answer = {"parts": [{"type": "tool_call", "name": "Edit", "arguments": arguments}]}
    lines = hashed_lines(pl.DataFrame({"holder": 0, "text": json.dumps(seen)})).unique()
    return held(passages(enumerate(answers_in(answer)), pl.Int64), lines).height > 0


@pytest.mark.parametrize("prefix", ["", "   {}→", "{}\t", "src/a-b.py:{}:", "{}-", "+", "    "])
def test_an_answer_stands_behind_what_tools_put_before_lines(prefix):
    seen = "\r\n".join(prefix.format(number) + line for number, line in enumerate(code("price").splitlines(), 9))
    assert stands({"new_string": code("price")}, seen)
    assert stands({"new_string": code("price")}, json.dumps({"output": f"\n{seen}\n"}))
    assert not stands({"new_string": code("tax")}, seen)


def test_an_edit_leaks_by_its_own_lines():
    old, line = code("old", 20), "rate = 21\n"
    assert not stands({"old_string": old, "new_string": old + line}, old)
    assert stands({"old_string": old[5:], "new_string": old[5:] + line}, old + line)
    assert stands({"old_string": old, "new_string": old + code("new", 10)}, code("new", 8))
    assert not stands({"new_string": code("short", 2)}, code("short", 2))


_SETS = st.lists(st.frozensets(st.integers(0, 6), min_size=1), min_size=1, max_size=5)


@given(_SETS, _SETS, st.integers(1, 4))
def test_the_rarest_lines_find_every_holder(asked, texts, needed):
    found = held(
        pl.DataFrame({"lines": list(map(list, asked)), "needed": needed}),
        pl.DataFrame({"line": list(map(list, texts))}).with_row_index("holder").explode("line"),
    )
    pairs = {(p, h) for p, lines in enumerate(asked) for h, text in enumerate(texts) if len(lines & text) >= needed}
    assert set(found.select("passage", "holder").rows()) == pairs


@pytest.fixture
def work(org):
    shop = org.repository("shop", "7")
    shop.commit({"README.md": "# shop\n"})
    shop.push()

    def session(name, text, ask="", also=None):
        org.wait(minutes=1)
        path = f"{org.new_id('file')}.py"
        call = org.call(name, [said("user", f"Write {path}.\n{ask}")], wrote(org.new_id("tool"), path, text))
        org.decide(call)
        shop.commit({path: text} | (also or {}))
        shop.push(name)
        shop.ci("passed")

    return session


def leaks(build, table):
    return build.skips(table).filter(pl.col("reason").is_in(list(LEAKS))).select("session_id", "reason").rows()


def test_what_leaks_is_left_out_and_the_check_fails_if_it_is_not(halved, lake, work):
    for name in ("reader", "plain"):
        work(name, code(name))
    work("committer", code("committer"), also={"copy.py": code("committed")})
    for name in ("read", "committed", "clean"):
        work(name, code(name))
    work("reader", code("more"), ask=code("read"))
    build = lake.build()
    for table in ("sft_curated", "diff_sft_curated", "kto", "rlvr_rollouts"):
        assert leaks(build, table) == [("read", "answer_in_train")], table
        assert {*build.rows(table).filter(split="eval")["session_id"]} == {"committed", "clean"}, table
    assert ("committer", "holds_eval_answer") in leaks(build, "rlvr_tasks")
    [(check, faults)] = faults_in(build, eval_leaks)
    assert (check.blocks(build.snapshot.policy), faults) == (True, [])

    [cut] = build.rows("session_splits")["cut"].unique()
    assert cut == build.rows("inference_calls").filter(session_id="read")["observed_at"].item()

    write_bundle(build, "whole", Scope())
    bundle = open_bundle(lake.store, "whole")
    assert leaks(bundle, "sft_curated") == leaks(build, "sft_curated")
    assert bundle.rows("session_splits")["cut"].equals(build.rows("session_splits")["cut"])

    copied = pl.when(session_id="plain").then(pl.lit(code("clean")))
    tasks = build.rows("rlvr_tasks").with_columns(reference_patch=copied.otherwise("reference_patch"))
    given = {name: build.rows(name) for name in STEPS.keys() - LAST_CHECK} | {"rlvr_tasks": tasks}
    faults = list(no_leak_into_eval(Build(lake.store, build.snapshot, Given(given, build.messages)).rows(eval_leaks)))
    for table in ("kto", "diff_sft_curated"):
        assert (
            f"{table} shares an answer with train rows in 1 of its eval rows, as in one of the session clean" in faults
        )


def test_rows_that_overlap_the_users_evaluation_set_are_left_out(lake, work, tmp_path):
    question = "Why does the cart lose its discount when the last item of a bundle is taken out again?"
    work("asked", code("asked"), ask=question)
    work("solved", code("solved", 12))
    work("apart", code("apart"))
    (tmp_path / "evals").mkdir()
    (tmp_path / "evals/q.jsonl").write_text(f"\ufeff{json.dumps({'question': question})}\r\n\r\n")
    (solution := tmp_path / "evals/solution.py").write_text(code("other", 30) + code("solved", 15))
    (policy := tmp_path / "p.toml").write_text("schema_version = 1\nevaluation.files = ['evals']")
    build = lake.build(str(policy))
    solution.write_text(code("apart"))
    for table in ("sft_curated", "diff_sft_curated", "rlvr_tasks", "rlvr_rollouts", "sft_trajectories"):
        assert build.rows(table)["session_id"].to_list() == ["apart"], table
        assert leaks(build, table) == [(name, "overlaps_evaluation_set") for name in ("asked", "solved")]
    assert find_policy(lake.store, str(policy)).digest != build.snapshot.policy.digest


@pytest.mark.parametrize(("name", "cause"), [("gone.txt", "no file is there"), ("bad.jsonl", "line 2: Expecting")])
def test_a_bad_evaluation_file_is_named(lake, tmp_path, name, cause):
    (tmp_path / "bad.jsonl").write_text("{}\n{,}\n")
    (policy := tmp_path / "p.toml").write_text(f"schema_version = 1\nevaluation.files = ['{name}']")
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        find_policy(lake.store, str(policy))
