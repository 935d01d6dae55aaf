"""What rows hold beside their messages: a patch, a task or feedback.

Whether such a text may be published depends on every other row and session. So each row's texts become hashes, which
one step over the whole table judges.
"""

import json
import re
from collections.abc import Iterator

import polars as pl
import polars.selectors as cs

from sediment_assets.engine.publishing.cleaning import exported
from sediment_assets.engine.publishing.redacting import MARK
from sediment_assets.engine.quarantine.quotes import QUOTED, quoted_lines
from sediment_assets.engine.services import Contents, Memo
from sediment_assets.engine.table import Blocks
from sediment_assets.facts.messages import Messages
from sediment_assets.frames import attach, first_reason
from sediment_assets.policy.policy import RedactionPolicy
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.shapes.text import unescape
from sediment_assets.tables.git.diffs import patch_fault
from sediment_assets.tables.training.leaks import HELD_OUT, OVERLAPS, train_lines
from sediment_assets.tables.training.passages import Passage, added_by, hashed_lines, held, passages, unseen
from sediment_assets.tables.training.screening import QUOTES, unfit_answers

TEXTS = cs.by_name(*QUOTED, require_all=False)
_PATCHES = cs.by_name(*QUOTED[:3], require_all=False)
PATCH = pl.Schema(dict.fromkeys(["repository", "base", "patch"], pl.String()))
_TRIED = pl.Schema(PATCH | {"applies": pl.Boolean()})
_UNUSUAL = r"(?m)^(?:rename |copy |old mode |(?:new|deleted) file mode 1[26]|index \S+ 1[26])|\r"
"""Git's own diff of plain files applies to the commit that it was made from. Any other is tried."""
_ADDED = re.compile(r"(?m)^\+.*")


def _texts(rows: pl.DataFrame, columns: pl.Expr, among: pl.Expr) -> Iterator[tuple[int, str]]:
    for place, *texts in rows.select(columns, _among=among).with_row_index().filter("_among").drop("_among").rows():
        yield from ((place, text) for text in dict.fromkeys(map(unescape, filter(None, texts))))


def row_lines(rows: pl.DataFrame, among: pl.Expr) -> pl.DataFrame:
    """Each distinct `line` that some rows have beside their messages, with the row's place as its `holder`."""
    texts = [(place, json.dumps(text)) for place, text in _texts(rows, TEXTS, among)]
    return hashed_lines(pl.DataFrame(texts, {"holder": pl.UInt32, "text": pl.String}, orient="row")).unique()


def patch_passages(rows: pl.DataFrame) -> pl.DataFrame:
    """What the patch of each eval row adds, with the row's place as its `owner`."""
    drafts = ((place, draft) for place, patch in _texts(rows, _PATCHES, HELD_OUT) for draft in added_by(patch))
    return passages(drafts, pl.UInt32)


def patches_of(rows: pl.DataFrame) -> pl.DataFrame:
    """The `repository`, `base` and `patch` of each row of a step, or nothing if its rows hold no patch."""
    for patch, base in (("reference_patch", "base_commit"), ("recovery_diff", "failed_commit_sha")):
        if patch in rows:
            return rows.select("repository", base=base, patch=patch)
    if "patch" in rows:
        return rows.select("repository", base=pl.col("commit_sha") + "^", patch="patch")
    return PATCH.to_frame()


def _patch_faults(
    rows: pl.DataFrame, messages: Messages, contents: Contents, memo: Memo, policy: RedactionPolicy, terms: pl.DataFrame
) -> pl.Expr:
    if (patches := patches_of(rows)).is_empty():
        return pl.lit(None, pl.String)

    def tried(new: pl.DataFrame) -> pl.DataFrame:
        verdicts = [contents.applies(repository, base, unescape(patch)) for repository, base, patch in new.iter_rows()]
        return new.with_columns(applies=pl.Series(verdicts, dtype=pl.Boolean)).drop_nulls()

    shown = exported(patches["patch"], messages, policy, terms)
    patches = patches.with_columns(patch=shown, changed=pl.col("patch") != shown)
    doubtful = patches.filter(pl.col("changed") | pl.col("patch").str.contains(_UNUSUAL)).select(*PATCH)
    masked = pl.Series([any(map(MARK.search, _ADDED.findall(patch))) for patch in shown])
    judged = attach(patches, memo("patches_that_apply", doubtful, _TRIED, tried), list(PATCH))
    faults = first_reason(
        patch_fault(pl.col("patch"), upstream=False),
        redacted_answer=pl.lit(masked),
        patch_does_not_apply=~pl.col("applies"),
    )
    return pl.lit(judged.select(faults).to_series())


class RowTexts(Shape):
    session_id: str | None
    row_id: str
    split: str | None
    reason: str | None = about("What is wrong with its patch by itself.")
    fit: bool = about("Whether nothing is, with that or with its calls.")
    quoted: list[int] = about("Its lines, as a quarantine compares them.")
    lines: list[int] = about("Its lines, as passages are compared.")
    patches: list[int] = about("A hash of each of its patches.")
    added: list[Passage] = about("What they add, if it is in eval.")


def hashed_texts(
    rows: pl.DataFrame,
    call_traits: Blocks,
    session_sides: pl.DataFrame,
    unfit_calls: pl.DataFrame,
    private_addresses: pl.DataFrame,
    messages: Messages,
    contents: Contents,
    memo: Memo,
    redaction_policy: RedactionPolicy,
) -> pl.DataFrame:
    """The `RowTexts` of each row that has any."""
    if (rows := rows.filter(pl.any_horizontal(False, TEXTS.as_expr().is_not_null()))).is_empty():
        return schema_of(RowTexts).to_frame()
    unfit = pl.concat(unfit_answers(rows, call_traits, session_sides, unfit_calls).values()).implode()
    patches = [
        pl.struct(pl.lit(name), name).hash().reinterpret(signed=True) for name in cs.expand_selector(rows, _PATCHES)
    ]
    found = rows.select(
        "session_id",
        "row_id",
        "split",
        reason=_patch_faults(rows, messages, contents, memo, redaction_policy, private_addresses),
        patches=pl.concat_list(patches) if patches else pl.lit([], pl.List(pl.Int64)),
    ).with_row_index()
    for each in (
        quoted_lines(rows).group_by("index").agg(quoted=pl.col("line").unique().sort()),
        row_lines(rows, pl.lit(True)).group_by(index="holder").agg(lines=pl.col("line").sort()),
        patch_passages(rows).group_by(index="owner").agg(added=pl.struct("lines", "needed")),
    ):
        found = attach(found, each, "index")
    found = found.with_columns(fit=pl.col("reason").is_null() & ~pl.col("index").is_in(unfit))
    return found.drop("index").sort("session_id", "row_id")


class TextFault(Shape):
    session_id: str | None
    row_id: str
    reason: str


def text_faults(
    texts: pl.DataFrame,
    withheld_calls: pl.DataFrame,
    evaluation_passages: pl.DataFrame,
    unseen_answers: pl.DataFrame,
    session_lines: Blocks,
    session_sides: pl.DataFrame,
) -> pl.DataFrame:
    """Each `reason` against the texts of each row of a table. Only rows that are otherwise fit can leak."""
    if texts.is_empty():
        return schema_of(TextFault).to_frame()
    rows, hidden = texts.with_row_index(), withheld_calls["lines"].explode().drop_nulls()
    quoting = rows.select("index", "quoted").explode("quoted").filter(pl.col("quoted").is_in(hidden.implode()))
    fit = rows.filter("fit").join(quoting, on="index", how="anti")

    def holding(sought: pl.DataFrame, among: pl.Expr) -> pl.DataFrame:
        return held(sought, fit.filter(among).select(holder="index", line="lines").explode("line"))

    added = fit.select("added", owner="index").explode("added").drop_nulls().unnest("added")
    added = unseen(added, train_lines(session_lines, session_sides))
    patches = fit.select("index", "split", "patches").explode("patches").drop_nulls("patches")
    places = {
        QUOTES: quoting["index"],
        OVERLAPS: holding(evaluation_passages, pl.lit(True))["holder"],
        "also_in_train": patches.filter(HELD_OUT).join(patches.filter(~HELD_OUT), on="patches", how="semi")["index"],
        "answer_in_train": added.filter(pl.col("needed") <= 0)["owner"].append(holding(added, ~HELD_OUT)["owner"]),
        "holds_eval_answer": holding(unseen_answers.filter(pl.col("needed") > 0), ~HELD_OUT)["holder"],
    }
    named = texts.select(*TextFault.model_fields)
    found = (named[at].with_columns(reason=pl.lit(reason)) for reason, at in places.items())
    return pl.concat([named.drop_nulls("reason"), *found]).unique().sort(pl.all())
