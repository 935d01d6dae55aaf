"""A session belongs to the repositories that it edited."""

from datetime import timedelta

import pytest

from sediment_assets.demo.repository import Repository
from sediment_assets.demo.transcript import Transcript
from sediment_assets.ingest.discovery import transcripts_of
from sediment_assets.ingest.importing import import_clone, registration_of
from sediment_resources.mirror.clone import Clone
from tests.sources.examples import Rollout, patch


class Sessions:
    def __init__(self, desk, agent):
        self.desk, self.agent, self.root = desk, agent, desk.path.parent

    def add(self, name, folder, path=None, text="", branch="main", commit=None):
        """`path` is relative to the session's folder, unless it starts with a slash: then to the test's."""
        cwd, path = str(self.root / folder), f"{self.root}{path}" if path and path[0] == "/" else path
        if self.agent == "claude":
            (session := Transcript(name, cwd, self.desk.session.now, branch)).user("go")
            session.assistant(tool := session.tool("Write", file_path=path or "", content=text))
            session.result(tool)
        else:
            (session := Rollout(cwd, self.desk.session.now)).user("go")
            session.lines[0]["payload"] |= {"id": name, "git": {"branch": branch, "commit_hash": commit}}
            session.call("apply_patch", patch({path: text} if path else {}))
        file = self.root / {"claude": "claude/projects/slug", "codex": "codex/sessions"}[self.agent] / f"{name}.jsonl"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(session.encode())
        self.desk.wait(seconds=10)

    def found(self):
        files, left_out, *_ = transcripts_of(Clone.at(self.desk.path))
        counts = {why: sum(folders.values()) for why, folders in left_out.items()}
        return sorted(file.key.rpartition("/")[2].removesuffix(".jsonl") for file in files), counts


@pytest.fixture(params=["claude", "codex"])
def sessions(request, desk):
    return Sessions(desk, request.param)


def test_wherever_it_started_and_however_the_folder_is_reached(sessions, desk, tmp_path):
    for name in ("blog", "shop/vendor", "copy"):
        other = Repository(tmp_path / name, desk.clock)
    for clone in (desk, other):
        clone.git("remote", "add", "origin", "git@example.test:acme/shop.git")
    desk.git("worktree", "add", "--detach", str(tmp_path / "tree"))
    (tmp_path / "link").symlink_to(desk.path)
    ours = {
        "above": ("", "/shop/a.py"),
        "beside": ("blog", "../shop/a.py"),
        "copy": ("copy", "a.py"),
        "linked": ("blog", "/link/a.py"),
        "plan": ("shop", "/plans/plan.md"),
        "talk": ("link",),
        "tree": ("", "tree/a.py"),
    }
    others = {
        "blog": ("blog", "a.py"),
        "visitor": ("shop", "/blog/a.py"),
        "nested": ("shop", "vendor/a.py"),
        "idle": ("",),
    }
    for name, where in (ours | others).items():
        sessions.add(name, *where)
    assert sessions.found() == (list(ours), {"elsewhere": 4, "gone": 0})


def test_dot_files_and_a_damaged_repository_cost_no_session(sessions, desk, tmp_path):
    for name in (sessions.agent, "damaged"):
        Repository(tmp_path / name, desk.clock)
    (tmp_path / "damaged/.git/config").write_text("[")
    sessions.add("planner", "shop", f"/{sessions.agent}/plans/plan.md")
    sessions.add("other", "damaged", "a.py")
    assert sessions.found() == (["planner"], {"elsewhere": 1, "gone": 0})


def test_an_edit_is_followed_to_its_file_by_any_path(sessions, desk, lake, tmp_path):
    desk.commit({"src/deep/.keep": ""})
    (tmp_path / "link").symlink_to(desk.path / "src")
    paths = {"linked": ("", "/link/linked.py"), "near": ("shop/src", "near.py"), "up": ("", "/shop/src/deep/../up.py")}
    for name, where in paths.items():
        sessions.add(name, *where, desk.code(name))
    desk.wait(hours=1)
    desk.commit({f"src/{name}.py": desk.code(name) for name in paths})
    import_clone(lake.store, registration_of(clone := Clone.at(desk.path)), transcripts_of(clone).files)
    survivals = lake.build().rows("edit_survivals").select("session_id", "file_path")
    assert sorted(survivals.rows()) == [(name, f"src/{name}.py") for name in paths]


def test_a_removed_work_tree_is_known_by_its_work(sessions, desk):
    desk.commit({"old.py": desk.code("old")})
    desk.wait(days=1)
    desk.git("branch", "kept")
    sessions.add("merged", "one", "src/a.py", desk.code("a"), "deleted")
    sessions.add("same-tree", "one", "lost.py", desk.code("lost"), "deleted")
    sessions.add("one-line", "two", "b.py", desk.code("b", 1), "kept")
    sessions.add("from-above", "", "three/c.py", desk.code("c"))
    sessions.add("x-above", "")
    sessions.add("x-same-name", "one", "d.py", desk.code("d"), "other")
    sessions.add("x-one-line", "four", "b.py", desk.code("b", 1))
    sessions.add("x-copied-from-us", "five", "old.py", desk.code("old"), "kept")
    desk.session.now += timedelta(hours=1)
    desk.commit({"src/a.py": desk.code("a"), "b.py": desk.code("b", 1), "c.py": desk.code("c")})
    assert sessions.found() == (["from-above", "merged", "one-line", "same-tree"], {"elsewhere": 1, "gone": 3})


def test_codex_also_records_the_commit_that_a_work_tree_had(desk):
    sessions = Sessions(desk, "codex")
    sessions.add("ours", "one", commit=desk.head)
    sessions.add("other", "two", commit="1" * 40)
    assert sessions.found() == (["ours"], {"elsewhere": 0, "gone": 1})


def test_a_subagents_edit_brings_its_session(desk, tmp_path):
    (sessions := Sessions(desk, "claude")).add("parent", "")
    (helper := Transcript("parent", str(desk.path), agent_id="a")).edit("a.py", "", "a = 1")
    (tmp_path / "claude/projects/slug/agent-a.jsonl").write_bytes(helper.encode())
    assert sessions.found()[0] == ["agent-a", "parent"]


def test_import_names_what_it_left_out(desk, sediment, tmp_path):
    Sessions(desk, "claude").add("lost", "removed", "a.py")
    assert f"--transcripts): 1, in {tmp_path / 'removed'} (1)" in sediment("import", desk.path).out
