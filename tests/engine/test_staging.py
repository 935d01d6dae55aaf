"""The frames that a build keeps in memory."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import polars as pl

from sediment_assets.engine.staging import Staging
from sediment_resources.objects import Folder


def test_two_threads_read_the_facts_of_a_block_once(tmp_path):
    staging, reads, twice = Staging(Folder(str(tmp_path))), [], Event()

    def read():
        reads.append(1)
        twice.set() if len(reads) > 1 else twice.wait(0.3)
        return pl.DataFrame({"session_id": ["a"]})

    with ThreadPoolExecutor(2) as pool:
        frames = list(pool.map(lambda _: staging.kept("calls", read, always=True), range(2)))
    assert len(reads) == 1 and [frame.rows() for frame in frames] == [[("a",)]] * 2
