"""Reading some sessions, and summing up each, against reading the whole. Rows are synthetic, and their ids collide."""

import json
import os
import random
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from sediment_assets.demo.organisation import said, wrote
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.facts.agent import Witness
from sediment_assets.facts.catalog import FACTS, stored_schema
from sediment_assets.shapes.text import content_hash
from sediment_resources.delta import Table
from sediment_resources.tidying import compact

pytestmark = pytest.mark.usefixtures("small_pieces")
CALLS, LATER, DECISIONS = TABLES = ("inference_calls", "call_continuations", "developer_decisions")
START = datetime(2026, 1, 5, tzinfo=UTC)


class History:
    def __init__(self, seed, sessions=60, ids=90):
        self.store, self.chance, self.serial = Store(), random.Random(seed), 0
        self.sessions, self.ids, self.stored = [f"s{number}" for number in range(sessions)], ids, {}

    def append(self, table, rows):
        self.stored.setdefault(table, []).extend(rows)
        self.store.table(table).append(lambda _: pl.DataFrame(rows, stored_schema(table)))

    def fact(self, table, start="", **fields):
        self.serial += 1
        moment = START + timedelta(seconds=self.chance.randrange(900), microseconds=self.serial)
        times = dict.fromkeys(("observed_at", "captured_at", "occurred_at"), moment)
        named = {FACTS[table].id_field: f"{start}{self.serial}", "session_id": self.chance.choice(self.sessions)}
        return times | named | {"rank": self.serial} | fields

    def id(self):
        return f"id{self.chance.randrange(self.ids)}"

    def any_of(self, table):
        return self.chance.choice(self.stored[table])[FACTS[table].id_field]

    def calls(self, table, count, **fields):
        rows, texts = [], {}
        for _ in range(count):
            text = json.dumps(self.chance.choice([said("assistant", "Done."), *[wrote(self.id(), "a", "b")] * 3]))
            texts[answer := content_hash(text)] = text
            source = self.chance.choice([("litellm", None), ("unknown", 1)])
            row = self.fact(table, model_call_id=self.id(), output_messages=[answer], input_messages=[answer], raw=[])
            row |= dict(zip(("gateway_provider", "source_lines"), source, strict=True))
            rows.append(row | {name: make() for name, make in fields.items()})
        known = {row["hash"] for row in self.stored.get("messages", ())}
        self.append("messages", [{"hash": key, "text": text} for key, text in texts.items() if key not in known])
        self.append(table, rows)

    def raw(self):
        return json.dumps(self.chance.choice([{}, {}, {"for_session": True}, {"patch_id": self.id()}]))

    def decisions(self, count):
        def one():
            verdict = {name: self.chance.random() < 0.7 for name in ("accepted", "explicit")}
            edit = {"agent_harness": "codex", "call_id": self.id(), "raw": self.raw()}
            return self.fact(DECISIONS, self.chance.choice(["", *Witness]), **verdict, **edit)

        self.append(DECISIONS, [one() for _ in range(count)])

    def order(self, table, fact_id, action="quarantine"):
        revision = len(self.stored.get("quarantine_records", ())) + 1
        order = {"fact_table": table, "fact_id": fact_id, "action": action, "revision": revision}
        self.append("quarantine_records", [order])

    def step(self):
        self.calls(CALLS, 8)
        self.decisions(8)
        self.calls(LATER, 2, inference_call_id=lambda: self.any_of(CALLS))
        again = {"fact_table": DECISIONS, "fact_id": self.any_of(DECISIONS), "raw": self.raw(), "explicit": True}
        self.append("edit_rereadings", [self.fact("edit_rereadings", **again)])

    def toggle(self):
        for table in (CALLS, self.chance.choice([LATER, DECISIONS, "edit_rereadings"])):
            self.order(table, self.any_of(table))
        self.order("session", self.chance.choice(self.sessions))
        earlier = self.chance.choice(self.stored["quarantine_records"])
        self.order(earlier["fact_table"], earlier["fact_id"], "release")


def summed(rows, table):
    rows = rows.select("session_id", digest=pl.struct(pl.all()).hash(), at=FACTS[table].clock_field)
    sums = rows.group_by("session_id").agg(pl.len(), pl.col("digest").bitwise_xor(), pl.min("at"))
    return sorted(sums.rows())


def assert_parts_equal_the_whole(facts, some):
    for table in TABLES:
        whole = facts.visible(table).collect()
        assert facts.by_session(table).rows() == summed(whole, table), table
        part = facts.visible(table, pl.Series(some)).collect()
        assert part.equals(whole.filter(pl.col("session_id").is_in(some))), table
        stored = facts.stored(table).collect()[key := FACTS[table].id_field].sort().gather_every(7)
        assert facts.visible_among(table, stored).to_list() == [each for each in whole[key] if each in stored], table


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEQUENCES", 1))))
def test_sessions_read_alone_and_summed_as_they_change_equal_the_whole(seed):
    history, versions = History(seed), []
    for turn in range(6):
        history.toggle() if turn in (2, 4) else history.step()
        if turn == 3:
            compact(history.store.table(CALLS))
        versions.append((facts := history.store.facts()).versions)
        assert_parts_equal_the_whole(facts, history.chance.sample(history.sessions, 6))
    assert facts.twins.height and facts.visible(DECISIONS).collect().height < len(history.stored[DECISIONS])
    assert_parts_equal_the_whole(history.store.facts(versions[2]), history.sessions[:4])


@pytest.fixture
def days():
    """Three days, each with sessions of its own, all summed up."""
    history = History(0, ids=10**9)
    for day in range(3):
        history.sessions = [f"day{day}-{number}" for number in range(4)]
        history.calls(CALLS, 12, gateway_provider=lambda: "litellm", source_lines=lambda: None)
    history.store.facts().by_session(CALLS)
    return history


def test_one_more_day_opens_only_its_own_file(days, monkeypatch):
    names, read = set(), Table.read
    for _ in range(2):  # the first also makes the index of versions
        before = {*days.store.table(CALLS).files()}
        days.sessions = [f"new{len(before)}"]
        days.calls(CALLS, 12, gateway_provider=lambda: "litellm", source_lines=lambda: None)
        with monkeypatch.context() as patch:
            names.clear()
            patch.setattr(Table, "read", lambda self, files: names.update(files) or read(self, files))
            patch.setattr(Table, "scan", None)
            summary = days.store.facts().by_session(CALLS)
    assert names == {*days.store.table(CALLS).files()} - before
    assert summary["rows"].sum() == 60


def test_a_quarantine_changes_one_digest_and_a_release_brings_it_back(days):
    before, call = days.store.facts().by_session(CALLS), days.stored[CALLS][0]
    days.order(CALLS, call["inference_call_id"])
    changed = before.join(days.store.facts().by_session(CALLS), on="digest", how="anti")
    assert changed["session_id"].to_list() == [call["session_id"]]
    days.order(CALLS, call["inference_call_id"], "release")
    assert days.store.facts().by_session(CALLS).equals(before)


def test_a_summary_that_is_damaged_or_of_lost_facts_is_not_used(days):
    objects, before = days.store.objects, days.store.facts().by_session(CALLS)
    (key,) = (key for key in objects.keys("staging") if key.endswith(".summary"))
    objects.put(key, objects.get(key)[:-9])
    assert days.store.facts().by_session(CALLS).equals(before)
    objects.delete(objects.keys(f"facts/{CALLS}"))
    for _ in range(3):
        days.calls(CALLS, 4)
    assert (facts := days.store.facts()).by_session(CALLS).rows() == summed(facts.visible(CALLS).collect(), CALLS)
