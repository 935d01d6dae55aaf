"""Fix what a build reads: a version of each fact table, and the refs of each mirror."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

import polars as pl

import sediment_assets
import sediment_resources
from sediment_assets.contracts.builds import MirrorState, Snapshot
from sediment_assets.contracts.policy import Policy
from sediment_assets.contracts.verifiers import parse_verifiers
from sediment_assets.derive.joining import clone_keys, find_aliases
from sediment_assets.derive.repositories import MENTIONING, mentions_in, resolve
from sediment_assets.pipeline.mending import refuse_damage
from sediment_assets.pipeline.mirror_states import last_mirrors
from sediment_assets.pipeline.policies import remember
from sediment_assets.pipeline.refreshing import refresh_mirrors
from sediment_assets.pipeline.store import DEFAULT_ORG_ID, Facts, Store


@cache
def code_version() -> str:
    """A hash of the source. Nothing that other code staged is reused, so an upgrade cannot leave stale rows."""
    roots = (Path(package.__path__[0]) for package in (sediment_assets, sediment_resources))
    sources = b"".join(path.read_bytes() for root in roots for path in sorted(root.rglob("*.py")))
    libraries = pl.__version__ + version("kingfisher-secret-scanner")  # the second holds the rules of redaction
    return hashlib.sha256(sources + libraries.encode()).hexdigest()[:12]


def _aliases(facts: Facts, mirrors: dict[str, MirrorState], upstream: bool) -> dict[str, str]:
    """Clones of one repository are always one. Sediment 0.6.1's rules keep them apart from the forge's."""
    if not (clones := clone_keys(mirrors)) or upstream:
        return {key: repository for key, repository in clones.items() if key != repository}
    tables = {table: facts.visible(table).collect() for table in (*MENTIONING, "repository_renames")}
    return find_aliases(clones, resolve(mentions_in(tables), renames := tables["repository_renames"]), renames)


def take_snapshot(store: Store, policy: Policy, *, refresh: bool) -> Snapshot:
    """The lakehouse as it is now. Without `refresh`, mirrors are taken as their last refresh left them."""
    file = store.settings.verifier_commands_file
    verifiers = parse_verifiers(file.read_bytes(), str(file)) if file else {}
    refuse_damage(store)
    facts = store.facts()
    mirrors = refresh_mirrors(store, facts) if refresh else last_mirrors(store)
    return Snapshot(
        org_id=store.org_id or DEFAULT_ORG_ID,
        quarantine_revision=facts.revision,
        policy=policy,
        fact_versions=facts.versions,
        fact_digests=facts.digests,
        mirrors=mirrors,
        aliases=_aliases(facts, mirrors, policy.upstream),
        verifiers=verifiers,
        code=code_version(),
    )


def save_snapshot(store: Store, snapshot: Snapshot) -> str:
    remember(store, snapshot.policy)
    store.objects.put_json(f"snapshots/{snapshot.build_id}.json", snapshot.model_dump())
    return snapshot.build_id


def load_snapshot(store: Store, build_id: str) -> Snapshot:
    return Snapshot.model_validate(store.objects.get_json(f"snapshots/{build_id}.json"))
