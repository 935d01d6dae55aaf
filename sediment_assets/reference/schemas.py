"""Generate schemas/ and the reference pages from the declarations: `make schemas`."""

import json
import pkgutil
import re
from collections.abc import Iterator
from importlib import import_module
from itertools import groupby
from pathlib import Path
from typing import Any

from sediment_assets import explain, export, facts
from sediment_assets.engine.catalog import TABLES
from sediment_assets.engine.table import OURS
from sediment_assets.explain.show import SHOWN_TABLES
from sediment_assets.reference.json_schema import AnyQuarantineRecord, json_schema
from sediment_assets.reference.policies import policy_reference
from sediment_assets.reference.tables import OWN_TABLES, table_reference
from sediment_assets.shapes.shape import OWN_SCHEMAS, SEED_SCHEMAS, Shape

Schema = dict[str, Any]
TABLE_SHAPES = {name: shape for name, shape in SHOWN_TABLES.items() if name in OWN_TABLES or name not in TABLES}
TABLE_SHAPES["quarantine_records"] = AnyQuarantineRecord
SECTIONS = {
    "facts": "Facts",
    "external-inputs": "Other inputs",
    "derived-artifacts": "Derived rows and reports",
    "trainer-messages": "Chat messages",
    "training-rows": "Training rows",
    "derived-bundle": "The bundle",
    "tables": "Other tables",
}
INTRODUCTION = f"""# Schema reference

<!-- Generated from the declarations by `make schemas`. -->

Every record that the product reads or writes, as JSON. Each shape has a JSON Schema (2020-12) under `schemas/`, listed
in [catalog.json](../../schemas/catalog.json). A file holds all that it refers to, so a validator fetches nothing.

- An id that starts with `{SEED_SCHEMAS}` names a shape of Sediment 0.6.1, with the same fields. One that
  starts with `{OWN_SCHEMAS}` is ours.
- A row that we write has every key, null or not, except those marked *optional*. In a fact or another input, an
  *optional* key may be left out and takes its default.
- The schemas check keys, types and ranges. Ingest and the bundle reader also check forms, such as that of a commit id.
- In a Delta table, free JSON and chat messages are JSON text, captured messages are hashes of rows in `messages`, and
  an optional key is a null. A table may have further columns.
"""


def _descendants(shape: type[Shape]) -> Iterator[type[Shape]]:
    for child in shape.__subclasses__():
        yield child
        yield from _descendants(child)


def all_schemas() -> dict[str, Schema]:
    """By path. A table whose shape declares no id gets one from the table's name."""
    for package in (facts, export, explain):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    ids = {shape: f"{OWN_SCHEMAS}tables/{name.replace('_', '-')}/v1.json" for name, shape in TABLE_SHAPES.items()}
    ids |= {
        shape: shape.schema_uri
        for shape in _descendants(Shape)
        if shape.schema_uri and shape.__module__.startswith(OURS)
    }
    found = {uri[uri.index("schemas/") :]: {"$schema": "", "$id": uri} | json_schema(s) for s, uri in ids.items()}
    return dict(sorted(found.items(), key=lambda item: (list(SECTIONS).index(_section(item[0])), item[1]["title"])))


def _section(path: str) -> str:
    return path.split("/")[1]


def _catalog(schemas: dict[str, Schema]) -> Schema:
    entries = [
        {
            "name": schema["title"],
            "schema_id": schema["$id"],
            "schema_version": int(Path(path).stem.removeprefix("v")),
            "path": path,
            "tables": [table for table, shape in TABLE_SHAPES.items() if shape.__name__ == schema["title"]],
        }
        for path, schema in schemas.items()
    ]
    return {"dialect": next(iter(schemas.values()))["$schema"], "schemas": entries}


def _link(name: str) -> str:
    return f"[{name}](#{name.lower()})"


def _type(schema: Schema) -> str:
    match schema:
        case {"$ref": target}:
            return _link(target.rpartition("/")[2])
        case {"anyOf": choices} | {"oneOf": choices}:
            return " or ".join(map(_type, choices))
        case {"const": value}:
            return f"`{value}`"
        case {"enum": values}:
            return " or ".join(f"`{value}`" for value in values)
        case {"maxItems": 0}:
            return "empty array"
        case {"items": item}:
            return f"array of ({named})" if " or " in (named := _type(item)) else f"array of {named}"
        case {"additionalProperties": dict(member)}:
            return f"map of {_type(member)}"
        case {"format": "date-time"}:
            return "time"
    return str(schema.get("type", "any JSON"))


def _prose(schema: Schema) -> str:
    return re.sub(r"\s+", " ", schema.get("description", "")).replace("|", r"\|")


def _shape(schema: Schema, path: str | None = None) -> Iterator[str]:
    yield from (f"### {schema['title']}", "", _prose(schema) + (f" [Schema](../../{path})." if path else ""), "")
    yield from ("| Field | Type | Meaning |", "|---|---|---|")
    for name, field in schema["properties"].items():
        yield f"| `{name}` | {_type(field)}{'' if name in schema['required'] else ', *optional*'} | {_prose(field)} |"
    yield ""


def _reference(schemas: dict[str, Schema]) -> Iterator[str]:
    yield from (INTRODUCTION, "## Tables", "", "| Table | Row |", "|---|---|")
    yield from (f"| `{table}` | {_link(shape.__name__)} |" for table, shape in TABLE_SHAPES.items())
    yield ""
    for section, paths in groupby(schemas, _section):
        yield from (f"## {SECTIONS[section]}", "")
        for path in paths:
            yield from _shape(schemas[path], path)
    parts = {name: part for schema in schemas.values() for name, part in schema.get("$defs", {}).items()}
    yield from ("## Parts", "", "These occur only inside the shapes above.", "")
    for name in sorted(parts.keys() - {schema["title"] for schema in schemas.values()}):
        yield from _shape(parts[name])


def generated_files() -> dict[str, str]:
    """The text of each file, by its path in a checkout."""
    schemas = all_schemas()
    documents = schemas | {"schemas/catalog.json": _catalog(schemas)}
    files = {path: json.dumps(document, indent=2) + "\n" for path, document in documents.items()}
    pages = {"tables": table_reference(), "schema": "\n".join(_reference(schemas)), "policies": policy_reference()}
    return files | {f"docs/reference/{name}.md": text for name, text in pages.items()}


def write_files(root: Path) -> None:
    files = {root / path: text for path, text in generated_files().items()}
    for stale in set(root.glob("schemas/**/*.json")) - files.keys():
        stale.unlink()
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    write_files(Path(__file__).parents[2])
