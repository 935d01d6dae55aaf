"""A clone of acme/shop, and what `gh` would say of its pull requests."""

import json

import pytest

from sediment_assets.demo.repository import Repository
from sediment_assets.engine.build import Build
from sediment_assets.engine.lakehouse.policies import find_policy
from sediment_assets.engine.snapshots import take_snapshot
from sediment_assets.ingest.files import ingest
from sediment_assets.ingest.importing import import_clone, registration_of
from sediment_resources.inputs import find_files
from sediment_resources.mirror.clone import Clone
from tests.tables.attribution.conftest import desk  # noqa: F401
from tests.tables.outcomes.team import Team


class Shop(Repository):
    def __init__(self, folder, lake):
        self.lake, self.org, self.folder, self.pulls = lake, lake.org, folder, {}
        super().__init__(folder / "shop", lambda: self.org.now)
        self.git("remote", "add", "origin", "https://git.example.invalid/acme/shop.git")
        self.commit({"README.md": "# shop\n"}, "Start")

    @staticmethod
    def code(name, lines=4):
        return "".join(f"{name}_{number} = compute_{name}({number + 2})\n" for number in range(lines))

    def commit(self, files, message="Change"):
        self.org.wait(minutes=10)
        return super().commit(files, message)

    def add(self, message, *names):
        """One commit that adds a file for each name."""
        return self.commit({f"{name}.py": self.code(name) for name in names}, message)

    def drop(self, message, *names):
        return self.commit({f"{name}.py": None for name in names}, message)

    def revert(self, sha, *options):
        self.org.wait(minutes=10)
        self.git("revert", "--no-edit", *options, sha)
        return self.head

    def branch(self, name, *files, start="main"):
        """A branch with a commit for each file. Gives the commits, and returns to main."""
        self.git("switch", "--quiet", "--create", name, start)
        shas = [self.add(f"Add {file}", file) for file in files]
        self.switch("main")
        return shas

    def report(self, number, state="MERGED", merge=None, head=None, base="main", reviews=(), **fields):
        """A review is a login and a state, and perhaps a time."""
        self.org.wait(minutes=10)
        now = self.org.now.isoformat()
        self.pulls[number] = {
            "number": number,
            "url": f"https://git.example.invalid/acme/shop/pull/{number}",
            "state": state,
            "author": {"login": "author"},
            "updatedAt": now,
            "closedAt": None if state == "OPEN" else now,
            "mergedAt": now if state == "MERGED" else None,
            "mergeCommit": merge and {"oid": merge},
            "baseRefName": base,
            "headRefName": head,
            "headRefOid": head and self.git("rev-parse", head),
            "body": "",
            "reviews": [
                {"author": {"login": login}, "state": verdict, "submittedAt": (*when, "2026-01-01T00:00:00Z")[0]}
                for login, verdict, *when in reviews
            ],
        } | fields

    def save(self, name, text):
        (file := self.folder / name).write_text(text)
        ingest(self.lake.store, [str(file)])

    def build(self, policy=None, transcript=None, clone=True):
        if transcript:
            (self.folder / "session.jsonl").write_bytes(transcript.encode())
        if clone:
            files = find_files(str(self.folder / "session.jsonl")) if transcript else []
            self.lake.store.claim("acme")
            import_clone(self.lake.store, registration_of(Clone.at(self.path)), files)
        if self.pulls:
            self.save("pulls.json", json.dumps(list(self.pulls.values())))
        if self.org.facts:
            self.lake.ingest()
        return Build(
            self.lake.store, take_snapshot(self.lake.store, find_policy(self.lake.store, policy), refresh=True)
        )

    def outcomes(self, **options):
        self.built = self.build(**options)
        self.rows = {row["pr_number"]: row for row in self.lake.shown("pr_outcomes", self.built)}
        return {number: row["outcome"] for number, row in self.rows.items()}

    def rewards(self, **options):
        self.built = self.build(**options)
        return {row["session_id"]: row for row in self.lake.shown("session_rewards", self.built)}

    def policy(self, text):
        (file := self.folder / "policy.toml").write_text(f"schema_version = 1\n{text}")
        return str(file)


@pytest.fixture
def shop(tmp_path, lake):
    return Shop(tmp_path, lake)


@pytest.fixture
def team(org, lake):
    return Team(org, lake)
