from sediment_assets.demo.organisation import said, wrote

GO = said("user", "go")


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
