"""Write a training table in a consumer's form, as a new folder that appears whole."""

import hashlib
import json
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq
from pydantic import ValidationError

from sediment_assets.chat.strict import Unmappable
from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import FOR_TRAINERS, TABLES, TRAINING, is_ours
from sediment_assets.errors import InputError, describe
from sediment_assets.export.cards import card_lines
from sediment_assets.export.files import DRAFT, DRAFTED, holds_out
from sediment_assets.export.profiles.config import ConsumerConfig
from sediment_assets.export.profiles.entries import PROFILES, Context, digest
from sediment_assets.export.profiles.ordering import shapes_first
from sediment_assets.export.profiles.preparation import LENGTHS, Preparation, is_supervised, narrow_integer
from sediment_assets.export.progress import Progress
from sediment_assets.frames import tally
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.plain import json_fields
from sediment_assets.shapes.text import canonical
from sediment_resources.drafts import draft_in

PARQUET, TOKENISED = "parquet-v1", "tokens-v1"
_CALL = ("inference_call_id", "model", "observed_at", "input_messages", "output_messages")


def read_config(file: Path | None) -> ConsumerConfig:
    try:
        return ConsumerConfig.model_validate(json.loads(file.read_bytes()) if file else {})
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file}: {describe(error) if isinstance(error, ValidationError) else error}") from None


def profiles_for(table: str) -> list[str]:
    if table not in FOR_TRAINERS:
        raise InputError(f"{table} is not a training table; those are {', '.join(FOR_TRAINERS)}")
    if not is_ours(TABLES[table]):  # the other profiles need our metadata
        return [PARQUET]
    columns = json_fields(TABLES[table].shape) - {"tools", "marks", "metadata"}
    tokenised = [TOKENISED] if is_supervised(schema_of(TABLES[table].shape)) else []
    return [*(name for name, profile in PROFILES.items() if columns in profile.columns), *tokenised, PARQUET]


def _entries(build: Build, table: str, profile: str, context: Context) -> Iterator[tuple[Row, Row]]:
    """Each line of data, with its evidence."""
    rows = build.rows(table)
    for row in map(json.loads, Progress(table, rows.height).over(build.renderer(table).lines(rows))):
        metadata, source = row["metadata"], dict[str, str]()
        try:
            for data, prompt, more in PROFILES[profile].entries(row, context):
                source = source or {"source_row_sha256": digest(row), "prompt_sha256": digest({"prompt": prompt})}
                evidence = {"row_sha256": digest(data), "canonical_schema": metadata["schema_id"]}
                yield data, evidence | source | {"metadata": metadata} | more
        except Unmappable as reason:
            context.preparation.skipped[str(reason)] += 1


def _write_lines(build: Build, table: str, profile: str, context: Context, folder: Path) -> list[Row]:
    """Data and evidence, line for line, in the order of their hashes. Gives a few facts about each row."""
    skipped, written = context.preparation.skipped, list[Row]()
    with tempfile.TemporaryFile(dir=folder) as spool, ExitStack() as stack:
        for data, evidence in _entries(build, table, profile, context):
            order = (split := evidence["metadata"]["split"], evidence["row_sha256"], evidence["source_row_sha256"])
            facts: Row = {"order": order, "at": spool.tell(), "split": split, "reward": data.get("reward")}
            written.append(facts | {"prompt": evidence["prompt_sha256"]} | {n: evidence.get(n) for n in LENGTHS})
            spool.write(f"{json.dumps(data)}\n{json.dumps(evidence)}\n".encode())
        held_out = {row["prompt"] for row in written if row["split"] == "eval"}
        kept = [row for row in written if row["split"] == "eval" or row["prompt"] not in held_out]
        skipped += Counter(prompt_in_eval=len(written) - len(kept))
        files = {}

        def data_of(row: Row) -> bytes:
            spool.seek(row["at"])
            return spool.readline()

        splits = groupby(
            sorted(kept, key=lambda row: row["order"]), lambda row: row["split"] if holds_out(build) else ""
        )
        for row in (row for _, rows in splits for row in shapes_first(list(rows), data_of)):
            spool.seek(row["at"])
            for stem in ("data", "evidence"):
                name = f"{stem}.{row['split']}.jsonl" if holds_out(build) else f"{stem}.jsonl"
                if name not in files:
                    files[name] = stack.enter_context((folder / name).open("wb"))
                files[name].write(spool.readline())
    return kept


def _write_parquet(build: Build, table: str, preparation: Preparation, folder: Path) -> list[Row]:
    """`datasets` finds the splits by these names, and calls the second one test. A user's table may have no split."""
    written, whole, schema = list[Row](), build.rows(table), schema_of(TABLES[table].shape)
    if "split" not in whole:
        whole = whole.with_columns(split=pl.lit("data"))
    elif table not in TRAINING and not whole["split"].cast(pl.String).is_in(["train", "eval"]).all(ignore_nulls=False):
        raise InputError(f"the column split of {table} must be train or eval in every row")
    progress = Progress(table, whole.height)
    for (split,), rows in whole.group_by("split"):
        with ExitStack() as stack:
            writer = None
            groups = (pl.DataFrame(group).cast(schema) for group in build.renderer(table).row_groups(rows))
            for batch in preparation.batches(groups, progress, narrow_integer):
                writer = writer or stack.enter_context(
                    pq.ParquetWriter(folder / f"{split}.parquet", batch.schema, compression="zstd")
                )
                writer.write_table(batch)
                kept = batch.select([name for name in (*LENGTHS, "reward") if name in batch.column_names])
                written += [{"split": split} | row for row in kept.to_pylist() or [{}] * batch.num_rows]
    return written


def _diagnostics(rows: list[Row], preparation: Preparation) -> Row:
    rewards = Counter(str(row["reward"]) for row in rows if row.get("reward") is not None)
    found: Row = {"rows_by_split": Counter(row["split"] for row in rows), "reward_counts": rewards}
    if tokens := [row["tokens"] for row in rows if row.get("tokens") is not None]:
        marks = np.percentile(tokens, [0, 50, 95, 100], method="inverted_cdf").tolist()
        found["tokens"] = dict(zip(("min", "median", "p95", "max"), marks, strict=True)) | {"total": sum(tokens)}
        found["rows_shortened"] = sum(row["dropped_turns"] > 0 for row in rows)
    if budget := preparation.budget:
        found["reasoning"] = "shown" if budget.template.reasons else "left_out"
        found["skipped_turns"] = preparation.skipped_turns
    return found


def _described(file: Path, rows: list[Row]) -> Row:
    held = sum(row["split"] in file.name for row in rows) or len(rows)
    with file.open("rb") as stream:
        return {"rows": held, "bytes": file.stat().st_size, "sha256": hashlib.file_digest(stream, "sha256").hexdigest()}


def write_profile(
    build: Build, table: str, profile: str, out: Path, preparation: Preparation, config: ConsumerConfig
) -> Row:
    """Gives the content of `compatibility.json`. Without rows, there is no folder."""
    out.parent.mkdir(parents=True, exist_ok=True)
    with draft_in(out.parent, DRAFT, DRAFTED) as folder:
        preparation.for_trl, preparation.tokens_only = profile.startswith("hf-trl"), profile == TOKENISED
        if profile in (PARQUET, TOKENISED):
            rows = _write_parquet(build, table, preparation, folder)
        else:
            calls = build.rows("inference_calls").select(_CALL)
            context = Context(preparation, config, calls, build.for_export, lambda: build.published(table))
            rows = _write_lines(build, table, profile, context, folder)
        report: Row = {
            "profile": {"id": profile, "canonical_schema": TABLES[table].shape.schema_uri},
            "table": table,
            "build_id": build.snapshot.build_id if build.snapshot.fact_versions else None,
            "rows": len(rows),
            "skipped": preparation.skipped,
            "canonical_skipped": tally(build.skips(table)),
            "files": {file.name: _described(file, rows) for file in sorted(folder.iterdir())},
            "training_execution": "not_run",
            "tool_definitions": "not_inferred" if build.snapshot.policy.upstream else "see_flags",
            "diagnostics": _diagnostics(rows, preparation),
        }
        if rows:
            (folder / "compatibility.json").write_text(canonical(report) + "\n")
            skips = {name: report[name] for name in ("canonical_skipped", "skipped")}
            card = card_lines(build, [table], report["files"], skips)
            (folder / "card.md").write_text("\n".join(card) + "\n", "utf-8")
            folder.rename(out)
    return report
