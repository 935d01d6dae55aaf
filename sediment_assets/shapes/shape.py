"""The base of every contract, and the markers that say how a field is stored."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field

SEED_SCHEMAS = "https://sediment.so/schemas/"
OWN_SCHEMAS = "urn:sediment-lakehouse:schemas/"


class Shape(BaseModel):
    """A record with named, typed fields. Field order is the order of keys in exported JSON."""

    model_config = ConfigDict(defer_build=True)

    schema_uri: ClassVar[str | None] = None

    def __init_subclass__(cls, schema: str | None = None, own: bool = False, **options: Any) -> None:
        """`schema` is the path of the shape's JSON Schema; `own` marks one that Sediment 0.6.1 does not have."""
        super().__init_subclass__(**options)
        cls.schema_uri = schema and f"{OWN_SCHEMAS if own else SEED_SCHEMAS}{schema}.json"


class Stored(Enum):
    """Annotations for fields whose column differs from their JSON value."""

    JSON = auto()
    """Any JSON value, held as the text that `json.dumps` gives."""
    MESSAGE = auto()
    """A message, held as the hash of its row in `messages`."""
    ESCAPED = auto()
    """Text that may hold lone surrogates, which Parquet cannot: see `text.escape`."""
    OMITTED = auto()
    """Null in a table, and absent from JSON."""
    EXTRA = auto()
    """A column of the table that is no part of the JSON shape."""


@dataclass(frozen=True)
class Stamp:
    """Annotates a provenance field: its version, and its digest where that is not the policy's."""

    version: str
    digest: str | None = "policy"


def about(description: str, **options: Any) -> Any:
    """Describe a field, for its JSON Schema, the docs and the Dagster UI."""
    return Field(description=description, **options)
