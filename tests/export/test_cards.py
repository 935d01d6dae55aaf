"""The card that goes with an export."""

import hashlib
from pathlib import Path

import yaml

from sediment_assets.ingest.quarantine import record_action
from tests.tables.training.conftest import desk, refuse  # noqa: F401


def test_a_card_tells_the_build_and_each_hash_and_goes_with_the_rows(desk, refuse, lake, sediment):  # noqa: F811
    refuse("a.py", "", desk.code("wrong"))
    desk.session.edit("a.py", "", desk.code("right"))
    refuse("b.py", "", desk.code("never"))
    desk.imported()
    build = lake.publish()
    for stem, command in {"dpo": ["dpo", "--recipe", "dpo_retry"], "kto": ["kto"]}.items():
        told = sediment("export", *command, "--out", "out", "--json").json
        card = yaml.safe_load(Path(f"out/card-{stem}.md").read_text().split("---\n")[1])
        [file] = Path("out").glob(f"{stem}.*jsonl")
        content = file.read_bytes()
        whole = {"rows": told["rows"], "bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}
        assert (card["files"], card["skips"]) == ({file.name: whole}, {"skipped": told["skipped"]})
        assert (card["build_id"], card["policy"]) == (build.snapshot.build_id, build.snapshot.policy.model_dump())
    assert "| skipped | no_retry | 1 |" in Path("out/card-dpo.md").read_text()

    record_action(lake.store, "quarantine", "retry_linkages", build.rows("dpo_retry")["retry_linkage_id"], "a test")
    lake.publish()
    assert sediment("export", "dpo", "--recipe", "dpo_retry", "--out", "out", "--json").json["rows"] == 0
    assert not list(Path("out").glob("*dpo*"))
