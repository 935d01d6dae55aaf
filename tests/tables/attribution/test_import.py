"""`sediment import`, on clones as people have them."""

import pytest
from xopen import xopen

from sediment_assets.demo.transcript import Transcript
from sediment_assets.frames import tally
from sediment_assets.ingest.discovery import transcripts_of
from sediment_assets.ingest.importing import registration_of
from sediment_resources.mirror.clone import Clone
from sediment_resources.mirror.origin import split_origin
from tests.sources.examples import Rollout

ORIGINS = {
    "https://github.com/acme/shop.git": ("github.com", "acme/shop"),
    "https://user:s3cret@github.com:8443/acme/shop/?token=s3cret": ("github.com", "acme/shop"),
    "https://user:s3/cr@et@github.com/acme/shop": ("github.com", "acme/shop"),
    "git@gitlab.com:group/sub/shop.git": ("gitlab.com", "group+sub/shop"),
    "work_github:acme/shop": ("work-github", "acme/shop"),
    "ssh://git@[fd00::1]:2222/shop.git": ("fd00-1", "fd00-1/shop"),
    "file:///srv/shop.git": None,
    "c:\\repos\\shop": None,
    "../shop": None,
    "": None,
}


@pytest.mark.parametrize(("url", "expected"), ORIGINS.items())
def test_an_origin_gives_a_name_and_no_credentials(url, expected):
    assert split_origin(url) == expected


def test_any_folder_of_a_clone_gives_one_registration(desk, tmp_path):
    desk.commit({"src/a.py": ""})
    desk.git("branch", "--move", "develop")
    desk.git("remote", "add", "origin", "git@GitHub.com:Acme/Shop.git")
    desk.git("worktree", "add", "--detach", str(tmp_path / "tree"))
    desk.git("switch", "--detach")
    expected = {"host": "github.com", "repo": "acme/shop", "default_branch": "develop", "path": str(desk.path)}
    for folder in (desk.path, desk.path / "src", tmp_path / "tree"):
        assert registration_of(Clone.at(folder)) == expected


def test_only_the_clones_own_transcripts_are_found(desk, tmp_path):
    desk.git("worktree", "add", "--detach", str(tmp_path / "tree"))
    desk.git("remote", "add", "origin", "git@github.com:acme/shop.git")
    files = {}
    folders = {"inside": "shop/src", "neighbour": "shop-two", "above": "", "tree": "tree", "odd": "\0"}
    for name, cwd in (folders | {"inside/subagents/agent-1": "away", "above/subagents/agent-2": "away"}).items():
        (session := Transcript(name.partition("/")[0], str(tmp_path / cwd))).user("Hello.")
        files[f"claude/projects/slug/{name}.jsonl"] = session.encode()
    files["codex/archived_sessions/packed.jsonl.zst"] = Rollout(str(desk.path)).encode()
    for name in ("Shop", "other"):
        origin = {"repository_url": f"https://github.com/acme/{name}"}
        (thread := Rollout("/gone")).lines[0]["payload"] |= {"id": name, "git": origin}
        files[f"codex/sessions/2026/{name}.jsonl"] = thread.encode()
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        with xopen(tmp_path / name, "wb", threads=0) as stream:
            stream.write(content)
    found = [file.key.rpartition("/")[2].partition(".")[0] for file in transcripts_of(Clone.at(desk.path)).files]
    assert sorted(found) == ["Shop", "agent-1", "inside", "packed", "tree"]


def test_a_first_import_builds_and_a_second_stores_nothing(desk, sediment, tmp_path):
    desk.write("a.py", "price")
    (other := Transcript("other")).user("Hello.")
    other.assistant("Hello.")
    (tmp_path / "other.jsonl").write_bytes(other.encode())
    arguments = ("import", desk.path, "--transcripts", desk.save(), tmp_path / "other.jsonl")
    first = sediment(*arguments, "--json")
    assert (first.json["stored"]["session_repositories"], first.json["tables"]["sft_shipped"]["rows"]) == (2, 1)
    assert sediment(*arguments, "--json").json["stored"] == {}
    assert "repository: local/shop on local, default branch main" in sediment(*arguments).out


def test_a_chosen_policy_is_kept_and_the_import_says_how_to_get_rows(upstream, desk, sediment, lake):
    desk.write("a.py", "price")
    desk.imported()
    lake.publish()
    ran = sediment("import", desk.path, "--json")
    assert ran.json["tables"]["sft_shipped"]["rows"] == 0
    assert "--policy thorough" in ran.err
    assert "no transcript" in ran.err


def test_refusals_store_nothing(desk, sediment, lake, tmp_path):
    assert "cannot be read as a git repository" in sediment("import", tmp_path / "nowhere").err
    assert "does not exist" in sediment("import", desk.path, "--transcripts", "nothing").err
    assert sediment("import", desk.path, desk.path, "--transcripts", desk.save()).code == 2
    lake.store.claim("demo")
    lake.ingest()
    assert "SEDIMENT_LAKEHOUSE" in sediment("import", desk.path).err
    assert not any(lake.store.facts().counts().values())


def test_a_moved_clone_is_linked_again(desk, tmp_path):
    desk.imported()
    (tmp_path / "moved").mkdir()
    desk.path = desk.path.rename(tmp_path / "moved" / "shop")
    desk.write("a.py", "price")
    assert len(desk.shipped()) == 1


LACKING = {
    "shallow": ("--depth=2", ["last.py"], {"history_truncated": 1}),
    "blobless": ("--filter=blob:none", ["first.py", "last.py"], {"blob_missing": 2}),
    "treeless": ("--filter=tree:0", [], {"commit_diff_unavailable": 4}),
    "without large files": ("--filter=blob:limit=1k", ["first.py", "last.py"], {"blob_missing": 2}),
}


@pytest.mark.parametrize(("option", "files", "skips"), LACKING.values(), ids=LACKING)
def test_a_clone_costs_only_what_it_lacks_until_it_is_completed(desk, tmp_path, option, files, skips):
    def shipped(build):
        return sorted(build.rows("sft_shipped")["file_paths"].explode())

    desk.write("first.py", "first")
    desk.write("large.py", "large", lines=100)
    desk.commit({"large.py": "cut down\n"})
    desk.write("last.py", "last")
    desk.git("config", "uploadpack.allowFilter", "true")
    desk.git("clone", "--quiet", option, desk.path.as_uri(), str(copy := tmp_path / "copy"))
    build = desk.imported(copy)
    [state] = build.snapshot.mirrors.values()
    assert state.error is None
    assert state.shallow_commits if "depth" in option else state.missing_objects
    assert (shipped(build), tally(build.skips("commits", "edited_files"))) == (files, skips)

    completion = ["--unshallow"] if "depth" in option else ["--refetch", "--no-filter"]
    desk.git("-C", str(copy), "fetch", "--quiet", *completion)
    build = desk.imported(copy)
    [state] = build.snapshot.mirrors.values()
    assert (state.shallow_commits, state.missing_objects) == (0, 0)
    assert sorted(build.rows("edit_survivals")["file_path"]) == ["first.py", "large.py", "last.py"]
    assert shipped(build) == ["first.py", "last.py"]  # the other was cut down before its session ended
