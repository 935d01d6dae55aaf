"""Assets of the user's own, which read our tables."""

import dagster as dg
import polars as pl
import pytest

from sediment_assets.defs import frames
from sediment_assets.demo.organisation import said
from sediment_assets.engine.publishing.files import generation_table
from tests.defs import own_assets


@pytest.fixture
def run(instance):
    def materialise(generation, *assets):
        instance.add_dynamic_partitions("generation", [generation] if generation else [])
        return own_assets.job(list(assets)).execute_in_process(None, instance, generation, raise_on_error=False)

    return materialise


def good(build):
    return sorted(build.rows("session_rewards").filter(pl.col("reward") > 0)["session_id"])


def error(result):
    [event] = result.get_step_failure_events()
    return event.step_failure_data.error.to_string()


def test_an_asset_gets_the_rows_of_its_own_run_and_partition(story, lake, run, monkeypatch, tmp_path):
    (file := tmp_path / "none.toml").write_text("schema_version = 1\nrewards.merged_clean = -0.5\n")
    build, other = lake.build(), lake.build(str(file))
    first, second = (each.snapshot.generation for each in (build, other))
    assert good(build) != good(other)
    assert "materialise it first" in error(run(first, "good_sessions"))

    assert run(first, "session_rewards").success
    lake.publish(str(file))
    assert run(second, "good_sessions").success
    assert run(first, "good_sessions").success
    for generation, expected in ((first, build), (second, other)):
        assert run(generation, "good_ids").output_for_node("good_ids") == good(expected)

    def emptied_by_another_run(*args):
        (table := generation_table(*args)).replace([], "another")
        return table

    monkeypatch.setattr(frames, "generation_table", emptied_by_another_run)
    assert run(first, "session_rewards", "good_sessions", "good_ids").output_for_node("good_ids") == good(build)


def test_the_frames_pass_between_processes(story, lake):
    build = lake.build()
    with dg.instance_for_test() as instance:
        instance.add_dynamic_partitions("generation", [build.snapshot.generation])
        job, tags = dg.reconstructable(own_assets.job_in_processes), {"dagster/partition": build.snapshot.generation}
        dg.execute_job(job, instance, tags=tags, raise_on_error=True)
    stored = lake.store.objects.get_json(f"generations/{build.snapshot.generation}/_assets/good_ids.value")
    assert stored == good(build) != []


def test_hidden_text_is_not_handed_out_and_gc_drops_the_frames_that_held_it(org, lake, run, sediment):
    hidden, _ = (
        org.call(text, [said("user", text)], said("assistant", f"On {text}")) for text in ("salaries", "carts")
    )
    before = lake.publish().snapshot.generation
    assert "salaries" in str(run(None, "all_text").output_for_node("all_text").rows())
    assert lake.store.objects.keys(f"generations/{before}/_assets")

    sediment("quarantine", "inference_calls", hidden["inference_call_id"], "--reason", "a test")
    assert "may hold quarantined facts" in error(run(before, "good_sessions"))
    sediment("gc", "--apply")
    assert lake.store.objects.keys(f"generations/{before}/_assets") == []
    text = run(None, "all_text").output_for_node("all_text")
    assert ("salaries" in str(text.rows()), "carts" in str(text.rows()), text["calls"][0]) == (False, True, 1)
