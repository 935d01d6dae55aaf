"""A killed erasure finishes when it is run again, and nothing is built meanwhile. `make erase-kills` kills 50."""

import os
import random
import signal
from collections import Counter

import pytest

from sediment_assets import load
from sediment_assets.engine.quarantine.erasures import all_erasures
from sediment_assets.errors import InputError
from sediment_assets.facts.catalog import STORED
from sediment_resources.objects import Folder
from tests.engine.upkeep.workers import CONTEXT, Worker
from tests.erase.scene import PRIVATE, WORD, holding, tables
from tests.erase.workers import erasure

KILLS = int(os.environ.get("KILLS", "2"))
BUILT_EVERY = 5
"""Every round must leave the same facts, so a few builds stand for all."""
CONTEXT.set_forkserver_preload(
    ["pytest", "sediment_assets.defs.instance", "tests.erase.workers", "tests.erase.conftest"]
)


def facts_in(store):
    stored = {name: store.table(name).scan().drop("recorded_at", "quarantine_id", strict=False) for name in STORED}
    return {name: sorted(map(repr, rows.collect().rows())) for name, rows in stored.items()}


@pytest.mark.parametrize(("kind", "word"), [("text", WORD), ("session", PRIVATE)])
def test_killed_at_random(kept, sediment, kind, word):
    asked, chance = ("erase", *kept.scene.erasing[kind], "--reason", "private", "--apply"), random.Random(kind)
    seconds, stages, first = 1.0, Counter(), None
    if KILLS > 2:
        kept.restored()
        seconds = Worker(erasure, asked, 0).result()
    while stages.total() < KILLS / 2:
        store = kept.restored()
        worker = Worker(erasure, asked, chance.random() * seconds)
        try:
            seconds = worker.result()  # it was quicker than that
            continue
        except EOFError:
            assert worker.process.exitcode == -signal.SIGPROF
        stage = next((each.stage for each in all_erasures(store)), "unrecorded")
        stages[stage] += 1
        if unfinished := stage in ("recorded", "planned"):
            for refused in (["build"], ["export", "sft", "--out", "out"], ["gc", "--apply"]):
                assert "is not finished" in sediment(*refused).err
            with pytest.raises(InputError, match="is not finished"):
                load("sft_curated")
        ran = sediment("erase", "--apply") if unfinished and chance.random() < 0.5 else sediment(*asked)
        assert ran.code == 0, ran.err
        assert holding(store.objects, word) == holding(Folder(str(kept.live / "chroma")), word) == []
        assert not kept.scene.ingest(store).stored
        assert store.facts().revision == 1
        assert facts_in(store) == (first := first or facts_in(store))
        if kind == "session" and stages.total() % BUILT_EVERY == 0:
            assert tables(store) == kept.never_had_it
        assert holding(store.objects, word) == []
    print(f"{kind}: killed when {dict(stages)}; a whole erasure takes {seconds:.1f} CPU seconds")
