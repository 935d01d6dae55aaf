"""Each kind of damage is refused, with its file, its row and its cause."""

import os
import re

import pytest

from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.errors import InputError
from sediment_assets.export.bundle.files import open_bundle
from sediment_assets.shapes.text import canonical

COMPLETIONS, ROLLOUTS, CALLS = "attributed_completions", "rollouts", "inference_calls"
IDENTITIES, EVIDENCE, RENAMES = "inference_call_identities", "repository_identities", "repository_renames"
GONE, LATE, SHA = object(), "2030-01-01T00:00:00+00:00", "a" * 40


def refusal(bundle):
    with pytest.raises(InputError) as refused:
        open_bundle(Store(), bundle.path)
    return str(refused.value)


def change(value, path, new):
    *parents, last = (int(key) if key.isdigit() else key for key in path.split("."))
    for key in parents:
        value = value[key]
    if new is GONE:
        del value[last]
    else:
        value[last] = new(value[last]) if callable(new) else new


def first(bundle, table, **fields):
    return next(row for row in bundle[table] if fields.items() <= row.items())


MANIFESTS = [
    ("as_of", GONE, "as_of: Field required"),
    ("record_encoding", GONE, "record_encoding: is missing"),
    ("extra", 1, "extra: is not a field"),
    ("scope.since", GONE, "scope.since: is missing"),
    ("files.rollouts.extra", 1, "files.rollouts.extra: is not a field"),
    ("bundle_schema_version", 3, "bundle_schema_version must be 4"),
    ("bundle_schema_version", 4.0, "bundle_schema_version must be 4"),
    ("identity_population", "some", "identity_population"),
    ("implementation_versions.rollout", "3", "implementation_versions.rollout"),
    ("policy.split.eval_fraction", 0.9, "policy.split.eval_fraction"),
    ("policy.split.eval_fraction", GONE, "policy.split.eval_fraction: is missing"),
    ("policy.split.eval_fraction", 0.2, "policy_digest is not"),
    ("policy.abandonment", {"grace_horizon_days": 1}, "policy has keys"),
    ("scope.users", ["b", "a"], "scope.users.0: is not in its normal form"),
    ("scope", {"since": LATE, "until": LATE, "users": None}, "scope: since must be earlier"),
    ("org_id", "Demo", "org_id: is not in its normal form"),
    ("counts.rollouts", GONE, "files and counts must each have"),
    ("quarantine_revision", True, "quarantine_revision: is not in its normal form"),
    ("skipped.x", -1, "skipped.x"),
    ("skipped.x", float("nan"), "NaN may occur only inside a record"),
    ("fragmented.x", 1, "fragmented.x"),
    ("mirror_revisions.x", {"ref": 1}, "mirror_revisions.x.ref"),
]


@pytest.mark.parametrize(("path", "value", "cause"), MANIFESTS, ids=[cause for *_, cause in MANIFESTS])
def test_a_damaged_manifest(path, value, cause, copy_of):
    change((bundle := copy_of()).manifest, path, value)
    bundle.save_manifest()
    assert f"manifest.json: {cause}" in refusal(bundle)


@pytest.mark.parametrize(
    "path", ["counts.rollouts", *(f"files.rollouts.{k}" for k in ("path", "rows", "bytes", "sha256"))]
)
def test_a_file_that_is_not_the_manifests(path, copy_of):
    change((bundle := copy_of()).manifest, path, lambda value: value * 2)
    bundle.save_manifest()
    assert re.search(r"rollouts.jsonl: \w+ is .* but the manifest says", refusal(bundle))


@pytest.mark.parametrize("name", ["manifest.json", "rollouts.jsonl"])
def test_a_file_that_is_missing_or_not_regular(name, copy_of, tmp_path):
    file = (bundle := copy_of()).path / name
    moved = file.rename(tmp_path / name)
    assert f"{name}: is missing" in refusal(bundle)
    for make in (lambda: file.symlink_to(moved), lambda: os.mkfifo(file)):
        make()
        assert f"{name}: must be a regular file" in refusal(bundle)
        file.unlink()


LINES = {
    b"\xff": "not UTF-8",
    b'{"record_json":"{': "not JSON",
    b"": "the line is blank",
    b'{"record_json":"{}","record_json":"{}"}': "an object has a key twice",
    b'{"record_json":NaN}': "NaN may occur only",
    b'{"record_json":"{}","more":1}': "a line must be an object with the one string",
    b'{"record_json":{}}': "a line must be an object with the one string",
    b'{"record_json":"[]"}': "a record must be an object",
    b'{"record_json":"' + b"[" * 10**5 + b'"}': "nested too deeply",
}


@pytest.mark.parametrize("table", [ROLLOUTS, CALLS])
def test_a_damaged_line(table, copy_of):
    good = ((bundle := copy_of()).path / f"{table}.jsonl").read_bytes().splitlines(keepends=True)[0]
    for line, cause in LINES.items():
        bundle.put(table, good + line + b"\n")
        assert f"{table}.jsonl, row 2: {cause}" in refusal(bundle)


@pytest.mark.parametrize("key", ["session_id", "role", "large", "deep"])
def test_a_repeated_key_at_any_depth_of_a_call(key, copy_of):
    (bundle := copy_of())[CALLS][0]["raw"] = {"large": [{"deep": "x" * 3000}]}
    bundle.save(
        lambda record: canonical(record).replace(
            f'"{key}":', f'"{key}":0,"{key}":' if "model" in record else f'"{key}":'
        )
    )
    assert re.search(f"{CALLS}.jsonl, row 1: .*an object has a key twice", refusal(bundle))


ROWS = {
    COMPLETIONS: {"session_id": "cart-total", "attribution_source": "git_notes"},
    ROLLOUTS: {"session_id": "cart-total"},
    EVIDENCE: {"source_table": "pushes"},
}
RECORDS = [
    (CALLS, "user_id", GONE, "user_id: is missing"),
    (CALLS, "input_tokens", "5", "input_tokens: is not in its normal form"),
    (CALLS, "input_messages", {}, "input_messages and output_messages must be lists"),
    (CALLS, "input_messages.0.finish_reason", GONE, "in a message, finish_reason: is missing"),
    (CALLS, "raw", [], "raw: must be an object"),
    (CALLS, "observed_at", "2026-01-05 09:00+00:00", "observed_at: must be a time"),
    (CALLS, "observed_at", "2026-01-05T09:00:00Z", "no row of inference_call_identities.jsonl agrees"),
    (CALLS, "model_call_id", "other", "no row of inference_call_identities.jsonl agrees"),
    (COMPLETIONS, "decisions.0.extra", 1, "decisions.0.extra: is not a field"),
    (COMPLETIONS, "decisions.0.decision_id", " d", "decisions.0.decision_id: is not in its normal form"),
    (COMPLETIONS, "commit_sha", SHA.upper(), "commit_sha: is not in its normal form"),
    (COMPLETIONS, "file_path", "\ud800", "a lone surrogate"),
    (COMPLETIONS, "file_path", " ", "an attribution needs"),
    (COMPLETIONS, "attribution_source", None, "an attribution needs"),
    (COMPLETIONS, "similarity_score", 1.5, "similarity_score"),
    (COMPLETIONS, "ci_outcomes.0.org_id", "other", "ci_outcomes.0.org_id: is not the manifest's"),
    (COMPLETIONS, "provenance.quarantine_revision", 9, "provenance: does not agree"),
    (ROLLOUTS, "provenance.policy_version", "5", "provenance: does not agree"),
    (ROLLOUTS, "split", lambda side: {"train": "eval", "eval": "train"}[side], "split is not its session's"),
    (IDENTITIES, "observed_at", LATE, "observed_at lies after"),
    (RENAMES, "captured_at", LATE, "captured_at lies after"),
    (IDENTITIES, "call_ids", lambda ids: ids * 2, "call_ids: is not in its normal form"),
    (EVIDENCE, "captured_at", LATE, "captured_at lies after"),
    (EVIDENCE, "repository_host", None, "repository_provider, repository_host and repository_id must be given"),
    (EVIDENCE, "role", "head_repo", "only a pull request"),
    (EVIDENCE, "source_push_id", "push", "observations, and only they"),
    (COMPLETIONS, "inference_call_id", "absent", "it names a call that is absent"),
    (COMPLETIONS, "repo", "demo/other", "its repository does not resolve"),
    (COMPLETIONS, "repository_identity", None, "its repository does not resolve"),
    (ROLLOUTS, "commits.0.repository_identity.repository_id", "2", "its repository does not resolve"),
    (COMPLETIONS, "source_push_id", None, "source_push_id names no push"),
    (COMPLETIONS, "source_push_id", "absent", "source_push_id names no push"),
    (COMPLETIONS, "commit_sha", SHA, "one of its session_commit_observations is not of its commits"),
    (COMPLETIONS, "session_commit_observations.0.session_id", "other", "one of its session_commit_observations is of"),
    (COMPLETIONS, "ci_outcomes.0.outcome_id", "other", "one of its ci_outcomes does not match"),
    (COMPLETIONS, "ci_outcomes", [], "it lacks a CI outcome"),
    (ROLLOUTS, "terminal_outcomes.0.result", "failed", "an earlier fact has the same outcome_id"),
    (ROLLOUTS, "session_commit_observations.0.captured_at", LATE, "an earlier fact has the same observation_id"),
    (COMPLETIONS, "decisions.0.session_id", "other", "one of its decisions is of another session"),
    (COMPLETIONS, "decisions.0.explicit", False, "copies of one of its decisions differ"),
    (
        COMPLETIONS,
        "decisions.0",
        lambda d: d | {"decision_id": "d", "call_id": "x"},
        "one of its decisions does not join",
    ),
    (ROLLOUTS, "segments", [], "it has no turn"),
    (ROLLOUTS, "segments.0", [], "it has an empty segment"),
    (ROLLOUTS, "segments", lambda segments: [*segments, segments[0]], "its turns are not its session's calls"),
    (
        ROLLOUTS,
        "segments",
        lambda segments: [[t for s in segments for t in s]],
        "its calls give a turn another segment",
    ),
    (ROLLOUTS, "segments.0.0.completion", "other", "its calls give a turn another completion"),
    (ROLLOUTS, "segments.0.0.new_messages.0.role", "user", "its calls give a turn another new_messages"),
    (ROLLOUTS, "segments.0.0.tool_calls.0.arguments", {}, "its calls give a turn another tool_calls"),
    (ROLLOUTS, "segments.0.0.decisions.0", lambda d: d | {"decision_id": "d", "call_id": "x"}, "its calls give a turn"),
]


@pytest.mark.parametrize(("table", "path", "value", "cause"), RECORDS, ids=[f"{t} {p}" for t, p, *_ in RECORDS])
def test_a_damaged_record(table, path, value, cause, copy_of):
    change(record := first(bundle := copy_of(), table, **ROWS.get(table, {})), path, value)
    bundle.save()
    assert f"{table}.jsonl, row {bundle[table].index(record) + 1}: {cause}" in refusal(bundle)


@pytest.mark.parametrize("table", [CALLS, IDENTITIES, EVIDENCE, RENAMES, COMPLETIONS, ROLLOUTS])
def test_a_repeated_id(table, copy_of):
    bundle, other = copy_of(), {COMPLETIONS: {"similarity_score": 0}, ROLLOUTS: {"commits": []}}.get(table, {})
    bundle[table].append(first(bundle, table, **ROWS.get(table, {})) | other)
    bundle.save()
    assert f"{table}.jsonl, row {len(bundle[table])}: an earlier row has the same" in refusal(bundle)


def test_evidence_without_an_as_of(copy_of):
    (bundle := copy_of()).manifest["as_of"] = None
    bundle.save()
    assert "row 1: observed_at lies after" in refusal(bundle)


def test_a_call_that_no_row_names(copy_of):
    (bundle := copy_of())[ROLLOUTS].remove(first(bundle, ROLLOUTS, session_id="wishlist"))
    bundle.save()
    assert re.search(rf"{CALLS}.jsonl, row \d+: no row names this call", refusal(bundle))


def test_an_alias_that_another_call_shares(copy_of):
    [decision] = first(bundle := copy_of(), COMPLETIONS, **ROWS[COMPLETIONS])["decisions"]
    twin = {"inference_call_id": "twin", "session_id": "elsewhere", "call_ids": [decision["call_id"]]}
    bundle[IDENTITIES].append(bundle[IDENTITIES][0] | twin)
    bundle.save()
    assert "one of its decisions does not join to its call alone" in refusal(bundle)


def test_a_score_that_was_not_filled_in_but_changed(copy_of):
    for turn in first(bundle := copy_of(), ROLLOUTS, **ROWS[ROLLOUTS])["segments"][1]:
        turn["decisions"] = [decision | {"edit_retention_score": 0.5} for decision in turn["decisions"]]
    bundle.save()
    assert "has another score in a rollout" in refusal(bundle)


def test_ci_runs_that_contradict_each_other(copy_of):
    (bundle := copy_of()).save(lambda record: re.sub('"run_id":"[^"]+"', '"run_id":"one"', canonical(record)))
    assert "one of its CI runs contradict each other" in refusal(bundle)


ABANDONED = [
    ("commit_sha", SHA, "an abandoned completion cannot have an attribution"),
    ("abandonment.session_id", "other", "its abandonment is of another session"),
    ("abandonment.explicit_accepted_decisions", 2, "its abandonment must count"),
    ("abandonment.last_decision_at", LATE, "its abandonment's as_of is before"),
    ("abandonment.provenance.policy_version", "5", "abandonment.provenance: does not agree"),
    ("decisions", [], "an abandoned completion needs an explicit accept"),
]


@pytest.mark.parametrize(("path", "value", "cause"), ABANDONED, ids=[path for path, *_ in ABANDONED])
def test_a_damaged_abandonment(path, value, cause, copy_of):
    [[turn]] = (rollout := first(bundle := copy_of(), ROLLOUTS, session_id="wishlist"))["segments"]
    why = {"org_id": "demo", "session_id": "wishlist", "accepted_decisions": 1, "explicit_accepted_decisions": 1}
    why |= {"last_decision_at": turn["decisions"][0]["occurred_at"], "as_of": bundle.manifest["as_of"]}
    why["provenance"] = rollout["provenance"] | {"policy_version": "6"}
    row = {name: [] if isinstance(held, list) else None for name, held in bundle[COMPLETIONS][0].items()}
    row |= {
        name: (rollout | turn)[name] for name in ("org_id", "session_id", "split", "inference_call_id", "decisions")
    }
    row |= {"abandonment": why, "provenance": bundle[COMPLETIONS][0]["provenance"]}
    bundle[COMPLETIONS].insert(0, row)
    assert open_bundle(Store(), bundle.save()).rows("labels")["branch"][-1] == "abandoned"
    change(row, path, value)
    bundle.save()
    assert f"{COMPLETIONS}.jsonl, row 1: {cause}" in refusal(bundle)


OURS = [
    (COMPLETIONS, "repository", "clone elsewhere.invalid local/stock", "its repository does not resolve"),
    (COMPLETIONS, "repo", "demo/other", "its repository does not resolve"),
    ("edit_survivals", "repository", "id github git.example.invalid 1", "its repository does not resolve"),
    ("edit_survivals", "call_id", "other", "no applied edit of judged_edits.jsonl"),
    ("edit_survivals", "surviving_share", 0.1, "surviving_share is not"),
    ("judged_edits", "session_id", "other", "it names a call that is absent, or of another session"),
]


@pytest.mark.parametrize(("table", "path", "value", "cause"), OURS, ids=[f"{t} {p}" for t, p, *_ in OURS])
def test_damage_to_our_version(table, path, value, cause, copy_of):
    change(record := first(bundle := copy_of("thorough"), table, session_id="reorder"), path, value)
    bundle.save()
    assert f"{table}.jsonl, row {bundle[table].index(record) + 1}: {cause}" in refusal(bundle)


def test_the_command_refuses_in_one_line_and_writes_nothing(copy_of, sediment, tmp_path):
    (bundle := copy_of()).put(ROLLOUTS, b"\n")
    ran = sediment("export", "sft", "--from", bundle.path, "--out", "out")
    assert ran.err.endswith(f"error: the bundle {bundle.path} is refused: rollouts.jsonl, row 1: the line is blank\n")
    assert (ran.code, (tmp_path / "out").exists()) == (1, False)
