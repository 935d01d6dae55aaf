"""A developer's clone, and the agent sessions that work in it."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from sediment_assets.demo.repository import Repository
from sediment_assets.demo.transcript import Transcript
from sediment_assets.ingest.importing import import_clone, registration_of
from sediment_resources.inputs import find_files
from sediment_resources.mirror.clone import Clone


class Desk(Repository):
    """The repository and the session share one clock."""

    def __init__(self, folder, lake):
        self.lake, self.transcripts = lake, folder / "transcripts"
        self.session = Transcript(cwd=str(folder / "shop"), now=datetime(2026, 1, 5, 9, tzinfo=UTC))
        super().__init__(folder / "shop", lambda: self.session.now)
        self.commit({"README.md": "# shop\n"})
        self.wait(hours=1)
        self.session.user("Please do the work.")

    @staticmethod
    def code(name, lines=4):
        return "".join(f"{name}_{number} = compute_{name}({number + 2})\n" for number in range(lines))

    def wait(self, **span):
        self.session.now += timedelta(**span)

    def write(self, path, name, lines=4):
        """The agent writes a file, which is committed as it is."""
        self.session.edit(path, "", self.code(name, lines))
        return self.commit({path: self.code(name, lines)})

    def keep(self, ref, files, message="Change"):
        """Commit files to a ref that shares no history with the work."""
        self.git("switch", "--quiet", *(["--detach", ref] if self.git("for-each-ref", ref) else ["--orphan", "aside"]))
        sha = self.commit(files, message)
        self.switch("main")
        self.git("update-ref", ref, sha)
        self.git("update-ref", "-d", "refs/heads/aside")

    def checkpoint(self, checkpoint_id, session_id="session"):
        """Keep the session so far, as Entire does."""
        folder, named = f"{checkpoint_id[:2]}/{checkpoint_id[2:]}", {"checkpoint_id": checkpoint_id}
        files = {
            f"{folder}/metadata.json": json.dumps(named),
            f"{folder}/0/metadata.json": json.dumps(named | {"session_id": session_id}),
            f"{folder}/0/full.jsonl": self.session.encode(),
        }
        self.keep("refs/heads/entire/checkpoints/v1", files)

    def save(self):
        self.transcripts.mkdir(exist_ok=True)
        (file := self.transcripts / "session.jsonl").write_bytes(self.session.encode())
        return file

    def imported(self, path=None, policy="thorough"):
        import_clone(self.lake.store, registration_of(Clone.at(path or self.path)), find_files(str(self.save())))
        return self.lake.build(policy)

    def survivals(self, *columns):
        return self.imported().rows("edit_survivals").select(columns or ["commit_sha", "surviving_share"]).rows()

    def shipped(self):
        return self.lake.shown("sft_shipped", self.imported())


@pytest.fixture
def desk(tmp_path, lake, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    return Desk(tmp_path, lake)
