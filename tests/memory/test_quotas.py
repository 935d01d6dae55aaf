"""A real collection, behind the limits of Chroma Cloud."""

from math import cos, sin

import pytest

from sediment_assets.memory import recall
from sediment_resources.memory import Memory
from sediment_resources.settings import Settings

ANGLES = [(399 - number) / 150 for number in range(400)]


def unweighed(*found):
    return recall.Hit(*found, score=found[-1])


@pytest.fixture
def memory(summaries, monkeypatch):
    client, ids = summaries.collection._client, [f"summary_{number:03}" for number in range(400)]
    client.delete_collection("sessions")
    client.create_collection("sessions", metadata={"hnsw:space": "ip"})
    (memory := Memory(Settings())).collection.add(ids, [[9 * cos(angle), 9 * sin(angle)] for angle in ANGLES])

    def limited(method):
        def call(self, ids=(), **options):
            if max(len(ids), options.get("limit", 0), options.get("n_results", 0)) > 300:
                raise Exception("Quota exceeded")
            return method(self, *[ids] * bool(ids), **options)

        return call

    for name in ("get", "update", "query"):
        monkeypatch.setattr(type(memory.collection), name, limited(getattr(type(memory.collection), name)))
    monkeypatch.setattr(recall, "embed", lambda model, text: [1.0, 0.0])
    monkeypatch.setattr(recall, "_warn_of_another_model", lambda *_: None)
    return memory


def test_no_request_needs_more_than_300_records(memory):
    memory.update({document.id: {"tag": 1} for document in memory.documents()})
    assert [document.metadata for document in memory.documents()] == [{"tag": 1}] * 400
    assert len(recall.in_store(Settings(), "q", 100, unweighed)) == 100


def test_inner_products_above_one_keep_their_order(memory):
    hits = recall.in_store(Settings(), "q", 3, unweighed)
    assert [hit.session_id for hit in hits] == ["399", "398", "397"]
    assert [hit.relevance for hit in hits] == pytest.approx([1, cos(1 / 150), cos(2 / 150)])
