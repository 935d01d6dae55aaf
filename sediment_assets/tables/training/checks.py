"""What must hold of the training sets. A fault names ids and counts, and never the text of a row."""

from collections.abc import Iterator

import polars as pl

from sediment_assets.engine.publishing.redacting import exported
from sediment_assets.engine.services import History, TrainingSets
from sediment_assets.engine.table import step
from sediment_assets.facts.messages import Messages
from sediment_assets.policy.policy import RedactionPolicy
from sediment_assets.shapes.shape import Shape
from sediment_assets.shapes.text import unescape
from sediment_assets.tables.training.screening import patches_of, sessions_of

SAMPLED_PATCHES = 2
_CONTENT = {"prompt": "a prompt", "reference_patch": "a patch", "recovery_diff": "a patch"}


def no_session_on_both_sides(rows: pl.DataFrame, openings: pl.DataFrame, session_splits: pl.DataFrame) -> Iterator[str]:
    """Each session keeps to its side of the split."""
    members = sessions_of(rows, openings).join(rows.select("split").with_row_index(), on="index")
    misplaced = members.join(session_splits, on="session_id").filter(pl.col("split") != pl.col("split_right"))
    for session, split in misplaced.select("session_id", "split").unique().sort(pl.all()).iter_rows():
        yield f"has the session {session} on the wrong side, in {split}"


def sampled_patches_apply(
    rows: pl.DataFrame, messages: Messages, history: History, policy: RedactionPolicy | None
) -> Iterator[str]:
    """Git takes a sample of the table's patches, as they are published."""
    patches = patches_of(rows)
    sample = patches.gather_every(patches.height // SAMPLED_PATCHES + 1)
    if policy:
        sample = sample.with_columns(exported(sample["patch"], messages, policy))
    for repository, base, patch in sample.iter_rows():
        if history.applies(repository, base, unescape(patch)) is False:
            yield f"has a patch that does not apply to {base} of {repository}"


def no_leak_into_eval(leaks: pl.DataFrame) -> Iterator[str]:
    """No eval row shares a prompt, a patch, or a session or its relative with a train row of any table."""
    for table, what, count, session in leaks.iter_rows():
        yield f"{table} shares {what} with train rows in {count} of its eval rows, as in one of the session {session}"


def _marks(rows: pl.DataFrame, openings: pl.DataFrame, session_groups: pl.DataFrame) -> pl.DataFrame:
    """Hashes of what each row must not have in common with one of the other side."""
    members = sessions_of(rows, openings).join(session_groups, on="session_id")
    kin = members.select(
        "index", "session_id", what=pl.lit("a session or its relative"), mark=pl.col("group_id").hash()
    )
    marks = [kin]
    for name in _CONTENT.keys() & rows.columns:
        content = rows.select(what=pl.lit(_CONTENT[name]), mark=pl.col(name).hash()).with_row_index()
        marks.append(members.drop("group_id").join(content, on="index"))
    return pl.concat(marks).join(rows.select("split").with_row_index(), on="index")


class EvalLeak(Shape):
    table: str
    what: str
    rows: int
    session_id: str


@step(EvalLeak, scope="org", warnings=[no_leak_into_eval])
def eval_leaks(training_sets: TrainingSets, openings: pl.DataFrame, session_groups: pl.DataFrame) -> pl.DataFrame:
    """For each training table and kind of content, how many eval rows share it with a train row of any table."""
    marks = pl.concat(
        _marks(read(), openings, session_groups).with_columns(table=pl.lit(name))
        for name, read in training_sets.items()
    )
    leaks = marks.filter(split="eval").join(marks.filter(split="train"), on=["what", "mark"], how="semi")
    counts = leaks.group_by("table", "what").agg(pl.min("session_id"), rows=pl.col("index").n_unique())
    return counts.sort("table", "what")
