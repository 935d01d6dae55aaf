"""A real ChromaDB collection, embedded by the real all-MiniLM-L6-v2, and the sessions that it describes."""

import json
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import chromadb
import pytest
from chromadb.api.client import SharedSystemClient

from sediment_assets.demo.organisation import said, wrote
from sediment_resources.embedders import embed

EMBEDDER = "onnx:Xenova/all-MiniLM-L6-v2"


@pytest.fixture
def server(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("chroma"), "run", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen([*command, "--path", tmp_path / "served"], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
        process.kill()


class Summaries:
    def __init__(self, collection):
        self.collection = collection

    def add(self, session, text, **metadata):
        self.collection.add(
            f"summary_{session}", [embed(EMBEDDER, text)], {"sessionId": session, "quality": 90} | metadata, text
        )

    def __getitem__(self, session):
        return self.collection.get(f"summary_{session}")["metadatas"][0]

    def dump(self):
        return json.dumps(
            self.collection.get(include=["documents", "metadatas", "embeddings"]),
            sort_keys=True,
            default=lambda array: array.tolist(),
        )


@pytest.fixture
def summaries(request, tmp_path, monkeypatch, isolated):
    settings = chromadb.Settings(anonymized_telemetry=False)
    if getattr(request, "param", None) == "server":
        client = chromadb.HttpClient(location := request.getfixturevalue("server"), settings=settings)
    else:
        client = chromadb.PersistentClient(location := str(tmp_path / "chroma"), settings=settings)
    monkeypatch.setenv("SEDIMENT_CHROMA", location)
    monkeypatch.setenv("SEDIMENT_EMBEDDER", EMBEDDER)
    yield Summaries(client.create_collection("sessions", embedding_function=None))
    SharedSystemClient.clear_system_cache()


@pytest.fixture
def shop(org):
    return org.repository("shop", repository_id="1")


@pytest.fixture
def ship(org, shop):
    """Merge a session's work in a pull request of its own."""

    def merged(session, number):
        shop.switch(session, new=True)
        code = f"def {session}(order):\n    return order.total * {number}\n"
        org.call(session, [said("user", f"Write {session}.")], wrote(org.new_id("tool"), f"{session}.py", code))
        shop.commit({f"{session}.py": code}, f"Add {session}")
        shop.push(session)
        return shop.merge_pull_request(number, session, squash=True)

    return merged
