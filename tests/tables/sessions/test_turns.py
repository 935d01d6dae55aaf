from sediment_assets.demo.organisation import said

GO, MORE = said("user", "go"), said("user", "more")


def tool_call(**arguments):
    return {"role": "assistant", "parts": [{"type": "tool_call", "id": "t", "name": "f", "arguments": arguments}]}


# The first response, the second request, and why that opens a new segment.
CASES = {
    "an echo": (said("assistant", "a") | {"finish_reason": "stop"}, [GO, said("assistant", "a"), MORE], None),
    "key order and 1.0": (tool_call(a=1, b=float("nan")), [GO, tool_call(b=float("nan"), a=1.0), MORE], None),
    "true is not 1": (tool_call(a=1), [GO, tool_call(a=True)], "prior_output_not_replayed"),
    "a retry": (said("assistant", "a"), [GO], "prior_output_not_replayed"),
    "another start": (said("assistant", "a"), [MORE, said("assistant", "a")], "input_history_changed"),
    "silence": (said("assistant", ""), [GO, said("assistant", "")], "prior_output_absent"),
}


def test_segments(org, lake):
    for name, (reply, request, _) in CASES.items():
        org.call(name, [GO], reply)
        org.call(name, request, said("assistant", "done"))
    build = lake.build()
    breaks = dict(build.skips("turns").select("session_id", "reason").rows())
    assert breaks == {name: reason for name, (*_, reason) in CASES.items() if reason}
    for rollout in lake.shown("rollouts", build):
        _, request, reason = CASES[rollout["session_id"]]
        assert [len(segment) for segment in rollout["segments"]] == ([1, 1] if reason else [2])
        assert len(rollout["segments"][-1][-1]["new_messages"]) == len(request) - (not reason)


def test_a_response_of_another_session_breaks_no_thread(org, lake):
    answer, stock = said("assistant", "a"), said("assistant", "Done.")
    org.call("other", [MORE], stock)
    org.call("work", [GO], answer)
    org.call("work", [said("user", "Name this conversation.")], said("assistant", "Going"))
    org.call("work", [GO, answer, MORE, stock, MORE], said("assistant", "b"))
    assert lake.build().rows("turns").select("session_id", "segment").rows() == [
        ("other", 0),
        ("work", 0),
        ("work", 0),
        ("work", 1),
    ]


def test_what_git_printed_is_read_from_the_sessions_own_next_turn(org, lake):
    commit = tool_call(command="git commit")
    printed = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "t", "result": "[main abcdef0] Work"}]}
    for session in ("a", "b"):
        org.call(session, [GO], commit)
    org.call("a", [GO, commit, printed], said("assistant", "done"))
    org.call("c", [GO, commit, printed], said("assistant", "done"))
    assert lake.build().rows("printed_shas").select("session_id", "detail").rows() == [("a", "abcdef0")]
