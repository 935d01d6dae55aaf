"""Make a bundle's manifest, and check one."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from sediment_assets.engine.build import Build
from sediment_assets.engine.mirrors.aliases import clone_keys, find_aliases
from sediment_assets.errors import InputError
from sediment_assets.export.bundle.decoding import Decoder, strict_json
from sediment_assets.export.bundle.formats import FORMATS, SEED, Format
from sediment_assets.export.bundle.shapes import BundleFileMetadata, BundleManifest, Scope
from sediment_assets.export.upstream_counters import bundle_counters
from sediment_assets.facts.repositories import CLONE
from sediment_assets.frames import tally
from sediment_assets.shapes.text import canonical
from sediment_assets.tables.git.repositories import repository_evidence
from sediment_assets.tables.sessions.replies import replies
from sediment_assets.tables.sessions.turns import turns

_OUR_REFS = ("refs/kept/", "refs/fetched/", "refs/notes/ai", "refs/entire/")


def mirror_name(org_id: str, repository: str, clone_of: str | None = None) -> str:
    """What `mirror_revisions` calls the mirror of a key. A clone that stands for another ends in that one's name."""
    kind, _, rest = repository.partition(" ")
    if kind == "name":
        return rest
    if kind == "id":
        return canonical([org_id, "identified", *rest.split(" ")])
    other = clone_of.split(" ", 2)[1:] if clone_of and clone_of != repository else []
    return canonical([org_id, kind, *rest.split(" ", 1), *other])


def aliases_of(manifest: BundleManifest, evidence: pl.DataFrame, renames: pl.DataFrame) -> dict[str, str]:
    """Those that the bundle's build had, which follow from the clones among its mirrors."""
    names = (strict_json(name) for name in manifest.mirror_revisions if name.startswith("["))
    words = (name[1:] for name in names if name[1:2] == ["clone"] and len(name) in (4, 6))
    clones = {"{} {} {}".format(*name): "clone {} {}".format(*name[-2:]) for name in words}
    policy = manifest.policy
    joined = policy.model_dump().get("repositories") if policy.outdated else not policy.upstream  # a switch in format 1
    return find_aliases(clones, evidence, renames) if joined else {}


def _revisions(build: Build, form: Format) -> dict[str, dict[str, str]]:
    """Sediment 0.6.1 has no imported clones, nor the commits that a force push left behind, nor other tools' refs."""
    ours, org_id, mirrors = form is not SEED, build.snapshot.org_id, build.snapshot.mirrors
    revisions = {
        mirror_name(org_id, key): {
            name: oid for name, oid in mirror.refs.items() if ours or not name.startswith(_OUR_REFS)
        }
        for key, mirror in mirrors.items()
        if mirror.refs is not None and not key.startswith(CLONE)
    }
    for key, repository in clone_keys(mirrors).items() if ours else ():
        revisions[mirror_name(org_id, key, repository)] = (key in mirrors and mirrors[key].refs) or {}
    return revisions


def _as_of(build: Build) -> Any:
    facts = map(build.rows, ("developer_decisions", "edit_observations", "repository_renames"))
    captured = (rows["captured_at"] for rows in (*facts, build.rows(repository_evidence)))
    return pl.concat([build.rows(replies)["observed_at"], *captured]).max()


def _own_counters(skips: pl.DataFrame) -> dict[str, int]:
    return tally(skips.select(reason=pl.concat_str("stage", "reason", separator=".")))


def manifest_of(
    build: Build,
    form: Format,
    scope: Scope,
    excluded: Mapping[str, int],
    files: dict[str, BundleFileMetadata],
    stages: list[str],
) -> BundleManifest:
    """`stages` are the steps whose skips a bundle of our own counts."""
    return form.manifest(
        org_id=build.snapshot.org_id,
        scope=scope,
        policy=build.snapshot.policy,
        policy_digest=build.snapshot.policy.digest,
        quarantine_revision=build.snapshot.quarantine_revision,
        as_of=_as_of(build),
        mirror_revisions=_revisions(build, form),
        counts={name: file.rows for name, file in files.items()},
        skipped=bundle_counters(build) if form is SEED else _own_counters(build.skips(*stages)),
        excluded=dict(excluded),
        files=files,
        fragmented=tally(build.skips(turns)),
    )


def read_manifest(text: bytes) -> tuple[BundleManifest, Format]:
    document = strict_json(text, finite=True)
    version = document.get("bundle_schema_version") if isinstance(document, dict) else None
    if type(version) not in (int, str) or (form := FORMATS.get(version)) is None:  # type: ignore[arg-type]
        raise InputError(f"bundle_schema_version must be {' or '.join(map(canonical, FORMATS))} for this release")
    Decoder().plain(form.manifest, document)
    manifest = form.manifest.model_validate(document)
    if form is SEED and not manifest.policy.upstream:
        raise InputError(f"policy has keys that a bundle of version {version} cannot have")
    if manifest.policy_digest != manifest.policy.digest:
        raise InputError("policy_digest is not the digest of policy")
    if not (manifest.files.keys() == manifest.counts.keys() == form.tables.keys()):
        raise InputError(f"files and counts must each have exactly the keys {', '.join(form.tables)}")
    return manifest, form
