from sediment_assets.engine.build import Build
from sediment_assets.engine.lakehouse.policies import find_policy
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.snapshots import take_snapshot
from sediment_assets.ingest.files import ingest
from tests.benchmarks.synthetic import Organisation, Profile


def test_the_benchmarks_facts_all_land_and_each_commit_has_its_author(tmp_path, monkeypatch):
    org = Organisation(tmp_path, Profile(calls=24, turns=3, lines=4, committing=1, days=2))
    for name, value in org.environment.items():
        monkeypatch.setenv(name, value)
    summary = ingest(store := Store(), [str(org.day(number)) for number in range(2)])
    assert (summary.stored["inference_calls"], summary.stored["pushes"], summary.rejected) == (24, 8, {})
    build = Build(store, take_snapshot(store, find_policy(store, None), refresh=True))
    assert build.rows("attributions")["similarity_score"].gt(0.7).sum() == 8
