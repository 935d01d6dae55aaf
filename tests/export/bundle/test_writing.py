import hashlib
import json
import math
import stat
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sediment_assets.demo.organisation import said, wrote
from sediment_assets.export.bundle import files as bundles
from sediment_assets.export.bundle.encoding import CanonicalOnce
from sediment_assets.export.bundle.files import open_bundle, write_bundle
from sediment_assets.export.bundle.shapes import Scope
from sediment_assets.shapes.text import canonical


def files(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_an_empty_organisation_gives_the_manifest_of_sediment(upstream, lake):
    lake.store.claim("empty")
    write_bundle(lake.build(), "out")
    written = files("out")
    digest = hashlib.sha256(written.pop("manifest.json")).hexdigest()
    assert digest == "337992e68056fbabb6e29410ef1eb37af62986154a9e9a1b3907ac316320652c"
    assert list(written.values()) == [b""] * 6
    assert open_bundle(lake.store, "out").rows("sft_curated").is_empty()


def test_odd_values_are_spelled_canonically_and_read_back(org, lake):
    raw = {"z": [math.inf, 1e-5, 10**30], "\U00010000": "\ud800", "\uffff": "é\x7f"}
    history = [{"b": "x" * 3000, "a": 1.0}] * 2
    org.call("s", [said("user", "hi")], said("assistant", "\udc00"), raw=raw)
    org.call("s", [said("user", "hi")], said("assistant", "ok"), raw={"messages": history, "id": 1})
    write_bundle(lake.build(), "out")
    first, second = (json.loads(line)["record_json"] for line in files("out")["inference_calls.jsonl"].splitlines())
    assert (
        r'"raw":{"z":[Infinity,1e-05,1000000000000000000000000000000],"\uffff":"\u00e9\u007f","\ud800\udc00":' in first
    )
    assert '"observed_at":"2026-01-05T09:00:01+00:00"' in first
    assert second == canonical(json.loads(second))
    build = open_bundle(lake.store, "out")
    payloads = build.messages.payloads(build.rows("inference_calls")["raw"])
    assert list(map(json.loads, payloads)) == [raw, {"messages": history, "id": 1}]


LEAVES = st.none() | st.integers() | st.floats() | st.text() | st.just("\ud800") | st.just("long " * 500)


@given(st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner)))
def test_spelling_in_pieces_equals_spelling_whole(value):
    assert CanonicalOnce().respell(json.dumps(value)) == canonical(value)


def test_counters_are_those_of_sediment(upstream, org, lake):
    shop = org.repository("shop")
    org.wait(days=30)
    identified = org.repository("stock", "7")
    org.call("noted", [], wrote("t1", "a.py", "alpha beta"))
    org.decide(org.call("loose", [], said("assistant", "hello")), call_id="unknown")
    identified.commit({"a.py": "alpha beta\n", "b.py": "nothing alike\n"})
    identified.push("noted")
    org.add("ci_outcomes", identified.ci("passed") | {"outcome_id": "nameless", "run_id": "other", "repo": ""})
    manifest = write_bundle(lake.build(), "out")
    both = {"no_match": 1, "repository_identity_absent": 1, "unmatched_decision_call_id": 1}
    assert manifest.skipped == {
        **{f"{stage}.{reason}": n for reason, n in both.items() for stage in ("attributed_completion", "rollout")},
        # The pass over the legacy pushes finds no call, and stops; the rollouts' one pass over all pushes does not.
        "attributed_completion.no_inference_call_candidates": 1,
        "attributed_completion.no_code_diff": 1,
        "rollout.no_code_diff": 2,
        "attributed_completion.abandonment.session_commit_unobserved": 1,
    }
    assert manifest.mirror_revisions["acme/shop"] == {"refs/heads/main": shop.head}


def test_what_sediment_lacks_stays_out_of_its_manifest(upstream, org, lake, demo_bundles, contents):
    shop = org.repository("shop")
    shop.commit({"a.py": "a = 1\n"})
    lake.build()
    shop.git("reset", "--hard", "HEAD~")
    org.add(
        "pushes", org.facts["pushes"][0] | {"push_id": "p", "repo": "acme/gone", "clone_url": "https://no.invalid/x"}
    )
    build = lake.build()
    assert any(name.startswith("refs/kept/") for name in build.snapshot.mirrors["name acme/shop"].refs)
    assert "fetch_failed" in build.rows("skips")["reason"]
    manifest = write_bundle(build, "out")
    assert manifest.mirror_revisions == {"acme/shop": {"refs/heads/main": shop.head}}
    assert not any("fetch_failed" in key for key in manifest.skipped)
    mirrors = {
        name: contents(demo_bundles / name).manifest["mirror_revisions"] for name in ("sediment-0.6.1", "thorough")
    }
    assert [json.loads(key)[1] for key in mirrors["thorough"].keys() - mirrors["sediment-0.6.1"].keys()] == ["clone"]


@pytest.fixture
def team(org):
    """Calls at 10:00, 11:00 and so on, each of which wrote a file."""
    shop = org.repository("shop", "7")
    calls = [("early", "ann"), ("long", "bo"), ("long", "bo"), ("pair", "ann"), ("pair", None)]
    for hour, (session, user) in enumerate(calls, 10):
        org.now = org.now.replace(hour=hour, minute=0, second=0)
        reply = wrote(f"t{hour}", f"f{hour}.py", code := f"value_{hour} = make_{hour}(input_{hour})\n")
        org.call(session, [], reply, inference_call_id=f"c{hour}", user_id=user, observed_at=org.now)
        shop.commit({f"f{hour}.py": code})
        shop.push(session)


def test_a_cohort_filters_finished_rows(team, lake, contents):
    build = lake.build()
    everyone = write_bundle(build, "everyone")
    cohorts = {
        # scope: the completions, the rollouts, the calls, and what was excluded
        "users": ({"users": ["ann"]}, "c10 c13", "early", "c10 c13", (3, 0, 1, 1, 0)),
        "case": ({"users": ["Ann"]}, "", "", "", (5, 0, 3, 0, 0)),
        "since": (
            {"since": "2026-01-05T13:00:00+01:00"},
            "c12 c13 c14",
            "long pair",
            "c11 c12 c13 c14",
            (0, 2, 0, 0, 1),
        ),
        "until": ({"until": "2026-01-05T11:00:00Z"}, "c10", "early", "c10", (0, 4, 0, 0, 2)),
        "both": ({"users": ["bo"], "until": "2026-01-05T11:00:00Z"}, "", "", "", (3, 2, 2, 0, 1)),
    }
    reasons = ["attributed_completion_user_scope", "attributed_completion_time_scope"]
    reasons += ["rollout_user_scope", "mixed_user_rollout", "rollout_time_scope"]
    for name, (scope, completions, rollouts, calls, excluded) in cohorts.items():
        manifest = write_bundle(build, name, Scope(**scope))
        bundle = contents(Path(name))
        assert sorted(row["inference_call_id"] for row in bundle["attributed_completions"]) == completions.split()
        assert [row["session_id"] for row in bundle["rollouts"]] == rollouts.split()
        assert [row["inference_call_id"] for row in bundle["inference_calls"]] == calls.split()
        assert manifest.excluded == {reason: n for reason, n in zip(reasons, excluded, strict=True) if n}
        for same in ("inference_call_identities", "repository_identities"):
            assert manifest.files[same] == everyone.files[same]
        assert (manifest.skipped, manifest.fragmented) == (everyone.skipped, everyone.fragmented)
        assert manifest.as_of == everyone.as_of
        open_bundle(lake.store, name)


def test_the_command_takes_cohort_flags_and_shows_samples(team, lake, sediment):
    lake.publish()
    flags = ["--users", "bo", " ann ", "bo", "--since", "2026-01-05T12:00:00+01:00"]
    summary = sediment("derive", *flags, "--out", "a", "--sample", 1, "--json").json
    assert summary["scope"] == {"since": "2026-01-05T11:00:00+00:00", "until": None, "users": ["ann", "bo"]}
    assert [row["session_id"] for row in summary["sample"]["rollouts"]] == ["long"]
    shown = sediment("derive", "--out", "b", "--sample", 9, "--users=ann", "bo", *flags[-2:])
    assert "f11.py" in shown.out
    assert "mixed_user_rollout 1" in shown.out
    assert files("a") == files("b")


@pytest.mark.parametrize(
    "flags",
    [
        ["--users"],
        ["--users", "ann", " "],
        ["--since", "2026-01-05T12:00:00"],
        ["--since", "2026-01-05T12:00:00Z", "--until", "2026-01-05T13:00:00+01:00"],
        ["ann"],
    ],
    ids=" ".join,
)
def test_a_wrong_scope_is_wrong_usage(flags, sediment):
    assert sediment("derive", "--out", "out", *flags).code == 2
    assert not Path("out").exists()


def test_the_destination_must_be_new_and_its_parent_there(sediment):
    Path("empty").mkdir()
    Path("link").symlink_to("nowhere")
    for out, cause in {"empty": "exists already", "link": "exists already", "a/b": "is not a folder"}.items():
        ran = sediment("derive", "--out", out)
        assert (ran.code, cause in ran.err) == (1, True)


def test_a_bundle_appears_whole_and_private_or_not_at_all(demo_builds, tmp_path, monkeypatch):
    write_bundle(demo_builds["sediment-0.6.1"], "whole")
    modes = {stat.S_IMODE(path.stat().st_mode) for path in Path("whole").iterdir()}
    assert (stat.S_IMODE(Path("whole").stat().st_mode), modes) == (0o700, {0o600})

    def disk_full(*_):
        assert not Path("cut").exists()
        raise OSError("no space left")

    monkeypatch.setattr(bundles, "manifest_of", disk_full)
    with pytest.raises(OSError, match="no space"):
        write_bundle(demo_builds["sediment-0.6.1"], "cut")
    assert [path.name for path in tmp_path.iterdir()] == ["whole"]
