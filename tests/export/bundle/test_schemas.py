import json
from functools import cache
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from sediment_assets.explain.reports.abandonment import abandonment
from sediment_assets.explain.reports.diagnostics import dataset_diagnostics
from sediment_assets.explain.reports.lifecycle import lifecycle
from sediment_assets.explain.reports.merge_retention import merge_retention
from sediment_assets.explain.reports.model import model_report
from sediment_assets.explain.reports.prices import PriceManifest
from sediment_assets.explain.reports.printing import tables
from sediment_assets.explain.reports.recovery_yield import recovery_yield
from sediment_assets.explain.show import table_lines
from sediment_assets.export.bundle.formats import FORMATS
from sediment_assets.reference.schemas import TABLE_SHAPES, generated_files, write_files

ROOT = Path(__file__).parents[3]


def catalog():
    return json.loads((ROOT / "schemas/catalog.json").read_text())["schemas"]


@cache
def validator(name):
    [path] = [entry["path"] for entry in catalog() if entry["name"] == name]
    return Draft202012Validator(json.loads((ROOT / path).read_text()))


def test_the_files_are_not_stale():
    pages = (ROOT / f"docs/reference/{name}.md" for name in ("tables", "schema", "policies"))
    paths = [*ROOT.glob("schemas/**/*.json"), *pages]
    found, wanted = {path.relative_to(ROOT).as_posix(): path.read_text() for path in paths}, generated_files()
    assert [path for path in found | wanted if found.get(path) != wanted.get(path)] == [], "run `make schemas`"


def test_generating_removes_the_schemas_of_shapes_that_are_gone(tmp_path):
    (gone := tmp_path / "schemas/gone.json").parent.mkdir()
    gone.write_text("{}")
    write_files(tmp_path)
    assert (gone.exists(), (tmp_path / "schemas/catalog.json").exists()) == (False, True)


def test_every_schema_is_sound_and_describes_every_field():
    for entry in catalog():
        schema = validator(entry["name"]).schema
        Draft202012Validator.check_schema({key: value for key, value in schema.items() if key != "$defs"})
        assert schema["$id"].endswith(entry["path"])
        assert [name for name, field in schema["properties"].items() if not field.get("description")] == []


def test_the_rows_of_every_table_are_valid(demo_builds, lake, org):
    org.facts["pushes"].append({"not": "a push"})
    lake.publish()
    builds, seen = [*demo_builds.values(), lake.build()], set()
    for table, shape in TABLE_SHAPES.items():
        for build in builds:
            for line in table_lines(build.store, table, lambda build=build: build, None)[1]:
                validator(shape.__name__).validate(json.loads(line))
                seen.add(table)
    assert TABLE_SHAPES.keys() - seen <= {
        "repository_registrations",
        "ci_starts",
        "pull_request_reviews",
        "pull_request_states",
        "session_summaries",
        "ticket_versions",
        "session_authors",
        "changes",
        "exports",
        "suite_runs",
        "verifications",
        "call_continuations",
        "edit_rereadings",
        "tool_definitions",
        "tool_offers",
    }


@pytest.mark.parametrize("policy", ["sediment-0.6.1", "thorough"])
def test_a_bundle_is_valid(policy, copy_of):
    bundle = copy_of(policy)
    form = FORMATS[bundle.manifest["bundle_schema_version"]]
    validator(form.manifest.__name__).validate(bundle.manifest)
    for name, table in form.tables.items():
        assert bundle[name] or name in ("running_commits", "passed_tasks")  # the demo has none
        for record, line in zip(bundle[name], (bundle.path / f"{name}.jsonl").read_text().splitlines(), strict=True):
            validator("BundleRecord").validate(json.loads(line))
            validator(table.shape.__name__).validate(record)


@pytest.mark.parametrize("policy", ["sediment-0.6.1", "thorough"])
def test_every_report_is_valid_and_has_tables(policy, demo_builds):
    build = demo_builds[policy]
    price = {"model_provider": "anthropic", "model": "model-a", "currency": "EUR", "effective_from": None}
    price |= {"effective_until": None, "input_per_million_tokens": "1.5", "output_per_million_tokens": "4"}
    prices = {"version": 1, "manifest_id": "list", "prices": [price]}
    validator("PriceManifest").validate(prices)
    reports = [report(build) for report in (lifecycle, merge_retention, abandonment, recovery_yield)]
    reports += [dataset_diagnostics(build, build.messages), model_report(build, None, PriceManifest(**prices), None)]
    for report in reports:
        validator(type(report).__name__).validate(report.model_dump(mode="json"))
        assert {len(row) - len(table.columns) for table in tables(report) for row in table.rows} == {0}
    validator("AbandonmentSummary").validate(reports[-1].abandonment.model_dump())


def test_a_written_row_has_every_key_and_no_other(demo_builds, lake):
    [row, *_], schema = lake.shown("rlvr_tasks", demo_builds["sediment-0.6.1"]), validator("SedimentTaskRow")
    assert "verification" not in row
    assert schema.is_valid(row)
    assert not schema.is_valid(row | {"verification": None})
    assert not schema.is_valid(row | {"extra": 1})
    del row["verifier_results"][0]["run_url"]
    assert not schema.is_valid(row)
    assert validator("CIOutcome").is_valid(row["verifier_results"][0])
    assert "matched_by" not in validator("Attribution").schema["properties"]


def test_only_our_quarantine_record_names_our_tables():
    record = {"quarantine_id": "q", "org_id": "a", "fact_id": "f", "action": "release", "reason": "r"}
    for table, valid in {"pushes": [True, True], "clone_registrations": [False, True]}.items():
        schemas = map(validator, ["QuarantineRecord", "AnyQuarantineRecord"])
        assert [schema.is_valid(record | {"fact_table": table}) for schema in schemas] == valid
