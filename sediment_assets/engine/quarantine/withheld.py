"""The calls that a quarantine withholds: the quarantined ones, and those that send their words again.

A call's words are the lines of its answer and of the request that it answered. They are its own unless an earlier
call or an unrelated session came by them too. Lines are compared as JSON spells them, so no message is parsed.
"""

from collections.abc import Iterator

import polars as pl

from sediment_assets.engine.services import RecordedCalls, Upstream
from sediment_assets.engine.table import step
from sediment_assets.facts.families import families_of
from sediment_assets.facts.messages import Messages, likenesses
from sediment_assets.frames import CALL, Derived, derived, skipped
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.shape import Shape

RECORDED = [CALL, "session_id", "observed_at", "input_messages", "output_messages"]
TELLING_CHARACTERS = 12
"""A shorter line counts only where it is a whole line of a message."""
BATCH = 10_000
SKIPS = {"resends_quarantined_call": "The call sends the words of a quarantined call again, so it is withheld too."}

_STRUCTURE = r'"(?:type|role|finish_reason)": "\w*"|"name": "[^"]*", "arguments": '
_STRING_OR_KEY = r'"(?:[^"\\]|\\.)*"(?:: )?'
_MARGINS = r"^(?:\s*\d+(?:\\t|\\u2192))?(?:[\s+-]|\\t)*|(?:\s|\\[tr])+$"  # line numbers, a diff's signs, and spaces


def lines_in(texts: pl.DataFrame) -> pl.DataFrame:
    """In the place of the JSON column `text`, each line of its strings as `text`, with its hash as `line`."""
    text = pl.col("text")
    strings = texts.with_columns(text.str.replace_all(_STRUCTURE, "").str.extract_all(_STRING_OR_KEY)).explode("text")
    lines = strings.filter(text.str.ends_with('"')).with_columns(text.str.slice(1).str.head(-1).str.split("\\n"))
    plain = lines.explode("text").with_columns(text.str.replace_all(_MARGINS, "")).filter(text != "")
    return plain.with_columns(line=text.hash().reinterpret(signed=True))


def _texts(hashes: pl.Series, messages: Messages) -> Iterator[pl.DataFrame]:
    for batch in [hashes.clear().to_frame(), *hashes.drop_nulls().unique().to_frame().iter_slices(BATCH)]:
        found = messages.texts(batch.to_series())
        yield pl.DataFrame({"hash": list(found), "text": list(found.values())}, {"hash": pl.Binary, "text": pl.String})


def _hashes(calls: pl.DataFrame) -> pl.Series:
    return pl.concat(calls[name].explode().unique() for name in ("input_messages", "output_messages"))


def _with_exchange(calls: pl.DataFrame, messages: Messages) -> pl.DataFrame:
    """Add the messages that each call brought, the `instructions` that it was given, and a name for its `request`."""
    role = pl.col("text").str.extract(r'^\{"role": "(\w*)"')
    roles = pl.concat(texts.select("hash", role=role) for texts in _texts(_hashes(calls), messages))
    answers = roles.filter(role="assistant")["hash"].implode()
    standing = pl.element().is_in(roles.filter(pl.col("role").is_in(["system", "developer"]))["hash"].implode())
    sent = pl.col("input_messages")
    history = sent.list.eval((pl.element().is_in(answers) * pl.int_range(1, pl.len() + 1)).max()).list.first()
    return calls.with_columns(
        exchange=pl.concat_list(sent.list.slice(history.fill_null(0)).list.filter(~standing), "output_messages"),
        instructions=sent.list.filter(standing),
        # Two sessions may open with the same words by chance, but cannot share a history by chance.
        request=pl.struct(
            asked=likenesses(calls["input_messages"], messages),
            family=pl.when(history.fill_null(0) == 0).then("family_id"),
        ).hash(),
    )


def _since(calls: pl.DataFrame, brought: pl.Expr, found: pl.DataFrame) -> pl.DataFrame:
    """When each family first came by each line."""
    firsts = calls.select("family_id", "observed_at", hash=brought).explode("hash")
    firsts = firsts.group_by("family_id", "hash").agg(pl.min("observed_at"))
    return firsts.join(found, on="hash").group_by("line", "family_id").agg(since=pl.min("observed_at"))


def _own_lines(hidden: pl.DataFrame, others: pl.DataFrame, found: pl.DataFrame) -> pl.DataFrame:
    independent = others.join(hidden, on="request", how="anti")  # a retry sends the very request again
    theirs = _since(independent, pl.concat_list("exchange", "instructions"), found)
    known = theirs.group_by("line").agg(families=pl.len(), kin=pl.first("family_id"), earliest=pl.min("since"))
    later_kin = (pl.col("families") == 1) & (pl.col("kin") == pl.col("family_id"))
    ours = _since(hidden, pl.col("exchange"), found).join(known, on="line", how="left")
    return ours.filter(pl.col("families").is_null() | (later_kin & (pl.col("earliest") >= pl.col("since"))))


def holding(hashes: pl.Series) -> pl.Expr:
    among = pl.element().is_in(hashes.implode())
    return pl.any_horizontal(pl.col("input_messages", "output_messages").list.eval(among).list.any())


def _quoting(calls: pl.DataFrame, lines: pl.Series, messages: Messages) -> pl.DataFrame:
    """The calls that have one of the lines within a longer one, as a summary of the conversation may."""
    telling = [line for line in lines if len(line) >= TELLING_CHARACTERS]
    quotes = pl.col("text").str.contains_any(pl.lit(telling, pl.List(pl.String)))
    return calls.filter(holding(pl.concat(texts.filter(quotes)["hash"] for texts in _texts(_hashes(calls), messages))))


class WithheldCall(Shape):
    inference_call_id: str
    session_id: str
    lines: list[int] | None


WITHHELD = schema_of(WithheldCall)


@step(WithheldCall, scope="org", skips=SKIPS)
def withheld_calls(
    recorded_calls: RecordedCalls, session_origins: pl.DataFrame, messages: Messages, upstream: Upstream
) -> Derived:
    """Each quarantined call with the hashes of its own `lines`, and each other call that holds one of those."""
    if upstream or recorded_calls.filter("hidden").head(1).collect().is_empty():
        return Derived(WITHHELD.to_frame())
    calls = recorded_calls.collect()
    calls = _with_exchange(calls.join(families_of(calls, session_origins), on="session_id"), messages)
    hidden, others = calls.filter("hidden"), calls.filter(~pl.col("hidden"))
    said = pl.concat(map(lines_in, _texts(hidden["exchange"].explode(), messages)))
    among = pl.col("line").is_in(said["line"].implode())
    found = pl.concat(lines_in(texts).filter(among).drop("text").unique() for texts in _texts(_hashes(calls), messages))
    own = _own_lines(hidden, others, found)
    said = said.join(own, on="line", how="semi")

    resending = others.filter(holding(found.join(own, on="line", how="semi")["hash"]))
    starts = pl.concat([hidden, resending]).group_by("family_id").agg(start=pl.min("observed_at"))
    later = others.join(starts, on="family_id").filter(pl.col("observed_at") >= pl.col("start")).drop("start")
    quoting = _quoting(later.join(resending, on=CALL, how="anti"), said["text"].unique(), messages)
    again = pl.concat([resending, quoting]).select(CALL, "session_id")

    brought = hidden.select(CALL, "session_id", hash="exchange").explode("hash").join(said, on="hash")
    owners = brought.group_by(CALL, "session_id").agg(lines=pl.col("line").unique().sort())
    rows = pl.concat([owners, again], how="diagonal").sort(CALL, "session_id")
    return derived(rows, skipped(again, "call", "resends_quarantined_call"))
