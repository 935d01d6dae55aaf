"""Bring the mirrors up to date. One whose source cannot be read stays as it was."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import polars as pl

from sediment_assets.engine.generations import MirrorState
from sediment_assets.engine.lakehouse.store import LOCAL_REMOTES, Facts, Store
from sediment_assets.engine.mirrors.clones import Imported, imported, repositories_of
from sediment_assets.engine.mirrors.following import is_followed
from sediment_assets.engine.mirrors.states import MIRRORS, last_mirrors, mended_state
from sediment_assets.engine.threads import side_by_side
from sediment_assets.facts.repositories import clone_key, forge_sources
from sediment_resources.errors import ResourceError
from sediment_resources.mirror.origin import HEADS, default_branch, default_tips

log = logging.getLogger("sediment")


def _copy(known: Imported) -> str:
    """Update a clone's mirror, and return its default branch."""
    clone, earlier = known.clone(), known.state.default_branch
    branch = default_branch(clone, earlier)
    known.mirrors.copy(known.key, clone)
    if known.line.tips and branch != earlier:
        log.warning("the default branch of %s is now %s, and no longer %s", known.repo, branch, earlier)
    elif HEADS in known.line.tips and HEADS not in default_tips(clone.refs(), branch):
        log.warning("the default branch %s is gone from %s; only its origin's counts now", branch, known.folder)
    return branch


def _refreshed(store: Store, key: str, branch: str | None, update: Callable[[], str | None]) -> MirrorState:
    log.info("refreshing the mirror of %s", key)
    error = None
    try:
        branch = update()
    except ResourceError as cause:
        error = str(cause)
        if is_followed(store, key):
            log.warning("%s was not refreshed: %s", key.partition(" ")[2], error)
    return MirrorState(default_branch=branch, error=error, **store.mirrors.state(key))


def _on_forge(facts: Facts) -> set[str]:
    """The names of which a forge has told us, as clones' keys."""
    polled = facts.visible("repository_registrations").rename({"repository_host": "host"})
    names = pl.concat(rows.select(clone_key) for rows in (polled, facts.visible("pull_request_states")))
    return set(names.unique().collect().to_series())


def refresh_mirrors(store: Store, facts: Facts) -> dict[str, MirrorState]:
    earlier, local_remotes = last_mirrors(store), store.objects.get_json(LOCAL_REMOTES) or {}
    clones = imported(store, facts)
    updates: dict[str, tuple[str | None, Callable[[], str | None]]]
    updates = {key: (clone.state.default_branch, partial(_copy, clone)) for key, clone in clones.items()}
    forges = forge_sources(facts.stored("pushes").collect(), facts.visible("repository_registrations").collect())
    for key, url, branch in forges.select("repository", "clone_url", "default_branch").rows():
        last = mended_state(store, key, earlier.get(key))
        updates[key] = branch or last.default_branch, partial(store.mirrors.fetch, key, url, local_remotes.get(url))
    keys = sorted(updates)
    states = dict(zip(keys, side_by_side(lambda key: _refreshed(store, key, *updates[key]), keys), strict=True))
    mirrored = [replace(clone, state=states[key]) for key, clone in clones.items() if states[key].refs is not None]
    for key, repository in repositories_of(mirrored, _on_forge(facts)).items() if mirrored else ():
        states[key] = states[key].model_copy(update={"names": clones[key].names, "repository": repository})
    if states != earlier:
        store.objects.put_json(MIRRORS, {key: state.model_dump() for key, state in states.items()})
    return states
