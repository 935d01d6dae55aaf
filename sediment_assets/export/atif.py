"""Write each conversation as a trajectory in ATIF.

`rlvr_rollouts` says which there are. Their text is the chat form of each one's last call, as in `sft_turns`.
"""

import json
from collections import Counter
from collections.abc import Iterator

import polars as pl

from sediment_assets.chat.lenient import LenientMapper
from sediment_assets.chat.strict import Mapper, Unmappable
from sediment_assets.chat.tools import Offered
from sediment_assets.engine.build import Build
from sediment_assets.errors import InputError
from sediment_assets.export.choosing import Chosen
from sediment_assets.export.files import holds_out
from sediment_assets.export.offered import tools_for
from sediment_assets.export.progress import Progress
from sediment_assets.frames import CALL, attach, field_of_each
from sediment_assets.shapes.codec import Row
from sediment_assets.sources.atif.writing import steps_of, trajectory
from sediment_assets.tables.sessions.requests import STAND_IN

TABLE = "rlvr_rollouts"
BATCH = 32
ABOUT = ("segment_index", "repo", "reward", "split")


def _steps(calls: pl.DataFrame, mapper: Mapper) -> list[Row]:
    said, writers = calls["said"][-1].to_list(), dict[int, Row]()
    for call in calls.drop("said", "raw").iter_rows(named=True):
        start, end = (len(mapper.prompt(said[: call[bound]]).texts) for bound in ("start", "end"))
        writers |= dict.fromkeys(range(start, end), call)
    return steps_of(list(map(json.loads, mapper.prompt(said).texts)), writers)


def _calls(build: Build, rows: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Those of each row, in order. Only the last keeps its messages, which hold all the others'."""
    wanted = rows.select("row_id", inference_call_id=field_of_each("turns", CALL)).explode(CALL)
    calls = attach(wanted, build.rows("inference_calls").join(wanted, on=CALL, how="semi"), CALL)
    if calls["session_id"].has_nulls():
        raise InputError(f"the facts no longer hold all the calls of build {build.snapshot.build_id}; export a new one")
    start, said = pl.col("input_messages").list.len(), pl.concat_list("input_messages", "output_messages")
    calls = calls.with_columns(
        start=start, end=said.list.len(), said=pl.when(pl.col("row_id").is_last_distinct()).then(said)
    )
    parts = calls.drop("input_messages", "output_messages").partition_by("row_id", as_dict=True)
    return {row_id: part for (row_id,), part in parts.items()}


def _recorded_tools(build: Build) -> Offered:
    """The format cannot say that a list only stands in for the real one."""
    lists = build.rows("offered_tools").filter(~pl.col("definitions_id").str.contains(STAND_IN))
    recorded = set(lists["inference_call_ids"].explode())
    return {call: tools for call, tools in tools_for(build).items() if call in recorded}


def atif_files(build: Chosen, written: Counter[str], skipped: Counter[str]) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content. It counts the files of each split, and the rows that have no chat form."""
    rows, whole = build.rows(TABLE), build.whole
    messages, tools, progress = whole.for_export(chat=True), _recorded_tools(whole), Progress(TABLE, rows.height)
    for batch in rows.iter_slices(BATCH):
        calls = _calls(whole, batch)
        mapper = LenientMapper.of(messages, pl.concat(each["said"][-1] for each in calls.values()))
        for row in progress.over(batch.drop("turns").iter_rows(named=True)):
            own = calls[row["row_id"]]
            try:
                steps = _steps(own, mapper)
            except Unmappable as error:
                skipped[str(error)] += 1
                continue
            if not any("timestamp" in step for step in steps):
                skipped["completionless"] += 1
                continue
            version = json.loads(messages.payloads(own["raw"][-1:])[0]).get("version")
            about = {name: row[name] for name in ABOUT} | {"build_id": whole.snapshot.build_id}
            document = trajectory(row, steps, tools.get(own[CALL][-1], []), version and str(version), about)
            written[row["split"]] += 1
            folder = f"{row['split']}/" if holds_out(build) else ""
            yield f"{folder}{row['row_id']}.json", json.dumps(document, indent=1).encode() + b"\n"
