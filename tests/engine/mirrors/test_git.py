"""Clones and environments as git allows them."""

import pytest

from sediment_assets.demo.transcript import Transcript
from sediment_assets.ingest.discovery import transcripts_of
from sediment_assets.ingest.importing import registration_of
from sediment_resources.mirror.checkpoints import Checkpoints
from sediment_resources.mirror.clone import Clone


def test_git_never_inherits_the_callers_repository(office, monkeypatch):
    shop, blog = office.new("shop"), office.new("blog", "Another\n")
    foreign, before = office.work(blog, "beta"), sorted(blog.path.rglob("*"))
    places = {"DIR": "", "COMMON_DIR": "", "WORK_TREE": "..", "INDEX_FILE": "index", "CONFIG": "config"}
    places |= dict.fromkeys(["OBJECT_DIRECTORY", "ALTERNATE_OBJECT_DIRECTORIES", "QUARANTINE_PATH"], "objects")
    for name, place in places.items():
        monkeypatch.setenv(f"GIT_{name}", str(blog.path / ".git" / place))
    monkeypatch.setenv("GIT_NAMESPACE", "blog")
    office.work(shop, "alpha")
    office.take(shop, "alpha")
    assert office.shipped() == [("alpha", "local/shop")]
    assert office.lake.store.mirrors.git("clone local local/shop").missing([foreign])
    assert sorted(blog.path.rglob("*")) == before


def test_a_dangling_ref_is_passed_over(office):
    office.work(shop := office.new("shop"), "alpha")
    (shop.path / ".git/refs/heads/dangling").write_text("1" * 40 + "\n")
    (shop.path / ".git/refs/heads/empty").write_text("")
    shop.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/gone")
    office.take(shop, "alpha")
    assert office.shipped() == [("alpha", "local/shop")]


def test_a_clone_with_a_separate_git_folder_is_known_by_its_work_tree(office, tmp_path):
    shop = office.clone(office.new("forge"), "shop", f"--separate-git-dir={tmp_path / 'store.git'}")
    (session := Transcript(cwd=str(shop.path))).user("Hello.")
    session.edit("a.py", "", "a = 1\n")
    (file := tmp_path / "claude/projects/slug/session.jsonl").parent.mkdir(parents=True)
    file.write_bytes(session.encode())
    assert registration_of(clone := Clone.at(shop.path))["repo"] == "local/shop"
    assert len(transcripts_of(clone).files) == 1


@pytest.mark.parametrize("kind", ["submodule", "work tree of a bare clone"])
def test_a_git_folder_is_mirrored_where_bare_repositories_must_be_explicit(office, tmp_path, monkeypatch, kind):
    office.work(shop := office.new("shop"), "alpha")
    if kind == "submodule":
        office.new("parent").git("-c", "protocol.file.allow=always", "submodule", "add", str(shop.path), "tree")
    else:
        office.clone(shop, "tree.git", "--bare").git("worktree", "add", str(tmp_path / "parent/tree"))
    shop.path = tmp_path / "parent/tree"
    (tmp_path / "gitconfig").write_text("[safe]\nbareRepository = explicit\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    office.take(shop, "alpha")
    assert office.shipped() == [("alpha", "local/tree")]


def test_checkpoints_that_git_clone_left_behind_get_their_remedy(office, sediment):
    forge = office.new("forge")
    forge.commit({"a.py": "a = 1\n"}, "Add a\n\nEntire-Checkpoint: 0123456789ab")
    (session := Transcript()).user("Hello.")
    session.assistant("Hello.")
    forge.git("switch", "--orphan", "aside")
    forge.git("update-ref", "refs/entire/checkpoints/ab/0123456789ab", forge.commit({"0/full.jsonl": session.encode()}))
    forge.switch("main")
    forge.git("branch", "-D", "aside")
    shop = office.clone(forge, "shop")
    warned = sediment("import", shop.path).err
    assert "`git fetch origin 'refs/entire/*:refs/entire/*'" in warned
    shop.git(*(word.strip("'") for word in warned.partition("`git ")[2].partition("`")[0].split()))
    assert Checkpoints((clone := Clone.at(shop.path)).git, clone.refs()).copies
