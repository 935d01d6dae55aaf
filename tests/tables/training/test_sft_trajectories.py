"""Whole conversations of successful sessions."""

from sediment_assets.demo.organisation import said, wrote
from sediment_assets.demo.transcript import Transcript
from sediment_assets.explain.why.reasons import account


def look(session, path):
    session.assistant(tool := session.tool("Read", file_path=path))
    session.result(tool, f"the text of {path}")


def test_each_conversation_is_one_row_with_each_message_once(desk, made):
    session = desk.session
    helper = Transcript(agent_id="helper", cwd=session.cwd)
    helper.user("Find the prices.")
    for number in range(10):  # the two take turns
        look(session, f"main{number}.py")
        helper.now = session.now
        look(helper, f"side{number}.py")
        session.now = helper.now
    rewound = session.head
    session.assistant("A false start.")
    session.head = rewound
    desk.write("a.py", "price")
    session.assistant("Done.")
    session.compact("So far: a.py.")
    session.assistant("Nothing is left.")
    session.lines += helper.lines
    (side, main), skips = made("sft_trajectories", desk.imported())
    assert [message["role"] for message in main["messages"]] == ["user", *["assistant", "tool"] * 11, "assistant"]
    assert (len(side["messages"]), side["metadata"]["flags"]) == (20, ["reconstructed", "subagent", "tools_inferred"])
    assert [len(row["metadata"]["inference_call_ids"]) for row in (main, side)] == [12, 10]
    assert (main["metadata"]["eligibility_source"], main["metadata"]["surviving_share"]) == ("shipped", 1.0)
    assert skips == {"no_tool_use": 1, "response_not_replayed": 1}


def test_a_refused_edit_is_not_taught(desk, refuse, made):
    refuse("a.py", "", desk.code("wrong"))
    desk.write("a.py", "price")
    assert made("sft_trajectories", desk.imported()) == ([], {"edit_refused": 2})


def test_a_session_that_mostly_did_not_ship_is_no_success(desk, made):
    desk.session.edit("b.py", "", desk.code("lost", 5))
    desk.write("a.py", "price")
    assert made("sft_trajectories", desk.imported()) == ([], {"mostly_not_shipped": 1})


def test_ci_admits_a_session_only_by_a_clean_pass(org, lake, made):
    api = org.repository("api", "1")
    for session, results in {"pass": ["passed"], "fail": ["failed"], "flake": ["failed", "passed"], "none": []}.items():
        org.call(session, [said("user", f"Do {session}.")], wrote(session, f"{session}.py", "x = 1"))
        api.commit({f"{session}.py": "x = 1\n"})
        api.push(session)
        for attempt, result in enumerate(results, 1):
            api.ci(result, run_id=session, run_attempt=attempt)
    [row], skips = made("sft_trajectories", lake.build())
    assert (row["metadata"]["session_id"], row["metadata"]["eligibility_source"]) == ("pass", "resolved_ci_pass")
    assert skips == {"no_eligibility_source": 1, "resolved_ci_failure": 1, "unreliable_ci_resolution": 1}


def test_the_skip_of_a_whole_row_explains_each_of_its_calls(desk):
    look(desk.session, "a.py")
    desk.write("a.py", "price")
    desk.session.assistant("The key is [REDACTED_CREDENTIAL].")
    left_out = account(desk.imported(), "sft_trajectories").left_out
    assert [(each.reason, each.count) for each in left_out] == [("redacted_answer", 3)]
