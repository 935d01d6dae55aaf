import json

from sediment_assets.demo.organisation import said
from sediment_assets.export.bundle.files import write_bundle


def test_an_organisation_of_more_than_50_000_calls_gives_its_bundle(org, lake, tmp_path):
    for number in range(50_001):
        org.call(f"session-{number % 5000}", [said("user", "Hello")], said("assistant", "Hello"))
    write_bundle(lake.build(), str(tmp_path / "bundle"))
    counts = json.loads((tmp_path / "bundle" / "manifest.json").read_text())["counts"]
    assert (counts["rollouts"], counts["inference_calls"]) == (5000, 50_001)
