"""The summaries in the memory store that tell of what is erased."""

import json

from sediment_assets.facts.erasures import Reach
from sediment_assets.redaction.fingerprints import Texts
from sediment_assets.sources.summaries import session_of
from sediment_resources.embedders import embed
from sediment_resources.memory import Document, Memory
from sediment_resources.settings import Settings


def _telling(memory: Memory, reach: Reach, texts: Texts) -> list[Document]:
    if texts:
        return [each for each in memory.documents() if texts.among([each.text, json.dumps(each.metadata)])]
    return [each for each in memory.documents() if session_of(each.id, each.metadata) in reach.touched]


def with_documents(settings: Settings, reach: Reach, texts: Texts) -> Reach:
    found = _telling(Memory(settings), reach, texts) if settings.chroma else []
    return reach.model_copy(update={"documents": sorted(document.id for document in found)})


def forget(settings: Settings, reach: Reach, texts: Texts) -> None:
    """A summary of a session that loses a call may tell what that said, so it goes. One with a text loses that."""
    if not reach.documents:
        return
    found = _telling(memory := Memory(settings), reach, texts)
    if not texts:
        memory.delete([document.id for document in found])
    for key, text, metadata in found if texts else ():
        masked = Document(key, texts.masked(text), json.loads(texts.masked_json(json.dumps(metadata))))
        memory.rewrite(masked, embed(settings.embedder, masked.text) if settings.embedder else None)
    memory.scrub(reach.documents)
