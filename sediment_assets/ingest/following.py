"""Start and stop following a repository, or a place of its transcripts."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from sediment_assets.engine.lakehouse.store import LOCAL_REMOTES, Facts, Store
from sediment_assets.engine.mirrors.clones import imported
from sediment_assets.engine.mirrors.following import Following, Place, is_followed, save_following, stored_following
from sediment_assets.errors import InputError
from sediment_assets.facts.repositories import forge_sources
from sediment_assets.ingest.cursors import read_progress, save_progress
from sediment_assets.ingest.discovery import agent_folders
from sediment_assets.ingest.unread import Unread
from sediment_assets.shapes.text import fingerprint
from sediment_resources.objects import objects_at
from sediment_resources.settings import without_credentials


class Forge(NamedTuple):
    name: str
    url: str
    local_remote: str | None


def progress_key(mirror: str) -> str:
    return f"cursors/imports/{fingerprint(mirror)[:32]}.json"


def _usual() -> Following:
    places = {str(at.absolute()): Place(reader=reader.name, lasting=at.is_dir()) for at, reader in agent_folders()}
    return Following(checkpoints=True, places=places)


def following_of(store: Store, mirror: str) -> Following:
    """A registration alone does not say where its import looked, so then it is where an import looks by itself."""
    return stored_following(store, mirror) or _usual()


def follow(store: Store, mirror: str, locations: Iterable[str], *, followed: bool) -> None:
    """Add the places of an import to those of earlier ones: its locations, or without any, the usual places."""
    named = {at: Place(lasting=at.startswith("s3://") or Path(at).is_dir()) for at in locations}
    now, before = Following(places=named) if named else _usual(), stored_following(store, mirror) or Following()
    checkpoints, places = before.checkpoints or now.checkpoints, before.places | now.places
    save_following(store, mirror, Following(followed=followed, checkpoints=checkpoints, places=places))


def mark_read(store: Store, mirror: str, read: Iterable[Unread]) -> None:
    progress = read_progress(store, key := progress_key(mirror))
    save_progress(store, key, progress | {each.place: progress.get(each.place, {}) | each.marks for each in read})


def followed_forges(store: Store, facts: Facts) -> dict[str, Forge]:
    """The repositories that facts give a clone URL for, by their mirrors' keys."""
    forges = forge_sources(facts.stored("pushes").collect(), facts.visible("repository_registrations").collect())
    remotes = store.objects.get_json(LOCAL_REMOTES) or {}
    return {
        key: Forge(without_credentials(url), url, remotes.get(url))
        for key, url in forges.select("repository", "clone_url").rows()
        if is_followed(store, key)
    }


def unfollow(store: Store, name: str) -> list[str]:
    """Stop following what has this name, folder or URL, and say what that was. Facts and mirrors stay."""
    facts, location, dropped, choices = store.facts(), objects_at(name).root, [], []
    for key, known in imported(store, facts).items():
        if not (following := following_of(store, key)).followed:
            continue
        choices.append(f"{known.repo} ({known.folder})")
        if name.lower() == known.repo or location == str(known.folder):
            save_following(store, key, following.model_copy(update={"followed": False}))
            dropped.append(choices[-1])
        elif places := [at for at in following.places if objects_at(at).root == location]:
            left = {at: place for at, place in following.places.items() if at not in places}
            save_following(store, key, following.model_copy(update={"places": left}))
            dropped.append(f"{location}, for {known.repo}")
    for key, forge in followed_forges(store, facts).items():
        choices.append(forge.name)
        if name == forge.name:
            save_following(store, key, Following(followed=False))
            dropped.append(forge.name)
    if not dropped:
        raise InputError(f"{without_credentials(name)} is not followed; these are: {', '.join(choices) or 'none'}")
    return dropped
