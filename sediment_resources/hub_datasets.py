"""Hugging Face datasets whose JSON columns are exact."""

import json
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa
from datasets.features.features import register_feature


@dataclass
class ExactJson(datasets.Json):  # type: ignore[misc]
    """The library's own parser reads 0.3 as 0.30000000000000004, and fails on integers beyond 64 bits."""

    _type: str = field(default="ExactJson", init=False, repr=False)

    def encode_example(self, value: Any) -> str | None:
        return value if value is None or isinstance(value, str) else json.dumps(value)

    def decode_example(self, text: str | None, token_per_repo_id: Any = None) -> Any:
        return text and json.loads(text)


register_feature(ExactJson, "ExactJson")
_FOLDER = tempfile.TemporaryDirectory(prefix="sediment-", ignore_cleanup_errors=True)  # removed when the program ends


def dataset_of(tables: Iterable[pa.Table], schema: pa.Schema) -> Any:
    """A dataset that is mapped from a temporary file, so it may be larger than memory."""
    features = datasets.Features.from_arrow_schema(schema)
    features |= {column.name: datasets.List(ExactJson()) for column in schema if column.type == pa.list_(pa.json_())}
    file = Path(tempfile.mkdtemp(dir=_FOLDER.name), "rows.arrow")
    with pa.ipc.new_stream(str(file), features.arrow_schema) as stream:
        for table in tables:
            stream.write_table(table.cast(features.arrow_schema))
    return datasets.Dataset.from_file(str(file))
