"""What one more day asks of S3."""

import os
from collections import Counter

import pytest

from sediment_assets.engine.catalog import TABLES
from sediment_assets.engine.lakehouse.store import Store
from tests.conftest import Lake
from tests.engine.upkeep.test_increments import Team, files
from tests.integration.counting import counting


@pytest.mark.skipif(not os.environ.get("BUILDS"), reason="its builds take minutes; `make requests` runs it")
def test_a_block_that_has_not_changed_is_neither_read_nor_copied(s3, org, monkeypatch):
    with counting(s3.port) as (url, requests):
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        team = Team(Lake(org, Store()))
        for _ in range(3):
            team.day(wait=50)
        first = team.build()
        before, made = {file for name in TABLES for file in files(first, name)}, len(requests)
        team.day(1)
        second = team.build()
        asked = requests[made:]
        after = {file for name in TABLES for file in files(second, name)}

    def named(*methods):
        return {path.partition("?")[0].rpartition("/")[2] for method, path in asked if method in methods}

    assert len(before & after) > len(after - before) > 0
    assert not named("GET", "HEAD", "PUT", "COPY") & before & after
    assert named("COPY") == after - before
    print(f"{len(before & after)} files kept, {len(after - before)} new; {made} requests at first, and then")
    print(Counter((method, path.split("/")[3] if path.count("/") > 2 else "listing") for method, path in asked))
