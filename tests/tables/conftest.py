import pytest

from sediment_assets.demo.organisation import Organisation
from sediment_assets.demo.story import tell
from sediment_assets.engine.lakehouse.store import Store
from sediment_resources.settings import Settings
from tests.conftest import Lake


@pytest.fixture(scope="session", params=["thorough", "sediment-0.6.1"])
def varied(request, tmp_path_factory):
    """A build of a synthetic organisation."""
    folder = tmp_path_factory.mktemp("varied")
    tell(org := Organisation(folder / "org", "acme"))
    return Lake(org, Store(Settings(lakehouse=str(folder / "lakehouse"), allowed_clone_hosts=[]))).build(request.param)
