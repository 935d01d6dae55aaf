"""What each mirror held after its last refresh."""

import logging

from sediment_assets.engine.generations import MirrorState
from sediment_assets.engine.lakehouse.store import Store

MIRRORS = "mirrors.json"
LOST = "commits that its source no longer has give no rows until the folder is restored from a backup"
log = logging.getLogger("sediment")


def last_mirrors(store: Store) -> dict[str, MirrorState]:
    return {key: MirrorState(**state) for key, state in (store.objects.cached_json(MIRRORS) or {}).items()}


def mended_state(store: Store, key: str, last: MirrorState | None, branch: str | None = None) -> MirrorState:
    """Make a mirror fit to be read, and give its last state, or else its present one with that default branch."""
    name, refs = key.partition(" ")[2], last.refs if last else None
    if aside := store.mirrors.mend(key, refs or {}):
        log.warning("the mirror of %s was damaged, and is made again; the damaged one is now %s", name, aside)
    if refs is not None and not store.mirrors.exists(key):
        log.warning("the mirror of %s is gone from %s; %s", name, store.mirrors.folder, LOST)
    return last or MirrorState(default_branch=branch, **store.mirrors.state(key))
