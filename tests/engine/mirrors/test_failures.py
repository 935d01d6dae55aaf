"""A git that dies at any call of an import. `make git-faults` tries every call, and `SEED` picks how each dies."""

import json
import os
import random
import shutil
from contextlib import suppress

import pytest

from sediment_assets.cli import imports
from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import TABLES
from sediment_assets.engine.lakehouse.policies import active_policy
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.snapshots import take_snapshot
from tests.conftest import run_checks

SAMPLE, SEED = 2, int(os.environ.get("SEED", 7))
FAULTS = {
    "killed": "kill -9 $$",
    "failed": "echo 'fatal: Out of memory' >&2; exit 128",
    "killed halfway": '"$git" "$@" > "$here/out"; head -c $(($(wc -c < "$here/out") / 2)) "$here/out"; kill -9 $$',
}
SHIM = """#!/bin/sh
git={git} here=$(dirname "$0")
number=$(flock "$here/calls" sh -c 'echo "$1" >> "$0"; wc -l < "$0"' "$here/calls" "$*")
if [ "$number" = "$FAULT_AT" ]; then eval "$FAULT"; fi
exec "$git" "$@"
"""


class Built(Exception):
    """Ends the command before Dagster would record the build."""


def build_everything(store, *_, **__):
    build = Build(store, take_snapshot(store, active_policy(store), refresh=True))
    tables = {name: build.rows(name).drop("captured_at", strict=False) for name in TABLES}
    return tables, run_checks(build)


@pytest.fixture
def importing(office, sediment, tmp_path, monkeypatch):
    """Import into a copy of a lakehouse. Gives whether the command reached the build, and how often it ran git."""
    (shim := tmp_path / "bin/git").parent.mkdir()
    shim.write_text(SHIM.format(git=shutil.which("git")))
    shim.chmod(0o755)

    def run(clone, start, at=0, fault=""):
        reached = []

        def build(store, *_, **__):
            reached.append(True)
            build_everything(store)
            raise Built

        if start:
            shutil.rmtree(folder := tmp_path / "copy", ignore_errors=True)
            monkeypatch.setenv("SEDIMENT_LAKEHOUSE", str(shutil.copytree(start, folder)))
        (calls := shim.with_name("calls")).write_text("")
        with monkeypatch.context() as changed, suppress(Built):
            changed.setattr(imports, "built", build)
            changed.setenv("PATH", str(shim.parent), prepend=os.pathsep)
            changed.setenv("FAULT_AT", str(at))
            changed.setenv("FAULT", fault)
            ran = sediment("import", clone.path)
            assert ran.code == 1 and ran.err.splitlines()[-1].startswith("error: ")
        return bool(reached), len(calls.read_text().splitlines())

    return run


def first_import(office):
    """A session in a transcript and another in a checkpoint, a note, and a revert."""
    shop = office.new("shop", origin="acme/shop")
    office.work(shop, "alpha")
    shop.git("notes", "--ref=sediment", "add", "-m", json.dumps({"v": 1, "sessions": []}))
    office.work(shop, "beta")
    shop.git("revert", "--no-edit", "HEAD")
    shop.git("switch", "--orphan", "entire/checkpoints/v1")
    shop.commit({"01/23456789ab/0/full.jsonl": (office.folder / "transcripts/beta.jsonl").read_bytes()})
    shop.switch("main")
    return shop


def later_import(office):
    """Of a clone that was renamed and rewritten, beside a second one."""
    shop = office.new("shop")
    office.work(shop, "alpha")
    office.take(shop, "alpha"), office.take(office.clone(shop, "two"))
    shop.git("commit", "--amend", "--message", "Reworded")
    shop.git("remote", "add", "origin", "https://git.example.test/acme/shop.git")
    office.work(shop, "beta")
    shutil.copy(office.folder / "transcripts/beta.jsonl", office.folder / "transcripts/alpha.jsonl")
    return shop


@pytest.mark.parametrize("scene", [first_import, later_import])
def test_after_any_dead_git_one_healthy_build_equals_a_clean_lakehouse(office, importing, tmp_path, scene):
    shop, start = scene(office), office.lake.store.objects.path
    (folder := tmp_path / "claude/projects/slug").mkdir(parents=True)
    os.utime(shutil.copy(office.folder / "transcripts/alpha.jsonl", folder), (0, 0))
    _, calls = importing(shop, start)
    clean, verdicts = build_everything(Store())
    assert set(clean["edit_survivals"]["session_id"]) == {"alpha", "beta"}

    chance = random.Random(SEED)
    trials = [(at, chance.choice(list(FAULTS))) for at in range(1, calls + 1)]
    if not os.environ.get("EVERY_CALL"):
        trials = chance.sample(trials, SAMPLE)
    for at, fault in trials:
        reached, made = importing(shop, start, at, FAULTS[fault])
        assert made >= at
        if not reached:  # it failed before it had stored its facts
            importing(shop, None)
        tables, found = build_everything(Store())
        assert ([name for name in TABLES if not tables[name].equals(clean[name])], found) == ([], verdicts), (at, fault)
    print(f"{len(trials)} faults in {calls} calls")
