"""Search a lakehouse's published train rows for the answers of its eval rows. It shares no code with the product.

An answer is a text of three lines or more that a response says or gives to a tool, or the lines that a patch adds. It
stands in train if it is a part of any text there, or if each of its lines is a line of one, spacing aside.
"""

import json
import re
import sys
from pathlib import Path

import polars as pl

PATCHES = ("patch", "reference_patch", "recovery_diff")
ANSWERS = ("completion", "chosen", "rejected", "messages", "tool_calls")
CONTEXT = ("prompt", "new_messages", "metadata", "tools", "responses_create_params")
NO_ANSWER = ("old_string", "replaces", "thinking")
REASONS = ["answer_in_train", "also_in_train", "holds_eval_answer"]
MARGIN = re.compile(r"^\s*\d+[\t→]|^\+|\s")


def parsed(value):
    try:
        return json.loads(value) if isinstance(value, str) and value[:1] in ("{", "[") else value
    except ValueError:
        return value


def lines(text):
    return tuple(filter(None, (MARGIN.sub("", line) for line in text.split("\n"))))


def added(text):
    """A patch as the lines that it adds, and any other text as it is."""
    if not text.startswith("diff --git "):
        return text
    return "\n".join(line for line in text.split("\n") if line.startswith("+") and not line.startswith("+++ "))


def texts(value):
    if isinstance(value := parsed(value), dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts(item)
    elif isinstance(value, str):
        yield from {value, added(value)}


def answers(value, within=False):
    value = parsed(value)
    if isinstance(value, list):
        for item in value:
            yield from answers(item, within)
    elif isinstance(value, dict) and value.get("role", "assistant") == "assistant" and value.get("train", True):
        joined = ("completion",) if value.get("tool_calls") else ()  # a rollout's turn puts each argument on a line
        for key, item in value.items():
            if key not in (*(NO_ANSWER if within else CONTEXT), *joined):
                yield from answers(item, within or key in ANSWERS + PATCHES)
    elif isinstance(value, str) and within:
        yield added(value)


def strings(column):
    """The distinct ones, at any depth."""
    if column.dtype == pl.List:
        yield from strings(column.explode())
    elif column.dtype == pl.Struct:
        for field in column.struct.unnest():
            yield from strings(field)
    elif column.dtype == pl.String:
        yield from column.drop_nulls().unique()


def audit(lakehouse):
    """For each table: its train and eval rows, the rows and turns left out, its answers, and those that leak."""
    tables = sorted(log.parent for log in lakehouse.glob("current/*/_delta_log"))
    trained, asked, sizes = set(), {}, {}
    for table in tables:
        if "content_hash" not in (rows := pl.scan_delta(str(table))).collect_schema():
            continue  # it is no training table
        sizes[table.name] = [rows.filter(split=side).select(pl.len()).collect().item() for side in ("train", "eval")]
        for batch in rows.filter(split="train").collect_batches(chunk_size=100):
            trained.update(text for column in batch for text in strings(column))
        held_out = rows.filter(split="eval").drop(CONTEXT, strict=False).collect().iter_rows(named=True)
        asked[table.name] = {said for row in held_out for said in map(lines, set(answers(row))) if len(said) >= 3}
    shown = {lines(text) for text in {text for value in trained for text in texts(value)}}
    known, whole = {line for text in shown for line in text}, "\n\n".join(map("\n".join, shown))

    def stands(said):
        return known.issuperset(said[1:-1]) and (known.issuperset(said) or "\n".join(said) in whole)

    newest = pl.read_delta(str(lakehouse / "builds")).sort("sequence")["generation"][-1]
    skips = pl.read_delta(str(lakehouse / "generations" / newest / "skips")).filter(pl.col("reason").is_in(REASONS))
    return {
        name: (*sizes[name], skips.filter(stage=name).height, len(said), list(filter(stands, said)))
        for name, said in asked.items()
    }


if __name__ == "__main__":
    found = audit(Path(sys.argv[1]))
    print(f"{'table':20}", *(f"{name:>9}" for name in ("train", "eval", "left out", "answers", "leaking")))
    for name, (*counts, leaking) in found.items():
        print(f"{name:20}", *(f"{count:9}" for count in (*counts, len(leaking))))
        for said in leaking[:3]:
            print("   ", " | ".join(said)[:200])
    if not any(row[3] for row in found.values()):
        sys.exit("no eval row has an answer, so nothing was checked")
    sys.exit(any(row[-1] for row in found.values()))
