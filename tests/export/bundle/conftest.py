import hashlib
import json
import shutil

import pytest

from sediment_assets.demo.story import plant
from sediment_assets.engine.build import Build
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.snapshots import take_snapshot
from sediment_assets.export.bundle.files import write_bundle
from sediment_assets.policy.policy import Policy
from sediment_assets.shapes.text import canonical
from sediment_resources.settings import Settings


@pytest.fixture(scope="session")
def demo_builds(tmp_path_factory):
    """The demo's organisation, under each shipped policy."""
    store = Store(Settings(lakehouse=str(tmp_path_factory.mktemp("demo")), org_id="demo", mirror_path=None))
    plant(store)
    policies = ("sediment-0.6.1", "thorough")
    return {name: Build(store, take_snapshot(store, Policy.shipped(name), refresh=True)) for name in policies}


@pytest.fixture(scope="session")
def demo_bundles(demo_builds, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundles")
    for policy, build in demo_builds.items():
        write_bundle(build, str(folder / policy))
    return folder


class Contents(dict):
    """A bundle's records by table, and its manifest, to be changed and saved with true checksums."""

    def __init__(self, path):
        self.path, self.manifest = path, json.loads((path / "manifest.json").read_text())
        for name, file in self.manifest["files"].items():
            lines = (path / file["path"]).read_text().splitlines()
            self[name] = [json.loads(json.loads(line)["record_json"]) for line in lines]

    def save(self, spell=canonical, line=lambda text: canonical({"record_json": text}) + "\n"):
        for name, records in self.items():
            self.put(name, "".join(line(spell(record)) for record in records).encode())
        return self.path

    def put(self, name, content):
        (self.path / f"{name}.jsonl").write_bytes(content)
        self.manifest["counts"][name] = rows = len(content.splitlines())
        self.manifest["files"][name] |= {
            "rows": rows,
            "bytes": len(content),
            "sha256": hashlib.sha256(content).hexdigest(),
        }
        self.save_manifest()

    def save_manifest(self):
        (self.path / "manifest.json").write_text(json.dumps(self.manifest))


@pytest.fixture
def contents():
    return Contents


@pytest.fixture
def copy_of(demo_bundles, tmp_path):
    return lambda policy="sediment-0.6.1": Contents(shutil.copytree(demo_bundles / policy, tmp_path / "bundle"))
