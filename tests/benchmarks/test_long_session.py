import pytest

from sediment_assets.engine.publishing.publish import write_table
from sediment_assets.errors import InputError
from sediment_assets.facts import messages
from sediment_assets.ingest.importing import import_clone, registration_of
from sediment_assets.tables.sessions.turns import turns
from sediment_resources.inputs import find_files
from sediment_resources.mirror.clone import Clone
from tests.benchmarks.long_session import FILES, TURNS_OF_ROUND, long_session
from tests.conftest import inputs_of


@pytest.fixture
def imported(lake, tmp_path):
    clone, transcript = long_session(tmp_path / "long", TURNS_OF_ROUND)
    import_clone(lake.store, registration_of(Clone.at(clone)), find_files(str(transcript)))
    return lake


def unbuilding(tmp_path, table):
    (file := tmp_path / "policy.toml").write_text(f'schema_version = 1\n[tables]\nunbuilt = ["{table}"]\n')
    return str(file)


def test_a_table_that_the_policy_leaves_unbuilt_is_empty_and_still_marks_the_turns(imported, tmp_path):
    whole, lean = imported.build(), imported.build(unbuilding(tmp_path, "sft_shipped"))
    assert [write_table(build, "sft_shipped").rows for build in (whole, lean)] == [FILES, 0]
    [marks] = lean.published("sft_turns")["marks"].to_list()
    assert [mark["reason"] for mark in marks].count("shipped") == FILES
    assert "tables" not in whole.snapshot.policy.model_dump()


def test_only_a_training_table_can_be_left_unbuilt(lake, tmp_path):
    with pytest.raises(InputError, match=r"tables.unbuilt names rollouts; the training tables are .*sft_shipped"):
        lake.build(unbuilding(tmp_path, "rollouts"))


def test_a_session_that_is_compared_in_many_batches_is_one_segment(imported, monkeypatch):
    monkeypatch.setattr(messages, "BATCH_MESSAGES", 500)
    rows, skips = turns(**inputs_of(imported.build(), turns))
    assert (rows["segment"].to_list(), skips.height) == ([0] * TURNS_OF_ROUND, 0)
    assert rows["new_messages"].list.len().to_list() == [1, *[2] * (TURNS_OF_ROUND - 2), 1]
