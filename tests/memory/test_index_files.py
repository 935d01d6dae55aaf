"""ChromaDB writes the freed memory of whoever opens a small collection into its index files."""

import os
import subprocess
import sys

import chromadb
import pytest
from chromadb.api.client import SharedSystemClient

from sediment_resources.memory import Memory
from sediment_resources.settings import Settings

SECRET = b"plantedwalrus"
READ_ALL = """
from sediment_resources.memory import Memory, Settings
assert len(list(Memory(Settings()).documents())) == 3
"""


@pytest.fixture
def filled(tmp_path, isolated):
    def fill(count, saved_every=1000):
        client = chromadb.PersistentClient(str(tmp_path / "chroma"), chromadb.Settings(anonymized_telemetry=False))
        index = {"hnsw": {"sync_threshold": saved_every}}
        collection = client.create_collection("sessions", configuration=index, embedding_function=None)
        collection.add([f"s{number}" for number in range(count)], [[1.0, number] for number in range(count)])
        return [next(tmp_path.glob(f"chroma/*/{name}.bin")) for name in ("data_level0", "length")]

    yield fill
    SharedSystemClient.clear_system_cache()


def opened_anew(tmp_path):
    SharedSystemClient.clear_system_cache()
    return Memory(Settings(chroma=str(tmp_path / "chroma")))


def test_opening_a_store_leaves_none_of_our_memory_in_it(filled, tmp_path):
    files = filled(3)
    SharedSystemClient.clear_system_cache()
    unclean = os.environ | {"SEDIMENT_CHROMA": str(tmp_path / "chroma"), "MALLOC_PERTURB_": "1"}  # glibc's switch
    subprocess.run([sys.executable, "-c", READ_ALL], env=unclean, check=True)
    assert [set(file.read_bytes()) for file in files] == [{0}, {0}]


@pytest.mark.parametrize("count", [10, 150])
def test_the_saved_vectors_stay(filled, tmp_path, count):
    files = filled(count, saved_every=5)
    if count < 100:  # an index begins with that many slots
        for file in files:
            file.write_bytes(file.read_bytes()[: -len(SECRET)] + SECRET)
    opened_anew(tmp_path)
    assert not any(SECRET in file.read_bytes() for file in files)
    found = opened_anew(tmp_path).nearest("", [1.0, -1.0], count)
    assert [(each.document.id, list(each.embedding)) for each in found] == [(f"s{n}", [1, n]) for n in range(count)]
