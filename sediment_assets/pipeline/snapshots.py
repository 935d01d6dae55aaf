"""Fix what a build reads: a version of each fact table, and the refs of each mirror."""

import hashlib
import logging
from functools import cache
from importlib.metadata import version
from pathlib import Path

import polars as pl

import sediment_assets
import sediment_resources
from sediment_assets.contracts.builds import MirrorState, Snapshot
from sediment_assets.contracts.codec import Row
from sediment_assets.contracts.policy import Policy
from sediment_assets.contracts.text import unescape
from sediment_assets.contracts.verifiers import parse_verifiers
from sediment_assets.derive.joining import find_aliases
from sediment_assets.derive.repositories import CLONE, MENTIONING, mentions_in, mirror_sources, resolve
from sediment_assets.pipeline.policies import remember
from sediment_assets.pipeline.store import DEFAULT_ORG_ID, LOCAL_REMOTES, Facts, Store
from sediment_assets.pipeline.threads import side_by_side
from sediment_resources.errors import ResourceError

MIRRORS = "mirrors.json"
NEVER_FETCHED = MirrorState(refs=None, default_branch=None)
LOST_MIRROR = "commits that its source no longer has give no rows until the folder is restored from a backup"
log = logging.getLogger("sediment")


@cache
def code_version() -> str:
    """A hash of the source. Nothing that other code staged is reused, so an upgrade cannot leave stale rows."""
    roots = (Path(package.__path__[0]) for package in (sediment_assets, sediment_resources))
    sources = b"".join(path.read_bytes() for root in roots for path in sorted(root.rglob("*.py")))
    libraries = pl.__version__ + version("kingfisher-secret-scanner")  # the second holds the rules of redaction
    return hashlib.sha256(sources + libraries.encode()).hexdigest()[:12]


def last_mirrors(store: Store) -> dict[str, MirrorState]:
    return {key: MirrorState(**state) for key, state in (store.objects.get_json(MIRRORS) or {}).items()}


def refresh_mirrors(store: Store, facts: Facts) -> dict[str, MirrorState]:
    """Bring every mirror up to date. One that cannot be reached stays as it was."""
    registered = (facts.visible(f"{kind}_registrations").collect() for kind in ("clone", "repository"))
    sources = mirror_sources(facts.stored("pushes").collect(), *registered)
    earlier, local_remotes = last_mirrors(store), store.objects.get_json(LOCAL_REMOTES) or {}

    def refresh(source: Row) -> tuple[str, MirrorState]:
        repository, url, path = source["repository"], source["clone_url"], source["path"]
        log.info("refreshing the mirror of %s", repository)
        name, last = repository.partition(" ")[2], earlier.get(repository, NEVER_FETCHED)
        if last.refs is not None and not store.mirrors.exists(repository):
            log.warning("the mirror of %s is gone from %s; %s", name, store.mirrors.folder, LOST_MIRROR)
        error, branch = None, source["default_branch"] or last.default_branch
        try:
            if path:
                store.mirrors.copy(repository, Path(unescape(path)))
            else:
                branch = store.mirrors.fetch(repository, url, local_remotes.get(url))
        except ResourceError as cause:
            error = str(cause)
            log.warning("%s was not refreshed: %s", name, error)
        return repository, MirrorState(default_branch=branch, error=error, **store.mirrors.state(repository))

    states = dict(side_by_side(refresh, sources.iter_rows(named=True)))
    if states != earlier:
        store.objects.put_json(MIRRORS, {key: state.model_dump() for key, state in states.items()})
    return states


def _aliases(facts: Facts, mirrors: dict[str, MirrorState]) -> dict[str, str]:
    if not (clones := [key for key, state in mirrors.items() if key.startswith(CLONE) and state.refs is not None]):
        return {}
    tables = {table: facts.visible(table).collect() for table in (*MENTIONING, "repository_renames")}
    return find_aliases(clones, resolve(mentions_in(tables), renames := tables["repository_renames"]), renames)


def take_snapshot(store: Store, policy: Policy, *, refresh: bool) -> Snapshot:
    """The lakehouse as it is now. Without `refresh`, mirrors are taken as their last refresh left them."""
    file = store.settings.verifier_commands_file
    verifiers = parse_verifiers(file.read_bytes(), str(file)) if file else {}
    facts = store.facts()
    mirrors = refresh_mirrors(store, facts) if refresh else last_mirrors(store)
    return Snapshot(
        org_id=store.org_id or DEFAULT_ORG_ID,
        quarantine_revision=facts.revision,
        policy=policy,
        fact_versions=facts.versions,
        mirrors=mirrors,
        aliases={} if policy.upstream else _aliases(facts, mirrors),
        verifiers=verifiers,
        code=code_version(),
    )


def save_snapshot(store: Store, snapshot: Snapshot) -> str:
    remember(store, snapshot.policy)
    store.objects.put_json(f"snapshots/{snapshot.build_id}.json", snapshot.model_dump())
    return snapshot.build_id


def load_snapshot(store: Store, build_id: str) -> Snapshot:
    return Snapshot.model_validate(store.objects.get_json(f"snapshots/{build_id}.json"))
