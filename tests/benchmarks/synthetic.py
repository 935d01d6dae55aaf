"""A seeded synthetic organisation of any size: a folder of canonical facts for each day, and real repositories."""

import json
import random
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from sediment_assets.demo.organisation import HOST, said, wrote
from sediment_assets.demo.repository import NO_COMMIT
from sediment_assets.facts.catalog import LOGGED

START = datetime(2026, 1, 5, tzinfo=UTC)
FILES = 400


@dataclass(frozen=True)
class Profile:
    calls: int
    turns: int
    """Calls in a session. Each resends the history before it."""
    lines: int
    """Of code, in a message."""
    committing: float
    """The share of sessions whose last edit is committed."""
    days: int
    repositories: int = 1


class Organisation:
    def __init__(self, folder: Path, profile: Profile) -> None:
        self.folder, self.profile, self.random = folder, profile, random.Random(1)
        self.words = [f"{self.random.getrandbits(28):x}_{stem}" for stem in ("id", "count", "name") * 2000]
        self.heads, self.serial = [NO_COMMIT] * profile.repositories, 0
        for number in range(profile.repositories):
            subprocess.run(["git", "init", "--quiet", "--bare", "--initial-branch=main", self.bare(number)], check=True)

    def bare(self, repository: int) -> Path:
        return self.folder / "repositories" / f"app-{repository}.git"

    def code(self) -> str:
        lines = ("{} = {}({}, {})\n".format(*self.random.choices(self.words, k=4)) for _ in range(self.profile.lines))
        return "".join(lines)

    def add(self, table: str, moment: datetime, **fields) -> str:
        self.serial += 1
        shape, name = LOGGED[table], f"{self.random.getrandbits(64):016x}"
        fact = {shape.id_field: name, "org_id": "acme", shape.clock_field: moment.isoformat()} | fields
        self.facts[table].append(json.dumps(fact) + "\n")
        return name

    def session(self, moment: datetime) -> tuple[str, str, str, datetime]:
        """A conversation of edits. It returns its id, its last edit's file and text, and when it ended."""
        session, history = f"{self.random.getrandbits(128):032x}", [said("user", f"Rework this:\n{self.code()}")]
        request = {"session_id": session, "gateway_provider": "litellm", "model": f"model-{self.serial % 2}"}
        for turn in range(self.profile.turns):
            tool, number, text = f"{session}-{turn}", self.random.randrange(FILES), self.code()
            reply, moment = wrote(tool, path := f"src/{number % 20}/{number}.py", text), moment + timedelta(seconds=5)
            self.add("inference_calls", moment, **request, input_messages=history, output_messages=[reply])
            result = {"type": "tool_call_response", "id": tool, "result": self.code()}
            history += [reply, {"role": "tool", "parts": [result]}]
        edit = {"session_id": session, "agent_harness": "claude-code", "call_id": tool, "file_path": path}
        verdict = {"accepted": self.random.random() < 0.9, "explicit": True, "interaction_mode": "agent"}
        self.add("developer_decisions", moment, **edit, **verdict, occurred_at=moment.isoformat())
        return session, path, text, moment + timedelta(seconds=30)

    def commit(self, repository: int, edits: list[tuple[str, str, str, datetime]]) -> list[str]:
        script, marks, head = [], self.folder / "marks", self.heads[repository]
        for mark, (_, path, text, moment) in enumerate(edits, 1):
            parent = f"from {head}\n" if mark == 1 and head != NO_COMMIT else ""
            script.append(f"commit refs/heads/main\nmark :{mark}\n")
            script.append(f"committer Developer <developer@example.invalid> {moment.timestamp():.0f} +0000\n")
            script.append(f"data 7\nChange\n{parent}M 644 inline {path}\ndata {len(text)}\n{text}\n")
        command = ["git", "-C", self.bare(repository), "fast-import", "--quiet", f"--export-marks={marks}"]
        subprocess.run(command, input="".join(script).encode(), check=True)
        return marks.read_text().split()[1::2]

    def push(self, repository: int, edits: list[tuple[str, str, str, datetime]]) -> None:
        named = {"repo": f"acme/app-{repository}", "repository_id": str(repository + 1)}
        named |= {"repository_provider": "github", "repository_host": HOST}
        url = f"https://{HOST}/{self.bare(repository).name}"
        for (session, _, _, moment), sha in zip(edits, self.commit(repository, edits), strict=True):
            moved = {"ref": "refs/heads/main", "before_sha": self.heads[repository], "after_sha": sha}
            push = self.add("pushes", moment, **named, **moved, provider="github", clone_url=url)
            made, self.heads[repository] = named | {"commit_sha": sha}, sha
            self.add("session_commit_observations", moment, **made, session_id=session, source_push_id=push)
            run = {"provider": "github_actions", "run_id": push, "run_attempt": 1, "workflow_name": "tests"}
            result = "passed" if self.random.random() < 0.8 else "failed"
            self.add("ci_outcomes", moment, **made, **run, branch="main", result=result)

    def day(self, number: int) -> Path:
        """Write one day's facts, and move the repositories on."""
        self.facts = defaultdict(list)
        count = max(1, self.profile.calls // self.profile.turns // self.profile.days)
        sessions = [self.session(START + timedelta(number + place / count)) for place in range(count)]
        edits = [edit for edit in sessions if self.random.random() < self.profile.committing]
        for repository in range(min(self.profile.repositories, len(edits))):
            self.push(repository, edits[repository :: self.profile.repositories])
        (folder := self.folder / "days" / f"{number:03}").mkdir(parents=True)
        for table, lines in self.facts.items():
            (folder / f"{table}.jsonl").write_text("".join(lines))
        return folder

    @property
    def environment(self) -> dict[str, str]:
        """Git itself maps the clone URLs to the folders."""
        rewrite = {
            "GIT_CONFIG_KEY_0": f"url.{self.bare(0).parent}/.insteadOf",
            "GIT_CONFIG_VALUE_0": f"https://{HOST}/",
        }
        return rewrite | {"GIT_CONFIG_COUNT": "1", "SEDIMENT_ALLOWED_CLONE_HOSTS": HOST}
