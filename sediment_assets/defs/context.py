"""What every step of a run shares: its partition, its build, and a way to fail without quoting users' text."""

import inspect
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import dagster as dg
import polars as pl

from sediment_assets.engine.build import Build
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.quarantine.erasures import unless_erased
from sediment_assets.engine.runs import snapshot_of_run
from sediment_assets.errors import InputError
from sediment_resources.errors import ResourceError
from sediment_resources.settings import without_credentials

GENERATIONS, NIGHTLY = "generation", "nightly"
PARTITION_TAG = "dagster/partition"
BUILD_TAG = "sediment/build_id"
"""On a run whose snapshot was taken before it."""
_STORE_ERRORS = ("boto3", "botocore")
P = ParamSpec("P")
R = TypeVar("R")

generations = dg.DynamicPartitionsDefinition(name=GENERATIONS)
Context = dg.AssetExecutionContext | dg.OpExecutionContext
Lakehouse = dg.ResourceParam[Store]


def build_of(run: dg.DagsterRun, store: Store, generation: str | None = None) -> Build:
    """By default that of the run's partition, or of the active generation if it has none."""
    # A run that is repeated from the UI inherits the tag, but must not publish older facts over newer ones.
    build_id = None if run.parent_run_id else run.tags.get(BUILD_TAG)
    return Build(store, snapshot_of_run(store, run.run_id, generation or run.tags.get(PARTITION_TAG), build_id))


@contextmanager
def building(run: dg.DagsterRun, store: Store, of: Callable[..., Build] = build_of) -> Iterator[Build]:
    """The run's build, for a step that writes."""
    build = of(run, store)
    with unless_erased(store, build.snapshot):
        yield build


class StepFailure(dg.Failure):
    """Stands in for an error in the run log. The error itself is for a caller in this process alone."""

    def __init__(self, error: BaseException) -> None:
        self.error = error
        if isinstance(error, InputError | ResourceError | OSError) or type(error).__module__.startswith(_STORE_ERRORS):
            super().__init__(without_credentials(str(error)))
        else:
            super().__init__(
                f"{type(error).__name__}, whose message is withheld since it may quote a row; "
                "`sediment build`, `import` or `ingest` shows it where no workers are set up",
                {"traceback": "".join(traceback.format_tb(error.__traceback__))},
            )


def _discreetly(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    try:
        return function(*args, **kwargs)
    except (Exception, pl.exceptions.PanicException) as error:
        failure = StepFailure(error)
    raise failure  # outside the handler, or Dagster would log the error as its context


def discreet(function: Callable[P, R]) -> Callable[P, R]:
    """Make a step raise StepFailure in the place of any error."""

    def guarded(*args: P.args, **kwargs: P.kwargs) -> Any:
        return _discreetly(function, *args, **kwargs)

    def guarded_events(*args: P.args, **kwargs: P.kwargs) -> Any:
        events = function(*args, **kwargs)
        while (event := _discreetly(next, events, None)) is not None:
            yield event

    return wraps(function)(guarded_events if inspect.isgeneratorfunction(function) else guarded)
