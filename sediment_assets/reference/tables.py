"""Generate docs/reference/tables.md from the tables' declarations."""

from collections.abc import Iterable, Iterator, Mapping

from sediment_assets.engine.catalog import STEPS, TABLES, is_ours, parents
from sediment_assets.engine.checks import checks_of
from sediment_assets.engine.table import Table

INTRODUCTION = """# Tables

<!-- Generated from the declarations by `make schemas`. -->

Every table that a build publishes. [Add a table](../guides/add-a-table.md) shows how to declare one.

- **Scope** is what one row depends on: one `session`, one `repository`, one value of a column, or the whole `org`.
- **Reads** names its parents in Dagster: [fact tables](../concepts/facts.md) and tables, also through private steps.
- A **reason** is a row of `skips`, unless it is marked as one that only [`why`](../guides/explaining.md) gives.
"""
OWN_TABLES = {name: table for name, table in TABLES.items() if is_ours(table)}
_USERS = TABLES.keys() - OWN_TABLES.keys()
_GROUPS = {"derived": "Derived tables", "training": "Training tables"}


def _line(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")


def _grid(columns: tuple[str, ...], rows: Iterable[Iterable[str]]) -> Iterator[str]:
    lines = (columns, ["---"] * len(columns), *rows)
    yield from (*(f"| {' | '.join(map(_line, cells))} |" for cells in lines), "")


def _reasons(table: Table) -> dict[str, str]:
    unrecorded = {f"`{case.reason}` (only in `why`)": case.meaning for case in table.otherwise}
    return {f"`{reason}`": meaning for reason, meaning in sorted(table.reasons.items())} | unrecorded


def _table(table: Table, common: Mapping[str, str]) -> Iterator[str]:
    read = (f"[`{name}`](#{name})" if name in TABLES else f"`{name}`" for name in sorted(parents(table.name) - _USERS))
    shape, checks = table.shape.__name__, (f"`{check.name}`" for check in checks_of(table))
    yield from (f"### {table.name}", "", table.description, "")
    yield f"- **Row:** [{shape}](schema.md#{shape.lower()})"
    yield f"- **Scope:** `{table.scope}`"
    yield f"- **Reads:** {', '.join(read)}"
    yield from (f"- **Checks:** {', '.join(checks) or 'none'}", "")
    if own := [pair for pair in _reasons(table).items() if pair not in common.items()]:
        yield from _grid(("Reason", "Meaning"), own)


def _sections() -> Iterator[str]:
    for group, title in _GROUPS.items():
        tables = [table for table in OWN_TABLES.values() if table.group == group]
        common = dict(sorted(set.intersection(*({*_reasons(table).items()} for table in tables))))
        yield from (f"## {title}", "", "Each of them may skip a row for these reasons, beside its own.", "")
        yield from _grid(("Reason", "Meaning"), common.items())
        for table in tables:
            yield from _table(table, common)
    steps = [step for step in STEPS.values() if is_ours(step)]
    yield from ("## Private steps", "", "These are not published, but their skips are in `skips`.", "")
    skips = ((f"`{step.name}`", *pair) for step in steps if not step.published for pair in _reasons(step).items())
    yield from _grid(("Step", "Reason", "Meaning"), skips)
    checks = {check.name: check for step in steps for check in checks_of(step)}
    yield from ("## Checks", "", "Under `sediment-0.6.1` all but `no_quarantined_fact` only warn.", "")
    rows = ((f"`{name}`", "stops the build" if c.blocking else "warns", c.description) for name, c in checks.items())
    yield from _grid(("Check", "A fault", "Holds when"), sorted(rows))


def table_reference() -> str:
    return "\n".join([INTRODUCTION, *_sections()])
