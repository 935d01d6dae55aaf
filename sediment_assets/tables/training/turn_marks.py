"""Which turns of a conversation carry loss, and why."""

import polars as pl

from sediment_assets.frames import CALL, attach, first_reason
from sediment_assets.tables.outcomes.standings import CALL_SHORTFALLS
from sediment_assets.tables.sessions.judged_edits import named_files
from sediment_assets.tables.training.leaks import LEAKS

TRAINED = {
    "shipped": "Its edits reached the default branch.",
    "repair": "It is on the way from a failing check to the same check passing.",
    "led_to_edit": "It reads or runs a check, before an edit that is trained.",
}
CONTEXT = CALL_SHORTFALLS | {
    "redacted_answer": "The turn would teach a model to write a redaction mark.",
    **{reason: LEAKS[reason] for reason in ("also_in_train", "answer_in_train")},
    "tool_refused": "A person refused or interrupted a tool call of the turn.",
    "tool_failed": "A tool call of the turn failed, and not as a check that finds a fault does.",
    "not_seen_to_ship": "The turn edits, and no commit of the default branch is known to hold that.",
    "text_omitted": "The turn is a subagent's, and only its tool calls were kept.",
    "no_evidence": "Nothing speaks against the turn, but it is no edit, repair or reading that led to one.",
}
INHERITED = "inherited"
"""Of an answer that the conversation took over from another, as a fork does. Its own row judges it."""


def deeds(tool_calls: pl.DataFrame, check_runs: pl.DataFrame, roles: pl.DataFrame) -> pl.DataFrame:
    """For each call with a tool call: whether one `edits`, was `refused` or `failed`, and whether it only `reads`."""
    runs = check_runs.group_by(CALL, "tool_call_id").agg(red=(pl.col("verdict") == "failed").any())
    tools = attach(tool_calls, runs, [CALL, "tool_call_id"])
    tools = attach(tools, roles.select("acting", "names", said_in="hash"), "said_in")
    acts = pl.col("acting").list.contains(pl.col("tool_call_id")) & pl.col("red").is_null()
    return tools.group_by(CALL).agg(
        edits=(pl.col("paths").list.len() > 0).any(),
        refused=pl.col("status").is_in(["refused", "interrupted"]).any(),
        failed=((pl.col("status") == "error") & ~pl.col("red").fill_null(False)).any(),
        reads=~acts.any(),
        names=pl.first("names"),
    )


def _leading(turns: pl.DataFrame, judged_edits: pl.DataFrame) -> pl.Expr:
    """Whether a trained edit follows a turn: before a person speaks again, or later in a file that the turn names."""
    taught = pl.col("reason").is_in(list(TRAINED)) & pl.col("edits")
    written = turns.filter(taught).join(judged_edits.select(CALL, "path"), on=CALL)
    files = written.join(named_files(written), on="path").group_by("last", names="file_path").agg(until=pl.max("place"))
    named = turns.select(CALL, "last", "place", "names").explode("names").join(files, on=["last", "names"])
    soon = taught.fill_null(False).cum_max(reverse=True).over("last", "request")
    return soon | pl.col(CALL).is_in(named.filter(pl.col("place") < pl.col("until"))[CALL].implode())


def with_reasons(turns: pl.DataFrame, judged_edits: pl.DataFrame) -> pl.DataFrame:
    """Add each turn's `reason`. The turns are in order, by conversation (`last`), `request` and `place`."""
    own = first_reason(
        pl.col("unfit"),
        first_reason(shipped=pl.col("shipped")),
        pl.col("shortfall"),
        tool_refused=pl.col("refused"),
        tool_failed=pl.col("failed"),
        repair=pl.col("repair"),
        not_seen_to_ship=pl.col("edits"),
        text_omitted=pl.col("partial"),
    )
    edits = pl.col("edits").fill_null(False) | pl.col(CALL).is_in(judged_edits[CALL].implode())
    turns = turns.with_columns(edits=edits).with_columns(own)
    led = pl.col("reads") & _leading(turns, judged_edits)
    return turns.with_columns(first_reason(pl.col("reason"), led_to_edit=led, no_evidence=pl.lit(True)))
