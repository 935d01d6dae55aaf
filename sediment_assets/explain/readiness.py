"""Which training sets can be trained on, and what each other one lacks."""

from collections.abc import Iterator
from typing import NamedTuple

from sediment_assets.engine.catalog import STEPS, TRAINING
from sediment_assets.engine.table import Table, apply
from sediment_assets.explain.balance import SCORES, scores, train_rows
from sediment_assets.explain.finished import Finished
from sediment_assets.explain.why.reasons import frames_read
from sediment_assets.shapes.shape import OWN_SCHEMAS

MORE_WORK = "more work, as {}: `sediment import REPO` brings it in"


class Readiness(NamedTuple):
    rows: int
    obstacle: str | None
    """None if the set is ready. It starts with `needs`, and has one command at most, in backticks."""


def _nearest_reasons(build: Finished, table: Table) -> Iterator[str]:
    """Most calls never come near a set. So first its own skips, then those of the step that it sifts, and so on."""
    yield from build.left_out.filter(stage=table.name)["meaning"]
    for name in STEPS.keys() & frames_read(table)[:1]:
        yield from _nearest_reasons(build, STEPS[name])


def _lacks_of_signal(build: Finished, name: str) -> Iterator[str]:
    counts = scores(build, name).drop_nulls()
    if counts.is_empty():
        yield "rewards, as no session's last commit has a verdict: `sediment verify REPO` runs their tests"
    elif counts["score"].n_unique() > 1:
        return
    elif name == "kto":
        yield "a bad edit, such as one that a person refused" if counts["score"][0] else "an edit that was kept"
    elif counts["assumed"].any():
        yield "rewards that differ: `sediment poll OWNER/NAME` reads reviews and closed pull requests"
    else:
        yield f"rewards that differ, as every one so far is {counts['score'][0]:g}"


def _lacks(build: Finished, table: Table, rows: int) -> Iterator[str]:
    """The most basic first."""
    if not rows and build.calls.is_empty():
        yield "transcripts, which `sediment import REPO --transcripts PATH` reads"
    if table.name in build.policy.tables.unbuilt:
        yield "a policy that does not name it in tables.unbuilt"
    if not rows and build.policy.upstream and (table.shape.schema_uri or "").startswith(OWN_SCHEMAS):
        yield "a policy that fills it: `sediment policy use thorough`"
    for need in table.needs:
        yield from apply(need, lambda name, _: build.scan(name), build.scan(table.name))
    if not rows:
        for meaning in _nearest_reasons(build, table):
            yield MORE_WORK.format(f"what came nearest was left out ({meaning[0].lower()}{meaning[1:].rstrip('.')})")
        yield MORE_WORK.format("none so far is of its kind")
    if train_rows(build, table.name).select("split").head(1).collect().is_empty():
        yield MORE_WORK.format("every row is held out for evaluation")
    if table.name in SCORES:
        yield from _lacks_of_signal(build, table.name)


def readiness(build: Finished) -> dict[str, Readiness]:
    rows = dict.fromkeys(TRAINING, 0) | {table.name: table.rows for table in build.record.tables}
    lacks = {name: next(_lacks(build, STEPS[name], rows[name]), None) for name in TRAINING}
    return {name: Readiness(rows[name], lack and f"needs {lack}") for name, lack in lacks.items()}
