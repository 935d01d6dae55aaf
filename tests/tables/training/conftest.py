"""A session at a developer's clone, and the rows and skips that it gives."""

import pytest

from sediment_assets.engine.lakehouse.policies import activate, read_policy
from sediment_assets.frames import tally
from tests.tables.attribution.conftest import desk  # noqa: F401


@pytest.fixture
def made(lake):
    return lambda table, build: (lake.shown(table, build), tally(build.skips(table)))


@pytest.fixture
def halved(lake):
    """The newer half of the sessions is held out."""
    activate(lake.store, read_policy(b"schema_version = 1\nsplit.eval_fraction = 0.5", "half.toml"))


@pytest.fixture
def refuse(desk):  # noqa: F811
    def refused(path, old, new, feedback="No."):
        arguments = {"old_string": old, "new_string": new} if old else {"content": new}
        tool = desk.session.tool("Edit" if old else "Write", file_path=f"{desk.session.cwd}/{path}", **arguments)
        desk.session.assistant("Here it is.", tool)
        desk.session.refuse(tool, feedback)
        return tool

    return refused
