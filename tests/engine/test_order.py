import json
import random
from datetime import datetime

import pytest

from sediment_assets.demo.story import tell
from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import TABLES
from sediment_assets.engine.lakehouse.policies import find_policy
from sediment_assets.engine.lakehouse.store import LOCAL_REMOTES, Store
from sediment_assets.engine.snapshots import take_snapshot
from sediment_assets.explain.show import table_lines
from sediment_assets.ingest.files import ingest
from sediment_resources.settings import Settings


def every_row(store):
    build = Build(store, take_snapshot(store, find_policy(store, "thorough"), refresh=True))
    return {name: list(table_lines(store, name, lambda: build, None)[1]) for name in TABLES}


@pytest.mark.parametrize("seed", range(3))
def test_the_order_and_batching_of_distinct_facts_change_no_row(seed, org, lake, tmp_path):
    tell(org)
    lake.ingest()
    chance, shuffled = random.Random(seed), Store(Settings(lakehouse=str(tmp_path / "shuffled")))
    shuffled.objects.put_json(LOCAL_REMOTES, org.local_remotes)
    batches = chance.randint(2, 4)
    for table, facts in org.facts.items():
        for fact in chance.sample(facts, len(facts)):
            # An observation is refused until its push is there.
            batch = batches if table == "session_commit_observations" else chance.randrange(batches)
            (folder := tmp_path / f"batch{batch}").mkdir(exist_ok=True)
            with (folder / f"{table}.jsonl").open("a") as file:
                print(json.dumps(fact, default=datetime.isoformat), file=file)
    for folder in sorted(tmp_path.glob("batch*")):
        assert not ingest(shuffled, [str(folder)]).rejected
    assert every_row(shuffled) == every_row(lake.store)
