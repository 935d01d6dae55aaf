"""A build by blocks does only what a change reaches, and equals one from nothing. `make increments` has more seeds."""

import os
import random
import shutil
from contextlib import suppress
from datetime import timedelta
from itertools import count
from unittest.mock import Mock

import loky
import polars as pl
import pytest

from sediment_assets.demo.organisation import said, wrote
from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import STEPS, TABLES, TRAINING
from sediment_assets.engine.lakehouse.policies import activate, active_policy, find_policy
from sediment_assets.engine.pool import do_rounds
from sediment_assets.engine.publishing.current import HeldBack, publish_current
from sediment_assets.engine.publishing.files import generation_table
from sediment_assets.engine.publishing.gc import collect
from sediment_assets.engine.publishing.publish import finish, finished_build
from sediment_assets.engine.publishing.render import Renderer
from sediment_assets.engine.rounds import Wanted
from sediment_assets.engine.running import run_steps
from sediment_assets.engine.snapshots import save_snapshot
from sediment_assets.ingest.quarantine import record_action
from sediment_resources.objects import Folder
from tests.engine.upkeep.following import assert_changes_give_current, read

SEEDS, SEQUENCES = int(os.environ.get("SEEDS", 1)), int(os.environ.get("SEQUENCES", 1))
FIRST_SEED = int(os.environ.get("FIRST_SEED", 0))
EVERYTHING = Wanted(TABLES, STEPS, STEPS)


class Killed(BaseException):
    pass


class Team:
    """Sessions of two calls in two repositories. Most of their edits are accepted, pushed and tested."""

    def __init__(self, lake, seed=0):
        self.lake, self.org, self.store, self.chance = lake, lake.org, lake.store, random.Random(seed)
        self.repositories = [self.org.repository(name, str(id)) for id, name in enumerate(["shop", "till"], 1)]
        self.calls, self.unpushed = [], []
        self.store.settings.block_calls, self.store.settings.processes = 9, 1

    def session(self, *, push=True, asking=""):
        name = self.org.new_id("session").replace("-", "_")
        code = "".join(f"{name}_{line} = cost_{name}({line})\n" for line in "abc")
        asked = [said("user", f"Do {name}{asking or f' in /srv/work/{self.chance.randrange(3)}/app'}")]
        call = self.org.call(name, asked, edit := wrote(self.org.new_id("tool"), f"{name}.py", code))
        self.calls += [call, self.org.call(name, [*asked, edit, said("user", "Thanks")], said("assistant", "Done."))]
        self.unpushed.append((name, code, call))
        if push:
            self.push()

    def meet(self, *folders):
        """Sessions that make these work folders known."""
        for folder in folders:
            self.org.call(self.org.new_id("session"), [said("user", f"<cwd>{folder}</cwd>")], said("assistant", "Hi."))

    def push(self):
        """Perhaps of work from long ago."""
        while self.unpushed:
            (name, code, call), repository = self.unpushed.pop(), self.chance.choice(self.repositories)
            self.org.decide(call, accepted=self.chance.random() < 0.9)
            repository.commit({f"{name}.py": code})
            repository.push(name)
            repository.ci(self.chance.choice(["passed", "passed", "failed"]))

    def day(self, sessions=4, wait=1):
        self.org.wait(days=wait)
        for _ in range(sessions):
            self.session()

    def build(self):
        """As a run does, but without Dagster."""
        build = self.lake.build()
        if not (record := finished_build(self.store, build.snapshot)):
            save_snapshot(self.store, build.snapshot)
            outcomes = list(run_steps(build, EVERYTHING, do_rounds(build, EVERYTHING)))
            assert [
                fault for each in outcomes for check, found in each.faults if check.blocking for fault in found
            ] == []
            with suppress(HeldBack):
                finish(build)
        publish_current(self.store, record or finished_build(self.store, build.snapshot), accept_loss=True)
        return build


def assert_equals_a_build_from_nothing(build):
    """One that has no blocks, and finds nothing staged."""
    fresh = Build(build.store, build.snapshot.model_copy(update={"block_calls": None}), scratch=True)
    assert build.scopes and not fresh.scopes
    for name in TABLES:
        served, wanted = (
            sorted(map(repr, rows.rows())) for rows in (read(build.store, f"current/{name}"), fresh.published(name))
        )
        assert served == wanted, name


def files(build, name):
    return {file.name for file in generation_table(build.store, build.snapshot.generation, name).files()}


def test_a_day_and_a_quarantine_leave_the_other_blocks_alone(lake, monkeypatch):
    team, rendered, render = Team(lake), [], Renderer.row_groups
    for _ in range(7):
        team.day(wait=50)
    monkeypatch.setattr(loky, "ProcessPoolExecutor", pool := Mock(wraps=loky.ProcessPoolExecutor))
    lake.store.settings.processes = 2
    first = team.build()
    assert pool.call_count == 1
    oldest = first.scopes["session"].blocks[:3]  # a later one may leave the holdout, or come of age

    team.day(1)
    second = team.build()
    assert pool.call_count == 1  # a day is not worth another process
    lake.store.settings.processes = 1
    by_session = [name for name, table in STEPS.items() if table.scope == "session"]
    again = {
        name for name in by_session for at in oldest if first.steps[name].piece(at) != second.steps[name].piece(at)
    }
    assert again <= {"session_splits"}  # each of its rows bears the time of the cut
    assert len(files(first, "sft_curated") & files(second, "sft_curated")) >= len(oldest)

    def watched(renderer, rows):
        if renderer.measures:
            rendered.extend(rows["session_id"])
        return render(renderer, rows)

    record_action(lake.store, "quarantine", "inference_calls", [team.calls[1]["inference_call_id"]], "a test")
    with monkeypatch.context() as patch:
        patch.setattr(Renderer, "row_groups", watched)
        third = team.build()
    assert {*rendered} <= {call["session_id"] for call in team.calls[:8]} and rendered
    stamps = read(lake.store, "current/sft_curated")["metadata"].struct["provenance"].struct["quarantine_revision"]
    assert stamps.to_list() == [1] * third.height("sft_curated")
    assert_equals_a_build_from_nothing(third)
    assert_changes_give_current(lake.store)


def test_a_new_folder_or_person_changes_only_the_files_that_mention_them(lake):
    team = Team(lake)
    team.session(asking=" for Ada Wren")
    team.day(3)
    team.org.wait(days=50)
    team.session(asking=" in /srv/\x1b[1mworkshop\x1b[0m/lathe")
    for _ in range(4):
        team.day(wait=50)
    first = team.build()
    assert "Ada Wren" in str(read(lake.store, "current/sft_curated").rows())
    before = files(first, "sft_curated")

    team.meet("/srv/workshop/lathe", "/home/Ada Wren/app")
    second = team.build()
    assert len(before - files(second, "sft_curated")) == 2 < len(before) - 1
    served = str(read(lake.store, "current/sft_curated").rows())
    assert "Ada Wren" not in served and "workshop" not in served
    assert_equals_a_build_from_nothing(second)


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + SEEDS))
def test_any_sequence_of_events_ends_as_a_build_from_nothing(lake, seed, tmp_path, monkeypatch):
    team, store, chance, create = Team(lake, seed), lake.store, random.Random(seed), Folder.create
    (tmp_path / "half.toml").write_text("schema_version = 1\nsplit.eval_fraction = 0.5\n")
    policies = [active_policy(store), find_policy(store, "half.toml")]

    def kill():
        """A build, as it is about to store something."""
        writes, fatal = count(), chance.randrange(2 ** chance.randint(1, 9))

        def mortal(*arguments, **options):
            if next(writes) >= fatal:
                raise Killed
            return create(*arguments, **options)

        lake.ingest()
        with monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(Folder, "create", mortal)
            team.build()

    def rewrite(*command, **fields):
        if int((repository := chance.choice(team.repositories)).git("rev-list", "--count", "HEAD")) > 1:
            repository.git(*command)
            repository.push(**fields)

    def order(action, calls):
        lake.ingest()
        if calls:
            record_action(store, action, "inference_calls", [chance.choice(calls)], "a test")

    def hidden():
        return store.facts().hidden("inference_calls").to_list()

    def lose_staging():
        for folder in store.local_folder.glob(f"staging/*/{chance.choice(['frames', 'pieces', 'steps'])}"):
            shutil.rmtree(folder)

    def late_call():
        call = chance.choice(team.calls)
        when = call["observed_at"] + timedelta(days=chance.choice([-3, 0.01]))
        team.org.call(call["session_id"], [said("user", f"At {when}")], said("assistant", "Yes."), observed_at=when)

    events = [
        lambda: team.day(chance.randint(1, 2), chance.choice([0, 1, 35])),
        lambda: team.session(push=False),
        team.push,
        late_call,
        lambda: team.meet(f"/srv/work/{chance.randrange(3)}/app"),
        lambda: rewrite("revert", "--no-edit", "HEAD"),
        lambda: rewrite("reset", "--hard", "HEAD~", forced=True),
        lambda: order("quarantine", sorted({call["inference_call_id"] for call in team.calls} - {*hidden()})),
        lambda: order("release", hidden()),
        lambda: (policies.reverse(), activate(store, policies[0])),
        lambda: collect(store, timedelta(0), apply=True),
        lose_staging,
        kill,
    ]
    team.day(), team.day(3, wait=40)
    team.build()
    for _ in range(SEQUENCES):
        for event in chance.choices(events, k=5):
            event()
        assert_equals_a_build_from_nothing(team.build())
    assert_changes_give_current(store)
    assert sum(pl.read_delta(store.objects.uri(f"current/{name}")).height for name in TRAINING)
