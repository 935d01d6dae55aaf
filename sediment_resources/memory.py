"""A ChromaDB collection, embedded or on a server. Nothing here creates a store, a collection or a document."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from sediment_resources.chroma_files import DATABASE, blank_unused_slots, forget_past
from sediment_resources.errors import ResourceError
from sediment_resources.extras import optional
from sediment_resources.settings import Settings, without_credentials

BATCH = 300  # the most records that Chroma Cloud takes or gives in one request
log = logging.getLogger("sediment")


class Document(NamedTuple):
    id: str
    text: str
    metadata: dict[str, Any]


class Neighbour(NamedTuple):
    document: Document
    distance: float
    embedding: Any


def _documents(ids: list[str], texts: list[str | None], metadatas: list[Any]) -> list[Document]:
    return [Document(key, text or "", dict(data or {})) for key, text, data in zip(ids, texts, metadatas, strict=True)]


class Memory:
    def __init__(self, settings: Settings) -> None:
        if not settings.chroma:
            raise ResourceError(
                "there is no memory store; set SEDIMENT_CHROMA to ChromaDB's folder or its server's URL"
            )
        self._settings, served = settings, settings.chroma.startswith(("http://", "https://"))
        self._folder = None if served else Path(settings.chroma).expanduser().resolve()
        with self._explained():
            client = self._connect(settings.chroma)
            names = sorted(collection.name for collection in client.list_collections())
            name = settings.chroma_collection or (names[0] if len(names) == 1 else None)
            if name not in names:
                raise ResourceError(f"set SEDIMENT_CHROMA_COLLECTION to one of the store's collections: {names}")
            self.collection = client.get_collection(name, embedding_function=None)
            if self._folder:
                self.collection.count()  # the first read writes the index's files
                blank_unused_slots(self._folder, str(self.collection.id))

    def _connect(self, location: str) -> Any:
        chromadb, settings = optional("chromadb", "chroma"), self._settings
        options = {"tenant": settings.chroma_tenant, "database": settings.chroma_database}
        options["settings"] = chromadb.Settings(anonymized_telemetry=False)
        if (folder := self._folder) is None:
            token = settings.chroma_token and settings.chroma_token.get_secret_value()
            headers = {"Authorization": f"Bearer {token}", "X-Chroma-Token": token} if token else None
            return chromadb.HttpClient(location.rstrip("/"), headers=headers, **options)
        if not (folder / DATABASE).is_file():
            raise ResourceError(f"SEDIMENT_CHROMA is neither an http(s) URL nor a folder with {DATABASE}: {folder}")
        return chromadb.PersistentClient(str(folder), **options)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ResourceError:
            raise
        except Exception as error:  # the client raises a plain Exception for most answers of a server
            cause = f"ChromaDB at {self._settings.chroma}: {error}"
            raise ResourceError(without_credentials(cause, self._settings.chroma_token)) from None

    def documents(self) -> Iterator[Document]:
        with self._explained():
            for offset in range(0, self.collection.count(), BATCH):
                page = self.collection.get(limit=BATCH, offset=offset)
                yield from _documents(page["ids"], page["documents"], page["metadatas"])

    def update(self, changes: Mapping[str, Mapping[str, Any]]) -> None:
        """Set these keys of these documents' metadata, and remove those given as None. Other keys stay."""
        ids = list(changes)
        with self._explained():
            for batch in (ids[start : start + BATCH] for start in range(0, len(ids), BATCH)):
                self.collection.update(batch, metadatas=[changes[key] for key in batch])

    def delete(self, ids: list[str]) -> None:
        with self._explained():
            for start in range(0, len(ids), BATCH):
                self.collection.delete(ids[start : start + BATCH])

    def rewrite(self, document: Document, embedding: Any) -> None:
        """Give a document another text and other metadata. Without an embedding it keeps the one that it has."""
        with self._explained():
            old = self.collection.get(document.id, include=["embeddings", "metadatas"])
            metadata = dict.fromkeys(old["metadatas"][0] or ()) | document.metadata
            vector = old["embeddings"][0] if embedding is None else embedding
            self.collection.update(document.id, [vector], [metadata] if metadata else None, [document.text])

    def scrub(self, ids: list[str]) -> None:
        """In a store's folder, drop what its queue and its search index still have of these documents' past."""
        if self._folder:
            with self._explained():
                forget_past(self._folder, str(self.collection.id), ids)

    def nearest(self, query: str, embedding: Any, count: int) -> list[Neighbour]:
        """Without an embedding, the collection's own function makes one of the query."""
        asked = {"query_texts": [query]} if embedding is None else {"query_embeddings": [embedding]}
        try:
            with self._explained():
                found = self.collection.query(
                    **asked, n_results=count, include=["documents", "metadatas", "distances", "embeddings"]
                )
        except ResourceError:
            if count <= BATCH:
                raise
            fewer = self.nearest(query, embedding, BATCH)
            log.warning(
                "the memory store refuses to give %d results, so only the nearest %d are searched", count, BATCH
            )
            return fewer
        documents = _documents(found["ids"][0], found["documents"][0], found["metadatas"][0])
        return list(map(Neighbour, documents, found["distances"][0], found["embeddings"][0]))
