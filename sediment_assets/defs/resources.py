"""The lakehouse as a Dagster resource. Its secrets stay in the environment, since Dagster stores and shows config."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread

import dagster as dg
from pydantic import Field

from sediment_assets.defs.context import discreet
from sediment_assets.engine.lakehouse.store import Store
from sediment_resources.settings import Settings

HEARTBEAT_SECONDS = 60


def _beat(context: dg.InitResourceContext, ended: Event) -> None:
    while not ended.wait(HEARTBEAT_SECONDS):
        with suppress(Exception):  # Dagster's database may be back for the next one
            context.log.debug("still working")  # type: ignore[union-attr]


class LakehouseResource(dg.ConfigurableResource[Store]):
    """The lakehouse. A field that is not set follows its SEDIMENT_* variable."""

    lakehouse: str | None = Field(default=None, description="A folder or an s3:// prefix.")
    landing: str | None = Field(default=None, description="The folder or s3:// prefix that the job `ingest` reads.")
    bundles: str | None = Field(default=None, description="The folder or s3:// prefix for bundles.")
    bundles_kept: int | None = Field(default=None, description="How many bundles each policy keeps.")
    github_repositories: list[str] | None = Field(default=None, description="Those to poll, as owner/name.")

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Store]:
        """While a run holds it, the run's log gets a heartbeat, so that a quiet step is not taken for a dead one."""
        store, ended = discreet(lambda: Store(Settings(**self.model_dump(exclude_none=True))))(), Event()
        if context.run:
            Thread(target=_beat, args=(context, ended), daemon=True).start()
        try:
            yield store
        finally:
            ended.set()
