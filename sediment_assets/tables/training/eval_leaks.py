"""The last check of the holdout: it compares the rows of all training tables, as they are published."""

from collections.abc import Iterator

import polars as pl
import polars.selectors as cs

from sediment_assets.engine.quarantine.citations import CITED_CALLS
from sediment_assets.engine.services import TrainingSets
from sediment_assets.engine.table import Blocks, step
from sediment_assets.frames import CALL
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.tables.training.leaks import HELD_OUT, answering, train_lines
from sediment_assets.tables.training.passages import Passage, held, unseen
from sediment_assets.tables.training.texts import TEXTS, patch_passages, row_lines

KIN, PROMPT, ANSWER = "a session or its relative", "a prompt", "an answer"
_SIDE = ["session_id", "split"]
_PASSAGE = pl.struct("lines", "needed")


def _cited(rows: pl.DataFrame) -> Iterator[pl.Expr]:
    return (pl.concat_list(name) for name in cs.expand_selector(rows, CITED_CALLS))


def _prompts(rows: pl.DataFrame) -> Iterator[pl.Expr]:
    if rows.schema.get("prompt") == pl.List(pl.Binary):
        yield pl.col("prompt").hash().reinterpret(signed=True)


class Shown(Shape):
    session_id: str | None
    split: str | None
    prompts: list[int]
    cited: list[str] = about("The calls of other sessions that the rows name.")
    texts: list[list[int]] = about("The lines that each train row has beside its messages.")
    added: list[Passage] = about("What the patch of each eval row adds.")


def _contents(rows: pl.DataFrame, call_traits: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Frames with one thing in each row, in the column of `Shown` that lists its kind."""
    sides = rows.select(_SIDE)
    yield sides.unique()
    yield from (rows.select(*_SIDE, prompts=prompts) for prompts in _prompts(rows))
    for calls in _cited(rows):
        cited = rows.select(*_SIDE, cited=calls).explode("cited")
        yield cited.join(call_traits, left_on=["session_id", "cited"], right_on=["session_id", CALL], how="anti")
    if cs.expand_selector(rows, TEXTS):
        lines, added = row_lines(rows, ~HELD_OUT).group_by("holder").agg(pl.col("line").sort()), patch_passages(rows)
        yield sides[lines["holder"]].with_columns(texts=lines["line"])
        yield sides[added["owner"]].hstack(added.select(added=_PASSAGE))


@step(Shown, scope="session")
def shown_contents(training_sets: TrainingSets, call_traits: pl.DataFrame) -> pl.DataFrame:
    """What the training rows of each session and side hold, in all tables together."""
    kinds = [name for name in Shown.model_fields if name not in _SIDE]
    found = [schema_of(Shown).to_frame().explode(kinds)]
    for read in training_sets.values():
        found += _contents(rows, call_traits) if (rows := read()).height else ()
    each = pl.concat(found, how="diagonal_relaxed").group_by(_SIDE)
    return each.agg(pl.col(kinds).drop_nulls().unique().sort()).sort(_SIDE)


class SharedContent(Shape):
    session_id: str | None
    what: str
    name: str = about("The session or the call, or a hash of the prompt or the passage.")


def _each(shown: pl.DataFrame, kind: str) -> pl.DataFrame:
    return shown.select(*_SIDE, name=kind).explode("name").drop_nulls("name")


def _on_both_sides(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    return rows.filter(HELD_OUT).join(rows.filter(~HELD_OUT), on=column, how="semi")


@step(SharedContent, scope="org")
def shared_contents(
    shown_contents: pl.DataFrame,
    call_traits: Blocks,
    session_groups: pl.DataFrame,
    eval_answers: pl.DataFrame,
    session_lines: Blocks,
    session_sides: pl.DataFrame,
) -> pl.DataFrame:
    """For each session, what its eval rows must not hold, because train rows or train sessions have it."""
    cited = _each(shown_contents, "cited")
    made = (block.select(name=CALL, member="session_id").join(cited, on="name") for block in call_traits)
    own = shown_contents.select(*_SIDE, name="session_id", member="session_id")
    members = pl.concat([own, *made], how="diagonal")
    members = members.join(session_groups, left_on="member", right_on="session_id")

    added = _each(shown_contents, "added").unnest("name").with_columns(name=_PASSAGE.hash().cast(pl.String))
    sought = pl.concat([eval_answers.rename({CALL: "name"}), added.drop("split")], how="diagonal")
    rest = unseen(sought, train_lines(session_lines, session_sides))
    lines = _each(shown_contents, "texts").select(line="name").with_row_index("holder").explode("line")
    standing = pl.concat([rest.filter(pl.col("needed") <= 0), held(rest, lines)], how="diagonal")

    found = (
        (KIN, _on_both_sides(members, "group_id")),
        (PROMPT, _on_both_sides(_each(shown_contents, "prompts"), "name")),
        (ANSWER, standing),
        (ANSWER, cited.join(standing, on="name", how="semi")),
    )
    named = (rows.select("session_id", pl.col("name").cast(pl.String), what=pl.lit(what)) for what, rows in found)
    return pl.concat(named).unique().sort(pl.all())


def no_leak_into_eval(leaks: pl.DataFrame) -> Iterator[str]:
    """No eval row shares an answer, a prompt, or a session or its relative with a train row of any table."""
    counts = leaks.group_by("table", "what").agg(pl.sum("rows"), pl.min("session_id")).sort("table", "what")
    for table, what, count, session in counts.iter_rows():
        example = f", as in one of the session {session}" if session else ""
        yield f"{table} shares {what} with train rows in {count} of its eval rows{example}"


def _leaking(rows: pl.DataFrame, shared: pl.DataFrame) -> Iterator[tuple[str, pl.Series]]:
    """Each kind of content, and the places of rows that share it."""
    names = {what: shared.filter(what=what)["name"] for what in (KIN, PROMPT, ANSWER)}
    held_out = rows.with_row_index("_place").filter(HELD_OUT)
    for what, contents in ((KIN, [pl.col("session_id"), *_cited(rows)]), (PROMPT, _prompts(rows))):
        for content in contents:
            each = held_out.select("_place", name=pl.concat_list(content)).explode("name")
            yield what, each.filter(pl.col("name").cast(pl.String).is_in(names[what].implode()))["_place"]
    yield ANSWER, answering(rows, names[ANSWER])
    if len(names[ANSWER]) and cs.expand_selector(rows, TEXTS):
        added = patch_passages(rows)
        yield ANSWER, added.filter(_PASSAGE.hash().cast(pl.String).is_in(names[ANSWER].implode()))["owner"]


class EvalLeak(Shape):
    table: str
    what: str
    rows: int
    session_id: str | None


@step(EvalLeak, scope="session", checks=[no_leak_into_eval])
def eval_leaks(training_sets: TrainingSets, shared_contents: pl.DataFrame) -> pl.DataFrame:
    """For each session, training table and kind of content, how many eval rows share it with the train side."""
    found = [pl.Schema({"place": pl.UInt32(), **schema_of(EvalLeak)}).to_frame().drop("rows")]
    for name, read in training_sets.items() if shared_contents.height else ():
        for what, places in _leaking(rows, shared_contents) if (rows := read()).height else ():
            leaking = rows.select("session_id").with_row_index("place")[places]
            found.append(leaking.with_columns(table=pl.lit(name), what=pl.lit(what)))
    each = pl.concat(found, how="diagonal").group_by("session_id", "table", "what")
    return each.agg(rows=pl.col("place").n_unique()).sort("session_id", "table", "what")
