"""Packages that only some features need."""

import os
from importlib import import_module
from typing import Any

from sediment_resources.errors import ResourceError


def optional(module: str, extra: str) -> Any:
    for switch in ("HF_HUB_DISABLE_TELEMETRY", "ORT_DISABLE_TELEMETRY"):  # they are read on import
        os.environ.setdefault(switch, "1")
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        remedy = f"in the project's folder, run `uv sync --inexact --extra {extra}` or `pip install '.[{extra}]'`"
        raise ResourceError(f"{error.name} is not installed; {remedy}") from None
