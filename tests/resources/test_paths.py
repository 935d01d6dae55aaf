from pathlib import Path

import pytest


@pytest.mark.parametrize("name", ["a#b?c", "100% [é]"])
def test_a_lakehouse_works_under_any_name_that_delta_reads(name, org, sediment, monkeypatch):
    monkeypatch.setenv("SEDIMENT_LAKEHOUSE", name)
    org.repository("shop")
    sediment("ingest", org.write())
    assert sediment("facts", "--json").json["pushes"] == 1


@pytest.mark.parametrize("name", ["a%25b", "my%20files/lakehouse", "a\\b"])
def test_a_path_that_delta_misreads_is_refused_before_anything_is_written(name, sediment, monkeypatch):
    monkeypatch.setenv("SEDIMENT_LAKEHOUSE", name)
    assert "take for an escape" in sediment("demo").err
    assert list(Path().iterdir()) == []
