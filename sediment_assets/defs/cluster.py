"""Steps on Celery workers, which share nothing but the lakehouse, PostgreSQL and Redis."""

import warnings
from importlib.util import find_spec
from typing import Any

import dagster as dg

from sediment_assets.errors import InputError
from sediment_resources.settings import Settings

LEASE_SECONDS = 30
"""A step is given to another worker when its own has shown no sign of life for this long."""
TICK_SECONDS = 0.2
"""Between a run's looks at its steps. It waits twice in each round, and dagster-celery has no setting for this."""


def celery_options(settings: Settings) -> dict[str, Any]:
    """The options that a run and its workers must agree on."""
    if settings.celery_broker is None:
        raise InputError("there is no broker; set SEDIMENT_CELERY_BROKER to a redis:// URL")
    if find_spec("dagster_celery") is None:
        raise InputError("SEDIMENT_CELERY_BROKER needs the extra `celery`; install sediment-lakehouse[celery]")
    url = settings.celery_broker.get_secret_value()
    return {
        "broker_url": url,
        "result_backend": url,
        "broker_transport_options": {"visibility_timeout": LEASE_SECONDS, "max_retries": 3},
        # Steps can be repeated, so a step stays in the queue until it is done.
        "task_acks_late": True,
        "task_reject_on_worker_lost": True,
        "worker_prefetch_multiplier": 1,
    }


def executor(settings: Settings) -> dg.ExecutorDefinition:
    if settings.celery_broker is None:
        return dg.in_process_executor
    options = celery_options(settings)
    from dagster_celery import celery_executor, core_execution_loop

    core_execution_loop.TICK_SECONDS = TICK_SECONDS  # type: ignore[assignment]
    warnings.filterwarnings("ignore", "Task name 'execute_plan'")  # dagster-celery declares it anew for each step
    config = {"broker": options["broker_url"], "backend": options["result_backend"], "config_source": options}
    # As a function, so that the broker's password is no part of what Dagster stores and shows.
    return celery_executor.configured(lambda _: config, config_schema={})
