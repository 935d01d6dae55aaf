"""Fields that several training rows have."""

from typing import Annotated, Literal

from sediment_assets.chat.shapes import Exact, Flags, Reconstructed
from sediment_assets.shapes.scalars import Content, Id, OrgId, SessionId, Time
from sediment_assets.shapes.shape import Shape, Stamp, about
from sediment_assets.tables.fields import Split, Stamped

RECIPE = about("The rules that chose the row.")
RECIPE_VERSION = about("The version of those rules.")
SCHEMA_ID = about("The row's JSON Schema.")
SCHEMA_VERSION = about("That schema's version.")
METADATA = about("The evidence for the row, which is not for the model to see.")

SourceModel = Annotated[Id, about("The model that wrote the response.")]
Feedback = Annotated[
    Content | None, about("What the person said against the edit, if that is known. Not in the prompt.")
]


class RecipeMetadata(Shape):
    org_id: OrgId
    session_id: SessionId
    source_model: Id | None = about("The model that was asked, if known.")
    observed_at: Time = about("When it was.")
    prompt_exact: Exact
    prompt_reconstructed: Reconstructed
    flags: Flags
    split: Split
    provenance: Annotated[Stamped, Stamp("1")]
    recipe_version: Annotated[Literal[1], RECIPE_VERSION]
    schema_version: Annotated[Literal[1], SCHEMA_VERSION]
