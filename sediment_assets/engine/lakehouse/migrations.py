"""Bring a lakehouse of an earlier format up to date.

Each migration can be run again from any point, and the format version moves only once it is done. So a kill loses
nothing: the next command starts that migration over. None changes a fact, a pin or a bundle.
"""

import json
import logging
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING

import polars as pl
from filelock import FileLock

from sediment_assets.engine.lakehouse.policies import ACTIVE, activate, remember, stored_policies
from sediment_assets.facts.catalog import stored_schema
from sediment_assets.facts.rejects import redacted_again
from sediment_assets.policy.policy import THOROUGH, UPSTREAM, Policy
from sediment_assets.shapes.kinds import TIME
from sediment_resources.delta import ADDED_IN, Table
from sediment_resources.lakehouse import FORMAT_VERSION, STAMP, Lakehouse
from sediment_resources.objects import Folder
from sediment_resources.privacy import make_private

if TYPE_CHECKING:
    from sediment_assets.engine.lakehouse.store import Store

REDACTED_REJECTS = "facts/rejects.jsonl"
ROWS_AT_ONCE, BYTES_AT_ONCE = 64, 2**26
log = logging.getLogger("sediment")


def _close_folder(lakehouse: Lakehouse) -> None:
    if isinstance(lakehouse.objects, Folder) and make_private(lakehouse.objects.path):
        log.warning(
            "%s is now private to its owner; to share it, see docs/guides/operations.md", lakehouse.objects.root
        )


def _new_rejects(rows: pl.DataFrame, stored: pl.LazyFrame) -> pl.DataFrame:
    return rows.unique("reject_id", maintain_order=True).join(
        stored.select("reject_id").collect(), on="reject_id", how="anti", maintain_order="left"
    )


def _redact_rejects(lakehouse: Lakehouse) -> None:
    """The table is made anew, from a copy that outlasts a kill, since its log quotes the files that were merged."""
    objects = lakehouse.objects
    table = Table(objects, "facts/rejects", stored_schema("rejects"), append_only=True)
    if REDACTED_REJECTS not in objects.keys("facts"):
        if not table.version():
            return
        with objects.create(REDACTED_REJECTS, replace=False) as copy:
            for rows in table.scan().collect_batches(chunk_size=ROWS_AT_ONCE):
                copy.writelines(f"{json.dumps(redacted_again(row))}\n".encode() for row in rows.iter_rows(named=True))
    objects.delete(entry.key for entry in objects.entries(table.path, drafts=True))
    with objects.open(REDACTED_REJECTS) as copy:
        while lines := copy.readlines(BYTES_AT_ONCE):
            table.append(partial(_new_rejects, pl.DataFrame(list(map(json.loads, lines)), table.schema)))
    objects.delete([REDACTED_REJECTS])


def _rest_on_thorough(lakehouse: Lakehouse) -> None:
    """Every policy does, and the active one too, unless Sediment 0.6.1's was chosen."""
    for policy in stored_policies(lakehouse).values():
        remember(lakehouse, policy.as_thorough())
    chosen = (document := lakehouse.objects.get_json(ACTIVE)) and Policy.model_validate(document)
    if chosen == Policy.shipped(UPSTREAM):
        log.warning("the active policy `default` is now called `%s`; `%s` mends its faults", UPSTREAM, THOROUGH)
        return
    activate(lakehouse, policy := chosen.as_thorough() if chosen else Policy.shipped())
    own = "" if policy == Policy.shipped() else " with your own values"
    log.warning("the active policy is now `%s`%s; `sediment build` brings current/ up to date", THOROUGH, own)


def _describe_builds(store: "Store") -> None:
    """`builds` was only ever appended to. Each build gets one row, with the time of the commit that added it."""
    from sediment_assets.engine.publishing.builds import builds_table  # these stand above the store
    from sediment_assets.engine.publishing.standing import mark_all

    if (table := builds_table(store)).last_commit().number < 0:
        return
    added = Table(store.objects, table.path, pl.Schema({"sequence": pl.Int64, ADDED_IN: pl.Int64})).scan()
    times = {
        sequence: datetime.fromtimestamp(table.actions(version, "commitInfo")[0]["timestamp"] / 1000, UTC)
        for sequence, version in added.drop_nulls().collect().rows()
    }
    table.open().alter.set_table_properties({"delta.appendOnly": "false"})
    if times:
        table.rewrite(
            lambda rows: (
                rows.sort("sequence")
                .unique("build_id", keep="last", maintain_order=True)
                .with_columns(
                    built_at=pl.col("sequence").replace_strict(times, return_dtype=TIME),
                    quarantined=False,
                    checked_revision="quarantine_revision",
                )
            )
        )
    mark_all(store)


MIGRATIONS: dict[int, Sequence[Callable[["Store"], None]]] = {
    2: (_close_folder, _redact_rejects, _rest_on_thorough),
    3: (_describe_builds,),
}
"""The steps of each, by the format version that it leads to."""


def migrate(lakehouse: "Store") -> None:
    if lakehouse.format_version == FORMAT_VERSION:
        return
    with FileLock(lakehouse.local_folder / ".migration.lock"):  # another command may be at it, or just done
        lakehouse.format_version = lakehouse.objects.get_json(STAMP)["format_version"]
        for version in range(lakehouse.format_version + 1, FORMAT_VERSION + 1):
            for step in MIGRATIONS[version]:
                step(lakehouse)
            lakehouse.stamp(version)
