import shutil

from sediment_assets.demo.repository import Repository
from sediment_assets.demo.transcript import Transcript
from sediment_assets.ingest.importing import import_clone, registration_of
from sediment_resources.inputs import find_files
from sediment_resources.mirror.clone import Clone

CODE = "".join(f"price_{number} = compute_price({number + 2})\n" for number in range(4))


def test_an_imported_repository_builds_after_a_force_push_and_after_its_clone_is_deleted(lake, tmp_path):
    session = Transcript(cwd=str(tmp_path / "shop"))
    clone = Repository(tmp_path / "shop", lambda: session.now)
    start = clone.commit({"README.md": "# shop\n"})
    session.user("Price the cart.")
    session.edit("price.py", "", CODE)
    written = clone.commit({"price.py": CODE})
    (file := tmp_path / "session.jsonl").write_bytes(session.encode())
    import_clone(lake.store, registration_of(Clone.at(clone.path)), find_files(str(file)))
    first = lake.build("thorough")
    shipped = lake.shown("sft_shipped", first)
    assert len(shipped) == 1

    def from_nothing(build):
        shutil.rmtree(lake.store.local_folder / "staging")
        return type(build)(lake.store, build.snapshot)

    clone.git("reset", "--hard", start)
    rewritten = clone.commit({"price.py": CODE}, "The same change, reworded")
    clone.git("reflog", "expire", "--expire=now", "--all")
    clone.git("gc", "--quiet", "--prune=now")
    forced = from_nothing(lake.build("thorough"))
    assert {written, rewritten} <= set(forced.rows("commits")["commit_sha"])
    after = lake.shown("sft_shipped", forced)
    assert [row["completion"] for row in after] == [shipped[0]["completion"]]

    shutil.rmtree(clone.path)
    orphaned = from_nothing(lake.build("thorough"))
    assert lake.shown("sft_shipped", orphaned) == after
    assert "fetch_failed" in orphaned.skips("repositories")["reason"]
    assert lake.shown("sft_shipped", from_nothing(first)) == shipped
