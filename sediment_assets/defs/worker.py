"""The Celery application of a worker. It opens no table: deltalake does not survive the fork that starts a pool."""

import time
from typing import Any

from sediment_assets.defs.cluster import LEASE_SECONDS, celery_options
from sediment_assets.engine.snapshots import code_version
from sediment_resources.objects import objects_at
from sediment_resources.settings import Settings

settings = Settings()
options = celery_options(settings)  # first, for its message when Celery is not installed
# Taken now, since the source may be upgraded under a running worker.
setup = {"lakehouse": objects_at(settings.lakehouse).root, "code": code_version()}

from celery import bootsteps  # noqa: E402
from celery.worker.control import inspect_command  # noqa: E402
from celery.worker.state import reserved_requests  # noqa: E402
from dagster_celery.app import app  # noqa: E402


class Leases(bootsteps.StartStopStep):  # type: ignore[misc]
    """Renews this worker's hold on its steps, and puts those of lost workers back in the queue.

    Left alone, Redis repeats a step after a fixed time, which is too short for a long step or too long for a lost one.
    """

    requires = ("celery.worker.consumer.tasks:Tasks",)
    timer: Any = None

    def start(self, consumer: Any) -> None:
        self.timer = consumer.timer.call_repeatedly(LEASE_SECONDS / 6, self.renew, (consumer.task_consumer.channel,))

    def stop(self, consumer: Any) -> None:
        if self.timer:
            self.timer.cancel()

    def renew(self, channel: Any) -> None:
        if held := {request.message.delivery_tag: time.time() for request in list(reserved_requests)}:
            with channel.conn_or_acquire() as redis:  # the channel's own client may be waiting for a task
                redis.zadd(channel.qos.unacked_index_key, held, xx=True)
        channel.qos.restore_visible(interval=1)


@inspect_command()  # type: ignore[untyped-decorator]
def sediment_setup(_: Any) -> dict[str, str]:
    """Answers `sediment doctor`."""
    return setup


app.conf.update(options)
app.steps["consumer"].add(Leases)
