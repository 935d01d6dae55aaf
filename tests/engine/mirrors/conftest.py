"""Several clones, each with agent sessions of its own."""

from datetime import UTC, datetime, timedelta

import pytest

from sediment_assets.demo.repository import Repository
from sediment_assets.demo.transcript import Transcript
from sediment_assets.ingest.importing import import_clone, registration_of
from sediment_resources.inputs import find_files
from sediment_resources.mirror.clone import Clone


class Office:
    def __init__(self, folder, lake):
        self.folder, self.lake, self.now = folder, lake, datetime(2026, 1, 5, 9, tzinfo=UTC)
        (folder / "transcripts").mkdir()

    def new(self, name, start="# A project\n", origin=None):
        """Repositories with the same `start` have the same first commit."""
        repository = Repository(self.folder / name, lambda: datetime(2026, 1, 1, tzinfo=UTC))
        repository.commit({"README.md": start})
        repository.clock = lambda: self.now
        if origin:
            repository.git("remote", "add", "origin", f"https://git.example.test/{origin}.git")
        return repository

    def clone(self, source, name, *options, origin=None):
        source.git("clone", "--quiet", *options, source.path.as_uri(), str(self.folder / name))
        repository = object.__new__(Repository)
        repository.path, repository.clock = self.folder / name, source.clock
        if origin:
            repository.git("remote", "set-url", "origin", f"https://git.example.test/{origin}.git")
        return repository

    def work(self, repository, name):
        """A session of that name writes a file, which is committed."""
        code = "".join(f"{name}_{number} = compute_{name}({number + 2})\n" for number in range(4))
        session = Transcript(name, cwd=str(repository.path), now=self.now)
        session.user(f"Write {name}.")
        session.edit(f"{name}.py", "", code)
        (self.folder / "transcripts" / f"{name}.jsonl").write_bytes(session.encode())
        self.now = session.now + timedelta(minutes=5)
        return repository.commit({f"{name}.py": code})

    def take(self, repository, *sessions):
        """Import a clone with these sessions, and refresh the mirrors."""
        files = [file for name in sessions for file in find_files(str(self.folder / "transcripts" / f"{name}.jsonl"))]
        summary = import_clone(self.lake.store, registration_of(Clone.at(repository.path)), files)
        self.lake.build()
        return summary

    def shipped(self):
        """The session and repository of each row of `edit_survivals` that is on the default branch."""
        rows = self.lake.build().rows("edit_survivals")
        assert not rows.select("session_id", "commit_sha").is_duplicated().any()
        return sorted(rows.filter("on_default_branch").select("session_id", "repo").rows())


@pytest.fixture
def office(tmp_path, lake, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    return Office(tmp_path, lake)
