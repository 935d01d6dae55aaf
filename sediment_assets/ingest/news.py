"""Look for what is new in each repository that is followed, and bring it in. A source that fails stops no other."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.mirrors.clones import Imported, imported
from sediment_assets.engine.mirrors.following import Following
from sediment_assets.engine.mirrors.states import last_mirrors
from sediment_assets.errors import InputError
from sediment_assets.ingest.cursors import read_progress, save_progress
from sediment_assets.ingest.discovery import all_readers
from sediment_assets.ingest.following import followed_forges, following_of, progress_key
from sediment_assets.ingest.importing import read_transcripts
from sediment_assets.ingest.intake import Intake, Summary
from sediment_assets.ingest.unread import (
    AGENTS,
    CHECKPOINTS,
    Marks,
    Unread,
    in_agent_folders,
    in_checkpoints,
    in_location,
)
from sediment_resources.errors import ResourceError
from sediment_resources.mirror.clone import Clone
from sediment_resources.mirror.fetched import ORIGIN_REFS, as_in_clone
from sediment_resources.mirror.origin import name_of, origin_of
from sediment_resources.mirror.urls import RefusedUrl


@dataclass
class News:
    """All but the summary go by the name of a source."""

    summary: Summary = field(default_factory=Summary)
    found: dict[str, str] = field(default_factory=dict)
    failures: dict[str, Exception] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)
    """The origins that the host rules keep out."""

    @contextmanager
    def trying(self, source: str) -> Iterator[None]:
        try:
            yield
        except RefusedUrl as refusal:
            self.refused[source] = str(refusal)
        except Exception as error:  # readers, users' own among them, have errors of their own
            self.failures[source] = error

    def note_commits(self, source: str, refs: Mapping[str, str], built: Mapping[str, str] | None) -> None:
        if tips := {*refs.values()} - {*(built or {}).values()}:
            self.found[source] = f"{len(tips)} refs with new commits"


@dataclass
class _Visit:
    store: Store
    known: Imported
    following: Following
    news: News
    take: bool

    def _commits(self) -> Clone | None:
        """Gives the clone, if it can be read."""
        known, clone = self.known, None
        with self.news.trying(source := f"{known.repo}, clone {known.folder}"):
            self.news.note_commits(source, (clone := known.clone()).refs(), known.state.refs)
            if self.take:
                known.mirrors.copy(known.key, clone)
        with self.news.trying(source := f"{known.repo}, origin"):
            if clone and (url := origin_of(clone, known.mirrors.allowed_hosts)):
                if not known.is_called(name_of(clone)):
                    raise InputError(f"{known.folder} has another origin now; `sediment import` follows that one")
                refs, _ = known.mirrors.listed(known.key, url, ORIGIN_REFS)
                self.news.note_commits(source, refs, known.state.refs)
                if self.take:
                    known.mirrors.fetch_origin(known.key, url, refs)
        return clone

    def _transcripts(self, place: str, look: Callable[[Marks], Unread]) -> None:
        with self.news.trying(source := f"{self.known.repo}, {place}"):
            progress = read_progress(self.store, key := progress_key(self.known.key))
            if (unread := look(progress.get(place, {}))).count:
                self.news.found[source] = f"{unread.count} new or changed transcripts"
            if self.take and unread.count:
                self._store(unread)
            if self.take and unread.marks != progress.get(place, {}):
                save_progress(self.store, key, progress | {place: unread.marks})

    def _store(self, unread: Unread) -> None:
        known, intake = self.known, Intake(self.store)
        registration = {"host": known.host, "repo": known.repo, "path": str(known.folder)}
        self.news.summary += (summary := read_transcripts(intake, registration, unread.files, unread.checkpoints))
        if count := summary.rejected["unreadable_file"]:
            raise InputError(f"{count} files cannot be read to their end; `sediment show rejects` names them")

    def _place(self, location: str) -> None:
        place, local = self.following.places[location], not location.startswith("s3://")
        if local and not os.access(location, os.R_OK):
            if place.lasting:
                fault = ResourceError("it is gone, or may not be read")
                self.news.failures[f"{self.known.repo}, {location}"] = fault
        elif not place.reader:
            self._transcripts(location, lambda marks: in_location(location, marks))

    def _agents(self, clone: Clone, marks: Marks) -> Unread:
        places, readers = self.following.places.items(), all_readers()
        folders = [(Path(at), reader) for at, place in places for reader in readers if reader.name == place.reader]
        return in_agent_folders(clone, folders, marks)

    def _checkpoints(self, marks: Marks) -> Unread:
        mirror = self.known.mirrors.git(self.known.key)
        return in_checkpoints(mirror, as_in_clone(mirror.refs()), marks)

    def run(self) -> None:
        clone = self._commits()
        for location in self.following.places:
            self._place(location)
        if clone:
            self._transcripts(AGENTS, lambda marks: self._agents(clone, marks))
        if self.following.checkpoints and self.known.mirrors.exists(self.known.key):
            self._transcripts(CHECKPOINTS, self._checkpoints)


def gather(store: Store, *, take: bool) -> News:
    """With `take`, what is found is stored. A forge's mirror is only looked at, since each build fetches it."""
    news, facts = News(), store.facts()
    if store.holds_demo:
        return news
    for key, known in imported(store, facts).items():
        with news.trying(known.repo):
            if (following := following_of(store, key)).followed:
                _Visit(store, known, following, news, take).run()
    states = last_mirrors(store)
    for key, (source, url, local_remote) in followed_forges(store, facts).items():
        with news.trying(source):
            refs, _ = store.mirrors.listed(key, store.mirrors.checked(url, local_remote))
            news.note_commits(source, refs, states[key].refs if key in states else None)
    return news
