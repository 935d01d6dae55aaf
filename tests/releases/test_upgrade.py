"""Lakehouses that the release wrote open whole: begun by `ingest` or `import`, or under `default` or an own policy."""

import json

import polars as pl
from polars.testing import assert_frame_equal

from sediment_assets import load
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import snapshot_of
from sediment_assets.policy.policy import UPSTREAM, Policy

SAYS = {
    "ingest": "the active policy is now `thorough`;",
    "import": "the active policy is now `thorough`;",
    "default": "`default` is now called `sediment-0.6.1`",
    "own": "the active policy is now `thorough` with your own values",
}
OWN_VALUES = {
    "attribution": {"jaccard": {"min_similarity": 0.55}},
    "split": {"eval_fraction": 0.25},
    "survival": {"lookback_days": 30},
    "rewards": {"reverted": -0.5},
}
PRIVATE = ["hunter2swordfish", "jo@corp.example.org", "203.0.113.9"]


def files(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def lines(ran):
    assert ran.code == 0, ran.err
    return [json.loads(line) for line in ran.out.split("\n") if line]


def as_old(new, old):
    """Without the keys that objects have gained."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: as_old(new[key], value) for key, value in old.items() if key in new}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(as_old, new, old))
    return new


def assert_facts_whole(old, sediment):
    for name in old.facts.keys() - {"rejects"}:
        shown, wanted = lines(sediment("show", name, "--json")), old.facts[name]
        if name == "messages":  # they have no order
            shown, wanted = (sorted(rows, key=json.dumps) for rows in (shown, wanted))
        assert as_old(shown, wanted) == wanted, name
    assert as_old(lines(sediment("quarantine-log", "--all", "--json")), old.log) == old.log


def assert_pin_whole(old):
    for name in old.build["tables"]:
        now, then = load(name, build=old.build["build_id"]).frame(), pl.read_ipc(old.folder / f"{name}.arrow")
        if then.height:
            assert_frame_equal(now, then)
        else:  # it has no file, and so today's columns
            assert now.is_empty() and {*then.columns} <= {*now.columns}


def test_load_reads_it_as_it_is_and_writes_nothing(old):
    before = files(old.lakehouse)
    assert_pin_whole(old)
    rows = load("sft_curated")
    assert (rows.build_id, rows.frame().height > 0) == (old.build["build_id"], True)
    assert files(old.lakehouse) == before


def test_the_first_command_says_which_policy_is_active(old, sediment):
    assert SAYS[old.case] in sediment("facts").err
    assert sediment("facts").err == ""
    own = Policy.model_validate({"schema_version": 1, "extends": "thorough"} | OWN_VALUES).resolved()
    wanted = {"default": Policy.shipped(UPSTREAM), "own": own}.get(old.case, Policy.shipped())
    assert [row["digest"] for row in sediment("policy", "list", "--json").json if row["active"]] == [wanted.digest]
    assert load("sft_curated").build_id == old.build["build_id"]
    assert old.lakehouse.stat().st_mode & 0o077 == 0


def test_an_old_digest_means_what_it_meant(old, sediment):
    assert old.digest in [row["digest"] for row in sediment("policy", "list", "--json").json]
    assert sediment("policy", "show", old.digest[:12], "--json").json == old.policy
    assert sediment("policy", "show", old.digest[:12]).out.startswith(f"# digest {old.digest}\n")
    snapshot = snapshot_of(Store(), old.build["build_id"])
    assert (snapshot.policy.digest, snapshot.generation) == (old.digest, old.build["generation"])


def test_rejects_stay_and_lose_what_is_private(old, sediment):
    [before], [after] = old.facts["rejects"], lines(sediment("show", "rejects", "--json"))
    assert all(text in before["record"] for text in PRIVATE)
    assert not any(text in json.dumps(after) for text in PRIVATE)
    assert all(after[name] == before[name] for name in ("file", "line", "table", "reason"))


def test_a_bundle_gives_its_rows(old, sediment, tmp_path):
    def taught(folder):
        rows = [json.loads(line) for file in folder.glob("*.jsonl") for line in file.read_bytes().splitlines()]
        return {row["metadata"]["completion_id"]: row for row in rows}

    for command in (["dpo"], ["diff-sft"], ["rlvr", "--target", "sediment"], ["sft"]):
        ran = sediment("export", *command, "--from", old.folder / "bundle", "--out", command[0])
        assert ran.code == 0, ran.err
    before, after = taught(old.folder / "exported"), taught(tmp_path / "sft")
    if old.case in ("ingest", "default"):
        assert before and after == before
    else:  # a mended rule may drop a row, and the bundle's edits may show that another was kept
        for call in after.keys() - before.keys():
            assert after.pop(call)["metadata"]["eligibility_source"] == "edit_retention"
        assert after
        for call, row in after.items():
            assert row | {"metadata": None} == before[call] | {"metadata": None}
            assert old.digest in json.dumps(row["metadata"])


def test_its_pinned_build_gives_the_rows_that_it_exported(old, sediment, tmp_path):
    def rows(folder):
        found = (json.loads(line) for file in folder.glob("sft*.jsonl") for line in file.read_bytes().splitlines())
        return sorted(found, key=lambda row: row["metadata"]["completion_id"])

    ran = sediment("export", "sft", "--build", old.build["build_id"], "--allow-quarantined", "--out", "again")
    assert ran.code == 0 and "other code wrote" in ran.err, ran.err
    assert rows(tmp_path / "again") == rows(old.folder / "exported") != []
    assert old.build["build_id"] in (tmp_path / "again/card-sft.md").read_text()


def test_facts_and_pins_outlast_a_build_and_gc(old, sediment):
    pinned = old.build["build_id"]
    call = pl.read_ipc(old.folder / "sft_curated.arrow")["metadata"][0]["completion_id"]
    assert_facts_whole(old, sediment)
    assert_pin_whole(old)
    held = sediment("holders", "inference_calls", call, "--json").json
    assert "sft_curated" in next(build for build in held["builds"] if build["build_id"] == pinned)["tables"]
    assert held["bundles"] == {str(old.folder / "bundle"): pinned}

    built = sediment("build", "--json").json
    assert built["tables"].keys() >= old.build["tables"].keys()
    assert load("sft_curated").build_id == built["build_id"] != pinned
    assert (
        pl.read_delta(str(old.lakehouse / "current/sft_curated")).height == built["tables"]["sft_curated"]["rows"] > 0
    )
    changes = sediment("diff", pinned, built["build_id"], "--json").json["tables"]
    for name, change in changes.items():
        grown = built["tables"][name]["rows"] - old.build["tables"].get(name, {"rows": 0})["rows"]
        assert change["gained"]["rows"] - change["lost"]["rows"] == grown, name
    assert changes
    assert pinned in [build["build_id"] for build in sediment("why", call, "--json").json["builds"]]

    for _ in range(2):  # the second drops the files that the first merged
        assert sediment("gc", "--apply", "--margin-hours", 0).code == 0
    listed = {"build_id": pinned, "generation": old.build["generation"], "pinned": True, "note": "the first model"}
    assert listed in [as_old(row, listed) for row in sediment("builds", "--json").json]
    assert_facts_whole(old, sediment)
    assert_pin_whole(old)
