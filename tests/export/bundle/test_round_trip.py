import json

import pytest

from sediment_assets.engine.catalog import TRAINING
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.export.bundle.files import open_bundle, write_bundle
from sediment_assets.export.bundle.shapes import Scope
from sediment_assets.frames import tally
from sediment_assets.shapes.plain import PLAIN_COLUMNS

EXPORTED = [
    table
    for table in TRAINING
    if table
    not in (
        "recovery",
        "dpo_retry",
        "kto",
        "sft_trajectories",
        "sft_repairs",
        "sft_turns",
        "outcome_rollouts",
        "verified_tasks",
    )
]


def exported(build, table):
    return [json.loads(line) for line in build.renderer(table).lines(build.rows(table))], tally(build.skips(table))


def stored(store):
    return {key: store.objects.get(key) for key in store.objects.keys("")}


@pytest.mark.parametrize("policy", ["sediment-0.6.1", "thorough"])
def test_every_export_from_a_bundle_equals_the_direct_one(policy, demo_builds, demo_bundles):
    direct = demo_builds[policy]
    expected, before = {table: exported(direct, table) for table in EXPORTED}, stored(direct.store)
    opened = open_bundle(direct.store, demo_bundles / policy)
    assert {table: exported(opened, table) for table in EXPORTED} == expected
    assert stored(direct.store) == before
    unknown = ("content_hash",) if policy == "thorough" else ("content_hash", "agent", "reward")
    plain = [name for name in PLAIN_COLUMNS if name not in unknown]
    assert opened.published("sft_curated").select(plain).equals(direct.published("sft_curated").select(plain))
    assert all(expected[table][0] for table in ("sft_curated", "diff_sft_verified", "rlvr_tasks", "nemo_gym_rollouts"))


def test_our_version_carries_shipped_edits_and_imported_clones(demo_builds, demo_bundles, contents):
    versions = [contents(demo_bundles / policy).manifest["bundle_schema_version"] for policy in demo_builds]
    assert versions == [4, "lakehouse-3"]
    opened = open_bundle(demo_builds["thorough"].store, demo_bundles / "thorough")
    for table in ("attributed_completions", "sft_shipped", "rlvr_tasks", "rollout_commits"):
        assert opened.rows(table)["repository"].sort().equals(demo_builds["thorough"].rows(table)["repository"].sort())
    assert opened.rows("sft_shipped")["repository"].str.starts_with("clone ").any()


def test_a_cohort_of_our_version_holds_the_edits_of_its_calls(demo_builds):
    direct = demo_builds["thorough"]
    *_, last = exported(direct, "sft_shipped")[0]
    manifest = write_bundle(direct, "out", Scope(since=last["metadata"]["observed_at"]))
    assert exported(open_bundle(direct.store, "out"), "sft_shipped")[0] == [last]
    assert manifest.excluded["edit_survival_time_scope"] == direct.rows("edit_survivals").height - 1


def test_exports_work_in_an_empty_lakehouse_of_another_organisation(demo_builds, demo_bundles, sediment, monkeypatch):
    monkeypatch.setenv("SEDIMENT_ORG_ID", "other")
    direct, bundle = demo_builds["sediment-0.6.1"], demo_bundles / "sediment-0.6.1"
    opened = open_bundle(Store(), bundle)
    for table in ("sft_curated", "dpo_outcome", "nemo_gym_rollouts"):
        assert exported(opened, table) == exported(direct, table)
    command, patches = (
        ["export", "diff-sft", "--from", bundle, "--out", "out", "--json"],
        direct.rows("diff_sft_curated"),
    )
    assert sediment(*command).json["skipped"]["mirror_absent"] == patches.height
    monkeypatch.setenv("SEDIMENT_MIRROR_PATH", str(direct.store.mirror_folder))
    assert sediment(*command).json["rows"] == patches.height


def test_order_spacing_offsets_and_exact_repeats_do_not_matter(demo_builds, copy_of):
    direct, bundle = demo_builds["sediment-0.6.1"], copy_of()
    for records in bundle.values():
        records.reverse()
    for table in ("attributed_completions", "rollouts"):
        bundle[table] *= 2
    bundle.manifest["skipped"]["unknown"] = 1
    bundle["inference_call_identities"][0]["observed_at"] = (
        bundle["inference_call_identities"][0]["observed_at"][:-6] + "Z"
    )
    bundle.save(lambda record: json.dumps(record, indent=1), lambda text: json.dumps({"record_json": text}) + "\r\n")
    bundle.put("rollouts", (bundle.path / "rollouts.jsonl").read_bytes().rstrip())
    (bundle.path / "README").write_text("An extra file.")
    opened = open_bundle(direct.store, bundle.path)
    assert [exported(opened, table) for table in EXPORTED] == [exported(direct, table) for table in EXPORTED]
