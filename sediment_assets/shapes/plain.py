"""The columns that every training table has, whatever its shape. They are no part of a row's JSON."""

from functools import cache
from typing import Annotated, Any, Literal

from pydantic import create_model

from sediment_assets.shapes.scalars import Time
from sediment_assets.shapes.shape import Shape, Stored, about


class PlainColumns(Shape):
    row_id: str = about("A name for the row that every build and policy gives again. It is unique in its table.")
    content_hash: str | None = about("A hash of the row as it is published, without its provenance.")
    session_id: str | None = about("The session behind the row, if there is one.")
    repo: str | None = about("The repository of the row, or else of its session, if known.")
    agent: str | None = about("The coding agent of the session, if known.")
    model: str | None = about("The model of the row's call, or else of most of its session's calls, if known.")
    observed_at: Time | None = about("When the row's call was made, or else its session's first.")
    split: Literal["train", "eval"] = about("Its side of the holdout.")
    chars: int | None = about("The characters of its text outside `metadata`. A message counts as its JSON.")
    reward: float | None = about("The session's reward in session_rewards, if it has one.")


PLAIN_COLUMNS = list(PlainColumns.model_fields)


@cache
def with_plain_columns(shape: type[Shape]) -> type[Shape]:
    """The shape with those of them that it lacks."""
    added: dict[str, Any] = {
        name: (Annotated[field.rebuild_annotation(), Stored.EXTRA], about(field.description or ""))
        for name, field in PlainColumns.model_fields.items()
        if name not in shape.model_fields
    }
    wider = create_model(shape.__name__, __base__=shape, __doc__=shape.__doc__, __module__=shape.__module__, **added)
    wider.schema_uri = shape.schema_uri
    return wider


def json_fields(shape: type[Shape]) -> set[str]:
    """The keys of a row's JSON."""
    return {name for name, field in shape.model_fields.items() if Stored.EXTRA not in field.metadata}
