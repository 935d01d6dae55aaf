"""Try each part of a deployment as a run would use it."""

import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from importlib import import_module
from typing import Literal, NamedTuple

from sediment_assets.engine.lakehouse.opening import has_lakehouse, store_or_stand_in
from sediment_assets.engine.lakehouse.policies import active_policy
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.mirrors.following import is_followed
from sediment_assets.engine.mirrors.states import last_mirrors
from sediment_assets.engine.publishing.publish import finished_build
from sediment_assets.engine.snapshots import code_version, take_snapshot
from sediment_assets.ingest.landing import unread_files
from sediment_assets.ingest.news import News, gather
from sediment_assets.ingest.silence import SOURCES, silent
from sediment_assets.policy.verifiers import parse_verifiers
from sediment_assets.sync import inbox
from sediment_resources.alerts import channels
from sediment_resources.errors import ResourceError
from sediment_resources.objects import Folder, Objects, objects_at
from sediment_resources.privacy import other_files
from sediment_resources.settings import Settings, without_credentials

LEAST_GIT = (2, 31)
LEAST_FREE_BYTES = 2**30
PATIENCE_SECONDS = 5


class Finding(NamedTuple):
    part: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    remedy: str | None = None


class Doubt(Exception):
    """Builds will run, but something wants attention."""


def _git(_: Store) -> str:
    import git

    version = git.Git().version_info[:3]
    if version < LEAST_GIT:
        raise ResourceError(f"git {'.'.join(map(str, version))} is too old")
    return ".".join(map(str, version))


def _writable(objects: Objects) -> str:
    key = f"doctor-{os.urandom(8).hex()}.json"
    kept = [objects.claim_json(key, attempt) for attempt in ("first", "second")]
    objects.delete([key])
    if kept != ["first", "first"]:
        raise ResourceError(f"{objects.root} ignores conditional writes, so writers that race would lose facts")
    return objects.root


def _lakehouse(store: Store) -> str:
    _writable(store.objects)
    return f"{store.objects.root}, at quarantine revision {store.facts().revision}"


def _not_yet(objects: Objects) -> str:
    place = objects
    if isinstance(objects, Folder):
        if names := other_files(objects.path):
            raise ResourceError(f"{objects.root} is not a lakehouse, and holds other files, such as {names[0]}")
        place = Folder(str(next(path for path in (objects.path, *objects.path.parents) if path.exists())))
    _writable(place)
    raise Doubt(f"{objects.root} is not a lakehouse yet; the first command that writes creates it")


def _disk(store: Store) -> str:
    store.local_folder.mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(store.local_folder).free
    if free < LEAST_FREE_BYTES:
        raise Doubt(f"only {free // 2**20} MiB are free in {store.local_folder}")
    return f"{free // 2**30} GiB free"


def _mirrors(store: Store) -> str:
    states = last_mirrors(store)
    lost = [f"{key} is lost" for key, state in states.items() if state.refs and not store.mirrors.exists(key)]
    stale = [f"{key}: {state.error}" for key, state in states.items() if state.error and is_followed(store, key)]
    if faults := lost or stale:
        raise Doubt("; ".join(faults))
    return f"{len(states)} in {store.mirrors.folder}"


def _verifiers(store: Store) -> str:
    file = store.settings.verifier_commands_file
    return f"{len(parse_verifiers(file.read_bytes(), str(file)))} commands in {file}" if file else "not set"


def _landing(store: Store) -> str:
    if store.settings.landing is None:
        return "not set"
    landing = objects_at(store.settings.landing)
    if isinstance(landing, Folder) and not landing.path.is_dir():
        raise ResourceError(f"{landing.root} is not a folder")
    return f"{len(landing.keys(''))} files in {landing.root}"


def _bundles(store: Store) -> str:
    return _writable(objects_at(store.settings.bundles)) if store.settings.bundles else "in the lakehouse"


def _dagster(store: Store) -> str:
    from sediment_assets.defs.instance import dagster_home, open_instance
    from sediment_assets.defs.location import definitions

    if url := store.settings.postgres_url:  # Dagster itself would go on trying for a minute
        import sqlalchemy

        engine = sqlalchemy.create_engine(url.get_secret_value(), connect_args={"connect_timeout": PATIENCE_SECONDS})
        engine.connect().close()
    definitions(store.settings).get_repository_def().load_all_definitions()
    with open_instance(store) as instance:
        storage = "PostgreSQL" if "Postgres" in type(instance.run_storage).__name__ else "SQLite"
    if url and storage != "PostgreSQL":
        raise ResourceError(f"{dagster_home(store) / 'dagster.yaml'} does not use SEDIMENT_POSTGRES_URL")
    return f"on {storage}, in {dagster_home(store)}"


def _workers(store: Store) -> str:
    if store.settings.celery_broker is None:
        return "not set: steps run in process"
    control = import_module("sediment_assets.defs.worker").app.control
    answers = control.broadcast("sediment_setup", reply=True, timeout=PATIENCE_SECONDS)
    setups = {name: setup for answer in answers for name, setup in answer.items()}
    if not setups:
        raise ResourceError("no worker answers")
    if odd := [
        name for name, setup in setups.items() if setup != {"lakehouse": store.objects.root, "code": code_version()}
    ]:
        raise ResourceError(f"another lakehouse or release is used by {', '.join(odd)}")
    return f"{len(setups)} answer"


@lru_cache(1)
def _news(store: Store) -> News:
    return gather(store, take=False)


def _listed(causes: Mapping[str, object]) -> str:
    return "; ".join(f"{source}: {cause}" for source, cause in causes.items())


def _sources(store: Store) -> str:
    """GitHub and the memory store are not asked: the last night tells of them."""
    from sediment_assets.defs import sources
    from sediment_assets.defs.instance import open_instance

    failures: dict[str, object] = {**_news(store).failures}
    polled = {sources.github: store.settings.github_repositories, sources.memory_summaries: store.settings.chroma}
    if in_use := [source for source, setting in polled.items() if setting]:
        with open_instance(store) as instance:
            failures |= sources.faults(instance, sources.WAS_READ, in_use)
    if failures:
        raise ResourceError(_listed(failures))
    return "each can be read"


def _origins(store: Store) -> str:
    if refused := _news(store).refused:
        raise Doubt(_listed(refused))
    return "the host rules keep none out"


def _silence(store: Store) -> str:
    """One with unread news is not silent: it waits for a night."""
    waiting = {source.partition(", ")[0] for source, found in _news(store).found.items() if "transcripts" in found}
    quiet = {
        source: since for kind in SOURCES for source, since in silent(store, kind).items() if source not in waiting
    }
    if quiet:
        raise ResourceError(_listed(quiet))
    return f"none for {days:g} days" if (days := store.settings.silent_days) else "not watched"


def _night(store: Store) -> str:
    """A daemon that has stopped sends no alert, so where alerts are wanted this is a failure."""
    from sediment_assets.defs.alerts import failed_night, last_night, missed_since
    from sediment_assets.defs.instance import open_instance
    from sediment_assets.defs.night import longest_wait

    with open_instance(store) as instance:
        last, cause = last_night(instance), failed_night(instance)
    if not cause and last and time.time() - last > longest_wait(store.settings).total_seconds():
        cause = missed_since(last)
    if cause:
        raise (ResourceError if channels(store.settings) else Doubt)(cause)
    return f"the last one published {(time.time() - last) / 3600:.0f} hours ago" if last else "none has run yet"


def _build(store: Store) -> str:
    snapshot = take_snapshot(store, active_policy(store), refresh=False)
    if finished_build(store, snapshot) is None:
        raise Doubt(f"{snapshot.generation} is missing or out of date")
    news, landed = _news(store), len(unread_files(store))
    unread = news.found | dict.fromkeys(news.failures, "cannot be read")
    unread |= {"the inbox": f"{delivered} deliveries"} if (delivered := len(inbox.waiting(store))) else {}
    if unread := unread | ({"SEDIMENT_LANDING": f"{landed} new or changed files"} if landed else {}):
        raise Doubt(f"{snapshot.generation} lacks what is unread: {_listed(unread)}")
    return f"{snapshot.generation} is up to date"


STORE_REMEDY = (
    "set SEDIMENT_LAKEHOUSE to a folder or an existing bucket that you can write to; "
    "S3 also needs the AWS_* variables, with AWS_ALLOW_HTTP=true for an http:// endpoint"
)
PARTS: dict[str, tuple[Callable[[Store], str], str]] = {
    "lakehouse": (_lakehouse, STORE_REMEDY),
    "git": (_git, f"install git {'.'.join(map(str, LEAST_GIT))} or later"),
    "disk": (_disk, "free some space, for example with `sediment gc`"),
    "mirrors": (_mirrors, "mend the host list or git's credentials, or restore the mirrors; then run `sediment build`"),
    "verifiers": (_verifiers, "mend or unset SEDIMENT_VERIFIER_COMMANDS_FILE"),
    "landing": (_landing, "set SEDIMENT_LANDING to a folder or an s3:// prefix that you can read"),
    "bundles": (_bundles, "set SEDIMENT_BUNDLES to a folder or an s3:// prefix that you can write to"),
    "dagster": (_dagster, "check SEDIMENT_POSTGRES_URL and its server, SEDIMENT_NIGHTLY_CRON and DAGSTER_HOME"),
    "workers": (_workers, "check SEDIMENT_CELERY_BROKER, and start `sediment worker` with these settings"),
    "sources": (_sources, "mend it; import a clone that has moved; `sediment unfollow` one that is gone for good"),
    "origins": (_origins, "add the host to SEDIMENT_ALLOWED_CLONE_HOSTS, or fetch in the clone yourself"),
    "silence": (_silence, "find where its news goes now, raise SEDIMENT_SILENT_DAYS, or `sediment unfollow` it"),
    "night": (_night, "see that the daemon of `sediment ui` runs, and look at the job `nightly` there"),
    "build": (_build, "run `sediment build`; for what is unread, run the job `nightly` or wait for the night"),
}
OF_A_LAKEHOUSE = ("disk", "mirrors", "sources", "origins", "silence", "night", "build")


def _fault(part: str, error: Exception, remedy: str) -> Finding:
    status: Literal["warning", "failed"] = "warning" if isinstance(error, Doubt) else "failed"
    return Finding(part, status, without_credentials(" ".join(str(error).split())), remedy)


def examine() -> Iterator[Finding]:
    """A finding for each part. Each client library has errors of its own, so any error counts as a fault."""
    part, remedy = "settings", "correct the variable, in the environment or in .env"
    try:
        settings = Settings()
        part, remedy = "lakehouse", STORE_REMEDY
        store, parts = store_or_stand_in(settings), PARTS
        if not has_lakehouse(settings):
            parts = {name: check for name, check in PARTS.items() if name not in OF_A_LAKEHOUSE}
            parts["lakehouse"] = (lambda _: _not_yet(objects_at(settings.lakehouse)), STORE_REMEDY)
    except Exception as error:
        yield _fault(part, error, remedy)
        return
    for part, (check, remedy) in parts.items():
        try:
            yield Finding(part, "ok", check(store))
        except Exception as error:
            yield _fault(part, error, remedy)
