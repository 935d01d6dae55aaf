import dagster as dg
import pytest

from sediment_assets.defs.location import definitions
from sediment_assets.demo.story import tell
from sediment_resources.settings import Settings


@pytest.fixture
def story(org):
    """The demo's facts, which give rows in every table."""
    tell(org)


@pytest.fixture
def instance():
    with dg.DagsterInstance.ephemeral() as instance:
        yield instance


@pytest.fixture
def launch(instance):
    """Run a job as the UI would."""

    def run(job, generation=None, assets=None, config=None):
        instance.add_dynamic_partitions("generation", [generation] if generation else [])
        selection = assets and list(map(dg.AssetKey, assets))
        job = definitions(Settings()).resolve_job_def(job)
        return job.execute_in_process(config, instance, generation, raise_on_error=False, asset_selection=selection)

    return run
