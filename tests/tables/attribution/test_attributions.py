from datetime import timedelta

import pytest

from sediment_assets.demo.organisation import said
from sediment_assets.frames import tally


def winners(build):
    rows = build.rows("attributions").select("file_path", "inference_call_id", "similarity_score", "attribution_source")
    return {path: tuple(rest) for path, *rest in rows.rows()}


@pytest.mark.parametrize("repository_id", [None, "1"], ids=["legacy", "identified"])
def test_who_wins_each_file(upstream, repository_id, org, lake):
    api = org.repository("api", repository_id)
    files = {"noted": "a b c", "edge": "d e", "early": "f g", "late": "h i", "tie": "j k", "weak": "l m n"}
    api.commit({f"{name}.py": text for name, text in files.items()})
    pushed = api.push("noted")["captured_at"]
    calls = [
        ("noted", "A B x", -2000),
        ("other", "a b c", -1),
        ("other", "d e", -60),
        ("other", "f g", -60.01),
        ("other", "h i", 10.01),
        ("other", "j k", 10),
        ("other", "k j", 9),
        ("other", "l m x", 0),
    ]
    for n, (session, text, minutes) in enumerate(calls):
        org.call(
            session,
            [],
            said("assistant", text),
            inference_call_id=f"k{n}",
            observed_at=pushed + timedelta(minutes=minutes),
        )
    build = lake.build()
    assert winners(build) == {
        "noted.py": ("k0", 0.5, "git_notes"),
        "edge.py": ("k2", 1.0, "jaccard"),
        "tie.py": ("k6", 1.0, "jaccard"),
    }
    assert tally(build.skips("attributions")) == {"no_match": 3}


def test_a_huge_lookback_and_a_time_in_year_9999(org, lake, tmp_path):
    api = org.repository("api")
    call = org.call("s", [], said("assistant", "a b"))
    api.commit({"a.py": "a b"})
    api.push(captured_at="9999-12-31T23:59:59.999999Z")
    (policy := tmp_path / "p.toml").write_text(
        f"schema_version = 1\nattribution.jaccard.lookback_window_minutes = {10**18}"
    )
    assert winners(lake.publish(str(policy))) == {"a.py": (call["inference_call_id"], 1.0, "jaccard")}
    assert lake.shown("pushes")[-1]["captured_at"] == "9999-12-31T23:59:59.999999Z"


def test_a_rename_labels_a_repository_and_orphans_its_legacy_facts(org, lake):
    api = org.repository("z", "42")
    identity = {name: value for name, value in api.fields.items() if name != "repo"}
    org.add("repository_renames", identity | {"old_repo": "acme/a", "new_repo": "acme/z"})
    api.ci("passed", **dict.fromkeys(identity), repo="acme/a")
    api.ci("passed", repo="")
    build = lake.build()
    assert build.rows("repositories")["repo"].to_list() == ["acme/a"]
    reasons = {"repository_identity_absent": 1, "repository_identity_unresolved": 1}
    assert tally(build.skips("repository_evidence")) == reasons


def test_decisions_join_by_alias_and_take_their_score_from_an_observation(org, lake):
    kept, twin, _ = (
        org.call(session, [], said("assistant", "a"), model_call_id=alias, gateway_provider=gateway)
        for session, alias, gateway in [("s", "one", "litellm"), ("s", "dup", "litellm"), ("t", "dup", "portkey")]
    )
    org.about_edit("edit_observations", kept, applied_text="abcdef", observed_file_text="xxabcdx")
    for call, changes in [
        (kept, {}),
        (twin, {}),
        (kept, {"session_id": "t"}),
        (kept, {"call_id": None}),
        (kept, {"call_id": "x"}),
    ]:
        org.decide(call, **changes)
    build = lake.build()
    [(call_id, _, [decision])] = build.rows("call_decisions").rows()
    assert (call_id, decision["edit_retention_score"]) == (kept["inference_call_id"], 1 / 3)
    assert set(tally(build.skips("call_decisions"))) == {
        "ambiguous_decision_call_id",
        "decision_session_mismatch",
        "missing_decision_call_id",
        "unmatched_decision_call_id",
    }
    assert tally(build.skips("rollouts")) == {"missing_decision_call_id": 1, "unmatched_decision_call_id": 2}
