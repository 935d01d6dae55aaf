from sediment_assets.pipeline.publish import commit_table, generation_table, write_shard, written


def test_shards_share_out_the_rows_and_appear_together(lake, work):
    calls = [work()["inference_call_id"] for _ in range(5)]
    build = lake.build()
    table = generation_table(lake.store, build.snapshot.generation, "sft_curated")
    files = [file for shard in range(2) for file in write_shard(build, "sft_curated", shard, 2)]
    assert len(files) == 2
    assert written(build, "sft_curated") is None
    assert commit_table(build, "sft_curated", files) == written(build, "sft_curated")
    assert sorted(table.scan().collect()["metadata"].struct["completion_id"]) == calls
