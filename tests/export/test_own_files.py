"""No command replaces or removes a file that it did not write, and none leaves a draft."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from sediment_assets.demo.organisation import said
from sediment_assets.demo.story import plant
from sediment_assets.engine.lakehouse.policies import activate
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import latest_build
from sediment_assets.errors import InputError
from sediment_assets.export.bundle.nightly import publish_bundle
from sediment_assets.export.files import DRAFT, DRAFTED, replace_file
from sediment_resources.drafts import draft_in


def files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def export(org, lake, sediment):
    org.call("s", [said("user", "Hello")], said("assistant", "Hello"))
    lake.publish()
    Path("out").mkdir()
    return lambda target: sediment("export", "rlvr", "--target", target, "--out", "out")


def test_an_export_replaces_its_own_files_and_no_other(export, sediment):
    mine = {"environment.yaml": b"name: train\n", "rollouts.jsonl": b"{}\n"}
    for name, content in mine.items():
        Path("out", name).write_bytes(content)
    assert "rollouts.jsonl stays" in export("nemo-gym").err
    [rows], first = Path("out").glob("rollouts.*.jsonl"), files("out")
    assert export("sediment").code == 0 and rows.read_bytes() != first[rows.name]
    assert export("swe-bench").code == 0 and files("out") == mine

    for name in (rows.name, "card-rlvr.md"):
        export("nemo-gym")
        Path("out", name).write_text("---\nmine: [\n")
        before, ran = files("out"), export("nemo-gym")
        assert ran.code == 1 and name in ran.err and files("out") == before
        Path("out", name).unlink()
    assert export("nemo-gym").code == 0 and files("out") == first  # the rows have lost their card, but are the same

    Path("report.html").write_text("<!doctype html><title>Mine</title>")
    assert sediment("report", "html").code == 1 and "Mine" in Path("report.html").read_text()
    assert [sediment("report", "html", "--out", "out").code for _ in range(2)] == [0, 0]


def test_an_export_that_stops_between_two_files_is_still_known_as_ours(export, monkeypatch):
    export("sediment")
    replace = Path.replace

    def only_the_card(path, target):
        if not path.name.startswith("card"):
            raise OSError("stopped")
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", only_the_card)
        assert export("nemo-gym").code == 1
    assert export("swe-bench").code == 0 and files("out") == {}


def test_one_file_is_replaced_only_if_it_is_empty_or_of_its_kind():
    (file := Path("rows")).touch()
    for lines in (["ours 1"], ["ours 2"]):
        replace_file(file, lines, b"ours")
    assert file.read_text() == "ours 2\n"
    replace_file(file, [], b"ours")
    assert not file.exists()
    file.write_text("mine")
    for lines in ([], ["ours"]):
        with pytest.raises(InputError, match="is not replaced"):
            replace_file(file, lines, b"ours")
    assert file.read_text() == "mine"


WRITER = """
import pathlib, sys
from sediment_resources.drafts import draft_in
with draft_in(pathlib.Path(), ".other.") as draft:
    (draft / "rows").write_text("private")
    print(flush=True)
    sys.stdin.read()
"""


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_draft_lasts_as_long_as_its_writer_or_until_the_next_one(stop):
    with subprocess.Popen([sys.executable, "-c", WRITER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        with draft_in(Path(), DRAFT):
            assert b"private" in files(".").values()
        writer.send_signal(stop)
        assert writer.wait() != 0
    if stop == signal.SIGKILL:
        with draft_in(Path(), DRAFT):
            pass
    assert list(Path().iterdir()) == []


def test_a_draft_without_a_mark_is_told_from_the_users_folders():
    folders = {".export-k3_x9a0b": ("sft.train.jsonl", 0o700), ".export-settings": ("notes.txt", 0o700)}
    for folder, (name, mode) in (folders | {".export-backup01": ("sft.jsonl", 0o755)}).items():
        Path(folder).mkdir()
        Path(folder).chmod(mode)
        Path(folder, name).touch()
    with draft_in(Path(), DRAFT, DRAFTED):
        pass
    assert sorted(files(".")) == [".export-backup01/sft.jsonl", ".export-settings/notes.txt"]


def test_the_demo_leaves_the_users_files_in_its_folder(lake):
    (folder := lake.store.local_folder / "demo").mkdir()
    with pytest.raises(InputError, match="is not the demo's"):
        plant(Store())
    folder.rmdir()
    plant(Store())
    (folder / "notes.txt").write_text("mine")
    plant(Store())
    assert (folder / "notes.txt").read_text() == "mine"


@pytest.fixture
def night(lake, monkeypatch):
    monkeypatch.setenv("SEDIMENT_BUNDLES", "shelf")
    monkeypatch.setenv("SEDIMENT_BUNDLES_KEPT", "1")

    def publish(policy=None):
        lake.store = Store()
        build = lake.publish(policy)
        return build, Path(publish_bundle(build, latest_build(lake.store, build_id=build.snapshot.build_id)))

    return publish


def test_pruning_takes_only_the_files_of_our_own_bundles(org, night):
    org.call("s", [], said("assistant", "a"))
    _, first = night()
    shutil.copytree(first, backup := first.with_name(f"{first.name}.bak"))
    shutil.copytree(first, another := first.with_name(first.name.replace("-q0-", "-q7-").replace("1-q", "0-q", 1)))
    (another / "manifest.json").write_text('{"org_id":"other"}')
    (first / "notes.txt").write_text("mine")
    (draft := first.with_name(f".{first.name}.k3_x9a0b")).mkdir(0o700)
    (draft / "rollouts.jsonl").touch()
    kept = files(backup), files(another)
    org.call("s", [], said("assistant", "b"))
    night()
    assert (files(backup), files(another)) == kept
    assert list(files(first)) == ["notes.txt"] and not draft.exists()


def test_the_last_bundle_is_always_the_active_policys(org, lake, night):
    def last():
        return max(Path("shelf").resolve().iterdir())

    org.call("s", [], said("assistant", "a"))
    (first, active), (second, backfilled) = night(), night("sediment-0.6.1")
    assert last() == active and backfilled.exists()
    for build in (second, first, first):
        activate(lake.store, build.snapshot.policy)
        assert night()[1] == last() and last().name.endswith(build.snapshot.generation)
    assert len(list(Path("shelf").iterdir())) == 2
