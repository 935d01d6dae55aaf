"""What `import` says of each training set."""

from sediment_assets.demo.transcript import Transcript
from sediment_assets.engine.catalog import TRAINING
from sediment_assets.explain.readiness import readiness
from tests.tables.outcomes.conftest import shop, team  # noqa: F401


def test_evidence_that_was_asked_for_makes_a_set_ready(team):  # noqa: F811
    team.ship("cart", tests=None)
    sets = readiness(team.build())
    for name in ("sft_verified", "diff_sft_verified", "rlvr_tasks", "swe_bench_tasks", "recovery", "rlvr_rollouts"):
        assert sets[name].obstacle.startswith("needs CI results")
    assert sets["sft_curated"] == (1, None)
    assert sets["kto"] == (1, "needs a bad edit, such as one that a person refused")
    assert "same request" in sets["dpo_outcome"].obstacle
    assert sets["outcome_rollouts"].obstacle.startswith("needs pull requests")

    team.api.ci("passed")
    team.write("till", accepted=False)
    sets = readiness(team.build())
    assert [sets[name].obstacle for name in ("sft_verified", "rlvr_rollouts", "kto")] == [None] * 3
    assert sets["recovery"].obstacle.startswith("no_recovery (1): No workflow went from red to green")
    assert readiness(team.build("sediment-0.6.1"))["sft_shipped"].obstacle.startswith("recipe_off")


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
    assert others.count("sediment poll") == 2
