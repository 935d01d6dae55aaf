"""Sediment Lakehouse. `load` reads a built table, `grade` scores a patch, `recall` searches past sessions, `table`
declares a table, and `Reader` a source.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sediment_assets.engine.table import table
    from sediment_assets.export.grading import grade
    from sediment_assets.export.loading import load
    from sediment_assets.facts.records import Record
    from sediment_assets.frames import Derived, sift
    from sediment_assets.memory.recall import recall
    from sediment_assets.shapes.shape import Shape
    from sediment_assets.sources.json_objects import read_objects
    from sediment_assets.sources.reader import Reader, Workplace
    from sediment_assets.tables.training.declaration import training_table

__all__ = [
    "Derived",
    "Reader",
    "Record",
    "Shape",
    "Workplace",
    "grade",
    "load",
    "read_objects",
    "recall",
    "sift",
    "table",
    "training_table",
]
_HOMES = {
    "Derived": "frames",
    "Reader": "sources.reader",
    "Record": "facts.records",
    "Shape": "shapes.shape",
    "Workplace": "sources.reader",
    "grade": "export.grading",
    "load": "export.loading",
    "read_objects": "sources.json_objects",
    "recall": "memory.recall",
    "sift": "frames",
    "table": "engine.table",
    "training_table": "tables.training.declaration",
}


def __getattr__(name: str) -> Any:
    """Every module imports this one first, so it imports nothing until it is asked. None of these imports Dagster."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")  # a machine that only reads tables may lack git
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
