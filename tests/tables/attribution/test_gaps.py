"""Each key of `thorough` beside what `default` gives."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sediment_assets.demo.organisation import said, wrote
from sediment_assets.frames import tally
from sediment_assets.tables.sessions.threads import _openers

GO = said("user", "go")


def code(name):
    return "".join(f"{name}_{number} = compute_{name}({number + 2})\n" for number in range(4))


def both(lake, table, *columns):
    return [lake.build(policy).rows(table).select(columns).rows() for policy in ("sediment-0.6.1", "thorough")]


def test_a_new_branch_a_force_push_and_a_long_push_bring_all_their_commits(org, lake):
    api = org.repository("api")
    start, unrecorded = api.head, api.commit({"old.py": "old"})
    org.wait(days=30)
    api.switch("topic", new=True)
    opened = [api.commit({"a.py": str(n)}) for n in range(2)]
    api.push()
    api.git("branch", "kept")
    api.git("reset", "--hard", unrecorded)
    forced = [api.commit({"b.py": str(n)}) for n in range(2)]
    api.push(forced=True)
    long = [api.commit({}) for _ in range(21)]
    api.push()
    default, thorough = ({sha for (sha,) in rows} for rows in both(lake, "pushed_commits", "commit_sha"))
    assert default == {start, opened[1], forced[1], *long[1:]}
    assert thorough == {start, *opened, *forced, *long}


def test_every_language_is_matched_but_no_lock_file(org, lake):
    api = org.repository("api")
    files = {path: code(f"n{n}") for n, path in enumerate(["a.py", "a.swift", "a.vue", "Cargo.lock", "go.sum"])}
    for text in files.values():
        org.call("s", [GO], said("assistant", text))
    api.commit(files)
    api.push()
    assert both(lake, "attributions", "file_path") == [[("a.py",)], [("a.py",), ("a.swift",), ("a.vue",)]]


@pytest.mark.parametrize("table", ["developer_decisions", "rejected_edits"])
def test_a_refused_response_never_wins(table, org, lake):
    api = org.repository("api")
    refused = org.call("s", [GO], said("assistant", code("price")))
    fields = {"accepted": False, "explicit": True, "interaction_mode": "agent"}
    org.about_edit(table, refused, **fields if table == "developer_decisions" else {"proposed": code("price")})
    retry = org.call("s", [GO], said("assistant", code("price") + "again"))
    api.commit({"a.py": code("price")})
    api.push()
    winners = both(lake, "attributions", "inference_call_id")
    assert winners == [[(refused["inference_call_id"],)], [(retry["inference_call_id"],)]]


def test_a_failing_workflow_fails_its_commit_and_a_fresh_pass_is_a_flake(org, lake):
    api = org.repository("api")
    runs = {
        "1": [("failed", "tests"), ("passed", "lint")],
        "2": [("failed", "tests"), ("passed", "tests"), ("cancelled", "tests")],
        "3": [("passed", "tests"), ("passed", "lint")],
        "4": [("timed_out", "tests")],
    }
    for digit, results in runs.items():
        for result, workflow in results:
            api.ci(result, workflow, commit_sha=digit * 40)
    assert both(lake, "ci_resolutions", "verdict", "reliability", "suspected_flake") == [
        [(None, None, False), (None, None, False), ("passed", 1.0, False), (None, None, False)],
        [("failed", 1.0, False), ("passed", 0.0, True), ("passed", 1.0, False), (None, None, False)],
    ]


def test_side_requests_and_subagents_leave_the_conversation_whole(org, lake):
    def ask(name, history):
        org.call("s", history, reply := said("assistant", name), inference_call_id=name)
        return [*history, reply, said("user", f"after {name}")]

    main = ask("main1", [GO])
    ask("title", [said("user", "name this chat")])
    sub = ask("sub1", [said("user", "search")])
    ask("aside", [*main, said("user", "suggest a next prompt")])
    main = ask("main2", main)
    ask("sub2", sub)
    ask("main3", main)
    [default], [thorough] = (lake.shown("rollouts", lake.build(policy)) for policy in ("sediment-0.6.1", "thorough"))
    assert len(default["segments"]) == 7
    assert [[(turn["inference_call_id"], len(turn["new_messages"])) for turn in s] for s in thorough["segments"]] == [
        [("main1", 1), ("main2", 2), ("main3", 2)],
        [("title", 1)],
        [("sub1", 1), ("sub2", 2)],
        [("aside", 4)],
    ]


@given(st.lists(st.none() | st.integers(0, 30), max_size=30))
def test_each_segment_is_one_line_of_descent(picks):
    parents = [pick % call if call and pick is not None else None for call, pick in enumerate(picks)]
    last = {}
    for call, opener in enumerate(_openers(parents)):
        assert parents[call] == last[opener] if opener in last else opener == call
        last[opener] = call
    assert not set(last.values()) & set(parents)


@pytest.mark.parametrize("squash", [False, True], ids=["merge", "squash"])
def test_training_tables_count_merged_work_once(squash, org, lake):
    api = org.repository("api", "1")
    api.switch("topic", new=True)
    org.decide(org.call("s", [GO], wrote("t", "a.py", code("price"))))
    own = api.commit({"a.py": code("price")})
    api.push()
    api.ci("passed")
    landed = api.merge_pull_request(1, "topic", squash=squash)["merge_commit_sha"]
    api.ci("passed")
    build = lake.build("thorough")
    assert set(build.rows("attributions")["commit_sha"]) == {own, landed}
    for table in ("diff_sft_curated", "diff_sft_verified", "session_commits", "rlvr_tasks"):
        assert build.rows(table)["commit_sha"].to_list() == [own], table
    assert tally(build.skips("diff_sft_curated", "session_commits")) == {"repeated_work": 2}


def test_a_squash_stands_in_for_a_commit_that_was_not_tested(org, lake):
    api = org.repository("api", "1")
    api.switch("topic", new=True)
    org.decide(org.call("s", [GO], wrote("t", "a.py", code("price"))))
    api.commit({"a.py": code("price")})
    api.push()
    landed = api.merge_pull_request(1, "topic", squash=True)["merge_commit_sha"]
    api.ci("passed")
    assert lake.build("thorough").rows("diff_sft_verified")["commit_sha"].to_list() == [landed]


def test_a_rollout_has_its_matched_commits_beside_its_noted_ones(org, lake):
    api = org.repository("api")
    org.call("s", [GO], said("assistant", code("price")))
    matched = api.commit({"a.py": code("price")})
    api.push()
    noted = api.commit({"b.py": "other"})
    api.push("s")
    assert both(lake, "session_commits", "commit_sha") == [[(noted,)], [(matched,), (noted,)]]


def test_a_patch_that_cannot_apply_is_skipped(org, lake):
    api = org.repository("api")
    latin = (code("menu") + "# café\n").encode("latin-1")
    work = {"fine": {}, "binary": {"logo.png": b"\0\1"}, "menu": {"menu.py": latin}}
    for name, files in work.items():
        org.decide(org.call(name, [GO], wrote(name, f"{name}.py", code(name))))
        api.commit({f"{name}.py": code(name)} | files)
        api.push(name)
        api.ci("passed")
    assert both(lake, "rlvr_tasks", "session_id") == [[("binary",), ("fine",), ("menu",)], [("fine",)]]
    build = lake.build("thorough")
    assert tally(build.skips("rlvr_tasks")) == {"binary_patch": 1, "patch_not_utf8": 1}
    assert tally(build.skips("diff_sft_verified")) == {"patch_not_utf8": 1, "unsupported_diff_section": 1}


def test_a_refusal_counts_against_its_own_file_and_against_the_whole_response(org, lake):
    api = org.repository("api")
    reply = wrote("kept", "/srv/shop/a.py", code("price"))
    reply["parts"] += wrote("refused", "/srv/shop/b.py", "b")["parts"]
    call = org.call("s", [GO], reply)
    kept = org.decide(call)["decision_id"]
    refused = org.decide(call, accepted=False, call_id="refused", file_path="")["decision_id"]
    api.commit({"a.py": code("price")})
    api.push("s")
    assert both(lake, "labels", "decision_ids") == [[([kept, refused],)], [([kept],)]]
    build = lake.build("thorough")
    assert build.rows("diff_sft_curated").height == 1
    assert tally(build.skips("sft_curated")) == {"explicit_reject": 1}


def test_a_commit_of_a_clone_is_matched_by_tokens_with_the_calls_before_it(desk):
    heredoc = desk.session.tool("Bash", command=f"sponge a.py <<E\n{desk.code('price', 9)}E")
    author = desk.session.assistant(heredoc)
    desk.session.result(heredoc)
    desk.commit({"a.py": desk.code("price", 9)})
    desk.session.assistant(desk.code("price", 9))
    rows = desk.imported().rows("attributions").select("inference_call_id", "matched_by", "source_push_id").rows()
    assert rows == [(f"claude-code:{author}", "tokens", None)]
