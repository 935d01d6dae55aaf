"""What must hold of the training sets. A fault names ids and counts, and never the text of a row."""

from collections.abc import Iterator

import polars as pl

from sediment_assets.engine.publishing.cleaning import exported
from sediment_assets.engine.services import History, TrainingSets
from sediment_assets.engine.table import step
from sediment_assets.facts.messages import Messages
from sediment_assets.frames import CALL
from sediment_assets.policy.policy import RedactionPolicy
from sediment_assets.shapes.shape import Shape
from sediment_assets.shapes.text import unescape
from sediment_assets.tables.sessions.session_splits import sessions_of
from sediment_assets.tables.training.leaks import answering, patch_passages, row_lines
from sediment_assets.tables.training.passages import held, unseen
from sediment_assets.tables.training.screening import patches_of

SAMPLED_PATCHES = 2


def sampled_patches_apply(
    rows: pl.DataFrame,
    messages: Messages,
    history: History,
    private_terms: pl.DataFrame,
    policy: RedactionPolicy | None,
) -> Iterator[str]:
    """Git takes a sample of the table's patches, as they are published."""
    patches = patches_of(rows)
    sample = patches.gather_every(patches.height // SAMPLED_PATCHES + 1)
    if policy:
        sample = sample.with_columns(exported(sample["patch"], messages, policy, private_terms))
    for repository, base, patch in sample.iter_rows():
        if history.applies(repository, base, unescape(patch)) is False:
            yield f"has a patch that does not apply to {base} of {repository}"


def no_leak_into_eval(leaks: pl.DataFrame) -> Iterator[str]:
    """No eval row shares an answer, a prompt, or a session or its relative with a train row of any table."""
    for table, what, count, session in leaks.iter_rows():
        example = f", as in one of the session {session}" if session else ""
        yield f"{table} shares {what} with train rows in {count} of its eval rows{example}"


def _marks(rows: pl.DataFrame, openings: pl.DataFrame, session_groups: pl.DataFrame) -> pl.DataFrame:
    """Hashes of what each row must not have in common with one of the other side."""
    members = sessions_of(rows, openings).join(session_groups, on="session_id")
    marks = [members.select("index", what=pl.lit("a session or its relative"), mark=pl.col("group_id").hash())]
    if rows.schema.get("prompt") == pl.List(pl.Binary):
        marks.append(rows.select(what=pl.lit("a prompt"), mark=pl.col("prompt").hash()).with_row_index())
    return pl.concat(marks).join(rows.select("split").with_row_index(), on="index")


class EvalLeak(Shape):
    table: str
    what: str
    rows: int
    session_id: str | None


@step(EvalLeak, scope="org", checks=[no_leak_into_eval])
def eval_leaks(
    training_sets: TrainingSets,
    openings: pl.DataFrame,
    session_groups: pl.DataFrame,
    eval_answers: pl.DataFrame,
    train_lines: pl.DataFrame,
) -> pl.DataFrame:
    """For each training table and kind of content, how many eval rows share it with a train row of any table."""
    marks, lines = [], []
    for name, read in training_sets.items():
        marks.append(_marks(rows := read(), openings, session_groups).with_columns(table=pl.lit(name)))
        lines.append(
            row_lines(rows, pl.col("split") == "train").select("line", holder=pl.struct("holder", pl.lit(name)))
        )
    shown, each = pl.concat(lines), pl.concat(marks)
    shared = each.filter(split="eval").join(each.filter(split="train"), on=["what", "mark"], how="semi")

    def standing(passages: pl.DataFrame) -> pl.Series:
        rest = unseen(passages, train_lines)
        return pl.concat([rest.filter(pl.col("needed") <= 0)["owner"], held(rest, shown)["owner"]])

    calls, counts = standing(eval_answers.rename({CALL: "owner"})), []
    for name, read in training_sets.items():
        places = pl.concat([answering(rows := read(), calls), standing(patch_passages(rows))])
        answers = places.to_frame("index").with_columns(what=pl.lit("an answer"))
        leaks = pl.concat([shared.filter(table=name).select("index", "what"), answers]).unique()
        leaks = leaks.join(rows.select("session_id").with_row_index(), on="index")
        counts.append(leaks.group_by("what").agg(pl.min("session_id"), table=pl.lit(name), rows=pl.len()))
    return pl.concat(counts).select(*EvalLeak.model_fields).sort("table", "what")
