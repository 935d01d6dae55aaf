"""A bundle's tables, as the inputs of a build."""

import polars as pl

from sediment_assets.engine.build import Build, Given
from sediment_assets.engine.generations import MirrorState, Snapshot
from sediment_assets.engine.lakehouse.messages import StoredMessages
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.terms import private_terms
from sediment_assets.engine.snapshots import code_version, take_snapshot
from sediment_assets.export.bundle.formats import (
    CALLS,
    COMPLETIONS,
    EVIDENCE,
    IDENTITIES,
    OWN,
    RENAMES,
    ROLLOUTS,
    SPLITS,
    TRAITS,
)
from sediment_assets.export.bundle.linking import PLACE, Frames
from sediment_assets.export.bundle.manifest import aliases_of
from sediment_assets.export.bundle.shapes import BundleManifest
from sediment_assets.facts.catalog import FACTS
from sediment_assets.frames import CALL, field_of_each
from sediment_assets.policy.verifiers import parse_verifiers
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.tables.attribution.followed_edits import followed_edits
from sediment_assets.tables.outcomes.session_rewards import SessionReward
from sediment_assets.tables.outcomes.shipments import shipments
from sediment_assets.tables.outcomes.undone_work import undone_work
from sediment_assets.tables.sessions.mistakes import Mistake, mistakes
from sediment_assets.tables.sessions.offered_tools import offered_tools, session_tools
from sediment_assets.tables.sessions.refusals import refusals
from sediment_assets.tables.sessions.session_splits import session_sides
from sediment_assets.tables.training.traits import session_traits


def _evidence_of_success(tables: Frames) -> Frames:
    """A bundle of version lakehouse-1 has no standings, so they are derived from as much as it tells."""
    survivals, undone = tables["edit_survivals"], tables["undone_calls"].select("session_id", CALL, "reason")
    landed, watched = pl.col("on_default_branch"), pl.col("session_id").is_in(survivals["session_id"].implode())
    standing = tables[COMPLETIONS].select("session_id", CALL).unique().join(undone, on=CALL, how="anti")
    return {
        followed_edits.name: tables["judged_edits"]
        .filter("applied", pl.col("added_lines") > 0)
        .with_columns(watched=watched),
        shipments.name: survivals.with_columns(mainline=landed, settled=landed),
        undone_work.name: pl.concat(
            [undone, standing, undone.group_by("session_id").agg(pl.max("reason"))], how="diagonal"
        ),
        refusals.name: tables["judged_edits"].filter("refused_by_person").select(CALL, overturned=None),
        mistakes.name: schema_of(Mistake).to_frame(),
    }


def _traits(tables: Frames) -> pl.DataFrame:
    """For a version that lacks them: as much as its calls and rollouts tell, which is no reward."""
    unknown = (FACTS["session_repositories"], FACTS["developer_decisions"], SessionReward)
    return session_traits(tables[CALLS], tables[ROLLOUTS], *(schema_of(shape).to_frame() for shape in unknown)).rows


def as_steps(frames: Frames) -> Frames:
    """Each table under its step's name. One that the bundle's version lacks is empty."""
    tables = {name: schema_of(table.shape).to_frame() for name, table in OWN.tables.items()} | frames
    del tables[IDENTITIES]  # they only serve the checks
    if "undone_calls" in tables:
        del tables["call_standings"], tables["session_standings"]
        tables |= _evidence_of_success(tables)
    if TRAITS not in frames:
        tables[TRAITS] = _traits(frames)
    tables[session_sides.name] = tables[SPLITS].drop("cut", strict=False)
    tables[session_tools.name] = tables[offered_tools.name]
    steps = {name: table.source.name for name, table in OWN.tables.items() if table.source}
    return {steps.get(name, name): rows.drop(*PLACE, "provenance", strict=False) for name, rows in tables.items()}


def terms_of(store: Store, manifest: BundleManifest) -> pl.DataFrame:
    """Patches come from the lakehouse's mirrors, so it also tells whose names they may hold. A bundle names nobody."""
    if not manifest.policy.redaction:
        return schema_of(private_terms.shape).to_frame()
    snapshot = take_snapshot(store, manifest.policy, refresh=False)
    return Build(store, snapshot, Given({}, StoredMessages(store.facts()))).rows(private_terms)


def snapshot_of_bundle(store: Store, manifest: BundleManifest, frames: Frames) -> Snapshot:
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
