from sediment_assets.demo.organisation import said, wrote
from sediment_assets.tables.sessions.session_splits import side_of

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


def test_noted_commits_replace_matched_ones_and_come_oldest_first(upstream, org, lake):
    api, shas = org.repository("api"), []
    org.call("noted", [GO], wrote("t1", "a.py", "one two three four five six"))
    org.call("matched", [GO], wrote("t2", "b.py", "red green blue cyan pink grey"))
    for files, sessions in [({"c.py": "c"}, ["noted"]), ({"d.py": "d"}, ["noted"])]:
        shas.append(api.commit(files))
        api.push(*sessions)
    both = api.commit({"a.py": "one two three four five six", "b.py": "red green blue cyan pink grey"})
    api.push()
    rollouts = {row["session_id"]: row for row in lake.shown("rollouts")}
    assert [commit["commit_sha"] for commit in rollouts["noted"]["commits"]] == shas
    assert [commit["commit_sha"] for commit in rollouts["matched"]["commits"]] == [both]
    assert rollouts["noted"]["segments"][0][0]["completion"] == "one two three four five six\na.py"


def test_the_split_follows_from_the_session_alone():
    assert [side_of(session, 0.1) for session in ("s1", "s7", "é")] == ["train", "eval", "train"]
    assert side_of("s7", 0.07743167449000318) == "train"
