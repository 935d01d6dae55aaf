"""Poll GitHub. A cursor for each list says up to when its changes are stored, so a poll that breaks off resumes."""

import logging
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from functools import partial

import msgspec

from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.facts.dedup import IDENTITY
from sediment_assets.facts.records import Line, Reading, Source
from sediment_assets.ingest.cursors import read_progress, save_progress
from sediment_assets.ingest.intake import Intake, Summary
from sediment_assets.shapes.codec import Row
from sediment_assets.sources.github import rest
from sediment_assets.sources.github.fields import Found, facts_of
from sediment_resources.errors import ResourceError
from sediment_resources.github import DeniedError, GitHubRepository, GoneError, updated

OVERLAP = timedelta(minutes=10)  # a change may reach GitHub's lists later than its time says
SAVE_EVERY = 2000  # facts
Progress = Iterator[tuple[list[Reading], datetime]]
log = logging.getLogger("sediment")


def _read(found: Callable[[], Found], item: Row) -> list[Reading]:
    """The facts of an object, or a reject that keeps it."""
    line = Line(item.get("number", 1), msgspec.json.encode(item))
    return list(facts_of(Source("GitHub", iter([line])), lambda _: found()))


def _pulls(github: GitHubRepository, since: datetime) -> Progress:
    pulls = github.pulls(since)
    for place, pull in enumerate(pulls, 1):
        log.info("%s: pull request %d of %d", github.described["full_name"], place, len(pulls))
        try:
            details = list(github.listed(f"/pulls/{pull['number']}/commits")), github.reviews(pull)
        except GoneError as error:
            log.warning("%s; pull request %d is stored without its commits and reviews", error, pull["number"])
            details = None
        yield _read(partial(rest.polled_facts, github.described, pull, details), pull), updated(pull)
    yield [], github.now


def _tickets(github: GitHubRepository, since: datetime) -> Progress:
    """They only add links to sessions, so a poll does not fail for a token that may not read them."""
    try:
        issues = github.issues(since) if github.described.get("has_issues", True) else []
    except (DeniedError, GoneError) as error:
        log.warning("%s; tickets are left out", error)
        return
    for issue in issues:
        yield _read(partial(rest.ticket_facts, github.described, issue), issue), updated(issue)
    yield [], github.now


def _runs(github: GitHubRepository, since: datetime) -> Progress:
    for runs, until in github.runs(since):
        log.info("%s: workflow runs up to %s", github.described["full_name"], until.date())
        read = (_read(partial(rest.workflow_run_facts, github.described, run), run) for run in runs)
        yield [reading for found in read for reading in found], until


def _repository_facts(store: Store, github: GitHubRepository, name: str) -> Found:
    """A registration, unless the latest one says the same; and a rename, if the name has led to another."""
    registration = rest.registration(github.described)
    stored = store.table("repository_registrations").scan()
    latest = stored.filter(**{key: registration[key] for key in IDENTITY}).sort("captured_at")
    if latest.select(*registration).tail(1).collect().to_dicts() != [registration]:
        yield "repository_registrations", registration | {"captured_at": github.now}
    if name.lower() != registration["repo"]:
        yield "repository_renames", rest.rename(github.described, name)


def _poll(intake: Intake, github: GitHubRepository, name: str, since: datetime | None) -> Iterator[ResourceError]:
    """Gives what made a list break off. The other lists are read all the same."""
    store, place = intake.store, github.described["html_url"]
    key = "cursors/github/{repository_host}/{repository_id}.json".format(**rest.identity(github.described))
    cursors, unsaved = read_progress(store, key), 0
    beginning = github.described["created_at"]

    def save() -> None:
        intake.flush()
        save_progress(store, key, cursors)

    intake.add(place, _read(partial(_repository_facts, store, github, name), github.described))
    for kind, changes in {"pulls": _pulls, "issues": _tickets, "actions": _runs}.items():
        cursor = datetime.fromisoformat(cursors.get(kind, beginning))
        leaves_gap = kind in cursors and since is not None and since > cursor
        try:
            for found, until in changes(github, since or cursor - OVERLAP):
                unsaved += intake.add(f"{place}/{kind}", found)
                if not leaves_gap:
                    cursors[kind] = min(until, github.now).isoformat()
                if unsaved >= SAVE_EVERY:
                    save()
                    unsaved = 0
        except ResourceError as error:
            yield error
        except KeyboardInterrupt:
            save()
            raise
    save()


def poll(store: Store, names: Iterable[str], since: datetime | None = None) -> tuple[Summary, list[str]]:
    """Store what changed since each repository's last poll, or since a time. Also gives why any poll broke off."""
    intake, failures = Intake(store, batch_bytes=None), list[str]()
    for name in names:
        try:
            failures += (
                f"{name}: {error}" for error in _poll(intake, GitHubRepository(store.settings, name), name, since)
            )
        except ResourceError as error:
            failures.append(f"{name}: {error}")
    return intake.summary, failures
