"""Fix what a build reads: a version of each fact table, and the refs of each mirror."""

from functools import cache
from importlib import import_module
from pathlib import Path

from sediment_assets.engine.blocks import session_blocks
from sediment_assets.engine.catalog import STEPS, TRAINING, code_of_table, is_ours
from sediment_assets.engine.code import OURS, code_of
from sediment_assets.engine.generations import MirrorState, Snapshot
from sediment_assets.engine.lakehouse.damage import refuse_damage
from sediment_assets.engine.lakehouse.policies import remember
from sediment_assets.engine.lakehouse.store import DEFAULT_ORG_ID, Facts, Store
from sediment_assets.engine.mirrors.aliases import clone_keys, find_aliases
from sediment_assets.engine.mirrors.refresh import refresh_mirrors
from sediment_assets.engine.mirrors.states import last_mirrors
from sediment_assets.engine.quarantine.erasures import refuse_unfinished
from sediment_assets.errors import InputError
from sediment_assets.facts.repositories import MENTIONING, mentions_in, resolve
from sediment_assets.policy.policy import Policy
from sediment_assets.policy.verifiers import parse_verifiers
from sediment_assets.shapes.text import content_hash, fingerprint


@cache
def code_version() -> str:
    """A hash of the release's source, and of the user's tables."""
    roots = (Path(import_module(package).__path__[0]) for package in OURS)
    sources = content_hash(b"".join(path.read_bytes() for root in roots for path in sorted(root.rglob("*.py"))))
    outside = {name: code_of_table(table) for name, table in STEPS.items() if not is_ours(table)}
    return fingerprint(sources.hex(), code_of(), outside)[:12]


def _aliases(facts: Facts, mirrors: dict[str, MirrorState], upstream: bool) -> dict[str, str]:
    """Clones of one repository are always one. Sediment 0.6.1's rules keep them apart from the forge's."""
    if not (clones := clone_keys(mirrors)) or upstream:
        return {key: repository for key, repository in clones.items() if key != repository}
    tables = {table: facts.visible(table).collect() for table in (*MENTIONING, "repository_renames")}
    return find_aliases(clones, resolve(mentions_in(tables), renames := tables["repository_renames"]), renames)


def _block_calls(facts: Facts, capacity: int) -> int | None:
    return capacity if session_blocks(facts.by_session("inference_calls"), capacity)["block"].n_unique() > 1 else None


def take_snapshot(store: Store, policy: Policy, *, refresh: bool) -> Snapshot:
    """The lakehouse as it is now. Without `refresh`, mirrors are taken as their last refresh left them."""
    for name in sorted({*policy.tables.unbuilt} - {*TRAINING}):
        raise InputError(f"the policy's tables.unbuilt names {name}; the training tables are {', '.join(TRAINING)}")
    file = store.settings.verifier_commands_file
    verifiers = parse_verifiers(file.read_bytes(), str(file)) if file else {}
    refuse_damage(store)
    refuse_unfinished(store)
    facts = store.facts()
    refuse_unfinished(store)  # one that began meanwhile has counted its revision already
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
        block_calls=_block_calls(facts, store.settings.block_calls),
    )


def save_snapshot(store: Store, snapshot: Snapshot) -> str:
    remember(store, snapshot.policy)
    store.objects.put_json(f"snapshots/{snapshot.build_id}.json", snapshot.model_dump())
    return snapshot.build_id


def load_snapshot(store: Store, build_id: str) -> Snapshot:
    return Snapshot.model_validate(store.objects.get_json(f"snapshots/{build_id}.json"))
