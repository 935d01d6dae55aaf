"""A build whose inputs are the tables of a bundle."""

from collections.abc import Callable
from typing import Any

import polars as pl

from sediment_assets.contracts.builds import MirrorState, Snapshot
from sediment_assets.contracts.bundle import BundleManifest
from sediment_assets.contracts.errors import InputError
from sediment_assets.contracts.facts import FACTS
from sediment_assets.contracts.kinds import schema_of
from sediment_assets.contracts.verifiers import parse_verifiers
from sediment_assets.derive.frames import Derived, field_of_each
from sediment_assets.exports.bundle.formats import CALL, COMPLETIONS, EVIDENCE, IDENTITIES, OWN, RENAMES, ROLLOUTS
from sediment_assets.exports.bundle.linking import PLACE, Frames
from sediment_assets.exports.bundle.manifest import aliases_of
from sediment_assets.exports.bundle.texts import BundleTexts
from sediment_assets.pipeline.build import Build
from sediment_assets.pipeline.snapshots import code_version
from sediment_assets.pipeline.steps import STEPS
from sediment_assets.pipeline.store import Store


def _unstaged(
    name: str, keys: pl.DataFrame, schema: pl.Schema, compute: Callable[[pl.DataFrame], pl.DataFrame]
) -> pl.DataFrame:
    return schema.to_frame() if keys.is_empty() else compute(keys.unique(maintain_order=True)).select(schema.names())


def _evidence_of_success(tables: Frames) -> Frames:
    """A bundle of version lakehouse-1 has no standings, so they are derived from as much as it tells."""
    survivals, undone = tables["edit_survivals"], tables["undone_calls"].select("session_id", CALL, "reason")
    landed, watched = pl.col("on_default_branch"), pl.col("session_id").is_in(survivals["session_id"].implode())
    standing = tables[COMPLETIONS].select("session_id", CALL).unique().join(undone, on=CALL, how="anti")
    return {
        "followed_edits": tables["judged_edits"]
        .filter("applied", pl.col("added_lines") > 0)
        .with_columns(watched=watched),
        "shipments": survivals.with_columns(mainline=landed, settled=landed),
        "undone_work": pl.concat(
            [undone, standing, undone.group_by("session_id").agg(pl.max("reason"))], how="diagonal"
        ),
        "refusals": tables["judged_edits"].filter("refused_by_person").select(CALL, overturned=None),
    }


def _as_steps(frames: Frames) -> dict[str, Any]:
    """Each table under its step's name. One that the bundle's version lacks is empty."""
    tables = {name: schema_of(table.shape).to_frame() for name, table in OWN.tables.items()} | frames
    del tables[IDENTITIES]  # they only serve the checks
    if "undone_calls" in tables:
        del tables["call_standings"], tables["session_standings"]
        tables |= _evidence_of_success(tables)
    steps = {name: table.source for name, table in OWN.tables.items()}
    return {steps.get(name) or name: rows.drop(*PLACE, "provenance", strict=False) for name, rows in tables.items()}


class BundleBuild(Build):
    """Runs steps in memory, on the values that a bundle gives and on this machine's mirrors."""

    def __init__(
        self, store: Store, manifest: BundleManifest, frames: Frames, texts: BundleTexts, withheld: pl.DataFrame
    ) -> None:
        super().__init__(store, _snapshot(store, manifest, frames))
        self.messages = texts  # type: ignore[assignment]
        self._given = _as_steps(frames) | {"memo": _unstaged, "withheld_calls": withheld}
        self._derived: dict[str, Derived] = {}

    def _run(self, name: str) -> Derived:
        if name not in self._derived:
            self._derived[name] = STEPS[name].run(self.value)
        return self._derived[name]

    def value(self, name: str) -> Any:
        if name in self._given:
            return self._given[name]
        if name in FACTS:
            raise InputError(f"a bundle does not carry {name}; make this export from the lakehouse")
        return self._run(name).rows if name in STEPS else super().value(name)

    def skips(self, *stages: str) -> pl.DataFrame:
        return pl.concat(self._run(name).skips.with_columns(stage=pl.lit(name)) for name in stages)


def _snapshot(store: Store, manifest: BundleManifest, frames: Frames) -> Snapshot:
    made = frames[ROLLOUTS].select(field_of_each("commits", "repository").explode()).to_series()
    repositories = pl.concat([frames[COMPLETIONS]["repository"], made]).drop_nulls().unique().sort()
    aliases = aliases_of(manifest, frames[EVIDENCE], frames[RENAMES])
    file, mirrors = store.settings.verifier_commands_file, store.mirrors
    return Snapshot(
        org_id=manifest.org_id,
        quarantine_revision=manifest.quarantine_revision,
        policy=manifest.policy,
        fact_versions={},
        mirrors={
            key: MirrorState(refs=mirrors.git(key).refs(), default_branch=None)
            for key in (*repositories, *aliases)
            if mirrors.exists(key)
        },
        aliases=aliases,
        verifiers=parse_verifiers(file.read_bytes(), str(file)) if file else {},
        code=code_version(),
    )
