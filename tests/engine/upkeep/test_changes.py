"""`changes`, `builds` and `current/`, as a plain client sees them. `make changes` runs more seeds."""

import os
import random
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from sediment_assets.demo.organisation import said, wrote
from sediment_assets.engine.catalog import SKIP_LOG, TABLES
from sediment_assets.engine.generations import BuildRecord
from sediment_assets.engine.lakehouse.policies import activate, active_policy, find_policy
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing import changes
from sediment_assets.engine.publishing.builds import current_build
from sediment_assets.engine.publishing.current import publish_current
from sediment_assets.engine.publishing.gc import collect
from sediment_assets.engine.publishing.publish import finished_build
from sediment_assets.ingest.quarantine import record_action
from sediment_assets.shapes.kinds import schema_of
from sediment_resources.delta import Table
from tests.engine.upkeep.following import assert_changes_give_current, guide, read

SEEDS = int(os.environ.get("SEEDS", 1))
TABLE, HOME = "sft_curated", "/home/margarethe"


class Killed(BaseException):
    pass


class Shop:
    """Sessions whose edits are accepted, pushed and tested, and a job that follows their rows."""

    def __init__(self, lake):
        self.lake, self.store, self.repository = lake, lake.store, lake.org.repository("shop", "7")
        self.repository.commit({"README.md": "# shop\n"})
        self.commits = []

    def work(self, sessions):
        org, files, calls = self.lake.org, {}, []
        for name in (org.new_id("session").replace("-", "_") for _ in range(sessions)):
            files[f"{name}.py"] = code = "".join(f"{name}_{line} = price_of_{name}({line})\n" for line in "abc")
            calls.append(org.call(name, [said("user", f"Write {name}")], wrote(org.new_id("tool"), f"{name}.py", code)))
            org.decide(calls[-1], raw={"cwd": f"{HOME}/till"})
        self.commits.append(self.repository.commit(files))
        self.repository.push(*(call["session_id"] for call in calls))
        self.repository.ci("passed")
        return calls

    def revert(self, place):
        self.repository.git("revert", "--no-edit", self.commits.pop(place))
        self.repository.push()

    def build(self):
        """As the command does, which links a build that is there already."""
        if record := finished_build(self.store, self.lake.build().snapshot):
            publish_current(self.store, record)
        else:
            self.lake.publish()
        return current_build(self.store).build_id

    def follow(self, table=TABLE):
        """The week's changes. The copy must then be today's table, but for the provenance in its metadata."""
        news = pl.DataFrame(guide.follow(self.store.objects.root, table, f"copy-{table}"))
        copy, today = pl.read_delta(f"copy-{table}"), read(self.store, f"current/{table}")
        assert_frame_equal(copy.drop("metadata").sort("row_id"), today.drop("metadata").sort("row_id"))
        return news


@pytest.fixture
def shop(lake):
    return Shop(lake)


def told(news):
    return {(change, reason): count for change, reason, count in news.group_by("change", "reason").len().rows()}


def marked(store, mark):
    return read(store, "builds").filter(mark).sort("sequence")["build_id"].to_list()


def holding(store, text):
    return {name for name in TABLES if name != SKIP_LOG and text in repr(read(store, f"current/{name}").rows())}


def test_weeks_list_what_changed_and_why(shop, sediment):
    store, began = shop.store, datetime.now(UTC)
    shop.work(2), shop.work(8)
    first = shop.build()
    assert told(shop.follow()) == {("added", "first_build"): 10}
    assert sediment("pin", "--note", "model 1").code == 0
    before = read(store, f"current/{TABLE}")

    calls = shop.work(32)
    shop.revert(0)
    second = shop.build()
    news, today = shop.follow(), read(store, f"current/{TABLE}")
    kept, columns = today.join(before, on="row_id"), {*today.columns} - {"row_id", "content_hash"}
    differing = kept.filter(pl.any_horizontal(pl.col(name).ne_missing(pl.col(f"{name}_right")) for name in columns))
    assert set(news.filter(change="changed")["row_id"]) == set(differing["row_id"])
    assert told(news.filter(pl.col("change") != "changed")) == {
        ("added", "new_session"): 32,
        ("withdrawn", "reverted"): 2,
    }
    assert set(news.filter(change="changed")["reason"]) <= {"split_changed"}
    assert set(news["build_id"]) == {second} and differing.height < kept.height
    wanted = today.filter(split="train").join(news, on="row_id")["row_id"]
    assert sorted(guide.new_rows(store.objects.root, TABLE, 1)["row_id"].to_pylist()) == sorted(wanted)

    shares = [[*guide.share(store.objects.uri(f"current/{TABLE}"), rank)] for rank in range(8)]
    assert [sum(map(len, share)) for share in shares] == [5] * 8
    assert_frame_equal(
        pl.concat(pl.DataFrame(group) for share in shares for group in share), today, check_row_order=False
    )

    assert "attributed_completions" in holding(store, "/till") and not holding(store, HOME)
    private = calls[0]["session_id"]
    assert {"rollouts", "session_splits", TABLE} <= holding(store, private)
    assert "rollouts 1" in sediment("quarantine", "--session", private, "--reason", "private").out
    assert holding(store, private) == set()
    assert shop.follow().select("build_id", "change", "reason").rows() == [(None, "withdrawn", "quarantined")]
    assert [marked(store, mark) for mark in ("current", "pinned", "quarantined")] == [[second], [first], [second]]

    third = shop.build()
    collect(store, timedelta(0), apply=True)
    assert shop.follow().filter(change="withdrawn").select("build_id", "reason").rows() == [(third, "quarantined")]
    assert [marked(store, mark) for mark in ("current", "dropped", "quarantined")] == [[third], [second], [second]]
    assert [row["build_id"] for row in sediment("builds", "--json").json] == [first, third]
    assert [row["dropped"] for row in sediment("builds", "--all", "--json").json] == [False, True, False]
    assert read(store, "builds")["built_at"].is_between(began, datetime.now(UTC)).all()
    assert len(sediment("show", "changes", "--json").out.splitlines()) == read(store, "changes").height
    assert_changes_give_current(store)
    assert_an_earlier_format_migrates(store)

    assert sediment("release", "--session", private, "--reason", "cleared").code == 0
    assert sediment("unpin", first).code == 0
    assert marked(store, "quarantined") == marked(store, "pinned") == []


def assert_an_earlier_format_migrates(store):
    """Format 2 only appended to `builds`, and had a build twice if it was recorded twice."""
    wanted = read(store, "builds")
    store.objects.delete(store.objects.keys("builds"))
    old = Table(store.objects, "builds", schema_of(BuildRecord), append_only=True)
    began = datetime.now(UTC) - timedelta(seconds=1)
    for rows in (wanted[:1].with_columns(sequence=0), wanted):
        old.append(lambda _, rows=rows: rows)
    store.stamp(2)
    migrated = read(Store(), "builds")
    assert_frame_equal(migrated.drop("built_at"), wanted.drop("built_at"))
    assert migrated["built_at"].is_between(began, datetime.now(UTC)).all()


@pytest.mark.parametrize("seed", range(SEEDS))
def test_last_weeks_copy_and_changes_give_todays_table(shop, seed, tmp_path, monkeypatch):
    store, chance, calls, commit = shop.store, random.Random(seed), shop.work(2) + shop.work(4), Table._commit
    (tmp_path / "half.toml").write_text("schema_version = 1\nsplit.eval_fraction = 0.5\n")
    policies = [active_policy(store), find_policy(store, "half.toml")]

    def killed(work):
        """At one of its commits to `current/`, or at one to `changes` or `builds`."""
        place, fatal = chance.choice([("current/", chance.randrange(len(TABLES))), ("changes", 0), ("builds", 0)])
        commits = count()

        def mortal(table, *arguments, **options):
            if table.path.startswith(place) and next(commits) >= fatal:
                raise Killed
            return commit(table, *arguments, **options)

        with monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(Table, "_commit", mortal)
            work()

    def order(action, call_id):
        killed(lambda: record_action(store, action, "inference_calls", [call_id], "a test"))

    def switch_policy():
        policies.reverse()
        activate(store, policies[0])

    def there_and_back():
        switch_policy(), killed(shop.build), switch_policy()

    events = {
        "ingest": lambda: calls.extend(shop.work(chance.randint(1, 3))),
        "revert": lambda: shop.commits and shop.revert(chance.randrange(len(shop.commits))),
        "quarantine": lambda: (shop.lake.ingest(), order("quarantine", chance.choice(calls)["inference_call_id"])),
        "gc": lambda: collect(store, timedelta(0), apply=True),
        "policy": switch_policy,
        "policy and back": there_and_back,
        "release": lambda: [order("release", call_id) for call_id in store.facts().hidden("inference_calls")[:1]],
    }
    names = chance.sample([*events], len(events)) + chance.choices([*events], k=5 * (SEEDS > 1))
    shop.build()
    shop.follow()
    while week := [names.pop() for _ in names[: 3 if SEEDS == 1 else chance.randint(1, 3)]]:
        for name in week:
            events[name]()
        killed(shop.build)
        with suppress(RuntimeError):
            guide.follow(store.objects.root, TABLE, f"copy-{TABLE}")
        build_id = shop.build()
        assert marked(store, "current") == [build_id]
        shop.follow(), shop.follow("sft_trajectories")
        assert_changes_give_current(store)


@pytest.mark.skipif(SEEDS == 1, reason="`make changes` runs it")
def test_a_writer_that_stalls_while_a_policy_goes_and_comes_back_leaves_the_log_true(shop, tmp_path, monkeypatch):
    (tmp_path / "half.toml").write_text("schema_version = 1\nsplit.eval_fraction = 0.5\n")
    shop.work(10)
    store, first, steps, policy = shop.store, shop.build(), changes._steps, active_policy(shop.store)

    def stalled(*arguments):
        found = list(steps(*arguments))
        monkeypatch.setattr(changes, "_steps", steps)
        activate(store, policy)
        shop.build()
        return found

    monkeypatch.setattr(changes, "_steps", stalled)
    activate(store, find_policy(store, "half.toml"))
    assert shop.build() == first
    assert_changes_give_current(store)
    log = read(store, "changes").filter(table=TABLE).sort("sequence")
    assert log.select("sequence", "reason").unique(maintain_order=True).rows() == [
        (1, "first_build"),
        (2, "policy_changed"),
        (3, "policy_changed"),
    ]
    assert (log["build_id"][-1], log["detail"][-1].split()[0]) == (first, "split")
