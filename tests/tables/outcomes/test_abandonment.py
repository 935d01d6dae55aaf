import pytest

from sediment_assets.demo.organisation import said
from sediment_assets.demo.repository import Repository
from sediment_assets.explain.reports.abandonment import abandonment, abandonment_summary
from sediment_assets.export.bundle.files import open_bundle, write_bundle
from sediment_assets.ingest.importing import import_clone, registration_of
from sediment_resources.mirror.clone import Clone


def outcomes(build):
    """Each session's status, or why its commits could not have been seen."""
    causes = build.skips("session_outcomes").drop_nulls("detail").select("session_id", "detail")
    return dict(build.rows("session_outcomes").select("session_id", "status").iter_rows()) | dict(causes.iter_rows())


def later(org, **span):
    org.wait(**span)
    org.call("clock", [said("user", "Hello.")], said("assistant", "Hello."))


def test_work_is_abandoned_once_its_grace_has_run_out(org, lake, edit, work, code, tmp_path):
    api = org.repository("api", "1")
    work(api, "noted")
    edit("unnoted")
    api.commit({"unnoted.py": code("unnoted")})
    org.decide(edit("dropped"), call_id="names-no-call")
    edit("allowed", explicit=False)
    org.decide(org.call("refused", [said("user", "Go.")], said("assistant", "No.")), accepted=False)
    edit("overdue")
    edit("due")
    overdue, due = org.facts["developer_decisions"][-2:]
    later(org, days=14, seconds=-2)
    assert (
        (org.now - due["occurred_at"]).total_seconds()
        == 14 * 86_400
        < (org.now - overdue["occurred_at"]).total_seconds()
    )
    overdue["captured_at"] = due["occurred_at"]

    build = lake.build("thorough")
    gone = dict.fromkeys(["dropped", "allowed", "overdue"], "abandoned")
    assert outcomes(build) == gone | {"noted": "committed", "unnoted": "committed", "due": "in_flight"}
    negatives = [row for row in lake.shown("attributed_completions", build) if row["abandonment"]]
    assert [(row["inference_call_id"], row["abandonment"]["accepted_decisions"]) for row in negatives] == [
        ("dropped", 2),
        ("overdue", 1),
    ]
    assert abandonment_summary(build).model_dump(exclude={"provenance"}) == {
        "abandoned_sessions": 3,
        "grade_eligible_sessions": 2,
        "implicit_only_sessions": 1,
        "negative_completions": 2,
        "explicit_accepts_unjoined": 1,
        "derivation_skipped": {"reached_a_commit": 2}
        | dict.fromkeys(
            ["explicit_accept_unjoined", "implicit_only_session", "no_accepted_decision", "within_grace_horizon"], 1
        ),
    }
    write_bundle(build, str(tmp_path / "bundle"))
    for source in (build, open_bundle(lake.store, tmp_path / "bundle")):
        assert source.skips("sft_curated").filter(reason="abandoned")["session_id"].to_list() == ["dropped", "overdue"]

    plain = lake.build("sediment-0.6.1")
    assert {row.status for row in abandonment(plain).accepted_session_outcomes} == {
        "committed",
        "attribution_unavailable",
    }
    assert plain.rows("abandoned_calls").is_empty()


def test_a_client_whose_clock_runs_ahead_abandons_nothing(org, lake, edit, work):
    work(org.repository("api", "1"), "noted")
    edit("waiting")
    org.decide(edit("ahead"), call_id="other", occurred_at=org.now.replace(year=2030))
    assert outcomes(lake.build("thorough")) == {"noted": "committed", "waiting": "in_flight", "ahead": "in_flight"}


def test_a_session_whose_commits_we_could_not_have_seen_is_not_called_abandoned(org, lake, edit, work, code):
    api = org.repository("api", "1")
    edit("blinded")
    api.push(after_sha="a" * 40)
    org.wait(days=15)
    work(api, "noted")
    edit("control")
    edit("stranger", user_id="unseen")
    edit("misplaced")
    api.ci("passed")
    org.add(
        "session_commit_observations",
        {"repo": "acme/api", "commit_sha": api.head, "session_id": "misplaced", "source_push_id": "gone"},
    )
    edit("matched", user_id="hookless")
    api.commit({"matched.py": code("matched")})
    org.decide(org.call("prose", [said("user", "Go.")], said("assistant", "Done.")), user_id="hookless")
    edit("unmirrored")
    org.add("session_repositories", {"session_id": "unmirrored", "host": "example.invalid", "repo": "acme/other"})
    later(org, days=15)
    assert outcomes(lake.build("thorough")) == {
        "noted": "committed",
        "matched": "committed",
        "control": "abandoned",
        "blinded": "push_unreadable",
        "stranger": "repository_unknown",
        "misplaced": "observation_declined",
        "prose": "untraceable",
        "unmirrored": "mirror_unreadable",
    }


@pytest.mark.parametrize(
    ("option", "expected"),
    [("--no-tags", "abandoned"), ("--depth=1", "history_truncated"), ("--filter=blob:none", "blob_missing")],
)
def test_a_clone_must_hold_the_commits_that_could_carry_the_work(option, expected, org, lake, edit, tmp_path):
    origin = Repository(tmp_path / "origin", lambda: org.now)
    origin.commit({"README.md": "# origin\n"})
    edit("lost")
    origin.commit({"lost.py": "something_else = 1\n"})
    origin.commit({"lost.py": None})
    origin.git("config", "uploadpack.allowFilter", "true")
    origin.git("clone", "--quiet", option, origin.path.as_uri(), str(tmp_path / "clone"))
    registration = registration_of(Clone.at(tmp_path / "clone"))
    org.add("session_repositories", {"session_id": "lost", "host": registration["host"], "repo": registration["repo"]})
    later(org, days=15)
    lake.ingest()
    import_clone(lake.store, registration, [])
    assert outcomes(lake.build("thorough")) == {"lost": expected}
