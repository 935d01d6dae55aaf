"""A mistyped path must not become an empty lakehouse."""

from pathlib import Path

import pytest

from sediment_assets.demo.organisation import said
from sediment_assets.export.bundle.files import write_bundle

READERS = ["facts", "show pushes", "why a", "builds", "quarantine-log", "gc", "pin", "rewards", "recall a"]
READERS += ["plan --policy thorough", "report lifecycle", "report html", "export sft --out a", "derive --out a"]


@pytest.mark.parametrize("command", READERS)
def test_a_command_that_only_reads_fails_and_creates_nothing(command, sediment):
    ran = sediment(*command.split())
    assert ran.code == 1 and "is not a lakehouse" in ran.err
    assert list(Path().iterdir()) == []


def test_a_command_that_needs_no_facts_works_and_creates_no_lakehouse(org, lake, sediment, monkeypatch):
    org.call("s", [said("user", "Hello")], said("assistant", "Hello"))
    write_bundle(lake.build(), "bundle")
    monkeypatch.setenv("SEDIMENT_LAKEHOUSE", "typo/lakehouse")
    assert sediment("export", "rlvr", "--target", "nemo-gym", "--from", "bundle", "--out", "a", "--json").json["rows"]
    assert [sediment("policy", command).code for command in ("list", "show")] == [0, 0]
    assert "is not a lakehouse yet" in sediment("doctor").out
    assert not Path("typo").exists()
