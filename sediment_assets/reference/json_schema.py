"""A shape's JSON Schema."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from sediment_assets.facts.catalog import SEED_FACTS, QuarantineRecord
from sediment_assets.shapes.shape import Shape, Stored

_INPUTS = ("/facts/", "/external-inputs/")


class _AsRead(GenerateJsonSchema):
    """What a user may supply: a key that has a default may be left out."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        return {"oneOf": super().tagged_union_schema(schema)["oneOf"]}  # `discriminator` belongs to OpenAPI

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        found = super().model_schema(schema)
        for name, field in schema["cls"].model_fields.items():
            if Stored.EXTRA in field.metadata:
                del found["properties"][name]
        for field in found["properties"].values():  # Pydantic leaves the bounds of a union under its own names
            field.update(
                {bound: field.pop(own) for own, bound in (("ge", "minimum"), ("le", "maximum")) if own in field}
            )
        if schema["cls"] is QuarantineRecord:
            found["properties"]["fact_table"]["enum"] = list(SEED_FACTS)
            found["properties"]["action"]["enum"] = ["quarantine", "release"]
        return found | {"required": [name for name in found.get("required", ()) if name in found["properties"]]}


class _AsWritten(_AsRead):
    """What we write: every key, and no other."""

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        found, fields = super().model_schema(schema), schema["cls"].model_fields
        optional = {name for name, field in fields.items() if Stored.OMITTED in field.metadata or field.exclude_if}
        required = [name for name in found["properties"] if name not in optional]
        return found | {"required": required, "additionalProperties": False}


def json_schema(shape: type[Shape]) -> dict[str, Any]:
    """A 2020-12 schema that holds all that it refers to, so a validator has nothing to fetch."""
    generator = _AsRead if any(folder in (shape.schema_uri or "") for folder in _INPUTS) else _AsWritten
    body = shape.model_json_schema(schema_generator=generator)
    head = {"$schema": generator.schema_dialect, "$id": shape.schema_uri}
    head |= {key: body.pop(key, None) for key in ("title", "description", "type")}
    definitions = {"$defs": body.pop("$defs", None)}
    return {key: value for key, value in (head | body | definitions).items() if value is not None}


class AnyQuarantineRecord(QuarantineRecord, schema="facts/any-quarantine-record/v1", own=True):
    """A quarantine record, which may also be about a table of ours, a session, user or repository, or an erasure."""
