"""Tests against real trainers and harnesses, which `make train` and `make harnesses` install."""

from tests.export.profiles.conftest import demo, demo_build, swe_config  # noqa: F401
from tests.tasks.conftest import calc, calc_built, folders, instances  # noqa: F401
