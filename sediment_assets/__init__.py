"""Sediment Lakehouse. `load` reads a built table and `recall` searches a memory store; neither imports Dagster."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sediment_assets.pipeline.loading import load
    from sediment_assets.pipeline.recall import recall

__all__ = ["load", "recall"]
_HOMES = {"load": "loading", "recall": "recall"}


def __getattr__(name: str) -> Any:
    """Every module imports this one first, so it imports nothing until it is asked."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")  # neither runs git, which a training machine may lack
    return getattr(import_module(f"{__name__}.pipeline.{_HOMES[name]}"), name)
