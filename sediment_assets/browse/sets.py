"""The rows of the training tables: finding them, the calls that they teach, and the command that takes them out."""

import json
import shlex
from collections.abc import Collection
from typing import NamedTuple

import polars as pl

from sediment_assets.browse.reading import CHATS, PATCHES, STATEMENTS
from sediment_assets.browse.search import terms_of
from sediment_assets.browse.view import PLACE, View, once
from sediment_assets.errors import InputError
from sediment_assets.export.conditions import places_where
from sediment_assets.frames import CALL
from sediment_assets.shapes.plain import PLAIN_COLUMNS

REASON = "taken out after reading"
MOST_WORDS = 20
_FACTS = {"verification_id": "verifications", "fixed_outcome_id": "ci_outcomes"}
"""What a row rests on if it is no conversation: the field that names the fact, and the fact's table."""


def _fields(schema: pl.Schema) -> dict[str, pl.Expr]:
    nested = metadata.to_schema() if isinstance(metadata := schema.get("metadata"), pl.Struct) else {}
    return {name: pl.col("metadata").struct[name] for name in nested} | {name: pl.col(name) for name in schema}


@once
def listed(view: View, name: str) -> pl.DataFrame:
    """Each row's plain columns, the calls that it teaches as `trained` or `to avoid`, and any other `fact`."""
    rows = view.scan(name, placed=True)
    fields, none = _fields(rows.collect_schema()), pl.lit([], pl.List(pl.String))

    def calls(*names: str) -> pl.Expr:
        found = [key for key in names if key in fields and teaches_calls(view, name)]
        return pl.concat_list(fields[found[0]]) if found else none

    answers, good = calls("inference_call_ids", "completion_id", "chosen_completion_id"), pl.lit(True)
    good = pl.col("label") if rows.collect_schema().get("label") == pl.Boolean else good
    uses = {
        "trained": pl.when(good).then(answers).otherwise(none),
        "to avoid": pl.when(good).then(calls("rejected_completion_id")).otherwise(answers),
    }
    fact = next((fields[key] for key in _FACTS if key in fields), pl.lit(None, pl.String))
    found = rows.select(PLACE, *PLAIN_COLUMNS, **uses, fact=fact).collect(engine="streaming")
    return found.sort("observed_at", "row_id", descending=[True, False], nulls_last=True)


@once
def teaches_calls(view: View, name: str) -> bool:
    """Whether its rows say which answers to learn, as those of rollouts and tasks do not."""
    return not CHATS.keys().isdisjoint(view.scan(name).collect_schema())


def taught(view: View, calls: pl.Series) -> pl.DataFrame:
    """Each `set` and `row_id` that teaches one of these calls, and its `use` of it."""
    return _taught(view).filter(pl.col(CALL).is_in(calls.implode()))


@once
def _taught(view: View) -> pl.DataFrame:
    found = [pl.DataFrame(schema=dict.fromkeys(["set", "row_id", "split", "use", CALL], pl.String))]
    for name in view.sets:
        rows = listed(view, name).select(pl.lit(name).alias("set"), "row_id", "split", "trained", "to avoid")
        uses = rows.unpivot(index=["set", "row_id", "split"], variable_name="use", value_name=CALL)
        found.append(uses.explode(CALL).drop_nulls(CALL))
    return pl.concat(found)


def _own_texts(schema: pl.Schema) -> list[pl.Expr]:
    """All that a row says, but for a prompt, which earlier rows repeat."""
    names = [name for name in (*CHATS, *STATEMENTS, *PATCHES) if name in schema and name != "prompt"]
    texts = [pl.col(name) for name in names if schema[name] == pl.String]
    texts += [pl.col(name).list.join("\n") for name in names if schema[name] == pl.List(pl.String)]
    if {"turns", "response"} & {*schema} and "segment_index" in _fields(schema):
        turns = pl.col("turns") if "turns" in schema else pl.col("response").struct["turns"]
        texts.append(turns.list.eval(pl.element().struct["completion"]).list.join("\n"))
    return texts


def matching(view: View, name: str, query: str, where: str) -> pl.DataFrame:
    """Those of `listed` that have every word, in any case of ASCII letters, and that meet the SQL condition."""
    rows, table = listed(view, name), view.scan(name, placed=True)
    if len(terms := terms_of(query)) > MOST_WORDS:
        raise InputError(f"a search of rows may have {MOST_WORDS} words at most")
    if terms:
        text = pl.concat_str(
            "row_id", "session_id", *_own_texts(table.collect_schema()), separator="\n", ignore_nulls=True
        )
        spellings = ([term, json.dumps(term)[1:-1]] for term in terms)
        found = (pl.col("text").str.contains_any(each, ascii_case_insensitive=True) for each in spellings)
        places = table.select(PLACE, text=text).filter(*found).select(PLACE).collect(engine="streaming")
        rows = rows.join(places, on=PLACE, how="semi", maintain_order="left")
    if where.strip():
        met = listed(view, name)[PLACE].sort().gather(places_where(table.drop(PLACE), where, name))
        rows = rows.filter(pl.col(PLACE).is_in(met.implode()))
    return rows


def quarantine_command(view: View, kind: str, ids: list[str]) -> str:
    dashes = ["--"] * any(key.startswith("-") for key in ids)
    subjects = [f"--session={key}" for key in ids] if kind == "session" else [*dashes, kind, *ids]
    words = shlex.join(["sediment", "quarantine", "--reason", REASON, *subjects])
    return f"SEDIMENT_LAKEHOUSE={shlex.quote(view.store.objects.root)} {words}"


class Removal(NamedTuple):
    rows: int
    others: int
    """The rows of their sessions that may go with them: of a call, the later ones."""
    kind: str
    """What the command hides: `session`, or the facts of a table."""
    ids: list[str]
    command: str | None
    """None if a row names nothing to hide, or an id has a character that is not safe to paste into a terminal."""
    condition: str
    """For `--where`, which leaves just these rows out of one export."""


def removal(view: View, name: str, row_ids: Collection[str]) -> Removal | None:
    """A row that is a whole conversation would come back shorter without one of its calls, so its session goes."""
    if (rows := listed(view, name).filter(pl.col("row_id").is_in(list(row_ids)))).is_empty():
        return None
    fields = _fields(view.scan(name).collect_schema())
    if table := next((table for key, table in _FACTS.items() if key in fields), None):
        kind, named = table, pl.col("fact")
    elif "prompt" in fields:
        kind, named = "inference_calls", pl.concat_list("trained", "to avoid").explode(empty_as_null=True)
    else:
        kind, named = "session", pl.col("session_id")
    ids = rows.select(named.unique().sort()).to_series().to_list()
    command = quarantine_command(view, kind, ids) if all(key and key.isprintable() for key in ids) else None
    quoted = ", ".join("'" + key.replace("'", "''") + "'" for key in rows["row_id"].sort())
    kin = listed(view, name).join(rows.group_by("session_id").agg(since=pl.min("observed_at")), on="session_id")
    later = (pl.col("observed_at") >= pl.col("since")) | (kind == "session")
    others = 0 if table else kin.filter(later).join(rows, on="row_id", how="anti").height
    return Removal(rows.height, others, kind, ids, command, f"row_id not in ({quoted})")
