"""Tie a bundle's rows to its evidence, which gives the frames that training steps read. Nothing is repaired."""

from collections.abc import Mapping

import polars as pl

from sediment_assets.engine.mirrors.aliases import as_frame
from sediment_assets.errors import InputError
from sediment_assets.export.bundle.formats import (
    CALLS,
    COMPLETIONS,
    EVIDENCE,
    IDENTITIES,
    RENAMES,
    ROLLOUTS,
    SEED,
    SPLITS,
    Format,
)
from sediment_assets.export.bundle.manifest import aliases_of, mirror_name
from sediment_assets.export.bundle.shapes import BundleManifest
from sediment_assets.facts.catalog import FACTS
from sediment_assets.facts.repositories import CLONE, IDENTIFIED, LEGACY, TRIPLE, aliased, names_of, resolve
from sediment_assets.frames import COMMIT, attach, first_reason
from sediment_assets.tables.sessions.session_splits import sides

Frames = dict[str, pl.DataFrame]
PLACE = ["file", "row"]


def refuse(rows: pl.DataFrame, faults: Mapping[str, pl.Expr]) -> None:
    """Raise for the first row that has one of these faults."""
    for file, row, cause in rows.select(*PLACE, first_reason(**faults)).drop_nulls().sort(PLACE).head(1).rows():
        raise InputError(f"{file}, row {row}: {cause}")


def embedded(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    """The structs in a list column, each with the place of its row, and that row's session as `owner`."""
    return rows.select(*PLACE, column, owner="session_id").explode(column).unnest(column)


def differing(*key: str) -> pl.Expr:
    """Whether an earlier row has the same key and other content."""
    return ~pl.struct(key).is_first_distinct() & pl.struct(pl.exclude(*PLACE, "owner")).is_first_distinct()


def _distinct(name: str, rows: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    named = ", ".join(key)
    if name in (CALLS, IDENTITIES, EVIDENCE, RENAMES):
        refuse(rows, {f"an earlier row has the same {named}": ~pl.struct(key).is_first_distinct()})
    repeated = rows.filter(pl.struct(key).is_duplicated())
    refuse(repeated, {f"an earlier row has the same {named}, and other content": differing(*key)})
    return rows.unique(key, keep="first", maintain_order=True)


def _check_variants(completions: pl.DataFrame) -> None:
    abandoned, why = pl.col("abandonment").is_not_null(), pl.col("abandonment").struct
    attribution = pl.col("repo", "commit_sha", "file_path", "similarity_score", "attribution_source")
    origin = pl.col("repository_identity", "source_push_id")
    accepted = pl.col("decisions").list.eval(pl.element().struct["accepted"] & pl.element().struct["explicit"])
    faults = {
        "an attribution needs a repo, commit_sha, file_path, similarity_score and attribution_source": ~abandoned
        & (pl.any_horizontal(attribution.is_null()) | (pl.col("file_path").str.strip_chars() == "")),
        "an abandoned completion cannot have an attribution or CI outcomes": abandoned
        & pl.any_horizontal(attribution.is_not_null(), origin.is_not_null(), pl.col("ci_outcomes").list.len() > 0),
        "its abandonment is of another session": why["session_id"] != pl.col("session_id"),
        "its abandonment must count at least 1 explicit accept, and no more than all accepts": ~why[
            "explicit_accepted_decisions"
        ].is_between(1, why["accepted_decisions"]),
        "its abandonment's as_of is before its last decision": why["as_of"] < why["last_decision_at"],
        "an abandoned completion needs an explicit accept": abandoned & ~accepted.list.any(),
    }
    refuse(completions, faults)


def _with_keys(rows: pl.DataFrame, frames: Frames, manifest: BundleManifest) -> pl.DataFrame:
    """Add the `repository` that each row's name and identity resolve to, or check the one that it states."""
    evidence, renames = frames[EVIDENCE], frames[RENAMES]
    identity = IDENTIFIED + pl.concat_str(pl.col("repository_identity").struct.unnest(), separator=" ")
    key = pl.coalesce(identity, LEGACY + pl.col("repo"))
    rows = rows if "repository" in rows else rows.with_columns(repository=key)
    # A bare name resolves as a fact that had only that name would.
    asked = pl.concat(
        [evidence.drop("repository", "reason"), rows.select("repo").unique().drop_nulls()], how="diagonal"
    )
    legacy = resolve(asked, renames).filter(pl.col("repository").str.starts_with(LEGACY))
    mirrored = [
        repository
        for repository in rows["repository"].drop_nulls().unique()
        if repository.startswith(CLONE) and mirror_name(manifest.org_id, repository) in manifest.mirror_revisions
    ]
    known = pl.concat([names_of(evidence, renames), legacy.select("repository", "repo")]).unique()
    stated = pl.col("repository")
    is_clone = stated.is_in(mirrored) & (stated.str.splitn(" ", 3).struct[2] == pl.col("repo")) & identity.is_null()
    resolves = is_clone | ((stated == key) & pl.col("known"))
    refuse(
        rows.join(known.with_columns(known=True), on=["repository", "repo"], how="left"),
        {
            "its repository does not resolve against the bundle's evidence": (stated.is_not_null() | key.is_not_null())
            & ~resolves.fill_null(False)
        },
    )
    return rows


def _check_pushes(completions: pl.DataFrame, evidence: pl.DataFrame, form: Format) -> None:
    """Under our keys a commit need not have been pushed, so only a stated push is looked up."""
    pushes = evidence.filter(source_table="pushes").select(source_push_id="source_fact_id", pushed_to="repository")
    needed = pl.col("source_push_id").is_not_null() | (pl.col("repository_identity").is_not_null() & (form is SEED))
    refuse(
        completions.join(pushes, on="source_push_id", how="left"),
        {
            "source_push_id names no push to its repository": needed
            & pl.col("pushed_to").ne_missing(pl.col("repository"))
        },
    )


def _embedded_facts(table: str, facts: pl.DataFrame, commits: pl.DataFrame, evidence: pl.DataFrame) -> pl.DataFrame:
    """Check the copies of CI outcomes or observations, and give each its `repository`."""
    id_field = FACTS[table].id_field
    refuse(facts, {f"an earlier fact has the same {id_field}, and other content": differing(id_field)})
    stated = [name for name in ("repo", *TRIPLE, "captured_at", "source_push_id") if name in facts]
    rows = evidence.filter(source_table=table).select(*stated, "repository", found=True, **{id_field: "source_fact_id"})
    facts = facts.join(rows, on=[id_field, *stated], how="left", nulls_equal=True)
    faults = {
        f"one of its {table} does not match a row of {EVIDENCE}.jsonl": pl.col("found").is_null(),
        f"one of its {table} is not of its commits": pl.col("held").is_null(),
    }
    refuse(facts.join(commits.with_columns(held=True), on=[*PLACE, *COMMIT], how="left"), faults)
    return facts.drop("found")


def _outcomes(frames: Frames, commits: pl.DataFrame) -> pl.DataFrame:
    """Check the embedded facts about commits, and give each CI outcome once."""
    completions, rollouts, evidence = frames[COMPLETIONS], frames[ROLLOUTS], frames[EVIDENCE]
    table = "session_commit_observations"
    observations = pl.concat([embedded(completions, table), embedded(rollouts, table)])
    refuse(observations, {f"one of its {table} is of another session": pl.col("session_id") != pl.col("owner")})
    _embedded_facts(table, observations, commits, evidence)
    copies = pl.concat([embedded(completions, "ci_outcomes"), embedded(rollouts, "terminal_outcomes")])
    copies = _embedded_facts("ci_outcomes", copies, commits, evidence)
    outcomes = copies.unique("outcome_id", keep="first", maintain_order=True)
    # A commit has one resolution, so every row that names it must tell the same story.
    owed = commits.join(outcomes.select(*COMMIT, "outcome_id"), on=COMMIT)
    lacking = owed.join(copies, on=[*PLACE, "outcome_id"], how="anti")
    refuse(lacking, {"it lacks a CI outcome that another row has for the same commit": pl.lit(True)})
    return outcomes.drop("repository")


def _splits(frames: Frames, manifest: BundleManifest) -> pl.DataFrame:
    """A cohort may lack the calls that tie its sessions together, so their relatives are taken as stated.

    So are the sides of a holdout by time.
    """
    policy = manifest.policy.split
    stated = frames.get(SPLITS, frames[IDENTITIES].select("org_id", "session_id").unique())
    stated = stated if SPLITS in frames else stated.with_columns(split_by="session_id")
    stated = stated if policy.by == "time" else stated.with_columns(sides(stated["split_by"], policy))
    for name in filter(frames.__contains__, (SPLITS, COMPLETIONS, ROLLOUTS)):
        rows = frames[name].select(*PLACE, "session_id", "split")
        rows = attach(rows, stated.select("session_id", side="split"), "session_id")
        side = pl.col("side") if policy.by == "time" else pl.coalesce("side", sides(rows["session_id"], policy))
        refuse(rows, {"split is not its session's": pl.col("split") != side})
    return stated


def link(tables: Frames, manifest: BundleManifest, form: Format) -> Frames:
    """The tables with their repositories' keys and without repeats, and `ci_outcomes`."""
    frames = {name: _distinct(name, rows, form.tables[name].key) for name, rows in tables.items()}
    for name, column in {IDENTITIES: "observed_at", EVIDENCE: "captured_at", RENAMES: "captured_at"}.items():
        late = pl.col(column) > manifest.as_of if manifest.as_of else pl.lit(True)
        refuse(frames[name], {f"{column} lies after the manifest's as_of": late})
    frames[SPLITS] = _splits(frames, manifest)
    _check_variants(frames[COMPLETIONS])
    evidence = resolve(frames[EVIDENCE], frames[RENAMES])
    frames[EVIDENCE] = aliased(evidence, as_frame(aliases_of(manifest, evidence, frames[RENAMES])))
    for name, rows in frames.items():
        if "repository_identity" in rows:
            frames[name] = _with_keys(rows, frames, manifest)
    _check_pushes(frames[COMPLETIONS], frames[EVIDENCE], form)
    made = _with_keys(embedded(frames[ROLLOUTS], "commits"), frames, manifest)
    keyed = made.group_by("row").agg(commits=pl.struct(pl.exclude(*PLACE, "owner")))
    frames[ROLLOUTS] = attach(frames[ROLLOUTS].drop("commits"), keyed, "row").sort("session_id")
    commits = pl.concat(rows.select(*PLACE, *COMMIT) for rows in (frames[COMPLETIONS], made)).unique()
    return frames | {"ci_outcomes": _outcomes(frames, commits)}
