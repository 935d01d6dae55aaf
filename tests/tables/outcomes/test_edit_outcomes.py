from sediment_assets.tables.outcomes.edit_outcomes import OUTCOMES
from tests.tables.outcomes.team import code


def test_each_edit_has_the_outcome_that_its_session_is_named_after(team):
    api = team.api
    for session in ("lasted", "rewritten", "file_deleted"):
        team.ship(session)
    api.commit({"rewritten.py": code("other"), "file_deleted.py": None})
    team.revert(team.ship("reverted"))
    team.write("partly_reverted", "one", "two")
    sha = team.commit("one", "two")
    api.commit({"two.py": None}, f"Take back a part\n\nThis reverts commit {sha}.")
    team.write("not_shipped", lines=5)
    team.commit("not_shipped", lines=2)
    team.write("abandoned")
    team.org.wait(days=31)
    team.ship("too_early")
    api.switch("feature", new=True)
    team.ship("on_a_branch")
    api.switch("main")
    team.write("unknown")

    rows = team.build().rows("edit_outcomes")
    assert dict(rows["session_id", "outcome"].rows()) == {name: name for name in OUTCOMES} | {
        "abandoned": "not_shipped"
    }
    lines = {session: counts for session, *counts in rows["session_id", "added_lines", "shipped_lines"].rows()}
    assert [lines[name] for name in ("not_shipped", "file_deleted", "on_a_branch")] == [[5, 0], [4, 4], [4, 0]]
