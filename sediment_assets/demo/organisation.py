"""Write the canonical facts of a synthetic organisation, as its gateway, forge and CI would report them."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from sediment_assets.demo.repository import NO_COMMIT, Repository
from sediment_assets.facts.catalog import LOGGED
from sediment_assets.shapes.codec import Row

HOST = "git.example.invalid"
PYTEST = {
    "setup": "uv venv --quiet --no-project $VIRTUAL_ENV && uv pip install pytest",
    "build": "",
    "test": 'python -m pytest -q --junitxml="$JUNIT_XML" "$@"',
}


def said(role: str, text: str) -> Row:
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def wrote(tool_id: str, path: str, content: str) -> Row:
    arguments = {"file_path": path, "content": content}
    return {
        "role": "assistant",
        "parts": [{"type": "tool_call", "id": tool_id, "name": "Write", "arguments": arguments}],
    }


class Hosted(Repository):
    """A repository on the forge. Without a `repository_id`, its facts are legacy ones."""

    def __init__(self, org: "Organisation", name: str, repository_id: str | None) -> None:
        super().__init__(org.folder / "repositories" / name, lambda: org.now)
        self.org, self.url = org, f"https://{HOST}/{org.org_id}/{name}.git"
        identity = {"repository_provider": "github", "repository_host": HOST, "repository_id": repository_id}
        self.fields: Row = {"repo": f"{org.org_id}/{name}"} | (identity if repository_id else {})
        self._pushed: dict[str, str] = {}

    def push(self, *sessions: str, **fields: Any) -> Row:
        """Report a push of the current branch, whose head was made by these sessions."""
        ref, head = self.git("symbolic-ref", "HEAD"), self.head
        moved = {"ref": ref, "before_sha": self._pushed.get(ref, NO_COMMIT), "after_sha": head}
        self._pushed[ref] = head
        push = self.org.add("pushes", self.fields | moved | {"provider": "github", "clone_url": self.url} | fields)
        for session in sessions:
            stamp = {"tool": "claude-code", "session_id": session, "stamped_at": self.org.now.isoformat()}
            self.git("notes", "--ref=sediment", "append", "--message", json.dumps({"v": 1, "sessions": [stamp]}))
            edge = {"commit_sha": head, "session_id": session, "source_push_id": push["push_id"]}
            self.org.add("session_commit_observations", self.fields | edge)
        return push

    def ci(self, result: str, workflow: str = "tests", **fields: Any) -> Row:
        """Report a run on the current commit."""
        run = {"provider": "github_actions", "run_id": self.org.new_id("run"), "run_attempt": 1, "result": result}
        tested = {"commit_sha": self.head, "branch": self.git("symbolic-ref", "--short", "HEAD")}
        named = {"workflow_name": workflow, "workflow_path": f".github/workflows/{workflow}.yml"}
        return self.org.add("ci_outcomes", self.fields | run | tested | named | fields)

    def merge_pull_request(self, number: int, branch: str, *, squash: bool = False) -> Row:
        """Merge a branch into main, and report the pull request and the push."""
        self.switch("main")
        ends = {
            "head_ref": branch,
            "head_sha": self.git("rev-parse", branch),
            "base_ref": "main",
            "base_sha": self.head,
        }
        source = {f"head_{name}": value for name, value in self.fields.items()}
        pull = self.fields | source | ends | {"provider": "github", "pr_number": number}
        self.org.add("pull_request_revisions", pull)
        landed = self.merge(branch, f"Merge pull request #{number} from {branch}", squash=squash)
        self.push()
        return self.org.add("pull_request_merges", pull | {"merge_commit_sha": landed, "merged_at": self.org.now})

    def report_pull_request(self, number: int, state: str, *verdicts: str, **fields: Any) -> Row:
        """Report where a pull request stands, after reviews with these verdicts."""
        pull = {"host": HOST, "repo": self.fields["repo"], "pr_number": number}
        for verdict in verdicts:
            review = {"reviewer": "reviewer", "state": verdict, "submitted_at": self.org.now - timedelta(minutes=1)}
            self.org.add("pull_request_reviews", pull | review)
        times = {"updated_at": self.org.now, "closed_at": None if state == "open" else self.org.now}
        stands = {"state": state, "author": "developer", "base_ref": "main", "reviews_supplied": True}
        return self.org.add("pull_request_states", pull | times | stands | fields)


class Organisation:
    """Each fact moves the clock on by a second."""

    def __init__(self, folder: Path, org_id: str) -> None:
        self.folder, self.org_id, self.now = folder, org_id, datetime(2026, 1, 5, 9, tzinfo=UTC)
        self.facts: defaultdict[str, list[Row]] = defaultdict(list)
        self.repositories: list[Hosted] = []
        self._serials: Counter[str] = Counter()

    def wait(self, **span: float) -> None:
        self.now += timedelta(**span)

    def new_id(self, kind: str) -> str:
        self._serials[kind] += 1
        return f"{kind}-{self._serials[kind]:03}"

    def repository(self, name: str, repository_id: str | None = None) -> Hosted:
        """A repository whose first commit has been pushed."""
        self.repositories.append(repository := Hosted(self, name, repository_id))
        repository.commit({"README.md": f"# {name}\n"}, "Start")
        repository.push()
        return repository

    def add(self, table: str, fields: Row) -> Row:
        self.wait(seconds=1)
        shape = LOGGED[table]
        given = {shape.id_field: self.new_id(shape.id_field.removesuffix("_id")), "org_id": self.org_id}
        self.facts[table].append(fact := given | {shape.clock_field: self.now} | fields)
        return fact

    def call(self, session: str, history: Sequence[Row], reply: Row, **fields: Any) -> Row:
        request = {"session_id": session, "gateway_provider": "litellm", "model": "model-a"}
        exchange = {
            "input_messages": list(history),
            "output_messages": [reply],
            "model_call_id": self.new_id("response"),
        }
        return self.add("inference_calls", request | exchange | fields)

    def about_edit(self, table: str, call: Row, **fields: Any) -> Row:
        """Add a fact about the first tool call of a response, or else about the response."""
        tool = next((part for part in call["output_messages"][0]["parts"] if part["type"] == "tool_call"), None)
        edit = {
            "session_id": call["session_id"],
            "agent_harness": "claude-code",
            "call_id": tool["id"] if tool else call["model_call_id"],
            "file_path": tool["arguments"].get("file_path", "") if tool else "",
        }
        return self.add(table, edit | {"occurred_at": self.now} | fields)

    def decide(self, call: Row, accepted: bool = True, explicit: bool = True, **fields: Any) -> Row:
        verdict = {"accepted": accepted, "explicit": explicit, "interaction_mode": "agent"}
        return self.about_edit("developer_decisions", call, **verdict | fields)

    def verified(self, repository: Repository, mirror: str, mended: list[str], **fields: Any) -> Row:
        """Add what `sediment verify` would find if the current commit made these tests pass."""
        ends = {"commit_sha": repository.head, "parent_sha": repository.git("rev-parse", "HEAD~")}
        place = {"host": HOST, "repo": f"{self.org_id}/{repository.path.name}", "mirror": mirror}
        found: Row = {name: [] for name in ("failing", "broken", "flaky", "pass_to_pass", "suite_run_ids")}
        found |= {"result": "passed", "reason": None, "no_task": None, "passing": mended, "fail_to_pass": mended}
        return self.add("verifications", place | ends | found | {"recipe": PYTEST, "seconds": 0.5} | fields)

    def write(self) -> Path:
        """Write every fact so far as canonical files, and return their folder."""
        (folder := self.folder / "facts").mkdir(parents=True, exist_ok=True)
        for table, facts in self.facts.items():
            lines = (json.dumps(fact, default=datetime.isoformat) + "\n" for fact in facts)
            (folder / f"{table}.jsonl").write_text("".join(lines))
        return folder

    @property
    def local_remotes(self) -> dict[str, str]:
        return {repository.url: str(repository.path) for repository in self.repositories}
