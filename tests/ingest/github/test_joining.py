"""A repository that is imported from a clone, and then also polled."""

import json

import pytest

from sediment_assets.engine.catalog import TABLES
from sediment_assets.export.bundle.files import open_bundle, write_bundle
from tests.conftest import run_checks
from tests.tables.attribution.conftest import desk  # noqa: F401

HOST = "git.example.invalid"


@pytest.fixture
def shop(desk, hub):  # noqa: F811
    """A session's work, squashed as pull request 1."""
    desk.git("remote", "add", "origin", f"https://{HOST}/acme/shop.git")
    desk.base = desk.git("rev-parse", "HEAD")
    desk.session.edit("cart.py", "", desk.code("cart"))
    desk.work = desk.commit({"cart.py": desk.code("cart")}, "Add the cart (#1)")
    hub.open(1, head=desk.work, base=desk.base)
    hub.review(1, "CHANGES_REQUESTED")
    hub.merge(1, desk.work)
    hub.run(5, "success", sha=desk.work)
    return desk


def counts(build):
    return {name: build.rows(name).height for name in TABLES if name != "skips"}


@pytest.mark.parametrize("renamed", [False, True])
def test_it_stays_one_repository_and_loses_no_row(shop, hub, lake, sediment, tmp_path, renamed):
    before = counts(shop.imported())
    hub.names += ["acme/store"] * renamed
    assert sediment("poll", "acme/shop").code == 0
    build = shop.imported()
    assert build.rows("repositories")["repository"].to_list() == [f"id github {HOST} 77"]
    assert {name: rows for name, rows in counts(build).items() if rows < before[name]} == {}
    assert build.rows("pr_outcomes").select("outcome", "session_ids").rows() == [("merged_with_changes", ["session"])]
    assert (before["sft_shipped"], before["sft_verified"], counts(build)["sft_verified"]) == (1, 0, 1)
    assert not any(run_checks(build).values())
    write_bundle(build, str(tmp_path / "bundle"))
    for table in ("sft_shipped", "diff_sft_verified"):
        assert open_bundle(lake.store, tmp_path / "bundle").rows(table).height == 1


def test_a_revert_that_only_the_forge_has_counts(shop, hub, lake, org, sediment, tmp_path, monkeypatch):
    shop.git("clone", "--quiet", str(shop.path), str(laptop := tmp_path / "laptop"))
    shop.git("-C", str(laptop), "remote", "set-url", "origin", f"https://{HOST}/acme/shop.git")
    shop.wait(hours=1)
    shop.commit({"cart.py": None}, f'Revert "Add the cart (#1)"\n\nThis reverts commit {shop.work}.')
    assert shop.imported(laptop).rows("session_rewards")["reward"].to_list() == [1.0]
    sediment("poll", "acme/shop")
    monkeypatch.setattr(type(org), "local_remotes", {hub.repository["clone_url"]: str(shop.path)})
    build = shop.imported(laptop)
    assert (build.rows("session_rewards")["reward"].to_list(), build.rows("sft_shipped").height) == ([-1.0], 0)
    assert build.skips("kto")["reason"].to_list() == ["reverted"]


def test_exported_runs_reach_the_clone(shop, lake, sediment, tmp_path):
    shop.imported()
    run = {"databaseId": 5, "url": f"https://{HOST}/acme/shop/actions/runs/5", "headSha": shop.work, "event": "push"}
    run |= {"conclusion": "success", "headBranch": "main", "workflowName": "tests", "updatedAt": "2026-01-06T00:00:00Z"}
    (tmp_path / "runs.json").write_text(json.dumps([run]))
    assert sediment("ingest", "runs.json").code == 0
    build = shop.imported()
    assert (build.rows("repositories").height, build.rows("sft_verified").height) == (1, 1)
    write_bundle(build, str(tmp_path / "bundle"))
    assert open_bundle(lake.store, tmp_path / "bundle").rows("sft_verified").height == 1
    assert shop.imported(policy="sediment-0.6.1").rows("repositories").height == 2
