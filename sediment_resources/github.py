"""GitHub's REST API. The client retries, and waits for rate limits; what it cannot get is an error, never no rows."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from itertools import takewhile
from typing import Any

from github import Auth, Github, GithubException, GithubRetry
from github.PaginatedList import PaginatedList
from requests import RequestException
from urllib3 import BaseHTTPResponse, Retry

from sediment_resources.errors import ResourceError
from sediment_resources.settings import Settings, without_credentials

API_VERSION = "2022-11-28"  # the next one has no merge_commit_sha
PAGE = 100
MOST_RUNS = 1000  # where a filtered list of runs ends, without saying so
RERUN_WINDOW = timedelta(days=35)  # a run can be repeated for 30 days, and go on for 35
SECOND = timedelta(seconds=1)
_REMEDIES = {
    401: "set SEDIMENT_GITHUB_TOKEN to a valid token",
    403: "SEDIMENT_GITHUB_TOKEN must be allowed to read pull requests, issues and Actions",
}
_NO_REPOSITORY = "check the name and SEDIMENT_GITHUB_API_URL; a private repository needs SEDIMENT_GITHUB_TOKEN"
_GONE = (404, 410, 422)  # the last is for a pull request whose commits it can no longer list
Object = dict[str, Any]
log = logging.getLogger("sediment")


class GoneError(ResourceError):
    """GitHub does not have what was asked for, and asking again will not help."""


class DeniedError(ResourceError):
    """The token may not read what was asked for."""


class _Retry(GithubRetry):
    def increment(self, method: Any = None, url: Any = None, response: Any = None, *rest: Any, **named: Any) -> Retry:  # type: ignore[override]
        if response is not None and response.status == 429:  # GitHub sends either, and the client knows only 403
            response.status = 403
        return super().increment(method, url, response, *rest, **named)

    def sleep(self, response: BaseHTTPResponse | None = None) -> None:
        if response is not None and response.status == 403:
            seconds = self.get_retry_after(response) or self.get_backoff_time()
            log.warning("GitHub's rate limit is reached; waiting %.0f seconds", seconds)
        super().sleep(response)


def updated(item: Object) -> datetime:
    return datetime.fromisoformat(item["updated_at"])


def _slim(pull: Object) -> Object:
    """Most of a listed pull request is two descriptions of repositories."""
    source = pull["head"]["repo"] and {key: pull["head"]["repo"][key] for key in ("id", "full_name", "html_url")}
    return pull | {"_links": None, "base": pull["base"] | {"repo": None}, "head": pull["head"] | {"repo": source}}


class GitHubRepository:
    """One repository, as it is named now. `now` is the server's time when it was opened."""

    def __init__(self, settings: Settings, name: str) -> None:
        if not re.fullmatch(r"[\w-]+/(?!\.+$)[\w.-]+", name, re.ASCII):
            raise ResourceError("a repository is named as OWNER/NAME")
        self._token = settings.github_token
        self._requester = Github(
            auth=Auth.Token(self._token.get_secret_value()) if self._token else None,
            base_url=str(settings.github_api_url).rstrip("/"),
            retry=_Retry(total=6, connect=2, backoff_factor=1, status_forcelist=[429, 500, 502, 503, 504]),
            timeout=60,
            per_page=PAGE,
            seconds_between_requests=None,
            api_version=API_VERSION,
        ).requester
        try:
            headers, self.described = self._get(f"/repos/{name}")
        except GoneError as error:
            raise ResourceError(f"{error}; {_NO_REPOSITORY}") from None
        if not isinstance(self.described, dict) or "full_name" not in self.described:
            raise ResourceError("SEDIMENT_GITHUB_API_URL is not GitHub's API; Enterprise has it at https://HOST/api/v3")
        self.now = parsedate_to_datetime(headers["date"])
        self._root = f"/repos/{self.described['full_name']}"

    @contextmanager
    def _explained(self, url: str) -> Iterator[None]:
        try:
            yield
            return
        except GithubException as error:
            said = error.data.get("message", "") if isinstance(error.data, dict) else ""
            cause = f"GitHub answered {error.status} {said} for {url}"
            if error.status in _GONE:
                raise GoneError(without_credentials(cause, self._token)) from None
            cause += f"; {_REMEDIES.get(error.status, 'try again later')}"
            if error.status == 403:
                raise DeniedError(without_credentials(cause, self._token)) from None
        except (RequestException, ValueError) as error:
            cause = f"GitHub gave no usable answer: {error}"
        except (AssertionError, RuntimeError) as error:  # how the client refuses to follow a link to another host
            cause = f"GitHub points away from SEDIMENT_GITHUB_API_URL: {error}"
        raise ResourceError(without_credentials(cause, self._token))

    def _get(self, url: str) -> tuple[Object, Any]:
        with self._explained(url):
            return self._requester.requestJsonAndCheck("GET", url)

    def _pages(self, path: str, **query: Any) -> PaginatedList[Any]:
        """Its items stay plain objects, since the client's own ask again for each field that a list leaves out."""
        plain: Any = lambda requester, headers, item: item  # noqa: E731
        return PaginatedList(plain, self._requester, self._root + path, query, list_item="workflow_runs")

    def listed(self, path: str, **query: Any) -> Iterator[Object]:
        with self._explained(self._root + path):
            yield from self._pages(path, **query)

    def _changed(self, path: str, since: datetime) -> Iterator[Object]:
        # Newest first, an item that changes meanwhile makes another come twice. Oldest first, it would hide one.
        newest = self.listed(path, state="all", sort="updated", direction="desc")
        return takewhile(lambda item: updated(item) >= since, newest)

    def pulls(self, since: datetime) -> list[Object]:
        """Those that changed since then, the latest last."""
        return [_slim(pull) for pull in self._changed("/pulls", since)][::-1]

    def issues(self, since: datetime) -> list[Object]:
        """Likewise. GitHub lists pull requests among them."""
        return [issue for issue in self._changed("/issues", since) if "pull_request" not in issue][::-1]

    def reviews(self, pull: Object) -> list[Object]:
        """A dismissed review comes twice: as it was submitted, and as it is."""
        reviews = list(self.listed(f"/pulls/{pull['number']}/reviews"))
        dismissed = {review["id"]: review for review in reviews if review["state"] == "DISMISSED"}
        for event in self.listed(f"/issues/{pull['number']}/events") if dismissed else ():
            if (before := event.get("dismissed_review")) and before["review_id"] in dismissed:
                reviews.append(dismissed[before["review_id"]] | {"state": before["state"]})
        return reviews

    def runs(self, since: datetime) -> Iterator[tuple[list[Object], datetime]]:
        """Every attempt of the runs that changed since then, in batches, each with the time that it is whole up to."""
        spans = [(since - RERUN_WINDOW, self.now)]
        while spans:
            start, end = spans.pop()
            created = "..".join(f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" for moment in (start, end))
            with self._explained(f"{self._root}/actions/runs"):
                runs = self._pages("/actions/runs", created=created)
                if any(runs) and runs.totalCount >= MOST_RUNS and end - start >= SECOND:  # the first page has the count
                    middle = (start + (end - start) / 2).replace(microsecond=0)
                    spans += [(middle + SECOND, end), (start, middle)]
                    continue
                changed = [run for run in runs if updated(run) >= since]
            yield [attempt for run in changed for attempt in self._attempts(run)], max(end, since)

    def _attempts(self, run: Object) -> list[Object]:
        """All or none, since the last one alone would hide a flake."""
        path = f"{self._root}/actions/runs/{run['id']}/attempts"
        try:
            return [*(self._get(f"{path}/{number}")[1] for number in range(1, run.get("run_attempt", 1))), run]
        except GoneError as error:
            log.warning("%s; that run is left out", error)
            return []
