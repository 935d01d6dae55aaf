"""A loopback server that answers as GitHub's REST documentation says, with a clock that only waiting moves."""

import json
import re
import threading
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

HOST, PREFIX = "git.example.invalid", "/api/v3"


class Hub:
    token = "ghp_notARealTokenButLongEnoughToFind0000"

    def __init__(self):
        self.now, self.names, self.url = datetime(2026, 1, 5, tzinfo=UTC), ["acme/shop"], None
        self.created_at = self.tick()
        self.pulls, self.runs, self.lists = {}, {}, defaultdict(list)
        self.requests, self.waits = [], []
        self.interfere = lambda path: None

    def tick(self, **span):
        self.now += timedelta(**span or {"minutes": 1})
        return f"{self.now:%Y-%m-%dT%H:%M:%SZ}"

    @property
    def repository(self):
        name = self.names[-1]
        urls = {"html_url": f"https://{HOST}/{name}", "clone_url": f"https://{HOST}/{name}.git"}
        return {"id": 77, "full_name": name, "default_branch": "main", "created_at": self.created_at} | urls

    def open(self, number, head=None, base="b" * 40, **fields):
        head = head or f"{number:040x}"
        self.lists[f"/pulls/{number}/commits"] = [{"sha": head, "commit": {"message": f"Change {number}"}}]
        self.pulls[number] = {
            "number": number,
            "title": f"Change {number}",
            "body": None,
            "user": {"login": "author", "type": "User"},
            "created_at": self.tick(),
            "closed_at": None,
            "merged_at": None,
            "merge_commit_sha": "e" * 40,
            "head": {"ref": f"change-{number}", "sha": head, "repo": self.repository},
            "base": {"ref": "main", "sha": base, "repo": self.repository},
        }
        self.change(number, **{"state": "open"} | fields)

    def change(self, number, **fields):
        self.pulls[number] |= fields | {"updated_at": self.tick()}

    def merge(self, number, sha="c" * 40):
        self.change(number, state="closed", closed_at=(now := self.tick()), merged_at=now, merge_commit_sha=sha)

    def review(self, number, state, dismissed=False):
        reviews = self.lists[f"/pulls/{number}/reviews"]
        who = {"id": len(reviews) + 1, "user": {"login": "reviewer", "type": "User"}, "submitted_at": self.tick()}
        reviews.append(who | {"state": "DISMISSED" if dismissed else state, "commit_id": None})
        if dismissed:
            before = {"review_id": who["id"], "state": state.lower(), "dismissal_message": None}
            events = [{"event": "labeled"}, {"event": "review_dismissed", "dismissed_review": before}]
            self.lists[f"/issues/{number}/events"] += events
        self.change(number)

    def run(self, run_id, conclusion, event="push", sha="a" * 40):
        """Start a run, finish one that is going, or repeat one that has ended."""
        attempts = self.runs.setdefault(run_id, [])
        created = attempts[0]["created_at"] if attempts else self.tick()
        attempts[:] = [attempt for attempt in attempts if attempt["conclusion"]]
        run = {"id": run_id, "run_attempt": len(attempts) + 1, "conclusion": conclusion, "event": event}
        run |= {"head_sha": sha, "head_branch": "main", "name": "tests", "workflow_id": 5, "pull_requests": []}
        page = f"{self.repository['html_url']}/actions/runs/{run_id}"
        attempts.append(run | {"html_url": page, "created_at": created, "updated_at": self.tick()})

    def _page(self, items, rest, query, wrap=lambda page: page):
        size, number = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        onward = f"{self.url}/repositories/77{rest}?{urlencode(query | {'page': number + 1})}"
        links = {"Link": f'<{onward}>; rel="next"'} if number * size < len(items) else {}
        return 200, links, wrap(items[(number - 1) * size : number * size])

    def answer(self, path, query, headers):
        if headers["Authorization"] not in (None, f"token {self.token}", f"Bearer {self.token}"):
            return 401, {}, {"message": "Bad credentials"}
        found = re.fullmatch(f"{PREFIX}/(?:repositories/77|repos/([^/]+/[^/]+))(.*)", path)
        if not found or not headers["Authorization"] or (found[1] and found[1].lower() not in self.names):
            return 404, {}, {"message": "Not Found"}
        name, rest = found.groups()
        if name and name.lower() != self.names[-1]:
            return 301, {"Location": f"{self.url}/repositories/77{rest}"}, {"message": "Moved Permanently"}
        if rest == "/pulls":
            pulls = [pull for pull in self.pulls.values() if query.get("state", "open") in ("all", pull["state"])]
            pulls.sort(
                key=lambda pull: pull[f"{query.get('sort', 'created')}_at"], reverse=query["direction"] == "desc"
            )
            if headers["X-GitHub-Api-Version"] != "2022-11-28":
                pulls = [{key: value for key, value in pull.items() if key != "merge_commit_sha"} for pull in pulls]
            return self._page(pulls, rest, query)
        if rest == "/actions/runs":
            start, end = query["created"].split("..")
            runs = [attempts[-1] for attempts in self.runs.values() if start <= attempts[0]["created_at"] <= end][::-1]
            return self._page(runs[:1000], rest, query, lambda page: {"total_count": len(runs), "workflow_runs": page})
        if attempt := re.fullmatch(r"/actions/runs/(\d+)/attempts/(\d+)", rest):
            return 200, {}, self.runs[int(attempt[1])][int(attempt[2]) - 1]
        return self._page(self.lists[rest], rest, query) if rest else (200, {}, self.repository)


@pytest.fixture
def hub(monkeypatch, isolated):
    hub = Hub()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            hub.requests.append(url.path)
            answer = hub.interfere(self.path) or hub.answer(url.path, dict(parse_qsl(url.query)), self.headers)
            if answer == "hang up":
                return
            status, headers, body = answer
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

        def date_time_string(self, timestamp=None):
            return super().date_time_string(hub.now.timestamp())

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        hub.url = f"http://127.0.0.1:{server.server_port}{PREFIX}"
        monkeypatch.setenv("SEDIMENT_GITHUB_API_URL", hub.url)
        monkeypatch.setenv("SEDIMENT_GITHUB_TOKEN", hub.token)
        monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(sleep=hub.waits.append))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield hub
        server.shutdown()
