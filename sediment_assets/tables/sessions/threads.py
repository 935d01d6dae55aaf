"""Untangle a session in which side requests and subagents come between the calls of a conversation."""

import polars as pl


def stem_of(asked: pl.Expr, calls: pl.DataFrame) -> pl.Expr:
    """A request, up to the last response of one of these calls that it holds."""
    salt = pl.col("session_id").hash().reinterpret(signed=True)  # so that only the session's own responses count
    endings = calls.filter("answered").select(pl.col("said").list.last() + salt).to_series().unique().implode()
    ends = pl.element().is_in(endings) * (pl.int_range(pl.len()) + 1)
    return asked.list.head((asked + salt).list.eval(ends.max()).list.first().fill_null(0))


def _parents(calls: pl.DataFrame) -> pl.Series:
    """The call that each request continues: it begins with that call's request, and holds no later response."""
    place = pl.int_range(pl.len())
    stems = calls.select("session_id", "stem", before=place - 1, adjacent=pl.col("segment").diff() == 0)
    wholes = calls.select("session_id", "answered", stem="whole", parent=place)
    found = stems.join_asof(
        wholes.filter("answered"),
        left_on="before",
        right_on="parent",
        by=["session_id", "stem"],
        check_sortedness=False,
    )
    return found.select(pl.when("adjacent").then("before").otherwise("parent")).to_series()


def _openers(parents: list[int | None]) -> list[int]:
    """The first call of each call's segment. Where a conversation forks, the longest branch carries it on."""
    lengths, heirs = [0] * len(parents), {}
    for call in reversed(range(len(parents))):
        if (parent := parents[call]) is not None and lengths[call] >= lengths[parent]:
            lengths[parent], heirs[parent] = lengths[call] + 1, call
    openers = list(range(len(parents)))
    for parent, heir in sorted(heirs.items()):
        openers[heir] = openers[parent]
    return openers


def threaded(calls: pl.DataFrame) -> pl.DataFrame:
    """Set `segment`, `known` and `reason` again, for calls that are in order, and bring each segment's together."""
    openers = pl.Series(_openers(_parents(calls).to_list()), dtype=pl.Int64)
    rows = calls.with_columns(segment=openers, follows=~pl.col("session_id").is_first_distinct())
    opens = pl.col("segment").is_first_distinct()
    return rows.sort("segment", maintain_order=True).with_columns(
        segment=opens.cum_sum(),
        known=pl.when(opens).then(0).otherwise(pl.col("sent").shift()),
        reason=pl.when(opens & pl.col("follows")).then(pl.col("reason").fill_null("input_history_changed")),
    )
