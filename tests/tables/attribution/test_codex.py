"""A Codex patch is an edit of each of its files."""

import json

from sediment_assets.export.bundle.files import open_bundle, write_bundle
from tests.sources.examples import Rollout, patch


def test_each_file_of_a_patch_ships_on_its_own(desk, lake, tmp_path):
    desk.session = Rollout(str(desk.path), desk.session.now)
    desk.session.user("Add prices and taxes.")
    desk.session.call("apply_patch", patch({f"{name}.py": desk.code(name) for name in ("price", "tax")}))
    desk.session.call("apply_patch", patch({"failed.py": desk.code("failed")}), "apply_patch verification failed")
    desk.commit({"price.py": desk.code("price"), "tax.py": desk.code("tax", 3), "failed.py": desk.code("failed")})
    build = desk.imported()
    assert build.rows("edit_survivals").select("file_path", "surviving_share").rows() == [
        ("price.py", 1),
        ("tax.py", 0.75),
    ]
    [row] = lake.shown("sft_shipped", build)
    assert [row["metadata"][key] for key in ("file_paths", "added_lines", "surviving_lines")] == [
        ["price.py", "tax.py"],
        8,
        7,
    ]
    assert "*** Add File: tax.py" in json.dumps(row["completion"])
    write_bundle(build, str(tmp_path / "bundle"))
    assert lake.shown("sft_shipped", open_bundle(lake.store, tmp_path / "bundle")) == [row]
