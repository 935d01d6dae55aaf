"""A team whose origin moves forward, the operator's clone of it, and a webhook."""

import os
from datetime import UTC, datetime, timedelta

import pytest

from sediment_assets.cli import imports
from sediment_assets.demo.repository import Repository
from sediment_assets.demo.transcript import Transcript
from sediment_assets.engine.build import Build
from sediment_assets.engine.lakehouse.policies import active_policy
from sediment_assets.engine.snapshots import take_snapshot
from sediment_assets.ingest.news import gather
from tests.nights.webhook import listening

URL = "https://me:hunter2@git.example.test/acme/shop.git"


class Team:
    def __init__(self, folder, store):
        self.folder, self.store, self.now = folder, store, datetime(2026, 1, 5, 9, tzinfo=UTC)
        self.origin = Repository(folder / "origin", lambda: self.now)
        self.origin.commit({"README.md": "".join(f"Line {number} of the manual.\n" for number in range(200))})
        self.origin.git("config", "uploadpack.allowFilter", "true")
        (folder / "claude/projects/shop").mkdir(parents=True)

    def clone(self, *options, name="shop"):
        self.origin.git("clone", "--quiet", *options, self.origin.path.as_uri(), str(path := self.folder / name))
        self.origin.git("-C", str(path), "remote", "set-url", "origin", URL)
        return path

    def work(self, name, cwd):
        """A session of that name writes a file, which reaches the origin."""
        code = "".join(f"{name}_{number} = compute_{name}({number + 2})\n" for number in range(4))
        session = Transcript(name, cwd=str(cwd), now=self.now)
        session.user(f"A private request for {name}.")
        session.edit(f"{name}.py", "", code)
        self.now = session.now + timedelta(minutes=5)
        self.origin.commit({f"{name}.py": code})
        return session

    def save(self, session, folder="claude/projects/shop"):
        (file := self.folder / folder / f"{session.agent_id or session.session_id}.jsonl").write_bytes(session.encode())
        os.utime(file, (len(session.lines),) * 2)
        return file

    def checkpoint(self, session):
        known = self.origin.git("branch", "--list", branch := "entire/checkpoints/v1")
        self.origin.git("switch", "--quiet", *([] if known else ["--orphan"]), branch)
        self.origin.commit({f"{session.session_id}/0/full.jsonl": session.encode()})
        self.origin.switch("main")

    def take(self):
        return gather(self.store, take=True)

    def build(self):
        return Build(self.store, take_snapshot(self.store, active_policy(self.store), refresh=True))

    def sessions(self):
        return sorted(self.store.facts().visible("session_repositories").collect()["session_id"])

    def shipped(self):
        return sorted(self.build().rows("edit_survivals").filter("on_default_branch")["session_id"])


@pytest.fixture
def team(tmp_path, monkeypatch, request):
    """Git takes the origin's URL for its folder, so nothing leaves the machine."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    monkeypatch.setenv("SEDIMENT_ALLOWED_CLONE_HOSTS", "git.example.test")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config := tmp_path / "gitconfig"))
    config.write_text(f'[url "{(tmp_path / "origin").as_uri()}"]\ninsteadOf = {URL}\n')
    return Team(tmp_path, request.getfixturevalue("lake").store)


@pytest.fixture
def quickly(team, sediment, monkeypatch):
    """Runs `import`, with its mirrors refreshed and no table built."""
    monkeypatch.setattr(imports, "built", lambda *_, **__: (team.build(), None))
    monkeypatch.setattr(imports, "_report", lambda *_, **__: None)

    def run(*args):
        ran = sediment("import", *args)
        assert ran.code == 0, ran.err

    return run


@pytest.fixture
def webhook(monkeypatch):
    with listening() as server:
        monkeypatch.setenv("SEDIMENT_ALERT_WEBHOOK", server.url)
        yield server
