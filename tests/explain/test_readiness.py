"""What `import` says of each training set."""

from sediment_assets.demo.transcript import Transcript
from sediment_assets.engine.catalog import TRAINING
from sediment_assets.engine.publishing.builds import latest_build
from sediment_assets.explain.finished import Finished
from sediment_assets.explain.readiness import readiness
from tests.tables.outcomes.conftest import shop, team  # noqa: F401


def obstacles(lake, policy=None):
    build_id = lake.publish(policy).snapshot.build_id
    sets = readiness(Finished(lake.store, latest_build(lake.store, build_id=build_id)))
    assert all((each.obstacle or "").count("`") in (0, 2) for each in sets.values())
    return {name: each.obstacle for name, each in sets.items()}


def test_evidence_that_was_asked_for_makes_a_set_ready(team, lake, tmp_path):  # noqa: F811
    team.ship("cart", tests=None)
    sets = obstacles(lake)
    for name in ("sft_verified", "diff_sft_verified", "rlvr_tasks", "swe_bench_tasks", "recovery", "rlvr_rollouts"):
        assert sets[name].startswith("needs CI results")
    assert (sets["sft_curated"], sets["kto"]) == (None, "needs a bad edit, such as one that a person refused")
    assert "same request" in sets["dpo_outcome"]
    assert sets["outcome_rollouts"].startswith("needs pull requests")

    team.api.ci("passed")
    team.write("till", accepted=False)
    (lean := tmp_path / "lean.toml").write_text('schema_version = 1\ntables.unbuilt = ["sft_shipped"]\n')
    sets = obstacles(lake, str(lean))
    assert [sets[name] for name in ("sft_verified", "kto")] == [None, None]
    assert sets["rlvr_rollouts"] == sets["nemo_gym_rollouts"] == "needs rewards that differ, as every one so far is 1"
    assert sets["recovery"].startswith("needs a workflow that failed")
    assert "(no applied edit of the same file followed)" in sets["dpo_retry"]
    assert "tables.unbuilt" in sets["sft_shipped"]
    assert "`sediment policy use thorough`" in obstacles(lake, "sediment-0.6.1")["sft_shipped"]


def test_import_ends_with_the_sets(shop, sediment, tmp_path):  # noqa: F811
    sets = sediment("import", shop.path, "--json").json["training_sets"]
    assert list(sets) == TRAINING
    assert all(not each["ready"] and each["obstacle"].startswith("needs transcripts") for each in sets.values())

    session = Transcript("work", cwd=str(shop.path), now=shop.org.now)
    session.user("Add a cart.")
    session.edit("cart.py", "", shop.code("cart"))
    shop.add("Add a cart", "cart")
    (file := tmp_path / "session.jsonl").write_bytes(session.encode())
    ready, others = sediment("import", shop.path, "--transcripts", file).out.split("\n\n")[-1].split("not ready:")
    assert "sft_shipped (1)" in ready
    assert "sft_verified" in others
    assert (others.count("sediment verify"), others.count("sediment poll")) == (2, 1)
